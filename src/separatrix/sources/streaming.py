"""Whether a file is too large to read whole, and going through one that is, once, in bounded memory."""

import os
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from separatrix.blocks.block import Ints
from separatrix.findings import DataError, Finding, quoted
from separatrix.sources import chunks
from separatrix.sources.chunks import Chunk, parquet_chunk, parquet_rows, parquet_slices, read_chunks, reading_errors
from separatrix.sources.conventions import Conventions
from separatrix.sources.listing import files_of, is_many
from separatrix.sources.stored import Seen
from separatrix.tables.read import Reading

MOST_HELD_CELLS = 1 << 26  # 512 MiB as doubles. It is fixed, so that a file gets the same study on every machine
SAMPLE_CELLS = 1 << 23
_BYTES_PER_CELL = 10  # of text, roughly
_ZIPPED_BYTES_PER_CELL = 4
_SAMPLE_ROWS = (20_000, 200_000)


def is_large(data: Any) -> bool:
    """Whether `data` is the path of a CSV or Parquet file with more cells than are read whole, or of many files."""
    if is_many(data):
        return True
    if not isinstance(data, str | os.PathLike) or not os.path.isfile(data):  # noqa: PTH113  Path's test can raise
        return False
    path = Path(data)
    with reading_errors(path):
        if chunks.is_parquet(path):
            return (parquet_rows(path) or 0) * len(pl.read_parquet_schema(path)) > MOST_HELD_CELLS
        cells = path.stat().st_size / (_ZIPPED_BYTES_PER_CELL if path.suffix == ".gz" else _BYTES_PER_CELL)
        return cells > MOST_HELD_CELLS and chunks.is_long_text(path)


def stream(path: Path, reading: Reading, **roles: Any) -> AbstractContextManager[Iterator[Chunk]]:
    """The rows of a file, a folder or a glob, a run at a time, as `read_table` gives them with these keywords.

    Parts that disagree on how numbers or dates are written raise an error after the last, so act only once all came.
    """
    return closing(_agreeing(path, reading, roles))


def _agreeing(path: Path, reading: Reading, roles: dict[str, Any]) -> Generator[Chunk, None, None]:
    conventions = Conventions(reading)
    with closing(_chunks(path, reading, roles)) as parts:
        for chunk in parts:
            conventions.add(chunk)
            yield chunk
    conventions.check_marks()
    conventions.check_dates()


def _chunks(path: Path, reading: Reading, roles: dict[str, Any]) -> Generator[Chunk, None, None]:
    files = [Seen.of(file) for file in files_of(path)]
    for file in files:
        with file.unchanged():
            if (count := parquet_rows(file.path)) is None:
                with closing(read_chunks(file.path, reading, **roles)) as parts:
                    yield from (replace(chunk, alone=chunk.alone and len(files) == 1) for chunk in parts)
                continue
            for rows, _, place in parquet_slices(file.path, count):
                yield parquet_chunk(rows.collect(), place, reading, **roles)


def read_together(path: Path, reading: Reading, **roles: Any) -> tuple[pl.DataFrame, list[Finding]]:
    """A folder or a glob as one frame in memory, and the findings on reading it."""
    frames, findings = [], []
    with stream(path, reading, **roles) as parts:
        for chunk in parts:
            frames.append(chunk.loaded.frame)
            findings += chunk.findings
            check_same_columns(frames[0].columns, chunk.loaded.frame.columns, chunk.place)
    return joined(frames), first_of_each(findings)


def check_same_columns(first: Collection[str], later: Collection[str], place: str) -> None:
    if odd := sorted(set(first) ^ set(later)):
        raise DataError(f"In {place}: Only some of the files have {quoted(odd)}. Give files with the same columns.")


def first_of_each(findings: Iterable[Finding]) -> list[Finding]:
    """Of the chunks' findings, the first of each kind about the same columns."""
    alike: dict[object, list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.kind, finding.columns), []).append(finding)
    return [
        msgspec.structs.replace(first, message=f"{first.message} Later rows have more of the same.") if later else first
        for first, *later in alike.values()
    ]


def joined(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Parts of one table, whose columns may differ in order, or in the width of their types."""
    coded = {
        (name, kind) for frame in frames for name, kind in frame.schema.items() if kind in (pl.Enum, pl.Categorical)
    }
    if mixed := {name for name, kind in coded if any(frame.schema.get(name, kind) != kind for frame in frames)}:
        frames = [frame.cast(dict.fromkeys(mixed & set(frame.columns), pl.String)) for frame in frames]
    try:
        return pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"A column's type differs between the files: {cause}. Give it one type in all.") from None


def sample_rows(columns: int) -> int:
    return int(np.clip(SAMPLE_CELLS // columns, *_SAMPLE_ROWS))


class Reservoir:
    """A seeded sample of the rows of frames that go by: those whose random numbers are the least."""

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._rng = size, np.random.default_rng([seed, 11])
        self._frames: list[pl.DataFrame] = []
        self._luck, self._bar = np.zeros(0), 1.0

    def add(self, frame: pl.DataFrame) -> None:
        luck = self._rng.random(frame.height)
        lucky: Ints = np.flatnonzero(luck < self._bar)
        self._frames.append(frame[lucky])
        self._luck = np.concatenate([self._luck, luck[lucky]])
        if len(self._luck) > 1.5 * self._size:
            self.frame()

    def frame(self) -> pl.DataFrame:
        """The sample so far, in the order of the rows."""
        kept = np.sort(self._luck.argsort(kind="stable")[: self._size])
        self._frames = [joined(self._frames)[kept]]
        self._luck = self._luck[kept]
        if len(kept) == self._size:
            self._bar = self._luck.max()
        return self._frames[0]
