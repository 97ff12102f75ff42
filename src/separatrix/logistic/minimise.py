"""Minimising a smooth objective: Newton steps, with L-BFGS steps between them where a Hessian is dear."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg.blas import daxpy
from scipy.linalg.lapack import dpotrf, dpotrs

from separatrix.blocks.block import Floats

_MEMORY = 20
_SHORT_MEMORY, _MANY_PARAMETERS = 6, 20_000  # past so many, longer memory costs more than the passes that it saves
_MOST_BACKTRACKS = 30


class Metric(Protocol):
    """A positive definite stand-in for the Hessian."""

    def solve(self, gradient: Floats) -> Floats: ...


class Cholesky:
    """A symmetric matrix, factorised. If it is not positive definite, its diagonal is raised until it is."""

    __slots__ = ("exact", "lower", "matrix")

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self.lower, failed = dpotrf(matrix.T, lower=1)
        self.exact = not failed
        nudge = 1e-14
        while failed and nudge < 1e3:
            diagonal = np.maximum(matrix.diagonal(), 1e-300)
            self.lower, failed = dpotrf(matrix + np.diag(nudge * diagonal), lower=1)
            nudge *= 100

    def solve(self, gradient: Floats) -> Floats:
        return dpotrs(self.lower, gradient.ravel(), lower=1)[0].reshape(gradient.shape)  # type: ignore[no-any-return]

    def log_det(self) -> float:
        return 2.0 * float(np.log(self.lower.diagonal()).sum())


@dataclass(slots=True, eq=False)
class Point:
    theta: Floats
    value: float
    gradient: Floats
    metric: Metric | None = None


class Objective(Protocol):
    def at(self, theta: Floats, curved: bool = False) -> Point:
        """The value and gradient, and if `curved` the metric too."""


@dataclass(slots=True, eq=False)
class Stop:
    """Where a search ended, and the step that it would have taken next."""

    point: Point
    step: Floats
    converged: bool

    @property
    def theta(self) -> Floats:
        """The best guess at the optimum: the last step costs nothing."""
        return self.point.theta - self.step if self.converged else self.point.theta


def newton(objective: Objective, point: Point, tolerance: float, patience: int, rounds: int) -> Stop:
    """Go on until g'H^-1 g < tolerance, with H at the point itself. Each H serves `patience` steps.

    sqrt(g'H^-1 g) is the distance to the optimum in standard errors. With patience 1 this is damped Newton.
    """
    for remaining in range(rounds, -1, -1):
        if point.metric is None:
            point = objective.at(point.theta, curved=True)
        assert point.metric is not None
        step = point.metric.solve(point.gradient)
        decrement = float(np.vdot(point.gradient, step))
        if decrement < tolerance or remaining == 0:
            break
        if patience == 1:
            reached = line_search(objective, point, step, decrement, curved=True)
        else:
            stop = descend(objective, point, point.metric, tolerance / 4, patience, stalled)
            reached = stop.point
            if np.vdot(reached.gradient, stop.step) > 0.3 * decrement:
                patience = 1  # the curvature changes too fast for L-BFGS, as it does near outliers
        if reached is None or reached is point:
            break
        point = reached
    return Stop(point, step, decrement < tolerance)


def descend(
    objective: Objective,
    point: Point,
    metric: Metric,
    tolerance: float,
    steps: int,
    settled: Callable[[Point, Sequence[float]], bool] = lambda *_: False,
) -> Stop:
    """L-BFGS from `metric`, or from each point's own where it has one, until its estimate of g'H^-1 g is small.

    `settled` may stop it sooner, given the point and the estimates so far.
    """
    estimates, kept = [], _MEMORY if point.theta.size < _MANY_PARAMETERS else _SHORT_MEMORY
    memory: deque[tuple[Floats, Floats, float]] = deque(maxlen=kept)
    for remaining in range(steps, -1, -1):
        metric = point.metric or metric
        step = _quasi_newton_step(point.gradient, metric, memory)
        decrement = float(np.vdot(point.gradient, step))
        estimates.append(decrement)
        if decrement <= tolerance or settled(point, estimates):
            return Stop(point, step, converged=True)
        if remaining == 0:
            break
        if (reached := line_search(objective, point, step, decrement, curved=False)) is None:
            if not memory:
                break
            memory.clear()
            continue
        move, change = reached.theta - point.theta, reached.gradient - point.gradient
        if (curvature := float(np.vdot(move, change))) > 0:
            memory.append((move, change, curvature))
        else:
            memory.clear()
        point = reached
    return Stop(point, step, converged=False)


def stalled(point: Point, estimates: Sequence[float]) -> bool:
    """Whether the last two steps gained so little that a new Hessian is the quicker way."""
    return len(estimates) > 2 and estimates[-1] > 0.3 * estimates[-3]


def _quasi_newton_step(gradient: Floats, metric: Metric, memory: deque[tuple[Floats, Floats, float]]) -> Floats:
    """The two-loop recursion. `daxpy` adds in place, which matters for a sparse table's many terms."""
    shares, left = [], gradient.flatten()
    for move, change, curvature in reversed(memory):
        shares.append(np.vdot(move, left) / curvature)
        left = daxpy(change.ravel(), left, a=-shares[-1])
    step = metric.solve(left.reshape(gradient.shape)).ravel()
    for (move, change, curvature), share in zip(memory, reversed(shares), strict=True):
        step = daxpy(move.ravel(), step, a=share - np.vdot(change, step) / curvature)
    return step.reshape(gradient.shape)


def line_search(objective: Objective, point: Point, step: Floats, decrement: float, curved: bool) -> Point | None:
    """Take the whole step if the value falls enough, and otherwise less of it. None if nothing helps.

    Near the optimum the fall is lost in the value's rounding, so there the slope decides. A log loss
    grows linearly, so a wild step is cut in proportion to its rise. If that cuts it so far that
    the slope has hardly changed, bisect the logarithm of its length.
    """
    if not math.isfinite(decrement):
        return None
    length, size = 1.0, abs(point.value) + 1e-300
    best, too_short, too_long = None, 0.0, 1.0
    for _ in range(_MOST_BACKTRACKS):
        trial = objective.at(point.theta - length * step, curved and length == 1.0)
        rise, slope = trial.value - point.value, float(np.vdot(trial.gradient, step))
        if rise <= -1e-4 * length * decrement or (rise <= 1e-9 * size and slope >= -0.8 * decrement):
            if slope <= 0.9 * decrement or too_long <= 2 * length:
                return trial
            best, too_short = trial, length
        else:
            too_long = length
        if too_short > 0:
            if too_long <= 2 * too_short:
                break
            length = math.sqrt(too_short * too_long)
        elif math.isfinite(rise):
            parabola = 0.5 * length * decrement / (rise + length * decrement)
            length *= min(0.5, max(parabola, 0.1), size / max(rise, size))
        else:
            length *= 0.1
    return best
