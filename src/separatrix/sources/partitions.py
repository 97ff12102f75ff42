"""What a source of partitions offers. Each partition is an ordinary table, wherever it lives."""

import operator
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.fold import Result
from separatrix.blocks.rows import Merge
from separatrix.findings import DataError, Finding, warn
from separatrix.tables.columns import Column
from separatrix.tables.labelled import row_offsets
from separatrix.tables.schema import Schema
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
    def fold(self, jobs: Mapping[int, Callable[[Piece], Result]], merge: Merge[Result], small: bool = False) -> Result:
        """Run each job on the partition of its number, and merge the results in order.

        `merge` is associative, and may overwrite its first argument. `small` results may be held many at a time.
        """

    @contextmanager
    def typed_by(self, schema: Schema) -> Iterator["Partitions"]:
        """The same rows for a model to predict. A source that guesses types lets the model's overrule its own."""
        yield self

    def fold_for_model(self, schema: Schema, job: Callable[[Piece], Result], merge: Merge[Result]) -> Result:
        """Fold over every partition as the model's schema types it, and warn of any rows that reading left out."""
        with self.typed_by(schema) as rows:
            warn(finding for finding in rows.findings if finding.kind == "skipped_rows")
            return rows.fold(dict.fromkeys(range(len(rows)), job), merge)

    def predicted_by(
        self, compute: Callable[[Any, Any], Any], schema: Schema, offset: Any, shape: tuple[int, ...], dtype: Any
    ) -> NDArray[Any]:
        """compute(table, offsets) of every partition, as one array whose rows have this shape and type."""
        refuse_beside_scan(offset)

        def job(piece: Piece) -> list[Any]:
            offsets = None if piece.offset is None else row_offsets(piece.table, piece.offset)
            return [compute(piece.table, offsets) if piece.table.count else np.empty((0, *shape), dtype)]

        return np.concatenate(self.fold_for_model(schema, job, operator.iadd))


def refuse_beside_scan(*columns: Any) -> None:
    if any(column is not None for column in columns):
        raise DataError("A scan holds its own target, weights and offset. Name their columns in scan(), not here.")


class Changed(Partitions):
    """Another source's partitions, each changed as it is read."""

    def __init__(self, source: Partitions, change: Callable[[Piece], Piece]) -> None:
        self._source, self._change, self.target = source, Packed(change), source.target

    def __len__(self) -> int:
        return len(self._source)

    def fold(self, jobs: Mapping[int, Callable[[Piece], Result]], merge: Merge[Result], small: bool = False) -> Result:
        changed = {number: partial(_after, self._change, job) for number, job in jobs.items()}
        return self._source.fold(changed, merge, small)


def _after(change: Callable[[Piece], Piece], job: Callable[[Piece], Result], piece: Piece) -> Result:
    return job(change(piece))


class Packed(Generic[Result]):
    """A function that many tasks share. It is pickled once, and a scheduler passes it on without unpickling it."""

    def __init__(self, function: Callable[..., Result] | None, packed: bytes | None = None) -> None:
        self._function, self._packed = function, packed

    def __call__(self, *arguments: Any) -> Result:
        if self._function is None:
            assert self._packed is not None
            self._function = pickle.loads(self._packed)
        return self._function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._packed is None:
            self._packed = import_module("cloudpickle").dumps(self._function)  # which comes with Dask
        return Packed, (None, self._packed)


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say in an error which partition it is about, as its row numbers are that partition's."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"In {place}: {error}", error.findings) from None
