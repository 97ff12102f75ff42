"""Files as partitions. Parquet is read where it lies. Text is parsed once, into temporary Arrow files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from separatrix.findings import DataError, Finding, quoted
from separatrix.sources.chunks import Chunk, parquet_chunk, parquet_rows, parquet_slices, read_chunks, reading_errors
from separatrix.sources.conventions import Conventions
from separatrix.tables.read import Loaded, Reading
from separatrix.tables.reading.header import column_names
from separatrix.tables.reading.request import Settled
from separatrix.tables.reading.spelling import stripped
from separatrix.tables.schema import Schema
from separatrix.tables.table import Table


@dataclass(frozen=True, slots=True)
class Seen:
    """A file as it was when it was first opened."""

    path: Path
    state: tuple[int, int, int]

    @classmethod
    def of(cls, path: Path) -> "Seen":
        with reading_errors(path):
            status = path.stat()
        return cls(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ino))

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Also looks afterwards, even after an error: a file that changes while it is read seems damaged."""
        self.check()
        try:
            with reading_errors(self.path):
                yield
        finally:
            self.check()

    def check(self) -> None:
        if Seen.of(self.path) != self:
            raise DataError(f"{str(self.path)!r} changed while it was being used. Scan it again once it is complete.")


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    file: Seen
    rows: pl.LazyFrame
    count: int
    place: str
    encoded: bool = False  # whether reading it is decoding it, as for Parquet
    markers: tuple[str, ...] = ()  # text that other parts showed to stand for a missing cell
    typed: Callable[[pl.DataFrame], pl.DataFrame] | None = None  # for Parquet whose names or cells the reader changes

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        with self.file.unchanged():
            rows = self.rows if self.typed is None else self.typed(self.rows.collect()).lazy()
            frame = rows.select(pl.selectors.by_name(names)).collect()
        return frame.with_columns(pl.col(pl.String).replace(self.markers, None)) if self.markers else frame


@dataclass(frozen=True, slots=True, eq=False)
class Stored:
    header: Table
    parts: Sequence[Part]
    findings: tuple[Finding, ...]
    files: Sequence[Seen]
    folder: TemporaryDirectory[str]
    ambiguous_dates: tuple[str, ...]  # text that some part took for dates

    def check(self) -> None:
        for file in self.files:
            file.check()

    def close(self) -> None:
        self.folder.cleanup()


def store(
    paths: Sequence[Path],
    reading: Reading,
    target: str | None,
    wanted: Sequence[str],
    ignored: Sequence[str],
    codes: Sequence[str] = (),
    declared: bool = True,
    schema: Schema | None = None,
) -> Stored:
    """A column that reads as numbers in some chunks and as text in others is text, which costs a second parse.

    So does a chunk that is too short to show the order of day and month, or that a column's cells are many.
    Parquet keeps the types and names that are `declared`. Otherwise they are `read_table`'s, as for the command.
    A model's `schema` decides the types of its columns in text.
    """
    files, folder = [Seen.of(path) for path in paths], TemporaryDirectory(prefix="separatrix-")
    try:
        text: set[str] = set()
        earlier: list[Finding] = []
        dated: set[str] = set()
        settled = Settled()
        while True:
            roles = {"target": target, "text": {*text, *codes}, "wanted": wanted, "ignored": ignored, "schema": schema}
            spool = _Spool(Path(folder.name), reading, roles | {"settled": settled}, frozenset(text))
            for file in files:
                with file.unchanged():
                    spool.add(file, declared)
            dated |= spool.dated
            if (shown := spool.conventions.settled(settled)) != settled:
                settled = shown
                continue
            mixed = (spool.numeric & spool.textual) | spool.conventions.clashing_dates()
            if not (mixed := mixed - text - set(ignored)):
                break
            text |= mixed
            earlier += [finding for finding in spool.findings.values() if finding.kind == "text_column"]
        spool.conventions.check_marks()
    except BaseException:
        folder.cleanup()
        raise
    markers = () if reading.na or schema is not None else tuple(sorted(spool.markers))
    parts = [part if declared and part.encoded else replace(part, markers=markers) for part in spool.parts]
    findings = dict.fromkeys([*earlier, *(f for f in spool.findings.values() if not _overruled(f, markers))])
    header = Table(spool.names or (), 0, None)
    return Stored(header, parts, tuple(findings), files, folder, tuple(sorted(dated & spool.textual)))


