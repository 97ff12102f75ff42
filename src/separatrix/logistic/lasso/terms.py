"""The standardised terms that a path works in, and the penalty on them."""

from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints, Mask
from separatrix.blocks.moments import class_moments
from separatrix.blocks.rank import is_flat
from separatrix.blocks.rows import Rows
from separatrix.logistic.outliers import refuse_vast_cells

_FAR = 1e3  # standard deviations from zero: a column beyond is centred before it is summed


@dataclass(frozen=True, slots=True, eq=False)
class Standardised:
    """z = [1, (x - mean) / deviation], of length q = 1 + p. A constant term's z is 0, so it never enters."""

    rows: Rows
    mean: Floats  # shape (p,)
    inverse: Floats  # 1 / deviation, or 0
    constant: Mask
    factors: Floats  # l1 and l2 of each term for a penalty of 1, shape (2, q)
    far: bool

    @property
    def sides(self) -> int:
        """The rows of theta: one for two classes, and otherwise one for each."""
        classes = len(self.rows.class_weights)
        return 1 if classes == 2 else classes

    def null_theta(self) -> Floats:
        theta, logs = np.zeros((self.sides, len(self.mean) + 1)), np.log(self.rows.class_weights)
        theta[:, 0] = logs[1] - logs[0] if self.sides == 1 else logs
        return theta

    def row_values(self, block: Block) -> Floats:
        """The classes, the shares of the weight and the offsets, of shape (3, n)."""
        values = np.empty((3, len(block)))
        values[0], values[1] = block.classes, block.weighted(1 / self.rows.class_weights.sum(keepdims=True))
        values[2] = 0.0 if block.offset is None else block.offset
        return values

    def columns(self, block: Block, terms: Ints) -> Floats:
        """Z', for the intercept and some of the p terms, of shape (1 + terms, n)."""
        columns = np.empty((1 + len(terms), len(block)))
        columns[0] = 1.0
        np.subtract(block.select(terms).to_dense().T, self.mean[terms, None], out=columns[1:])
        columns[1:] *= self.inverse[terms, None]
        return columns

    def near(self, block: Block) -> tuple[Block, Floats]:
        """The block, with its dense part centred if precision needs that, and its terms' remaining means."""
        if not self.far:
            return block, self.mean
        centre = block.of_dense(self.mean)
        return block.holding(block.dense - centre, block.sparse), self.mean - block.spread(centre)

    def of_sums(self, totals: Floats, sums: Floats, mean: Floats) -> Floats:
        """v Z, of shape (m, q), from v 1 and v X over blocks that `near` gave with this mean."""
        return np.column_stack([totals, (sums - totals[:, None] * mean) * self.inverse])

    def unfold(self, thetas: Floats) -> tuple[Floats, Floats]:
        """Intercepts and coefficients in the terms' own units, from shape (..., q)."""
        coef = thetas[..., 1:] * self.inverse
        return thetas[..., 0] - coef @ self.mean, coef

    def violation(self, theta: Floats, slope: Floats, penalty: float) -> float:
        """The most by which any optimality condition is missed."""
        l1, l2 = penalty * self.factors
        return float((np.abs(slope + l2 * theta + l1 * np.sign(theta)) - l1 * (theta == 0)).max())

    def cheapen(self, theta: Floats) -> None:
        """Move each term's coefficients together to where their penalty is least."""
        if len(theta) > 1:
            used = 1 + np.flatnonzero(theta[:, 1:].any(axis=0))
            theta[:, used] -= _cheapest_shift(theta[:, used], *self.factors[:, used])

    def urges(self, slopes: Floats) -> Floats:
        """The penalty below which each of the p terms would leave zero, from slopes of shape (..., K, q)."""
        return np.abs(slopes[..., 1:]).max(axis=-2) / self.factors[0, 1:]  # type: ignore[no-any-return]


def _cheapest_shift(theta: Floats, l1: Floats, l2: Floats) -> Floats:
    """For each term, the c that minimises the penalty on theta - c. No probability depends on it.

    One class at a time would take very many steps in that direction. The best c is one of the K
    coefficients, or else the penalty's slope is zero there.
    """
    sides, terms = theta.shape
    ratio = np.divide(l1, l2, out=np.zeros(terms), where=l2 > 0)
    best, least = np.zeros(terms), np.full(terms, np.inf)
    level = theta.mean(axis=0) + np.linspace(-1, 1, sides + 1)[:, None] * ratio
    for shift in (np.zeros(terms), *theta, *level[: (sides + 1) * bool(l2.any())]):
        cost = l1 * np.abs(theta - shift).sum(axis=0) + 0.5 * l2 * np.square(theta - shift).sum(axis=0)
        better = cost < least * (1 - 1e-15)
        best[better], least[better] = shift[better], cost[better]
    return best


def standardised(rows: Rows, l1_ratio: float, standardize: bool) -> Standardised:
    moments = class_moments(rows, "diagonal")
    mean, variance = moments.grand_mean(), moments.total_diagonal() / moments.weight.sum()
    constant = is_flat(variance, mean)
    if not standardize:
        refuse_vast_cells(rows, variance)
    inverse = 1 / np.sqrt(np.where(constant, 1.0, variance))
    factors = np.zeros((2, 1 + len(mean)))
    factors[0, 1:] = l1_ratio if standardize else l1_ratio * inverse
    factors[1, 1:] = 1 - l1_ratio if standardize else (1 - l1_ratio) * inverse**2
    inverse[constant] = 0.0
    return Standardised(rows, mean, inverse, constant, factors, bool((np.abs(mean) * inverse > _FAR).any()))
