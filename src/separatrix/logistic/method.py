"""Logistic regression as a method: which estimate to take, and what to say about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.moments import class_moments
from separatrix.blocks.rank import constant_findings, is_flat
from separatrix.blocks.rows import Layout, Rows, on_host
from separatrix.findings import DataError, Finding, counted, quoted
from separatrix.fitting import Fit, Holdouts
from separatrix.logistic.convergence import STOPPED_SHORT, fell_short
from separatrix.logistic.firth import fit_firth
from separatrix.logistic.minimise import Stop
from separatrix.logistic.paths import EXACT_PATH, check_l1_ratio, class_rows, linear_score
from separatrix.logistic.plain import Identified, Separated, identify, maximise
from separatrix.logistic.problem import Problem
from separatrix.logistic.ridge import Ridge, RidgePath, prepare_ridge
from separatrix.logistic.separation import Separation
from separatrix.logistic.tuning import Pairs, by_evidence, tune_lasso, tune_ridge
from separatrix.model.score import Score

Penalty = float | Literal["auto", "1se"]
Firth = bool | Literal["auto"]

MOST_PARAMETERS = 6_000  # without a penalty, as the fit needs their Hessian
MOST_FOR_FIRTH = 200  # parameters: past this, firth="auto" takes a ridge, unless two classes still overlap
_MANY_SEPARATING = 5  # terms


@dataclass(frozen=True)
class Logistic:
    penalty: Penalty = 0.0
    l1_ratio: float = 0.0
    standardize: bool = True
    firth: Firth = "auto"
    blames: bool = True  # whether to search for the few columns that make a separation complete

    probabilistic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.penalty not in ("auto", "1se") and not (
            isinstance(self.penalty, int | float | np.number) and 0 <= self.penalty < math.inf
        ):
            raise DataError(f"penalty is {self.penalty!r}. Give a number, 0 or more, or 'auto' or '1se'.")
        check_l1_ratio(self.l1_ratio)
        if self.firth not in (True, False, "auto"):
            raise DataError(f"firth is {self.firth!r}. Choose True, False or 'auto'.")
        if self.firth != "auto" and self.firth and self.penalty != 0:
            raise DataError("Firth's estimate is itself a penalty. Set either firth=True or penalty, not both.")

    @property
    def without_findings(self) -> "Logistic":
        """With firth=False, separation is an error, whose message names the columns."""
        return replace(self, blames=not self.firth)

    @property
    def name(self) -> str:
        if self.penalty == 0:
            return "logistic"
        return "ridge" if self.l1_ratio == 0 else "lasso" if self.l1_ratio == 1 else "elastic-net"

    def fit(self, rows: Rows, holdouts: Holdouts) -> Fit:
        if self.penalty == 0:
            return self._unpenalised(on_host(rows) if self.firth != "auto" and self.firth else rows)
        if self.l1_ratio > 0:
            return self._lasso(on_host(rows), holdouts)
        ridge = prepare_ridge(rows, self.standardize, quick=not isinstance(self.penalty, str))
        if not isinstance(self.penalty, str):
            return self._ridge(ridge, float(self.penalty))
        if not (pairs := required(holdouts) if self.penalty == "1se" else holdouts()):
            return self._ridge(ridge, by_evidence(ridge))
        path = RidgePath(ridge)
        penalty = tune_ridge(path, pairs, self.standardize, cautious=self.penalty == "1se")
        return self.from_ridge(ridge, ridge.solve(penalty, path.solve(penalty).theta), penalty)

    def _lasso(self, rows: Rows, holdouts: Holdouts) -> Fit:
        from separatrix.logistic.lasso.path import Lasso

        lasso, penalty = Lasso(rows, self.l1_ratio, self.standardize), self.penalty
        if isinstance(penalty, str):
            penalty = tune_lasso(required(holdouts), lasso.first, self.l1_ratio, self.standardize, penalty == "1se")
        (intercept,), (coef,) = lasso.advance(np.array([penalty], dtype=float), EXACT_PATH)
        settings = {
            "penalty": float(penalty),
            "l1_ratio": float(self.l1_ratio),
            "standardize": bool(self.standardize),
            "firth": False,
        }
        return Fit(linear_score(intercept, coef), lasso.terms.mean, settings, lasso.findings())

    def _unpenalised(self, rows: Rows) -> Fit:
        layout = rows.layout
        identified = None if too_wide(rows) else identify(_within_limit(rows), quick=True)
        if identified is None:
            seen = f"The distinct rows are too few to identify {counted(len(layout.terms), 'term')} and an intercept"
            return self._fall_back(rows, Finding("too_many_terms", seen), "use fewer columns or more rows")
        if self.firth != "auto" and self.firth:
            return self._firth(identified, ())
        if (outcome := maximise(identified, self.blames)) is None:
            return self._unpenalised(on_host(rows))
        if not isinstance(outcome, Separated):
            return self._result(identified.problem, outcome, identified.mean, 0.0, False, identified.findings)
        finding = separation_finding(layout, outcome.separation)
        if not self.firth:
            finding = extended(finding, ". Set firth='auto', or a penalty, to get finite coefficients.")
            raise DataError(finding.message, [*identified.findings, finding])
        overlapping = len(layout.labels) == 2 and not outcome.complete
        if math.prod(identified.problem.shape) > MOST_FOR_FIRTH and not overlapping:
            finding = extended(finding, f", and Firth's estimate is slow past {MOST_FOR_FIRTH} parameters")
            return self._fall_back(rows, finding, "set firth=True")
        advice = "Check that no such column gives the answer away."
        if len(outcome.separation.terms) > _MANY_SEPARATING and not outcome.separation.alone:
            advice = "When so many columns are involved, ridge (penalty='auto') usually predicts better."
        return self._firth(identified, [extended(finding, f". The fit is Firth's estimate, which is finite. {advice}")])

    def _firth(self, identified: Identified, findings: Sequence[Finding]) -> Fit:
        stop = fit_firth(identified.problem.in_doubles())
        return self._result(identified.problem, stop, identified.mean, 0.0, True, [*identified.findings, *findings])

    def _fall_back(self, rows: Rows, seen: Finding, cure: str) -> Fit:
        ridge = prepare_ridge(rows, standardize=True)
        penalty = by_evidence(ridge)
        done = f", so the fit has a ridge penalty, tuned to {penalty:.3g}. Set penalty to choose it, or {cure}."
        return self._ridge(ridge, penalty, [extended(seen, done)])

    def _ridge(self, ridge: Ridge, penalty: float, findings: Sequence[Finding] = ()) -> Fit:
        return self.from_ridge(ridge, ridge.solve(penalty), penalty, findings)

    def from_ridge(self, ridge: Ridge, stop: Stop, penalty: float, findings: Sequence[Finding] = ()) -> Fit:
        findings = [*constant_findings(ridge.problem.layout, ridge.constant), *findings]
        return self._result(ridge.problem, stop, ridge.mean, penalty, False, findings)

    def _result(
        self,
        problem: Problem,
        stop: Stop,
        mean: Floats,
        penalty: float,
        firth: bool,
        findings: Sequence[Finding],
    ) -> Fit:
        if fell_short(problem, stop, firth):
            findings = [*findings, STOPPED_SHORT]
        standardize = bool(self.standardize) or self.penalty == 0
        settings = {"penalty": penalty, "l1_ratio": 0.0, "standardize": standardize, "firth": firth}
        return Fit(Score(*problem.basis.unfold(class_rows(stop.theta))), mean, settings, findings)


def required(holdouts: Holdouts) -> Pairs:
    if not (pairs := holdouts()):
        raise DataError(
            "No rows can be held out to tune the penalty, as every fold's training rows would lack a class. "
            "Give penalty as a number, or add rows to the rarest classes."
        )
    return pairs


def too_wide(rows: Rows) -> bool:
    """Whether the varying terms alone are as many as the rows, which needs no p x p matrix to tell."""
    if len(rows.layout.terms) < rows.count:
        return False
    moments = class_moments(rows, "diagonal")
    return bool((~is_flat(moments.total_diagonal() / moments.weight.sum(), moments.grand_mean())).sum() >= rows.count)


def _within_limit(rows: Rows) -> Rows:
    parameters = (len(rows.layout.terms) + 1) * (len(rows.layout.labels) - 1)
    if parameters > MOST_PARAMETERS:
        raise DataError(
            f"Logistic regression without a penalty takes up to {MOST_PARAMETERS:,} parameters, and these terms and "
            f"classes make {parameters:,}. Set penalty='auto', or use fewer columns or levels."
        )
    return rows


def separation_finding(layout: Layout, separation: Separation) -> Finding:
    terms, classes = layout.names(separation.terms), tuple(layout.labels[k] for k in separation.classes)
    if len(terms) == 1:
        subject = f"{quoted(terms)} separates"
    else:
        subject = f"{'Each of' if separation.alone else 'A combination of'} {quoted(terms)} separates"
    what = "the classes" if len(classes) == len(layout.labels) else f"{quoted(classes)} from the other classes"
    message = f"{subject} {what} in some or all rows, so the maximum-likelihood estimate does not exist"
    return Finding("separation", message, layout.columns(separation.terms), classes, layout.levels(separation.terms))


def extended(finding: Finding, more: str) -> Finding:
    return finding.reworded(finding.message + more)
