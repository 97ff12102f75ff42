"""Writing a table's file."""

from pathlib import Path

import polars as pl

from separatrix.files import replacing
from separatrix.findings import DataError


def write_frame(frame: pl.DataFrame, path: Path) -> None:
    """Write CSV or Parquet, by the extension. An earlier file stays whole if that fails."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise DataError(f"Cannot tell what format {str(path)!r} should have. End its name in .csv or .parquet.")
    with replacing(path) as draft:
        if suffix == ".csv":
            frame.write_csv(draft)
        else:
            frame.write_parquet(draft)
