"""Giving each column its type, and deciding which cells are missing."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
import polars as pl

from separatrix.findings import DataError, Finding, counted, quoted
from separatrix.tables.reading.dates import looks_like_dates, to_dates
from separatrix.tables.reading.numbers import MANY_VALUES, Setting, plain_numbers, read_numbers, shown_marks
from separatrix.tables.reading.request import Evidence, Grid, Reading, Roles
from separatrix.tables.reading.spelling import MARKERS, NUMBER, SPREADSHEET_ERRORS, stripped, to_numbers
from separatrix.tables.schema import Category, Number
from separatrix.tables.units import check_percentages, unit_findings

_LONGEST_MARKER = max(len(marker.encode()) for marker in MARKERS)


@dataclass(frozen=True, slots=True, eq=False)
class _Typed:
    cells: pl.Series
    missing: dict[str, int] = field(default_factory=dict)  # the markers made null, and the cells of each
    undecided: dict[str, int] = field(default_factory=dict)  # markers in text, which may be levels
    findings: list[Finding] = field(default_factory=list)
    ambiguous: bool = False  # dates that cannot be read
    unit: str | None = None


def typed_frame(
    frame: pl.DataFrame, grid: Grid, reading: Reading, roles: Roles, where: Callable[[int], str]
) -> tuple[pl.DataFrame, list[Finding], tuple[str, ...], Evidence]:
    """The typed frame, what was done to its cells, the columns of ambiguous dates, and what the types rest on."""
    evidence = Evidence()
    setting = Setting(reading.decimal, cache(partial(shown_marks, frame)), grid.separator, where, evidence)
    for cells in frame:
        if not roles.unused(cells.name):
            evidence.note_mark(cells, ".")

    def typed_column(name: str) -> _Typed:
        cells, named = _without_named(frame[name], reading)
        own = replace(setting, evidence=Evidence()) if roles.unused(name) else setting
        try:
            column = _type(cells, roles, own, grid.above is None) if cells.dtype == pl.String else _Typed(cells)
        except DataError:
            if not roles.unused(name):
                raise
            column = _Typed(cells)
        column.missing.update(named)
        return column

    names = [
        name
        for name, dtype in frame.schema.items()
        if (dtype == pl.String or reading.na)
        and not (roles.unused(name) and (name in roles.text or roles.saved is not None))
    ]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:  # Polars works on a series with one thread
        typed = dict(zip(names, pool.map(typed_column, names), strict=True))
    shown = set() if reading.na else {marker for column in typed.values() for marker in column.missing}
    typed = {name: _decide(column, shown) for name, column in typed.items()}
    used = {name: column for name, column in typed.items() if not roles.unused(name)}
    findings = [*(finding for column in used.values() for finding in column.findings), *_marker_findings(used)]
    findings += _on_units(frame, used, roles)
    ambiguous = tuple(name for name, column in typed.items() if column.ambiguous)
    frame = frame.with_columns(column.cells.alias(name) for name, column in typed.items())
    return frame, findings, ambiguous, evidence


def _on_units(frame: pl.DataFrame, typed: dict[str, _Typed], roles: Roles) -> Iterator[Finding]:
    for name in frame.columns:
        column = typed.get(name)
        unit, saved = None if column is None else column.unit, roles.saved_as(name)
        number = saved if isinstance(saved, Number) else None
        if (unit or (number and number.unit)) and (cells := frame[name] if column is None else column.cells).count():
            if number and "%" in (unit, number.unit) and cells.dtype.is_numeric():
                check_percentages(name, unit, number, float(np.fmax.reduce(np.abs(cells.cast(pl.Float64).to_numpy()))))
            yield from unit_findings(name, unit, number)


def _tally(cells: pl.Series) -> dict[str, int]:
    return dict(sorted(cells.cast(pl.String).alias("cell").value_counts().iter_rows())) if len(cells) else {}


def _without(cells: pl.Series, gone: pl.Series) -> pl.Series:
    return pl.select(pl.when(~gone).then(cells)).to_series().alias(cells.name)


def _without_named(cells: pl.Series, reading: Reading) -> tuple[pl.Series, dict[str, int]]:
    """Make null what --na names. A number is matched by its value, so that -99 also finds -99.0."""
    if not reading.na:
        return cells, {}
    mark = reading.decimal or "."
    numbers = to_numbers(pl.Series(reading.na), mark).cast(pl.Float64).drop_nulls().to_list()
    if cells.dtype.is_numeric():
        named = cells.cast(pl.Float64).is_in(numbers)
    elif cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = stripped(cells.cast(pl.String))
        named = text.is_in(reading.na)
        if numbers:
            named |= text.str.replace(r"^(.+)[.,]0{1,2}$", "${1}").is_in(reading.na)
    else:
        return cells, {}
    return _without(cells, named), _tally(cells.filter(named))


def _type(raw: pl.Series, roles: Roles, setting: Setting, declared: bool) -> _Typed:
    """Type a column of text. `declared` says that its format has types, and calls it text."""
    name, saved = raw.name, roles.saved_as(raw.name)
    required, is_target = isinstance(saved, Number), name == roles.target
    as_text = (name in roles.text and saved is None) or (isinstance(saved, Category) and saved.cells != "number")
    if (
        declared
        and not as_text
        and saved is None
        and name not in roles.settled.varied
        and raw.n_unique() <= MANY_VALUES
    ):
        as_text = True
        setting.evidence.few.add(name)
    if not as_text and (values := plain_numbers(raw, setting.decimal)) is not None:
        setting.evidence.note_mark(values, ".")
        return _Typed(_as_labels(raw, values) if is_target else values)
    cells = stripped(raw)
    short = cells.filter(cells.str.len_bytes() <= _LONGEST_MARKER).unique()
    markers = short.filter(short.str.to_lowercase().is_in(MARKERS)).to_list()
    if isinstance(saved, Category):
        known = {level.casefold() for level in saved.codes()}
        markers = [marker for marker in markers if marker.casefold() not in known]
    marked = cells.is_in(markers)
    tally, present = _tally(cells.filter(marked)), _without(cells, marked) if markers else cells
    if isinstance(saved, Category):
        return _Typed(_as_levels(present, saved, setting), tally)
    if not present.count() and not (markers and (as_text or is_target or len(markers) > 1) and not required):
        return _Typed(present if as_text else present.cast(pl.Float64), tally)
    if not present.count():  # the markers are all that there is, so they are its levels
        return _Typed(cells, undecided=tally)
    findings: list[Finding] = []
    if not (required or is_target or name in roles.text) and looks_like_dates(present.drop_nulls()):
        dates, setting.evidence.days[name] = to_dates(present, roles.settled.days.get(name))
        return _Typed(present if dates is None else dates, tally, ambiguous=dates is None)
    if not as_text:
        read = read_numbers(present, setting, required)
        findings = list(read.findings)
        if read.values is not None and is_target:
            return _Typed(_as_labels(present, read.values), tally)
        if read.values is not None:
            return _Typed(read.values, tally, findings=findings, unit=read.unit)
    elif not declared and (values := _as_codes(present, setting)) is not None:
        return _Typed(values, tally)
    if markers and not declared and present.str.contains(NUMBER["."]).all():
        return _Typed(present, tally, findings=findings)  # codes
    return _Typed(cells, undecided=tally, findings=findings * (not is_target))


def _as_codes(cells: pl.Series, setting: Setting) -> pl.Series | None:
    """Plain numbers, unless two spellings would merge: 1.1 and 1.10 may be different codes."""
    values = plain_numbers(cells, setting.decimal)
    return values if values is not None and values.n_unique() == cells.n_unique() else None


def _as_labels(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Numbers, unless they would be written back another way: +1, 1.50 and 2,5 stay as they are spelled."""
    count = values.n_unique()
    if count > MANY_VALUES or cells.n_unique() > count or (values.cast(pl.String) == cells).all():
        return values
    return cells


