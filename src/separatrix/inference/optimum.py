"""A logistic model's likelihood at its coefficients: where every error, interval and test starts."""

import math
import operator
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.moments import class_moments
from separatrix.blocks.rank import Factor, factor, well_conditioned
from separatrix.blocks.rows import NotFiniteError
from separatrix.findings import DataError
from separatrix.inference.subject import Subject, other_rows, require_same_sums
from separatrix.logistic.firth import Jeffreys
from separatrix.logistic.likelihood import Average, Likelihood
from separatrix.logistic.minimise import Objective, Point, newton
from separatrix.logistic.plain import identify

_FEW_CELLS = 150_000  # `identify` holds such a table as a design, on which later passes are quicker
_AT_OPTIMUM = 2e-5  # g'H^-1 g, where a fit leaves 1e-6 at most
_PENALISED_OPTIMUM = 0.02  # standard deviations of a term's gradient


@dataclass(frozen=True, slots=True, eq=False)
class Optimum:
    """theta has shape (K - 1, q), in the likelihood's basis. Its P entries are the parameters."""

    likelihood: Likelihood
    basis: Basis
    objective: Objective  # the likelihood, or Firth's penalised one
    point: Point
    least: float  # the objective's minimum, which a fit to many rows stops just short of
    loss: float  # without any penalty
    information: Factor
    to_terms: Floats  # T, shape (q, q): T theta_k is the intercept, and then each kept term's coefficient
    unit: float
    bottom: Floats  # flattened theta, after the last step to `least`

    @property
    def theta(self) -> Floats:
        return self.point.theta

    @property
    def firth(self) -> bool:
        return self.objective is not self.likelihood

    def covariance(self) -> Floats:
        """The inverse information, of shape (P, P)."""
        return self.information.root.T @ self.information.root

    def contrasts(self, places: Ints | None = None) -> Floats:
        """The rows that give those coefficients from flattened theta, class by class. Place 0 is the intercept."""
        return self.by_class(self.to_terms if places is None else self.to_terms[places])

    def by_class(self, rows: Floats) -> Floats:
        """Apply rows of shape (m, q) to each class's part of flattened theta: shape ((K - 1) m, P)."""
        return np.asarray(np.kron(np.eye(len(self.theta)), rows), dtype=np.float64)


def log_odds_coefficients(subject: Subject) -> Floats:
    """Each later class's intercept and coefficients against the first, of shape (K - 1, 1 + p)."""
    stacked = np.column_stack([subject.model.score.intercept, subject.model.score.coef])
    return stacked[1:] - stacked[0]  # type: ignore[no-any-return]


def optimum_of(subject: Subject) -> Optimum:
    """For a maximum-likelihood or Firth model. Rows with other sums, or a gradient that is not zero, are refused.

    A large table is first read as it is, in one pass. If its information is well conditioned, no term was
    left out and no digit is lost. Otherwise `identify` finds the terms and the basis that the fit used.
    """
    rows, coef = subject.rows, log_odds_coefficients(subject)
    terms = len(rows.layout.terms)
    if rows.count * terms > _FEW_CELLS and coef.all() and (optimum := _in_one_pass(subject, coef)) is not None:
        return optimum
    require_same_sums(subject)
    if (identified := identify(rows)) is None:
        raise other_rows("they are too few for its terms")
    basis, likelihood = identified.problem.basis, identified.problem.everything
    if np.delete(coef[:, 1:], basis.kept, axis=1).any():
        raise other_rows("some of its terms are constant or collinear in them")
    intercepts, slopes = basis.unfold(np.eye(identified.problem.shape[1]))
    theta = np.column_stack([coef[:, 0] + coef[:, 1:] @ basis.centre, coef[:, 1 + basis.kept]])
    to_terms = np.vstack([intercepts, slopes[:, basis.kept].T])
    if basis.whitener is not None:
        theta[:, 1:] = np.linalg.solve(basis.whitener.T, theta[:, 1:].T).T
    loss, gradient, hessian = likelihood.sums(theta, curved=True)
    if hessian is None or (found := factor(hessian)) is None:
        raise DataError(
            "The information matrix is singular at the model's coefficients, so they have no standard errors. "
            "Check that these are the rows that it was fitted on, and look for extreme outliers."
        )
    return _checked(subject, likelihood, basis, Point(theta, loss, gradient), found, to_terms)


