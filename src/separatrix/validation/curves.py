"""The learning curve: how the log loss falls as the training rows grow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError
from separatrix.fitting import Fit, Method, fit_fold
from separatrix.metrics.learning import LearningCurve
from separatrix.processes import ahead
from separatrix.splits.folds import Fold
from separatrix.splits.plans import ENOUGH_HELD_OUT, Plan, holdout
from separatrix.tables.labelled import Labelled
from separatrix.tables.terms import Terms
from separatrix.validation.held_out import HeldOut, joined, predictions
from separatrix.validation.validate import mean_metrics

SHARES = (0.125, 0.25, 0.5, 1.0)


@contextmanager
def curve_under_way(
    method: Method[Fit],
    data: Labelled,
    terms: Terms,
    plan: Plan,
    seed: int,
    shares: Sequence[float],
    tuning_rows: int = ENOUGH_HELD_OUT,
) -> Iterator[Callable[[], LearningCurve]]:
    """A function that finishes the fits to shares of each fold's training rows. Any spare cores begin at once.

    A share too small to hold every class is left out.
    """
    sizes = []
    for share in sorted(shares):
        with suppress(DataError):
            sizes.append([_reduced(data, fold, share, seed) for fold in plan.repeats[0]])

    def predicted(fold: Fold) -> tuple[HeldOut, HeldOut]:
        model = fit_fold(method, data, fold, terms, seed, tuning_rows)
        seen = predictions(model, data.take(fold.train, fold.train_weights), fold.train)
        return seen, predictions(model, data.take(fold.test, fold.test_weights), fold.test)

    def finish(results: Iterator[Callable[[], tuple[HeldOut, HeldOut]]]) -> LearningCurve:
        metric = "log_loss" if method.probabilistic else "error"
        curve = LearningCurve([], [], [], metric)
        for folds in sizes:
            seen, unseen = zip(*[next(results)() for _ in folds], strict=True)
            curve.sizes.append(float(np.mean([_size(fold.train_weights, len(fold.train)) for fold in folds])))
            curve.train.append(mean_metrics(list(seen), method.probabilistic, ranked=False)[metric].estimate)
            curve.held_out.append(mean_metrics([joined(list(unseen))], method.probabilistic, ranked=False)[metric])
        return curve

    tasks = [partial(predicted, fold) for folds in sizes for fold in folds]
    with ahead(tasks, len(data) * len(data.table.names)) as results:
        yield partial(finish, iter(results))


def _size(weights: Floats | None, count: int) -> float:
    return count if weights is None else float(weights.sum())


def _reduced(data: Labelled, fold: Fold, share: float, seed: int) -> Fold:
    """The fold with a share of its training rows: whole groups, or the latest rows if there are times."""
    if share == 1:
        return fold
    train = data.take(fold.train, fold.train_weights)
    (part,) = holdout(train if train.times is None else replace(train, groups=None), share, seed).repeats[0]
    if (train.take(part.test, part.test_weights).class_weights > 0).sum() < (train.class_weights > 0).sum():
        raise DataError("The share lacks a class.")
    return Fold(fold.train[part.test], part.test_weights, fold.test, fold.test_weights)
