"""A look at every numeric cell: for means, for missing cells, and for cells that no model can use."""

import operator
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Floats, Mask
from separatrix.blocks.fold import fold, spans
from separatrix.blocks.scratch import empty_like
from separatrix.findings import DataError
from separatrix.tables.sparse import SparseTable
from separatrix.tables.table import Table

LARGEST = 1e150  # squares of larger numbers overflow


@dataclass(frozen=True, slots=True, eq=False)
class Survey:
    mean: Floats  # of each column's cells that are present; 0 where none is
    missing: Floats  # the number of missing cells in each column


def survey(table: Table, names: tuple[str, ...], weights: Floats | None = None) -> Survey:
    """Survey numeric columns. An infinite or enormous cell is an error that names it."""
    if isinstance(table, SparseTable):
        return _sparse_survey(table.select(names), weights)
    read = table.numbers(names)
    pieces = spans(table.count, len(names))
    # Sums about a cell of each column give a constant column exactly its own value as its mean.
    head = read(slice(0, min(table.count, 64)))
    first = head[np.isnan(head).argmin(axis=0), np.arange(len(names))] if len(head) else np.zeros(len(names))
    anchor = np.where(np.abs(first) < LARGEST, first, 0.0)

    def sums(span: slice) -> Floats:
        cells = read(span)
        row_weights = np.ones(len(cells)) if weights is None else weights[span]
        centred = np.subtract(cells, anchor, out=empty_like(cells))
        present, missing = np.full(len(names), row_weights.sum()), np.zeros(len(names))
        if not np.vdot(flat := centred.ravel("K"), flat) < LARGEST**2:
            _refuse_enormous(table, names, span, cells)
            gaps = np.isnan(cells)
            centred[gaps] = 0.0
            present, missing = row_weights @ ~gaps, gaps.sum(axis=0)
        return np.array([row_weights @ centred, present, missing])

    total, present, missing = fold(pieces, sums, operator.iadd)
    return Survey(anchor + total / np.where(present > 0, present, 1.0), missing)


def _sparse_survey(table: SparseTable, weights: Floats | None) -> Survey:
    values, row_weights = table.values, np.ones(table.count) if weights is None else weights
    missing, absent = np.zeros((2, len(table.names)))
    if not np.vdot(values.data, values.data) < LARGEST**2:
        for row in table.rows_of(np.flatnonzero(np.abs(values.data) >= LARGEST)[:1]):
            _refuse_enormous(table, table.names, slice(row, row + 1), values[row : row + 1].toarray())
        rows, columns = table.gaps()
        np.add.at(missing, columns, 1.0)
        np.add.at(absent, columns, row_weights[rows])
        values = values.copy()
        np.nan_to_num(values.data, copy=False)
    present = np.where(missing < table.count, row_weights.sum() - absent, 0.0)
    mean = values.T @ row_weights / np.where(present > 0, present, 1.0)
    if len(full := np.flatnonzero(table.mostly_stored())):  # as dense columns, a constant one keeps its exact value
        names = tuple(table.names[place] for place in full)
        mean[full] = survey(Table(names, table.count, None, table.values[:, full].toarray()), names, weights).mean
    return Survey(mean, missing)


def _refuse_enormous(table: Table, names: tuple[str, ...], span: slice, cells: Floats) -> None:
    enormous = np.abs(cells) >= LARGEST
    if enormous.any():
        row, place = np.argwhere(enormous)[0]
        value = cells[row, place]
        raise DataError(
            f"Column {names[place]!r} has {'an infinite' if np.isinf(value) else 'too large a'} value, "
            f"{value:g}, in row {table.row_number(span.start + row):,}. Correct that cell, or leave it empty."
        )


def refuse_minute(table: Table, terms: tuple[str, ...], means: Floats) -> None:
    """Refuse a column whose squares underflow, as it would pass for constant. Its mean gives it away unread."""
    sizes = np.abs(means)
    if sizes.min(initial=1.0) >= 1 / LARGEST:
        return
    for name in (terms[place] for place in np.flatnonzero((sizes > 0) & (sizes < 1 / LARGEST))):
        if name in table.names and table.is_numeric(name):
            cells = table.numbers((name,))(slice(0, table.count))
            if 0 < (spread := np.fmax.reduce(cells, None) - np.fmin.reduce(cells, None)) < 1 / LARGEST:
                raise DataError(
                    f"The values of column {name!r} differ by only {spread:g}, so their squares underflow. "
                    "Change its unit, or take its logarithm."
                )


def refuse_missing(table: Table, name: str) -> None:
    """The error for missing="raise"."""
    missing = table.column(name).missing()
    raise DataError(
        f"Column {name!r} has a missing cell in row {table.row_number(int(missing.argmax())):,}, and "
        f"{missing.sum():,} in all. Fill them in, or fit with missing set to 'fill' or 'drop'."
    )


def incomplete_rows(table: Table) -> tuple[Mask, tuple[str, ...]]:
    """The rows that have a missing cell, and the columns that those cells are in."""
    incomplete = np.zeros(table.count, dtype=bool)
    if isinstance(table, SparseTable):
        rows, columns = table.gaps()
        incomplete[rows] = True
        return incomplete, tuple(table.names[place] for place in np.unique(columns))
    names = []
    for name in table.names:
        if (missing := table.column(name).missing()).any():
            incomplete |= missing
            names.append(name)
    return incomplete, tuple(names)
