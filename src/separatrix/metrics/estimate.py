"""An estimate with its 95% interval, from each row's influence on it."""

import math

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints

Z = 1.959963984540054


class Estimate(msgspec.Struct, frozen=True):
    estimate: float
    lower: float
    upper: float


def standard_error(influence: Floats, weights: Floats | None, groups: Ints | None) -> float:
    """Of a statistic whose error is sum_i w_i u_i. A weight counts rows, and groups are independent."""
    weighted = influence if weights is None else influence * weights
    if groups is None:
        return math.sqrt(weighted @ influence)
    count = len(np.unique(groups))
    return math.sqrt(np.square(np.bincount(groups, weighted)).sum() * count / max(count - 1, 1))


def positive(estimate: float, error: float) -> Estimate:
    """An interval taken on the log scale."""
    spread = math.exp(min(Z * error / estimate, 50.0)) if estimate > 0 else 1.0
    return Estimate(estimate, estimate / spread, estimate * spread)


def proportion(estimate: float, error: float, count: float) -> Estimate:
    """Wilson's interval, at the number of rows that would give this error, or at `count` if it is 0."""
    rows = estimate * (1 - estimate) / error**2 if 0 < estimate < 1 and error > 0 else count
    centre = (estimate + Z**2 / (2 * rows)) / (1 + Z**2 / rows)
    half = Z * math.sqrt(max(estimate * (1 - estimate), 0.0) / rows + Z**2 / (4 * rows**2)) / (1 + Z**2 / rows)
    return Estimate(estimate, min(max(centre - half, 0.0), estimate), max(min(centre + half, 1.0), estimate))
