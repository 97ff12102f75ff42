"""Writing a table's file. Users' text stays text: no spreadsheet will run it as a formula."""

import io
import math
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from separatrix.files import replacing
from separatrix.findings import DataError, counted

_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
_HARMLESS = r"^ *[-+](?:(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)? *$"  # a plain number, or a bare sign
SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_575, 16_384, 32_767
_SHEET_DIGITS = 15


def write_frame(frame: pl.DataFrame, path: Path) -> None:
    """Write CSV, Parquet or xlsx, by the extension. An earlier file stays whole if that fails."""
    write = writer_for(path)
    with replacing(path) as draft:
        write(frame, draft)


def writer_for(path: Path) -> Callable[[pl.DataFrame, Path], None]:
    writers: dict[str, Callable[[pl.DataFrame, Path], None]] = {
        ".csv": write_csv,
        ".parquet": pl.DataFrame.write_parquet,
        ".xlsx": _write_xlsx,
    }
    if path.suffix.lower() not in writers:
        raise DataError(f"Cannot tell what format {str(path)!r} should have. End its name in .csv, .parquet or .xlsx.")
    return writers[path.suffix.lower()]


def write_csv(frame: pl.DataFrame, file: Path | IO[bytes]) -> None:
    """UTF-8, with an apostrophe before text that would run as a formula, in the header too."""
    names = _defused(pl.Series(frame.columns, dtype=pl.String)).to_list()
    if len(set(names)) < len(names):
        raise DataError("Two columns' names differ only by a leading apostrophe. Rename one, or write Parquet.")
    columns = [_defused(cells) if cells.dtype == pl.String else cells for cells in map(_flat, frame)]
    pl.DataFrame([cells.alias(name) for cells, name in zip(columns, names, strict=True)]).write_csv(file)


def _defused(cells: pl.Series) -> pl.Series:
    runs = cells.str.contains(_FORMULA).fill_null(False)
    return ("'" + cells).zip_with(runs & ~cells.str.contains(_HARMLESS), cells) if runs.any() else cells


def _flat(cells: pl.Series) -> pl.Series:
    """A column as one of the types that a cell of CSV or of a sheet can hold."""
    if cells.dtype in (pl.Categorical, pl.Enum):
        return cells.cast(pl.String)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String)
    return cells


class _Unclosed(io.BytesIO):
    def close(self) -> None:
        """An interrupted book leaves its zip archive open, and that writes here once more as it is collected."""


def _write_xlsx(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    if frame.height > SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise DataError(
            f"A sheet cannot hold {counted(frame.height, 'row')} of {counted(frame.width, 'column')}: its limits are "
            f"{SHEET_ROWS:,} and {_SHEET_COLUMNS:,}. Write CSV or Parquet."
        )
    columns = [_for_sheet(cells) for cells in map(_flat, frame)]
    # The book is closed only if all went well. Its scratch files hold users' rows, and it removes them only then.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(content := _Unclosed(), {"constant_memory": True, "tmpdir": scratch})
        sheet = book.add_worksheet()
        # write() would make formulas and links of text, and even with that turned off it runs {=...}.
        sheet.add_write_handler(str, lambda sheet, *arguments: sheet.write_string(*arguments))
        day, moment = (book.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        formats = [day if c.dtype == pl.Date else moment if c.dtype == pl.Datetime else None for c in columns]
        for index, form in enumerate(formats):
            sheet.set_column(index, index, 20 if form else max(12, min(len(frame.columns[index]) + 2, 40)))
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(pl.DataFrame(columns).iter_rows(), 1):
            for index, cell in enumerate(cells):
                if cell is not None:
                    endless = isinstance(cell, float) and not math.isfinite(cell)
                    sheet.write(row, index, str(cell) if endless else cell, formats[index])
        book.close()
    path.write_bytes(content.getbuffer())


def _for_sheet(cells: pl.Series) -> pl.Series:
    """What a sheet would change becomes text: integers past its 15 digits, times of day, and times with a zone."""
    dtype = cells.dtype
    if dtype == pl.String and (cells.str.len_chars() > _CELL_LENGTH).any():
        raise DataError(f"Column {cells.name!r} has text longer than a sheet's cell can hold. Write CSV or Parquet.")
    long = dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 10.0**_SHEET_DIGITS).any()
    zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
    return cells.cast(pl.String) if long or zoned or dtype == pl.Time else cells
