"""The objective minimised under linear constraints: likelihood-ratio statistics and profile intervals."""

import math
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Floats, Mask
from separatrix.inference.optimum import Optimum
from separatrix.inference.trials import evaluate
from separatrix.logistic.minimise import Metric, Objective, Point, descend, newton

_CLOSE = 1e-7  # standard errors, from an interval's end
_MOST_QUICK_STEPS = 25
_MOST_SAFE_STEPS = 80


@dataclass(frozen=True, slots=True, eq=False)
class _Fixed:
    """The information at the optimum, which serves nearby points at no cost."""

    root: Floats

    def solve(self, gradient: Floats) -> Floats:
        return (self.root @ gradient.ravel() @ self.root).reshape(gradient.shape)


class _Projected:
    """A metric whose steps keep C theta as it is: H^-1 - H^-1 C' (C H^-1 C')^-1 C H^-1."""

    def __init__(self, metric: Metric, constraints: Floats, solved: Floats | None = None) -> None:
        self._metric, self._constraints = metric, constraints
        solved = np.array([metric.solve(row) for row in constraints]) if solved is None else solved
        self.paths = np.linalg.solve(solved @ constraints.T, solved)  # the cheapest move of each constraint by 1

    def solve(self, gradient: Floats) -> Floats:
        flat = gradient.ravel()
        step = self._metric.solve(flat - (self.paths @ flat) @ self._constraints)
        return (step - (self._constraints @ step) @ self.paths).reshape(gradient.shape)


@dataclass(frozen=True, slots=True, eq=False)
class _Constrained:
    objective: Objective
    constraints: Floats

    def at(self, theta: Floats, curved: bool = False) -> Point:
        point = self.objective.at(theta, curved)
        if point.metric is not None:
            point.metric = _Projected(point.metric, self.constraints)
        return point


def _projected(optimum: Optimum, constraints: Floats) -> _Projected:
    return _Projected(_Fixed(optimum.information.root), constraints, optimum.information.solve(constraints))


def _minimum(optimum: Optimum, objective: _Constrained, metric: Metric, start: Point, close: float) -> Point | None:
    """The least value with C theta as at the start, to within `close`. None if the search fails."""
    if not math.isfinite(start.value):
        return None
    stop = descend(objective, start, metric, close, 300 if optimum.firth else 25)
    if not stop.converged or _left(stop.point) > 1e3 * close:
        stop = newton(objective, stop.point, close, 1, 100)
    decrement = float(np.vdot(stop.point.gradient, stop.step))
    if not decrement < 1e-6 * max(optimum.unit, 1.0):
        return None
    return Point(stop.point.theta, stop.point.value - 0.5 * decrement, stop.point.gradient)


def _left(point: Point) -> float:
    """g'H^-1 g by the point's own metric, if it has one: L-BFGS's estimate can be far too small."""
    return 0.0 if point.metric is None else float(np.vdot(point.gradient, point.metric.solve(point.gradient)))


def ratio_statistic(optimum: Optimum, constraints: Floats) -> float:
    """Twice the objective's rise when C theta is held at 0. NaN if that cannot be found.

    Firth's penalty keeps the whole design, as in logistf. Where his objective is far from quadratic it may
    have several optima, so the search is made again from zero.
    """
    constraints = np.linalg.qr(constraints.T)[0].T
    objective, metric = _Constrained(optimum.objective, constraints), _projected(optimum, constraints)
    move = (constraints @ optimum.theta.ravel()) @ metric.paths
    wald = float(np.linalg.norm(np.linalg.solve(optimum.information.root.T, move)) ** 2)
    start = objective.at(optimum.theta - move.reshape(optimum.theta.shape))
    close = 1e-9 * min(max(wald, 1e-3 * optimum.unit), 10 * optimum.unit)
    starts = [start]
    if not _like_walds(2 * (start.value - optimum.least), wald):
        zero = objective.at(np.zeros_like(optimum.theta))
        starts = [start, zero] if optimum.firth else [start if start.value < zero.value else zero]
    values = [found.value for point in starts if (found := _minimum(optimum, objective, metric, point, close))]
    statistic = 2 * (min(values, default=math.nan) - optimum.least)
    return max(statistic, 0.0) if statistic > -1e-6 * optimum.unit else math.nan


