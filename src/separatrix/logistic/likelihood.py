"""The summed log loss and its derivatives.

With design rows z_i = [1, terms] of length q, and theta of shape (K - 1, q) holding each later class's
log-odds against the first, eta_i = theta z_i and p_i = softmax(0, eta_i). Over the later classes:

    loss      sum_i w_i (log(1 + sum_k exp eta_ik) - eta_i,y_i)
    gradient  sum_i w_i (p_i - y_i) z_i'                       shape (K - 1, q)
    Hessian   sum_i w_i (diag(p_i) - p_i p_i') kron z_i z_i'   shape ((K - 1) q, (K - 1) q)
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.device import into, namespace, total, totals
from separatrix.blocks.fold import Result, spans
from separatrix.blocks.rows import Merge, NotFiniteError, Rows
from separatrix.logistic.minimise import Cholesky, Point

Sums = tuple[float, Floats, Floats | None]  # loss, gradient and Hessian

NEAR = 1e2  # the remoteness that a Hessian, which squares it, can bear
_FAR = 1e6  # and that a gradient can
_CANCELLED = 1e-4  # a difference below this share of its parts has lost too many digits for a line search


@dataclass(slots=True, eq=False)
class Average:
    """Each term's mean. The first pass of a likelihood takes it along, at little cost, and so finds missing cells."""

    rows: Rows
    known: Floats | None = None

    def value(self) -> Floats:
        if self.known is None:
            return self.record(self.rows.fold(lambda block: block.sums(block.weighted(block.ones()))[0], operator.iadd))
        return self.known

    def record(self, sums: Floats) -> Floats:
        if not np.isfinite(sums).all():
            raise NotFiniteError
        self.known = mean = sums / float(self.rows.class_weights.sum())
        return mean


@dataclass(frozen=True, slots=True, eq=False)
class Likelihood:
    """The loss over some rows. Without a basis, their blocks are already designs."""

    rows: Rows
    basis: Basis | None = None
    # How many standard deviations the basis's centre lies from 0. The nearer it is, the more can be
    # summed over the rows as they are, with the centre moved into theta, so that no block is copied.
    remoteness: float = math.inf
    average: Average | None = None  # given where no pass has yet read all the rows

    def fold(self, compute: Callable[[Block], Result], merge: Merge[Result]) -> Result:
        """Fold over the blocks as designs."""
        if self.basis is None:
            return self.rows.fold(compute, merge)
        if self.average is not None:
            self.average.value()
        design = self.basis.design
        return self.rows.fold(lambda block: compute(design(block)), merge)

    def at(self, theta: Floats, curved: bool = False) -> Point:
        loss, gradient, hessian = self.sums(theta, curved)
        return Point(theta, loss, gradient, None if hessian is None else Cholesky(hessian))

    def sums(self, theta: Floats, curved: bool) -> Sums:
        held = len(theta) * (len(theta) + 1) // 2 if curved else len(theta)
        if (basis := self._foldable(NEAR if curved else _FAR)) is None:
            loss, gradient, grams = self.fold(_in_pieces(partial(_design_sums, theta, curved), len(theta), held), _add)
        else:
            intercept, coef = basis.unfold(theta)
            average = self.average if self.average is not None and self.average.known is None else None
            compute = partial(_raw_sums, intercept, coef, curved, average is not None)
            loss, raw, grams = self.rows.fold(_in_pieces(compute, len(theta), held), _add)
            if average is not None:
                average.record(raw[-1, 1:])
            gradient = basis.design_sums(raw[: len(theta)])
            grams = None if grams is None else basis.design_grams(raw[len(theta) : len(theta) + held], grams)
        return loss, gradient, None if grams is None else joined_hessian(grams, len(theta))

    def largest_move(self, step: Floats) -> float:
        """The most that a step in theta changes any row's log-odds between two classes."""
        if (basis := self._foldable(_FAR)) is None:
            return self.fold(lambda block: _widest(block.scores(step)), max)
        intercept, coef = basis.unfold(step)
        return self.rows.fold(lambda block: _widest(block.scores(coef) + block.near(intercept)[:, None]), max)

    def largest_entries(self) -> Floats:
        """The greatest size that each column of the design has in any row, of shape (q,)."""
        basis = self._foldable(_FAR)
        if basis is None or basis.whitener is not None:
            return self.fold(partial(_reach, 0.0), _greater)
        return np.append(1.0, self.rows.fold(partial(_reach, basis.centre), _greater)[basis.kept])

    def _foldable(self, limit: float) -> Basis | None:
        return self.basis if self.remoteness <= limit else None


def _reach(centre: Floats | float, block: Block) -> Floats:
    return np.abs(block.extremes() - centre).max(axis=0)  # type: ignore[no-any-return]


def _greater(a: Floats, b: Floats) -> Floats:
    return np.maximum(a, b)


def _widest(log_odds: Floats) -> float:
    xp = namespace(log_odds)
    if log_odds.shape[0] == 1:
        return float(xp.max(xp.abs(log_odds)))
    return float(xp.max(xp.maximum(xp.max(log_odds, axis=0), 0.0) - xp.minimum(xp.min(log_odds, axis=0), 0.0)))


