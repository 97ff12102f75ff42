"""The likelihood's sums over a few rows, for many coefficient vectors at once.

With F holding the products z_j z_k of each row, all the points' Hessians are one product with F, and so are all
the leverages that Firth's gradient needs. That is several times quicker than a small product for each point.

There are m points, L = K - 1 later classes, q terms with the intercept, and n rows. `thetas` has shape (L, m, q).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints
from separatrix.logistic.firth import row_slopes
from separatrix.logistic.likelihood import pairs, probabilities

_SLAB_CELLS = 120_000  # of the products, which then stay in the cache
_MOST_ROWS = 1_024
_SURE = 300.0  # log-odds against a row's own class, past which its loss is a straight line


@dataclass(frozen=True, slots=True, eq=False)
class Slab:
    block: Block  # dense
    products: Floats  # F, shape (pairs of terms, n)


@dataclass(frozen=True, slots=True, eq=False)
class RowTerms:
    loss: Floats  # shape (m,)
    residuals: Floats  # w (p - y), shape (L, m, n)
    curvatures: Floats  # w (diag(p) - p p'), shape (pairs of classes, m, n)
    shares: Floats  # p, shape (L, m, n); with two classes, the chance of the row's own class


def slabs(block: Block, first: Ints, second: Ints, lasting: bool) -> Iterator[Slab]:
    """With the products of those pairs of terms. Unless `lasting`, each slab's are overwritten by the next's."""
    most = _MOST_ROWS if lasting else min(max(_SLAB_CELLS // len(first), 256), _MOST_ROWS)
    rows = math.ceil(len(block) / math.ceil(len(block) / most))
    edges, buffer = first.searchsorted(np.arange(block.width + 1)).tolist(), None
    for start in range(0, len(block), rows):
        run = block.take(slice(start, start + rows))
        columns = np.ascontiguousarray(run.to_dense().T)
        buffer = np.empty((len(first), len(run))) if lasting or buffer is None else buffer[:, : len(run)]
        for j, (low, high) in enumerate(pairwise(edges)):
            partners = columns[j:] if high - low == block.width - j else columns[second[low:high]]
            np.multiply(partners, columns[j], out=buffer[low:high])
        yield Slab(run.holding(columns.T), buffer)


def row_terms(block: Block, thetas: Floats) -> RowTerms:
    later, points, width = thetas.shape
    log_odds = block.log_odds(thetas.reshape(-1, width)).reshape(later, points, -1)
    weights = np.ones(len(block)) if block.weights is None else block.weights
    if later == 1:
        signs = 1.0 - 2.0 * block.classes
        against, loss = np.multiply(log_odds, signs, out=log_odds), np.zeros(points)
        if not against.max() < _SURE:
            loss += np.maximum(against[0] - _SURE, 0.0) @ weights
            np.minimum(against, _SURE, out=against)
        odds = np.exp(against, out=against)
        right = np.log1p(odds)
        loss += right[0] @ weights
        np.reciprocal(np.add(odds, 1.0, out=right), out=right)
        wrong = block.weighted(np.multiply(odds, right, out=odds))
        curvatures = wrong * right
        return RowTerms(loss, np.multiply(wrong, signs, out=wrong), curvatures, right)
    members = (block.classes == np.arange(1, later + 1)[:, None, None]) * weights
    chosen = (log_odds @ members.transpose(0, 2, 1)).sum(axis=0)[:, 0]
    normaliser, shares = probabilities(log_odds)
    weighted, curvatures, done = block.weighted(shares), np.empty((len(pairs(later)[0]), points, len(block))), 0
    for k in range(later):
        np.multiply(shares[k:], -weighted[k], out=curvatures[done : done + later - k])
        curvatures[done] += weighted[k]
        done += later - k
    return RowTerms(normaliser @ weights - chosen, weighted - members, curvatures, shares)


def sums(slab: Slab, terms: RowTerms) -> Floats:
    """For each point the loss, its gradient, and its Hessian by pair of classes and pair of terms, side by side."""
    parts = (_times(terms.residuals, slab.block.dense), _times(terms.curvatures, slab.products.T))
    return np.column_stack([terms.loss, *map(_by_point, parts)])


def log_det_slopes(slab: Slab, terms: RowTerms, forms: Floats) -> Floats:
    """The gradient of log det(H), of shape (m, L q). `forms` F holds z' [H^-1]_kl z for each pair of classes."""
    variances, later = _times(forms, slab.products), len(terms.shares)
    if later == 1:  # w p (1 - p) (1 - 2 p) z'H^-1 z
        variances *= terms.curvatures
        variances *= terms.shares - 0.5
        return variances[0] @ (slab.block.dense * (2.0 - 4.0 * slab.block.classes)[:, None])  # type: ignore[no-any-return]
    slopes = slab.block.weighted(row_slopes(terms.shares, variances[pair_places(later, *pairs(later))]))
    return _by_point(_times(slopes, slab.block.dense))


def pair_places(size: int, first: Ints, second: Ints) -> Ints:
    """Where each (j, k), in either order, stands among those pairs, of shape (size, size). -1 where it is absent."""
    places = np.full((size, size), -1)
    places[first, second] = places[second, first] = np.arange(len(first))
    return places


def _times(stack: Floats, matrix: Floats) -> Floats:
    """stack @ matrix, as one product."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)


def _by_point(stack: Floats) -> Floats:
    return stack.transpose(1, 0, 2).reshape(stack.shape[1], -1)
