"""Opening a source, and telling its format by its first bytes."""

import gzip
import sys
import zlib
from pathlib import Path

import polars as pl

from separatrix.files import PathLike
from separatrix.findings import DataError
from separatrix.tables.reading.delimited import read_delimited
from separatrix.tables.reading.request import Grid, Reading, Roles
from separatrix.tables.reading.stats import READERS, read_stats


def read_grid(source: PathLike | pl.DataFrame, reading: Reading, roles: Roles) -> Grid:
    if isinstance(source, pl.DataFrame):
        return Grid(source.columns, source.get_columns())
    path = Path(source)
    try:
        if str(source) == "-":
            return _by_content(sys.stdin.buffer.read(), reading, roles)
        if not path.exists():
            raise DataError(f"There is no file {str(source)!r}. Check the path.")
        if path.is_dir():
            raise DataError(f"{str(source)!r} is a folder. Name the table's file.")
        if path.suffix.lower() in READERS:
            return read_stats(path, reading.encoding, roles)
        return _by_content(path.absolute() if path.is_file() else path.read_bytes(), reading, roles)
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"Cannot read {str(source)!r}: {cause}. Check the file, or export it again.") from error


def _by_content(source: Path | bytes, reading: Reading, roles: Roles) -> Grid:
    if isinstance(source, bytes):
        start = source[:8]
    else:
        with source.open("rb") as file:
            start = file.read(8)
    if start.startswith(b"\x1f\x8b"):
        return _by_content(
            gzip.decompress(source if isinstance(source, bytes) else source.read_bytes()), reading, roles
        )
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from separatrix.tables.reading.workbook import read_workbook

        return read_workbook(source if isinstance(source, bytes) else source.read_bytes(), reading, roles)
    if start.startswith(b"PAR1\x15"):  # the field after the magic tells it from a column called PAR1
        frame = pl.read_parquet(source, glob=False)
    elif start.startswith(b"ARROW1\0\0"):
        frame = pl.read_ipc(source if isinstance(source, bytes) else source.read_bytes())
    elif start.startswith(b"\xff\xff\xff\xff"):
        frame = pl.read_ipc_stream(source)
    else:
        return read_delimited(source, reading, roles)
    return Grid(frame.columns, frame.get_columns())