def profiles(optimum: Optimum, contrasts: Floats, critical: float, tested: bool) -> Floats:
    """For each row a of `contrasts`, the two values of a'theta at which twice the objective's least rise is
    critical^2, and if `tested` the `ratio_statistic` of a'theta = 0. Of shape (3, m), with NaN where not found.
    """
    errors = np.linalg.norm(contrasts @ optimum.information.root.T, axis=1)
    units = contrasts / errors[:, None]
    searches = np.concatenate([-units, units, units][: 2 + tested])
    is_end = np.arange(len(searches)) < 2 * len(units)
    found = _quick_searches(optimum, searches, is_end, critical)
    wald = np.square(searches @ optimum.theta.ravel())
    for i in np.flatnonzero(np.isnan(found) | ~(is_end | _like_walds(found, wald))):
        found[i] = _safe_end(optimum, searches[i], critical) if is_end[i] else ratio_statistic(optimum, searches[[i]])
    lower, upper, *statistics = found.reshape(-1, len(units))
    return np.array([-lower * errors, upper * errors, *(statistics or [np.full(len(units), np.nan)])])


def _like_walds(statistic: Floats | float, wald: Floats | float) -> Mask:
    """Whether the objective is near enough to a quadratic to have one optimum."""
    return np.asarray(np.abs(statistic - wald) < 0.5 * wald + 0.1)


def _quick_searches(optimum: Optimum, contrasts: Floats, is_end: Mask, critical: float) -> Floats:
    """Venzon and Moolgavkar's method, for all searches in step: solve the local quadratic model, and repeat.

        theta <- theta - H^-1 g + t H^-1 a,   where the model's value is  f - g'H^-1 g / 2 + t^2 a'H^-1 a / 2

    For an end, t brings that value to its target, and the result is a'theta. For a test, t brings a'theta to 0,
    and the result is twice the rise. Either's error is of second order in the step. Each a has a standard
    error of 1. A search whose steps stop shrinking gives NaN.
    """
    reach = np.where(is_end, critical, -contrasts @ optimum.theta.ravel())
    thetas = optimum.theta.ravel() + reach[:, None] * optimum.information.solve(contrasts)
    found, live, last = np.full(len(reach), np.nan), np.arange(len(reach)), np.square(reach) + 1e-6
    for _ in range(_MOST_QUICK_STEPS):
        a, ends = contrasts[live], is_end[live]
        trials = evaluate(optimum, thetas, a)
        with np.errstate(all="ignore"):
            floor, variance = (
                2 * (trials.value - optimum.least) - _dots(trials.gradient, trials.back),
                _dots(a, trials.out),
            )
            length = np.where(
                ends, np.sqrt((critical**2 - floor) / variance), _dots(a, trials.back - thetas) / variance
            )
            step = length[:, None] * trials.out - trials.back
            size = np.abs(_dots(step, length[:, None] * a - trials.gradient))  # step'H step
            thetas, shrinks = thetas + step, (size < 0.5 * last) & np.isfinite(floor)
            statistic = np.maximum(floor + length**2 * variance, 0.0)
            done = shrinks & (
                size * np.sqrt(size / last) < _CLOSE * np.where(ends, 1.0, np.minimum(statistic + 1e-6, 1))
            )
            found[live[done]] = np.where(ends, _dots(a, thetas), statistic)[done]
        going = shrinks & ~done
        if not going.any():
            break
        live, thetas, last = live[going], thetas[going], size[going]
    return found


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("mp,mp->m", a, b)  # type: ignore[no-any-return]


def _safe_end(optimum: Optimum, contrast: Floats, critical: float) -> float:
    """Walk outwards along the profile, and close in by Newton's method on its root, within a bracket.

    `contrast` is scaled to a standard error of 1. Each search starts from the last point inside the interval,
    so that it follows one valley of an objective that has several.
    """
    objective, metric = _Constrained(optimum.objective, contrast[None]), _projected(optimum, contrast[None])
    path, inside = metric.paths[0].reshape(optimum.theta.shape), optimum.theta
    near, far, distance = 0.0, math.inf, 0.5 * critical
    for _ in range(_MOST_SAFE_STEPS):
        start = objective.at(inside + (distance - near) * path)
        found = _minimum(optimum, objective, metric, start, 1e-9 * max(optimum.unit, 1.0))
        if found is None:
            distance = 0.5 * (near + distance)
            continue
        guess = math.nan
        root = math.sqrt(max(2 * (found.value - optimum.least), 0.0))
        if root < critical:
            path, inside, near = (found.theta - inside) / (distance - near), found.theta, distance
        else:
            far = distance
        if (slope := float(np.vdot(found.gradient, path))) > 0:
            guess = distance + (critical - root) * root / slope
        if root > 0.5 * critical and abs(guess - distance) < 1e-6:
            return float(np.vdot(contrast, optimum.theta)) + guess
        if far - near < 1e-6:  # the profile jumps here, from one valley to another
            return float(np.vdot(contrast, optimum.theta)) + far
        reach = min(far, 2 * near + critical)
        distance = guess if near < guess < reach else reach if math.isinf(far) else 0.5 * (near + far)
    return math.nan
