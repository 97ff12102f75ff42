"""The objective minimised under linear constraints: likelihood-ratio statistics and profile intervals."""

import math
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.inference.optimum import Optimum
from separatrix.logistic.minimise import Metric, Objective, Point, descend, newton

_CLOSE = 2e-8  # standard errors, from an interval's end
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
        return (step - (self._constraints @ step) @ self.paths).reshape(gradient.shape)  # type: ignore[no-any-return]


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
    if not stop.converged:
        stop = newton(objective, stop.point, close, 1, 100)
    decrement = float(np.vdot(stop.point.gradient, stop.step))
    if not decrement < 1e-6 * max(optimum.unit, 1.0):
        return None
    return Point(stop.point.theta, stop.point.value - 0.5 * decrement, stop.point.gradient)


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
    if not abs(2 * (start.value - optimum.least) - wald) < 0.5 * wald + 0.1:
        zero = objective.at(np.zeros_like(optimum.theta))
        starts = [start, zero] if optimum.firth else [start if start.value < zero.value else zero]
    values = [found.value for point in starts if (found := _minimum(optimum, objective, metric, point, close))]
    statistic = 2 * (min(values, default=math.nan) - optimum.least)
    return max(statistic, 0.0) if statistic > -1e-6 * optimum.unit else math.nan


def profile_interval(optimum: Optimum, contrast: Floats, critical: float) -> tuple[float, float]:
    """The values of a'theta at which twice the least rise of the objective is critical^2. NaN if not found.

    The two ends lie at about theta + d + e and theta - d + e, with d Wald's step, so one end shows where
    to start for the other.
    """
    solved = optimum.information.solve(contrast)
    error = math.sqrt(solved @ contrast)
    contrast, wald = contrast / error, (critical / error) * solved.reshape(optimum.theta.shape)
    upper = _quick_end(optimum, contrast, critical, optimum.theta + wald)
    bend = 0.0 if upper is None else upper - optimum.theta - wald
    if abs(np.sum(contrast.reshape(wald.shape) * bend)) > 0.25 * critical:
        bend = 0.0
    lower = _quick_end(optimum, -contrast, critical, optimum.theta - wald + bend)
    low = -_safe_end(optimum, -contrast, critical) if lower is None else np.vdot(contrast, lower)
    high = _safe_end(optimum, contrast, critical) if upper is None else np.vdot(contrast, upper)
    return float(low * error), float(high * error)


def _quick_end(optimum: Optimum, contrast: Floats, critical: float, theta: Floats) -> Floats | None:
    """Venzon and Moolgavkar's method: go to the end that the local quadratic model has, and repeat.

        theta <- theta - H^-1 g + t H^-1 a,    t^2 = (2 (target - f) + g'H^-1 g) / a'H^-1 a

    The end's error is of second order in the step. None as soon as the steps stop shrinking.
    """
    target, contrast, last = optimum.least + 0.5 * critical**2, contrast.reshape(theta.shape), critical**2
    for _ in range(_MOST_QUICK_STEPS):
        point = optimum.objective.at(theta, curved=True)
        if point.metric is None:
            return None
        back, out = point.metric.solve(point.gradient), point.metric.solve(contrast)
        room, variance = 2 * (target - point.value) + np.vdot(point.gradient, back), np.vdot(contrast, out)
        if not (room > 0 and variance > 0):
            return None
        length = math.sqrt(room / variance)
        step = length * out - back
        size = abs(float(np.vdot(step, length * contrast - point.gradient)))  # step'H step
        if not size < 0.5 * last:
            return None
        theta = theta + step
        if size * math.sqrt(size / last) < _CLOSE:
            return theta
        last = size
    return None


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
        found = _minimum(optimum, objective, metric, start, 1e-13 * max(optimum.unit, 1.0))
        guess = math.nan
        if found is None:
            distance = 0.5 * (near + distance)
            continue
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
