"""Sources of rows. A method sees only `Rows`, so it does not know where its rows live."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from separatrix.blocks.block import Block, Floats, stack
from separatrix.blocks.device import to_host
from separatrix.blocks.fold import Result, fold, spans

Merge = Callable[[Result, Result], Result]


class NotFiniteError(ArithmeticError):
    """A sum over the rows was not finite. Whoever holds the table then looks for the cell."""


@dataclass(frozen=True, slots=True)
class OwnSources:
    """The sources of terms that are each just a column, without a tuple for every one."""

    names: tuple[str, ...]

    def __getitem__(self, term: int) -> tuple[str, ...]:
        return (self.names[term],)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        return zip(self.names)

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True, slots=True)
class Layout:
    """What the p terms and K classes of some rows are called, so that findings can name them."""

    terms: tuple[str, ...]
    sources: tuple[tuple[str, ...], ...] | OwnSources  # the table's columns that each term is made of
    indicators: tuple[range, ...]  # each run of 0/1 terms of which a row has at most one
    labels: tuple[str, ...]
    curves: tuple[int, ...] = ()  # the non-linear terms of splines, each run right after its column's linear term
    sparse: bool = False  # whether the rows are those of a sparse matrix, of which no dense copy may be made
    on_device: bool = False  # whether the blocks live on a device. Work that needs NumPy's must ask for `on_host`

    def names(self, terms: Iterable[int]) -> tuple[str, ...]:
        return tuple(map(self.terms.__getitem__, terms))

    def levels(self, terms: Iterable[int]) -> tuple[str, ...]:
        """The levels that those of the terms stand for which are named `column=level`."""
        named = ((self.terms[term], f"{self.sources[term][0]}=") for term in terms)
        return tuple(name.removeprefix(prefix) for name, prefix in named if name.startswith(prefix))

    def columns(self, terms: Iterable[int]) -> tuple[str, ...]:
        if isinstance(self.sources, OwnSources):
            return tuple(dict.fromkeys(self.names(terms)))
        return tuple(dict.fromkeys(column for term in terms for column in self.sources[term]))


class Rows(Protocol):
    """Labelled rows of positive weight, that can be read any number of times in the same order."""

    @property
    def layout(self) -> Layout: ...

    @property
    def count(self) -> int:
        """The number of rows."""

    @property
    def class_weights(self) -> Floats:
        """The summed weight of each class, of shape (K,)."""

    def fold(self, compute: Callable[[Block], Result], merge: Merge[Result]) -> Result:
        """Compute something for each block, and merge the results in the order of the rows."""


@dataclass(frozen=True, slots=True, eq=False)
class LocalRows:
    """Rows in this process, as functions that each make one block."""

    layout: Layout
    count: int
    class_weights: Floats
    readers: Sequence[Callable[[], Block]]
    on_host: Callable[[], Rows] | None = None  # makes a copy in memory of rows that live on a device

    def fold(self, compute: Callable[[Block], Result], merge: Merge[Result]) -> Result:
        return fold(self.readers, lambda read: compute(read()), merge, self.layout.on_device)


@dataclass(frozen=True, slots=True, eq=False)
class MappedRows:
    """Another source's rows, with each block's terms changed as it is read."""

    source: Rows
    change: Callable[[Block], Block]

    @property
    def layout(self) -> Layout:
        return self.source.layout

    @property
    def count(self) -> int:
        return self.source.count

    @property
    def class_weights(self) -> Floats:
        return self.source.class_weights

    def fold(self, compute: Callable[[Block], Result], merge: Merge[Result]) -> Result:
        change = self.change
        return self.source.fold(lambda block: compute(change(block)), merge)


@dataclass(frozen=True, slots=True, eq=False)
class HeldRows:
    """Blocks that are already in memory."""

    layout: Layout
    class_weights: Floats
    blocks: Sequence[Block]

    @property
    def count(self) -> int:
        return sum(map(len, self.blocks))

    def fold(self, compute: Callable[[Block], Result], merge: Merge[Result]) -> Result:
        return fold(self.blocks, compute, merge, self.layout.on_device)


def cut(block: Block, width: int) -> list[Block]:
    """Cut a block into pieces that suit work on `width` doubles for each row."""
    pieces = spans(len(block), width, on_device=block.on_device)
    return [block] if len(pieces) == 1 else [block.take(piece) for piece in pieces]


def on_host(rows: Rows) -> Rows:
    """The same rows as NumPy's blocks, for work that is not written for a device."""
    return rows.on_host() if isinstance(rows, LocalRows) and rows.on_host is not None else rows


def first_block(rows: Rows) -> Block | None:
    """None unless the rows are in this process, where that takes no pass."""
    return rows.blocks[0] if isinstance(rows, HeldRows) else rows.readers[0]() if isinstance(rows, LocalRows) else None


def gather(rows: Rows) -> Block:
    """All the rows as one block in memory."""
    return stack(on_host(rows).fold(lambda block: [block], operator.iadd))


def count_distinct(rows: Rows, most: int) -> int:
    """The number of different rows, labels included, counted no further than `most`."""

    def keys(block: Block) -> set[int]:
        found: set[int] = set()
        for piece in map(block.take, spans(len(block), 16 * block.width)):
            cells = np.column_stack([to_host(piece.to_dense()) + 0.0, to_host(piece.classes)])  # 0.0 for -0.0
            found.update(hash(row.tobytes()) for row in np.unique(cells, axis=0))
            if len(found) >= most:
                break
        return found

    distinct: set[int] = rows.fold(keys, lambda a, b: a if len(a) >= most else a | b)
    return min(len(distinct), most)
