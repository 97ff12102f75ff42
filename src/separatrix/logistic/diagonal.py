"""Ridge over so many sparse terms that no p x p matrix is made: L-BFGS starts from the Hessian's diagonal."""

import operator
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Block, Floats
from separatrix.blocks.device import namespace
from separatrix.logistic.likelihood import Likelihood, probabilities
from separatrix.logistic.problem import Problem


@dataclass(frozen=True, slots=True, eq=False)
class Diagonal:
    """C kron H, where H is diagonal in the terms less their means m under the rows' curvatures.

    Sparse terms cannot be centred in the rows, so they are centred here, which parts them from the intercept.
    """

    uncoupling: Floats  # C^-1
    means: Floats  # m, with 0 for the intercept: shape (q,)
    curvatures: Floats  # of the loss along each centred term, shape (q,)
    strengths: Floats  # of the penalty, shape (q,)
    rank: int  # the most that the loss's Hessian can have

    def solve(self, gradient: Floats) -> Floats:
        step = (gradient - gradient[:, :1] * self.means) / (self.curvatures + self.strengths)
        step[:, 0] -= step @ self.means
        return step * self.uncoupling if len(step) == 1 else self.uncoupling @ step

    def log_det(self) -> float:
        """Apart from a constant. Where terms outnumber rows, the curvature lies in as many directions as rows."""
        strengths = self.strengths[1:]
        share = min(1.0, self.rank / max(len(strengths), 1))
        gained = share * np.log1p(self.curvatures[1:] / (share * strengths)).sum()
        return len(self.uncoupling) * float(np.log(self.curvatures[0]) + np.log(strengths).sum() + gained)


def row_variances(log_odds: Floats, block: Block) -> Floats:
    """w_i (1 - |p_i|^2), over all K classes, of shape (n,). The log-odds are overwritten."""
    _, shares = probabilities(log_odds)
    xp = namespace(shares)
    return block.weighted(1 - xp.sum(xp.square(shares), axis=0) - xp.square(1 - xp.sum(shares, axis=0)))


def diagonal_metric(likelihood: Likelihood, theta: Floats, coupling: Floats, strengths: Floats) -> Diagonal:
    basis = likelihood.basis
    assert basis is not None
    coef = basis.to_terms(theta[:, 1:])

    def sums(block: Block) -> Floats:
        assert block.sparse is not None
        block = block.holding(block.dense - block.of_dense(basis.centre), block.sparse)
        variances = row_variances(block.log_odds(coef) + theta[:, :1], block)
        variances = np.maximum(variances, block.weighted(np.full(1, 1e-12)))[None]
        return np.concatenate([variances.sum(axis=1), block.sums(variances)[0], block.squared().sums(variances)[0]])

    totals = likelihood.rows.fold(sums, operator.iadd) / max(len(theta), 2)
    first, second = totals[1:].reshape(2, -1)[:, basis.kept]
    return _centred(totals[0], first, second, coupling, strengths, likelihood.rows.count)


def null_metric(problem: Problem, coupling: Floats, strengths: Floats) -> Diagonal:
    """With intercepts alone every row has the same variance, so the moments give the diagonal without a pass."""
    shares = problem.class_sums[:, 0] / problem.gram[0]
    variance = max(1 - float(shares @ shares), 1e-12) / max(len(coupling), 2)
    first, second = variance * problem.class_sums.sum(axis=0), variance * problem.gram
    return _centred(first[0], first[1:], second[1:], coupling, strengths, problem.rows.count)


def _centred(total: float, first: Floats, second: Floats, coupling: Floats, strengths: Floats, rank: int) -> Diagonal:
    """From the sums over the rows of v, v x and v x^2, where v is a row's curvature."""
    means = first / total
    curvatures = np.append(total, np.maximum(second - first * means, 0.0))
    uncoupling = np.asarray(np.linalg.inv(coupling), dtype=np.float64)
    return Diagonal(uncoupling, np.append(0.0, means), curvatures, strengths, rank)
