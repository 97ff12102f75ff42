"""The log loss with a quadratic penalty, and stand-ins for its Hessian where that is too dear.

With more than two classes glmnet penalises K rows of coefficients, which at the optimum add up to zero.
In the K - 1 rows of theta that is the penalty C kron D, with C = I - 1 1' / K and D the terms' strengths.
"""

import operator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.linalg.lapack import dpotrs, dtrtri

from separatrix.blocks.block import Block, Floats
from separatrix.blocks.device import namespace, total
from separatrix.logistic.diagonal import Diagonal, diagonal_metric, row_variances
from separatrix.logistic.likelihood import Likelihood, probabilities
from separatrix.logistic.minimise import Cholesky, Point, descend, stalled
from separatrix.logistic.problem import Problem


@cache
def coupling(later: int) -> Floats:
    """C, for so many later classes."""
    return np.eye(later) - (0.0 if later == 1 else 1 / (later + 1))


@dataclass(frozen=True, slots=True, eq=False)
class Averaged:
    """C kron (omega Z'WZ + D): the Hessian if every row had the average curvature omega."""

    coupling: Floats
    terms: Cholesky

    def solve(self, gradient: Floats) -> Floats:
        return np.linalg.solve(self.coupling, dpotrs(self.terms.lower, gradient.T, lower=1)[0].T)

    def log_det(self) -> float:
        return len(self.coupling) * self.terms.log_det()  # apart from a constant


@dataclass(frozen=True, slots=True, eq=False)
class ByClass:
    """The Hessian in K rows of coefficients, without its blocks between classes: Z' diag(w p_k (1 - p_k)) Z + D.

    That takes K Gram matrices and factors of side q, where the whole takes K^2 / 2 and one of side K q.
    """

    roots: Floats  # the inverse of each block's Cholesky factor, shape (K, q, q)

    def solve(self, gradient: Floats) -> Floats:
        each = np.concatenate([-gradient.sum(axis=0, keepdims=True), gradient])  # the K rows add up to zero
        steps = ((self.roots @ each[:, :, None]).transpose(0, 2, 1) @ self.roots)[:, 0]
        return steps[1:] - steps[0]  # type: ignore[no-any-return]


def class_curvatures(likelihood: Likelihood, theta: Floats) -> Floats:
    """The likelihood's part of `ByClass`, of shape (K, q, q)."""

    def grams(block: Block) -> Floats:
        normaliser, later = probabilities(block.log_odds(theta))
        xp = namespace(later)
        shares = xp.concat([xp.exp(-normaliser)[None, :], later])
        weights = block.weighted(xp.abs(shares * (1 - shares)))
        return np.array([block.gram(weights[k, :]) for k in range(len(theta) + 1)])

    return likelihood.fold(grams, operator.iadd)


@dataclass(frozen=True, slots=True, eq=False)
class Penalised:
    strengths: Floats  # n lambda D: shape (q, q), or (q,) where it is diagonal
    gram: Floats | None  # given where the metric is the averaged one, or the diagonal
    likelihood: Likelihood

    def at(self, theta: Floats, curved: bool = False) -> Point:
        loss, gradient, hessian = self.likelihood.sums(theta, curved and self.gram is None)
        point = self.added(Point(theta, loss, gradient))
        if curved:
            point.metric = self._stand_in(theta) if hessian is None else self.metric(hessian)
        return point

    def added(self, point: Point, sign: float = 1.0) -> Point:
        """A point of the likelihood with the penalty added, or with a sign of -1 the reverse."""
        theta = point.theta
        pull = theta * self.strengths if self.strengths.ndim == 1 else theta @ self.strengths
        if len(theta) > 1:
            pull = coupling(len(theta)) @ pull
        pull *= sign
        return Point(theta, point.value + 0.5 * float(np.vdot(theta, pull)), point.gradient + pull)

    def metric(self, curvature: Floats) -> Cholesky | ByClass:
        """From the likelihood's Hessian or its `class_curvatures`, which are overwritten."""
        diagonal, width = self.strengths.ndim == 1, len(self.strengths)
        if curvature.ndim == 3:
            curvature += self._square()
            return ByClass(np.array([dtrtri(Cholesky(matrix).lower, lower=1)[0] for matrix in curvature]))
        if (later := len(curvature) // width) == 1 and not diagonal:
            return Cholesky(np.add(curvature, self.strengths, out=curvature))
        places = np.einsum("kjlj->klj" if diagonal else "kilj->klij", curvature.reshape(later, width, later, width))
        places += np.multiply.outer(coupling(later), self.strengths)
        return Cholesky(curvature)

    def _square(self) -> Floats:
        return np.diag(self.strengths) if self.strengths.ndim == 1 else self.strengths

    def _stand_in(self, theta: Floats) -> Averaged | Diagonal:
        assert self.gram is not None
        if self.gram.ndim == 1:
            return diagonal_metric(self.likelihood, theta, coupling(len(theta)), self.strengths)
        spread = self.likelihood.fold(partial(_summed_variance, theta), operator.add)
        omega = spread / (self.gram[0, 0] * len(theta)) / (2 if len(theta) == 1 else 1)
        return Averaged(coupling(len(theta)), Cholesky(omega * self.gram + self._square()))


def approach(problem: Problem, strengths: Floats, steps: int) -> Point:
    """From the intercepts alone towards the pilot's optimum. Their Hessian, a multiple of Z'WZ, costs no pass."""
    objective, shares = Penalised(strengths, None, problem.pilot), problem.class_sums[:, 0] / problem.gram[0, 0]
    metric = objective.metric(np.multiply.outer(shares if len(shares) > 2 else shares.prod(), problem.gram))
    return descend(objective, objective.at(problem.null_theta()), metric, problem.nearly, steps, stalled).point


def _summed_variance(theta: Floats, block: Block) -> float:
    return total(row_variances(block.log_odds(theta), block))
