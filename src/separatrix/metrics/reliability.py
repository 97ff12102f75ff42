"""Calibration: whether events happen as often as the probabilities say."""

import math

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.metrics.estimate import Estimate, interval_error, p_value, standard_error, symmetric
from separatrix.metrics.means import mean_influence, merge_rows, share, share_among
from separatrix.metrics.ranking import Ranking, rank
from separatrix.metrics.smooth import lowess
from separatrix.tables.labelled import fractional

BINS = 10
_EDGE = 2.0**-53  # the nearest that a double comes to 1; probabilities are held as far from 0


class Bin(msgspec.Struct, frozen=True):
    """About a tenth of the rows. Rows with the same probability stay together."""

    rows: float
    predicted: float
    observed: Estimate


class Calibration(msgspec.Struct, frozen=True):
    """A figure is None where it does not exist, as the slope does not when p separates the classes."""

    predicted: float  # the mean probability
    observed: Estimate  # the share of events
    in_the_large: Estimate | None  # a in logit P(event) = a + logit p; above 0, p is too low
    intercept: Estimate | None  # a in logit P(event) = a + b logit p
    slope: Estimate | None  # b; below 1, p is too extreme
    spiegelhalter_z: float | None
    spiegelhalter_p: float | None
    mean_gap: float  # between the smooth curve and p, over the rows
    gap_90: float
    max_gap: float
    curve_predicted: list[float]
    curve_observed: list[float]
    bins: list[Bin]


def calibration(event: Mask, p: Floats, weights: Floats | None, groups: Ints | None) -> Calibration:
    ranking = rank(event, p, weights)
    x, events, counts = ranking.scores[::-1], ranking.events[::-1], (ranking.events + ranking.others)[::-1]
    if fractional(weights):
        events, counts = (values * len(p) / counts.sum() for values in (events, counts))
    at, fitted = lowess(x, events, counts)
    gaps = np.abs(np.interp(x, at, fitted) - x)
    intercept, slope = line(event, p, weights, groups) or (None, None)
    z = _spiegelhalter(event, p, weights, groups)
    return Calibration(
        predicted=mean_influence(p, weights)[0],
        observed=share(event, weights, groups),
        in_the_large=in_the_large(event, p, weights, groups),
        intercept=intercept,
        slope=slope,
        spiegelhalter_z=z,
        spiegelhalter_p=None if z is None else p_value(z, groups),
        mean_gap=float(counts @ gaps / counts.sum()),
        gap_90=_quantile(gaps, counts, 0.9),
        max_gap=float(gaps.max()),
        curve_predicted=at.tolist(),
        curve_observed=fitted.clip(0.0, 1.0).tolist(),
        bins=_bins(ranking, event, p, weights, groups),
    )


def in_the_large(event: Mask, p: Floats, weights: Floats | None, groups: Ints | None) -> Estimate | None:
    """The shift of the log-odds that makes the mean probability equal the share of events."""
    if event.all() or not event.any():
        return None
    odds = _logit(p)
    start = _logit(np.array([np.average(event, weights=weights)])) - _logit(np.array([np.average(p, weights=weights)]))
    return _regress(np.ones((1, len(p))), odds, start, np.eye(1), event, weights, groups)[0]


def line(event: Mask, p: Floats, weights: Floats | None, groups: Ints | None) -> tuple[Estimate, Estimate] | None:
    """The intercept and slope of a logistic regression of the event on logit p. They exist if the classes overlap."""
    odds = _logit(p)
    ours, theirs = odds[event], odds[~event]
    if not (len(ours) and len(theirs) and ours.min() < theirs.max() and theirs.min() < ours.max()):
        return None
    centre, scale = odds.mean(), odds.std()
    design = np.stack([np.ones(len(p)), (odds - centre) / scale])
    start = np.append(_logit(np.array([np.average(event, weights=weights)])), 0.0)
    back = np.array([[1, -centre / scale], [0, 1 / scale]])
    intercept, slope = _regress(design, 0.0, start, back, event, weights, groups)
    return intercept, slope


