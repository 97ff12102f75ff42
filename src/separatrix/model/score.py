"""The one form that every fitted model takes."""

import operator
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from separatrix.blocks.block import Block, Floats, Mask
from separatrix.blocks.device import into, namespace
from separatrix.blocks.products import squared_lengths

# The intercept of a class that has no rows yet. JSON cannot hold minus infinity.
NEVER = -1e300

_FAR = 100.0  # standard deviations between a class's mean and the point that a square is expanded about
_FEW_ROWS, _FEW_CELLS = 16, 20_000
_BAND, _MOST_BANDS = 20, 4


@dataclass(frozen=True, eq=False)
class Score:
    """For class k and terms x:  score_k = b_k + w_k'x - |A_k (x - m_k)|^2 / 2.

    A linear model has no A. Naive Bayes has a diagonal one, held as its diagonal.
    """

    intercept: Floats  # b, shape (K,)
    coef: Floats  # w, shape (K, p)
    centre: Floats | None = None  # m, shape (K, p)
    root: Floats | None = None  # A, shape (K, r, p), or (K, p) when diagonal

    def __call__(self, block: Block) -> Floats:
        """The scores of a block's rows, of shape (K, n)."""
        if self.root is None or self.centre is None:
            scores = block.scores(self.coef)
        elif self.root.ndim == 2:
            scores = block.scores(self.coef) - 0.5 * _diagonal(block, self.centre, self.root)
        else:
            scores = -0.5 * reduce(operator.iadd, map(partial(_distances, block.with_intercept()), self._bands))
            if self.coef.any():
                scores += block.scores(self.coef)
        scores += block.near(self.intercept[:, None])
        return scores

    def relative(self, block: Block) -> Floats:
        """The scores, less some amount in each row. A linear model of two classes then needs only one product."""
        if self.root is not None or len(self.intercept) != 2 or len(block) * block.width < _FEW_CELLS:
            return self(block)
        xp, log_odds = namespace(block.dense), block.scores(self.coef[1:] - self.coef[:1])
        log_odds += float(self.intercept[1] - self.intercept[0])
        return xp.concat([xp.zeros_like(log_odds), log_odds])  # type: ignore[no-any-return]

    @cached_property
    def _bands(self) -> list[Floats]:
        """Each [-A m, A], cut into bands of rows. A is triangular, so its first rows need only the first terms.

        A x - A m loses only the digits that the cells lack, so rows need no centring.
        """
        assert self.root is not None
        assert self.centre is not None
        whole = np.concatenate([-(self.root @ self.centre[:, :, None]), self.root], axis=2)
        bands = np.array_split(whole, min(1 + whole.shape[1] // _BAND, _MOST_BANDS), axis=1)
        reaches = [1 + np.flatnonzero(band.any(axis=(0, 1))).max(initial=0) for band in bands[:-1]]
        return [band[:, :, :reach].copy() for band, reach in zip(bands, [*reaches, None], strict=True)]

    def work_width(self, sparse: bool = False) -> int:
        """The doubles that scoring one row takes, beside the row itself."""
        classes, terms = map(int, self.coef.shape)
        if self.root is None or (sparse and self.root.ndim == 2):
            return 2 * classes
        return 2 * classes + (classes * len(self.root[0]) if self.root.ndim == 3 else terms)

    def among(self, present: Mask) -> "Score":
        """This score within a longer list of classes, of which it covers those marked present."""

        def widened(values: Floats, filler: float = 0.0) -> Floats:
            wide = np.full((len(present), *values.shape[1:]), filler)
            wide[present] = values
            return wide

        quadratic = [widened(part) for part in (self.centre, self.root) if part is not None]
        return Score(widened(self.intercept, NEVER), widened(self.coef), *quadratic)


def _distances(design: Block, band: Floats) -> Floats:
    """A band's part of each |A (x - m)|^2, from rows of [1, x]."""
    classes, rank, terms = band.shape
    whitened = design.select(np.arange(terms)).scores(band.reshape(classes * rank, terms))
    return squared_lengths(namespace(whitened).reshape(whitened, (classes, rank, len(design))))


def _diagonal(block: Block, centre: Floats, root: Floats) -> Floats:
    """sum_j a_kj^2 (x_j - m_kj)^2. The square is expanded, unless that would cancel its digits.

    Sparse terms are expanded about zero, which keeps them sparse, and dense ones about the mean of the centres.
    """
    precision = np.square(root)
    if block.sparse is None:
        return _dense_diagonal(block, centre, precision)
    expanded = _keeps_digits(centre, precision)
    expanded[block.sparse.dense_at] = False
    near = precision * expanded
    distances = _dense_diagonal(block, centre, precision - near)
    if near.any():
        pull = near * centre
        distances += block.squared().scores(near) - 2 * block.scores(pull) + (pull * centre).sum(axis=1)[:, None]
    return distances


def _keeps_digits(centre: Floats, precision: Floats) -> Mask:
    """The terms in which every class's centre is near enough to zero for the square to be expanded."""
    return (precision * np.square(centre)).max(axis=0) < _FAR**2  # type: ignore[no-any-return]


def _dense_diagonal(block: Block, centre: Floats, precision: Floats) -> Floats:
    """With z = x - c and u = m - c, the sum is a^2 z^2 - 2 a^2 u z + a^2 u^2: two products serve all the classes."""
    if len(block) <= _FEW_ROWS:
        return _class_by_class(block, centre, precision)
    present = precision > 0
    middle = (centre * present).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    expanded = _keeps_digits(centre - middle, precision)
    if not len(used := np.flatnonzero(expanded & present.any(axis=0))):
        return _class_by_class(block, centre, precision)
    apart, near = (centre - middle)[:, used], precision[:, used]
    gaps = block.select(used).to_dense() - block.near(middle[used])
    distances: Floats = block.near(-2 * near * apart) @ gaps.T
    gaps *= gaps
    distances += block.near(near) @ gaps.T
    distances += block.near((near * np.square(apart)).sum(axis=1)[:, None])
    if not expanded.all():
        distances += _class_by_class(block, centre, precision * ~expanded)
    return distances


def _class_by_class(block: Block, centre: Floats, precision: Floats) -> Floats:
    used = np.flatnonzero(precision.any(axis=0))
    cells = block.select(used).to_dense()
    xp, centre, precision = namespace(cells), block.near(centre[:, used]), block.near(precision[:, used])
    if len(block) <= _FEW_ROWS:
        return (xp.square(cells - centre[:, None, :]) @ precision[:, :, None])[:, :, 0]  # type: ignore[no-any-return]
    gaps, distances = xp.empty_like(cells), []
    for k in range(centre.shape[0]):
        gaps = into(gaps, xp.subtract, cells, centre[k, :])
        gaps *= gaps
        distances.append(gaps @ precision[k, :])
    return xp.stack(distances)  # type: ignore[no-any-return]


def log_softmax(scores: Floats) -> Floats:
    """Turn scores of shape (K, n) into log-probabilities, in place."""
    xp = namespace(scores)
    scores -= xp.max(scores, axis=0)
    scores -= xp.log(xp.sum(xp.exp(scores), axis=0))
    return scores


def softmax(scores: Floats) -> Floats:
    """Turn scores of shape (K, n) into probabilities, in place."""
    xp = namespace(scores)
    scores -= xp.max(scores, axis=0)
    scores = into(scores, xp.exp, scores)
    scores /= xp.sum(scores, axis=0)
    return scores
