"""Memory for one block, which is used again once nothing refers to it.

Dask's workers have the allocator give all freed memory back to the system. A new block's page faults then cost
five times its arithmetic.
"""

import weakref
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.fold import BLOCK_BYTES

_DOUBLES = BLOCK_BYTES // 8
_idle: deque[NDArray[np.float64]] = deque(maxlen=4)

# Until glibc has once freed a large array, it too gives back all but a few of the smaller ones: see mallopt(3).
np.empty(4 * _DOUBLES)


def empty_like(rows: NDArray[Any]) -> NDArray[np.float64]:
    """Doubles of this matrix's shape, in its memory order."""
    if not _DOUBLES // 4 < rows.size <= _DOUBLES:
        return np.empty_like(rows, np.float64)
    try:
        memory = _idle.pop()
    except IndexError:
        memory = np.empty(_DOUBLES)
    lent = np.frombuffer(memory.data, count=rows.size)  # through a buffer, so that views refer to this array
    weakref.finalize(lent, _idle.append, memory)
    return lent.reshape(rows.shape, order="F" if abs(rows.strides[0]) < abs(rows.strides[1]) else "C")
