"""How a method did on rows that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.fold import each, spans
from separatrix.findings import Finding, quoted
from separatrix.metrics.estimate import Estimate
from separatrix.metrics.headline import headline
from separatrix.splits.plans import Plan
from separatrix.tables.labelled import Labelled
from separatrix.validation.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class Validation:
    """Out-of-fold predictions and their scores."""

    classes: NDArray[Any]
    proba: Floats  # in row order, shape (n, K), averaged over repeats; NaN for a row that was never held out
    repeats: Sequence[HeldOut]
    probabilistic: bool  # false for least squares, whose scores then stand in `proba`
    findings: tuple[Finding, ...] = ()

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        """`log_loss`, `auc` and `error`, with 95% intervals from the rows or groups, not from the folds' spread."""
        return mean_metrics(self.repeats, self.probabilistic)

    def __repr__(self) -> str:
        figures = (f"{name} {e.estimate:.4g} ({e.lower:.4g} to {e.upper:.4g})" for name, e in self.metrics.items())
        return f"<Validation: {', '.join(figures)}>"


def mean_metrics(repeats: Sequence[HeldOut], probabilistic: bool, ranked: bool = True) -> dict[str, Estimate]:
    """Repeats reuse the same rows, so they steady the estimate but do not narrow its interval."""
    found = [headline(held.classes, held.scores, held.weights, held.units, probabilistic, ranked) for held in repeats]
    return {
        name: mean_estimate([figures[name] for figures in found]) for name in found[0] if all(name in f for f in found)
    }


def mean_estimate(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(*np.mean([(e.estimate, e.lower, e.upper) for e in estimates], axis=0).tolist())


def in_row_order(repeats: Sequence[HeldOut], probabilistic: bool, places: Ints | None, count: int) -> Floats:
    """Each row's weighted mean prediction. `places` are the validated rows' among all `count`."""
    rows, values = repeats[0].rows, repeats[0].scores
    if len(repeats) > 1:
        rows, values = (
            np.concatenate([held.rows for held in repeats]),
            np.concatenate([held.scores for held in repeats]),
        )
    rows = rows if places is None else places[rows]
    source = np.full(count, -1, dtype=np.min_scalar_type(-len(rows)))  # narrow, as it is written at random
    source[rows] = np.arange(len(rows), dtype=source.dtype)
    if np.count_nonzero(absent := source < 0) + len(rows) == count:  # no row appears twice
        result = np.empty((count, values.shape[1]))

        def fill(span: slice) -> None:
            part = values.take(source[span], axis=0, out=result[span], mode="wrap")  # "raise" would copy
            if probabilistic:
                np.exp(part, out=part)

        each(spans(count, values.shape[1]), fill)
        result[np.flatnonzero(absent)] = np.nan
        return result
    result, values = np.full((count, values.shape[1]), np.nan), np.exp(values) if probabilistic else values
    weights = np.concatenate([np.ones(len(held.rows)) if held.weights is None else held.weights for held in repeats])
    totals = np.bincount(rows, weights, count)
    for column, value in zip(result.T, values.T, strict=True):
        np.divide(np.bincount(rows, value * weights, count), totals, out=column, where=totals > 0)
    return result


def small_classes(data: Labelled, plan: Plan) -> list[Finding]:
    """Name the classes that cannot be in every fold, or that some fold's training rows lack."""
    folds, n_classes = plan.repeats[0], len(data.labels)
    rows = data.class_weights if data.weights is None else np.bincount(data.classes, minlength=n_classes)
    if plan.kind == "leave-one-out" and data.groups is None:
        small = np.maximum(data.class_weights, rows) < 2
    elif plan.kind == "folds" and data.groups is None:
        small = np.maximum(data.class_weights, rows) < len(folds)
        small |= (rows == 1) & (data.class_weights % 1 > 0)
    else:
        trained = (data.classes[fold.train] for repeat in plan.repeats for fold in repeat)
        small = np.any([np.bincount(classes, minlength=n_classes) == 0 for classes in trained], axis=0)
    if not small.any():
        return []
    names = tuple(np.array(data.label_texts(), dtype=object)[small])
    message = (
        f"Class {quoted(names)} has too few {'rows' if data.groups is None else 'rows or groups'} to appear in every "
        "fold. Where a fold's training rows lack a class, its rows count as errors and are left out of the log "
        "loss. Collect more rows, or merge the class with another."
    )
    return [Finding("small_class", message, classes=names)]
