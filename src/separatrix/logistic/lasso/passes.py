"""What a path over many rows asks of them: gradients at several solutions in one pass, and blocks of the Hessian."""

import operator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.rows import Rows, cut
from separatrix.logistic.lasso.kernels import row_terms
from separatrix.logistic.lasso.terms import Standardised


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    theta: Floats  # shape (K, q)
    slope: Floats
    loss: float  # infinite where the point is only a guess
    spread: float  # the mean curvature


def _row_terms(terms: Standardised, block: Block, mean: Floats, thetas: Floats) -> tuple[Floats, Floats, Floats]:
    """Probabilities and weighted residuals, of shape (L K, n), and each theta's loss and curvature."""
    coef = thetas.reshape(-1, 1 + len(mean))[:, 1:] * terms.inverse
    classes, weights, _ = terms.row_values(block)
    scores = np.ascontiguousarray(block.log_odds(coef))
    scores += (thetas[..., 0].ravel() - coef @ mean)[:, None]
    residuals, shape = np.empty_like(scores), (*thetas.shape[:2], -1)
    each = zip(scores.reshape(shape), residuals.reshape(shape), strict=True)
    return scores, residuals, np.array([row_terms(some, classes, weights, out) for some, out in each])


def evaluate(terms: Standardised, thetas: list[Floats]) -> list[Solution]:
    stacked = np.array(thetas)

    def sums(block: Block) -> tuple[Floats, Floats]:
        block, mean = terms.near(block)
        slopes, totals = np.zeros(stacked.shape), np.zeros((len(stacked), 2))
        for piece in cut(block, 2 * len(stacked) * terms.sides):
            _, residuals, some = _row_terms(terms, piece, mean, stacked)
            slopes += terms.of_sums(residuals.sum(axis=1), piece.sums(residuals), mean).reshape(stacked.shape)
            totals += some
        return slopes, totals

    slopes, totals = terms.rows.fold(sums, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    return [Solution(theta, slope, *total) for theta, slope, total in zip(thetas, slopes, totals, strict=True)]


def curvatures(terms: Standardised, rows: Rows, places: Ints, theta: Floats, first: Ints, second: Ints) -> Floats:
    """sum_i w_i |diag(p_i) - p_i p_i'|_kl z_i z_i' over some of the q terms, for each pair of classes k and l."""
    chosen, size = places[1:] - 1, len(places)

    def grams(block: Block) -> Floats:
        block, mean = terms.near(block)
        shares = _row_terms(terms, block, mean, theta[None])[0]
        weights = terms.row_values(block)[1] * shares[first] * np.abs((first == second)[:, None] - shares[second])
        block, mean = block.select(chosen), mean[chosen]
        totals, sums, grams = weights.sum(axis=1), block.sums(weights), np.empty((len(weights), size, size))
        centred = sums - totals[:, None] * mean
        grams[:, 0] = grams[:, :, 0] = np.column_stack([totals, centred])
        grams[:, 1:, 1:] = block.grams(weights) - sums[:, :, None] * mean - mean[:, None] * centred[:, None]
        return grams

    summed = rows.fold(lambda block: reduce(operator.iadd, map(grams, cut(block, len(first) // 2))), operator.iadd)
    inverse = np.append(1.0, terms.inverse[chosen])
    return summed * inverse * inverse[:, None]  # type: ignore[no-any-return]
