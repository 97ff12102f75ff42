"""What each column does in the chosen model, and the tables of estimates that a paper reports."""

import re
from dataclasses import replace

import numpy as np

from separatrix.findings import DataError, Finding
from separatrix.fitting import Fit, Fitted, fit_model
from separatrix.gaussian.lda import Linear
from separatrix.inference.analysis import Analysis, analyse
from separatrix.inference.effects import effect_curves, odds_ratios, typical_row
from separatrix.inference.precision import Precision
from separatrix.inference.records import EffectCurve
from separatrix.inference.subject import Subject
from separatrix.logistic.method import Logistic
from separatrix.model.reasons import explain
from separatrix.report.prose import first_sentence
from separatrix.report.record import Basis, Discriminant, Effect, Effects, Explanation, Odds
from separatrix.study.outcome import Outcome
from separatrix.study.privacy import LEAST_ROWS
from separatrix.study.sample import MOST_ROWS, part, sampled
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled, fractional
from separatrix.tables.learn import interaction_pair, learn, presume_complete
from separatrix.tables.schema import Category, Number
from separatrix.tables.survey import incomplete_rows
from separatrix.tables.terms import Terms

_MOST_EFFECTS, _MOST_CURVES, _MOST_CLASSES = 60, 6, 12
_LIBRARY_ADVICE = re.compile(r" intervals='profile' takes longer\.")
_FEW = 10  # rows of a level
_MOST_PARAMETERS = 300  # of a table of estimates


def explanation(outcome: Outcome, sample: Labelled) -> tuple[Explanation, list[Finding]]:
    """The finding is of any separation that the plain fit meets, where a penalty hid it from the chosen one."""
    odds = discriminant = precision = None
    omitted, findings = [], []
    try:
        rows, terms, left_out = _complete(outcome)
    except DataError as error:
        return Explanation(_effects(outcome, sample, None), None, None, [f"There is no odds-ratio table. {error}"]), []
    every_row = outcome.whole is None and len(rows) == len(outcome.prepared.data)
    same = outcome.chosen.name == "logistic" and not left_out and every_row
    try:
        fitted = outcome.fitted if same else fit_model(Logistic(), rows, terms, outcome.options.seed)
        analysis, odds = _odds(outcome, fitted, rows, left_out)
        precision = analysis.precision if same and outcome.shift == 0 else None
        if all(finding.kind != "separation" for finding in outcome.findings):
            findings = [_for_the_table(finding) for finding in fitted.findings if finding.kind == "separation"]
    except DataError as error:
        omitted.append(f"There is no odds-ratio table. {error}")
    if outcome.chosen.name in ("lda", "qda"):
        try:
            discriminant = _discriminant(rows, terms, left_out)
        except DataError as error:
            omitted.append(f"There are no canonical tables. {error}")
    return Explanation(_effects(outcome, sample, precision), odds, discriminant, omitted), findings


def _effects(outcome: Outcome, sample: Labelled, precision: Precision | None) -> Effects:
    model = outcome.model
    sizes = np.average(np.abs(explain(model, sample.table, 1)[0].contributions), axis=0, weights=sample.weights)
    ranked = [(model.features[j], float(sizes[j])) for j in np.argsort(-sizes, kind="stable")[:_MOST_EFFECTS]]
    if not model.probabilistic or len(model.classes) > _MOST_CLASSES:
        return Effects(len(sample), [Effect(name, size) for name, size in ranked], [])
    subject = Subject(model, sample, Encoder(model.schema, sample.table).rows(sample))
    typical = typical_row(subject)
    curves = [effect_curves(subject, precision, typical, name) for name, _ in ranked]
    rows = int(outcome.prepared.data.class_rows().sum())
    columns = [
        _effect(size, found, model.schema[name], rows) for (name, size), found in zip(ranked, curves, strict=True)
    ]
    return Effects(
        len(sample), columns, [c for c, (_, size) in zip(curves[:_MOST_CURVES], ranked, strict=False) if size]
    )


def _effect(size: float, curves: list[EffectCurve], column: Number | Category, rows: int) -> Effect:
    """A level of very few rows is passed over, as its effect is mostly noise."""
    shown = np.arange(len(curves[0].values))
    if isinstance(column, Category) and len(common := np.flatnonzero(np.array(column.shares) * rows >= _FEW)) > 1:
        shown = common
    curve = max(curves, key=lambda curve: np.ptp(np.take(curve.probability, shown)))
    p = np.take(curve.probability, shown)
    turns = isinstance(column, Number) and bool(np.ptp(p) > 1.1 * abs(p[-1] - p[0]) + 1e-9)
    ends = sorted([int(p.argmin()), int(p.argmax())]) if turns or isinstance(column, Category) else [0, -1]
    return Effect(column.name, size, curve.label, [curve.values[j] for j in shown[ends]], p[ends].tolist(), turns)


