import numpy as np
import pytest

from separatrix.blocks.scratch import empty_like
from separatrix.tables.frames import as_table


@pytest.mark.parametrize("order", "CF")
def test_memory_is_used_again_only_when_no_view_of_it_is_left(order):
    model = np.zeros((20_000, 20), np.float32, order=order)
    first = empty_like(model)
    assert (first.shape, first.dtype, first.flags[order]) == (model.shape, np.float64, True)
    view, address = first[5:].T, first.ctypes.data
    del first
    assert not any(np.shares_memory(view, other) for other in [empty_like(model) for _ in range(6)])
    del view
    assert empty_like(model).ctypes.data == address


def test_doubles_that_a_network_left_unaligned_are_aligned_for_blas():
    rows = np.frombuffer(bytearray(8 * 60 + 1), offset=1).reshape(20, 3)
    rows[:] = np.arange(60).reshape(20, 3)
    table = as_table(rows)
    block = table.numbers(table.names)(slice(2, 9))
    assert block.flags.aligned
    np.testing.assert_array_equal(block, rows[2:9])
