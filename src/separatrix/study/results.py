"""What results.json holds."""

from typing import Any

import msgspec

from separatrix import __version__
from separatrix.findings import Finding
from separatrix.metrics.estimate import Estimate
from separatrix.model.file import Label, plain_labels
from separatrix.study.contest import Contest
from separatrix.study.outcome import Outcome


class Candidate(msgspec.Struct, frozen=True):
    name: str
    metrics: dict[str, Estimate]
    difference: Estimate  # its criterion less the chosen one's, paired row by row


class Scheme(msgspec.Struct, frozen=True):
    """How the candidates were compared."""

    kind: str  # "folds", "forward" or "holdout"
    folds: int
    repeats: int
    groups: str | None
    time: str | None
    split: tuple[float, ...]
    seed: int
    criterion: str


class Results(msgspec.Struct, frozen=True):
    version: str
    target: str
    classes: list[Label]
    class_counts: list[float]
    positive: Label | None
    rows: int
    features: tuple[str, ...]
    chosen: str
    settings: dict[str, Any]
    threshold: float | None
    prevalence: float | None
    performance: dict[str, Estimate]
    basis: str | None  # of `performance`: "resampled" or "held out"
    validation: Scheme | None
    candidates: list[Candidate]
    skipped: dict[str, str]
    findings: list[Finding]


def gather(outcome: Outcome) -> Results:
    data, model, contest, evidence = outcome.prepared.data, outcome.model, outcome.contest, outcome.evidence
    classes = plain_labels(data.labels)[1]
    return Results(
        version=__version__,
        target=data.target,
        classes=classes,
        class_counts=data.class_weights.tolist(),
        positive=None if model.positive is None else classes[model.positive],
        rows=len(data),
        features=model.features,
        chosen=outcome.chosen.name,
        settings=dict(model.settings),
        threshold=model.threshold,
        prevalence=outcome.options.prevalence,
        performance=evidence.performance if evidence else {},
        basis=evidence.basis if evidence else None,
        validation=_scheme(outcome, contest) if contest else None,
        candidates=_candidates(contest) if contest else [],
        skipped=contest.skipped if contest else {},
        findings=outcome.findings,
    )


def _scheme(outcome: Outcome, contest: Contest) -> Scheme:
    options, plan = outcome.options, contest.plan
    folds, repeats, groups = len(plan.repeats[0]), len(plan.repeats), outcome.prepared.groups
    criterion = contest.comparison.metrics[0]
    return Scheme(plan.kind, folds, repeats, groups, options.time, options.shares, options.seed, criterion)


def _candidates(contest: Contest) -> list[Candidate]:
    return [
        Candidate(entry.name, metrics, contest.comparison.difference(place, contest.winner))
        for place, (entry, metrics) in enumerate(zip(contest.entries, contest.metrics, strict=True))
    ]
