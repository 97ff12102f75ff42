"""What a source of partitions offers. Each partition is an ordinary table, wherever it lives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from separatrix.blocks.fold import Result
from separatrix.blocks.rows import Merge
from separatrix.findings import DataError, Finding
from separatrix.tables.columns import Column
from separatrix.tables.table import Table


@dataclass(frozen=True, slots=True, eq=False)
class Piece:
    """One partition, as it was given."""

    table: Table  # the features
    target: Column | None
    weights: Column | None = None
    offset: Column | None = None


class Partitions(ABC):
    """A table in partitions, which can be read any number of times."""

    target: str
    findings: tuple[Finding, ...] = ()  # on how it was read

    @abstractmethod
    def __len__(self) -> int:
        """The number of partitions."""

    @abstractmethod
    def fold(self, jobs: Mapping[int, Callable[[Piece], Result]], merge: Merge[Result]) -> Result:
        """Run each job on the partition of its number, and merge the results in order.

        `merge` is associative, and may overwrite its first argument.
        """


class Changed(Partitions):
    """Another source's partitions, each changed as it is read."""

    def __init__(self, source: Partitions, change: Callable[[Piece], Piece]) -> None:
        self._source, self._change, self.target = source, change, source.target

    def __len__(self) -> int:
        return len(self._source)

    def fold(self, jobs: Mapping[int, Callable[[Piece], Result]], merge: Merge[Result]) -> Result:
        return self._source.fold({number: partial(_after, self._change, job) for number, job in jobs.items()}, merge)


def _after(change: Callable[[Piece], Piece], job: Callable[[Piece], Result], piece: Piece) -> Result:
    return job(change(piece))


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say in an error which partition it is about, as its row numbers are that partition's."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"In {place}: {error}", error.findings) from None
