"""The objective at many coefficient vectors at once, as the searches for all the intervals' ends need it."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Block, Floats
from separatrix.blocks.fold import fold
from separatrix.blocks.rows import cut
from separatrix.inference.optimum import Optimum

_MOST_TOGETHER = 64  # parameters: past this, one Hessian is a large enough product by itself
_SLAB_CELLS = 120_000  # of the products of columns, which then stay in the cache
_MOST_KEPT = 2_000_000  # points x rows, up to which the first pass leaves the second its row terms
_WORTH_THREADS = 20_000  # cells of the design


@dataclass(frozen=True, slots=True, eq=False)
class Trials:
    """For m points, each with a contrast a. Where the information H is singular, the value is NaN."""

    value: Floats  # shape (m,)
    gradient: Floats  # g, shape (m, P)
    back: Floats  # H^-1 g
    out: Floats  # H^-1 a


def evaluate(optimum: Optimum, thetas: Floats, contrasts: Floats) -> Trials:
    """Both have shape (m, P)."""
    together = len(optimum.theta) == 1 and optimum.theta.size <= _MOST_TOGETHER
    with np.errstate(all="ignore"):
        return (in_one_pass if together else one_by_one)(optimum, thetas, contrasts)


def one_by_one(optimum: Optimum, thetas: Floats, contrasts: Floats) -> Trials:
    def at(i: int) -> Floats:
        point = optimum.objective.at(thetas[i].reshape(optimum.theta.shape), curved=True)
        gradient = point.gradient.ravel()
        if point.metric is None:
            return np.full((4, len(gradient)), np.nan)
        value = np.full(len(gradient), point.value)
        return np.array([value, gradient, point.metric.solve(gradient), point.metric.solve(contrasts[i])])

    threaded = optimum.likelihood.rows.count * optimum.theta.size > _WORTH_THREADS
    parts = np.array_split(np.arange(len(thetas)), len(thetas) if threaded else 1)
    found = np.array(fold(parts, lambda part: [*map(at, part)], operator.iadd))
    return Trials(found[:, 0, 0], found[:, 1], found[:, 2], found[:, 3])


def in_one_pass(optimum: Optimum, thetas: Floats, contrasts: Floats) -> Trials:
    """For two classes. With F holding the products z_j z_k of each row, all m Hessians are one product with F,
    and so are all the leverages that Firth's gradient needs. That is several times quicker than m small products.
    """
    size = thetas.shape[1]
    first, second = np.triu_indices(size)
    keeps = optimum.firth and len(thetas) * optimum.likelihood.rows.count <= _MOST_KEPT
    kept: dict[tuple[int, int], Floats] = {}

    def sums(block: Block) -> Floats:
        total = np.zeros((len(thetas), 1 + size + len(first)))
        for slab, products in _slabs(block):
            log_odds, odds, excess, curvature = _row_terms(slab, thetas)
            if keeps:
                kept[slab.start, len(slab)] = excess * curvature
            log_odds *= (signs := 1.0 - 2.0 * slab.classes)
            losses = np.add(np.log1p(odds, out=odds), np.maximum(log_odds, 0.0, out=log_odds), out=odds)
            total[:, 0] += slab.weighted(losses).sum(axis=1)
            total[:, 1 : 1 + size] += slab.weighted(np.add(excess, 0.5 * signs, out=excess)) @ slab.dense
            total[:, 1 + size :] += curvature @ products.T
        return total

    total = _summed(optimum, sums)
    value, gradient, hessians = total[:, 0], total[:, 1 : 1 + size], np.empty((len(thetas), size, size))
    hessians[:, first, second] = hessians[:, second, first] = total[:, 1 + size :]
    spread = np.sqrt(hessians.diagonal(axis1=1, axis2=2))
    scale = spread[:, :, None] * spread[:, None]
    hessians /= scale
    sign, log_det = np.linalg.slogdet(hessians)
    singular = ~((sign > 0) & np.isfinite(log_det))
    hessians[singular], value[singular] = np.eye(size), np.nan
    inverses = np.linalg.inv(hessians) / scale
    if optimum.firth:
        forms = inverses[:, first, second] * np.where(first == second, 1.0, 2.0)

        def slopes(block: Block) -> Floats:
            total = np.zeros_like(thetas)
            for slab, products in _slabs(block):
                skew = kept[slab.start, len(slab)] if keeps else np.multiply(*_row_terms(slab, thetas)[2:])
                total += np.multiply(skew, forms @ products, out=skew) @ slab.dense
            return total

        gradient = gradient + _summed(optimum, slopes)
        value = value - 0.5 * log_det - np.log(spread).sum(axis=1)
    back, out = (np.einsum("mjk,mk->mj", inverses, vectors) for vectors in (gradient, contrasts))
    return Trials(value, gradient, back, out)


def _summed(optimum: Optimum, compute: Callable[[Block], Floats]) -> Floats:
    """Each row takes so much work that even a table of one block is worth sharing among threads."""

    def shared(block: Block) -> Floats:
        return fold(cut(block, optimum.theta.size**2 // 2 + 100), compute, operator.iadd)

    return optimum.likelihood.fold(shared, operator.iadd)


def _row_terms(slab: Block, thetas: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The log-odds eta, exp(-|eta|), p - 1/2 and w p (1 - p), each of shape (m, n)."""
    log_odds = slab.log_odds(thetas)
    odds = np.copysign(log_odds, -1.0)
    np.exp(odds, out=odds)
    likelier = odds + 1.0
    np.reciprocal(likelier, out=likelier)
    curvature = odds * likelier
    curvature *= likelier
    likelier -= 0.5
    return log_odds, odds, np.copysign(likelier, log_odds, out=likelier), slab.weighted(curvature)


def _slabs(block: Block) -> Iterator[tuple[Block, Floats]]:
    """A few rows at a time, with z_j z_k for each j <= k, of shape (pairs, n), in a buffer that is used again."""
    size = block.width
    pairs = size * (size + 1) // 2
    slabs = -(-len(block) // min(max(_SLAB_CELLS // pairs, 256), 2_048))
    rows = -(-len(block) // slabs)
    buffer = np.empty((pairs, rows))
    for start in range(0, len(block), rows):
        slab = block.take(slice(start, start + rows))
        columns, products, done = np.ascontiguousarray(slab.to_dense().T), buffer[:, : len(slab)], 0
        for j, column in enumerate(columns):
            np.multiply(columns[j:], column, out=products[done : (done := done + size - j)])
        yield slab.holding(columns.T), products
