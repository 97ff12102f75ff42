"""A path over many rows, read where they lie: each pass serves several penalties in one product.

The passes give exact gradients. Steps come from one Hessian, which is rescaled to each penalty's mean
curvature, corrected by BFGS, and taken anew only when progress is slow.
"""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.rows import HeldRows, Rows
from separatrix.findings import DataError
from separatrix.logistic.lasso.kernels import LEAST_PIVOT, MANY, MOST_STEPS, quadratic_step
from separatrix.logistic.lasso.passes import Solution, curvatures, evaluate
from separatrix.logistic.lasso.terms import Standardised
from separatrix.logistic.likelihood import joined_hessian, pairs
from separatrix.logistic.sample import by_length, draw, sample_size

_SPAN = 4.7  # the ratio of the penalties that are solved together
_KNOT = 1.25  # and of those among them that are solved first, to interpolate the rest from
_FEW_CHANGES = 24
_ALL_PARAMETERS = 400  # up to here the Hessian covers every term from the start
_MOST_PARAMETERS = 10_000


class Quadratic:
    """A Hessian, with the Cholesky factor of its part for the coefficients that were last in use."""

    def __init__(self, hessian: Floats) -> None:
        self.hessian = hessian
        self._lower, self._order, self._count = np.empty(hessian.shape), np.empty(len(hessian), dtype=np.int64), 0

    def step(self, x: Floats, slope: Floats, l1: Floats, l2: Floats) -> None:
        """Move x as `quadratic_step` does."""
        self._count = 0 if l2.any() else self._count
        if len(x) >= MANY:
            self._refactor(np.append(np.flatnonzero(x), np.flatnonzero((x == 0) & (np.abs(slope) > l1))), l2)
        self._count = quadratic_step(self.hessian, self._lower, self._order, self._count, x, slope, l1, l2)

    def learn(self, move: Floats, change: Floats) -> None:
        """The BFGS update."""
        expected = self.hessian @ move
        if move @ change > 0.05 * (move @ expected) > 1e-22:
            both = np.array([change, expected])
            self.hessian += both.T @ (both / [[move @ change], [-(move @ expected)]])
            self._count = 0

    def _refactor(self, order: Ints, ridge: Floats) -> None:
        """Where many rows of the factor would change, LAPACK is quicker to make it anew."""
        if len(np.setxor1d(order, self._order[: self._count], assume_unique=True)) < _FEW_CHANGES:
            return
        matrix = self.hessian[order].take(order, axis=1)
        np.fill_diagonal(matrix, (matrix.diagonal() + ridge[order]) * (1 + LEAST_PIVOT))
        upper, failed = dpotrf(matrix.T, overwrite_a=1, clean=0)
        if not failed:
            self._count = count = len(order)
            self._lower[:count, :count], self._order[:count] = upper.T, order


