"""From all that a run found, rows included, to results.json, which holds none."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from separatrix import __version__
from separatrix.blocks.threads import threads
from separatrix.findings import Finding
from separatrix.model.file import plain_labels
from separatrix.model.model import Model
from separatrix.report.record import Candidate, Results, Scheme
from separatrix.study.candidates import LINEAR
from separatrix.study.contest import Contest, Progress
from separatrix.study.description import SET_ASIDE, describe, unused_columns
from separatrix.study.outcome import Evidence, Outcome
from separatrix.study.privacy import discreet, shareable
from separatrix.tables.columns import Column
from separatrix.tables.labelled import Labelled


def gather(outcome: Outcome, data: Any, progress: Progress) -> tuple[Results, list[Finding]]:
    """The results, and the findings in full. `data` is the path or the frame that the run was given.

    Without validation, only what fitting gave. Without a report, also the data and the measures.
    """
    model, contest, evidence, options = outcome.model, outcome.contest, outcome.evidence, outcome.options
    results, findings = headline_results(model, outcome.prepared.data, evidence), list(outcome.findings)
    if contest is not None and evidence is not None:
        progress("Gathering the results", 0, 1)
        with threads:
            measure = partial(_measured, _compared(results, outcome, contest), outcome, evidence)
            results, more = _explained(measure, outcome, data) if options.report else measure()
        findings += more
    return replace(results, findings=discreet(findings, model, outcome.prepared.table.names)), findings


def headline_results(model: Model, data: Labelled, evidence: Evidence | None) -> Results:
    classes = plain_labels(model.classes)[1]
    return Results(
        version=__version__,
        kind="fit",
        target=model.target,
        classes=classes,
        class_names=model.class_names,
        class_counts=data.class_weights.tolist(),
        positive=None if model.positive is None else classes[model.positive],
        rows=len(data),
        features=model.features,
        chosen=model.method,
        settings=dict(model.settings),
        threshold=model.threshold,
        prevalence=model.settings.get("prevalence"),
        performance=evidence.performance if evidence else {},
        basis=evidence.basis if evidence else None,
        findings=[],
    )


def _compared(results: Results, outcome: Outcome, contest: Contest) -> Results:
    options, plan, groups = outcome.options, contest.plan, outcome.prepared.groups
    criterion, counts = contest.comparison.metrics[0], (len(plan.repeats[0]), len(plan.repeats))
    tested = options.test is not None
    candidates = [
        Candidate(entry.name, metrics, contest.comparison.difference(place, contest.winner))
        for place, (entry, metrics) in enumerate(zip(contest.entries, contest.metrics, strict=True))
    ]
    linear = [c for c in candidates if c.name in LINEAR and outcome.model.score.root is not None]
    return replace(
        results,
        groups=groups,
        validation=Scheme(plan.kind, *counts, groups, options.time, options.shares, options.seed, criterion, tested),
        candidates=candidates,
        skipped=contest.skipped,
        best_linear=min(linear, key=lambda candidate: candidate.difference.estimate).name if linear else None,
    )


def _measured(results: Results, outcome: Outcome, evidence: Evidence) -> tuple[Results, list[Finding]]:
    from separatrix.study.judgement import judge, no_skill
    from separatrix.study.subgroups import by_subgroup

    model, options, prepared, held = outcome.model, outcome.options, outcome.prepared, evidence.repeats[0]
    unused = unused_columns(prepared.table.names, model, outcome.findings, options.roles, "left out by the options")
    subgroups, findings = None, list[Finding]()
    if options.by is not None:
        private = [name for finding in outcome.findings if finding.kind in SET_ASIDE for name in finding.columns]
        column = _by_column(outcome, evidence, options.by)
        subgroups, findings = by_subgroup(model, outcome.shift, held, options.by, column, private)
    return replace(
        results,
        baseline=no_skill(held, list(evidence.performance)),
        data=describe(model, prepared.data, prepared.table.count, options.weights, unused, options.seed),
        judgement=judge(model, outcome.shift, held, options.prevalence),
        subgroups=subgroups,
    ), findings


def _by_column(outcome: Outcome, evidence: Evidence, name: str) -> Column | None:
    """The column's cells in the rows of `evidence.data`. A test table keeps all its columns."""
    if outcome.options.test is not None:
        return evidence.data.table.column(name) if name in evidence.data.table.names else None
    column, kept = outcome.prepared.table.column(name), outcome.prepared.data.kept
    return column if kept is None else column.take(kept)


def _explained(
    measure: Callable[[], tuple[Results, list[Finding]]], outcome: Outcome, data: Any
) -> tuple[Results, list[Finding]]:
    """The measured results with all that the report adds. Spare cores begin at once on the learning curve."""
    from separatrix.study.explanation import explanation
    from separatrix.study.geometry import geometry, learning
    from separatrix.study.provenance import provenance
    from separatrix.study.sample import sample_size, sampled

    model, options, rows = outcome.model, outcome.options, outcome.prepared.data
    shown, no_model = shareable(model, rows.class_rows().min())
    sample = sampled(rows, sample_size(len(model.terms) + 1), options.seed)
    with learning(outcome) as finish_learning:
        results, measured = measure()
        origin = provenance(["fit"], data, outcome.prepared.table, options, model)
        explained, separated = explanation(outcome, sample)
        shapes, curve = geometry(model, sample, explained.effects), finish_learning()
    results = replace(results, explanation=explained, geometry=shapes, learning=curve, provenance=origin)
    return replace(results, model=shown, no_model=no_model), [*separated, *measured]
