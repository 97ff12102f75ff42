"""The two forms that a column takes inside separatrix, whatever library it came from."""

import datetime
import numbers
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.findings import CellTypeError, DataError


@dataclass(frozen=True, slots=True, eq=False)
class Numbers:
    """A numeric column in its own dtype. NaN marks a missing float, and `gaps` a missing integer."""

    values: NDArray[Any]
    gaps: Mask | None = None
    exact: "Levels | None" = None  # the cells as labels, where they are whole numbers too long for a double
    text: NDArray[Any] | None = None  # the cells as they were written, where they came in an array of text

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> "Numbers":
        exact = None if self.exact is None else self.exact.take(rows)
        gaps, text = (None if cells is None else cells[rows] for cells in (self.gaps, self.text))
        return Numbers(self.values[rows], gaps, exact, text)

    def missing(self) -> Mask:
        return np.isnan(self.values) if self.gaps is None else self.gaps

    def with_nan(self) -> NDArray[Any]:
        return self.values if self.gaps is None else np.where(self.gaps, np.nan, self.values)


@dataclass(frozen=True, slots=True, eq=False)
class Levels:
    """A column as codes into its distinct values, which stand in sorted or declared order."""

    codes: Ints  # -1 where the cell is missing
    values: NDArray[Any]  # some may have no rows
    counts: Ints | None = None  # the rows of each value, where they are already known

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints) -> "Levels":
        return Levels(self.codes[rows], self.values)

    def missing(self) -> Mask:
        return self.codes < 0

    def totals(self, weights: Floats | None) -> Floats:
        """The summed weight of each value, in a column with no missing cell."""
        if weights is None and self.counts is not None:
            return self.counts.astype(np.float64)
        return np.bincount(self.codes, weights, len(self.values)).astype(np.float64)

    def holds_dates(self) -> bool:
        timed = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
        return any(isinstance(value, timed) or hasattr(value, "to_timestamp") for value in self.values[:1])

    def sorted(self) -> "Levels":
        order = np.argsort(self.values, kind="stable")
        return Levels(np.append(order.argsort(), -1).astype(np.int32)[self.codes], self.values[order])


Column: TypeAlias = Numbers | Levels

LONGEST_WHOLE = 1 << 53  # from here on, a double cannot tell neighbouring whole numbers apart

_BOOLEANS = np.array([False, True])


def booleans(values: NDArray[Any], gaps: Mask | None = None) -> Levels:
    codes = values.astype(np.int8)
    return Levels(codes if gaps is None else np.where(gaps, np.int8(-1), codes), _BOOLEANS)


def from_array(values: NDArray[Any], name: str) -> Column:
    """Read a one-dimensional NumPy array."""
    kind = values.dtype.kind
    if kind in "iuf":
        return Numbers(values)
    if kind == "b":
        return booleans(values)
    if kind in "US":
        return _by_search(values)
    if kind in "Mm":
        return _without(values, np.isnat(values))
    if kind in "OT":
        return _from_objects(values.tolist(), name)
    raise CellTypeError(f"Complex data not supported: {name!r} holds {values.dtype}. Give real numbers or text.")


def as_levels(column: Column) -> Levels:
    """Treat each distinct value as a level."""
    if isinstance(column, Levels):
        return column
    if column.exact is not None:
        return column.exact
    values = column.values
    if column.gaps is not None or values.dtype.kind == "f" or len(values) == 0:
        return _without(values, column.missing())
    low, high = values.min(), values.max()
    if int(high) - int(low) > len(values) or int(high) >= 1 << 62:
        return _by_search(values)
    if int(high) - int(low) == 1:
        codes: Ints = (values == high).view(np.int8)
        counts = np.array([len(codes) - (ones := np.count_nonzero(codes)), ones])
    else:
        codes = values.astype(np.intp, copy=False) if low == 0 else values.astype(np.intp) - int(low)
        counts = np.bincount(codes)
    seen = np.flatnonzero(counts)
    if len(seen) <= seen[-1]:
        codes = np.searchsorted(seen, np.arange(seen[-1] + 1))[codes]
    return Levels(codes, (seen + int(low)).astype(values.dtype), counts[seen])


