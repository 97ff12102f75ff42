"""Leave-one-out scores of LDA and QDA, by a rank-one update of the fit to all rows.

Taking weight u from a row of class k, with d = x - m_k and g = n_k / (n_k - u), moves the row to g d
from its class's mean and lowers the scatter S by c d d', with c = u g. With h = d'S^-1 d, that multiplies
det(S) by 1 - c h, and turns v'S^-1 v into v'S^-1 v + c (v'S^-1 d)^2 / (1 - c h).
"""

import operator

import numpy as np

from separatrix.blocks.block import Block, Floats
from separatrix.blocks.moments import Moments, class_moments
from separatrix.blocks.rows import Rows
from separatrix.gaussian.covariance import Factorised, factorise, spread_of
from separatrix.gaussian.lda import Linear
from separatrix.gaussian.qda import Quadratic

_LEAST_LEFT = 1e-4  # of the determinant: a row that takes more with it is refitted


def left_out_scores(method: object, rows: Rows, one_copy: bool) -> Floats | None:
    """Scores of shape (n, K), with NaN for rows that need a refit. None if the method has no such route."""
    if not isinstance(method, Linear | Quadratic) or method.shrinkage != 0 or getattr(method, "pooling", 0) != 0:
        return None
    if rows.count <= len(rows.layout.terms):
        return None
    moments = class_moments(rows, method.form)
    found = factorise(moments, spread_of(moments), _scatters, rows.layout, rows)
    if not isinstance(found, Factorised):
        return None
    roots = found.basis.to_terms(np.array([factor.root for factor in found.factors]))
    log_dets = np.array([factor.log_det() for factor in found.factors])[:, None]
    priors = method.class_priors(moments, rows.layout)[:, None]
    unbiased = float(method.divisor == "unbiased")

    def scores(block: Block) -> list[Floats]:
        taken = np.ones(len(block)) if one_copy or block.weights is None else block.weights
        own = block.classes == np.arange(len(priors))[:, None]
        left = moments.weight[:, None] - own * taken  # each class's weight without the row, shape (K, n)
        stretch = moments.weight[block.classes] / left[block.classes, np.arange(len(block))]
        if isinstance(method, Linear):
            squares, kept = _pooled(block, moments, roots[0], taken * stretch, stretch, own)
            values = -0.5 * (left - unbiased).sum(axis=0) * squares
        else:
            squares = _own(block, moments, roots)
            kept = 1 - taken * stretch * squares[block.classes, np.arange(len(block))]
            squares = np.where(own, stretch**2 * squares / kept, squares)
            log_det = log_dets + own * np.log(kept) - roots.shape[1] * np.log(left - unbiased)
            values = -0.5 * ((left - unbiased) * squares + log_det)
        values += np.log(left if method.priors is None else priors)
        values[:, ~((kept > _LEAST_LEFT) & (left >= max(unbiased, 1e-9)).all(axis=0))] = np.nan
        return [values.T]

    return np.concatenate(rows.fold(scores, operator.iadd))


def _scatters(moments: Moments) -> Floats:
    return moments.scatter if moments.form == "each" else moments.scatter[None]


def _pooled(
    block: Block, moments: Moments, root: Floats, c: Floats, stretch: Floats, own: Floats
) -> tuple[Floats, Floats]:
    """v'S^-1 v after the update, for v from each class's mean to the row, shape (K, n); and 1 - c h."""
    centres = root @ (moments.mean - moments.grand_mean()).T
    gaps = block.scores(root) - (root @ moments.grand_mean())[:, None] - centres[:, block.classes]
    h = np.einsum("rn,rn->n", gaps, gaps)
    along = centres.T @ gaps
    along = along[block.classes, np.arange(len(block))] - along  # (m_own - m_k)' S^-1 d
    apart = np.square(centres[:, :, None] - centres[:, None, :]).sum(axis=0)[:, block.classes]
    kept = 1 - c * h
    squares = h + 2 * along + apart + c * np.square(h + along) / kept
    return np.where(own, stretch**2 * squares, squares), kept


def _own(block: Block, moments: Moments, roots: Floats) -> Floats:
    whitened = (block.scores(root) - (root @ mean)[:, None] for root, mean in zip(roots, moments.mean, strict=True))
    return np.array([np.einsum("rn,rn->n", gaps, gaps) for gaps in whitened])
