"""Validating the candidates on shared folds, and choosing one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count, islice

import numpy as np

from separatrix.blocks.threads import threads
from separatrix.findings import DataError, Finding
from separatrix.fitting import fit_fold
from separatrix.metrics.estimate import Estimate, group_count
from separatrix.processes import ahead
from separatrix.splits.folds import Folds
from separatrix.splits.plans import BRIEFLY_HELD_OUT, ENOUGH_HELD_OUT, Plan, holdout, k_folds
from separatrix.study.candidates import METHODS, Entry, default_names, entry
from separatrix.study.options import Options
from separatrix.study.packing import packed
from separatrix.tables.labelled import Labelled
from separatrix.tables.learn import learn
from separatrix.tables.terms import Terms
from separatrix.validation.choice import OUT_OF_BAG, Comparison, compare, moved
from separatrix.validation.held_out import HeldOut, joined, predictions
from separatrix.validation.validate import mean_metrics, small_classes

# Told what is being done, and how many steps of how many are finished.
Progress = Callable[[str, int, int], None]

_FOLDS, _FORWARD_FOLDS = 10, 5
_SMALL, _REPEATS = 500, 3  # rows under which folds are repeated, and how often
_LARGE, _HELD_OUT = 50_000, 0.2  # rows from which one holdout serves, and its share


@dataclass(frozen=True, slots=True, eq=False)
class Contest:
    data: Labelled  # the rows that were divided
    plan: Plan
    entries: list[Entry]
    predictions: list[list[HeldOut]]  # each entry's repeats
    metrics: list[dict[str, Estimate]]
    comparison: Comparison
    winner: int
    skipped: dict[str, str]  # the reason against each candidate that was not compared
    findings: list[Finding]

    def performance(self, seed: int) -> dict[str, Estimate]:
        """The winner's figures, allowing for its having been chosen by them."""
        values = self.comparison.after_choice(seed)
        widening = 1.0 if self.plan.kind == "holdout" else OUT_OF_BAG
        return {
            name: moved(figure, values.get(name, figure.estimate), widening, bounded=name != "log_loss")
            for name, figure in self.metrics[self.winner].items()
        }


def hold_contest(data: Labelled, terms: Terms, options: Options, progress: Progress) -> Contest:
    """A candidate that fails is skipped, unless it is the only one."""
    schema, _ = learn(data.table, data.weights, terms)  # a fault in the table is no candidate's own
    names = [name for name in METHODS if name in options.model]
    skipped: dict[str, str] = {}
    if not names:
        names, skipped = default_names(data, terms, schema)
    plan = _plan(data, options)
    findings, candidates = small_classes(data, plan), [entry(name, data, terms, options.knots) for name in names]
    outcomes = _validated(candidates, packed(data, terms), plan, options.seed, progress, len(data) * len(schema.terms))
    entries, predicted, errors = [], [], []
    for candidate in candidates:
        if isinstance(outcome := outcomes[candidate.name], Exception):
            errors.append(outcome)
            skipped[candidate.name] = f"it failed: {outcome}"
            message = f"The {candidate.name} model could not be fitted, so it was not compared. {outcome}"
            findings.append(Finding("failed_candidate", message))
        else:
            entries.append(candidate)
            predicted.append(outcome)
    if not entries:
        raise errors[0] if isinstance(errors[0], DataError) else DataError(findings[-1].message, findings)
    metrics = [mean_metrics(held, e.method.probabilistic) for held, e in zip(predicted, entries, strict=True)]
    comparison = compare(predicted, all(candidate.method.probabilistic for candidate in entries))
    return Contest(data, plan, entries, predicted, metrics, comparison, comparison.chosen(), skipped, findings)


def _validated(
    candidates: list[Entry], data: Labelled, plan: Plan, seed: int, progress: Progress, cells: int
) -> dict[str, list[HeldOut] | Exception]:
    """Each candidate's repeats, or its error. The lasso goes first, so that no forked copy need load Numba too."""
    candidates = sorted(candidates, key=lambda candidate: candidate.name != "lasso")
    places = [(folds, place) for folds in plan.repeats for place in range(len(folds))]
    tasks = [partial(_predicted, candidate, data, *place, seed) for candidate in candidates for place in places]
    outcomes: dict[str, list[HeldOut] | Exception] = {}
    with threads, ahead(tasks, cells) as results:

        def result(name: str, step: int) -> HeldOut:
            progress(f"Validating {name}", step, len(tasks))
            return results[step]()

        for first, candidate in zip(count(0, plan.steps), candidates):
            parts = map(partial(result, candidate.name), count(first))
            try:
                outcomes[candidate.name] = [joined(list(islice(parts, len(folds)))) for folds in plan.repeats]
            except Exception as error:
                outcomes[candidate.name] = error
    return outcomes


def _predicted(candidate: Entry, data: Labelled, folds: Folds, place: int, seed: int) -> HeldOut:
    fold, tuning_rows = folds[place], BRIEFLY_HELD_OUT if len(folds) > 1 else ENOUGH_HELD_OUT
    model = fit_fold(candidate.method, data, fold, candidate.terms, seed, tuning_rows)
    return predictions(model, data.take(fold.test, fold.test_weights), fold.test)


def _plan(data: Labelled, options: Options) -> Plan:
    """Repeated folds for a small table, and one holdout for a large one that has plenty of each class."""
    if len(shares := options.shares) == 3:
        return holdout(data, shares[1] / (shares[0] + shares[1]), options.seed + 1)
    if options.folds is None and options.repeats is None and len(data) >= _LARGE:
        units = len(data) if data.groups is None else group_count(data.groups)
        if min(np.bincount(data.classes, minlength=len(data.labels)).min(), units) >= _LARGE // 25:
            return holdout(data, _HELD_OUT, options.seed)
    folds = (_FOLDS if data.times is None else _FORWARD_FOLDS) if options.folds is None else options.folds
    small = max(len(data), data.class_weights.sum()) < _SMALL
    return k_folds(
        data, folds, (_REPEATS if small else 1) if options.repeats is None else options.repeats, options.seed
    )
