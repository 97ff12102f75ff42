"""A block of rows, and the few products that methods take of it. Only this file knows its storage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.device import as_doubles, beside, namespace, take_columns, take_rows, to_host
from separatrix.blocks.products import column_extremes, many_squares, row_scores, row_squares, row_sums, sparse_products
from separatrix.blocks.scratch import empty_like

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Csr: TypeAlias = Any  # scipy.sparse.csr_array, which is imported only by those who make one


@dataclass(frozen=True, eq=False)
class SparsePart:
    """The terms that are mostly zero, and where both parts' columns stand among all p terms."""

    values: Csr  # shape (n, s)
    at: Ints  # shape (s,), rising
    dense_at: Ints  # shape (p - s,), rising

    @cached_property
    def transposed(self) -> Csr:
        from scipy.sparse import csc_array

        values = self.values
        return sharing(csc_array(values.shape[::-1]), values.data, values.indices, values.indptr)

    def holding(self, values: Csr) -> "SparsePart":
        return SparsePart(values, self.at, self.dense_at)

    def with_entries(self, entries: Floats) -> "SparsePart":
        """Other values in the same places, whose indices are shared."""
        values = self.values
        return self.holding(sharing(type(values)(values.shape), entries, values.indices, values.indptr))


def sharing(empty: Csr, entries: Floats, indices: Ints, pointers: Ints) -> Csr:
    """Fill an empty CSR or CSC array with these very arrays. SciPy's constructors copy a view of a longer one."""
    empty.data, empty.indices, empty.indptr = entries, indices, pointers
    return empty


