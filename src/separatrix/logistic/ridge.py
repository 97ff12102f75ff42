"""Ridge logistic regression: mean log loss + lambda |b|^2 / 2, with a free intercept, as in glmnet."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Floats, Mask
from separatrix.blocks.limits import is_wide_sparse
from separatrix.blocks.moments import class_moments
from separatrix.blocks.rank import is_flat
from separatrix.blocks.rows import Rows, gather
from separatrix.logistic.diagonal import Diagonal, diagonal_metric, null_metric
from separatrix.logistic.follower import Follower, by_class
from separatrix.logistic.likelihood import Likelihood
from separatrix.logistic.minimise import Cholesky, Stop, descend, newton
from separatrix.logistic.outliers import refuse_vast_cells
from separatrix.logistic.penalised import Averaged, Penalised, approach, coupling
from separatrix.logistic.problem import (
    EXACT,
    FEW_ROWS,
    MANY_ROWS,
    ROUGH,
    Problem,
    prepare,
    prepare_diagonal,
    prepare_in_singles,
    refine,
)

_MOST_EXACT = 1_500  # parameters: past this, a Hessian costs more than the steps that it saves
_MANY_ROWS = 32_000  # from which dense fits too stop at a small share of a standard error
_ROUGH = 1e-2  # g'H^-1 g before a last step: near enough to compare penalties by
_ROUGH_BY_CLASS = 3e-3  # where L-BFGS's estimate of it runs low, and its last step gains less


@dataclass(frozen=True, slots=True, eq=False)
class Ridge:
    """Rows made ready to be fitted at any penalty."""

    problem: Problem
    scales: Floats  # D, with 0 for the intercept: shape (q, q), or (q,) where it is diagonal
    mean: Floats  # of all p terms
    constant: Mask
    typical: float  # a penalty from which a search can start

    def objective(self, penalty: float, likelihood: Likelihood) -> Penalised:
        return Penalised(self.strengths(penalty), None if self.exact else self.problem.gram, likelihood)

    def strengths(self, penalty: float) -> Floats:
        return penalty * float(self.problem.rows.class_weights.sum()) * self.scales

    @property
    def exact(self) -> bool:
        return self.problem.gram.ndim == 2 and math.prod(self.problem.shape) <= _MOST_EXACT

    def solve(self, penalty: float, start: Floats | None = None, rough: bool = False) -> Stop:
        """A rough solution is good enough to compare penalties by."""
        problem = self.problem
        if by_class(problem) and not rough:
            if (stop := Follower(problem, start).solve(self.strengths(penalty), FEW_ROWS)).converged:
                return stop
            start = stop.theta
        if self.exact:
            stop = self.on_pilot(penalty, start, rough)
            if not problem.staged:
                return stop
            return refine(problem, partial(self.objective, penalty), stop, _ROUGH if rough else problem.tolerance)
        objective = self.objective(penalty, problem.everything)
        if problem.gram.ndim == 1:
            return _without_squares(objective, start, problem, rough)
        point = objective.at(problem.null_theta() if start is None else start, curved=True)
        tolerance = (1e-4 if rough else 1e-11) * problem.unit  # the averaged metric may overstate the curvature
        point = newton(objective, point, tolerance, 15, 3).point
        assert point.metric is not None
        return descend(objective, point, point.metric, tolerance, 10_000)

    def on_pilot(self, penalty: float, start: Floats | None, rough: bool) -> Stop:
        """By Newton's method, and only roughly if the problem is staged."""
        problem = self.problem
        objective = self.objective(penalty, problem.pilot)
        if start is None and problem.patience > 1:
            start = approach(problem, objective.strengths, problem.patience).theta
        point = objective.at(problem.null_theta() if start is None else start, curved=True)
        tolerance = ROUGH if problem.staged else 1e-3 if rough else EXACT
        return newton(objective, point, tolerance * problem.pilot_unit, problem.patience, 200)

    def follow(self, follower: Follower, penalty: float) -> Stop:
        """A rough solution, from the follower's earlier ones where they help."""
        if self.exact or by_class(self.problem):
            stop = follower.solve(self.strengths(penalty), _ROUGH_BY_CLASS if by_class(self.problem) else _ROUGH)
            if stop.converged:
                return stop
        stop = self.solve(penalty, follower.theta, rough=True)
        follower.restart(stop.theta)
        return stop

    def adopt(self, intercept: Floats, coef: Floats) -> Floats | None:
        """Another fit of the same terms as a theta of this one, unless its basis is rotated.

        Nor where a rough fit would keep a trace of its start, which may have seen the held-out rows.
        """
        basis = self.problem.basis
        if basis.whitener is not None or by_class(self.problem):
            return None
        return np.column_stack([intercept + coef @ basis.centre, coef[:, basis.kept]])

    def negative_log_evidence(self, penalty: float, stop: Stop) -> float:
        """Laplace's approximation to the marginal likelihood, reading the penalty as a Gaussian prior."""
        metric = self.objective(penalty, self.problem.pilot).at(stop.theta, curved=True).metric
        assert isinstance(metric, Cholesky | Averaged | Diagonal)
        later, width = self.problem.shape
        return stop.point.value + 0.5 * (metric.log_det() - later * (width - 1) * math.log(penalty))


