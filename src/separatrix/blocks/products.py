"""Products of many rows with a few vectors, arranged the way that BLAS takes fastest.

For a large product BLAS first copies both sides into a packed form, which costs more than a thin product
itself. It skips that for small ones, so a row-major block goes in as a stack of slabs.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.device import namespace

_SLAB_PRODUCTS = 250_000  # multiplications


def row_scores(coef: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """coef X', from shapes (m, p) and (n, p) to (m, n)."""
    if not (slab := _slab(coef.shape[0], rows)):
        return coef @ rows.T  # type: ignore[no-any-return]
    whole, columns = len(rows) - len(rows) % slab, np.ascontiguousarray(coef.T)
    scores = np.empty((len(coef), len(rows)))
    scores[:, :whole] = (rows[:whole].reshape(-1, slab, rows.shape[1]) @ columns).reshape(whole, -1).T
    scores[:, whole:] = coef @ rows[whole:].T
    return scores


def row_sums(values: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """values X, from shapes (m, n) and (n, p) to (m, p)."""
    if not (slab := _slab(values.shape[0], rows)):
        return values @ rows  # type: ignore[no-any-return]
    whole = len(rows) - len(rows) % slab
    stacked = values[:, :whole].reshape(len(values), -1, slab).transpose(1, 0, 2)
    slabs = stacked @ rows[:whole].reshape(-1, slab, rows.shape[1])
    return slabs.sum(axis=0) + values[:, whole:] @ rows[whole:]  # type: ignore[no-any-return]


def sparse_products(matrix: Any, vectors: NDArray[Any]) -> NDArray[Any]:
    """vectors A', from shapes (n, p) and (m, p) to (m, n). SciPy is quicker with a few vectors one at a time."""
    if 1 < len(vectors) <= 4:
        return np.array([matrix @ vector for vector in vectors])
    return (matrix @ vectors.T).T  # type: ignore[no-any-return]


def squared_lengths(vectors: NDArray[Any]) -> NDArray[Any]:
    """The sums of squares over the middle axis, from shape (K, r, n) to (K, n). NumPy has a fused loop for it."""
    if isinstance(vectors, np.ndarray):
        return np.einsum("krn,krn->kn", vectors, vectors)  # type: ignore[no-any-return]
    return namespace(vectors).sum(vectors * vectors, axis=1)


def _slab(vectors: int, rows: NDArray[Any]) -> int:
    """The rows in a slab, or 0 where slabs do not help."""
    if not 1 < vectors <= 24 or rows.size * vectors < 4 * _SLAB_PRODUCTS:
        return 0
    if not isinstance(rows, np.ndarray) or not rows.flags.c_contiguous:
        return 0
    slab = _SLAB_PRODUCTS // (vectors * int(rows.shape[1]))
    return slab if slab >= 16 else 0
