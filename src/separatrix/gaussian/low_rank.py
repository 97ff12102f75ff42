"""Factorising a shrunk covariance of r rows and p terms in p^2 r steps, where Cholesky's method takes p^3."""

import numpy as np
from scipy.linalg.lapack import dpstrf

from separatrix.blocks.block import Floats
from separatrix.blocks.rank import Factor, nudged

_RUN = 48  # terms that are whitened together


def low_rank_factor(matrix: Floats, diagonal: Floats) -> Factor:
    """Of matrix + diag(diagonal) = V V' + D, for a semidefinite matrix of low rank and a positive diagonal.

    That is the covariance of x = V z + e, with z standard normal and e independent noise. Each row of the root
    standardises what the earlier terms leave of a term, and so Kalman's filter for z gives the rows in turn.
    """
    scale = diagonal**-0.5
    loadings = _loadings(matrix * scale[:, None] * scale)
    size, rank = loadings.shape
    root, doubt, guess = np.zeros((size, size)), np.eye(rank), np.zeros((rank, size))  # z has mean guess x
    for start in range(0, size, _RUN):
        run, end = loadings[start : start + _RUN], start + _RUN
        own = nudged(run @ doubt @ run.T + np.eye(len(run)), 1e-16).root
        whitened = own @ run
        root[start:end, :start], root[start:end, start:end] = -whitened @ guess[:, :start], own * scale[start:end]
        gain = doubt @ whitened.T
        guess[:, :end] += gain @ root[start:end, :end]
        doubt -= gain @ gain.T
    return Factor(root, np.einsum("ij,ij->j", root, root) * (matrix.diagonal() + diagonal))


def _loadings(matrix: Floats) -> Floats:
    """V of shape (p, r), from Cholesky's method with pivots, which stops at the rank. The matrix is overwritten."""
    lower, order, rank, _ = dpstrf(matrix.T, lower=1, overwrite_a=1)
    return np.tril(lower[:, :rank])[order.argsort()]  # type: ignore[no-any-return]
