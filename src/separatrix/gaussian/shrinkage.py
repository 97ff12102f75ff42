"""Shrinking covariances towards the pooled diagonal, and how far to do so."""

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.moments import Moments
from separatrix.blocks.rank import nudged, restricted
from separatrix.gaussian.covariance import Factorised, Spread, in_terms
from separatrix.gaussian.low_rank import low_rank_factor

_MANY_TERMS = 500  # up to which a low rank saves nothing
_LEAST_SHARE = 1e-4  # of shrinkage, below which the rounding that a low rank leaves out would show


def shrunk(covariances: Floats, target: Floats, shares: Floats) -> Floats:
    """(1 - s) S + s diag(target), for covariances of shape (m, p, p) and shares s of shape (m,)."""
    result = covariances * (1 - shares)[:, None, None]
    np.einsum("kii->ki", result)[...] += shares[:, None] * target
    return result


def factorise_shrunk(
    moments: Moments, spread: Spread, covariances: Floats, target: Floats, shares: Floats, sizes: Floats
) -> Factorised:
    """Of the `shrunk` covariances. `sizes`, the weight of the rows behind each, only chooses the quicker way.

    Shrinkage copes with collinear terms, so all that vary are kept, and their order does not matter.
    """
    terms, factors = spread.varying, []
    for covariance, share, size in zip(restricted(covariances, terms), shares, sizes, strict=True):
        if len(terms) > max(_MANY_TERMS, 8 * size) and share > _LEAST_SHARE:
            factors.append(low_rank_factor((1 - share) * covariance, share * target[terms]))
        else:
            factors.append(nudged(shrunk(covariance[None], target[terms], share[None])[0], 1e-16))
    return in_terms(moments, spread, terms, factors)


def auto_shrinkage(covariances: Floats, target: Floats, spread: Spread, weights: Floats, dofs: Floats) -> Floats:
    """`intensity` for each covariance, of shape (m,). `weights` says how much of the target is each one's."""
    scale = target[spread.varying] ** -0.5
    scaled = (covariance * scale[:, None] * scale for covariance in restricted(covariances, spread.varying))
    return np.array(
        [
            intensity(float(np.vdot(matrix, matrix)), matrix.diagonal(), dof, weight)
            for matrix, dof, weight in zip(scaled, dofs, weights / weights.sum(), strict=True)
        ]
    )


def intensity(squares: float, diagonal: Floats, dof: float, own_share: float) -> float:
    """The share of shrinkage that minimises the expected squared error of S, scaled so that the target is I.

    It is the sampling noise in S - I over the size of S - I. For Gaussian rows var(s_ij) is
    (s_ij^2 + s_ii s_jj) / dof, so it needs only `squares` = sum s_ij^2 and the diagonal. It therefore
    needs no further pass, and treats weights as repeated rows. The diagonal adds noise only so far
    as the target is not made of it.
    """
    on_diagonal = float(diagonal @ diagonal)
    off_diagonal = max(squares - on_diagonal, 0.0)
    noise = off_diagonal + float(diagonal.sum()) ** 2 - on_diagonal + 2 * on_diagonal * (1 - own_share)
    distance = off_diagonal + float(np.square(diagonal - 1).sum())
    return 1.0 if distance <= 0 else min(1.0, max(noise / distance, 1.0) / (max(dof, 0.0) + 1))


def auto_pooling(covariances: Floats, pooled: Floats, spread: Spread, dofs: Floats) -> float:
    """Likewise for the share of the pooled covariance in each class's, measured where the pooled one is I."""
    target = spread.target(pooled.diagonal())
    safe = restricted(shrunk(pooled[None], target, np.array([1e-6]))[0], spread.varying)
    root = nudged(safe, 1e-16).root
    whitened = root @ restricted(covariances, spread.varying) @ root.T
    gaps = whitened - root @ restricted(pooled, spread.varying) @ root.T
    variances = np.square(whitened).sum(axis=(1, 2)) + np.square(whitened.trace(axis1=1, axis2=2))
    dofs = np.maximum(dofs, 0.0) + 1
    noise, distance = variances @ (1 - dofs / dofs.sum()), dofs @ np.square(gaps).sum(axis=(1, 2))
    return 1.0 if distance <= noise else float(noise / distance)