def _overruled(finding: Finding, markers: Sequence[str]) -> bool:
    return finding.kind == "missing_marker" and not _made_missing(finding) and set(finding.levels) <= set(markers)


def _made_missing(finding: Finding) -> bool:
    return finding.kind == "missing_marker" and " as missing. " in finding.message


def _has_text(spelled: pl.Series) -> bool:
    return spelled.dtype == pl.String and stripped(spelled).count() > 0


def _with_text(loaded: Loaded, text: frozenset[str]) -> pl.DataFrame:
    """The frame with these columns as they were spelled, though this chunk alone would make them numbers."""
    frame = loaded.frame
    for name in text.intersection(frame.columns):
        if frame[name].dtype != pl.String:
            cells = stripped(loaded.spelled[name].cast(pl.String))
            frame = frame.with_columns(pl.when(frame[name].is_not_null()).then(cells).alias(name))
    return frame


def _typed(read: Callable[[pl.DataFrame], Chunk], text: frozenset[str], rows: pl.DataFrame) -> pl.DataFrame:
    return _with_text(read(rows).loaded, text)


class _Spool:
    """The parts so far, and what their cells showed."""

    def __init__(self, folder: Path, reading: Reading, roles: dict[str, Any], text: frozenset[str]) -> None:
        self.folder, self.reading, self.roles, self.text = folder, reading, roles, text
        self.names: tuple[str, ...] | None = None
        self.parts: list[Part] = []
        self.findings: dict[object, Finding] = {}
        self.numeric: set[str] = set()
        self.textual: set[str] = set()
        self.dated: set[str] = set()
        self.markers: set[str] = set()
        self.conventions = Conventions(reading)

    def add(self, file: Seen, declared: bool) -> None:
        if (count := parquet_rows(file.path)) is not None:
            self._add_parquet(file, count, declared)
            return
        with closing(read_chunks(file.path, self.reading, **self.roles)) as chunks:
            for chunk in chunks:
                frame = self._noted(file, chunk)
                frame.write_ipc(path := self.folder / f"{len(self.parts)}.arrow", compression="uncompressed")
                self.parts.append(Part(Seen.of(path), pl.scan_ipc(path, glob=False), frame.height, chunk.place))

    def _add_parquet(self, file: Seen, count: int, declared: bool) -> None:
        """The reader changes only names, text and what `na` names. A file with none of those is not decoded here."""
        if declared and self.reading.na:
            raise DataError(f"In a scan, na applies only to CSV. Write those cells of {str(file.path)!r} as nulls.")
        types = pl.read_parquet_schema(file.path)
        parts = [Part(file, *run, encoded=True) for run in parquet_slices(file.path, count)]
        named = [*filter(None, column_names(list(types), [*self.roles["wanted"], *self.roles["ignored"]]))]
        if declared or not (self.reading.na or pl.String in types.values() or named != list(types) or self.text):
            self._match(file, list(types))
            self.parts += parts
            return
        for part in parts:
            read: Callable[..., Chunk] = partial(parquet_chunk, place=part.place, reading=self.reading, **self.roles)
            frame = self._noted(file, read(rows := part.rows.collect()))
            same = frame.schema == rows.schema and frame.equals(rows)
            self.parts.append(part if same else replace(part, typed=partial(_typed, read, self.text)))

    def _noted(self, file: Seen, chunk: Chunk) -> pl.DataFrame:
        frame = _with_text(chunk.loaded, self.text)
        self._match(file, frame.columns)
        self.conventions.add(chunk)
        for cells in frame:
            # A run of rows that all say NA may be missing numbers, or one level of text that is sorted.
            if cells.count() or _has_text(chunk.loaded.spelled[cells.name]):
                (self.textual if cells.dtype == pl.String else self.numeric).add(cells.name)
        self.dated.update(chunk.loaded.ambiguous_dates, (cells.name for cells in frame if cells.dtype.is_temporal()))
        for finding in chunk.findings:
            self.findings.setdefault((finding.kind, finding.columns or finding.message, finding.levels), finding)
            self.markers.update(finding.levels if _made_missing(finding) else ())
        return frame

    def _match(self, file: Seen, names: Sequence[str]) -> None:
        self.names = tuple(names) if self.names is None else self.names
        if odd := sorted(set(names) ^ set(self.names)):
            raise DataError(
                f"{str(file.path)!r} and {self.parts[-1].place} do not both have {quoted(odd)}. "
                "Give every file the same columns, each with a name, or a glob that leaves the others out."
            )
