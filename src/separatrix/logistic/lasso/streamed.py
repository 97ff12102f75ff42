"""A path over many rows, read where they lie: each pass serves several penalties in one product.

The passes give exact gradients. Steps come from one Hessian, which is rescaled to each penalty's mean
curvature, corrected by BFGS, and taken anew only when progress is slow.
"""

import operator
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.rows import cut
from separatrix.findings import DataError
from separatrix.logistic.lasso.kernels import MOST_STEPS, quadratic_step, row_terms
from separatrix.logistic.lasso.terms import Standardised
from separatrix.logistic.likelihood import joined_hessian, pairs

_SPAN = 4.7  # the ratio of the penalties that are solved together
_KNOT = 1.25  # and of those among them that are solved first, to interpolate the rest from
_ALL_PARAMETERS = 400  # up to here the Hessian covers every term from the start
_MOST_PARAMETERS = 10_000


@dataclass(frozen=True, slots=True, eq=False)
class _Point:
    theta: Floats  # shape (K, q)
    slope: Floats
    loss: float  # infinite where the point is only a guess
    spread: float  # the mean curvature


class Streamed:
    def __init__(self, terms: Standardised) -> None:
        self._terms, self.short = terms, 0
        self._count = 0  # of the rows of the Cholesky factor
        self._places: Ints = np.zeros(0, dtype=np.intp)  # of the Hessian's terms, among the q
        (self._last,) = self._evaluate([terms.null_theta()])
        (self._last,) = self._settle(np.full(1, 1e200), np.full(1, 1e-11), [self._last])
        self.null_slope = self._last.slope
        self._knots = [(float(terms.urges(self.null_slope).max(initial=1e-300)), self._last)]

    def advance(self, penalties: Floats, tolerances: Floats) -> Floats:
        """The solutions at the next penalties, of shape (L, K, q)."""
        solved: dict[int, _Point] = {}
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

    def _between(self, penalty: float) -> _Point:
        """Interpolate coefficients and gradient alike, which is exact for a quadratic loss, whatever terms enter."""
        penalty = min(penalty, self._knots[0][0])
        near = sorted(self._knots, key=lambda knot: abs(np.log(knot[0] / penalty)))[:4]
        shares = [np.prod([(penalty - b) / (a - b) for b, _ in near if b != a]) for a, _ in near]
        theta = np.tensordot(shares, [point.theta for _, point in near], 1)
        slope = np.tensordot(shares, [point.slope for _, point in near], 1)
        return _Point(theta, slope, np.inf, float(np.dot(shares, [point.spread for _, point in near]).clip(1e-300)))

    @np.errstate(over="ignore", invalid="ignore")  # a wild step is refused by its value
    def _settle(self, penalties: Floats, tolerances: Floats, starts: list[_Point]) -> list[_Point]:
        points, lengths, slow = list(starts), np.ones(len(starts)), 0
        errors = np.array([self._error(point, penalty) for point, penalty in zip(points, penalties, strict=True)])
        for _ in range(MOST_STEPS):
            if not len(left := np.flatnonzero(errors > tolerances)):
                return points
            middle = left[len(left) // 2]
            self._cover([points[at] for at in left], penalties[left], points[middle], renew=slow >= 2)
            slow %= 2
            trials = self._evaluate([self._step(points[at], penalties[at], lengths[at]) for at in left])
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

    def _value(self, point: _Point, penalty: float) -> float:
        l1, l2 = self._terms.factors
        return point.loss + penalty * float((l1 * np.abs(point.theta) + 0.5 * l2 * point.theta**2).sum())

    def _error(self, point: _Point, penalty: float) -> float:
        """The largest violation of the optimality conditions."""
        return self._terms.violation(point.theta, point.slope, penalty) if point.loss < np.inf else np.inf

    def _step(self, point: _Point, penalty: float, length: float) -> Floats:
        scale, sides = length * self._spread / point.spread, len(point.theta)
        l1, l2 = np.tile(scale * penalty * self._terms.factors.take(self._places, axis=1), sides)
        x, slope = self._flat(point.theta), scale * self._flat(point.slope)
        count = 0 if l2.any() else self._count
        self._count = quadratic_step(self._hessian, self._lower, self._order, count, x, slope, l1, l2)
        theta = np.zeros_like(point.theta)
        theta[:, self._places] = x.reshape(sides, -1)
        return theta

    def _flat(self, values: Floats) -> Floats:
        return values.take(self._places, axis=1).ravel()

    def _learn(self, before: _Point, after: _Point) -> None:
        """The BFGS update."""
        move = self._flat(after.theta - before.theta)
        change = self._flat(after.slope - before.slope) * (2 * self._spread / (before.spread + after.spread))
        expected = self._hessian @ move
        if move @ change > 0.05 * (move @ expected) > 1e-22:
            self._hessian += np.outer(change, change / (move @ change))
            self._hessian -= np.outer(expected, expected / (move @ expected))
            self._count = 0

    def _cover(self, points: list[_Point], penalties: Floats, at: _Point, renew: bool) -> None:
        """See that the Hessian covers the terms that are not zero, and the keenest of those that want to move."""
        urges = (self._terms.urges(np.array([point.slope for point in points])) / penalties[:, None]).max(axis=0)
        used = np.any([point.theta[:, 1:].any(axis=0) for point in points], axis=0)
        wanted = np.append(0, 1 + np.flatnonzero(used | (urges > 1)))
        if not renew and np.isin(wanted, self._places).all():
            return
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
        self._hessian, self._spread = self._curvature(at.theta), at.spread
        self._lower, self._order, self._count = np.empty((size, size)), np.empty(size, dtype=np.int64), 0

    def _row_terms(self, block: Block, mean: Floats, thetas: Floats) -> tuple[Floats, Floats, Floats]:
        """Probabilities and weighted residuals, of shape (L K, n), and each theta's loss and curvature."""
        coef = thetas.reshape(-1, 1 + len(mean))[:, 1:] * self._terms.inverse
        classes, weights, _ = self._terms.row_values(block)
        scores = np.ascontiguousarray(block.log_odds(coef))
        scores += (thetas[..., 0].ravel() - coef @ mean)[:, None]
        residuals, shape = np.empty_like(scores), (*thetas.shape[:2], -1)
        each = zip(scores.reshape(shape), residuals.reshape(shape), strict=True)
        return scores, residuals, np.array([row_terms(some, classes, weights, out) for some, out in each])

    def _evaluate(self, thetas: list[Floats]) -> list[_Point]:
        terms, stacked = self._terms, np.array(thetas)

        def sums(block: Block) -> tuple[Floats, Floats]:
            block, mean = terms.near(block)
            slopes, totals = np.zeros(stacked.shape), np.zeros((len(stacked), 2))
            for piece in cut(block, 4 * len(stacked) * terms.sides):
                _, residuals, some = self._row_terms(piece, mean, stacked)
                slopes += terms.of_sums(residuals.sum(axis=1), piece.sums(residuals), mean).reshape(stacked.shape)
                totals += some
            return slopes, totals

        slopes, totals = terms.rows.fold(sums, lambda a, b: (a[0] + b[0], a[1] + b[1]))
        return [_Point(theta, slope, *total) for theta, slope, total in zip(thetas, slopes, totals, strict=True)]

    def _curvature(self, theta: Floats) -> Floats:
        """sum_i w_i (diag(p_i) - p_i p_i') kron z_i z_i', over the covered terms."""
        terms, chosen, size = self._terms, self._places[1:] - 1, len(self._places)
        first, second = pairs(terms.sides)

        def grams(block: Block) -> Floats:
            block, mean = terms.near(block)
            shares = self._row_terms(block, mean, theta[None])[0]
            weights = terms.row_values(block)[1] * shares[first] * np.abs((first == second)[:, None] - shares[second])
            block, mean = block.select(chosen), mean[chosen]
            totals, sums, grams = weights.sum(axis=1), block.sums(weights), np.empty((len(weights), size, size))
            centred = sums - totals[:, None] * mean
            grams[:, 0] = grams[:, :, 0] = np.column_stack([totals, centred])
            grams[:, 1:, 1:] = block.grams(weights) - sums[:, :, None] * mean - mean[:, None] * centred[:, None]
            return grams

        inverse = np.append(1.0, terms.inverse[chosen])
        return joined_hessian(terms.rows.fold(grams, operator.iadd) * inverse * inverse[:, None], terms.sides)
