"""The summed log loss and its derivatives.

With design rows z_i = [1, terms] of length q, and theta of shape (K - 1, q) holding each later class's
log-odds against the first, eta_i = theta z_i and p_i = softmax(0, eta_i). Over the later classes:

    loss      sum_i w_i (log(1 + sum_k exp eta_ik) - eta_i,y_i)
    gradient  sum_i w_i (p_i - y_i) z_i'                       shape (K - 1, q)
    Hessian   sum_i w_i (diag(p_i) - p_i p_i') kron z_i z_i'   shape ((K - 1) q, (K - 1) q)
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.fold import Result
from separatrix.blocks.rows import Merge, Rows
from separatrix.logistic.minimise import Cholesky, Point

Sums = tuple[float, Floats, Floats | None]  # loss, gradient and Hessian

_NEAR = 1e2  # the remoteness that a Hessian, which squares it, can bear
_FAR = 1e6  # and that a gradient can
_CANCELLED = 1e-4  # a difference below this share of its parts has lost too many digits for a line search
_MOST_HELD = 1 << 21  # doubles in one array of values for each row and class, or pair of classes


@dataclass(frozen=True, slots=True, eq=False)
class Likelihood:
    """The loss over some rows. Without a basis, their blocks are already designs."""

    rows: Rows
    basis: Basis | None = None
    # How many standard deviations the basis's centre lies from 0. The nearer it is, the more can be
    # summed over the rows as they are, with the centre moved into theta, so that no block is copied.
    remoteness: float = math.inf

    def fold(self, compute: Callable[[Block], Result], merge: Merge[Result]) -> Result:
        """Fold over the blocks as designs."""
        if self.basis is None:
            return self.rows.fold(compute, merge)
        design = self.basis.design
        return self.rows.fold(lambda block: compute(design(block)), merge)

    def at(self, theta: Floats, curved: bool = False) -> Point:
        loss, gradient, hessian = self.sums(theta, curved)
        return Point(theta, loss, gradient, None if hessian is None else Cholesky(hessian))

    def sums(self, theta: Floats, curved: bool) -> Sums:
        held = len(theta) * (len(theta) + 1) // 2 if curved else len(theta)
        if (basis := self._foldable(_NEAR if curved else _FAR)) is None:
            loss, gradient, grams = self.fold(_in_pieces(partial(_design_sums, theta, curved), held), _add)
        else:
            intercept, coef = basis.unfold(theta)
            loss, raw, grams = self.rows.fold(_in_pieces(partial(_raw_sums, intercept, coef, curved), held), _add)
            gradient = basis.design_sums(raw[: len(theta)])
            grams = None if grams is None else basis.design_grams(raw[len(theta) :], grams)
        return loss, gradient, None if grams is None else joined_hessian(grams, len(theta))

    def largest_move(self, step: Floats) -> float:
        """The most that a step in theta changes any row's log-odds between two classes."""
        if (basis := self._foldable(_FAR)) is None:
            return self.fold(lambda block: _widest(block.scores(step)), max)
        intercept, coef = basis.unfold(step)
        return self.rows.fold(lambda block: _widest(block.scores(coef) + intercept[:, None]), max)

    def _foldable(self, limit: float) -> Basis | None:
        return self.basis if self.remoteness <= limit else None


def _widest(log_odds: Floats) -> float:
    if len(log_odds) == 1:
        return float(np.abs(log_odds).max(initial=0.0))
    return float((log_odds.max(axis=0, initial=0.0) - log_odds.min(axis=0, initial=0.0)).max(initial=0.0))


def _add(a: Sums, b: Sums) -> Sums:
    return a[0] + b[0], a[1] + b[1], None if a[2] is None or b[2] is None else np.add(a[2], b[2], out=a[2])


