"""Searches along many profiles in step, so that they share each NumPy call.

Each has a contrast a, scaled to a standard error of 1, and follows Venzon and Moolgavkar: solve the local quadratic
model, whose Hessian is B, and repeat. With f the objective's rise above its minimum, and g its gradient,

    path   u = B^-1 a / a'B^-1 a        the cheapest move of a'theta by 1
    back   v = B^-1 g - (u'g) B^-1 a    the way down to the valley's floor, at the same a'theta
    model  f - g'v / 2 + t u'g + t^2 / (2 a'B^-1 a)   after the step t u - v

For an interval's end, t brings the model to critical^2 / 2. For a test, t brings a'theta to 0. Either result's error
is of second order in the step. B is the information. Where few rows determine a term, the curvature of Firth's
penalty rivals that, and L-BFGS learns it.
"""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.inference.optimum import Optimum
from separatrix.inference.trials import Evaluate, Trials

_CLOSE = 1e-7  # standard errors, from an end or from the root of a test's statistic
_MEMORY = 10
_UNSETTLED = 0.1  # g'v, above which a search first goes down to its floor, so that it keeps to one valley
_SHORTEST = 1e-12  # share of a step

Rowwise = TypeVar("Rowwise", bound="_Step | _Memory | _Searches")


@dataclass(frozen=True, slots=True, eq=False)
class Found:
    result: Floats  # a'theta at an end, or twice the rise for a test; NaN where the search failed
    rough: Mask  # whether the information was a poor model of the objective on the way
    passed: Floats  # the points that any search passed, shape (N, P)
    rises: Floats  # f at each


@dataclass(slots=True, eq=False)
class _Step:
    """From each search's last good point."""

    theta: Floats
    rise: Floats
    gradient: Floats
    move: Floats
    size: Floats  # move'B move


@dataclass(slots=True, eq=False)
class _Memory:
    """L-BFGS without its loops: B^-1 = (I - W'Y) H^-1 (I - Y'W) + W'DW, with a row for each remembered step s."""

    moves: Floats  # W, shape (m, memory, P): s / s'y, as later steps have corrected it
    changes: Floats  # Y: the gradient's change y
    curvatures: Floats  # the diagonal of D, s'y, shape (m, memory)

    def learn(self, slot: int, which: Ints, move: Floats, change: Floats) -> None:
        curvature = _dots(move, change)
        scaled, moves = move / curvature[:, None], self.moves[which]
        moves -= (moves @ change[:, :, None]) * scaled[:, None]
        moves[:, slot], self.changes[which, slot], self.curvatures[which, slot] = scaled, change, curvature
        self.moves[which] = moves

    def solve(self, vectors: Floats, inverse: Floats) -> Floats:
        """For vectors of shape (m, k, P)."""
        shares = vectors @ self.moves.mT
        solved: Floats = (vectors - shares @ self.changes) @ inverse
        solved += (shares * self.curvatures[:, None] - solved @ self.changes.mT) @ self.moves
        return solved


@dataclass(slots=True, eq=False)
class _Searches:
    """Those that are still going."""

    place: Ints
    contrast: Floats
    is_end: Mask
    rough: Mask
    share: Floats  # of its step, that each is to try


