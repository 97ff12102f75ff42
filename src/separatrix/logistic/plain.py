"""The maximum-likelihood estimate, over the terms that the rows can identify."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Floats
from separatrix.blocks.rank import (
    Factor,
    collinear_findings,
    constant_findings,
    independent_terms,
    is_flat,
    nudged,
    restricted,
    well_conditioned,
    whitener,
)
from separatrix.blocks.rows import Rows, count_distinct
from separatrix.findings import Finding
from separatrix.logistic.minimise import Point, Stop, descend, newton, stalled
from separatrix.logistic.outliers import tempered_start
from separatrix.logistic.problem import EXACT, ROUGH, Problem, prepare, prepare_in_singles, refine
from separatrix.logistic.separation import (
    Separation,
    classifies_all,
    find_separation,
    lone_separators,
    proves_existence,
    typical_sizes,
)
from separatrix.logistic.smoothing import smoothed

_ROUNDS = 14  # Newton steps after which separation is suspected
_FINER = 1e-2  # g'H^-1 g: about as far as singles can go
_SLIGHT = 0.05  # about a tenth of a standard error


@dataclass(frozen=True, slots=True, eq=False)
class Identified:
    """A problem whose pilot has full rank."""

    problem: Problem
    gram_factor: Factor
    known_mean: Floats | None  # None where only a sample has been read
    findings: Sequence[Finding] = ()

    @property
    def mean(self) -> Floats:
        """Of all p terms."""
        if self.known_mean is not None:
            return self.known_mean
        assert self.problem.everything.average is not None
        return self.problem.everything.average.value()


@dataclass(frozen=True, slots=True, eq=False)
class Separated:
    separation: Separation
    complete: bool  # whether every row can be classified rightly


def identify(rows: Rows, quick: bool = False) -> Identified | None:
    """Leave out constant and collinear terms. None if there are more terms than distinct rows.

    If `quick`, the pilot may be in single precision.
    """
    problem = (prepare_in_singles(rows) if quick else None) or prepare(rows)
    if problem.single and (whole := _as_it_is(problem)):
        return whole
    if whole := _as_it_is(problem := problem.in_doubles()):
        return whole
    mean, scatter = problem.moments()
    constant = is_flat(scatter.diagonal() / rows.class_weights.sum(), mean)
    findings = constant_findings(rows.layout, constant)
    kept, basis = np.flatnonzero(~constant), None
    if well_conditioned(restricted(scatter, kept)) is None:
        if count_distinct(rows, len(kept) + 1) <= len(kept):
            return None
        independent = independent_terms(rows, kept, mean, scatter)
        findings += collinear_findings(rows.layout, kept[independent], kept[~independent], scatter)
        kept = kept[independent]
        if well_conditioned(reduced := restricted(scatter, kept)) is None:
            basis = Basis(kept, mean, whitener(reduced))
    problem = prepare(rows, basis, kept)
    if problem.sample and well_conditioned(problem.gram, 1e9) is None:
        problem = problem.without_sample()
    return Identified(problem, nudged(problem.gram, 1e-16), mean, findings)


def _as_it_is(problem: Problem) -> Identified | None:
    """None unless the pilot shows that every term can stay."""
    mean, found = problem.pilot_mean(), problem.gram_factor()
    if found is None or is_flat(problem.gram.diagonal()[1:] / problem.gram[0, 0], mean).any():
        return None
    return Identified(problem, found, None if problem.sample else mean)


def maximise(identified: Identified, blames: bool = True) -> Stop | Separated | None:
    """Find the estimate and show that it exists, or else show that it does not.

    None for rows on a device, if they need the searches for outliers and separation, which run on the host.
    """
    problem = identified.problem
    stop, exists = _attempt(problem, _first_point(problem, identified.gram_factor), _ROUNDS)
    if problem.single and not exists:
        problem = problem.in_doubles()
        stop = replace(stop, point=problem.pilot.at(stop.point.theta))
        stop, exists = _attempt(problem, stop.point, _ROUNDS) if stop.converged else (stop, False)
    if exists:
        if (stop := _finish(problem, stop)).converged or problem.sample is None:
            return stop
        # The pilot has missed a far row, or rounded it.
        whole = problem.without_sample()
        return maximise(replace(identified, problem=whole, gram_factor=nudged(whole.gram, 1e-16)), blames)
    if problem.layout.on_device:
        return None
    if (separation := lone_separators(problem.rows, problem.basis.kept)) is not None:
        return Separated(separation, classifies_all(problem.everything, stop.theta))
    if (theta := _restart(problem, stop)) is not None:
        problem = problem.without_sample() if problem.sample else problem
        stop = Stop(problem.everything.at(theta), stop.step, converged=False)
    for _ in range(4):
        if (complete := classifies_all(problem.everything, stop.theta)) or stop.converged:
            break
        stop, exists = _attempt(problem, stop.point, _ROUNDS // 2)
        if exists:
            return _finish(problem, stop)
    if (separation := find_separation(problem, stop.theta, complete, blames)) is not None:
        return Separated(separation, complete)
    return _past_far_rows(problem, stop.point)


def _past_far_rows(problem: Problem, point: Point) -> Stop:
    """A far row's curvature hides the others' pull until it has faded, so go on well past the usual point.

    Until then the Hessian says nothing, so the pull is also judged by the size of typical cells.
    """
    slight = _SLIGHT * problem.unit * np.sqrt(problem.rows.count) * typical_sizes(problem.everything)
    for tolerance in (1e-22, 0.0):
        point = newton(problem.everything, point, tolerance * problem.unit, 1, 100).point
        if (np.abs(point.gradient) < slight).all():
            return newton(problem.everything, point, EXACT * problem.unit, 1, 0)
    return Stop(point, np.full_like(point.theta, np.nan), converged=False)  # no step can be trusted


def _restart(problem: Problem, stop: Stop) -> Floats | None:
    """Where to go on from, over all rows, after the pilot has shown nothing. None: from where it stopped."""
    if classifies_all(problem.pilot, stop.theta):  # a sample may be separated where the table is not
        if problem.sample is None:
            return None
        return min(problem.null_theta(), 0.25 * stop.theta, key=lambda theta: problem.everything.at(theta).value)
    # A sample's search has more stages, and so can converge while a far row still hides the others' pull.
    if (problem.sample or not stop.converged) and (theta := tempered_start(problem)) is not None:
        return theta
    return problem.null_theta() if problem.sample else None


def _finish(problem: Problem, stop: Stop) -> Stop:
    if problem.sample is None and np.vdot(stop.point.gradient, stop.step) < EXACT * problem.unit:
        return stop
    return refine(problem, lambda likelihood: likelihood, stop, problem.tolerance, smoothed(problem, stop.point))


def _attempt(problem: Problem, point: Point, rounds: int) -> tuple[Stop, bool]:
    """Solve on the pilot, only roughly if `refine` is to follow. Also say whether the estimate is shown to exist."""
    stages = (ROUGH, _FINER, EXACT) if problem.sample else (ROUGH, EXACT) if problem.staged else (EXACT,)
    for tolerance in stages[:-1] if problem.single else stages:
        stop = newton(problem.pilot, point, tolerance * problem.pilot_unit, problem.patience, rounds)
        if not stop.converged:
            break
        if proves_existence(problem, stop):
            return stop, True
        point = stop.point
    return stop, False


def _first_point(problem: Problem, gram: Factor) -> Point:
    """Start from LDA's coefficients, damped, unless the intercepts alone fit better.

    With Q = M T^-1 from least squares and P the classes' shares, LDA's are (I - Q M'P)^-1 Q.
    """
    weights, sums = problem.class_sums[:, :1], problem.class_sums[:, 1:]
    total = problem.gram[0, 0]
    centre = problem.gram[0, 1:] / total
    gaps, shares = sums / weights - centre, weights[:, 0] / total
    solved = gram.solve(problem.class_sums)[:, 1:] / shares[:, None]
    coef = np.linalg.solve(np.eye(len(shares)) - 0.95 * (solved @ gaps.T) * shares, solved)
    theta = np.empty((len(shares), len(problem.gram)))
    theta[:, 0], theta[:, 1:] = np.log(shares) - np.einsum("kj,kj->k", coef, 0.5 * gaps + centre), coef
    point = problem.pilot.at(theta[1:] - theta[0], curved=problem.patience == 1)
    if not point.value < -total * (shares @ np.log(shares)):
        point = problem.pilot.at(problem.null_theta())
    if point.metric is None and problem.patience > 1:
        metric = _Kronecker(shares, gram, point.value / total)
        point = descend(problem.pilot, point, metric, problem.nearly, problem.patience, stalled).point
    return point


@dataclass(frozen=True, slots=True, eq=False)
class _Kronecker:
    """The Hessian of the model with intercepts alone, (diag(P) - P P') kron Z'WZ, lowered as the loss has fallen."""

    shares: Floats
    gram: Factor
    mean_loss: float

    def solve(self, gradient: Floats) -> Floats:
        solved = self.gram.solve(gradient) * (-(self.shares @ np.log(self.shares)) / max(self.mean_loss, 1e-3))
        return solved / self.shares[1:, None] + solved.sum(axis=0) / self.shares[0]  # type: ignore[no-any-return]