def _logit(p: Floats) -> Floats:
    p = p.clip(_EDGE, 1 - _EDGE)
    return np.log(p / (1 - p))


def _regress(
    design: Floats,
    offset: Floats | float,
    coef: Floats,
    back: Floats,
    event: Mask,
    weights: Floats | None,
    groups: Ints | None,
) -> list[Estimate]:
    """Damped Newton steps from `coef`, on a design of shape (terms, n). It gives `back @ coef`.

    Errors come from the information, as R's `glm` has them, or from the groups' summed scores.
    """
    counts = np.full(len(event), 1 / len(event)) if weights is None else weights / weights.sum()
    sign = 2.0 * event - 1

    def at(coef: Floats) -> tuple[float, Floats, Floats]:
        margin = (coef @ design + offset) * sign
        small = np.exp(-np.abs(margin))
        loss = float(counts @ (np.log1p(small) - np.minimum(margin, 0.0)))
        return loss, sign * np.where(margin > 0, small, 1.0) / (1 + small), small / np.square(1 + small)

    loss, residuals, variances = at(coef)
    for _ in range(200):
        gradient, information = design @ (counts * residuals), (design * (counts * variances)) @ design.T
        step = np.linalg.solve(information, gradient)
        if gradient @ step <= 1e-20 * loss:
            break
        step *= min(1.0, (10 + np.abs(coef).max()) / np.abs(step).max())
        while (trial := at(coef + step))[0] > loss * (1 + 1e-12):
            step /= 2
        coef, (loss, residuals, variances) = coef + step, trial
    inverse = np.linalg.inv(information) / (len(event) if weights is None else weights.sum())
    if groups is None:
        errors = np.sqrt(np.diag(back @ inverse @ back.T)).tolist()
    else:
        errors = [interval_error(row * residuals, weights, groups) for row in back @ inverse @ design]
    return [symmetric(value, error) for value, error in zip((back @ coef).tolist(), errors, strict=True)]


def _spiegelhalter(event: Mask, p: Floats, weights: Floats | None, groups: Ints | None) -> float | None:
    """The Brier score less what it would be if p were true, sum (y - p)(1 - 2p), over its standard error."""
    excess = (event - p) * (1 - 2 * p)
    if groups is None:
        error = standard_error((1 - 2 * p) * np.sqrt(p * (1 - p)), weights, None)
    else:
        error = standard_error(excess - np.average(excess, weights=weights), weights, groups)
    return float(excess.sum() if weights is None else weights @ excess) / error if 0 < error < math.inf else None


def _quantile(values: Floats, counts: Floats, level: float) -> float:
    """R's default quantile of the values, each repeated by its count."""
    order = values.argsort()
    ends = counts[order].cumsum()
    whole, part = divmod(level * (ends[-1] - 1), 1.0)
    low, high = values[order[ends.searchsorted([whole, whole + 1], side="right").clip(max=len(ends) - 1)]]
    return float(low + part * (high - low))


def _bins(ranking: Ranking, event: Mask, p: Floats, weights: Floats | None, groups: Ints | None) -> list[Bin]:
    counts, above = ranking.events + ranking.others, ranking.hits + ranking.alarms
    tenth = np.floor(BINS * (above - counts / 2) / above[-1]).clip(max=BINS - 1)
    place = ranking.to_rows(tenth, tenth).astype(np.intp)
    rows, sums = np.bincount(place, weights), np.bincount(place, p if weights is None else p * weights)
    cells, weights, groups = merge_rows(2 * place + event, 2 * BINS, weights, groups)
    return [
        Bin(float(rows[k]), float(sums[k] / rows[k]), observed)
        for k in reversed(range(len(rows)))
        if (observed := share_among(cells % 2 == 1, cells // 2 == k, weights, groups))
    ]
