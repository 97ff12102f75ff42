"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Sequence
from pathlib import Path

import fastexcel
import polars as pl

from separatrix.findings import DataError, Finding, quoted, suggestion
from separatrix.tables.reading.header import HEAD_ROWS, find_header, name_key, skipped_titles
from separatrix.tables.reading.request import Grid, Reading, Roles
from separatrix.tables.reading.spelling import strip

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # it warns of each empty column


def read_workbook(source: Path | bytes, reading: Reading, roles: Roles) -> Grid:
    """A sheet is loaded as text, as doubles and as typed columns: its text rounds numbers to nine decimals."""
    try:
        book = fastexcel.read_excel(source)
        name, text, findings = _choose_sheet(book, reading.sheet, roles.wanted)
        rows = _head(text, reading.skip_rows or 0)
        at = find_header(rows, roles.wanted, reading.skip_rows)
        columns = text.slice(at + 1).get_columns()
        if text.height > at + 1:
            doubles = book.load_sheet(name, header_row=None, skip_rows=at + 1, dtypes="float").to_polars()
            typed = book.load_sheet(name, header_row=None, skip_rows=at + 1, schema_sample_rows=None).to_polars()
            columns = [_column(*forms) for forms in zip(columns, doubles, typed, strict=True)]
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise DataError(f"Cannot read the workbook ({cause}). Save it again as xlsx, with no password.") from error
    return Grid(rows[at], columns, (*findings, *skipped_titles(rows, at, reading.skip_rows)), at + 1)


def _head(text: pl.DataFrame, skipped: int = 0) -> list[list[str]]:
    return [[strip(cell or "") for cell in row] for row in text.head(skipped + HEAD_ROWS).rows()]


def _choose_sheet(
    book: fastexcel.ExcelReader, asked: str | None, wanted: Sequence[str]
) -> tuple[str, pl.DataFrame, list[Finding]]:
    """The sheet asked for, or else the first table among the visible sheets that hold most of the wanted names."""
    names = book.sheet_names
    if asked is not None:
        known = {str(index + 1): name for index, name in enumerate(names)} | {name_key(name): name for name in names}
        if name_key(str(asked)) not in known:
            raise DataError(f"The workbook has no sheet {asked!r}. {suggestion(str(asked), names)}")
        names = [known[name_key(str(asked))]]
    sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names]
    shown = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.width] or sheets[:1]
    texts, keys = {sheet.name: sheet.to_polars() for sheet in shown}, set(map(name_key, wanted))

    def merit(name: str) -> tuple[int, bool]:
        text = texts[name]
        named = max((len(keys.intersection(map(name_key, row))) for row in _head(text)), default=0)
        return named, text.width > 1 and text.height > 10

    chosen = max(texts, key=merit)
    others = [name for name in texts if name != chosen]
    message = f"Read the sheet {chosen!r}, and not {quoted(others)}. To read another, name it with --sheet."
    return chosen, texts[chosen], [Finding("sheet", message)] if others else []


def _column(text: pl.Series, doubles: pl.Series, typed: pl.Series) -> pl.Series:
    if typed.dtype.is_numeric() and typed.null_count() == text.null_count():
        whole = ((doubles == doubles.round()) & (doubles.abs() < 2.0**53)).all()
        return doubles.cast(pl.Int64) if whole else doubles
    rounded = (text.cast(pl.Float64, strict=False) != doubles).fill_null(False)
    exact = doubles.cast(pl.String).zip_with(rounded, text)
    return exact.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
