"""What a schema is learned from. Summaries of runs of rows merge into the summary of them all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats
from separatrix.blocks.fold import each, spans
from separatrix.findings import DataError
from separatrix.tables.columns import Levels, as_levels
from separatrix.tables.limits import check_levels
from separatrix.tables.survey import refuse_missing, survey
from separatrix.tables.table import Table
from separatrix.tables.terms import Terms

_MOST_MERGED = 1_000_000  # distinct values of one column, before any are pooled
_MOST_KEPT, _LEAST_KEPT = 4_000_000, 20_000  # cells for placing knots: in all, and of one column

Cells = tuple[Floats, Floats | None]  # a column's numbers, and their rows' weights


@dataclass(frozen=True, slots=True, eq=False)
class Tally:
    """A column's distinct values in sorted or declared order, and the summed weight of each."""

    values: NDArray[Any]
    weights: Floats
    missing: float  # the number of missing cells
    absent: float  # and their weight


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    header: Table  # the names and the number of rows, without cells
    weight: float
    numeric: tuple[str, ...]
    mean: Floats  # these three as in `Survey` and `Tally`, for each numeric column
    missing: Floats
    absent: Floats
    tallies: Mapping[str, Tally]  # of the other columns
    splines: Mapping[str, list[Cells]]  # whole columns, or sketches of long ones


def column_name(table: Table, column: Any) -> str:
    """The name of a column that is given by name or by position."""
    if isinstance(column, int | np.integer) and str(column) not in table.names and 0 <= column < len(table.names):
        return table.names[column]
    return table.require(str(column), "feature column")


def summarise(table: Table, weights: Floats | None, terms: Terms) -> Summary:
    coded = {column_name(table, column) for column in terms.categorical}
    others = (
        [] if not coded and table.all_numeric() else [n for n in table.names if n in coded or not table.is_numeric(n)]
    )
    tallies = {}
    for name in others:
        levels = as_levels(table.column(name))
        if levels.holds_dates() and name not in coded:
            raise DataError(
                f"Column {name!r} holds dates or times. Turn it into a number, such as days since a "
                "start, or leave it out."
            )
        tallies[name] = tally(levels, weights)
    numeric = tuple(name for name in table.names if name not in tallies) if tallies else table.names
    seen = survey(table, numeric, weights)
    absent, holed = seen.missing.astype(np.float64), np.flatnonzero(seen.missing)
    if terms.missing == "raise":
        gaps = {numeric[place] for place in holed} | {name for name in tallies if tallies[name].missing}
        if gaps:
            refuse_missing(table, next(filter(gaps.__contains__, table.names)))
    if weights is not None:
        absent[holed] = [weights @ table.column(numeric[place]).missing() for place in holed]
    curved = [name for column in terms.splines if (name := column_name(table, column)) not in tallies]
    splines = {name: [(cells, weights)] for name, cells in zip(curved, _columns(table, tuple(curved)), strict=True)}
    header = Table(table.names, table.count, None, named=table.named)
    weight = float(table.count if weights is None else weights.sum())
    return Summary(header, weight, numeric, seen.mean, seen.missing, absent, tallies, splines)


def _columns(table: Table, names: tuple[str, ...]) -> Floats:
    """Of shape (columns, rows), from one pass: the rows of an array are picked out whole, however few are wanted."""
    columns = np.empty((len(names), table.count))
    if names:
        read = table.numbers(names)
        each(spans(table.count, len(table.names)), lambda span: np.copyto(columns[:, span], read(span).T))
    return columns


def tally(column: Levels, weights: Floats | None) -> Tally:
    totals = np.bincount(column.codes + 1, weights, len(column.values) + 1).astype(np.float64)
    return Tally(column.values, totals[1:], int(np.count_nonzero(column.missing())), float(totals[0]))