def _without_squares(objective: Penalised, start: Floats | None, problem: Problem, rough: bool) -> Stop:
    """L-BFGS from the Hessian's diagonal, which is taken again once the first steps have set the curvatures."""
    few, many = (1e-6, 1e-4) if rough else (FEW_ROWS, 0.1 * MANY_ROWS)
    tolerance = (many if problem.rows.count > _MANY_ROWS else few) * problem.unit
    point, coupled = objective.at(problem.null_theta() if start is None else start), coupling(problem.shape[0])
    if start is None:
        metric = null_metric(problem, coupled, objective.strengths)
    else:
        metric = diagonal_metric(objective.likelihood, start, coupled, objective.strengths)
    point = descend(objective, point, metric, tolerance, 3).point
    metric = diagonal_metric(objective.likelihood, point.theta, coupled, objective.strengths)
    return descend(objective, point, metric, tolerance, 10_000)


def prepare_ridge(rows: Rows, standardize: bool, rotate: bool = True, quick: bool = False) -> Ridge:
    """Collinear terms stay: the penalty shares their effect among them. `rotate` suits terms penalised alike.

    If `quick`, the pilot may be in single precision.
    """
    moments = class_moments(rows, "diagonal")
    mean, variance = moments.grand_mean(), moments.total_diagonal() / moments.weight.sum()
    constant = is_flat(variance, mean)
    if not standardize:
        refuse_vast_cells(rows, variance)
    kept = np.flatnonzero(~constant)
    scales = variance[kept] if standardize else np.ones(len(kept))
    size = float(np.exp(np.log(variance[kept] / scales).mean())) if len(kept) else 1.0
    typical = size * max(3.0, len(kept) / 4) / float(moments.weight.sum())
    if rotate and is_wide_sparse(rows.layout):
        return Ridge(prepare_diagonal(rows, kept, moments), np.append(0.0, scales), mean, constant, typical)
    if len(kept) <= rows.count or not rotate or rows.layout.sparse:
        problem = prepare_in_singles(rows) if quick and not constant.any() else None
        if problem is not None and problem.gram_factor() is None:
            problem = problem.in_doubles()
        return Ridge(problem or prepare(rows, terms=kept), np.append(0.0, scales), mean, constant, typical)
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


class RidgePath:
    """Fits of one set of rows, each started from those before."""

    def __init__(self, ridge: Ridge, rough: bool = True, start: Floats | None = None) -> None:
        self.ridge, self._rough = ridge, rough
        self._solved: dict[float, Stop] = {}
        self._follower = Follower(ridge.problem, start)

    def solve(self, penalty: float) -> Stop:
        if penalty not in self._solved:
            if self._rough:
                self._solved[penalty] = self.ridge.follow(self._follower, penalty)
            else:
                nearest = min(self._solved, key=lambda other: abs(math.log(other / penalty)), default=None)
                start = self._follower.theta if nearest is None else self._solved[nearest].theta
                self._solved[penalty] = self.ridge.solve(penalty, start)
        return self._solved[penalty]
