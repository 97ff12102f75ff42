"""Products of many rows with a few vectors, arranged the way that BLAS takes fastest.

For a large product BLAS first copies both sides into a packed form, which costs more than a thin product
itself. It skips that for small ones, so a block goes in as a stack of slabs. That also lets threads work side by side:
NumPy keeps the interpreter's lock through any `@` whose result has 500 cells or fewer, however long it takes.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.device import namespace, to_host
from separatrix.blocks.threads import has_small_kernels

_SMALL_PRODUCT = 1_000_000  # multiplications, up to which BLAS does not pack
_LOCKED = 500  # cells
_SLAB = 512  # rows, at most
_SQUARE_SLAB, _BAND = 128, 16  # rows and columns
_LEAST_BANDED = 160_000  # cells
_CACHED_PRODUCTS, _CACHED_ROWS = 256, 1024
_JOINED = 32  # rows
_WIDEST_BANDED = {True: 320, False: 34}  # columns, by whether the block is row-major


def row_scores(coef: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """coef X', from shapes (m, p) and (n, p) to (m, n)."""
    vectors, width = coef.shape
    if vectors == 1 or (slab := _slab(vectors, rows, _SMALL_PRODUCT)) < 16:
        return coef @ rows.T  # type: ignore[no-any-return]
    whole, scores = len(rows) - len(rows) % slab, np.empty((vectors, len(rows)), rows.dtype)
    slabs, columns = _stacked(rows.T, slab).mT, np.ascontiguousarray(coef.T)
    if vectors <= (5 if width < 32 else 12) and rows.strides[1] == rows.itemsize:
        scores[:, :whole] = (slabs @ columns).reshape(whole, -1).T  # this kernel reads memory in its order
    else:
        np.matmul(columns.T, slabs.mT, out=_stacked(scores, slab))
    scores[:, whole:] = coef @ rows[whole:].T
    return scores


