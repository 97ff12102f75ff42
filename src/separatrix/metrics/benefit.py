"""Net benefit: whether acting on the predictions beats acting on everyone, or on no one."""

import math
from typing import Any

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.findings import DataError
from separatrix.metrics.estimate import Estimate, group_count, proportion, symmetric
from separatrix.metrics.means import mean, merge_rows


class DecisionCurve(msgspec.Struct, frozen=True):
    """Net benefit at each threshold, with pointwise intervals. Acting on no one has a net benefit of 0."""

    thresholds: list[float]
    model: list[Estimate]
    everyone: list[float]
    prevalence: float


def decision_curve(
    event: Mask, p: Floats, weights: Floats | None, groups: Ints | None, thresholds: Floats | None = None
) -> DecisionCurve:
    """At threshold t, (hits - false alarms t / (1 - t)) / rows. Thresholds rise, and default to 1%, ..., 99%."""
    thresholds = np.arange(1, 100) / 100 if thresholds is None else thresholds
    kinds = 2 * thresholds.searchsorted(p, side="right") + event
    cells, weights, groups = merge_rows(kinds, 2 * len(thresholds) + 2, weights, groups)
    reached, outcome = np.divmod(cells, 2)
    prevalence, error = mean(outcome.astype(np.float64), weights, groups)
    rows = float(weights.sum())
    if groups is not None:  # as many independent rows as would know the prevalence this well
        rows = min(max(prevalence * (1 - prevalence) / error**2, 1.0), len(cells)) if error > 0 else group_count(groups)
    odds = thresholds / (1 - thresholds)
    model = [
        _benefit(outcome == 1, reached > step, cost, weights, groups, rows) for step, cost in enumerate(odds.tolist())
    ]
    return DecisionCurve(thresholds.tolist(), model, (prevalence - (1 - prevalence) * odds).tolist(), prevalence)


def checked(thresholds: Any) -> Floats | None:
    """A user's thresholds, distinct and rising."""
    if thresholds is None:
        return None
    values = np.unique(thresholds)
    if values.dtype.kind not in "fiu" or len(values) == 0 or not ((values >= 0) & (values < 1)).all():
        raise DataError("Net benefit needs thresholds that are probabilities: give numbers from 0 to below 1.")
    return values.astype(np.float64)


def _benefit(event: Mask, flagged: Mask, cost: float, weights: Floats, groups: Ints | None, rows: float) -> Estimate:
    """At a high threshold, one more false alarm would cost much, though rows with none show no spread.

    So the interval is at least the one that joins the Wilson margins of hits and of false alarms in quadrature.
    """
    caught, raised = ((flagged & kind).astype(np.float64) for kind in (event, ~event))
    plain = symmetric(*mean(caught - cost * raised, weights, groups))
    hits, alarms = (proportion(float(weights @ kind / weights.sum()), 0.0, rows) for kind in (caught, raised))
    below = math.hypot(hits.estimate - hits.lower, cost * (alarms.upper - alarms.estimate))
    above = math.hypot(hits.upper - hits.estimate, cost * (alarms.estimate - alarms.lower))
    value = plain.estimate
    return Estimate(value, min(max(plain.lower, -cost), value - below), max(min(plain.upper, 1.0), value + above))
