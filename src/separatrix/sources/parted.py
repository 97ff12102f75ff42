"""Labelled rows in partitions, and those rows as blocks. Methods see them only as `Rows`."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Block, Floats, Ints, SparsePart
from separatrix.blocks.fold import Result
from separatrix.blocks.rows import Layout, Merge, Rows
from separatrix.findings import DataError
from separatrix.sources import census
from separatrix.sources.partitions import Packed, Partitions, Piece
from separatrix.splits.plans import tuning_folds
from separatrix.tables.columns import Numbers
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled, class_labels, class_places, labelled
from separatrix.tables.learn import schema_from
from separatrix.tables.schema import Schema
from separatrix.tables.summary import Summary, merge_summaries, summarise
from separatrix.tables.survey import LARGEST, refuse_minute
from separatrix.tables.table import Table
from separatrix.tables.terms import Terms

_FEW_COEFFICIENTS = 512  # a square matrix of them takes 2 MiB


@dataclass(frozen=True, slots=True, eq=False)
class _Share:
    """The rows that one partition gives."""

    number: int
    size: census.Size
    first: int  # the place of the partition's first row among all that were given
    chosen: Ints | None = None  # places among its usable rows, where only some are taken
    weights: Floats | None = None  # of the chosen rows

    def __len__(self) -> int:
        return self.size.used if self.chosen is None else len(self.chosen)


@dataclass(frozen=True, eq=False)
class Parted:
    """What `Labelled` is to a table in memory."""

    source: Partitions
    terms: Terms
    head: Labelled  # the count, labels, class weights and findings, with nothing for each row
    shares: Sequence[_Share]  # of the partitions that give rows
    given: int  # the rows of the source, used or not
    known: NDArray[Any]  # the labels of all the source's rows, of which `head` may have only some
    first_summary: Summary | None = None

    def __len__(self) -> int:
        return len(self.head)

    @property
    def labels(self) -> NDArray[Any]:
        return self.head.labels

    @property
    def class_weights(self) -> Floats:
        return self.head.class_weights

    def fold(self, compute: Callable[[Labelled, int], Result], merge: Merge[Result], small: bool = False) -> Result:
        """Compute something from each partition's rows and the place of their first among all."""
        starts = np.cumsum([0, *map(len, self.shares)]).tolist()
        job = Packed(partial(_on_rows, compute, self.head.target, self.terms, self.known, self.head.labels))
        jobs = {share.number: partial(job, share, start) for share, start in zip(self.shares, starts, strict=False)}
        return self.source.fold(jobs, merge, small)

    def on_largest(self, compute: Callable[[Labelled], Result]) -> Result:
        """Compute something from the partition with the most rows alone."""
        return replace(self, shares=[max(self.shares, key=len)]).fold(lambda part, _: compute(part), lambda a, _: a)

    @cached_property
    def summary(self) -> Summary:
        terms = self.terms
        return self.first_summary or self.fold(
            lambda part, _: summarise(part.table, part.weights, terms), merge_summaries
        )

    @cached_property
    def outline(self) -> Labelled:
        """Each row's class, weight and place, without its cells: all that splitting the rows needs."""
        parts = self.fold(lambda part, _: [(part.classes, part.weights, part.kept)], operator.iadd)
        classes, weights, places = zip(*parts, strict=True)
        kept = None
        if len(self) < self.given:
            pairs = zip(self.shares, places, strict=True)
            kept = np.concatenate([s.first + (np.arange(len(s)) if rows is None else rows) for s, rows in pairs])
        joined = None if weights[0] is None else np.concatenate(weights)
        return replace(self.head, classes=np.concatenate(classes), weights=joined, kept=kept, offset=None)

    def take(self, rows: Ints, weights: Floats | None) -> "Parted":
        """Some of the rows, in rising order, with these weights."""
        starts = np.cumsum([0, *map(len, self.shares)])
        ends, shares = rows.searchsorted(starts), []
        for share, start, span in zip(self.shares, starts, map(slice, ends, ends[1:]), strict=False):
            if len(own := rows[span] - start):
                chosen = own.astype(np.min_scalar_type(share.size.used)) if share.chosen is None else share.chosen[own]
                shares.append(replace(share, chosen=chosen, weights=None if weights is None else weights[span]))
        totals = np.bincount(self.outline.classes[rows], weights, len(self.head.labels)).astype(np.float64)
        head = replace(self.head, table=_no_cells(len(rows)), class_weights=totals, findings=())
        return replace(self, head=head, shares=shares, first_summary=None)

    def compact(self) -> "Parted":
        """The same rows, with only the labels that occur in them."""
        return replace(self, head=self.head.compact())

    def rows(self, schema: Schema, unseen: bool = False) -> "PartedRows":
        """`unseen` says that the schema was learned from other rows, which may have had fewer missing cells."""
        as_long = Table(schema.names, len(self), lambda _: Numbers(np.zeros(0)))
        storage = Encoder(schema, as_long).block(slice(0, 0)).sparse
        return PartedRows(self, schema, schema.layout(self.head.label_texts()), storage, unseen)

    def holdouts(self, seed: int) -> list[tuple[Rows, Rows]]:
        """The tuning folds that these rows would have in memory, each with the schema of its training part."""
        pairs: list[tuple[Rows, Rows]] = []
        for fold in tuning_folds(self.outline, seed):
            train, test = self.take(fold.train, fold.train_weights), self.take(fold.test, fold.test_weights)
            if train.class_weights.all() and len(test):
                schema, _ = schema_from(train.summary, self.terms)
                pairs.append((train.rows(schema), test.rows(schema, unseen=True)))
        return pairs

    def refuse_minute(self, terms: tuple[str, ...], means: Floats) -> None:
        """The rows are read only if some mean is minute."""
        if ((means != 0) & (np.abs(means) < 1 / LARGEST)).any():
            self.fold(lambda part, _: refuse_minute(part.table, terms, means), lambda first, _: first)

    def __getstate__(self) -> dict[str, Any]:
        """A job may refer to its rows for their counts and names. Nothing for each row travels with it."""
        return {"head": self.head}


