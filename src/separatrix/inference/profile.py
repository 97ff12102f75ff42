"""The objective minimised under linear constraints: likelihood-ratio statistics and profile intervals."""

import math
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.threads import threads
from separatrix.inference.optimum import Optimum
from separatrix.inference.searches import search
from separatrix.inference.series import series_of
from separatrix.inference.trials import Evaluate, evaluator
from separatrix.inference.valleys import Valleys, like_walds
from separatrix.logistic.firth import Information
from separatrix.logistic.minimise import Metric, Objective, Point, descend, newton

_MOST_CELLS = 1 << 22  # in the Hessians of the searches that go in step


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
    """From the information at the optimum, which serves nearby points at no cost."""
    return _Projected(Information(optimum.information.root), constraints, optimum.information.solve(constraints))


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
    if not like_walds(2 * (start.value - optimum.least), wald):
        zero = objective.at(np.zeros_like(optimum.theta))
        starts = [start, zero] if optimum.firth else [start if start.value < zero.value else zero]
    values = [found.value for point in starts if (found := _minimum(optimum, objective, metric, point, close))]
    return float(_checked(optimum, 2 * (np.array(min(values, default=math.nan)) - optimum.least)))


def profiles(optimum: Optimum, contrasts: Floats, critical: float, tested: bool) -> Floats:
    """For each row a of `contrasts`, the two values of a'theta at which twice the objective's least rise is
    critical^2, and if `tested` the `ratio_statistic` of a'theta = 0. Of shape (3, m), with NaN where not found.
    """
    errors = np.linalg.norm(contrasts @ optimum.information.root.T, axis=1)
    units = contrasts / errors[:, None]
    evaluate, groups = evaluator(optimum), math.ceil(3 * len(units) * optimum.theta.size**2 / _MOST_CELLS)
    with threads:
        parts = np.array_split(units, min(groups, len(units)))
        lower, upper, *statistics = np.hstack([_in_step(optimum, evaluate, part, critical, tested) for part in parts])
    statistic = _checked(optimum, statistics[0]) if tested else np.full(len(units), np.nan)
    return np.array([-lower * errors, upper * errors, statistic])


def _in_step(optimum: Optimum, evaluate: Evaluate, units: Floats, critical: float, tested: bool) -> Floats:
    """The greatest -a'theta, the greatest a'theta and any test, for contrasts with standard errors of 1."""
    series = series_of(optimum, units)
    reaches = [series.end(-critical), series.end(critical), -units @ optimum.bottom][: 2 + tested]
    starts = optimum.bottom + np.concatenate([*map(series.move, reaches)])
    contrasts = np.concatenate([-units, units, units][: 2 + tested])
    is_end = np.arange(len(contrasts)) < 2 * len(units)
    found = search(optimum, evaluate, contrasts, is_end, critical, starts, near=True)
    results = Valleys(optimum, evaluate, contrasts, is_end, critical).best(found) if optimum.firth else found.result
    return results.reshape(-1, len(units))


def _checked(optimum: Optimum, statistics: Floats) -> Floats:
    """NaN where a search found a better optimum than the fit's."""
    return np.where(statistics > -1e-6 * optimum.unit, np.maximum(statistics, 0.0), np.nan)