class Streamed:
    def __init__(self, terms: Standardised) -> None:
        self._terms, self.short = terms, 0
        self._parts: list[Quadratic] = []
        self._spread = 0.0  # the mean curvature where those were taken
        self._places: Ints = np.zeros(0, dtype=np.intp)  # of the Hessian's terms, among the q
        (self._last,) = evaluate(self._terms, [terms.null_theta()])
        (self._last,) = self._settle(np.full(1, 1e200), np.full(1, 1e-11), [self._last])
        self.null_slope = self._last.slope
        self._knots = [(float(terms.urges(self.null_slope).max(initial=1e-300)), self._last)]

    def advance(self, penalties: Floats, tolerances: Floats) -> Floats:
        """The solutions at the next penalties, of shape (L, K, q)."""
        solved: dict[int, Solution] = {}
        while (first := len(solved)) < len(penalties):
            reached = min(penalties[first], self._knots[-1][0])
            last = first + int((penalties[first:] >= reached / _SPAN).sum()) - 1
            knots = [last]
            for place in range(last - 1, first - 1, -1):
                if _KNOT * penalties[knots[0]] <= penalties[place] <= self._knots[-1][0] / _KNOT**0.5:
                    knots.insert(0, place)
            points = self._settle(penalties[knots], tolerances[knots], [self._last] * len(knots))
            solved.update(zip(knots, points, strict=True))
            fresh = [(float(penalties[at]), solved[at]) for at in knots if penalties[at] < self._knots[-1][0]]
            self._last, self._knots = points[-1], self._knots[-2:] + fresh
            if rest := [place for place in range(first, last) if place not in solved]:
                guesses = [self._between(penalties[place]) for place in rest]
                solved.update(zip(rest, self._settle(penalties[rest], tolerances[rest], guesses), strict=True))
        return np.array([solved[place].theta for place in range(len(penalties))])

    def _between(self, penalty: float) -> Solution:
        """Interpolate coefficients and gradient alike, which is exact for a quadratic loss, whatever terms enter."""
        penalty = min(penalty, self._knots[0][0])
        near = sorted(self._knots, key=lambda knot: abs(np.log(knot[0] / penalty)))[:4]
        shares = [np.prod([(penalty - b) / (a - b) for b, _ in near if b != a]) for a, _ in near]
        theta = np.tensordot(shares, [point.theta for _, point in near], 1)
        slope = np.tensordot(shares, [point.slope for _, point in near], 1)
        return Solution(theta, slope, np.inf, float(np.dot(shares, [point.spread for _, point in near]).clip(1e-300)))

    @np.errstate(over="ignore", invalid="ignore")  # a wild step is refused by its value
    def _settle(self, penalties: Floats, tolerances: Floats, starts: list[Solution]) -> list[Solution]:
        points, lengths, slow = list(starts), np.ones(len(starts)), 0
        errors = np.array([self._error(point, penalty) for point, penalty in zip(points, penalties, strict=True)])
        for _ in range(MOST_STEPS):
            if not len(left := np.flatnonzero(errors > tolerances)):
                return points
            middle = left[len(left) // 2]
            self._cover([points[at] for at in left], penalties[left], points[middle], renew=slow >= 2)
            slow %= 2
            trials = evaluate(self._terms, [self._step(points[at], penalties[at], lengths[at]) for at in left])
            for at, trial in zip(left, trials, strict=True):
                error = self._error(trial, penalties[at])
                if at == middle and points[at].loss < np.inf:
                    slow += not error < 0.5 * errors[at]
                    self._learn(points[at], trial)
                if self._value(trial, penalties[at]) <= self._value(points[at], penalties[at]) + 1e-13:
                    points[at], errors[at], lengths[at] = trial, error, min(1.0, 2 * lengths[at])
                else:
                    lengths[at] /= 4
        self.short += int((errors > tolerances).sum())
        return points

    def _value(self, point: Solution, penalty: float) -> float:
        l1, l2 = self._terms.factors
        return point.loss + penalty * float((l1 * np.abs(point.theta) + 0.5 * l2 * point.theta**2).sum())

    def _error(self, point: Solution, penalty: float) -> float:
        """The largest violation of the optimality conditions."""
        return self._terms.violation(point.theta, point.slope, penalty) if point.loss < np.inf else np.inf

    def _step(self, point: Solution, penalty: float, length: float) -> Floats:
        scale, runs = length * self._spread / point.spread, len(self._parts)
        factors = scale * penalty * self._terms.factors.take(self._places, axis=1)
        l1, l2 = np.tile(factors, len(point.theta) // runs)
        x, slopes = self._flat(point.theta).reshape(runs, -1), scale * self._flat(point.slope).reshape(runs, -1)
        for part, own, slope in zip(self._parts, x, slopes, strict=True):
            part.step(own, slope, l1, l2)
        theta = np.zeros_like(point.theta)
        theta[:, self._places] = x.reshape(len(theta), -1)
        return theta

    def _flat(self, values: Floats) -> Floats:
        return values.take(self._places, axis=1).ravel()

    def _learn(self, before: Solution, after: Solution) -> None:
        change = self._flat(after.slope - before.slope) * (2 * self._spread / (before.spread + after.spread))
        self._parts[0].learn(self._flat(after.theta - before.theta), change)

    def _cover(self, points: list[Solution], penalties: Floats, at: Solution, renew: bool) -> bool:
        """See that the Hessian covers the terms that are not zero, and the keenest of those that want to move.

        Gives whether it was taken anew.
        """
        urges = (self._terms.urges(np.array([point.slope for point in points])) / penalties[:, None]).max(axis=0)
        used = np.any([point.theta[:, 1:].any(axis=0) for point in points], axis=0)
        wanted = np.append(0, 1 + np.flatnonzero(used | (urges > 1)))
        if not renew and np.isin(wanted, self._places).all():
            return False
        if len(wanted) > 1 and at.theta.size <= _ALL_PARAMETERS:
            used[:] = True
        keenest = np.argsort(np.where(used, 0.0, -urges))[: _ALL_PARAMETERS + used.sum()]
        used[keenest[urges[keenest] > 0.7]] = True
        self._places = np.append(0, 1 + np.flatnonzero(used))
        if (size := len(self._places) * len(at.theta)) > _MOST_PARAMETERS:
            raise DataError(
                f"At a penalty of {penalties[-1]:.3g} the fit involves {size:,} coefficients, and one with an L1 part "
                f"takes up to {_MOST_PARAMETERS:,}. Set a larger penalty, or l1_ratio=0 for ridge."
            )
        self._parts, self._spread = [*map(Quadratic, self._hessians(at.theta, renew))], at.spread
        return True

    def _hessians(self, theta: Floats, renewed: bool) -> Floats:
        """One for each equal run of classes, over the covered terms. That of two classes costs only a few passes."""
        rows = self._terms.rows if renewed or len(theta) == 1 else self._guides
        grams = curvatures(self._terms, rows, self._places, theta, *pairs(len(theta)))
        return joined_hessian(grams, len(theta))[None]

    @cached_property
    def _guides(self) -> Rows:
        """A sample, for a Hessian that only guides the steps. It favours long rows, and so holds every rare level."""
        rows, mean, inverse = self._terms.rows, self._terms.mean, self._terms.inverse
        if (size := sample_size(rows)) is None:
            return rows
        boost = by_length(Basis(np.arange(len(mean)), mean), np.append(0.0, np.square(inverse) / len(mean)))
        return HeldRows(rows.layout, rows.class_weights, draw(rows, size, boost).blocks)
