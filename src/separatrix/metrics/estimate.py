"""An estimate with its 95% interval, from each row's influence on it.

A row's influence u_i is the derivative of the statistic by that row's weight. Summing it within groups gives
the variance that resampling whole groups tends to, with no random draws.
"""

import math

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.tables.labelled import fractional

Z = 1.959963984540054


class Estimate(msgspec.Struct, frozen=True):
    """A figure and the ends of its 95% interval. `float()` gives the figure."""

    estimate: float
    lower: float
    upper: float

    def __float__(self) -> float:
        return float(self.estimate)

    def __format__(self, spec: str) -> str:
        return f"{self.estimate:{spec}} ({self.lower:{spec}} to {self.upper:{spec}})" if spec else repr(self)


class Difference(msgspec.Struct, frozen=True):
    """The first of two figures on the same rows less the second, and the two-sided test that they are equal."""

    difference: Estimate
    statistic: float
    p_value: float

    def __float__(self) -> float:
        return float(self.difference)


def standard_error(influence: Floats, weights: Floats | None, groups: Ints | None) -> float:
    """Of a statistic whose error is sum_i w_i u_i. A weight counts rows, and groups are independent.

    One group says nothing of how groups vary, so its error is infinite.
    """
    weighted = influence if weights is None else influence * weights
    if groups is None:
        return math.sqrt(weighted @ influence)
    count = group_count(groups)
    if count < 2:
        return math.inf
    return math.sqrt(np.square(np.bincount(groups, weighted)).sum() * count / (count - 1))


def interval_error(influence: Floats, weights: Floats | None, groups: Ints | None) -> float:
    """The standard error, widened for G groups so that Z times it is the margin of Student's t on G - 1."""
    error = standard_error(influence, weights, groups)
    if groups is None or error == math.inf:
        return error
    from scipy.special import stdtrit

    return error * float(stdtrit(group_count(groups) - 1, 0.975)) / Z


def p_value(statistic: float, groups: Ints | None) -> float:
    """Two-sided, from the normal distribution, or from Student's t for groups."""
    if groups is None:
        return math.erfc(abs(statistic) / math.sqrt(2))
    from scipy.special import stdtr

    return 2 * float(stdtr(max(group_count(groups) - 1, 1), -abs(statistic)))


def group_count(groups: Ints) -> int:
    return int(np.count_nonzero(np.bincount(groups)))


def independent_units(weights: Floats | None, groups: Ints | None) -> Ints | None:
    """The groups. Failing those, each row alone if a weight is fractional: such a weight counts no copies."""
    if groups is None and weights is not None and fractional(weights):
        return np.arange(len(weights))
    return groups


def symmetric(estimate: float, error: float, low: float = -math.inf, high: float = math.inf) -> Estimate:
    """Wald's interval, cut at the ends of the figure's range."""
    return Estimate(estimate, max(estimate - Z * error, low), min(estimate + Z * error, high))


def positive(estimate: float, error: float) -> Estimate:
    """An interval taken on the log scale."""
    spread = math.exp(min(Z * error / estimate, 50.0)) if 0 < estimate < math.inf else 1.0
    return Estimate(estimate, estimate / spread, estimate * spread)


def proportion(estimate: float, error: float, count: float) -> Estimate:
    """Wilson's interval, at the number of rows that would give this error, or at `count` if it is 0."""
    if error == math.inf:
        return Estimate(estimate, 0.0, 1.0)
    rows = estimate * (1 - estimate) / error**2 if 0 < estimate < 1 and error > 1e-14 else float(count)
    centre = (estimate + Z**2 / (2 * rows)) / (1 + Z**2 / rows)
    half = Z * math.sqrt(max(estimate * (1 - estimate), 0.0) / rows + Z**2 / (4 * rows**2)) / (1 + Z**2 / rows)
    return Estimate(estimate, min(max(centre - half, 0.0), estimate), max(min(centre + half, 1.0), estimate))


def paired(difference: float, influence: Floats, weights: Floats | None, groups: Ints | None) -> Difference:
    """`influence` is each row's on the first figure less that on the second."""
    error = standard_error(influence, weights, groups)
    statistic = difference / error if error > 0 else math.copysign(math.inf, difference) if difference else 0.0
    interval = symmetric(difference, interval_error(influence, weights, groups))
    return Difference(interval, statistic, p_value(statistic, groups))
