"""The coordinates that gradient descent moves in, the bound on its step, and the loop that suits the table."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.moments import class_moments
from separatrix.blocks.rank import is_flat
from separatrix.blocks.rows import Rows, gather
from separatrix.logistic import descent_loop
from separatrix.logistic.likelihood import Likelihood
from separatrix.logistic.paths import class_rows

MOST_COMPILED = 1_000_000  # products in one step: past this, BLAS on the rows where they lie is quicker
_MOST_GRAM = 400  # terms: past this, Lanczos's method finds the largest eigenvalue without a p x p matrix


@dataclass(frozen=True, slots=True, eq=False)
class Design:
    """z = [1, (x - centre) / scale], over the terms that vary. Each array has shape (p,)."""

    mean: Floats
    centre: Floats
    scale: Floats
    kept: Ints
    likelihood: Likelihood  # in a basis that is centred only at the dense terms, and not scaled

    def dense(self, block: Block) -> Floats:
        """z for each row, of shape (n, q)."""
        terms = (block.select(self.kept).to_dense() - self.centre[self.kept]) / self.scale[self.kept]
        return np.column_stack([np.ones(len(block)), terms])

    def to_basis(self, theta: Floats) -> Floats:
        """Coefficients of z, of shape (m, q), as those of the likelihood's basis."""
        slopes = theta[:, 1:] / self.scale[self.kept]
        return np.column_stack([theta[:, 0] - slopes @ self._shift(), slopes])

    def from_basis(self, sums: Floats) -> Floats:
        """Sums over the likelihood's basis, of shape (m, q), as sums over z."""
        return np.column_stack([sums[:, 0], (sums[:, 1:] - sums[:, :1] * self._shift()) / self.scale[self.kept]])

    def unfold(self, path: Floats) -> tuple[Floats, Floats]:
        """Turn log-odds coefficients, (R, K - 1, q), into intercepts and coefficients in scikit-learn's shapes."""
        if path.shape[1] > 1:
            path = class_rows(path)
        coef = Basis(self.kept, self.centre).to_terms(path[..., 1:] / self.scale[self.kept])
        return path[..., 0] - np.einsum("rkp,p->rk", coef, self.centre), coef

    def _shift(self) -> Floats:
        assert self.likelihood.basis is not None
        return (self.centre - self.likelihood.basis.centre)[self.kept]


def design_of(rows: Rows, standardize: bool) -> Design:
    moments = class_moments(rows, "diagonal")
    mean, variance = moments.grand_mean(), moments.total_diagonal() / moments.weight.sum()
    flat = is_flat(variance, mean)
    centre = mean if standardize else np.zeros_like(mean)
    scale = np.sqrt(np.where(flat, 1.0, variance)) if standardize else np.ones_like(mean)
    dense = rows.fold(lambda block: block.spread(np.ones(block.dense.shape[1])), lambda first, _: first)
    basis = Basis(np.flatnonzero(~flat), centre * dense)
    remoteness = float(np.abs(basis.centre / scale)[basis.kept].max(initial=0.0))
    return Design(mean, centre, scale, basis.kept, Likelihood(rows, basis, remoteness))


def lipschitz_bound(design: Design) -> float:
    """L, which no eigenvalue of the mean loss's Hessian exceeds: the largest of Z'WZ / n, times 1/4 for two
    classes and 1/2 for more. Those are the most that p (1 - p) and diag(p) - p p' can be.
    """
    likelihood, size = design.likelihood, len(design.kept) + 1

    def times_gram(vector: Floats) -> Floats:
        theta = design.to_basis(vector.reshape(1, size))
        sums = likelihood.fold(lambda block: block.sums(block.weighted(block.scores(theta))), operator.iadd)
        return design.from_basis(sums).ravel()

    if size <= _MOST_GRAM:
        gram = likelihood.fold(lambda block: block.gram(block.weights), operator.iadd)
        largest = np.linalg.eigvalsh(design.from_basis(design.from_basis(gram).T))[-1]
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh

        start = np.random.default_rng(0).standard_normal(size)
        largest = eigsh(LinearOperator((size, size), times_gram, dtype=float), 1, v0=start, tol=1e-10)[0][0]
    weights = likelihood.rows.class_weights
    return float(largest / weights.sum()) / (4 if len(weights) == 2 else 2)


@dataclass(frozen=True, slots=True, eq=False)
class Loop:
    """`descent_loop`'s two functions, for some rows."""

    advance: Callable[[Floats, Floats, Floats, Floats], None]
    losses_along: Callable[[Floats], Floats]
    products: int  # about how many multiplications one pass takes, with allowance for padding and exponentials

    @property
    def compiled(self) -> bool:
        return self.products <= MOST_COMPILED


def loop_for(design: Design, rows: Rows) -> Loop:
    later, total = len(rows.class_weights) - 1, rows.class_weights.sum()
    products = (rows.count + 32) * (len(design.mean) + 16) * later
    if products <= MOST_COMPILED:
        block = gather(rows)
        tiles = descent_loop.tiles(
            design.dense(block), block.classes, block.weighted(np.ones(len(block))) / total, later
        )
        return Loop(partial(descent_loop.advance, tiles), partial(descent_loop.losses_along, tiles), products)
    likelihood = replace(design.likelihood, rows=rows)

    def advance(theta: Floats, rates: Floats, path: Floats, losses: Floats) -> None:
        for step in range(len(losses)):
            point = likelihood.at(design.to_basis(theta))
            path[step], losses[step] = theta, point.value / total
            theta -= rates @ design.from_basis(point.gradient / total)

    def losses_along(path: Floats) -> Floats:
        return np.array([likelihood.at(design.to_basis(theta)).value / total for theta in path])

    return Loop(advance, losses_along, products)
