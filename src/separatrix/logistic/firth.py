"""Firth's estimate: the likelihood penalised by Jeffreys' prior. It is finite under separation."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix.blocks.block import Block, Floats
from separatrix.blocks.rank import Factor, factor
from separatrix.blocks.rows import cut
from separatrix.logistic.likelihood import Likelihood, pairs, probabilities
from separatrix.logistic.minimise import Point, Stop, descend
from separatrix.logistic.problem import MANY_ROWS, Problem

_MOST_STEPS = 3_000
_STUCK = 10  # steps
_HEAVY = 100.0  # mean weight
NOISE = 1e13  # an inflation past which log det(H) is rounding, and no longer turns the search back


@dataclass(frozen=True, slots=True, eq=False)
class Jeffreys:
    """loss - log det(H) / 2, with the information H as its metric.

    Let M_i hold z_i' [H^-1]_kl z_i for each pair of later classes, and a_i = diag(M_i) - 2 M_i p_i. Then

        d log det(H) / d eta_ik = w_i p_ik (a_ik - p_i'a_i)

    which for two classes is the leverage times (1 - 2 p).
    """

    likelihood: Likelihood
    strength: float = 1.0  # multiplies the penalty

    def at(self, theta: Floats, curved: bool = True) -> Point:
        loss, gradient, information = self.likelihood.sums(theta, curved=True)
        assert information is not None
        return self.penalised(Point(theta, loss, gradient), factor(information))

    def penalised(self, plain: Point, found: Factor | None) -> Point:
        """From the likelihood's own point, and the information there."""
        theta = plain.theta
        if found is None or not found.within(NOISE):
            return Point(theta, math.inf, plain.gradient)
        later, width = theta.shape
        first, second = pairs(later)
        forms = (found.root.T @ found.root).reshape(later, width, later, width)[first, :, second, :]

        def slopes(block: Block) -> Floats:
            return sum(_log_det_slopes(piece, theta, forms) for piece in cut(block, 2 * later**2))  # type: ignore[return-value]

        gradient = plain.gradient - 0.5 * self.strength * self.likelihood.fold(slopes, operator.iadd)
        return Point(theta, plain.value - 0.5 * self.strength * found.log_det(), gradient, Information(found.root))


@dataclass(frozen=True, slots=True, eq=False)
class Information:
    """A metric from the root A of an information matrix, whose inverse is A'A."""

    root: Floats

    def solve(self, gradient: Floats) -> Floats:
        return (self.root @ gradient.ravel() @ self.root).reshape(gradient.shape)


def _log_det_slopes(block: Block, theta: Floats, forms: Floats) -> Floats:
    _, shares = probabilities(block.log_odds(theta))
    first, second = pairs(len(theta))
    variances = np.empty((len(theta), len(theta), len(block)))
    variances[first, second] = variances[second, first] = block.quadratics(forms)
    return block.sums(block.weighted(row_slopes(shares, variances)))


def row_slopes(shares: Floats, variances: Floats) -> Floats:
    """d log det(H) / d eta_ik at a weight of 1, from p of shape (K - 1, ...) and M of shape (K - 1, K - 1, ...)."""
    pull: Floats = np.einsum("kk...->k...", variances) - 2 * np.einsum("kl...,l...->k...", variances, shares)
    pull -= np.einsum("k...,k...->...", shares, pull)
    return np.multiply(pull, shares, out=pull)


def fit_firth(problem: Problem) -> Stop:
    """Always from zero: where many terms separate, the objective has several optima, and the start picks one."""
    unit = max(problem.unit, 1.0)
    theta = np.zeros(problem.shape)
    if unit > _HEAVY:  # the loss would carry the search far past the optimum, so weaken the penalty by stages
        for strength in np.geomspace(unit, 1.0, min(int(math.log10(unit)), 16), endpoint=False):
            theta = _solve(problem.pilot, theta, 1e-2 * strength, strength).point.theta
    if problem.sample is None:
        return _solve(problem.everything, theta, 1e-18 * unit * problem.rows.count)
    start = _solve(problem.pilot, theta, 1e-3 * unit)
    return _solve(problem.everything, start.theta, 1e-2 * MANY_ROWS * unit)


def _solve(likelihood: Likelihood, theta: Floats, tolerance: float, strength: float = 1.0) -> Stop:
    """Scoring alone can stall, as the penalty's own curvature is missing from H. L-BFGS learns it."""
    objective = Jeffreys(likelihood, strength)
    point = objective.at(theta)
    if point.metric is None:
        return Stop(point, np.zeros_like(theta), converged=False)
    stop = descend(objective, point, point.metric, tolerance, _MOST_STEPS, _stuck)
    return replace(stop, converged=bool(np.vdot(stop.point.gradient, stop.step) <= tolerance))


def _stuck(_: Point, estimates: Sequence[float]) -> bool:
    """Whether the search stands still. The rounding of log det(H) can leave it only steps too short to matter."""
    recent = estimates[-_STUCK:]
    return len(recent) == _STUCK and max(recent) < 1.001 * min(recent)