def _as_levels(cells: pl.Series, saved: Category, setting: Setting) -> pl.Series:
    """Cells for a saved category. An export turns the code 2 into 2.0 once its column has a gap."""
    if saved.cells == "number":
        try:
            read = read_numbers(cells, setting, required=True)
        except DataError:  # a word is one more level that training did not see
            return cells
        return cells if read.values is None or read.unit else read.values  # 2 kg is not the code 2
    known, whole = list(saved.codes()), cells.str.replace(r"^(-?[0-9]+)[.,]0+$", "${1}")
    pointed = cells + ".0"
    for other in (whole, pointed):
        cells = other.zip_with((other.is_in(known) & ~cells.is_in(known)).fill_null(False), cells)
    return cells


def _decide(column: _Typed, shown: set[str]) -> _Typed:
    """In text, a marker is missing if it is a spreadsheet's error or the file's numeric columns use it so."""
    gone = {m: count for m, count in column.undecided.items() if m in shown or m.lower() in SPREADSHEET_ERRORS}
    if not gone:
        return column
    kept = {marker: count for marker, count in column.undecided.items() if marker not in gone}
    return _Typed(_without(column.cells, column.cells.is_in(list(gone))), column.missing | gone, kept, column.findings)


def _marker_findings(typed: dict[str, _Typed]) -> list[Finding]:
    findings = []
    for tallies, done in (
        (
            {name: column.missing for name, column in typed.items() if column.missing},
            "as missing. In columns of text, --na limits that to the markers that it names",
        ),
        (
            {name: column.undecided for name, column in typed.items() if column.undecided},
            "as text, since nothing in the file shows that they are missing. If they are, name them with --na",
        ),
    ):
        if tallies:
            markers = tuple(sorted({marker for tally in tallies.values() for marker in tally}))
            count = counted(sum(sum(tally.values()) for tally in tallies.values()), "cell")
            message = f"Read {quoted(markers)} in {count} of {quoted(list(tallies))} {done}."
            findings.append(Finding("missing_marker", message, tuple(tallies), levels=markers))
    return findings
