"""Cross-validation. All that is learned from rows, the schema and any tuning included, is learned in each fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats
from separatrix.findings import DataError, Finding, quoted
from separatrix.fitting import Fit, Method, fit_fold
from separatrix.metrics.estimate import Estimate
from separatrix.metrics.headline import headline
from separatrix.model.score import log_softmax
from separatrix.splits.folds import Fold, make_folds
from separatrix.tables.labelled import Labelled
from separatrix.tables.terms import Terms


@dataclass(frozen=True, slots=True, eq=False)
class Validation:
    """How a method did on rows that it had not seen."""

    classes: NDArray[Any]
    proba: Floats  # out of fold and in row order, shape (n, K); NaN for a row that was left out
    metrics: Mapping[str, Estimate]
    findings: tuple[Finding, ...] = ()


def plan_folds(data: Labelled, count: int, seed: int) -> tuple[list[Fold], list[Finding]]:
    """Stratified folds, of whole groups if there are groups, and findings on classes too small for them."""
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 2:
        raise DataError(f"The number of folds is {count!r}. Give a whole number, 2 or more.")
    folds = make_folds(data.classes, data.weights, data.groups, count, np.random.default_rng(seed))
    if len(folds) < 2:
        raise DataError("All the rows are in one group, so none can be held out. Choose another group column.")
    n_classes = len(data.labels)
    spread = sum(np.bincount(data.classes[fold.test], minlength=n_classes) > 0 for fold in folds)
    small = np.flatnonzero((spread < len(folds)) & ((data.class_weights < count) | (spread == 1)))
    if len(small) == 0:
        return folds, []
    names = tuple(data.label_texts()[k] for k in small)
    message = (
        f"Class {quoted(names)} has too few {'rows' if data.groups is None else 'rows or groups'} to appear in "
        f"each of {len(folds)} folds. Where a fold's training rows lack a class, its rows count as errors and "
        "are left out of the log loss. Collect more rows, or merge the class with another."
    )
    return folds, [Finding("small_class", message, classes=names)]


def cross_validate(
    method: Method[Fit],
    data: Labelled,
    terms: Terms,
    folds: Sequence[Fold],
    seed: int,
    advance: Callable[[], None] = lambda: None,
) -> Validation:
    """A row whose weight is divided among folds gets the weighted mean of their predictions."""
    parts = []
    for fold in folds:
        model = fit_fold(method, data, fold, terms, seed).model
        parts.append(model.apply(data.table.take(fold.test), log_softmax if method.probabilistic else np.asarray)[0])
        advance()
    scores, rows = np.concatenate(parts), np.concatenate([fold.test for fold in folds])
    weights = None if data.weights is None else np.concatenate([fold.test_weights for fold in folds])
    groups = None if data.groups is None else data.groups[rows]
    metrics = headline(data.classes[rows], scores, weights, groups, method.probabilistic)
    values = np.exp(scores) if method.probabilistic else scores
    shares = 1.0 if weights is None or data.weights is None else weights / data.weights[rows]
    proba = np.column_stack([np.bincount(rows, column * shares, len(data)) for column in values.T]).astype(float)
    return Validation(data.labels, proba, metrics)