def row_sums(values: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """values X, from shapes (m, n) and (n, p) to (m, p)."""
    slab = _slab(values.shape[0], rows, _LOCKED * _SLAB)
    if slab < 32 or (slab < _SLAB and rows.strides[0] == rows.itemsize):  # column-major slabs must be long to pay
        return values @ rows  # type: ignore[no-any-return]
    whole = len(rows) - len(rows) % slab
    sums = np.add.reduce(_stacked(values, slab) @ _stacked(rows.T, slab).mT)
    return sums + values[:, whole:] @ rows[whole:]  # type: ignore[no-any-return]


def _slab(vectors: int, rows: NDArray[Any], least: int) -> int:
    """The rows in a slab, or 0 for a product of fewer than `least` multiplications."""
    if not isinstance(rows, np.ndarray) or rows.size * vectors < least:
        return 0
    return min(_SMALL_PRODUCT // (vectors * int(rows.shape[1])), _SLAB, len(rows)) // 16 * 16


def _stacked(by_row: NDArray[Any], slab: int) -> NDArray[Any]:
    """A view of the whole slabs, from shape (m, n) to (slabs, m, slab)."""
    count = by_row.shape[1] // slab
    return by_row[:, : count * slab].reshape(len(by_row), count, slab).transpose(1, 0, 2)


def row_squares(rows: NDArray[Any]) -> NDArray[Any]:
    """X'X, from shape (n, p) to (p, p). In slabs, the upper triangle is taken a band of columns at a time.

    NumPy hands a product of one array with itself to BLAS's symmetric routine, which always packs. A copy of a
    small block avoids that, and so do sides of different widths in the first band.
    """
    count, width = rows.shape
    narrow = isinstance(rows, np.ndarray) and 2 < width <= _WIDEST_BANDED[rows.strides[1] == rows.itemsize]
    if not (narrow and count >= 2 * _SQUARE_SLAB and has_small_kernels()):
        locks = isinstance(rows, np.ndarray) and width**2 <= _LOCKED
        return np.dot(rows.T, rows) if locks else rows.T @ rows  # type: ignore[no-any-return]
    if count * width < _LEAST_BANDED:
        small = count * width**2 <= _SMALL_PRODUCT
        return rows.T @ (rows.copy("K") if small else rows)  # type: ignore[no-any-return]
    whole = count - count % _SQUARE_SLAB
    slabs, squares = rows[:whole].reshape(-1, _SQUARE_SLAB, width), rows[whole:].T @ rows[whole:]
    # The first band is the shortest, so it takes the columns that are left over.
    for first, stop in pairwise([0, *reversed(range(width, min(_BAND // 2, width) - 1, -_BAND))]):
        reach = stop if first else stop + 1 if stop < width else width - 1
        squares[:reach, first:stop] += np.add.reduce(slabs[:, :, :reach].mT @ slabs[:, :, first:stop])
    if reach < width:
        squares[-1, -1] = rows[:, -1] @ rows[:, -1]
    symmetric: NDArray[Any] = np.where(_below_diagonal(width), squares.T, squares)
    return symmetric


@lru_cache(maxsize=8)
def _below_diagonal(width: int) -> NDArray[np.bool_]:
    return np.tri(width, k=-1, dtype=bool)


def many_squares(rows: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """X' diag(w) X for each of many w, from shapes (n, p) and (m, n) to (m, p, p).

    Each product of two columns serves all m. They are made for a few columns at a time, which stay in the cache.
    """
    width = rows.shape[1]
    first, second = np.triu_indices(width)
    ends = [0, *np.cumsum(np.arange(width, 0, -1)).tolist()]
    sums, products = (
        np.zeros((len(first), len(weights))),
        np.empty((_CACHED_PRODUCTS + width, _CACHED_ROWS), rows.dtype),
    )
    weights = weights.astype(rows.dtype, copy=False)
    for start in range(0, len(rows), _CACHED_ROWS):
        columns, some = rows[start : start + _CACHED_ROWS].T.copy(), weights[:, start : start + _CACHED_ROWS].T
        made, done = products[:, : len(some)], 0
        for j, (begin, end) in enumerate(pairwise(ends)):
            np.multiply(columns[j:], columns[j], out=made[begin - done : end - done])
            if end - done >= _CACHED_PRODUCTS or end == len(sums):
                sums[done:end] += made[: end - done] @ some
                done = end
    squares = np.empty((len(weights), width, width))
    squares[:, first, second] = squares[:, second, first] = sums.T
    return squares


def column_extremes(rows: NDArray[Any]) -> NDArray[Any]:
    """Each column's least and greatest value, from shape (n, p) to (2, p). Short rows are first joined into long."""
    xp, (count, width) = namespace(rows), rows.shape
    if xp is np and rows.flags.c_contiguous and count >= 8 * _JOINED and 0 < width < 256:
        joined = rows[: count - count % _JOINED].reshape(-1, _JOINED * width)
        rows = np.concatenate([joined.min(0).reshape(-1, width), joined.max(0).reshape(-1, width), rows[-_JOINED:]])
    return np.array([to_host(xp.min(rows, axis=0)), to_host(xp.max(rows, axis=0))])


def first_greatest(values: NDArray[Any]) -> NDArray[Any]:
    """argmax over the first axis, from shape (K, n) to (n,). NumPy's own takes one short column at a time."""
    if not isinstance(values, np.ndarray) or values.shape[1] < 256:
        return namespace(values).argmax(values, axis=0)  # type: ignore[no-any-return]
    countdown = np.arange(len(values), 0, -1, dtype=np.min_scalar_type(len(values)))[:, None]
    unbeaten = ~(values < values.max(axis=0))  # beside a NaN all are, so the place is still one of the K
    return len(values) - (unbeaten * countdown).max(axis=0)  # type: ignore[no-any-return]


def write_turned(out: NDArray[Any], values: NDArray[Any]) -> None:
    """From shape (K, n) into (n, K). NumPy's own copy takes one short row at a time."""
    if values.shape[0] > 5 or values.shape[1] < 256:
        out[...] = values.T
        return
    for k in range(values.shape[0]):
        out[:, k] = values[k, :]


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
