"""The main job: compare candidates on shared folds, refit the best on all rows, and say how good it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from separatrix.findings import DataError, Finding
from separatrix.fitting import Fit, Fitted, fit_fold, fit_model
from separatrix.metrics.estimate import Estimate
from separatrix.model.model import Model
from separatrix.sources.parted import Parted
from separatrix.splits.plans import holdout
from separatrix.study.candidates import Entry, check_names, entry
from separatrix.study.checks import few_events, heavy_missingness, shared_subjects, untested_classes
from separatrix.study.contest import Contest, Progress, hold_contest
from separatrix.study.decision import at_threshold, check_decision, prevalence_shift, with_decision
from separatrix.study.options import Options
from separatrix.study.prepare import Prepared, as_cases, new_rows, prepare
from separatrix.study.source import Source, load_source
from separatrix.tables.labelled import Labelled
from separatrix.tables.units import with_units
from separatrix.validation.held_out import HeldOut, predictions
from separatrix.validation.validate import mean_metrics

# Fits the chosen method to all the rows that a study's are a sample of, given the sample's own model.
Refit = Callable[[Prepared, Entry, Model], tuple[Fitted[Fit], Parted]]


@dataclass(frozen=True, slots=True, eq=False)
class Evidence:
    """The predictions that `performance` rests on. They are for the table's own mix of classes."""

    basis: Literal["resampled", "held out"]
    data: Labelled  # the rows that each `HeldOut.rows` points into
    repeats: list[HeldOut]
    performance: dict[str, Estimate]
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Outcome:
    """All that a run found, rows included."""

    options: Options
    prepared: Prepared
    contest: Contest | None
    chosen: Entry
    fitted: Fitted[Fit]  # on all rows, before any threshold or prevalence
    model: Model
    shift: float  # in the event's log-odds, for its true prevalence
    evidence: Evidence | None
    findings: list[Finding]
    whole: Parted | None = None  # the rows that were fitted, where `prepared` has only a sample of them


def run(source: Source, options: Options, progress: Progress = lambda *_: None, refit: Refit | None = None) -> Outcome:
    check_names(options.model)
    if not options.validate and len(set(options.model)) > 1:
        raise DataError("Without validation there is no way to choose among models. Name one, or validate.")
    prepared = prepare(source, options)
    check_decision(prepared, options)
    data, contest = prepared.data, None
    (test,) = holdout(data, options.shares[-1], options.seed).repeats[0] if options.shares else (None,)
    if options.validate:
        development = data if test is None else data.take(test.train, test.train_weights)
        contest = hold_contest(development, prepared.terms, options, progress)
        chosen = contest.entries[contest.winner]
    else:
        chosen = entry(next(iter(options.model), "logistic"), data, prepared.terms, options.knots, tuned=False)
    progress(f"Fitting {chosen.name}", 0, 1)
    fitted = fit_model(chosen.method, data, chosen.terms, options.seed)
    whole = None
    if refit is not None:
        progress(f"Fitting {chosen.name} to all rows", 0, 1)
        fitted, whole = refit(prepared, chosen, fitted.model)
    model = replace(fitted.model, method=chosen.name, positive=prepared.positive, identifiers=prepared.identifiers)
    model = replace(model, schema=with_units(model.schema, source.findings))
    shift = prevalence_shift(prepared, options, (whole or data).class_weights)
    out_of_fold = contest.predictions[contest.winner] if contest else []
    evidence = None
    if options.test is not None:
        evidence = _on_test_table(model, prepared, options)
    elif test is not None:
        earlier = fit_fold(chosen.method, data, test, chosen.terms, options.seed)
        held = [predictions(earlier, data.take(test.test, test.test_weights), test.test)]
        evidence = Evidence("held out", data, held, mean_metrics(held, model.probabilistic))
    elif contest is not None:
        basis: Literal["resampled", "held out"] = "held out" if contest.plan.kind == "holdout" else "resampled"
        evidence = Evidence(basis, data, out_of_fold, contest.performance(options.seed))
    model = with_decision(model, shift, options, out_of_fold, contest.data if contest else data)
    if evidence is not None:
        evidence.performance.update(at_threshold(model, shift, evidence.repeats))
    findings = [
        *(finding for finding in prepared.findings if whole is None or finding not in data.findings),
        *(whole.head.findings if whole else ()),
        *(contest.findings if contest else ()),
        *(finding for finding in fitted.findings if finding.kind != "linear_spline" or chosen.name != "splines"),
        *few_events(data if whole is None else whole.head if data.weights is None else whole.outline, model.schema),
        *heavy_missingness(model.schema, model.average.tolist()),
        *(evidence.findings if evidence else ()),
        *(untested_classes(evidence.data, evidence.repeats[0].classes) if evidence else ()),
    ]
    return Outcome(options, prepared, contest, chosen, fitted, model, shift, evidence, findings, whole)


def _on_test_table(model: Model, prepared: Prepared, options: Options) -> Evidence:
    try:
        source = load_source(options.test, options, model.schema)
        rows = new_rows(source, model, options.weights, prepared.groups)
        rows = as_cases(rows, rows, model, options)
        scores, found = model.comparable_scores(rows.table)
    except DataError as error:
        raise DataError(f"In the test table: {error}", error.findings) from error
    held = [HeldOut(np.arange(len(rows)), rows.classes, rows.weights, rows.groups, scores)]
    findings = tuple(
        f.reworded(f"In the test table: {f}")
        for f in (
            *source.findings,
            *rows.findings,
            *found,
            *shared_subjects(prepared.table, source.table, prepared.groups),
        )
    )
    return Evidence("held out", rows, held, mean_metrics(held, model.probabilistic), findings)
