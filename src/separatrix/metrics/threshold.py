"""Thresholds for the rule: predict the event when p >= threshold."""

import math

import numpy as np

from separatrix.blocks.block import Floats, Mask
from separatrix.findings import DataError
from separatrix.metrics.ranking import rank


def for_cost_ratio(cost: float) -> float:
    """A missed event costs `cost` false alarms, so acting pays when p cost >= 1 - p."""
    if not 0 < cost < math.inf:
        raise DataError(
            f"The cost ratio is {cost:g}. Give the number of false alarms that one missed event is worth, above 0."
        )
    return 1 / (1 + cost)


def for_sensitivity(event: Mask, p: Floats, weights: Floats | None, sensitivity: float) -> float:
    """The highest threshold at which these rows' sensitivity is at least the one asked for."""
    if not 0 < sensitivity <= 1:
        raise DataError(f"The sensitivity is {sensitivity:g}. Give the share of events to catch: above 0, at most 1.")
    if weights is not None:
        event = event & (weights > 0)
    if not event.any():
        raise DataError("No row is of the event class, so no threshold reaches a sensitivity. Give rows with events.")
    if np.isnan(p[event]).any():
        raise DataError("An event has no predicted probability. Leave out the rows that were not predicted.")
    ranking = rank(event[event], p[event], None if weights is None else weights[event])
    needed = sensitivity * ranking.hits[-1] * (1 - 1e-12)  # 0.07 * 100 is a little over 7
    return float(ranking.scores[ranking.hits.searchsorted(needed)])
