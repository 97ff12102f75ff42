"""A path over many rows of many classes, whose whole Hessian would cost hundreds of passes.

Each class takes a proximal step under its own block of the Hessian, which allows for correlated terms.
Anderson's mixing of the recent steps allows for the classes' pull on one another.
"""

from collections import deque

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.logistic.lasso.kernels import MOST_STEPS
from separatrix.logistic.lasso.passes import Solution, curvatures, evaluate
from separatrix.logistic.lasso.streamed import Streamed

_RECALLED = 8  # steps
_LIFE = 25  # steps, after which the blocks are taken anew
_STALE = 1.5  # as they are once the mean curvature has changed by this factor


class ByClass(Streamed):
    @np.errstate(over="ignore", invalid="ignore")  # a wild step is refused by its value
    def _settle(self, penalties: Floats, tolerances: Floats, starts: list[Solution]) -> list[Solution]:
        points: list[Solution] = []
        for penalty, tolerance, start in zip(penalties, tolerances, starts, strict=True):
            if start.loss == np.inf:
                (start,) = evaluate(self._terms, [start.theta])
            start = min([start, *points[-1:]], key=lambda point: self._value(point, penalty))
            points.append(self._solve(start, penalty, tolerance))
        return points

    def _solve(self, point: Solution, penalty: float, tolerance: float) -> Solution:
        past: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=_RECALLED)  # each target, its step d, and H d
        length = 1.0
        for turn in range(1, 10 * MOST_STEPS):
            if self._error(point, penalty) <= tolerance:
                return point
            stale = not self._spread / _STALE < point.spread < self._spread * _STALE
            if self._cover([point], np.array([penalty]), point, renew=stale or turn % _LIFE == 0):
                past.clear()
            self._terms.cheapen(target := self._step(point, penalty, length))
            step = (target - point.theta).take(self._places, axis=1)
            past.append((target, step, np.array([part.hessian @ d for part, d in zip(self._parts, step, strict=True)])))
            (trial,) = evaluate(self._terms, [_mixed(past)])
            if self._value(trial, penalty) <= self._value(point, penalty) + 1e-13:
                point = trial
            else:
                if len(past) == 1:  # the step itself was too long, and not its mixing
                    length /= 2
                past.clear()
        self.short += 1
        return point

    def _hessians(self, theta: Floats, renewed: bool) -> Floats:
        classes = np.arange(len(theta))
        return curvatures(self._terms, self._guides, self._places, theta, classes, classes)


def _mixed(past: deque[tuple[Floats, Floats, Floats]]) -> Floats:
    """The mean of the targets under the weights that make the mean step shortest, with the last target's signs."""
    if len(past) == 1:
        return past[0][0]
    targets, steps, pulls = (np.array(part) for part in zip(*past, strict=True))
    steps, pulls = steps.reshape(len(past), -1), pulls.reshape(len(past), -1)
    gaps = steps[:-1] - steps[-1]
    shares = np.linalg.lstsq(gaps @ (pulls[:-1] - pulls[-1]).T, -gaps @ pulls[-1], 1e-10)[0]
    mixed: Floats = targets[-1] + np.tensordot(shares, targets[:-1] - targets[-1], 1)
    mixed[:, 1:] *= mixed[:, 1:] * targets[-1, :, 1:] > 0
    return mixed
