"""Rows that are not data: blank ones, units, a repeated header, totals and footnotes."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from separatrix.blocks.block import Ints
from separatrix.findings import Finding, counted
from separatrix.tables.reading.header import name_key
from separatrix.tables.reading.request import Grid, Roles, place
from separatrix.tables.reading.spelling import is_number, is_word, mostly_numbers, strip, stripped, to_numbers
from separatrix.tables.schema import Category
from separatrix.tables.spellings import plain_spelling

_TOTAL = (
    r"(?i)^\W*(?:(?:grand |sub-? ?)?totals?|sum|mean|average|median|summe|gesamt|totale|totaal|somme|итого|合計|合计)"
    r"(?:\W*| *\(.*\))$"
)
# Labels that may as well be names or levels, and the methods of a Series that each may stand for.
_STATISTICS = {
    **dict.fromkeys(("all", "overall"), ("sum", "mean")),
    **dict.fromkeys(("avg", "mean", "average"), ("mean",)),
    **dict.fromkeys(("sd", "std", "stdev", "stddev", "stddeviation", "standarddeviation"), ("std",)),
    **dict.fromkeys(("min", "minimum"), ("min",)),
    **dict.fromkeys(("max", "maximum"), ("max",)),
    **dict.fromkeys(("n", "count"), ("count",)),
}
_NO_UNIT = ("-", "--", "\u2013", "\u2014")
_EDGE_ROWS = 5  # rows of units, totals and notes are looked for this far from each end
_MOST_SUBTOTALS = 200
_LEAST_SUMMED = 5  # among fewer rows, one may be the sum of the others by chance


def data_rows(frame: pl.DataFrame, grid: Grid, roles: Roles) -> tuple[Ints | None, list[Finding]]:
    """The places of the rows that hold data, or None if all do."""
    if grid.above is None or frame.is_empty():
        return None, []
    blank = _blank_rows(frame)
    rows = _Rows(frame, np.delete(np.arange(frame.height), blank), roles)
    inner = blank[blank < rows.kept[-1]] if len(rows.kept) else blank[:0]
    if frame.width == 1 or (len(inner) and roles.saved is not None and rows.all_have_gaps()):
        # An empty line is then a row of missing cells.
        rows.kept, inner = np.union1d(rows.kept, inner), inner[:0]
    findings = []
    for what, find in (
        ("blank", lambda: inner),
        ("a repeat of the header", lambda: rows.repeated_headers(grid.header)),
        ("units or a second header", rows.units),
        ("a note below the table", rows.notes),
        ("statistics of the other rows", rows.statistics),
        ("totals", rows.totals),
    ):
        if found := sorted(set(find())):
            rows.kept = np.setdiff1d(rows.kept, found, assume_unique=True)
            where = place(int(found[0]), grid.above)
            which = where if len(found) == 1 else f"{counted(len(found), 'row')}, the first of them {where},"
            cure = (
                "Remove such rows from the file"
                if what == "blank"
                else "If it is data, fill in its cells like the rest"
            )
            shifts = roles.saved is not None and roles.target is None and (rows.kept > found[0]).any()
            warning = " Later predictions move up, so match them to rows by a column named in --keep." * bool(shifts)
            findings.append(Finding("skipped_rows", f"Left out {which} as {what}. {cure}.{warning}"))
    return None if len(rows.kept) == frame.height else rows.kept, findings


def _blank_rows(frame: pl.DataFrame) -> Ints:
    """Narrowed a column at a time, numbers first: one full column of numbers settles it without a pass."""
    if any(cells.dtype != pl.String and not cells.has_nulls() for cells in frame):
        return np.zeros(0, dtype=np.intp)
    rows = np.arange(frame.height)
    for cells in sorted(frame, key=lambda cells: cells.dtype == pl.String):
        cells = cells if len(rows) == frame.height else cells.gather(rows)
        rows = rows[(stripped(cells) if cells.dtype == pl.String else cells).is_null().to_numpy()]
        if not len(rows):
            break
    return rows


class _Rows:
    """A frame's remaining rows, and the tests that pick out those that are not data."""

    def __init__(self, frame: pl.DataFrame, kept: Ints, roles: Roles) -> None:
        self.frame, self.kept, self.roles = frame, kept, roles

    def all_have_gaps(self) -> bool:
        """Whether each column is empty in some row of data, so that all may be in one."""
        return all((stripped(c) if c.dtype == pl.String else c).gather(self.kept).has_nulls() for c in self.frame)

    def is_level(self, column: int, cell: str) -> bool:
        """Whether the model knows this cell as a level of its column."""
        saved = self.roles.saved_as(self.frame.columns[column])
        known = saved.codes() if isinstance(saved, Category) else {}
        return plain_spelling(cell) in map(plain_spelling, known)

    def cells(self, row: int) -> list[str]:
        return ["" if cell is None else strip(str(cell)) for cell in self.frame.row(int(row))]

    @cached_property
    def sample(self) -> list[list[str]]:
        """Each column's cells in some rows from all over the table."""
        rows = [self.cells(row) for row in self.kept[:: len(self.kept) // 20 + 1]]
        return [[row[column] for row in rows] for column in range(self.frame.width)]

    @cached_property
    def numeric(self) -> list[bool]:
        dtypes = self.frame.dtypes
        return [dtype != pl.String or mostly_numbers(self.sample[column]) for column, dtype in enumerate(dtypes)]

    def recurs(self, column: int, cell: str) -> bool:
        return self.is_level(column, cell) or (stripped(self.frame.to_series(column)) == cell).sum() > 1

    def repeated_headers(self, header: list[str]) -> list[int]:
        """Files joined end to end keep their headers."""
        names = [name for name in header if name]
        if self.frame.width < 2 or any(dtype != pl.String for dtype in self.frame.dtypes):
            return []
        rows = (stripped(self.frame.to_series(self.frame.width - 1)) == names[-1]).arg_true()
        keys = list(map(name_key, names))
        return [row for row in rows if [name_key(cell) for cell in self.cells(row) if cell] == keys]

    def units(self) -> Iterator[int]:
        """Leading rows with words, and no number, in the numeric columns, and no ordinary level in the others."""
        for row in self.kept[: min(_EDGE_ROWS, len(self.kept) - 1)]:
            cells = self.cells(row)
            measured = [cell for cell, numeric in zip(cells, self.numeric, strict=True) if numeric]
            if any(map(is_number, measured)) or not (words := sum(is_word(c) or c in _NO_UNIT for c in measured)):
                return
            labels = [(column, cell) for column, cell in enumerate(cells) if is_word(cell) and not self.numeric[column]]
            dashes = [(column, cell) for column, cell in enumerate(cells) if cell in _NO_UNIT]
            if any(self.recurs(*label) for label in labels):
                return
            if not any(map(is_word, measured)) and any(self.recurs(*dash) for dash in dashes):  # missing cells
                return
            if words == 1 and (labels or self.frame.width == 1 or len(measured) == self.frame.width):
                return  # more likely a stray word, which is an error
            yield row

    def notes(self) -> Iterator[int]:
        """Last rows with nothing but a remark in their first cell."""
        if self.frame.width < 2:
            return
        last = []
        for row in self.kept[:0:-1][:_EDGE_ROWS]:
            first, *others = self.cells(row)
            if any(others) or not is_word(first) or self.recurs(0, first):
                break
            last.append((row, first))
        apart = bool(last) and self.kept[-len(last) - 1] < last[-1][0] - 1
        for row, first in last:
            if apart or re.search(r"^\W|: ", first) or (self.numeric[0] and " " in first):
                yield row

    def statistics(self) -> Iterator[int]:
        """Last rows with a label such as SD or Max that no other row has, and whose numbers are just that."""
        block = []
        for row in self.kept[::-1][: 2 * _EDGE_ROWS]:
            column, label = next(((c, cell) for c, cell in enumerate(self.cells(row)) if cell), (0, ""))
            names = _STATISTICS.get(re.sub(r"\W", "", label).lower(), ())
            if not (names or re.match(_TOTAL, label)) or self.recurs(column, label):
                break
            block.append((row, names))
        for row, names in block:
            if names and self._holds(row, self.kept[: -len(block)], names, least=2):
                yield row

    def totals(self) -> Iterator[int]:
        """Rows called a total that are also unlike the others, and a last row that is the sum of the others."""
        if len(self.kept) < 3:
            return
        texts = [column for column, dtype in enumerate(self.frame.dtypes) if dtype == pl.String]
        at_end = {
            c for row in self.kept[-_EDGE_ROWS:] for c, cell in enumerate(self.cells(row)) if re.match(_TOTAL, cell)
        }
        for column in at_end.union(texts[:1]):
            called = self.frame.to_series(column).str.contains(_TOTAL).arg_true().to_numpy()
            called = called[np.isin(called, self.kept)] if 0 < len(called) <= _MOST_SUBTOTALS else called[:0]
            called = called[[not self.is_level(column, self.frame[int(row), column]) for row in called]]
            if len(called) and 2 * len(called) < len(self.kept):
                others = np.setdiff1d(self.kept, called, assume_unique=True)
                if self.numeric[column] or all(self._sums_up(row, others) for row in called):
                    yield from called
        last, others = self.kept[-1], self.kept[:-1]
        if len(others) >= _LEAST_SUMMED and all(self._sums(last, others)):
            summed = len(list(self._sums(last, others)))
            if summed > 2 or (summed and self._has_holes(last)):
                yield last

    def _sums_up(self, row: int, others: Ints) -> bool:
        """Whether a row has holes, a sum of the others, or nothing but their means or medians."""
        return self._has_holes(row) or any(self._sums(row, others)) or self._holds(row, others, ("mean", "median"))

    def _holds(self, row: int, others: Ints, names: Sequence[str], least: int = 1) -> bool:
        """Whether the row has enough numbers, and each is one of these statistics of its column."""
        numbers = list(self._numbers(row))
        return len(numbers) >= least and all(
            any(_is_statistic(values, int(row), others, cell, names) for values in forms) for cell, forms in numbers
        )

    def _has_holes(self, row: int) -> bool:
        """Whether the row lacks all the text that other rows have but for one label, or else most of their cells."""
        usual = [
            (cell, numeric)
            for cell, numeric, sample in zip(self.cells(row), self.numeric, self.sample, strict=True)
            if 4 * sum(map(bool, sample)) >= 3 * len(sample) and not re.match(_TOTAL, cell)
        ]
        texts = [cell for cell, numeric in usual if not numeric]
        return not any(texts) if texts else not all(cell for cell, _ in usual)

    def _sums(self, row: int, others: Ints) -> Iterator[bool]:
        """For each of the row's numbers but zero, whether it is the sum of several numbers in the other rows."""
        return (any(_is_sum(values, int(row), others) for values in forms) for _, forms in self._numbers(row))

    def _numbers(self, row: int) -> Iterator[tuple[str, list[pl.Series]]]:
        """Each of the row's numbers but zero, with its column's values under either decimal mark."""
        for cells, cell in zip(self.frame, self.cells(row), strict=True):
            if is_number(cell) and cell.strip("0.,"):
                forms = [to_numbers(stripped(cells), mark) for mark in ".,"] if cells.dtype == pl.String else [cells]
                yield cell, forms


def _is_statistic(values: pl.Series, row: int, others: Ints, cell: str, names: Sequence[str]) -> bool:
    """Whether a cell is one of these statistics of the others, to the decimals that it shows."""
    parts, decimals = values.gather(others).cast(pl.Float64), re.search(r"[.,](\d+)$", cell)
    if values[row] is None or parts.count() < _LEAST_SUMMED:
        return False
    rounding = 0.501 * 10.0 ** -(len(decimals[1]) if decimals else 0)
    return any(math.isclose(values[row], getattr(parts, name)(), abs_tol=rounding) for name in names)


def _is_sum(values: pl.Series, row: int, others: Ints) -> bool:
    parts = (values.head(row) if len(others) == row == others[-1] + 1 else values.gather(others)).cast(pl.Float64)
    total = values[row]
    return total is not None and is_total(total, float(parts.sum()), int((parts != 0).sum()))


def is_total(cell: float, summed: float, filled: int) -> bool:
    """Whether a cell is the sum of other cells, of which `filled` are not zero."""
    return filled > 1 and math.isclose(cell, summed, rel_tol=1e-4)
