"""The learning curve: how the log loss falls as the training rows grow."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError
from separatrix.fitting import Fit, Method, fit_fold
from separatrix.metrics.estimate import Estimate
from separatrix.splits.folds import Fold
from separatrix.splits.plans import Plan, holdout
from separatrix.tables.labelled import Labelled
from separatrix.tables.terms import Terms
from separatrix.validation.held_out import joined, predictions
from separatrix.validation.validate import mean_metrics

SHARES = (0.125, 0.25, 0.5, 1.0)


class LearningCurve(msgspec.Struct, frozen=True):
    sizes: list[float]  # the mean number of training rows
    train: list[float]  # the metric on those rows
    held_out: list[Estimate]
    metric: str


def learning_curve(
    method: Method[Fit], data: Labelled, terms: Terms, plan: Plan, seed: int, shares: Sequence[float] = SHARES
) -> LearningCurve:
    """Fit shares of each fold's training rows. A share too small to hold every class is left out."""
    metric = "log_loss" if method.probabilistic else "error"
    curve = LearningCurve([], [], [], metric)
    for share in sorted(shares):
        try:
            folds = [_reduced(data, fold, share, seed) for fold in plan.repeats[0]]
        except DataError:
            if not 0 < share <= 1:
                raise
            continue
        seen, unseen = [], []
        for fold in folds:
            model = fit_fold(method, data, fold, terms, seed).model
            seen.append(predictions(model, data.take(fold.train, fold.train_weights), fold.train))
            unseen.append(predictions(model, data.take(fold.test, fold.test_weights), fold.test))
        curve.sizes.append(float(np.mean([_size(fold.train_weights, len(fold.train)) for fold in folds])))
        curve.train.append(mean_metrics(seen, method.probabilistic)[metric].estimate)
        curve.held_out.append(mean_metrics([joined(unseen)], method.probabilistic)[metric])
    return curve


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
