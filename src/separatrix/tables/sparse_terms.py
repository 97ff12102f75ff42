"""A sparse table's terms, as blocks with a sparse part."""

from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Block, Csr, Floats, Ints, SparsePart, sharing
from separatrix.blocks.fold import spans
from separatrix.blocks.limits import MOST_CELLS
from separatrix.tables.schema import Number, Schema
from separatrix.tables.sparse import SparseTable
from separatrix.tables.table import Table

_ENTRIES_A_TERM = 8  # in one block, so that its vectors over the terms cost little beside its entries


@dataclass(frozen=True, slots=True, eq=False)
class SparseTerms:
    """The columns that stay sparse, with their missing cells filled, and the few that are encoded as in any table.

    Those few are categories, splines, the parts of interactions, and columns that are mostly stored. Only
    such a column can have a mean that dwarfs its spread, and only a dense one can be centred.
    """

    part: SparsePart  # of all the rows. Its `dense_at` has the places of the few columns' terms
    few: Schema
    few_table: Table
    unflagged: Ints  # the column of each missing cell that was filled with no indicator to mark it

    def stored_width(self) -> int:
        """About how many doubles one row takes."""
        rows = max(int(self.part.values.shape[0]), 1)
        return len(self.part.dense_at) + 2 * int(self.part.values.nnz) // rows + 1

    def pieces(self, work_width: int = 0) -> list[slice]:
        """Runs of rows for blocks. Where a method may hold p x p matrices, a dense block is no larger than four."""
        count, terms = self.part.values.shape[0], len(self.part.at) + len(self.part.dense_at)
        width = self.stored_width() + work_width
        least = 2 * _ENTRIES_A_TERM * terms // width
        if terms**2 <= MOST_CELLS:
            width, least = max(width, terms // 8), 0 if work_width else 4 * terms
        return spans(count, width, least)

    def joined(self, few: Block, span: slice) -> tuple[Floats, SparsePart]:
        """The two parts of a block, given the few columns' own block of the same rows."""
        from scipy.sparse import csr_array, hstack

        part, values = self.part, self.part.values
        if span.stop - span.start < values.shape[0]:
            pointers = values.indptr[span.start : span.stop + 1]
            entries = slice(pointers[0], pointers[-1])
            arrays = (values.data[entries], values.indices[entries], pointers - pointers[0])
            values = sharing(csr_array((len(few), values.shape[1])), *arrays)
        if few.sparse is None:
            return few.dense, part.holding(values)
        at = np.concatenate([part.at, part.dense_at[few.sparse.at]])
        order = at.argsort()
        values = hstack([values, few.sparse.values], "csr")[:, order].sorted_indices()
        return few.dense, SparsePart(values, at[order], part.dense_at[few.sparse.dense_at])


def sparse_terms(schema: Schema, table: SparseTable) -> SparseTerms:
    apart = table.mostly_stored()
    widths = np.ones(len(apart), dtype=np.intp)
    if not schema.plain:
        paired = {name for pair in schema.interactions for name in pair}
        apart |= [type(c) is not Number or bool(c.knots) or c.name in paired for c in schema.columns]
        widths[:] = schema.widths
    chosen, others = np.flatnonzero(apart), np.flatnonzero(~apart)
    few = Schema(tuple([schema.columns[j] for j in chosen]), schema.missing, schema.named, schema.interactions)
    cells = table.values[:, chosen].toarray() if len(chosen) else np.empty((table.count, 0))
    sparse = np.zeros(len(schema.terms), dtype=bool)
    sparse[: widths.sum()] = np.repeat(~apart, widths)
    values = table.values[:, others] if len(chosen) else table.values
    unflagged: Ints = others[:0]
    if not schema.plain or np.isnan(np.vdot(values.data, values.data)):
        values, unflagged = _filled(values, schema, others, widths[others])
    part = SparsePart(values, np.flatnonzero(sparse), np.flatnonzero(~sparse))
    return SparseTerms(part, few, Table(few.names, table.count, None, cells, named=False), unflagged)


def _filled(values: Csr, schema: Schema, columns: Ints, widths: Ints) -> tuple[Csr, Ints]:
    """Put its column's mean in each missing cell, and a 1 beside it where the column has an indicator."""
    from scipy.sparse import csr_array

    gaps = np.flatnonzero(np.isnan(values.data))
    holed, place = np.unique(values.indices[gaps], return_inverse=True)
    data = values.data.copy()
    data[gaps] = np.array([schema.columns[j].mean for j in columns[holed]])[place]
    flagged = widths[holed][place] == 2
    after = gaps[flagged] + 1
    indices = (widths.cumsum() - widths).astype(values.indices.dtype)[values.indices]
    arrays = (
        np.insert(data, after, 1.0),
        np.insert(indices, after, indices[after - 1] + 1),
        values.indptr + after.searchsorted(values.indptr, side="right").astype(values.indptr.dtype),
    )
    return csr_array(arrays, shape=(values.shape[0], widths.sum())), columns[holed][place[~flagged]]