def merge_summaries(a: Summary, b: Summary) -> Summary:
    """With n the weight of a column's cells that are present, its mean is m_a + (m_b - m_a) n_b / (n_a + n_b)."""
    if a.header.names != b.header.names:
        raise DataError("The partitions do not all have the same columns. Give each the same, in the same order.")
    a, b = _retyped(a, b), _retyped(b, a)
    first, second = (np.where(s.missing < s.header.count, s.weight - s.absent, 0.0) for s in (a, b))
    share = np.divide(second, first + second, out=np.zeros(len(second)), where=second > 0)
    kept = max(_MOST_KEPT // max(len(a.splines), 1), _LEAST_KEPT)
    return Summary(
        Table(a.header.names, a.header.count + b.header.count, None, named=a.header.named),
        a.weight + b.weight,
        a.numeric,
        np.where(first > 0, a.mean + share * (b.mean - a.mean), b.mean),
        a.missing + b.missing,
        a.absent + b.absent,
        {name: merge_tallies(name, a.tallies[name], b.tallies[name]) for name in a.tallies},
        {name: _sketch(a.splines[name] + b.splines[name], kept) for name in a.splines if name not in a.tallies},
    )


def _sketch(runs: list[Cells], most: int) -> list[Cells]:
    """Past `most` cells, their distinct values or else most / 2 quantiles. That moves no rank by over 1 / most."""
    if sum(len(values) for values, _ in runs) <= most:
        return runs
    values, weights = joined_cells(runs)
    present = ~np.isnan(values)
    distinct, place = np.unique(values[present], return_inverse=True)
    totals = np.bincount(place, None if weights is None else weights[present]).astype(np.float64)
    if len(distinct) <= (count := most // 2):
        return [(distinct, totals)]
    ends = totals.cumsum()
    return [
        (distinct[ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1])], np.full(count, ends[-1] / count))
    ]


def joined_cells(runs: list[Cells]) -> Cells:
    if len(runs) == 1:
        return runs[0]
    values = np.concatenate([values for values, _ in runs])
    if all(weights is None for _, weights in runs):
        return values, None
    return values, np.concatenate([np.ones(len(cells)) if weights is None else weights for cells, weights in runs])


def _retyped(own: Summary, other: Summary) -> Summary:
    """A column with no cell at all takes the type that it has in the other rows."""
    tallies = dict(own.tallies)
    for name in other.tallies.keys() - own.tallies.keys():
        place = own.numeric.index(name)
        if own.missing[place] == own.header.count:
            tallies[name] = Tally(np.zeros(0), np.zeros(0), own.header.count, own.weight)
        elif other.tallies[name].missing < other.header.count:
            raise _two_types(name)
    for name in own.tallies.keys() - other.tallies.keys():
        if other.missing[other.numeric.index(name)] < other.header.count:
            if own.tallies[name].missing < own.header.count:
                raise _two_types(name)
            del tallies[name]
    if tallies.keys() == own.tallies.keys():
        return own
    numeric = tuple(name for name in own.header.names if name not in tallies)
    known = dict(zip(own.numeric, zip(own.mean, own.missing, own.absent, strict=True), strict=True))
    empty = (0.0, own.header.count, own.weight)
    mean, missing, absent = np.array([known.get(name, empty) for name in numeric]).reshape(-1, 3).T
    splines = {name: own.splines.get(name, []) for name in {**own.splines, **other.splines} if name not in tallies}
    return replace(own, numeric=numeric, mean=mean, missing=missing, absent=absent, tallies=tallies, splines=splines)


def merge_tallies(name: str, a: Tally, b: Tally) -> Tally:
    """Values stay in sorted order if both runs have them so, and otherwise in the order that they were declared in."""
    parts = [part for part in (a, b) if len(part.values)] or [a]
    if len({_kind(part.values) for part in parts}) > 1:
        raise _two_types(name)
    parts.sort(key=lambda part: -len(part.values))
    joined = np.concatenate([part.values for part in parts])
    try:
        values, first, place = np.unique(joined, return_index=True, return_inverse=True)
    except TypeError:
        raise _two_types(name) from None
    if len(values) > _MOST_MERGED:
        check_levels(name, len(values))
    weights = np.bincount(place, np.concatenate([part.weights for part in parts]), len(values)).astype(np.float64)
    declared = any((part.values[1:] < part.values[:-1]).any() for part in parts)
    order = first.argsort() if declared else slice(None)
    return Tally(values[order], weights[order], a.missing + b.missing, a.absent + b.absent)


def _kind(values: NDArray[Any]) -> str:
    """Python objects may be whole numbers too long for a double, which do mix with other numbers."""
    first = values[:1].tolist()
    return "boolean" if values.dtype == bool else "number" if first and isinstance(first[0], int | float) else "text"


def _two_types(name: str) -> DataError:
    return DataError(
        f"Column {name!r} holds different types in different partitions, such as numbers and text. "
        "Give it one type in all of them."
    )