def _complete(outcome: Outcome) -> tuple[Labelled, Terms, list[str]]:
    """The rows with no missing cell, once the mostly missing columns are left out, and the terms that remain."""
    data, terms = outcome.prepared.data, outcome.prepared.terms
    left_out = [name for finding in outcome.findings if finding.kind == "heavy_missingness" for name in finding.columns]
    kept = [name for name in data.table.names if name not in left_out]
    if not kept:
        raise DataError("Every column is mostly missing.")
    terms = replace(
        terms,
        categorical=[name for name in terms.categorical if name in kept],
        reference={name: level for name, level in (terms.reference or {}).items() if name in kept},
        splines=[name for name in terms.splines if name in kept],
        interactions=[pair for pair in terms.interactions if set(interaction_pair(data.table, pair)) <= set(kept)],
        merge_spellings=[name for name in terms.merge_spellings if name in kept],
    )
    # Copied rows share a fold, but only groups that are subjects make the errors cluster-robust.
    data = replace(data, table=data.table.select(kept), groups=data.groups if outcome.prepared.groups else None)
    if not outcome.model.schema.plain and (incomplete := incomplete_rows(data.table)[0]).any():
        data = part(data, np.flatnonzero(~incomplete))
    if not data.class_weights.all():
        raise DataError("Some class has no row without a missing cell.")
    schema = presume_complete(data.table, terms) or learn(data.table, data.weights, terms)[0]
    if (parameters := (len(schema.terms) + 1) * (len(data.labels) - 1)) > _MOST_PARAMETERS:
        raise DataError(f"It would list {parameters:,} coefficients. For so many, use sx.summarize.")
    return data, terms, left_out


def _odds(outcome: Outcome, fitted: Fitted[Fit], rows: Labelled, left_out: list[str]) -> tuple[Analysis, Odds]:
    model = replace(fitted.model, positive=outcome.model.positive)
    if model.settings["penalty"]:
        raise DataError("Without a penalty, logistic regression has no finite estimate on the complete rows.")
    analysis = analyse(model, fitted.fit, rows)
    coefficients = analysis.coefficients or []
    units = replace(analysis.subject, data=sampled(rows, MOST_ROWS, outcome.options.seed))  # quartiles set each unit
    ratios = odds_ratios(units, analysis.precision, coefficients)
    notes = [analysis.untested or "", *(analysis.precision.notes if analysis.precision else ())]
    notes = [_LIBRARY_ADVICE.sub("", note) for note in notes if note]
    basis = Basis(len(rows), left_out, [*_notes(fitted.findings), *notes])
    separation = next(
        (first_sentence(finding.message) for finding in fitted.findings if finding.kind == "separation"), None
    )
    baseline = model.class_names[analysis.subject.sign < 0]
    return analysis, Odds(basis, model.settings["firth"], separation, baseline, coefficients, ratios, analysis.goodness)


def _discriminant(rows: Labelled, terms: Terms, left_out: list[str]) -> Discriminant:
    if rows.class_rows().min() < LEAST_ROWS:
        raise DataError(f"A class has under {LEAST_ROWS} complete rows.")
    fitted = fit_model(Linear(divisor="ml" if fractional(rows.weights) else "unbiased"), rows, terms)
    analysis = analyse(fitted.model, fitted.fit, rows)
    assert analysis.canonical is not None
    basis = Basis(len(rows), left_out, [*_notes(fitted.findings), *analysis.overview.notes])
    return Discriminant(basis, analysis.canonical, analysis.box_m)


def _notes(findings: tuple[Finding, ...]) -> list[str]:
    """What a fit's findings saw, without their cures, which are for the chosen model."""
    kinds = ("collinear", "constant_column", "singular_covariance")
    return [first_sentence(finding.message) for finding in findings if finding.kind in kinds]


def _for_the_table(finding: Finding) -> Finding:
    seen = first_sentence(finding.message)
    message = (
        f"In the plain fit behind the odds ratios, {seen[0].lower()}{seen[1:]} Those ratios are Firth's instead. "
        "Check that no such column gives the answer away."
    )
    return finding.reworded(message)