def _in_pieces(compute: Callable[[Block], Sums], held: int) -> Callable[[Block], Sums]:
    """Bound the memory of work that holds `held` doubles for each row, which grows as the square of the classes."""
    size = max(_MOST_HELD // held, 32)

    def of_block(block: Block) -> Sums:
        if len(block) <= size:
            return compute(block)
        return reduce(_add, (compute(block.take(slice(at, at + size))) for at in range(0, len(block), size)))

    return of_block


def _design_sums(theta: Floats, curved: bool, block: Block) -> Sums:
    loss, residuals, curvatures = row_terms(block.log_odds(theta), block, curved)
    return loss, block.sums(residuals), None if curvatures is None else block.grams(curvatures)


def _raw_sums(intercept: Floats, coef: Floats, curved: bool, block: Block) -> Sums:
    """Sums over [1, x]: of the residuals, and below them of the curvatures."""
    log_odds = block.log_odds(coef)
    log_odds += intercept[:, None]
    loss, values, curvatures = row_terms(log_odds, block, curved)
    if curvatures is not None:
        values = np.concatenate([values, curvatures])
    sums = np.concatenate([values.sum(axis=1, keepdims=True), block.sums(values)], axis=1)
    return loss, sums, None if curvatures is None else block.grams(curvatures)


def row_terms(log_odds: Floats, block: Block, curved: bool) -> tuple[float, Floats, Floats | None]:
    """The loss, the weighted residuals p - y, and if `curved` the weighted |diag(p) - p p'| for each of `pairs`.

    `log_odds`, of shape (K - 1, n), is overwritten.
    """
    if len(log_odds) == 1:
        return _two_class_terms(log_odds, block, curved)
    rows = np.flatnonzero(block.classes)
    places = (block.classes[rows] - np.intp(1)) * len(block) + rows
    own = log_odds.take(places)
    chosen = own.sum() if block.weights is None else own @ block.weights[rows]
    normaliser, shares = probabilities(log_odds)
    curvatures = None
    if curved:
        first, second = pairs(len(shares))
        curvatures = block.weighted(shares[first] * np.abs((first == second)[:, None] - shares[second]))
    shares.reshape(-1)[places] -= 1.0
    loss = float(block.weighted(normaliser).sum() - chosen)
    if loss < _CANCELLED * chosen:  # nearly every row is surely right, so sum the chances of being wrong
        wrong = np.maximum(shares, 0.0).sum(axis=0)
        wrong[rows] += np.exp(-normaliser[rows])
        normaliser[rows] -= own
        losses = np.where(wrong < 0.5, -np.log1p(-np.minimum(wrong, 0.5)), normaliser)
        loss = float(block.weighted(losses).sum())
        shares.reshape(-1)[places] = -wrong[rows]
        if curvatures is not None:
            diagonal = np.flatnonzero(first == second)[block.classes[rows] - 1]
            curvatures[diagonal, rows] = block.weighted(wrong * np.exp(-losses))[rows]
    return loss, block.weighted(shares), curvatures


def probabilities(log_odds: Floats) -> tuple[Floats, Floats]:
    """log(1 + sum_k exp eta_k), and in place of the log-odds the later classes' probabilities."""
    top: Floats | float = 0.0
    if not log_odds.max(initial=0.0) < 300:
        top = log_odds.max(axis=0, initial=0.0)
        log_odds -= top
    shares = np.exp(log_odds, out=log_odds)
    total = shares.sum(axis=0)
    total += np.exp(-top)
    shares *= 1 / total
    return np.log(total) + top, shares


def _two_class_terms(log_odds: Floats, block: Block, curved: bool) -> tuple[float, Floats, Floats | None]:
    """With u the log-odds against the row's own class, the loss is log(1 + e^u): u itself, past 40."""
    signs = 1.0 - 2.0 * block.classes
    against = np.multiply(log_odds, signs, out=log_odds)
    odds = np.minimum(against, 40.0)
    against -= odds
    np.exp(odds, out=odds)
    against += np.log1p(odds)
    total = odds + 1.0
    wrong = block.weighted(np.divide(odds, total, out=odds))
    return (
        float(np.add.reduce(block.weighted(against), None)),
        wrong * signs,
        wrong / total if curved else None,
    )


@cache
def pairs(later: int) -> tuple[Ints, Ints]:
    """Each pair k <= l of the later classes."""
    first, second = np.triu_indices(later)
    return first, second


def joined_hessian(grams: Floats, later: int) -> Floats:
    """Put together the Gram matrices of `pairs`, of shape (pairs, q, q)."""
    if later == 1:
        return grams[0]  # type: ignore[no-any-return]
    first, second = pairs(later)
    grams[first != second] *= -1.0
    hessian = np.empty((later, grams.shape[1], later, grams.shape[1]))
    hessian[first, :, second, :] = hessian[second, :, first, :] = grams
    return hessian.reshape(later * grams.shape[1], -1)
