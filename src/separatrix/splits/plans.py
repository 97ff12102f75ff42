"""Plans for validation and tuning. Each keeps a group's rows together, and never trains on the future."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, Literal

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.findings import DataError, whole_number
from separatrix.splits.folds import (
    Fold,
    Folds,
    Partition,
    as_counts,
    copies_held,
    make_folds,
    stands_for_copies,
    whole_rows,
)
from separatrix.splits.parts import shuffled_parts
from separatrix.tables.labelled import Labelled, fractional

Kind = Literal["folds", "forward", "leave-one-out", "holdout", "given"]

_TUNING_FOLDS = 5
_FORWARD_TUNING_FOLDS = 3
_PANEL_PARTS = 3  # into which a period's groups are dealt, where groups last from period to period
ENOUGH_HELD_OUT = 20_000  # rows, for tuning
BRIEFLY_HELD_OUT = 1_500  # for one of a study's many fits: its log loss is under 0.001 higher, at a fifth of the cost


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    kind: Kind
    repeats: Sequence[Folds]

    @property
    def steps(self) -> int:
        return sum(map(len, self.repeats))


def k_folds(data: Labelled, count: int, repeats: int, seed: int) -> Plan:
    """Stratified folds, of whole groups if there are groups. With times, folds that look forward."""
    whole_number("The number of folds", count, 2)
    whole_number("The number of repeats", repeats, 1)
    if data.times is not None:
        if not (folds := _forward(data, count)):
            raise DataError("No rows come later than enough others to be held out. Choose another time column.")
        return Plan("forward", [_with_two_classes(data, folds)])
    rng = np.random.default_rng(seed)
    count = int(min(count, max(len(data), data.class_weights.sum())))
    plan = Plan("folds", [make_folds(data.classes, data.weights, data.groups, count, rng) for _ in range(repeats)])
    if len(plan.repeats[0]) < 2:
        raise DataError("All the rows are in one group, so none can be held out. Choose another group column.")
    return plan


def leave_one_out(data: Labelled) -> Plan:
    """Leave out each group or row in turn. Of a row with a whole-number weight, leave out one copy."""
    if data.groups is not None or data.weights is None or fractional(data.weights):
        units = np.arange(len(data)) if data.groups is None else data.groups
        return Plan("leave-one-out", [Partition(units, data.weights)])
    return Plan("leave-one-out", [_OneCopyOut(data.weights)])


@dataclass(frozen=True, slots=True, eq=False)
class _OneCopyOut(Sequence[Fold]):
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, row: Any) -> Any:
        return one_out(len(self), row, self.weights, 1.0)


def one_out(count: int, row: int, weights: Floats | None, taken: float) -> Fold:
    """Train without `taken` of a row's weight, and test on all of that row, whose copies are all alike."""
    left = np.ones(count) if weights is None else weights.copy()
    left[row] -= taken
    train, test = np.flatnonzero(left), np.array([row])
    return Fold(train, None if weights is None else left[train], test, None if weights is None else weights[test])


def holdout(data: Labelled, share: float, seed: int) -> Plan:
    """One fold, which holds out about this share of each class, or the latest rows if there are times."""
    if not 0 < share < 1:
        raise DataError(f"The share to hold out is {share!r}. Give a number between 0 and 1.")
    return Plan("holdout", [in_parts(data, (1 - share, share), seed)])


def in_parts(data: Labelled, shares: Sequence[float], seed: int) -> list[Fold]:
    """For each share after the first, a fold that tests that part on all the earlier ones.

    A fold's rows are places among the next fold's training rows, and the last's among all. Plain rows are cut as
    `sx.split` cuts them when it stratifies by class.
    """
    weights = data.weights
    copies = data.groups is None and weights is not None and stands_for_copies(weights)
    part_of = None if data.times is not None or copies else _parts_by_class(data, shares, seed)
    folds: list[Fold] = []
    for last in range(len(shares) - 1, 0, -1):
        share = shares[last] / math.fsum(shares[: last + 1])
        if part_of is not None:
            fold = whole_rows(np.flatnonzero(part_of < last), np.flatnonzero(part_of == last), data.weights)
            part_of = part_of[fold.train]
        elif data.times is not None:
            fold = _after(data, _time_shares(data), 1 - share, np.inf)[0]
        else:
            fold = _copies_out(data, share, np.random.default_rng([seed + len(folds), 2]))
        if len(fold.train) == 0 or len(fold.test) == 0:
            raise DataError(f"There are too few rows, groups or times to hold out {share:.0%} of them. Use folds.")
        folds.insert(0, fold)
        if last > 1:
            data = data.take(fold.train, fold.train_weights)
    return folds


def _copies_out(data: Labelled, share: float, rng: np.random.Generator) -> Fold:
    assert data.weights is not None
    return copies_held(data.weights, rng.binomial(as_counts(data.weights), share))


