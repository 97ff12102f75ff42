"""The way into the layer: a model and its rows in, and each table computed when it is first asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.moments import Moments, class_moments
from separatrix.blocks.threads import threads
from separatrix.findings import DataError, counted, suggestion
from separatrix.fitting import Fit, Method
from separatrix.gaussian.covariance import spread_of
from separatrix.gaussian.lda import LinearFit
from separatrix.gaussian.least_squares import Indicators
from separatrix.gaussian.spec import GaussianFit
from separatrix.inference import discriminant, effects, hypotheses, marginal
from separatrix.inference.coefficients import PENALISED_PROFILE, coefficient_table, refitted_coefficients
from separatrix.inference.inflation import variance_inflation
from separatrix.inference.influence import Influence, influence_of
from separatrix.inference.optimum import Optimum, loss_of, optimum_of
from separatrix.inference.parted import subject_of_parts
from separatrix.inference.precision import Precision, Request, precision_of, wants_sandwich
from separatrix.inference.records import (
    BoxM,
    Canonical,
    ClassMean,
    ClassSize,
    Coefficient,
    EffectCurve,
    Goodness,
    Hypothesis,
    Inflation,
    MarginalEffect,
    OddsRatio,
    Overview,
    number,
)
from separatrix.inference.subject import Subject, require_same, require_same_sums, subject_of
from separatrix.inference.wording import GAUSSIAN, NOT_CONVERGED, is_shrunk, title, why_untested
from separatrix.logistic.method import Logistic
from separatrix.logistic.plain import identify
from separatrix.model.model import Model
from separatrix.sources.parted import Parted
from separatrix.tables.labelled import Labelled

_QUICK = 3e8  # rows x parameters x tests, of which each takes about ten passes
_MOST_FOR_BOX = 500  # terms


def analyse(model: Model, fit: Fit | None, data: Labelled | Parted, request: Request | None = None) -> "Analysis":
    """Check that the rows are the model's own, and find its standard errors. A loaded model has no `fit`.

    Groups in `data` make the errors cluster-robust.
    """
    request = request or Request()
    with threads:
        subject = subject_of_parts(model, fit, data) if isinstance(data, Parted) else subject_of(model, fit, data)
        from_moments = model.method in GAUSSIAN or not model.probabilistic
        stopped_short = fit is not None and any(finding.kind == "not_converged" for finding in fit.findings)
        no_optimum = model.settings.get("penalty") != 0 or "firth" not in model.settings
        if from_moments or stopped_short or no_optimum:  # otherwise the Hessian's pass may serve for this
            require_same_sums(subject)
        if isinstance(fit, GaussianFit):
            require_same(data.class_weights, fit.moments.weight, fit.moments.weight, "class sizes")
        if from_moments:
            return _from_moments(subject, request)
        if stopped_short:
            return Analysis(subject, request, NOT_CONVERGED, loss=loss_of(subject, checked=False))
        if no_optimum:
            return Analysis(subject, request, why_untested(subject, request), loss=loss_of(subject))
        optimum = optimum_of(subject)
        reason = why_untested(subject, request, optimum.firth and wants_sandwich(subject, request))
        precision = None if reason else precision_of(subject, optimum, request)
        return Analysis(subject, request, reason, optimum.loss, optimum, precision)


def _from_moments(subject: Subject, request: Request) -> "Analysis":
    score, reason = subject.model.score, why_untested(subject, request, wants_sandwich(subject, request))
    if score.centre is not None:
        moments = class_moments(subject.rows, "diagonal")
        spread = np.sqrt(moments.total_diagonal() / subject.weight)
        require_same(moments.mean, score.centre, spread + 1e-6 * np.abs(score.centre), "class means")
        return Analysis(subject, request, reason, moments=moments)
    refit = _method(subject).fit(subject.rows, list)
    moments = refit.moments if isinstance(refit, LinearFit) else class_moments(subject.rows, "diagonal")
    gaps = moments.mean - refit.mean
    now, then = refit.score.coef @ gaps.T, score.coef @ gaps.T
    require_same(now, then, 1e-3 * (np.abs(score.coef) @ np.abs(gaps).T).max() + np.abs(then).max(), "coefficients")
    return Analysis(subject, request, reason, moments=moments, linear=refit if isinstance(refit, LinearFit) else None)


def _method(subject: Subject) -> Method[Fit]:
    """The method that made a linear model, with any tuned setting fixed."""
    settings = subject.model.settings
    if not subject.model.probabilistic:
        return Indicators()
    if subject.model.method == "lda":
        return discriminant.linear_method(subject)
    penalty, l1_ratio = settings.get("penalty", 0.0), settings.get("l1_ratio", 0.0)
    return Logistic(penalty, l1_ratio, settings["standardize"], True if settings.get("firth") else "auto")


@dataclass(frozen=True, eq=False)
class Analysis:
    """Each table as plain structs. One that does not apply to the model is None."""

    subject: Subject
    request: Request
    untested: str | None  # why the model gets no p-values
    loss: float | None = None  # of a logistic model
    optimum: Optimum | None = None  # of one without a penalty, or Firth's
    precision: Precision | None = None  # of one that also gets tests
    moments: Moments | None = None  # of the other models
    linear: LinearFit | None = None  # of LDA

    @cached_property
    def overview(self) -> Overview:
        subject, (cells, complete) = self.subject, self._filled
        notes = [*filter(None, [self.untested]), *(self.precision.notes if self.precision else ())]
        if self.optimum is not None and self.optimum.firth:
            notes.insert(0, "The estimates are Firth's, which are finite even where columns separate the classes.")
        if prevalence := subject.model.settings.get("prevalence"):
            notes.append(
                f"The intercept and the probabilities here are for these rows' share of events. The model's own are "
                f"moved to a prevalence of {prevalence:g}, which changes no odds ratio."
            )
        if subject.held_rows < len(subject.data):
            notes.append(f"Quartiles and marginal effects are from a seeded sample of {subject.held_rows:,} rows.")
        whole = len(subject.data) if not cells else 0 if complete is None else len(complete.data)
        if cells:
            beside = f"complete_rows has the estimates from the {counted(whole, 'complete row')}{self._refit[1]}."
            notes.append(
                f"Filled in {counted(cells, 'missing cell')}, and no error or test allows for that. "
                + (beside if complete else "Some class has no complete row, so there is no estimate without them.")
            )
        return Overview(title(subject), len(subject.data), subject.weight, cells, whole, notes)

    @cached_property
    def coefficients(self) -> list[Coefficient] | None:
        if self.subject.model.score.root is not None:
            return None
        return coefficient_table(self.subject, self.precision, self._kept, self._refit[0])

    @cached_property
    def odds_ratios(self) -> list[OddsRatio] | None:
        if self.coefficients is None or not self.subject.model.probabilistic:
            return None
        return effects.odds_ratios(self.subject.held, self.precision, self.coefficients)

    @cached_property
    def goodness(self) -> Goodness | None:
        return None if self.loss is None else hypotheses.goodness(self.subject, self.loss, self.optimum, self.precision)

    @property
    def quick_tests(self) -> bool:
        """Whether the tests of all columns take no more than a moment."""
        if self.precision is None or self.precision.robust:
            return True
        size = self.precision.optimum.theta.size
        passes = len(self.subject.model.features) * (size if self.precision.optimum.firth else 10)
        return self.subject.rows.count * (size + 10) * passes < _QUICK

    @cached_property
    def tests(self) -> list[Hypothesis] | None:
        return self._tested(hypotheses.column_terms)

    @cached_property
    def nonlinearity(self) -> list[Hypothesis] | None:
        return self._tested(hypotheses.curve_terms)

    @cached_property
    def interactions(self) -> list[Hypothesis] | None:
        return self._tested(hypotheses.product_terms)

    @cached_property
    def marginal_effects(self) -> list[MarginalEffect] | None:
        if self.loss is None and self.linear is None:
            return None
        return marginal.marginal_effects(self.subject.held, self.precision, self._kept)

    @cached_property
    def variance_inflation(self) -> list[Inflation] | None:
        """None where the rows are too few for the terms. Collinear terms are left out, as in a plain fit."""
        rows = self.subject.rows
        if self.optimum is not None:
            return variance_inflation(self.subject, self.optimum.basis.kept)
        identified = identify(rows) if len(rows.layout.terms) < rows.count else None
        return None if identified is None else variance_inflation(self.subject, identified.problem.basis.kept)

    @cached_property
    def influence(self) -> Influence | None:
        return None if self.optimum is None else influence_of(self.subject, self.optimum)

    def effect(self, column: str) -> list[EffectCurve] | None:
        features = self.subject.model.features
        if column not in features:
            raise DataError(f"The model has no column {column!r}. {suggestion(column, features)}")
        if not self.subject.model.probabilistic:
            return None
        return effects.effect_curves(self.subject.held, self.precision, self._typical, column)

    @cached_property
    def canonical(self) -> Canonical | None:
        return None if self.linear is None else discriminant.canonical(self.subject, self.linear, not self.untested)

    @cached_property
    def box_m(self) -> BoxM | None:
        if self.untested or self._log_dets is None:
            return None
        return discriminant.box_m(self.subject, *self._log_dets)

    @cached_property
    def classes(self) -> list[ClassSize] | None:
        subject = self.subject
        if subject.model.method not in GAUSSIAN:
            return None
        weights = subject.data.class_weights
        log_dets = np.full(len(weights), np.nan)
        if self._log_dets is not None:
            log_dets = self._log_dets[0][:-1] + self._log_dets[1] * np.log((weights - 1) / self._divisors)
        rows = zip(subject.layout.labels, weights.tolist(), subject.model.settings["priors"], log_dets, strict=True)
        return [ClassSize(label, weight, prior, number(log_det)) for label, weight, prior, log_det in rows]

    @cached_property
    def class_means(self) -> list[ClassMean] | None:
        if self.subject.model.method not in GAUSSIAN:
            return None
        moments, complete = class_moments(self.subject.rows, "diagonal"), self._filled[1]
        whole = (
            np.full_like(moments.mean, np.nan) if complete is None else class_moments(complete.rows, "diagonal").mean
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            deviations = np.sqrt(moments.scatter / self._divisors[:, None])
        return [
            ClassMean(label, term, float(moments.mean[k, j]), number(deviations[k, j]), number(whole[k, j]))
            for k, label in enumerate(self.subject.layout.labels)
            for j, term in enumerate(self.subject.layout.terms)
        ]

    def _tested(self, sets: Callable[[Subject], dict[str, list[int]]]) -> list[Hypothesis] | None:
        if self.precision is None:
            return None
        with threads:
            return [
                hypotheses.hypothesis(self.precision, name, terms, self._own_statistic(terms))
                for name, terms in sets(self.subject).items()
            ]

    def _own_statistic(self, terms: list[int]) -> float | None:
        """Firth's test of one coefficient is already in their table. Taking it from there also keeps the two alike."""
        if len(terms) != 1 or len(self.subject.events) != 1 or self.optimum is None or not self.optimum.firth:
            return None
        assert self.coefficients is not None
        if (row := self.coefficients[1 + terms[0]]).interval != PENALISED_PROFILE:
            return None
        return np.nan if row.statistic is None else row.statistic**2

    @property
    def _divisors(self) -> Floats:
        return self.subject.data.class_weights - (self.subject.model.settings["divisor"] == "unbiased")  # type: ignore[no-any-return]

    @property
    def _kept(self) -> Ints | None:
        if self.linear is not None:
            return discriminant.used_terms(self.subject, self.linear)
        if self.optimum is not None:
            return self.optimum.basis.kept
        return None if self.moments is None else spread_of(self.moments).varying

    @cached_property
    def _filled(self) -> tuple[int, Subject | None]:
        return self.subject.filled()

    @cached_property
    def _refit(self) -> tuple[Floats | None, str]:
        """The coefficients from the complete rows, and words for any change of method that those rows forced."""
        model, complete = self.subject.model, self._filled[1]
        if complete is None or model.score.root is not None:
            return None, ""
        fit = _method(complete).fit(complete.rows, list)
        changed = ""
        if fit.settings.get("firth") and not model.settings.get("firth"):
            changed = ", which are separated and so get Firth's estimate"
        elif "n_steps" in model.settings:
            changed = ", at the optimum that descent heads for"
        elif is_shrunk(fit.settings) and not is_shrunk(model.settings):
            changed = ", which are too few and so get a shrunk estimate"
        return refitted_coefficients(complete, fit.score, fit.findings), changed

    @cached_property
    def _typical(self) -> dict[str, float | str]:
        return effects.typical_row(self.subject.held)

    @cached_property
    def _log_dets(self) -> tuple[Floats, int] | None:
        terms, model = len(self.subject.layout.terms), self.subject.model
        if model.method not in ("lda", "qda") or (model.method == "lda" and terms > _MOST_FOR_BOX):
            return None
        return discriminant.log_determinants(self.subject)
