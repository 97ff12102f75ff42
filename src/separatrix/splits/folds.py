"""Seeded folds: stratified by class, or of whole groups."""

import operator
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.fold import each, fold
from separatrix.findings import DataError
from separatrix.tables.labelled import fractional

_RUN = 1 << 16  # rows


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """Training and test rows, in rising order, with the weight that each has in its part."""

    train: Ints
    train_weights: Floats | None
    test: Ints
    test_weights: Floats | None


def make_folds(
    classes: Ints, weights: Floats | None, groups: Ints | None, count: int, rng: np.random.Generator
) -> "Folds":
    """Divide the rows into `count` folds, or fewer if there are too few rows or groups to fill them.

    A whole-number weight stands for that many rows, so it is divided among the folds. A row with a
    fractional weight stays whole, and so does a group.
    """
    if groups is not None:
        return Partition(_deal_groups(classes, weights, groups, count, rng), weights)
    if weights is None or not stands_for_copies(weights):
        return Partition(_deal_rows(classes, count, rng), weights)
    return [copies_held(weights, held) for held in _deal_counts(classes, as_counts(weights), count, rng) if held.any()]


def stands_for_copies(weights: Floats) -> bool:
    """Whether the weights are counts, some of which can be divided."""
    return not fractional(weights) and bool(weights.max() > 1)


def copies_held(weights: Floats, held: Ints) -> Fold:
    """Test on that many of each row's copies, and train on the rest."""
    train, test = np.flatnonzero(weights > held), np.flatnonzero(held)
    return Fold(train, (weights - held)[train], test, held[test].astype(np.float64))


@dataclass(frozen=True, eq=False)
class Partition(Sequence[Fold]):
    """One fold for each number that `assignment` gives to some row. Training rows are listed only when asked for."""

    assignment: Ints
    weights: Floats | None

    @cached_property
    def tested(self) -> "Tested":
        rows = self.assignment.argsort(kind="stable")
        numbers = np.arange(int(self.assignment.max()) + 1, dtype=self.assignment.dtype)
        edges = np.union1d(0, self.assignment.searchsorted(numbers, "right", rows)).tolist()
        return Tested(rows, None if self.weights is None else self.weights[rows], edges)

    def __len__(self) -> int:
        return len(self.tested.edges) - 1

    def __getitem__(self, place: Any) -> Any:
        place = range(len(self))[place]
        test = self.tested.rows[slice(*self.tested.edges[place : place + 2])]
        return whole_rows(np.flatnonzero(self.assignment != self.assignment[test[0]]), test, self.weights)


Folds = Sequence[Fold]


@dataclass(frozen=True, slots=True, eq=False)
class Tested:
    """All the folds' test rows, end to end."""

    rows: Ints
    weights: Floats | None
    edges: list[int]  # where each fold's rows start, and where the last's end

    def runs(self, span: slice) -> Iterator[tuple[int, slice]]:
        """The folds that a span of the rows meets, each with its part of the span."""
        for place in range(bisect_right(self.edges, span.start) - 1, bisect_left(self.edges, span.stop)):
            yield place, slice(max(span.start, self.edges[place]), min(span.stop, self.edges[place + 1]))


def tested_in(folds: Folds) -> Tested:
    if isinstance(folds, Partition):
        return folds.tested
    rows, weights = zip(*((part.test, part.test_weights) for part in folds), strict=True)
    edges = [0, *accumulate(map(len, rows))]
    return Tested(np.concatenate(rows), None if weights[0] is None else np.concatenate(weights), edges)


def as_counts(weights: Floats) -> Ints:
    """Whole-number weights, as copies that can be dealt one by one."""
    if (total := weights.sum()) > 2**53:
        raise DataError(f"The weights add up to {total:g}, too many rows to divide. Scale them to counts of rows.")
    return weights.astype(np.int64)


def whole_rows(train: Ints, test: Ints, weights: Floats | None) -> Fold:
    return Fold(train, None if weights is None else weights[train], test, None if weights is None else weights[test])


def _deal_rows(classes: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Sort by class, deal in turn and shuffle within classes, so that folds differ by at most one row of any class.

    A long table is shuffled a run of rows at a time, in the cache and on threads. The turns go on from run to run.
    """
    runs = [slice(start, start + _RUN) for start in range(0, max(len(classes), 1), _RUN)]
    labels = int(classes.max(initial=0)) + 1
    sizes = np.array(fold(runs, lambda run: [np.bincount(classes[run], minlength=labels)], operator.iadd))
    firsts = (sizes.T.cumsum().reshape(labels, -1).T - sizes) % count
    cycle = np.tile(np.arange(count), min(len(classes), _RUN) // count + 2)
    assignment = np.empty(len(classes), dtype=np.min_scalar_type(count))
    generators = [rng, *rng.spawn(len(runs) - 1)]

    def deal(place: int) -> None:
        run, own = runs[place], generators[place]
        turns = [own.permutation(cycle[at : at + size]) for at, size in zip(firsts[place], sizes[place], strict=True)]
        assignment[run][classes[run].argsort(kind="stable")] = np.concatenate(turns)

    each(range(len(runs)), deal)
    return assignment


def _deal_counts(classes: Ints, counts: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """How many of each row's copies each fold holds, of shape (folds, n): a deal of the copies themselves."""
    held = np.zeros((folds, len(classes)), dtype=np.int64)
    dealt = 0
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label)
        left = counts[rows]
        total = int(left.sum())
        for turn in range(folds):
            if total < 10**9:  # the most that NumPy draws from without replacement
                drawn = rng.multivariate_hypergeometric(left, total // folds + (turn < total % folds))
            else:
                drawn = rng.binomial(left, 1 / (folds - turn))
            held[(dealt + turn) % folds, rows] = drawn
            left = left - drawn
        dealt += total
    return held


def _deal_groups(classes: Ints, weights: Floats | None, groups: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Give each group, the largest first, to the fold that has least of the group's classes so far."""
    _, groups = np.unique(groups, return_inverse=True)
    n_groups, n_classes = int(groups.max()) + 1, int(classes.max()) + 1
    shares = np.bincount(groups * n_classes + classes, weights, n_groups * n_classes).reshape(n_groups, n_classes)
    shares = shares / np.maximum(shares.sum(axis=0), np.finfo(float).tiny)
    order = rng.permutation(n_groups)
    order = order[np.argsort(-shares[order].max(axis=1), kind="stable")]
    careful, rest = order[:2_000], order[2_000:]
    assignment = np.empty(n_groups, dtype=np.min_scalar_type(count))
    load = np.zeros((count, n_classes))
    for turn, group in enumerate(careful):
        emptiest = turn if turn < count else np.argmin(load @ (shares[group] + 1e-9))
        assignment[group] = emptiest
        load[emptiest] += shares[group]
    assignment[rest] = _deal_rows(shares[rest].argmax(axis=1), count, rng)  # too small to upset the balance
    return assignment[groups]
