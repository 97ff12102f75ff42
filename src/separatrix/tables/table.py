"""A table: named columns, read from their source only when they are asked for."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.device import take_rows
from separatrix.blocks.scratch import empty_like
from separatrix.findings import DataError, suggestion
from separatrix.tables.columns import Column, Levels, Numbers, from_array

_LEAST_VIEWED = 2_000  # rows: shorter columns are quickly copied, and often lie evenly by chance


class Table:
    """Some rows and columns of a user's array or frame. Taking rows or columns copies nothing until read."""

    __slots__ = ("_columns", "_index", "_load", "_matrix", "count", "named", "names")

    def __init__(
        self,
        names: tuple[str, ...],
        count: int,
        load: Callable[[str], Column] | None,
        matrix: NDArray[Any] | None = None,
        named: bool = True,
        index: Ints | None = None,
    ) -> None:
        """Give `matrix` where the source's columns are one numeric array, and `load` where they are not."""
        self.names, self.count, self.named = names, count, named
        self._load, self._matrix, self._index = load, matrix, index
        self._columns: dict[str, Column] = {}

    def require(self, name: str, role: str = "column") -> str:
        if name not in self.names:
            raise DataError(f"There is no {role} {name!r} in the table. {suggestion(name, self.names)}")
        return name

    def is_numeric(self, name: str) -> bool:
        return self._matrix is not None or isinstance(self._whole(name), Numbers)

    def all_numeric(self) -> bool:
        return self._matrix is not None or all(map(self.is_numeric, self.names))

    def column(self, name: str) -> Column:
        whole = self._whole(name)
        return whole if self._index is None else whole.take(self._index)

    def row_number(self, row: int) -> int:
        """A row's place in the user's table, counted from 1 and without the header."""
        return 1 + int(row if self._index is None else self._index[row])

    def take(self, rows: Ints) -> "Table":
        index = rows if self._index is None else self._index[rows]
        taken = Table(self.names, len(rows), self._load, self._matrix, self.named, index)
        taken._columns = self._columns
        return taken

    def select(self, names: Sequence[str], renamed: Sequence[str] | None = None) -> "Table":
        """Some of the columns, in the given order, and under new names if those are given."""
        new_names = tuple(names if renamed is None else renamed)
        if tuple(names) == self.names and (self._matrix is not None or renamed is None):
            selected = Table(new_names, self.count, self._load, self._matrix, self.named, self._index)
            selected._columns = self._columns if renamed is None else {}
            return selected
        old_name = dict(zip(new_names, names, strict=True))
        return Table(new_names, self.count, lambda name: self._whole(old_name[name]), None, self.named, self._index)

    def numbers(self, names: tuple[str, ...]) -> Callable[[slice], Floats]:
        """A function that gives a run of rows of these columns as doubles, with NaN for a missing cell.

        For an array of doubles the result is a view of it.
        """
        index = self._index
        if self._matrix is not None:
            place = None if names == self.names else places_of(self.names)
            chosen = slice(None) if place is None else [place[name] for name in names]
            return partial(_from_matrix, self._matrix, index, chosen)
        columns = [self._as_numbers(name) for name in names]
        if index is None and (matrix := side_by_side(columns)) is not None:
            return partial(_from_matrix, matrix, None, slice(None))

        def from_columns(span: slice) -> Floats:
            rows = span if index is None else index[span]
            if not columns:
                return np.empty((span.stop - span.start, 0))
            return np.array([column[rows] for column in columns], dtype=np.float64).T

        return from_columns

    def _whole(self, name: str) -> Column:
        if name not in self._columns:
            if self._load is not None:
                self._columns[name] = self._load(name)
            else:
                assert self._matrix is not None
                values = self._matrix[:, self.names.index(name)]
                self._columns[name] = from_array(values.view(np.uint8) if values.dtype == bool else values, name)
        return self._columns[name]

    def _as_numbers(self, name: str) -> NDArray[Any]:
        """A column that the schema holds to be numeric. Booleans and numbers held as text are converted."""
        column = self._whole(name)
        if isinstance(column, Numbers):
            return column.with_nan()
        values = np.full(len(column.values) + 1, np.nan)
        used = column.codes if self._index is None else column.codes[self._index]
        for code in np.unique(used[used >= 0]):
            values[code] = self._parse(name, column, int(code), used)
        return values[column.codes]

    def _parse(self, name: str, column: Levels, code: int, used: Ints) -> float:
        try:
            if not column.holds_dates():
                return float(column.values[code])
        except (TypeError, ValueError):
            pass
        raise DataError(
            f"Column {name!r} must hold numbers, as it did in training, but row "
            f"{self.row_number(int(np.argmax(used == code))):,} has {str(column.values[code])!r}. "
            "Correct that cell, or leave it empty."
        )


def _from_matrix(matrix: NDArray[Any], index: Ints | None, chosen: slice | list[int], span: slice) -> Floats:
    rows = matrix[span] if index is None else take_rows(matrix, index[span])
    rows = rows[:, chosen]
    if rows.dtype == np.float64 and rows.flags.aligned and 8 in rows.strides and min(rows.strides) >= 0:
        return rows
    np.copyto(doubles := empty_like(rows), rows)  # BLAS cannot read them as they lie
    return doubles


def side_by_side(columns: Sequence[NDArray[Any]]) -> Floats | None:
    """A view of columns of doubles as one matrix, if they lie evenly spaced in memory, as a text file's do."""
    if len(columns) < 2 or len(columns[0]) < _LEAST_VIEWED:
        return None
    if not all(column.dtype == np.float64 and column.strides == (8,) for column in columns):
        return None
    starts = [column.ctypes.data for column in columns]
    gap = starts[1] - starts[0]
    if not 0 <= gap - columns[0].nbytes <= 3 * gap // 4 or gap % 8 or (np.diff(starts) != gap).any():
        return None
    layout = {"data": (starts[0], True), "shape": (len(columns[0]), len(columns)), "strides": (8, gap)}
    # The view keeps this object alive, and through it every column.
    return np.asarray(SimpleNamespace(__array_interface__=columns[0].__array_interface__ | layout, held=list(columns)))


@lru_cache(maxsize=8)
def places_of(names: tuple[str, ...]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


@lru_cache(maxsize=8)
def positional_names(width: int) -> tuple[str, ...]:
    return tuple([f"x{place}" for place in range(width)])
