"""Each class's weight, mean and scatter, in one pass over the rows."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from separatrix.blocks.block import Block, Floats
from separatrix.blocks.device import namespace, to_host, total, totals
from separatrix.blocks.limits import check_squares
from separatrix.blocks.rows import NotFiniteError, Rows

Form = Literal["each", "pooled", "diagonal"]

_LARGEST_LOSS = 1e3  # sums about zero may lose this factor of their precision to a column's offset
_FEW_ROWS = 2_000  # so few rows are always anchored: it costs less than finding out whether they need it


@dataclass(frozen=True, slots=True, eq=False)
class Moments:
    """What the Gaussian methods need from the rows.

    With S_k = sum_i w_i (x_i - m_k)(x_i - m_k)' over the rows of class k, `scatter` holds, by form:

        each       every S_k           shape (K, p, p)
        pooled     their sum           shape (p, p)
        diagonal   their diagonals     shape (K, p)
    """

    form: Form
    weight: Floats  # n_k, shape (K,)
    mean: Floats  # m_k, shape (K, p); zeros for a class with no rows
    scatter: Floats

    def grand_mean(self) -> Floats:
        """Taken about the heaviest class's mean, so that a constant column keeps its exact value."""
        anchor = self.mean[self.weight.argmax()]
        return anchor + (self.weight / self.weight.sum()) @ (self.mean - anchor)  # type: ignore[no-any-return]

    def between_root(self) -> Floats:
        """B, of shape (K, p), such that B'B is the scatter of the class means."""
        return np.sqrt(self.weight)[:, None] * (self.mean - self.grand_mean())

    def within(self) -> Floats:
        """The pooled scatter, of shape (p, p)."""
        return self.scatter.sum(axis=0) if self.form == "each" else self.scatter

    def total(self) -> Floats:
        """The scatter about the grand mean, of shape (p, p)."""
        between = self.between_root()
        return self.within() + between.T @ between

    def diagonals(self) -> Floats:
        """The diagonal of each scatter: shape (K, p), or (1, p) when pooled."""
        if self.form == "diagonal":
            return self.scatter
        return np.atleast_2d(self.scatter.diagonal(axis1=-2, axis2=-1))

    def total_diagonal(self) -> Floats:
        return self.diagonals().sum(axis=0) + np.square(self.between_root()).sum(axis=0)  # type: ignore[no-any-return]


def class_moments(rows: Rows, form: Form) -> Moments:
    n_classes = len(rows.layout.labels)
    check_squares(rows.layout, {"each": n_classes, "pooled": 1, "diagonal": 0}[form])
    moments = rows.fold(lambda block: block_moments(block, n_classes, form), merge)
    if not np.isfinite(moments.diagonals()).all():
        raise NotFiniteError
    return moments


def merge(a: Moments, b: Moments) -> Moments:
    """Combine the moments of two disjoint sets of rows. With d = m_b - m_a and n = n_a + n_b, by class:

        m = m_a + (n_b / n) d
        S = S_a + S_b + (n_a n_b / n) d d'

    Centred sums keep their precision when a column's mean dwarfs its spread.
    """
    weight = a.weight + b.weight
    share = b.weight / np.where(weight > 0, weight, 1.0)
    gap = b.mean - a.mean
    scatter = _outer(np.sqrt(a.weight * share)[:, None] * gap, a.form)
    scatter += a.scatter
    scatter += b.scatter
    return Moments(a.form, weight, a.mean + share[:, None] * gap, scatter)


def block_moments(block: Block, n_classes: int, form: Form) -> Moments:
    """Sum about zero where that is precise enough, and otherwise about one row of each class."""
    if len(block) > _FEW_ROWS and not _looks_far(to_host(block.dense[:32, :])):
        moments = _moments(block, n_classes, form, anchored=False)
        offset = moments.weight[:, None] * np.square(moments.mean)
        if form == "pooled":
            offset = offset.sum(axis=0)
        if not (offset > _LARGEST_LOSS * moments.diagonals()).any():
            return moments
    return _moments(block, n_classes, form, anchored=True)


def _looks_far(head: Floats) -> bool:
    return bool((np.abs(head[0]) > 8 * np.ptp(head, axis=0)).any())


def _moments(block: Block, n_classes: int, form: Form, anchored: bool) -> Moments:
    """With sums s and products G about an anchor a: m = a + s / n and S = G - s s' / n.

    An anchor that is itself a row leaves exact zeros in a column that is constant within the class.
    It is the heaviest row, as a light one may lie any distance from the mean.
    """
    anchor = np.zeros((n_classes, block.dense.shape[1]))
    if form != "each" and not anchored and n_classes <= min(max(8, block.width // 2), 24):
        members = block.weighted(block.members(0, n_classes))
        weight, sums = totals(members), block.sums(members)  # first, as it is the quicker at reading memory
        products = block.gram(block.weights) if form == "pooled" else block.squared().sums(members)
    else:
        xp, classes = namespace(block.dense), block.classes
        ordered = block.take(xp.argsort(classes, stable=True))  # a copy, so it may be written to
        later = xp.arange(1, n_classes, dtype=classes.dtype, device=classes.device)
        edges = [0, *to_host(xp.searchsorted(ordered.classes, later)).tolist(), len(block)]
        row_weights = ordered.ones() if ordered.weights is None else ordered.weights[None, :]
        weight, sums = np.zeros(n_classes), np.zeros((n_classes, block.width))
        products = np.zeros((n_classes, *(block.width,) * (2 if form == "each" else 1)))
        for k, (first, last) in enumerate(pairwise(edges)):
            if first == last:
                continue
            part = ordered.take(slice(first, last))
            if anchored:
                anchor[k] = to_host(part.dense[0 if part.weights is None else int(xp.argmax(part.weights)), :])
                part.dense -= part.near(anchor[k])
            weight[k] = last - first if part.weights is None else total(part.weights)
            sums[k] = part.sums(row_weights[:, first:last])
            if form == "each":
                products[k] = part.gram(part.weights)
            elif form == "diagonal":
                products[k] = part.squared().sums(row_weights[:, first:last])
        if form == "pooled":
            products = ordered.gram(ordered.weights)
    divisor = np.where(weight > 0, weight, 1.0)[:, None]
    squares = products if form == "diagonal" else np.einsum("...ii->...i", products)  # a view
    rounding = None if block.sparse is None else 1e-12 * squares
    products -= _outer(sums / np.sqrt(divisor), form)
    if rounding is not None:  # sparse terms have no anchor
        squares[squares < rounding] = 0.0
    return Moments(form, weight, block.spread(anchor) + sums / divisor, products)


def _outer(vectors: Floats, form: Form) -> Floats:
    """The outer product of each class's vector with itself, in the given form."""
    if form == "each":
        return vectors[:, :, None] * vectors[:, None, :]
    return vectors.T @ vectors if form == "pooled" else np.square(vectors)
