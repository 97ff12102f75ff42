"""A SciPy sparse matrix as a table. A cell that is not stored is 0, and a stored NaN is a missing cell."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from separatrix.blocks.block import Csr, Floats, Ints, Mask
from separatrix.tables.columns import Column, Numbers
from separatrix.tables.table import Table, places_of


class SparseTable(Table):
    """`values` holds just this table's rows, as doubles, with each row's entries in order and none repeated."""

    __slots__ = ("values",)

    def __init__(self, names: tuple[str, ...], values: Csr, index: Ints | None = None) -> None:
        super().__init__(names, values.shape[0], None, named=False, index=index)
        self.values = values

    def is_numeric(self, name: str) -> bool:
        return True

    def all_numeric(self) -> bool:
        return True

    def column(self, name: str) -> Column:
        return Numbers(self.numbers((name,))(slice(0, self.count))[:, 0])

    def take(self, rows: Ints) -> "SparseTable":
        return SparseTable(self.names, self.values[rows], rows if self._index is None else self._index[rows])

    def select(self, names: Sequence[str], renamed: Sequence[str] | None = None) -> "SparseTable":
        names = tuple(names)
        values = self.values
        if names != self.names:
            place = places_of(self.names)
            values = values[:, [place[name] for name in names]].sorted_indices()
        return SparseTable(names if renamed is None else tuple(renamed), values, self._index)

    def numbers(self, names: tuple[str, ...]) -> Callable[[slice], Floats]:
        values = self.select(names).values
        return lambda span: values[span].toarray()

    def rows_of(self, entries: Ints) -> Ints:
        """The row of each of these stored entries."""
        return self.values.indptr.searchsorted(entries, side="right") - 1  # type: ignore[no-any-return]

    def gaps(self) -> tuple[Ints, Ints]:
        """The row and the column of each missing cell."""
        entries = np.flatnonzero(np.isnan(self.values.data))
        return self.rows_of(entries), self.values.indices[entries]

    def mostly_stored(self) -> Mask:
        """The columns with an entry in more than half of the rows, judged from a few hundred of them."""
        some = self.values if self.count <= 512 else self.values[np.random.default_rng(0).integers(0, self.count, 512)]
        return 2 * np.bincount(some.indices, minlength=some.shape[1]) > some.shape[0]  # type: ignore[no-any-return]


def canonical(matrix: Any) -> Csr:
    """Any sparse format as a CSR array of doubles. It may share the user's arrays, which are never written to."""
    from scipy.sparse import csr_array

    given = matrix.tocsr()
    values = csr_array((given.data.astype(np.float64, copy=False), given.indices, given.indptr), shape=given.shape)
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    return values
