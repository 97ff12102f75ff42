"""The main job: compare candidates on shared folds, and refit the best on all rows."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec

from separatrix import __version__
from separatrix.files import PathLike, write_together
from separatrix.findings import DataError, Finding, warn
from separatrix.fitting import Fit, Method, fit_model
from separatrix.model.file import plain_labels, readable_json
from separatrix.model.model import Model
from separatrix.splits.plans import k_folds
from separatrix.study.candidates import candidates
from separatrix.study.options import Options, options_from
from separatrix.study.prepare import Prepared, prepare
from separatrix.study.results import Candidate, Folds, Results
from separatrix.tables.frames import as_table
from separatrix.tables.table import Table
from separatrix.validation.held_out import held_out
from separatrix.validation.validate import mean_metrics, small_classes

# Told what is being done, and how many steps of how many are finished.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True, eq=False)
class Study:
    """The chosen model, and what was found on the way to it."""

    model: Model
    record: Results

    @cached_property
    def results(self) -> dict[str, Any]:
        """results.json, as a dict."""
        return msgspec.json.decode(msgspec.json.encode(self.record))  # type: ignore[no-any-return]

    @property
    def findings(self) -> list[Finding]:
        return self.record.findings

    def save(self, folder: PathLike) -> list[Path]:
        """Write model.json and results.json into a folder. If that fails, the earlier ones stay whole."""
        contents = {
            Path(folder, "model.json"): self.model.to_json(),
            Path(folder, "results.json"): readable_json(self.record),
        }
        write_together(contents)
        return list(contents)

    def __repr__(self) -> str:
        return f"<Study: chose {self.record.chosen} for {self.record.target!r} on {self.record.rows:,} rows>"


def fit(data: Any, target: str, **options: Any) -> Study:
    """Take a table, as a path or a frame, to a validated model. The keywords are the command's options."""
    chosen = options_from({"target": target, **options})
    study = run(load_table(data), chosen)
    warn(study.findings)
    return study


def load_table(data: Any) -> Table:
    if isinstance(data, str | os.PathLike):
        from separatrix.tables.read import read_frame

        return as_table(read_frame(data))
    return as_table(data)


def run(table: Table, options: Options, progress: Progress = lambda *_: None) -> Study:
    methods = candidates(options.model or (() if options.validate else ("logistic",)))
    if not options.validate and len(methods) > 1:
        raise DataError("Without validation there is no way to choose among models. Name one, or validate.")
    prepared = prepare(table, options)
    data, findings = prepared.data, list(prepared.findings)
    compared: list[Candidate] = []
    folds, name = None, next(iter(methods))
    if options.validate:
        folds, compared, on_folds = _compare(prepared, methods, options, progress)
        name = min(compared, key=lambda candidate: candidate.metrics[folds.criterion].estimate).name
        findings += on_folds
    progress(f"Fitting {name}", 0, 1)
    fitted = fit_model(methods[name], data, prepared.terms, options.seed)
    model = replace(fitted.model, positive=prepared.positive, identifiers=prepared.identifiers)
    classes = plain_labels(data.labels)[1]
    record = Results(
        version=__version__,
        target=data.target,
        classes=classes,
        class_counts=data.class_weights.tolist(),
        positive=None if prepared.positive is None else classes[prepared.positive],
        rows=len(data),
        features=model.features,
        chosen=name,
        settings=dict(model.settings),
        folds=folds,
        performance=next((candidate.metrics for candidate in compared if candidate.name == name), {}),
        candidates=compared,
        findings=[*findings, *fitted.findings],
    )
    return Study(model, record)


def _compare(
    prepared: Prepared, methods: dict[str, Method[Fit]], options: Options, progress: Progress
) -> tuple[Folds, list[Candidate], list[Finding]]:
    plan = k_folds(prepared.data, options.folds, 1, options.seed)
    folds, findings = plan.repeats[0], small_classes(prepared.data, plan)
    steps = iter(range(1, len(folds) * len(methods) + 1))

    def advance(name: str) -> None:
        progress(f"Validating {name}", next(steps), len(folds) * len(methods))

    compared = []
    for name, method in methods.items():
        validation = held_out(method, prepared.data, prepared.terms, plan, options.seed, partial(advance, name))
        compared.append(Candidate(name, mean_metrics(validation, method.probabilistic)))
    criterion = "log_loss" if all(method.probabilistic for method in methods.values()) else "error"
    return Folds(len(folds), options.groups, options.seed, criterion), compared, findings