@dataclass(slots=True, eq=False)
class Block:
    """n rows of a design matrix X with p terms. Its arrays may be views of the user's: never write to them.

    Whatever has a value for each class and row has shape (classes, n), so that work runs along long rows.
    Such arrays live where the block does, which for a dense block may be a device. All others are NumPy's.
    """

    dense: Floats  # shape (n, p) less the sparse part's columns, in either memory order
    sparse: SparsePart | None
    classes: Ints  # shape (n,); zeros where the rows have no labels
    weights: Floats | None = None  # shape (n,), all positive; None stands for ones
    start: int = 0  # the place of the first row among all the rows of its source
    offset: Floats | None = None  # shape (n,): added to the log-odds of two classes
    _signs: Floats | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return self.dense.shape[0]  # type: ignore[no-any-return]

    @property
    def width(self) -> int:
        return int(self.dense.shape[1]) + (0 if self.sparse is None else len(self.sparse.at))

    @property
    def on_device(self) -> bool:
        return not isinstance(self.dense, np.ndarray)

    @property
    def single(self) -> bool:
        """Whether the block is from `in_singles`. Its products still come as doubles."""
        return isinstance(self.dense, np.ndarray) and self.dense.itemsize == 4

    def near(self, values: NDArray[Any]) -> NDArray[Any]:
        """A NumPy array, moved to where the block lives."""
        return beside(values, self.dense)

    def stored_width(self) -> int:
        """About how many doubles one row takes in memory."""
        entries = 0 if self.sparse is None else self.sparse.values.nnz
        return int(self.dense.shape[1]) + 2 * entries // max(len(self), 1)

    def holding(self, dense: Floats, sparse: SparsePart | None = None) -> "Block":
        """The same rows with other terms."""
        return Block(dense, sparse, self.classes, self.weights, self.start, self.offset)

    def weighted(self, values: Floats) -> Floats:
        """Multiply values, whose last axis runs over the rows, by the row weights."""
        return values if self.weights is None else values * self.weights

    def ones(self) -> Floats:
        """A 1 for each row, of shape (1, n)."""
        xp = namespace(self.dense)
        return xp.ones((1, len(self)), dtype=xp.float64, device=self.dense.device)  # type: ignore[no-any-return]

    def members(self, first: int, stop: int) -> Floats:
        """1 where a row is of each of these classes and 0 where not, of shape (stop - first, n)."""
        xp, classes = namespace(self.dense), self.classes
        return as_doubles(classes == xp.arange(first, stop, dtype=classes.dtype, device=classes.device)[:, None])

    def signs(self) -> Floats:
        """1 for a row of the first of two classes, and -1 for the second. Kept where that adds little to the rows."""
        if (signs := self._signs) is None:
            signs = 1.0 - 2.0 * as_doubles(self.classes)
            if self.stored_width() >= _WIDE:
                self._signs = signs
        return signs

    def scores(self, coef: Floats) -> Floats:
        """coef X', from shape (m, p) to (m, n)."""
        if self.single:
            return as_doubles(row_scores(coef.astype(np.float32), self.dense))
        if self.sparse is None:
            return row_scores(beside(coef, self.dense), self.dense)
        if len(self.sparse.dense_at) == 0:
            return np.ascontiguousarray(sparse_products(self.sparse.values, coef))
        scores = row_scores(coef[:, self.sparse.dense_at], self.dense)
        scores += sparse_products(self.sparse.values, coef.T.take(self.sparse.at, axis=0).T)
        return scores

    def log_odds(self, coef: Floats) -> Floats:
        """The scores, plus the rows' offset if they have one."""
        scores = self.scores(coef)
        if self.offset is not None:
            scores += self.offset
        return scores

    def sums(self, values: Floats) -> Floats:
        """values X, from shape (m, n) to (m, p)."""
        if self.single:
            return as_doubles(row_sums(values.astype(np.float32), self.dense))
        if self.sparse is None:
            return to_host(row_sums(values, self.dense))
        return self._joined(row_sums(values, self.dense), sparse_products(self.sparse.transposed, values))

    def squared(self) -> "Block":
        """The block with each entry squared."""
        sparse = self.sparse and self.sparse.with_entries(np.square(self.sparse.values.data))
        return self.holding(namespace(self.dense).square(self.dense), sparse)

    def scaled(self, factors: Floats) -> "Block":
        """The block with each row multiplied by its factor."""
        sparse = self.sparse and self.sparse.holding(self.sparse.values.copy())
        if sparse is not None:
            sparse.values.data *= np.repeat(factors, np.diff(sparse.values.indptr))
        if self.on_device or self.single:
            return self.holding(self.dense * namespace(factors).astype(factors, self.dense.dtype, copy=False)[:, None])
        return self.holding(np.multiply(self.dense, factors[:, None], out=empty_like(self.dense)), sparse)

    def gram(self, weights: Floats | None) -> Floats:
        """X' diag(weights) X, of shape (p, p). The weights are not negative, so the product is symmetric."""
        rooted = self if weights is None else self.scaled(namespace(weights).sqrt(weights))
        dense = rooted.dense
        if rooted.sparse is None:
            return as_doubles(to_host(row_squares(dense)))
        values = rooted.sparse.values
        cross = values.T @ dense
        top = self._joined(row_squares(dense), cross.T)
        bottom = self._joined(cross, (values.T @ values).toarray())
        return self._joined(top.T, bottom.T)

    def grams(self, weights: Floats) -> Floats:
        """One `gram` for each row of weights, from shape (m, n) to (m, p, p)."""
        if (forms := weights.shape[0]) == 1:
            return self.gram(weights[0, :])[None]
        if self.sparse is not None or self.on_device or forms < _MANY_FORMS + self.width // 4:
            return np.array([self.gram(weights[form, :]) for form in range(forms)])
        return many_squares(self.dense, weights)

    def quadratics(self, forms: Floats) -> Floats:
        """x' M x for each row x and each matrix M, from shape (m, p, p) to (m, n)."""
        values = np.empty((len(forms), len(self)))
        for value, form in zip(values, forms, strict=True):
            if self.sparse is None:
                np.einsum("jn,jn->n", form @ self.dense.T, self.dense.T, out=value)
                continue
            at, dense_at, sparse = self.sparse.at, self.sparse.dense_at, self.sparse.values
            mixed = form[np.ix_(at, dense_at)] + form[np.ix_(dense_at, at)].T
            left = self.dense @ form[np.ix_(dense_at, dense_at)] + sparse @ mixed
            np.einsum("nj,nj->n", left, self.dense, out=value)
            value += _sparse_quadratic(sparse, form[np.ix_(at, at)])
        return values

    def extremes(self) -> Floats:
        """Each term's least and greatest value, of shape (2, p)."""
        dense = column_extremes(self.dense)
        if self.sparse is None:
            return dense
        columns = self.sparse.values.tocsc()
        return self._joined(dense, np.array([columns.min(0).toarray().ravel(), columns.max(0).toarray().ravel()]))

    def typical(self, count: int) -> Floats:
        """Each dense term's median over `count` rows, evenly spaced by weight, and 0 for sparse ones."""
        if self.weights is None:
            spaced = self.dense[:: len(self) // count + 1, :]
        else:
            xp = namespace(self.dense)
            reached = xp.cumulative_sum(self.weights)
            marks = self.near((np.arange(count) + 0.5) / count) * reached[-1]
            spaced = take_rows(self.dense, xp.searchsorted(reached, marks))
        rows = np.sort(to_host(spaced), axis=0)
        return self.spread(rows[len(rows) // 2])

    def to_dense(self) -> Floats:
        """All the terms as one array of shape (n, p)."""
        return self.dense if self.sparse is None else self._joined(self.dense, self.sparse.values.toarray())

    def take(self, rows: Ints | slice) -> "Block":
        """Some of the rows."""
        pick: Callable[[NDArray[Any], Any], NDArray[Any]] = _sliced if isinstance(rows, slice) else take_rows
        start = self.start + (rows.start or 0) if isinstance(rows, slice) else self.start
        sparse = self.sparse and self.sparse.holding(self.sparse.values[rows])
        weights = None if self.weights is None else pick(self.weights, rows)
        offset = None if self.offset is None else pick(self.offset, rows)
        return Block(pick(self.dense, rows), sparse, pick(self.classes, rows), weights, start, offset)

    def select(self, terms: Ints) -> "Block":
        """Some of the terms, given in rising order."""
        if len(terms) == self.width:
            return self
        if self.sparse is None:
            first_few = len(terms) and terms[-1] == len(terms) - 1  # then a view serves
            return self.holding(self.dense[:, : len(terms)] if first_few else take_columns(self.dense, terms))
        in_sparse = np.isin(terms, self.sparse.at)
        dense = self.dense[:, np.searchsorted(self.sparse.dense_at, terms[~in_sparse])]
        values = self.sparse.values[:, np.searchsorted(self.sparse.at, terms[in_sparse])]
        return self.holding(dense, SparsePart(values, np.flatnonzero(in_sparse), np.flatnonzero(~in_sparse)))

    def spread(self, dense_values: Floats) -> Floats:
        """Place values for the dense columns among all p terms, with zeros for the sparse ones."""
        if self.sparse is None:
            return dense_values
        return self._joined(dense_values, np.zeros((*dense_values.shape[:-1], len(self.sparse.at))))

    def of_dense(self, values: Floats) -> Floats:
        """The dense columns' values among those of all p terms."""
        return values if self.sparse is None else values[self.sparse.dense_at]

    def with_intercept(self, centre: Floats | None = None) -> "Block":
        """A column-major copy, [1, X - centre]. The centre has shape (p,) and is zero at sparse terms."""
        xp, shape = namespace(self.dense), (self.dense.shape[1] + 1, len(self))
        columns = xp.empty(shape, dtype=xp.float64, device=self.dense.device)
        columns[0, :] = 1.0
        columns[1:, :] = self.dense.T  # turning the rows is quicker by itself
        if centre is not None:
            columns[1:, :] -= self.near(self.of_dense(centre))[:, None]
        if self.sparse is None:
            return self.holding(columns.T)
        dense_at = np.concatenate([[0], self.sparse.dense_at + 1])
        return self.holding(columns.T, SparsePart(self.sparse.values, self.sparse.at + 1, dense_at))

    def in_singles(self, centre: Floats) -> "Block":
        """A dense block in memory as [1, X - centre] in single precision, whose products take half the time."""
        rows = np.empty_like(self.dense, np.float32, shape=(len(self), self.width + 1))
        rows[:, 0] = 1.0
        if centre.any():
            np.subtract(self.dense, centre, out=rows[:, 1:], casting="same_kind")
        else:
            rows[:, 1:] = self.dense  # three times as quick
        return self.holding(rows)  # type: ignore[arg-type]

    def _joined(self, of_dense: Floats, of_sparse: Floats) -> Floats:
        assert self.sparse is not None
        if len(self.sparse.dense_at) == 0:
            return np.ascontiguousarray(of_sparse)
        joined = np.empty((*of_dense.shape[:-1], self.width))
        joined[..., self.sparse.dense_at] = of_dense
        joined[..., self.sparse.at] = of_sparse
        return joined


_WIDE = 16  # terms
_MANY_FORMS = 4  # and one more for every four terms


def _sliced(array: NDArray[Any], rows: slice) -> NDArray[Any]:
    return array[rows, ...]


def stack(blocks: Sequence[Block]) -> Block:
    """The rows of several blocks of one source, as one block."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    sparse = first.sparse
    if sparse is not None:
        from scipy.sparse import vstack

        sparse = sparse.holding(vstack([b.sparse.values for b in blocks if b.sparse], format="csr"))
    weights = [block.weights for block in blocks if block.weights is not None]
    offsets = [block.offset for block in blocks if block.offset is not None]
    concat = namespace(first.dense).concat
    return Block(
        concat([block.dense for block in blocks]),
        sparse,
        concat([block.classes for block in blocks]),
        concat(weights) if weights else None,
        offset=concat(offsets) if offsets else None,
    )


def _sparse_quadratic(values: Csr, form: Floats) -> Floats:
    """x' M x for sparse rows, in time that grows with the square of a row's entries, not with p."""
    counts = np.diff(values.indptr)
    slots = np.arange(counts.max(initial=0))[:, None]
    entry = np.minimum(values.indptr[:-1] + slots, max(values.nnz - 1, 0))
    columns, data = values.indices[entry].astype(np.intp), values.data[entry] * (slots < counts)
    folded = np.triu(form + form.T, 1) + np.diag(np.diag(form))
    folded = (folded + np.triu(folded, 1).T).ravel()
    total = np.zeros(len(counts))
    for slot in range(len(slots)):
        pairs = folded.take(columns[slot] * len(form) + columns[slot:])
        total += data[slot] * np.einsum("sn,sn->n", pairs, data[slot:])
    return total
