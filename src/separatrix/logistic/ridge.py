"""Ridge logistic regression: mean log loss + lambda |b|^2 / 2, with a free intercept, as in glmnet.

With more than two classes glmnet penalises K rows of coefficients, which at the optimum add up to zero.
In the K - 1 rows of theta that is the penalty C kron D, with C = I - 1 1' / K and D the terms' variances.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrs

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, Mask
from separatrix.blocks.limits import is_wide_sparse
from separatrix.blocks.moments import class_moments
from separatrix.blocks.rank import is_flat
from separatrix.blocks.rows import Rows, gather
from separatrix.logistic.diagonal import Diagonal, diagonal_metric, row_variances
from separatrix.logistic.likelihood import Likelihood
from separatrix.logistic.minimise import Cholesky, Point, Stop, descend, newton
from separatrix.logistic.problem import EXACT, FEW_ROWS, MANY_ROWS, ROUGH, Problem, prepare, prepare_diagonal, refine

_MOST_EXACT = 1_500  # parameters: past this, a Hessian costs more than the steps that it saves
_MANY_ROWS = 32_000  # from which dense fits too stop at a small share of a standard error
_ROUGH = 1e-2  # g'H^-1 g before a last step: near enough to compare penalties by


@dataclass(frozen=True, slots=True, eq=False)
class _Averaged:
    """C kron (omega Z'WZ + D): the Hessian if every row had the average curvature omega."""

    coupling: Floats
    terms: Cholesky

    def solve(self, gradient: Floats) -> Floats:
        return np.linalg.solve(self.coupling, dpotrs(self.terms.lower, gradient.T, lower=1)[0].T)

    def log_det(self) -> float:
        return len(self.coupling) * self.terms.log_det()  # apart from a constant


@dataclass(frozen=True, slots=True, eq=False)
class _Penalised:
    coupling: Floats  # C
    strengths: Floats  # n lambda D: shape (q, q), or (q,) where it is diagonal
    gram: Floats | None  # given where the metric is the averaged one, or the diagonal
    likelihood: Likelihood

    def at(self, theta: Floats, curved: bool = False) -> Point:
        return self.given(theta, *self.likelihood.sums(theta, curved and self.gram is None), curved)

    def given(self, theta: Floats, loss: float, gradient: Floats, hessian: Floats | None, curved: bool) -> Point:
        """Add the penalty to the likelihood's sums. The Hessian is overwritten."""
        diagonal = self.strengths.ndim == 1
        pull = self.coupling @ (theta * self.strengths if diagonal else theta @ self.strengths)
        point = Point(theta, loss + 0.5 * float(np.vdot(theta, pull)), gradient + pull)
        if hessian is not None:
            places = np.einsum("kjlj->klj" if diagonal else "kilj->klij", hessian.reshape(*theta.shape, *theta.shape))
            places += np.multiply.outer(self.coupling, self.strengths)
            point.metric = Cholesky(hessian)
        elif curved and self.gram is not None and self.gram.ndim == 1:
            point.metric = diagonal_metric(self.likelihood, theta, self.coupling, self.strengths)
        elif curved and self.gram is not None:
            spread = self.likelihood.fold(partial(_summed_variance, theta), lambda a, b: a + b)
            omega = spread / (self.gram[0, 0] * len(theta)) / (2 if len(theta) == 1 else 1)
            strengths = np.diag(self.strengths) if diagonal else self.strengths
            point.metric = _Averaged(self.coupling, Cholesky(omega * self.gram + strengths))
        return point


def _summed_variance(theta: Floats, block: Block) -> float:
    return float(row_variances(block.log_odds(theta), block).sum())


@dataclass(frozen=True, slots=True, eq=False)
class Ridge:
    """Rows made ready to be fitted at any penalty."""

    problem: Problem
    scales: Floats  # D, with 0 for the intercept: shape (q, q), or (q,) where it is diagonal
    mean: Floats  # of all p terms
    constant: Mask
    typical: float  # a penalty from which a search can start

    def objective(self, penalty: float, likelihood: Likelihood) -> _Penalised:
        strengths = penalty * self.problem.rows.class_weights.sum() * self.scales
        return _Penalised(self.coupling, strengths, None if self.exact else self.problem.gram, likelihood)

    @property
    def coupling(self) -> Floats:
        later = self.problem.shape[0]
        return np.eye(later) - (0.0 if later == 1 else 1 / (later + 1))

    @property
    def exact(self) -> bool:
        return self.problem.gram.ndim == 2 and math.prod(self.problem.shape) <= _MOST_EXACT

    def solve(self, penalty: float, start: Floats | None = None, rough: bool = False) -> Stop:
        """A rough solution is good enough to compare penalties by."""
        problem = self.problem
        objective = self.objective(penalty, problem.pilot if self.exact else problem.everything)
        point = objective.at(problem.null_theta() if start is None else start, curved=True)
        if problem.gram.ndim == 1:
            return _without_squares(objective, point, problem, rough)
        if not self.exact:  # the averaged metric may overstate the curvature, so stop much later
            tolerance = (1e-4 if rough else 1e-11) * problem.unit
            point = newton(objective, point, tolerance, 15, 3).point
            assert point.metric is not None
            return descend(objective, point, point.metric, tolerance, 10_000)
        tolerance = ROUGH if problem.staged else 1e-3 if rough else EXACT
        stop = newton(objective, point, tolerance * problem.pilot_unit, problem.patience, 200)
        if not problem.staged:
            return stop
        return refine(problem, partial(self.objective, penalty), stop, _ROUGH if rough else problem.tolerance)

    def adopt(self, intercept: Floats, coef: Floats) -> Floats | None:
        """Another fit of the same terms as a theta of this one, unless its basis is rotated."""
        basis = self.problem.basis
        if basis.whitener is not None:
            return None
        return np.column_stack([intercept + coef @ basis.centre, coef[:, basis.kept]])

    def negative_log_evidence(self, penalty: float, stop: Stop) -> float:
        """Laplace's approximation to the marginal likelihood, reading the penalty as a Gaussian prior."""
        metric = self.objective(penalty, self.problem.pilot).at(stop.theta, curved=True).metric
        assert isinstance(metric, Cholesky | _Averaged | Diagonal)
        later, width = self.problem.shape
        return stop.point.value + 0.5 * (metric.log_det() - later * (width - 1) * math.log(penalty))


def _without_squares(objective: _Penalised, point: Point, problem: Problem, rough: bool) -> Stop:
    """L-BFGS from the Hessian's diagonal, which is taken again once the first steps have set the curvatures."""
    few, many = (1e-6, 1e-4) if rough else (FEW_ROWS, 0.1 * MANY_ROWS)
    tolerance = (many if problem.rows.count > _MANY_ROWS else few) * problem.unit
    assert point.metric is not None
    point = descend(objective, point, point.metric, tolerance, 3).point
    metric = diagonal_metric(objective.likelihood, point.theta, objective.coupling, objective.strengths)
    return descend(objective, replace(point, metric=None), metric, tolerance, 10_000)


def prepare_ridge(rows: Rows, standardize: bool, rotate: bool = True) -> Ridge:
    """Collinear terms stay: the penalty shares their effect among them. `rotate` suits terms penalised alike."""
    moments = class_moments(rows, "diagonal")
    mean, variance = moments.grand_mean(), moments.total_diagonal() / moments.weight.sum()
    constant = is_flat(variance, mean)
    kept = np.flatnonzero(~constant)
    scales = variance[kept] if standardize else np.ones(len(kept))
    size = float(np.exp(np.log(variance[kept] / scales).mean())) if len(kept) else 1.0
    typical = size * max(3.0, len(kept) / 4) / float(moments.weight.sum())
    if rotate and is_wide_sparse(rows.layout):
        return Ridge(prepare_diagonal(rows, kept, moments), np.append(0.0, scales), mean, constant, typical)
    if len(kept) <= rows.count or not rotate or rows.layout.sparse:
        return Ridge(prepare(rows, terms=kept), np.append(0.0, scales), mean, constant, typical)
    # The optimum lies in the span of the rows, and the penalty does not change under rotation: work in that span.
    scaled = (gather(rows).select(kept).to_dense() - mean[kept]) / np.sqrt(scales)
    if standardize:
        squares, vectors = np.linalg.eigh(scaled @ scaled.T)
        spanned = squares > 1e-12 * squares[-1]
        rotation = (vectors[:, spanned] / np.sqrt(squares[spanned])).T @ scaled
    else:  # columns of very different sizes would lose the small ones in that product
        rotation = np.linalg.qr(scaled.T)[0].T
    problem = prepare(rows, Basis(kept, mean, rotation / np.sqrt(scales)))
    return Ridge(problem, np.append(0.0, np.ones(len(rotation))), mean, constant, typical)


@dataclass(frozen=True, slots=True, eq=False)
class _Expansion:
    """The likelihood about theta, with a Hessian that was taken at `origin`."""

    theta: Floats
    loss: float
    gradient: Floats
    hessian: Floats
    origin: Floats


class RidgePath:
    """Fits of one set of rows, each started from that at the nearest penalty so far.

    With many rows, neighbouring penalties hardly move any row's log-odds, so one expansion of the
    likelihood gives rough fits for them all.
    """

    def __init__(self, ridge: Ridge, rough: bool = True, start: Floats | None = None) -> None:
        self.ridge, self._rough, self._start = ridge, rough, start
        self._solved: dict[float, Stop] = {}
        self._expansion: _Expansion | None = None

    def solve(self, penalty: float) -> Stop:
        if penalty not in self._solved:
            nearest = min(self._solved, key=lambda other: abs(math.log(other / penalty)), default=None)
            start = self._start if nearest is None else self._solved[nearest].theta
            ridge, stop = self.ridge, None
            if self._rough and ridge.exact and ridge.problem.staged and start is not None:
                stop = self._expanded(penalty, start)
            self._solved[penalty] = stop or ridge.solve(penalty, start, self._rough)
        return self._solved[penalty]

    def _expanded(self, penalty: float, start: Floats) -> Stop | None:
        """Newton steps on a kept Hessian, while they converge fast.

        If no log-odds has moved by more than m since that was taken, a step leaves about m^2 of g'H^-1 g.
        """
        problem, last = self.ridge.problem, math.inf
        objective, near = self.ridge.objective(penalty, problem.everything), self._expansion
        if near is None:
            loss, gradient, hessian = problem.pilot.sums(start, curved=True)
            if problem.sample is not None:
                loss, gradient, _ = problem.everything.sums(start, curved=False)
            assert hessian is not None
            near = _Expansion(start, loss, gradient, hessian, start)
        self._expansion = None
        while True:
            point = objective.given(near.theta, near.loss, near.gradient, near.hessian.copy(), curved=True)
            assert point.metric is not None
            step = point.metric.solve(point.gradient)
            left = decrement = float(np.vdot(point.gradient, step)) / problem.unit
            if not decrement < 0.2 * last:
                return None
            if problem.sample is None and _ROUGH < decrement < 1:
                left *= problem.everything.largest_move(near.theta - step - near.origin) ** 2
            if left <= _ROUGH:
                self._expansion = near
                return Stop(point, step, converged=True)
            loss, gradient, _ = problem.everything.sums(near.theta - step, curved=False)
            near, last = _Expansion(near.theta - step, loss, gradient, near.hessian, near.origin), decrement
