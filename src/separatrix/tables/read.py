"""Reading a table's file."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from separatrix.files import PathLike
from separatrix.findings import DataError, Finding
from separatrix.tables.frames import as_table
from separatrix.tables.schema import Category, Schema
from separatrix.tables.table import Table


@dataclass(frozen=True, slots=True)
class Reading:
    """What the user says of a file, in place of what the reader would find."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    na: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Loaded:
    frame: pl.DataFrame
    findings: tuple[Finding, ...]
    table: Table
    ambiguous_dates: tuple[str, ...] = ()


def read_table(
    source: PathLike,
    reading: Reading = Reading(),  # noqa: B008
    *,
    target: str | None = None,
    text: Collection[str] = (),
    schema: Schema | None = None,
    wanted: Collection[str] = (),
    ignored: Collection[str] = (),
) -> Loaded:
    """Read a table from a path, or from standard input for "-"."""
    levels = [column.name for column in schema.columns if isinstance(column, Category)] if schema else []
    frame = read_frame(source, [*text, *levels])
    return Loaded(frame, (), as_table(frame))


def read_frame(path: PathLike, text: Collection[str] = ()) -> pl.DataFrame:
    """Read CSV or Parquet. A CSV file's columns named in `text` stay as they are spelled."""
    source = Path(path)
    if not source.is_file():
        raise DataError(f"There is no file {str(path)!r}. Check the path.")
    try:
        if source.suffix.lower() == ".parquet":
            return pl.read_parquet(source, glob=False)
        guessed = pl.scan_csv(source, glob=False).collect_schema()
        spelled = {name: pl.String for name, dtype in guessed.items() if name in text or dtype == pl.Boolean}
        try:
            return pl.read_csv(source, schema_overrides=spelled)
        except pl.exceptions.ComputeError:  # the first rows did not show a column's type
            return pl.read_csv(source, schema_overrides=spelled, infer_schema_length=None)
    except (pl.exceptions.PolarsError, OSError) as error:
        cause = str(error).splitlines()[0]
        raise DataError(f"Cannot read {str(path)!r}: {cause}. Save it as CSV in UTF-8, or as Parquet.") from error
