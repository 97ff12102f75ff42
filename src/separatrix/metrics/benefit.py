"""Net benefit: whether acting on the predictions beats acting on everyone, or on no one."""

from typing import Any

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.findings import DataError
from separatrix.metrics.estimate import Estimate, symmetric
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
    prevalence = float(weights @ outcome / weights.sum())
    odds = thresholds / (1 - thresholds)
    model = [
        symmetric(*mean(np.where(reached > step, np.where(outcome, 1.0, -cost), 0.0), weights, groups), -cost, 1.0)
        for step, cost in enumerate(odds.tolist())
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
