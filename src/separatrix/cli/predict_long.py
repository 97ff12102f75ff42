"""`predict` for a long file. Predictions wait in temporary files, so that a late error leaves no output."""

import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import polars as pl

from separatrix.files import replacing
from separatrix.findings import DataError, Finding
from separatrix.sources.chunks import Chunk
from separatrix.sources.partitions import located
from separatrix.sources.streaming import check_same_columns, first_of_each
from separatrix.tables.read import Loaded
from separatrix.tables.write import SHEET_ROWS, write_csv, write_frame

Predict = Callable[[Loaded], tuple[pl.DataFrame, list[Finding]]]


def spool(chunks: Iterator[Chunk], predict: Predict, folder: Path) -> tuple[list[Path], list[Finding]]:
    files: list[Path] = []
    columns: list[str] = []
    findings = []
    for chunk in chunks:
        with located(chunk.place):
            frame, found = predict(chunk.loaded)
        columns = columns or frame.columns
        check_same_columns(columns, frame.columns, chunk.place)
        files.append(folder / f"{len(files)}.arrow")
        frame.write_ipc(files[-1], compression="uncompressed")
        findings += [*chunk.findings, *chunk.placed(found)]
    return files, first_of_each(findings)


def csv_bytes(frame: pl.DataFrame) -> bytes:
    write_csv(frame, content := io.BytesIO())
    return content.getvalue()


def csv_pieces(files: Sequence[Path]) -> Iterator[bytes]:
    """The predictions as CSV, with one header."""
    for place, frame in enumerate(map(pl.read_ipc, files)):
        yield csv_bytes(frame)[len(csv_bytes(frame.clear())) if place else 0 :]


def write_spooled(files: Sequence[Path], out: Path) -> None:
    rows = pl.concat([pl.scan_ipc(file, glob=False) for file in files], how="vertical_relaxed", parallel=False)
    if out.suffix.lower() == ".xlsx":
        if (frame := rows.head(SHEET_ROWS + 1).collect()).height > SHEET_ROWS:
            raise DataError("A sheet cannot hold so many rows. Write CSV or Parquet.")
        write_frame(frame, out)
        return
    with replacing(out) as draft, draft.open("wb") as file:
        if out.suffix.lower() == ".csv":
            file.writelines(csv_pieces(files))
        else:
            rows.sink_parquet(file)