def given(data: Labelled, pairs: Iterable[tuple[Any, Any]], count: int) -> Plan:
    """Pairs of training and test rows, as places among the `count` rows that `data` was made from.

    A fold that tests a row again starts a new repeat, so that the row does not count twice in an interval.
    """
    place = np.full(count, -1)
    place[slice(None) if data.kept is None else data.kept] = np.arange(len(data))
    repeats: list[list[Fold]] = []
    tested = np.ones(len(data), dtype=bool)
    for pair in pairs:
        try:
            train, test = (np.sort(rows[rows >= 0]) for rows in (place[np.asarray(part)] for part in pair))
        except (IndexError, TypeError, ValueError):
            raise DataError(f"Give each fold as its training and its test rows, from 0 to {count - 1:,}.") from None
        if len(test):
            _check_apart(data, train, test)
            if tested[test].any():
                repeats.append([])
                tested[:] = False
            tested[test] = True
            repeats[-1].append(whole_rows(train, test, data.weights))
    if not repeats:
        raise DataError("The splitter gave no fold with test rows.")
    return Plan("given", repeats)


def _check_apart(data: Labelled, train: Ints, test: Ints) -> None:
    if np.isin(test, train).any():
        raise DataError("A fold tests rows that it trains on. Give training and test rows that do not overlap.")
    if data.groups is not None and np.isin(data.groups[test], data.groups[train]).any():
        raise DataError("A fold has rows of one group on both sides. Give cv as a number, or use GroupKFold.")
    if data.times is not None and (data.times[train] >= data.times[test].min()).any():
        raise DataError("A fold trains on rows no earlier than those that it tests. Give cv as a number.")


def tuning_folds(data: Labelled, seed: int, enough: int = ENOUGH_HELD_OUT) -> Iterable[Fold]:
    """The folds on which a method tunes itself: no more than hold out `enough` rows."""
    if data.times is not None:
        return _forward(data, _FORWARD_TUNING_FOLDS)
    folds = make_folds(data.classes, data.weights, data.groups, _TUNING_FOLDS, np.random.default_rng([seed, 1]))
    # The rarest class limits what a fold can tell, so count it as a tenth of the rows at most.
    effective = min(len(data), 10 * int(np.bincount(data.classes).min()))
    return islice(folds, -(-enough * _TUNING_FOLDS // max(effective, 1)))


def _forward(data: Labelled, count: int) -> list[Fold]:
    """Cut the later half of the rows into `count` periods, and test each on a model of all that came before."""
    shares = _time_shares(data)
    periods = pairwise(np.linspace(0.5, 1.0, count + 1))
    return [fold for period in periods for fold in _after(data, shares, *period) if len(fold.train) and len(fold.test)]


def _with_two_classes(data: Labelled, folds: list[Fold]) -> list[Fold]:
    if any(np.ptp(data.classes[fold.train]) == 0 for fold in folds):
        raise DataError(
            "The earlier rows are all of one class, so no model of them can predict the later ones. "
            "Leave out the periods before a second class appears, or validate without the time column."
        )
    return folds


def _time_shares(data: Labelled) -> Floats:
    """The share of the weight that comes before the middle of each row's time. Rows of one time stay together."""
    assert data.times is not None
    totals = np.bincount(data.times, data.weights)
    return ((totals.cumsum() - totals / 2) / totals.sum())[data.times]  # type: ignore[no-any-return]


def _after(data: Labelled, shares: Floats, start: float, end: float) -> list[Fold]:
    """Folds that test a period on the earlier rows of other groups.

    In a panel, most earlier rows are of the period's own groups, and the rest are of those that left, which are
    no fair sample. So the period's groups are then tested a part at a time.
    """
    earlier, test = np.flatnonzero(shares < start), np.flatnonzero((shares >= start) & (shares < end))
    if (groups := data.groups) is None:
        return [whole_rows(earlier, test, data.weights)]
    parts = [test]
    if np.isin(groups[earlier], groups[test]).sum() > len(earlier) / 2:
        turn = np.unique(groups[test], return_inverse=True)[1] % _PANEL_PARTS
        parts = [test[turn == part] for part in range(_PANEL_PARTS)]
    return [whole_rows(earlier[~np.isin(groups[earlier], groups[part])], part, data.weights) for part in parts]


def _parts_by_class(data: Labelled, shares: Sequence[float], seed: int) -> Ints:
    """Each row's part. A group stays whole, and goes with the class of its first row."""
    classes, unit = data.classes, None
    if data.groups is not None:
        _, first, unit = np.unique(data.groups, return_index=True, return_inverse=True)
        classes = classes[first]
    order, shuffled = shuffled_parts(len(classes), np.divide(shares, math.fsum(shares)), classes, seed)
    part_of = np.empty_like(shuffled)
    part_of[order] = shuffled
    return part_of if unit is None else part_of[unit]
