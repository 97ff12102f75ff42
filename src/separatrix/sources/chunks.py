"""A large file as a run of small ones, each of which goes through the one reader."""

import csv
import gzip
import io
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import msgspec
import polars as pl

from separatrix.findings import DataError, Finding
from separatrix.sources.partitions import located
from separatrix.sources.totals import Totals
from separatrix.tables.read import Loaded, Reading, read_table
from separatrix.tables.reading.formats import read_grid
from separatrix.tables.reading.request import Roles
from separatrix.tables.reading.stats import READERS

CHUNK_BYTES = 32 << 20  # of text
PARTITION_CELLS = 1 << 23  # of Parquet: 64 MiB as doubles
_HEAD_BYTES = 1 << 18  # more than the reader judges a layout from
_LONGEST_CELL = 1 << 20  # a quote that stays open longer is taken for an inch mark
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"ARROW1\0\0", b"\xff\xff\xff\xff")


@dataclass(frozen=True, slots=True, eq=False)
class Chunk:
    loaded: Loaded
    place: str
    alone: bool  # whether it is the whole file

    @property
    def findings(self) -> list[Finding]:
        return self.placed(list(self.loaded.findings))

    def placed(self, findings: list[Finding]) -> list[Finding]:
        """Findings whose counts and row numbers are this chunk's, and which say so."""
        if self.alone:
            return findings
        rows = f"In {self.loaded.frame.height:,} rows of {self.place}"
        return [msgspec.structs.replace(finding, message=f"{rows}: {finding.message}") for finding in findings]


def rows_from(path: Path, start: int) -> str:
    return repr(path.name) + (f", counting rows after the first {start:,}" if start else "")


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise DataError(f"{str(path)!r} is not text in the encoding that was named. Check --encoding.") from None
    except (
        OSError,
        EOFError,
        LookupError,
        zlib.error,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"Cannot read {str(path)!r}: {cause}. Check the file, or export it again.") from error


def is_parquet(path: Path) -> bool:
    with reading_errors(path), path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def parquet_rows(path: Path) -> int | None:
    """The rows of a file that is Parquet or is named so, or None for another."""
    if not is_parquet(path) and path.suffix.lower() != ".parquet":
        return None
    return int(pl.scan_parquet(path, glob=False, hive_partitioning=False).select(pl.len()).collect().item())


def parquet_slices(path: Path, count: int) -> Iterator[tuple[pl.LazyFrame, int, str]]:
    """Runs of a Parquet file's `count` rows, each with its length and its place."""
    rows = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    size = _whole_groups(rows, max(PARTITION_CELLS // max(len(rows.collect_schema()), 1), 1))
    starts = range(0, max(count - size // 8, 1), size)  # a last few rows, too few to judge types by, join the others
    for start, end in pairwise([*starts, count]):
        yield rows.slice(start, end - start), end - start, rows_from(path, start)


def _whole_groups(rows: pl.LazyFrame, size: int) -> int:
    """About `size` rows that are whole row groups, if those are short enough: a page that is cut is decoded twice.

    Polars gives each row group as a chunk, and writers make all but the last equally long.
    """
    head = rows.select(pl.nth(0)).head(size + size // 2).collect(engine="in-memory")
    group, *later = head.to_series().chunk_lengths()
    return max(size // group, 1) * group if later and group else size


def parquet_chunk(rows: pl.DataFrame, place: str, reading: Reading, **roles: Any) -> Chunk:
    with located(place):
        return Chunk(read_table(rows, reading, **roles), place, alone=False)


def read_chunks(path: Path, reading: Reading, **roles: Any) -> Generator[Chunk, None, None]:
    """Text in chunks of whole rows. Other formats come whole. `roles` are `read_table`'s keywords."""
    if not is_long_text(path):
        with located(rows_from(path, 0)):
            loaded = read_table(path, reading, **roles)
        yield Chunk(loaded, rows_from(path, 0), alone=True)
        return
    with TemporaryDirectory(prefix="separatrix-") as folder, _opened(path) as raw:
        file: IO[Any] = raw if reading.encoding is None else io.TextIOWrapper(raw, reading.encoding, newline="")
        small, start, reading = Path(folder, "chunk.csv"), 0, replace(reading, encoding=None)
        small.write_bytes(above := _whole_rows(file, _HEAD_BYTES))
        named = [roles.get("target"), *roles.get("wanted", ()), *getattr(roles.get("schema"), "names", ())]
        with located(rows_from(path, 0)):
            grid = read_grid(small, reading, Roles(tuple(filter(None, named)), None, frozenset(), frozenset(), None))
        header = io.StringIO()
        csv.writer(header, delimiter=grid.separator or ",", lineterminator="\n").writerow(grid.header)
        totals = Totals()
        for rows, last in _runs(file):
            with small.open("wb") as draft:
                draft.writelines([above, rows])
            with located(place := rows_from(path, start)):
                loaded = read_table(small, reading, **roles)
            small.unlink()  # and not overwritten, as the frame may still map it
            yield Chunk(totals.trimmed(loaded) if last else loaded, place, alone=False)
            totals.add(loaded.frame)
            start += loaded.frame.height
            above, reading = header.getvalue().encode(), replace(reading, separator=grid.separator, skip_rows=0)


def _runs(file: IO[Any]) -> Iterator[tuple[bytes, bool]]:
    """Runs of whole rows, and whether each is the last. A last few rows, too few to judge types by, join the others."""
    ahead, few, last = b"", CHUNK_BYTES // 8, False
    while not last:
        rows = ahead + _whole_rows(file, CHUNK_BYTES - few)
        last = len(ahead := _whole_rows(file, few)) < few
        yield rows + ahead * last, last


def is_long_text(path: Path) -> bool:
    with _opened(path) as file:
        if path.suffix.lower() in READERS or file.read(8).startswith(_NOT_TEXT):
            return False
        file.seek(CHUNK_BYTES)
        return bool(file.read(1))


def _opened(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if zipped else path.open("rb")  # type: ignore[return-value]


def _whole_rows(file: IO[Any], size: int) -> bytes:
    """About `size` bytes in UTF-8, up to a line end that is not between quotes."""

    def encoded(text: str | bytes) -> bytes:
        return text.encode() if isinstance(text, str) else text

    lines = [encoded(file.read(size)), encoded(file.readline())]
    quotes, extra = sum(line.count(b'"') for line in lines), 0
    while quotes % 2 and extra < _LONGEST_CELL and (line := encoded(file.readline())):
        lines.append(line)
        quotes, extra = quotes + line.count(b'"'), extra + len(line)
    return b"".join(lines)
