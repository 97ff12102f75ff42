"""Partitions that were decoded once, kept in a temporary file that later passes map instead of decoding again."""

import mmap
import os
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import polars as pl

from separatrix.tables.columns import Column, Numbers
from separatrix.tables.frames import as_column
from separatrix.tables.table import Table

MOST_BYTES = 4 << 30  # much more would not stay in the system's cache, and a disk is no quicker than decoding
_SHARE_OF_ROOM = 0.25  # of the free space, which is memory where the temporary folder is a RAM disk


@dataclass(frozen=True, slots=True)
class _Written:
    """Where a column lies in its partition's bytes: its pickle, and the arrays of numbers that were left out of it."""

    outline: slice
    arrays: Sequence[slice]
    dtype: np.dtype[Any] | None  # given where the column is one array of numbers and nothing else


@dataclass(frozen=True, slots=True)
class _Place:
    start: int
    length: int
    count: int  # of rows
    columns: dict[str, _Written]


class Decoded:
    """The file has no name, so the system removes it however the process ends.

    Partitions are kept until the room is used up or a write fails. The others are decoded for each pass.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[int, _Place] = {}
        self._room = min(MOST_BYTES, int(_SHARE_OF_ROOM * shutil.disk_usage(tempfile.gettempdir()).free))
        self._lock = threading.Lock()

    def __contains__(self, number: int) -> bool:
        return number in self._places

    def wants(self, number: int, cells: int) -> bool:
        """Whether the partition is not yet kept, and there is room for it."""
        return number not in self and 0 < 8 * cells <= self._room

    def keep(self, number: int, frame: pl.DataFrame) -> None:
        with self._lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="separatrix-", buffering=0)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                self._places[number] = _write(self._file, frame)
                self._room -= self._places[number].length
            except OSError:
                self._room = 0

    def table(self, number: int, names: tuple[str, ...]) -> Table:
        """Columns that were side by side in the frame. If all have one numeric type, they are a matrix as they lie."""
        assert self._file is not None
        place = self._places[number]
        cells = memoryview(mmap.mmap(self._file.fileno(), place.length, offset=place.start, access=mmap.ACCESS_READ))

        def load(name: str) -> Column:
            written = place.columns[name]
            column: Column = pickle.loads(cells[written.outline], buffers=[cells[span] for span in written.arrays])
            return column

        first, last, matrix = place.columns[names[0]], place.columns[names[-1]], None
        if first.dtype is not None and len({place.columns[name].dtype for name in names}) == 1:
            numbers = np.frombuffer(cells[first.arrays[0].start : last.arrays[0].stop], first.dtype)
            matrix = numbers.reshape(len(names), place.count).T
        return Table(names, place.count, load, matrix)

    def close(self) -> None:
        self._places.clear()
        if self._file is not None:
            self._file.close()


def _write(file: IO[bytes], frame: pl.DataFrame) -> _Place:
    """All the columns' arrays, each aligned to its items, and then their pickles."""
    end = file.seek(0, os.SEEK_END)
    start = file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)

    def put(content: memoryview) -> slice:
        at, left = file.seek(-file.tell() % content.itemsize, os.SEEK_CUR) - start, pickle.PickleBuffer(content).raw()
        while left:
            left = left[file.write(left) :]
        return slice(at, at + content.nbytes)

    begun = []
    for series in frame:
        column, buffers = as_column(series, series.name), list[pickle.PickleBuffer]()
        outline = pickle.dumps(column, protocol=5, buffer_callback=buffers.append)
        dtype = column.values.dtype if isinstance(column, Numbers) and len(buffers) == 1 and not column.exact else None
        begun.append((series.name, outline, [put(memoryview(buffer)) for buffer in buffers], dtype))
    columns = {name: _Written(put(memoryview(outline)), arrays, dtype) for name, outline, arrays, dtype in begun}
    return _Place(start, file.tell() - start, frame.height, columns)
