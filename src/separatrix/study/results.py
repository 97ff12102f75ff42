"""What results.json holds."""

from typing import Any

import msgspec

from separatrix.findings import Finding
from separatrix.metrics.estimate import Estimate
from separatrix.model.file import Label


class Candidate(msgspec.Struct, frozen=True):
    name: str
    metrics: dict[str, Estimate]


class Folds(msgspec.Struct, frozen=True):
    count: int
    groups: str | None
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
    folds: Folds | None
    performance: dict[str, Estimate]
    candidates: list[Candidate]
    findings: list[Finding]