def parted(source: Partitions, terms: Terms, labels: NDArray[Any] | None = None) -> Parted:
    """Check and count the rows in one pass. Give `labels` to fix the classes beforehand."""
    name = source.target
    jobs = dict.fromkeys(range(len(source)), partial(census.count, name, terms))
    found = source.fold(jobs, partial(census.merge, name))
    findings = (*source.findings, *found.left_out.findings(name))
    if found.classes is None:
        raise DataError(" ".join(["No rows with a class and a weight are left to fit.", *map(str, findings)]), findings)
    values, totals, used = found.classes.values, found.classes.weights, sum(size.used for size in found.sizes)
    if labels is None:
        labels = class_labels(values, totals, used, name)
    weights = np.bincount(class_places(values, totals, labels, name), totals, len(labels)).astype(np.float64)
    offset = np.zeros(0) if found.has_offset else None
    head = Labelled(_no_cells(used), name, labels, np.zeros(0, np.uint8), weights, findings=findings, offset=offset)
    firsts = np.cumsum([0, *(size.given for size in found.sizes)]).tolist()
    shares = [_Share(number, size, firsts[number]) for number, size in enumerate(found.sizes) if size.used]
    return Parted(source, terms, head, shares, firsts[-1], labels, found.summary)


@dataclass(frozen=True, slots=True, eq=False)
class PartedRows:
    data: Parted
    schema: Schema
    layout: Layout
    storage: SparsePart | None  # which terms one table of all the rows would hold sparse
    unseen: bool

    @property
    def count(self) -> int:
        return len(self.data)

    @property
    def class_weights(self) -> Floats:
        return self.data.head.class_weights

    def fold(self, compute: Callable[[Block], Result], merge: Merge[Result]) -> Result:
        job = partial(_on_blocks, self.schema, self.storage, self.unseen, compute, merge)
        return self.data.fold(job, merge, small=len(self.layout.terms) * len(self.layout.labels) <= _FEW_COEFFICIENTS)


def _on_blocks(
    schema: Schema,
    storage: SparsePart | None,
    unseen: bool,
    compute: Callable[[Block], Result],
    merge: Merge[Result],
    part: Labelled,
    start: int,
) -> Result:
    encoder = Encoder(schema, part.table)
    if unseen:
        encoder.look()

    def placed(block: Block) -> Result:
        if storage is not None and block.sparse is None:  # a small partition's blocks must stack with the others'
            from scipy.sparse import csr_array

            sparse = storage.holding(csr_array(block.dense[:, storage.at]))
            block = block.holding(block.dense[:, storage.dense_at], sparse)
        return compute(replace(block, start=start + block.start))

    return encoder.rows(part).fold(placed, merge)


def _on_rows(
    compute: Callable[[Labelled, int], Result],
    name: str,
    terms: Terms,
    known: NDArray[Any],
    labels: NDArray[Any],
    share: _Share,
    start: int,
    piece: Piece,
) -> Result:
    if piece.target is None or piece.table.count != share.size.given or census.stamp(piece) != share.size.stamp:
        raise _changed()
    part = labelled(
        piece.table,
        piece.target,
        name=name,
        weights=piece.weights,
        offset=piece.offset,
        missing=terms.missing,
        labels=known,
    )
    if len(part) != share.size.used:
        raise _changed()
    if share.chosen is not None:
        chosen = share.chosen.astype(np.intp)
        part = replace(part.take(chosen, share.weights), kept=chosen if part.kept is None else part.kept[chosen])
    if len(labels) < len(known):
        present = np.isin(known, labels)
        classes = (present.cumsum() - 1).astype(part.classes.dtype)[part.classes]
        part = replace(part, labels=labels, classes=classes, class_weights=part.class_weights[present])
    return compute(part, start)


def _changed() -> DataError:
    return DataError(
        "The rows changed between two passes over them. Fit again once nothing writes to their source, "
        "and persist a Dask collection that is shuffled or random."
    )


def _no_cells(count: int) -> Table:
    return Table((), count, None)
