"""Whether a file is too large to read whole, and going through one that is, once, in bounded memory."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
import polars as pl

from separatrix.blocks.block import Ints
from separatrix.findings import Finding
from separatrix.sources import chunks
from separatrix.sources.chunks import Chunk, parquet_rows, parquet_slices, read_chunks, reading_errors
from separatrix.sources.partitions import located
from separatrix.sources.stored import Seen
from separatrix.tables.read import Reading, read_table

MOST_HELD_CELLS = 1 << 26  # 512 MiB as doubles. It is fixed, so that a file gets the same study on every machine
SAMPLE_CELLS = 1 << 23
_BYTES_PER_CELL = 10  # of text, roughly
_ZIPPED_BYTES_PER_CELL = 4
_SAMPLE_ROWS = (20_000, 200_000)


def is_large(data: Any, most_cells: int | None = None) -> bool:
    """Whether `data` is the path of a CSV or Parquet file with more cells than are read whole."""
    if not isinstance(data, str | os.PathLike) or not os.path.isfile(data):  # noqa: PTH113  Path's test can raise
        return False
    path, most = Path(data), MOST_HELD_CELLS if most_cells is None else most_cells
    with reading_errors(path):
        if chunks.is_parquet(path):
            return (parquet_rows(path) or 0) * len(pl.read_parquet_schema(path)) > most
        cells = path.stat().st_size / (_ZIPPED_BYTES_PER_CELL if path.suffix == ".gz" else _BYTES_PER_CELL)
        return cells > most and chunks.is_long_text(path)


def is_long(data: Any) -> bool:
    """Whether `data` is the path of a file of more than one partition."""
    return is_large(data, chunks.PARTITION_CELLS)


def stream(path: Path, reading: Reading, **roles: Any) -> AbstractContextManager[Iterator[Chunk]]:
    """A file's rows, a run at a time, as `read_table` gives them with these keywords."""
    return closing(_chunks(path, reading, roles))


def _chunks(path: Path, reading: Reading, roles: dict[str, Any]) -> Generator[Chunk, None, None]:
    with Seen.of(path).unchanged():
        if (count := parquet_rows(path)) is None:
            yield from read_chunks(path, reading, **roles)
            return
        with TemporaryDirectory(prefix="separatrix-") as folder:
            for rows, _, place in parquet_slices(path, count):
                rows.collect().write_ipc(small := Path(folder, "chunk.arrow"), compression="uncompressed")
                with located(place):
                    loaded = read_table(small, reading, **roles)
                small.unlink()
                yield Chunk(loaded, place, alone=False)


def first_of_each(findings: Iterable[Finding]) -> list[Finding]:
    """Of the chunks' findings, the first of each kind about the same columns."""
    alike: dict[object, list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.kind, finding.columns), []).append(finding)
    return [
        msgspec.structs.replace(first, message=f"{first.message} Later rows have more of the same.") if later else first
        for first, *later in alike.values()
    ]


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
        self._frames = [pl.concat(self._frames, how="diagonal_relaxed")[kept]]
        self._luck = self._luck[kept]
        if len(kept) == self._size:
            self._bar = self._luck.max()
        return self._frames[0]