def _in_one_pass(subject: Subject, coef: Floats) -> Optimum | None:
    terms, average = len(subject.layout.terms), Average(subject.rows)
    likelihood = Likelihood(subject.rows, basis := Basis(np.arange(terms), np.zeros(terms)), 0.0, average)
    try:
        loss, gradient, hessian = likelihood.sums(coef, curved=True)
    except NotFiniteError:
        return None
    if hessian is None or (found := well_conditioned(hessian)) is None:
        return None
    require_same_sums(subject, np.array([average.value(), np.sqrt(hessian.diagonal()[1 : 1 + terms] / hessian[0, 0])]))
    return _checked(subject, likelihood, basis, Point(coef, loss, gradient), found, np.eye(terms + 1))


def _checked(
    subject: Subject, likelihood: Likelihood, basis: Basis, plain: Point, information: Factor, to_terms: Floats
) -> Optimum:
    objective = Jeffreys(likelihood) if subject.model.settings["firth"] else likelihood
    point = objective.penalised(plain, information) if isinstance(objective, Jeffreys) else plain
    decrement = float(np.square(information.root @ point.gradient.ravel()).sum())
    if not decrement <= _AT_OPTIMUM * (subject.unit if objective is likelihood else max(subject.unit, 1.0)):
        raise other_rows(f"their own estimate lies about {math.sqrt(decrement):.2g} standard errors from the model's")
    least, bottom = point.value - 0.5 * decrement, point.theta.ravel() - information.solve(point.gradient.ravel())
    return Optimum(likelihood, basis, objective, point, least, plain.value, information, to_terms, subject.unit, bottom)


def loss_of(subject: Subject, checked: bool = True) -> float:
    """The summed log loss of a model that is not the likelihood's optimum.

    If `checked`, a penalised model must meet its own optimality conditions on these rows. For term j with variance v,

        g_j + n lambda (1 - alpha) v b_j + n lambda alpha sqrt(v) s = 0,  s the sign of b_j, or in [-1, 1] at 0
    """
    model, terms = subject.model, len(subject.layout.terms)
    likelihood = Likelihood(subject.rows, Basis(np.arange(terms), np.zeros(terms)), 0.0)
    loss, gradient, _ = likelihood.sums(log_odds_coefficients(subject), curved=False)
    if not (checked and model.settings.get("penalty")):
        return loss
    coef = model.score.coef[1:] - model.score.coef[0]
    if len(gradient) > 1:  # the penalty is on all K rows
        gradient, coef = np.vstack([-gradient.sum(axis=0), gradient]), model.score.coef
    variance = class_moments(subject.rows, "diagonal").total_diagonal() / subject.weight
    scale = variance if model.settings["standardize"] else np.ones(terms)
    strength, alpha = subject.weight * model.settings["penalty"], model.settings["l1_ratio"]
    smooth = gradient[:, 1:] - gradient[:, :1] * model.average + strength * (1 - alpha) * scale * coef
    pull = strength * alpha * np.sqrt(scale)
    excess = np.where(coef == 0, np.abs(smooth) - pull, np.abs(smooth + pull * np.sign(coef)))
    allowed = _PENALISED_OPTIMUM * 0.5 * math.sqrt(subject.weight * subject.unit)
    if (np.abs(gradient[:, 0]) > allowed).any() or (excess > allowed * np.sqrt(variance))[:, variance > 0].any():
        raise other_rows("its coefficients are not their optimum under its penalty")
    return loss


def null_loss(subject: Subject) -> float:
    """The summed log loss of the intercepts alone, beside any offset."""
    weights = subject.data.class_weights
    if subject.data.offset is None:
        return float(-weights @ np.log(weights / weights.sum()))
    likelihood = Likelihood(subject.rows, Basis(np.arange(0), np.zeros(len(subject.layout.terms))))
    start = np.array([[math.log(weights[1] / weights[0]) - mean_offset(subject)]])
    return newton(likelihood, likelihood.at(start, curved=True), 1e-12 * subject.unit, 1, 100).point.value


def mean_offset(subject: Subject) -> float:
    def total(block: Block) -> float:
        return 0.0 if block.offset is None else float(block.weighted(block.offset).sum())

    return 0.0 if subject.data.offset is None else subject.rows.fold(total, operator.add) / subject.weight
