"""`sx.evaluate`: a frozen model on new labelled rows."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from separatrix.blocks.threads import threads
from separatrix.files import PathLike
from separatrix.findings import DataError, Finding, quoted, warn
from separatrix.model.model import Model, load, model_of
from separatrix.model.reasons import event_place
from separatrix.study.decision import at_threshold
from separatrix.study.description import describe, unused_columns
from separatrix.study.drift import NO_PROFILE, TRAINING_ROWS, drift
from separatrix.study.judgement import judge, no_skill
from separatrix.study.options import Options, options_from
from separatrix.study.outcome import Evidence
from separatrix.study.prepare import as_cases, new_rows
from separatrix.study.privacy import discreet, shareable
from separatrix.study.provenance import provenance
from separatrix.study.results import headline_results
from separatrix.study.source import load_source
from separatrix.study.study import Reported
from separatrix.study.subgroups import by_subgroup
from separatrix.tables.columns import as_levels
from separatrix.tables.labelled import Labelled
from separatrix.tables.table import Table
from separatrix.validation.held_out import HeldOut
from separatrix.validation.validate import mean_metrics

if TYPE_CHECKING:
    from separatrix.study.long_evaluation import Scored

_READING = ("separator", "decimal", "encoding", "sheet", "skip_rows", "na")


class Evaluation(Reported):
    """How a model did on new rows, and how far those have drifted from its training rows."""

    def save(self, folder: PathLike) -> list[Path]:
        """Write results.json and report.html. If that fails, the earlier ones stay whole."""
        if Path(folder, "model.json").exists() and _holds_a_fit(Path(folder, "results.json")):
            raise DataError(
                f"{str(folder)!r} holds the results of a fit, which these would replace. Choose another folder."
            )
        return self._write(folder, {})

    def __repr__(self) -> str:
        return f"<Evaluation: {self.record.chosen} for {self.record.target!r} on {self.record.rows:,} new rows>"


def evaluate(
    model: Any, data: Any, weights: str | None = None, by: str | None = None, allow: Any = (), **reading: Any
) -> Evaluation:
    """Score a model on labelled rows that it has not seen, given as a path or a frame.

    model: a Model, a Study, a fitted estimator, or the path of a model.json or of its folder.
    weights, by: columns of frequency weights, and of subgroups to give the performance of.
    allow: the weight column, if its weights count separate cases though they look like sampling weights.
    reading: the overrides for reading a file, as in `fit`.
    """
    if unknown := [name for name in reading if name not in _READING]:
        known = ("weights", "by", "allow", *_READING)
        raise DataError(f"evaluate has no option {quoted(unknown)}. Choose from {quoted(known, len(known))}.")
    frozen = load(model) if isinstance(model, str | os.PathLike) else model_of(model)
    options = options_from({"target": frozen.target, "weights": weights, "by": by, "allow": allow, **reading})
    found = examine(frozen, data, options)
    warn(found.findings)
    return found


def examine(model: Model, data: Any, options: Options) -> Evaluation:
    if model.has_offset:
        raise DataError("The model was fitted with an offset, which a table does not give. Use sx.metrics instead.")
    long = _scored(model, data, options)
    source = load_source(data, options, model.schema) if long is None else long.source
    table = source.table
    if options.by is not None:
        table.require(options.by, "subgroup column")
    for name in options.allow:
        table.require(name)
    groups = next((name for name in model.identifiers if _repeats(table, name)), None)
    rows = new_rows(source, model, options.weights, groups)
    judged = replace(model, positive=event_place(model)) if len(model.classes) == 2 else model
    with threads:
        if long is None:
            scores, surprises = model.comparable_scores(rows.table)
            cells, names = rows, table.names
        else:
            scores, surprises = long.scores if rows.kept is None else long.scores[rows.kept], []
            rows = replace(rows, findings=tuple(long.counts.left_out.findings(model.target)))
            cells, names = new_rows(long.sample, model, options.weights), long.sample.table.names
        rows = as_cases(rows, cells, model, options)
        held = HeldOut(np.arange(len(rows)), rows.classes, rows.weights, rows.groups, scores)
        performance = mean_metrics([held], model.probabilistic) | at_threshold(judged, 0.0, [held])
        moved, drifted = (None, [NO_PROFILE]) if model.profile is None else drift(model, model.profile, cells)
        subgroups, unsplit = None, list[Finding]()
        if options.by is not None:
            column = rows.table.column(options.by)
            subgroups, unsplit = by_subgroup(judged, 0.0, held, options.by, column, model.identifiers)
        findings = [*source.findings, *rows.findings, *surprises, *_absent(rows), *drifted, *unsplit]
        unused = unused_columns(names, model, (), options.roles, "not used by the model")
        described = describe(model, cells, table.count, options.weights, unused, options.seed)
        shown, no_model = shareable(model, _smallest_class(model))
        record = msgspec.structs.replace(
            headline_results(judged, rows, Evidence("held out", rows, [held], performance)),
            kind="evaluation",
            basis="apparent" if TRAINING_ROWS in drifted else "held out",
            findings=discreet(findings, model, names),
            baseline=no_skill(held, list(performance)),
            groups=groups,
            data=described,
            judgement=judge(judged, 0.0, held, None),
            subgroups=subgroups,
            drift=moved,
            model=shown,
            no_model=no_model,
            provenance=provenance(["evaluate", "model.json"], data, table, options, model),
        )
    return Evaluation(model, record if long is None else long.counted_in(record), findings)


def _scored(model: Model, data: Any, options: Options) -> "Scored | None":
    """A file that is too large to read whole is scored as it goes by."""
    if not isinstance(data, str | os.PathLike):
        return None
    from separatrix.sources.streaming import is_large
    from separatrix.study.long_evaluation import scored

    return scored(model, Path(data), options) if is_large(data) else None


def _repeats(table: Table, name: str) -> bool:
    """Whether an identifier names subjects with several rows, which the intervals must then count as one."""
    if name not in table.names or table.count == 0:
        return False
    codes = as_levels(table.column(name)).codes
    return bool(codes.min() >= 0 and np.bincount(codes).max() > 1)


def _absent(rows: Labelled) -> list[Finding]:
    names = tuple(name for name, weight in zip(rows.label_texts(), rows.class_weights, strict=True) if not weight)
    message = (
        f"No row is of class {quoted(names)}, so the figures say nothing of it, and those that need it are left out. "
        "Evaluate on rows of every class."
    )
    return [Finding("small_class", message, classes=names)] if names else []


def _smallest_class(model: Model) -> float:
    """The training rows of the rarest class, at least: 0 where the file does not tell."""
    return 0.0 if model.profile is None else round(min(model.settings.get("priors", [0.0])) * model.profile.rows, 6)


def _holds_a_fit(results: Path) -> bool:
    try:
        return bool(msgspec.json.decode(results.read_bytes(), type=dict).get("kind") == "fit")
    except (OSError, msgspec.DecodeError):
        return False
