"""Fits of one set of rows under one quadratic penalty after another.

The likelihood does not depend on the penalty, so its value, gradient and curvature carry over from fit to fit.
The first step of each then costs no pass over the rows, and L-BFGS makes up for the curvature's age.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.logistic.minimise import Cholesky, Point, Stop, descend
from separatrix.logistic.penalised import ByClass, Penalised, approach, class_curvatures
from separatrix.logistic.problem import Problem

_MOST_WHOLE = 120  # parameters: past this, many classes take their curvature class by class
_MOST_BY_CLASS = 250  # terms
_FIRST_STEPS = 4  # from a start, whose curvature may be far from the optimum's
_LIFE, _LIFE_BY_CLASS = 6, 16  # the passes that one curvature serves
_ROUNDS = 8
_RECALLED = 4  # fits
_SETTLED = 2  # passes: a curvature that has served no more is as good as new


def by_class(problem: Problem) -> bool:
    """Whether L-BFGS from `ByClass` is quicker than Newton's method. Where rows are sampled, passes are what cost."""
    later, width = problem.shape
    square = problem.gram.ndim == 2 and width <= _MOST_BY_CLASS
    return square and later > 1 and later * width > _MOST_WHOLE and problem.few_rows


class Follower:
    """`theta` is the latest fit, and before the first the start."""

    def __init__(self, problem: Problem, start: Floats | None = None) -> None:
        self._problem, self._by_class = problem, by_class(problem)
        self.restart(problem.null_theta() if start is None else start)
        self._cold = start is None and problem.gram.ndim == 2 and problem.patience > 1  # else Hessians are cheap

    def restart(self, theta: Floats) -> None:
        self.theta, self._cold = theta, False
        self._past: deque[Point] = deque(maxlen=_RECALLED if self._by_class else 1)  # the likelihood at recent fits
        self._curvature: Floats | None = None
        self._age = 0  # passes since that was taken

    def solve(self, strengths: Floats, tolerance: float) -> Stop:
        """Go on until L-BFGS's estimate of g'H^-1 g is within the tolerance, or for a few rounds at most."""
        objective = Penalised(strengths, None, self._problem.everything)
        life = _LIFE_BY_CLASS if self._by_class else _LIFE
        first = life if self._past or self._cold else _FIRST_STEPS
        if self._cold:
            self.restart(approach(self._problem, strengths, life).theta)
        point = self._guess(objective) if self._past else objective.at(self.theta)
        for turn in range(_ROUNDS):
            steps = life * (1 + turn) if turn else first
            metric = self._metric(objective, point.theta, renew=turn > 0 or self._age >= life)
            stop = descend(objective, point, metric, tolerance * self._problem.unit, steps, self._grow_older)
            point = stop.point
            if stop.converged:
                break
        self._past.append(objective.added(point, -1.0))
        self.theta = stop.theta
        return stop

    def metric(self, objective: Penalised) -> Cholesky | ByClass:
        """The objective's Hessian at the latest fit, or nearly."""
        return self._metric(objective, self.theta, renew=self._age > _SETTLED)

    def _metric(self, objective: Penalised, theta: Floats, renew: bool) -> Cholesky | ByClass:
        if renew or self._curvature is None:
            pilot, self._age = self._problem.pilot, 0
            self._curvature = class_curvatures(pilot, theta) if self._by_class else pilot.sums(theta, curved=True)[2]
        assert self._curvature is not None
        return objective.metric(self._curvature.copy())

    def _grow_older(self, point: Point, estimates: Sequence[float]) -> bool:
        self._age += 1
        return False

    def _guess(self, objective: Penalised) -> Point:
        """The last fit, or a Newton step from it in the span of the recent ones, whose gradients give the curvature.

        That follows classes that move together, which `ByClass` is slow to learn.
        """
        *earlier, last = map(objective.added, self._past)
        if not earlier:
            return last
        moves = np.array([(point.theta - last.theta).ravel() for point in earlier])
        changes = np.array([(point.gradient - last.gradient).ravel() for point in earlier])
        shares = np.linalg.lstsq(moves @ changes.T, moves @ last.gradient.ravel(), 1e-8)[0]
        guess = objective.at(last.theta - (shares @ moves).reshape(last.theta.shape))
        return guess if guess.value < last.value else last