def _add(a: Sums, b: Sums) -> Sums:
    return a[0] + b[0], a[1] + b[1], None if a[2] is None or b[2] is None else np.add(a[2], b[2], out=a[2])


def _in_pieces(compute: Callable[[Block], Sums], later: int, held: int) -> Callable[[Block], Sums]:
    """Keep the classes' scores in the cache, and bound the `held` doubles of a row, which grow as their square."""

    def of_block(block: Block) -> Sums:
        pieces = spans(len(block), max(2 * later, held // 4), 32, block.on_device)
        return compute(block) if len(pieces) == 1 else reduce(_add, map(compute, map(block.take, pieces)))

    return compute if later == 1 else of_block


def _design_sums(theta: Floats, curved: bool, block: Block) -> Sums:
    loss, residuals, curvatures = row_terms(block.log_odds(theta), block, curved)
    return loss, block.sums(residuals), None if curvatures is None else block.grams(curvatures)


def _raw_sums(intercept: Floats, coef: Floats, curved: bool, averaged: bool, block: Block) -> Sums:
    """Sums over [1, x]: of the residuals, below them of any curvatures, and last if `averaged` of the weights."""
    log_odds = block.log_odds(coef)
    log_odds += block.near(intercept)[:, None]
    loss, values, curvatures = row_terms(log_odds, block, curved)
    more = [*([] if curvatures is None else [curvatures]), *([block.weighted(block.ones())] if averaged else [])]
    if more:
        values = namespace(values).concat([values, *more])
    sums = np.concatenate([totals(values)[:, None], block.sums(values)], axis=1)
    return loss, sums, None if curvatures is None else block.grams(curvatures)


def row_terms(log_odds: Floats, block: Block, curved: bool) -> tuple[float, Floats, Floats | None]:
    """The loss, the weighted residuals p - y, and if `curved` the weighted |diag(p) - p p'| for each of `pairs`.

    `log_odds`, of shape (K - 1, n), is overwritten.
    """
    if (later := log_odds.shape[0]) == 1:
        return _two_class_terms(log_odds, block, curved)
    xp, members = namespace(log_odds), block.members(1, later + 1)
    own = xp.sum(log_odds * members, axis=0)
    normaliser, shares = probabilities(log_odds)
    losses, rest = normaliser - own, None
    loss = total(block.weighted(losses))
    if loss < _CANCELLED * total(block.weighted(own)):  # nearly every row is surely right: sum the wrong chances
        others = shares * (1.0 - members)
        wrong = xp.sum(others, axis=0) + xp.exp(-normaliser) * xp.sum(members, axis=0)
        loss = total(block.weighted(xp.where(wrong < 0.5, -xp.log1p(-xp.minimum(wrong, 0.5)), losses)))
        rest = members * wrong + (1.0 - members) * (1.0 - shares)
        residuals = others - members * wrong
    else:
        residuals = into(members, xp.subtract, shares, members)
    curvatures = block.weighted(_pair_products(shares, 1.0 - shares if rest is None else rest)) if curved else None
    return loss, block.weighted(residuals), curvatures


def _pair_products(shares: Floats, rest: Floats) -> Floats:
    """p_k p_l for each of `pairs`, with 1 - p_k, which is `rest`, in place of p_l where k = l."""
    xp, (later, count), done = namespace(shares), shares.shape, 0
    products = xp.empty((later * (later + 1) // 2, count), dtype=xp.float64, device=shares.device)
    for k in range(later):
        own = into(products[done : (done := done + later - k), :], xp.multiply, shares[k:, :], shares[k, :])
        into(own[0, :], xp.multiply, shares[k, :], rest[k, :])
    return products  # type: ignore[no-any-return]


def probabilities(log_odds: Floats) -> tuple[Floats, Floats]:
    """log(1 + sum_k exp eta_k), and in place of the log-odds the later classes' probabilities."""
    xp, top = namespace(log_odds), None
    if log_odds.size and not xp.max(log_odds) < 300:
        top = xp.maximum(xp.max(log_odds, axis=0), 0.0)
        log_odds -= top
    shares = into(log_odds, xp.exp, log_odds)
    odds = xp.sum(shares, axis=0)
    odds += 1.0 if top is None else xp.exp(-top)
    shares *= 1 / odds
    return xp.log(odds) if top is None else xp.log(odds) + top, shares


def _two_class_terms(log_odds: Floats, block: Block, curved: bool) -> tuple[float, Floats, Floats | None]:
    """With u the log-odds against the row's own class, the loss is log(1 + e^u): u itself, where that overflows."""
    xp, signs, against = namespace(log_odds), block.signs(), log_odds
    against *= signs
    odds = xp.exp(against)
    if not (loss := total(block.weighted(xp.log1p(odds)))) < math.inf:
        odds = xp.exp(xp.minimum(against, 40.0))
        loss = total(block.weighted(xp.maximum(against - 40.0, 0.0) + xp.log1p(odds)))
    whole = into(against, xp.add, odds, 1.0)
    odds /= whole
    wrong = block.weighted(odds)
    return loss, wrong * signs, wrong / whole if curved else None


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
