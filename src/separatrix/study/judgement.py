"""Every measure of the held-out predictions. study/decision.py says which scale each is on."""

import numpy as np
from scipy.special import expit, xlogy

from separatrix.blocks.block import Floats
from separatrix.metrics.assessment import Assessment, assess
from separatrix.metrics.benefit import DecisionCurve, decision_curve
from separatrix.metrics.decisions import confusion, decide
from separatrix.metrics.estimate import independent_units
from separatrix.model.model import Model
from separatrix.report.record import Cuts, Judgement
from separatrix.study.decision import shifted
from separatrix.validation.held_out import HeldOut

_MOST_CURVES = 12  # classes
_RARE = 0.05  # an event's share, under which thresholds go in thousandths too


def judge(model: Model, shift: float, held: HeldOut, prevalence: float | None) -> Judgement:
    """`held` is unshifted. Thresholds are the saved model's, so each is moved back before rows are counted."""
    scores, names = values_of(model, held), model.class_names
    rows = int(np.count_nonzero(np.bincount(held.rows)))
    if len(names) > _MOST_CURVES:
        table = confusion(held.classes, decide(scores), names, held.weights, held.units)
        return Judgement(rows, Assessment({"balanced_accuracy": table.balanced_accuracy}, table, []), None, None)
    rule = {"event": model.positive, "threshold": table_threshold(model, shift), "probabilistic": model.probabilistic}
    found = assess(held.classes, scores, names, held.weights, held.units, **rule)  # type: ignore[arg-type]
    if model.positive is None or not model.probabilistic or not found.curves:
        return Judgement(rows, found, None, None)
    benefit = found.curves[0].decision_curve if prevalence is None else _benefit_at(model, shift, held, prevalence)
    return Judgement(rows, found, _cuts(model, shift, held, scores[:, model.positive], prevalence), benefit)


def values_of(model: Model, held: HeldOut) -> Floats:
    """Probabilities, or least squares' scores, of shape (n, K)."""
    return np.exp(held.scores) if model.probabilistic else held.scores


def table_threshold(model: Model, shift: float) -> float | None:
    """The model's rule for unshifted probabilities, or None where it picks the likelier class."""
    if model.threshold is None and shift == 0:
        return None
    return shifted(0.5 if model.threshold is None else model.threshold, -shift)


def no_skill(held: HeldOut, names: list[str]) -> dict[str, float]:
    """The figures of the best model that ignores the columns: it gives every row the classes' shares.

    Rows of one class have none, as that model would be perfect.
    """
    shares = np.bincount(held.classes, held.weights)
    if np.count_nonzero(shares) < 2:
        return {}
    shares = shares / shares.sum()
    figures = {"log_loss": -xlogy(shares, shares).sum() + 0.0, "auc": 0.5, "error": 1 - shares.max()}
    return {name: float(figure) for name, figure in figures.items() if name in names}


def _cuts(model: Model, shift: float, held: HeldOut, p: Floats, prevalence: float | None) -> Cuts:
    event, own = held.classes == model.positive, 0.5 if model.threshold is None else model.threshold
    rare = (prevalence or np.average(event, weights=held.weights)) < _RARE
    thresholds = np.unique([*(np.arange(1, 100) / 100), *(np.arange(1, 50 * rare) / 1000), own])
    reached = np.searchsorted([shifted(t, -shift) for t in thresholds.tolist()], p, side="right")
    counts = np.bincount(2 * reached + event, held.weights, 2 * len(thresholds) + 2).astype(np.float64)
    (others, *alarms), (events, *hits) = counts.reshape(-1, 2)[::-1].cumsum(axis=0)[::-1].T.tolist()
    return Cuts(thresholds.tolist(), hits, alarms, events, others, int(thresholds.searchsorted(own)))


def _benefit_at(model: Model, shift: float, held: HeldOut, prevalence: float) -> DecisionCurve:
    """Net benefit depends on how common the event is, so each class is weighted to its true share."""
    assert model.positive is not None
    event = held.classes == model.positive
    weights = np.ones(len(event)) if held.weights is None else held.weights
    share = np.average(event, weights=weights)
    weights = weights * np.where(event, prevalence / share, (1 - prevalence) / (1 - share))
    p = expit(held.scores[:, model.positive] - held.scores[:, 1 - model.positive] + shift)
    return decision_curve(event, p, weights, independent_units(weights, held.units))
