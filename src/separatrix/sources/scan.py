"""`sx.scan`: a table that stays on disk."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Self

from separatrix.blocks.fold import Result
from separatrix.blocks.rows import Merge
from separatrix.files import PathLike
from separatrix.findings import DataError, counted, quoted
from separatrix.sources.decoded import Decoded
from separatrix.sources.listing import files_of
from separatrix.sources.partitions import Partitions, Piece, located
from separatrix.sources.stored import Part, Stored, store
from separatrix.tables.frames import as_table
from separatrix.tables.read import Reading
from separatrix.tables.schema import Category, Number, Schema
from separatrix.tables.table import Table
from separatrix.tables.terms import listed
from separatrix.tables.units import with_units


@dataclass(frozen=True, slots=True)
class Roles:
    features: tuple[str, ...]
    target: str | None
    weights: str | None
    offset: str | None

    @property
    def others(self) -> tuple[str | None, ...]:
        return self.target, self.weights, self.offset

    @property
    def names(self) -> list[str]:
        return [*dict.fromkeys([*self.features, *(name for name in self.others if name is not None)])]


class Scan(Partitions):
    """Rows on disk, read one partition at a time. Temporary files go when it is closed or forgotten."""

    def __init__(
        self,
        stored: Stored,
        roles: Roles,
        on_cluster: bool = False,
        cache: bool = True,
        reread: Callable[..., Stored] | None = None,
    ) -> None:
        self._stored, self._roles, self._reread = stored, roles, reread
        self._decoded = Decoded()
        self._cache = cache and roles.target is not None  # rows with no target are only predicted, in one pass
        self._on_cluster, self._closed = on_cluster, False
        self.target, self.findings = roles.target or "y", stored.findings

    def __len__(self) -> int:
        return len(self._stored.parts)

    def fold(self, jobs: Mapping[int, Callable[[Piece], Result]], merge: Merge[Result], small: bool = False) -> Result:
        """One partition at a time, so that memory does not grow with the threads, which share its blocks."""
        if self._closed:
            raise DataError("The scan is closed. Use it inside its `with` block, or scan again.")
        if self._on_cluster:
            from separatrix.sources.cluster import fold_calls

            calls = [(partial(_run, self._stored.parts[number], self._roles, job), ()) for number, job in jobs.items()]
            total = fold_calls(calls, merge, small)
        else:
            total = reduce(merge, (self._run(number, job) for number, job in jobs.items()))
        self._stored.check()
        return total

    def _run(self, number: int, job: Callable[[Piece], Result]) -> Result:
        part, roles = self._stored.parts[number], self._roles
        if self._cache and part.encoded and self._decoded.wants(number, part.count * len(roles.names)):
            frame = part.read(roles.names)
            with located(part.place):
                self._decoded.keep(number, frame)
            del frame
        if number not in self._decoded:
            return _run(part, roles, job)
        with located(part.place):
            return job(_piece(partial(self._decoded.table, number), roles))

    @contextmanager
    def typed_by(self, schema: Schema) -> Iterator[Partitions]:
        """Text is parsed again for a model with categories: by themselves, the levels 1.10 and NA are not text."""
        coded = schema.named and any(isinstance(column, Category) for column in schema.columns)
        if self._reread is None or self._closed or not coded or all(part.encoded for part in self._stored.parts):
            yield self
            return
        self._stored.check()
        with Scan(self._reread(schema=schema), self._roles, cache=False) as typed:
            yield typed

    def close(self) -> None:
        self._closed = True
        self._decoded.close()
        self._stored.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        rows, columns = sum(part.count for part in self._stored.parts), len(self._roles.features)
        return f"<Scan: {counted(rows, 'row')} of {counted(columns, 'feature')} in {counted(len(self), 'partition')}>"


def _run(part: Part, roles: Roles, job: Callable[[Piece], Result]) -> Result:
    frame = part.read(roles.names)
    with located(part.place):
        return job(_piece(lambda names: as_table(frame[list(names)]), roles))


def _piece(table_of: Callable[[tuple[str, ...]], Table], roles: Roles) -> Piece:
    columns = (None if name is None else table_of((name,)).column(name) for name in roles.others)
    return Piece(table_of(roles.features), *columns)


def scan(
    source: PathLike | Iterable[PathLike],
    target: str | None = None,
    *,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    weights: str | None = None,
    offset: str | None = None,
    cache: bool = True,
    **reading: Any,
) -> Scan:
    """A table in CSV or Parquet that need not fit in memory: `LDA().fit(scan("big.parquet", target="y"))`.

    source: a file, a folder, a glob, or a list of those. A folder's or a glob's files are read in order of name.
    target, weights, offset: the columns of classes, of frequency weights, and of offsets to the log-odds.
    features, ignore: the columns to predict from, or to leave out. By default, all the others are used.
    cache: whether to keep decoded Parquet in a temporary file, of up to 4 GiB, so that later passes are quick.
    reading: separator, decimal, encoding, skip_rows and na, as in `fit`.
    """
    if unknown := [name for name in reading if name not in Reading.__slots__]:
        raise DataError(f"scan has no option {quoted(unknown)}. For reading, it has {quoted(Reading.__slots__)}.")
    ignore = listed(ignore)
    chosen = None if features is None else listed(features)
    others = [name for name in (target, weights, offset) if name is not None]
    if odd := [name for name in (*others, *(chosen or ()), *ignore) if not isinstance(name, str)]:
        raise DataError(f"scan takes columns by name, and {odd[0]!r} is not text. Give the name in the file's header.")
    files = [file.absolute() for file in files_of(source)]
    read = partial(store, files, Reading(**reading), target, [*others, *(chosen or ())], ignore)
    stored = read()
    for name in (*others, *(chosen or ()), *ignore):
        stored.header.require(name)
    if chosen is not None and target in chosen:
        raise DataError(f"The target {target!r} is among the features. Leave it out of them.")
    usual = [name for name in stored.header.names if name not in others]
    names = tuple(name for name in dict.fromkeys(usual if chosen is None else chosen) if name not in ignore)
    if not names:
        raise DataError("No column is left to predict from. Check features and ignore.")
    # This refuses a column whose parts are in different units.
    with_units(Schema(tuple(Number(name, 0.0) for name in names), "fill", named=True), stored.findings)
    return Scan(stored, Roles(names, target, weights, offset), cache=cache, reread=read)
