"""A path over a wide sparse matrix, where even the terms that enter are too many for a Hessian.

Each class in turn takes a proximal Newton step, which coordinate descent finds from the stored entries alone.
"""

import math

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.rows import gather
from separatrix.logistic.compiled import compiled
from separatrix.logistic.lasso.kernels import row_terms
from separatrix.logistic.lasso.terms import Standardised

_MOST_ROUNDS = 2_000  # for one penalty
_MOST_SWEEPS = 100  # for one step


class Coordinates:
    def __init__(self, terms: Standardised) -> None:
        from scipy.sparse import csc_array, hstack

        self._terms, self.short = terms, 0
        block, self._mean = terms.near(gather(terms.rows))
        assert block.sparse is not None
        self._columns = block.sparse.values.tocsc()
        if len(block.sparse.dense_at):
            order = np.concatenate([block.sparse.at, block.sparse.dense_at]).argsort()
            self._columns = hstack([self._columns, csc_array(block.dense)], "csc")[:, order]
        self._classes, self._weights, offset = terms.row_values(block)
        self._theta = terms.null_theta()
        self._scores = self._theta[:, :1] + offset
        self.null_slope = self._settle(1e200, 1e-11)

    def advance(self, penalties: Floats, tolerances: Floats) -> Floats:
        """The solutions at the next penalties, of shape (L, K, q)."""
        thetas = np.empty((len(penalties), *self._theta.shape))
        for theta, penalty, tolerance in zip(thetas, penalties, tolerances, strict=True):
            self._settle(penalty, tolerance)
            theta[:] = self._theta
        return thetas

    def _settle(self, penalty: float, tolerance: float) -> Floats:
        """Go on until no optimality condition is missed by more than the tolerance, and give the gradient."""
        factors, theta = penalty * self._terms.factors, self._theta
        for _ in range(_MOST_ROUNDS):
            residuals = self._row_terms(self._scores)[2]
            slope = self._terms.of_sums(residuals.sum(axis=1), (self._columns.T @ residuals.T).T, self._mean)
            if (error := self._terms.violation(theta, slope, penalty)) <= tolerance:
                return slope
            for side in range(len(theta)):
                moving = (theta[side] != 0) | (np.abs(slope[side]) > factors[0])
                self._step(side, 1 + np.flatnonzero(moving[1:]), factors, 0.1 * error)
            self._terms.cheapen(theta)
        self.short += 1
        return slope

    def _row_terms(self, scores: Floats) -> tuple[float, Floats, Floats]:
        """The loss, the probabilities and the weighted residuals."""
        shares, residuals = scores.copy(), np.empty_like(scores)
        return row_terms(shares, self._classes, self._weights, residuals)[0], shares, residuals

    def _step(self, side: int, places: Ints, factors: Floats, tolerance: float) -> None:
        loss, shares, residuals = self._row_terms(self._scores)
        curvatures = self._weights * np.maximum(shares[side] * (1 - shares[side]), 1e-10)
        columns, inverse = self._columns[:, places - 1], self._terms.inverse[places - 1]
        (l1, l2), start = factors.take(places, axis=1), self._theta[side, places]
        entries = columns.data * np.repeat(inverse, np.diff(columns.indptr))
        pointers, rows = columns.indptr.astype(np.int64), columns.indices.astype(np.uint32)
        step = _descend(pointers, rows, entries, curvatures, residuals[side].copy(), start, l1, l2, tolerance) - start
        move = columns @ (step * inverse)
        level = -(residuals[side].sum() + curvatures @ move) / curvatures.sum()
        for length in 0.5 ** np.arange(40):
            scores, reached = self._scores.copy(), start + length * step
            scores[side] += length * (move + level)
            dearer = l1 @ (np.abs(reached) - np.abs(start)) + 0.5 * l2 @ (reached**2 - start**2)
            if self._row_terms(scores)[0] + dearer <= loss + 1e-13:
                self._scores, self._theta[side, places] = scores, reached
                self._theta[side, 0] += length * (level + (step * inverse) @ self._mean[places - 1])
                return


@compiled(fastmath={"reassoc", "contract"})
def _descend(
    pointers: Ints,
    rows: Ints,
    entries: Floats,
    curvatures: Floats,
    pull: Floats,
    start: Floats,
    l1: Floats,
    l2: Floats,
    tolerance: float,
) -> Floats:
    """The x that minimises r'd + d'Vd / 2 + l1'|x| + l2'x^2 / 2, where d = Z (x - start) + a free constant.

    Z is given by columns, and r as `pull`, which is overwritten. The constant centres each column under
    V. That is carried by the sum of `pull`, so a coordinate costs only its stored entries.
    """
    x, means, bends = start.copy(), np.zeros(len(start)), np.zeros(len(start))
    weight, total = curvatures.sum(), pull.sum()
    for j in range(len(x)):
        first = second = 0.0
        for at in range(pointers[j], pointers[j + 1]):
            first += curvatures[rows[at]] * entries[at]
            second += curvatures[rows[at]] * entries[at] ** 2
        means[j], bends[j] = first / weight, max(second - first * first / weight, 1e-14 * second + 1e-300)
    for _ in range(_MOST_SWEEPS):
        worst = 0.0
        for j in range(len(x)):
            slope = -means[j] * total
            for at in range(pointers[j], pointers[j + 1]):
                slope += pull[rows[at]] * entries[at]
            urge = bends[j] * x[j] - slope
            reached = math.copysign(max(abs(urge) - l1[j], 0.0), urge) / (bends[j] + l2[j])
            change = reached - x[j]
            if change != 0:
                for at in range(pointers[j], pointers[j + 1]):
                    pull[rows[at]] += change * curvatures[rows[at]] * entries[at]
                x[j] = reached
                total += change * weight * means[j]
                worst = max(worst, abs(change) * (bends[j] + l2[j]))
        if worst <= tolerance:
            break
    return x