def level_text(value: Any) -> str:
    """The text that a schema knows a level by. The numbers 2 and 2.0 are the same level."""
    if isinstance(value, float | np.floating) and abs(float(value)) < 1e16 and value == int(value):
        return str(int(value))
    return label_text(value)


def label_text(value: Any) -> str:
    """A value as a CSV file spells it."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _without(values: NDArray[Any], missing: Mask) -> Levels:
    if not missing.any():
        return _by_search(values)
    present = _by_search(values[~missing])
    codes = np.full(len(values), -1)
    codes[~missing] = present.codes
    return Levels(codes, present.values)


def _by_search(values: NDArray[Any]) -> Levels:
    """Look the cells up among the values of a few rows: with few levels that is much quicker than a sort."""
    distinct = np.unique(values[:: len(values) // 500 + 1])
    if len(values) < 500:
        return Levels(distinct.searchsorted(values), distinct)
    if len(distinct) > 100:
        distinct, inverse = np.unique(values, return_inverse=True)
        return Levels(inverse, distinct)
    codes = distinct[:-1].searchsorted(values)
    unmatched = distinct[codes] != values
    if not unmatched.any():
        return Levels(codes, distinct)
    distinct = np.union1d(distinct, values[unmatched])
    return Levels(distinct.searchsorted(values), distinct)


def _from_objects(cells: list[Any], name: str) -> Column:
    try:
        index = dict.fromkeys(cells, -1)
    except TypeError as error:
        raise CellTypeError(
            f"{name!r} holds a cell of an {error}. Each argument must be a string, a boolean or a number."
        ) from None
    present = [cell for cell in index if not _is_missing(cell)]
    index.update({cell: code for code, cell in enumerate(present)})
    codes = np.fromiter(map(index.__getitem__, cells), np.int32, len(cells))
    return from_distinct(codes, present, name)


def from_distinct(codes: Ints, distinct: list[Any], name: str) -> Column:
    """Read a column of Python objects, given as codes into its distinct values in any order."""
    if distinct and all(isinstance(value, bool | np.bool_) for value in distinct):
        return booleans(np.array(distinct)[codes], codes < 0)
    if all(isinstance(value, numbers.Number) for value in distinct):
        return _from_numbers(codes, distinct, name)
    try:
        return Levels(codes, np.fromiter(distinct, object, len(distinct))).sorted()
    except TypeError:
        kinds = " and ".join(sorted({type(value).__name__ for value in distinct}))
        raise CellTypeError(
            f"{name!r} holds cells of type {kinds}, which cannot be put in order. "
            "Make the whole column numbers or text, with None or NaN for a missing cell."
        ) from None


def _from_numbers(codes: Ints, distinct: list[Any], name: str) -> Numbers:
    kinds = set(map(type, distinct))
    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        raise CellTypeError(f"Complex data not supported: {name!r} holds complex numbers. Give real numbers or text.")
    if kinds and all(issubclass(kind, numbers.Integral) for kind in kinds) and max(map(abs, distinct)) < 1 << 63:
        return Numbers(np.array(distinct, dtype=np.int64)[codes], codes < 0)
    try:
        doubles = np.array([*distinct, np.nan], dtype=np.float64)
    except OverflowError:
        raise DataError(f"{name!r} holds a number past 1e308. Correct that cell, or leave it empty.") from None
    long = [distinct[place] for place in np.flatnonzero(np.isfinite(doubles) & (np.abs(doubles) >= LONGEST_WHOLE))]
    if (
        all(isinstance(value, float) for value in long)
        or (np.floor(doubles) < doubles).any()
        or np.isinf(doubles).any()
    ):
        return Numbers(doubles[codes])
    return Numbers(doubles[codes], exact=Levels(codes, np.fromiter(map(int, distinct), object)).sorted())


def _is_missing(cell: Any) -> bool:
    """None, or what is not equal to itself: NaN, NaT and pandas' NA."""
    return cell is None or (same := cell == cell) is not True and same is not np.True_  # noqa: RUF021