def search(
    optimum: Optimum,
    evaluate: Evaluate,
    contrasts: Floats,
    is_end: Mask,
    critical: float,
    starts: Floats,
    near: bool,
    rounds: int = 500,
) -> Found:
    """`contrasts` and `starts` have shape (m, P). Starts that are `near` the optimum are approached from it."""
    count, size = contrasts.shape
    live = _Searches(np.arange(count), contrasts, is_end, np.full(count, not near), np.ones(count))
    step = _first_step(optimum, contrasts, starts, near)
    memory = _Memory(np.zeros((count, _MEMORY, size)), np.zeros((count, _MEMORY, size)), np.zeros((count, _MEMORY)))
    results, rough, passed, rises = np.full(count, np.nan), np.ones(count, dtype=bool), [], []
    with np.errstate(all="ignore"):
        for turn in range(rounds):
            move, expected = live.share[:, None] * step.move, live.share**2 * step.size
            trials = evaluate(theta := step.theta + move)
            # Armijo's rule for f - lambda a'theta, whose slope along the step is -step'B step.
            bend = trials.value - optimum.least - step.rise - _dots(step.gradient, move)
            good = bend <= (1 - 1e-4) * live.share * step.size + 1e-11 * abs(optimum.least)
            if optimum.firth:
                curvature = _dots(move, change := trials.gradient - step.gradient)
                live.rough |= ~good | (np.abs(curvature - expected) > 0.3 * expected) | (turn >= 3)
                taught = np.flatnonzero(good & live.rough & (curvature > 1e-3 * expected))
                memory.learn(turn % _MEMORY, taught, move[taught], change[taught])
            onward, result, allowed = _next_step(optimum, live, memory, theta, trials, critical)
            error = onward.size * np.where(live.rough, 3.0, np.sqrt(np.minimum(onward.size / step.size, 1.0)))
            done = good & (error < allowed)
            results[live.place[done]], rough[live.place[done]] = result[done], live.rough[done]
            passed.append(theta[good])
            rises.append(onward.rise[good])
            shorter = np.minimum(np.fmax(0.5 * expected / bend, 0.1 * live.share), 0.5 * live.share)
            live.share, step = np.where(good, 1.0, shorter), _either(good, onward, step)
            if not (going := ~done & (live.share > _SHORTEST) & np.isfinite(step.size)).all():
                if not going.any():
                    break
                live, step, memory = _only(going, live), _only(going, step), _only(going, memory)
    return Found(results, rough, np.concatenate(passed), np.concatenate(rises))


def _first_step(optimum: Optimum, contrasts: Floats, starts: Floats, near: bool) -> _Step:
    """A far start is reached by a step of nothing, from a rise that any finite one beats."""
    count, still = len(starts), np.zeros_like(starts)
    if not near:
        return _Step(starts, np.full(count, np.inf), still, still, np.zeros(count))
    move = starts - optimum.bottom
    return _Step(still + optimum.bottom, np.zeros(count), still, move, _dots(contrasts, move) ** 2 + 1e-6)


def _next_step(
    optimum: Optimum, live: _Searches, memory: _Memory, theta: Floats, trials: Trials, critical: float
) -> tuple[_Step, Floats, Floats]:
    """Also the result that the model gives, and the error in f that would move that by `_CLOSE`."""
    a, gradient, rise = live.contrast, trials.gradient, trials.value - optimum.least
    down, out = memory.solve(np.stack([gradient, a], axis=1), trials.inverse).transpose(1, 0, 2)
    variance, place = _dots(a, out), _dots(a, theta)
    slope = _dots(a, down) / variance
    back = down - slope[:, None] * out
    drop = np.abs(_dots(gradient, back))  # rounding may take it just below 0
    floor = rise - 0.5 * drop
    gap, distance = 0.5 * critical**2 - floor, place - a @ optimum.bottom
    to_end = 2 * gap / (slope + np.sqrt(np.maximum(slope**2 + 2 * gap / variance, 0.0)))
    to_end = np.where(slope > 0, to_end, np.copysign(np.inf, gap))
    to_end = np.minimum(np.maximum(to_end, -0.5 * distance), np.maximum(distance, 0.5 * critical))
    length = np.where(live.rough & (drop > _UNSETTLED), 0.0, np.where(live.is_end, to_end, -place))
    statistic = 2 * (floor + length * slope) + length**2 / variance
    return (
        _Step(theta, rise, gradient, (length / variance)[:, None] * out - back, drop + length**2 / variance),
        np.where(live.is_end, place + length, statistic),
        _CLOSE * np.where(live.is_end, np.minimum(slope, 1.0), np.sqrt(np.abs(statistic) + 1e-12)),
    )


def _dots(a: Floats, b: Floats) -> Floats:
    return np.vecdot(a, b)  # type: ignore[no-any-return]


def _arrays(record: Any) -> list[Any]:
    return [getattr(record, field.name) for field in fields(record)]


def _only(rows: Mask, record: Rowwise) -> Rowwise:
    return type(record)(*(array[rows] for array in _arrays(record)))


def _either(choice: Mask, first: _Step, second: _Step) -> _Step:
    if choice.all():
        return first
    return _Step(*(np.where(choice, a.T, b.T).T for a, b in zip(_arrays(first), _arrays(second), strict=True)))
