"""Predictions for rows that a model has not seen. Schema, tuning and all are learned within each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.fold import each, fold, spans
from separatrix.blocks.moments import Moments, class_moments, merge
from separatrix.blocks.rows import NotFiniteError
from separatrix.blocks.threads import threads
from separatrix.fitting import Fit, Method, as_fitted, fit_fold
from separatrix.gaussian.leave_one_out import left_out_scores
from separatrix.gaussian.spec import Gaussian
from separatrix.metrics.estimate import independent_units
from separatrix.model.model import Model
from separatrix.model.score import log_softmax
from separatrix.splits.folds import Folds, Tested, tested_in
from separatrix.splits.plans import Plan, one_out
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled, fractional
from separatrix.tables.learn import learn, presume_complete
from separatrix.tables.schema import Number
from separatrix.tables.terms import Terms

_MOST_KEPT_CELLS = 2e7  # in all the folds' moments together


@dataclass(frozen=True, slots=True, eq=False)
class HeldOut:
    """One repeat's predictions. A row whose weight is divided among folds appears once for each."""

    rows: Ints
    classes: Ints
    weights: Floats | None
    groups: Ints | None
    scores: Floats  # shape (rows, K); log-probabilities, unless the method gives only scores

    @property
    def units(self) -> Ints | None:
        """What is independent of what, for intervals: the groups, or else rows that count no copies."""
        return independent_units(self.weights, self.groups)


def held_out(
    method: Method[Fit],
    data: Labelled,
    terms: Terms,
    plan: Plan,
    seed: int,
    advance: Callable[[], None] = lambda: None,
) -> list[HeldOut]:
    with threads:
        by_row = plan.kind == "leave-one-out" and data.groups is None
        if by_row and (scores := _by_update(method, data, terms, seed)) is not None:
            return [HeldOut(np.arange(len(data)), data.classes, data.weights, None, scores)]
        return [_repeat(method, data, terms, folds, plan.kind == "folds", seed, advance) for folds in plan.repeats]


def _repeat(
    method: Method[Fit],
    data: Labelled,
    terms: Terms,
    folds: Folds,
    merges: bool,
    seed: int,
    advance: Callable[[], None],
) -> HeldOut:
    """Models from merged moments predict together, so that no thread waits at the end of a fold."""
    tested = tested_in(folds)
    scores = np.empty((len(tested.rows), len(data.labels)))
    models = (merges and _by_merging(method, data, terms, tested)) or [None] * len(folds)

    def predict(model: Model, span: slice) -> None:
        rows = tested.rows[span]
        offset = None if data.offset is None else data.offset[rows]
        scores[span] = model.comparable_scores(data.table.take(rows), offset)[0]

    def predict_merged(span: slice) -> None:
        for place, run in tested.runs(span):
            if (model := models[place]) is not None:
                predict(model, run)

    if any(models):
        each(_spans(data, tested), predict_merged)
    for place, edges in enumerate(pairwise(tested.edges)):
        if models[place] is None:
            predict(fit_fold(method, data, folds[place], terms, seed), slice(*edges))
        advance()
    groups = None if data.groups is None else data.groups.take(tested.rows)
    return HeldOut(tested.rows, data.classes.take(tested.rows), tested.weights, groups, scores)


def _spans(data: Labelled, tested: Tested) -> list[slice]:
    width = len(data.table.names)
    return spans(len(tested.rows), width + 2 * len(data.labels), least=min(2 * width, 2_048))


def predictions(model: Model, test: Labelled, rows: Ints) -> HeldOut:
    return HeldOut(rows, test.classes, test.weights, test.groups, model.comparable_scores(test.table, test.offset)[0])


def joined(parts: list[HeldOut]) -> HeldOut:
    columns = zip(*((p.rows, p.classes, p.weights, p.groups, p.scores) for p in parts), strict=True)
    return HeldOut(*(None if column[0] is None else np.concatenate(column) for column in columns))  # type: ignore[arg-type]


def _by_merging(method: Method[Fit], data: Labelled, terms: Terms, tested: Tested) -> list[Model | None] | None:
    """A Gaussian method's fold models from one pass: each fold's training moments are the other folds' merged.

    This holds where the schema learns nothing from the rows. A fold that gets no model needs a refit.
    """
    width, count = len(data.table.names), len(tested.edges) - 1
    if not isinstance(method, Gaussian) or (schema := presume_complete(data.table, terms)) is None:
        return None
    if count > 50 or 2 * width > len(data) or count * len(data.labels) * width**2 > _MOST_KEPT_CELLS:
        return None

    def moments_of(run: slice) -> Moments:
        test = data.take(tested.rows[run], None if tested.weights is None else tested.weights[run])
        return class_moments(Encoder(schema, test.table).rows(test), method.form)

    def by_fold(span: slice) -> dict[int, Moments]:
        return {place: moments_of(run) for place, run in tested.runs(span)}

    try:
        parts = list(fold(_spans(data, tested), by_fold, _merged_by_fold).values())
    except NotFiniteError:
        return None
    layout = schema.layout(data.label_texts())

    def model(place: int) -> Model | None:
        moments = reduce(merge, parts[:place] + parts[place + 1 :])
        if not (moments.weight.all() and method.needs_no_rows(moments)):
            return None
        fit = method.from_moments(moments, layout, None)
        return as_fitted(method, data, schema.with_means(fit.mean), fit, ()).model

    return [*map(model, range(count))]


def _merged_by_fold(earlier: dict[int, Moments], later: dict[int, Moments]) -> dict[int, Moments]:
    return earlier | {place: merge(earlier[place], part) if place in earlier else part for place, part in later.items()}


def _by_update(method: Method[Fit], data: Labelled, terms: Terms, seed: int) -> Floats | None:
    """Leave-one-out by rank-one updates, where leaving a row out changes no fill value, knot or pooled level."""
    if not isinstance(method, Gaussian) or terms.splines or terms.min_count != 1:
        return None
    schema, _ = learn(data.table, data.weights, terms)
    if any(isinstance(column, Number) and column.indicator for column in schema.columns):
        return None
    one_copy = not fractional(data.weights)
    if (scores := left_out_scores(method, Encoder(schema, data.table).rows(data), one_copy)) is None:
        return None
    refitted = np.flatnonzero(~np.isfinite(scores).all(axis=1))
    scores[refitted] = 0.0
    scores = log_softmax(scores.T).T
    for row in refitted.tolist():
        split = one_out(len(data), row, data.weights, 1.0 if one_copy or data.weights is None else data.weights[row])
        model = fit_fold(method, data, split, terms, seed)
        scores[row] = predictions(model, data.take(split.test, split.test_weights), split.test).scores[0]
    return scores
