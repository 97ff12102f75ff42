"""What `fit` prints: a verdict that fits one screen, or the coefficients alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich import box
from rich.table import Table

from separatrix.cli.terminal import console, literal, show_written
from separatrix.findings import counted, quoted
from separatrix.report.record import Results, Scheme
from separatrix.study.study import Study

_METRICS = {"log_loss": "log loss", "auc": "AUC", "error": "error"}
_RATES = {**_METRICS, "sensitivity": "sensitivity", "specificity": "specificity"}


def show_verdict(study: Study, written: Sequence[Path]) -> None:
    out, record = console(), study.record
    names = study.model.class_names
    classes = f"{len(names)} classes: {quoted(names)}"
    if study.model.positive is not None:
        event = study.model.positive
        share = record.class_counts[event] / sum(record.class_counts)
        classes = f"the event is {names[event]!r} ({share:.1%}), against {names[1 - event]!r}"
    out.print(literal(f"Target {record.target!r}: {classes}.", "bold"))
    total = sum(record.class_counts)
    weighing = "" if total == record.rows else f" with a total weight of {total:,.10g}"
    out.print(literal(f"{counted(record.rows, 'row')}{weighing}, {counted(len(record.features), 'feature')}."))
    if record.validation is None:
        out.print(_coefficients(study))
    else:
        out.print(_comparison(study, record.validation))
        for name, reason in record.skipped.items():
            out.print(literal(f"Skipped {name}: {reason.partition(':')[0]}.", "dim"))
        out.print(literal(f"Chosen: {record.chosen}. {_expectation(record)}", "bold"))
        show_performance(record)
        if record.best_linear is not None:
            out.print(literal(f"For an equation, the best linear model is --model {record.best_linear}."))
    if record.prevalence is not None:
        out.print(
            literal(f"Risks are for a prevalence of {record.prevalence:g}; figures are for this table's own mix.")
        )
    if record.threshold is not None:
        out.print(literal(f"The event is predicted from a probability of {record.threshold:.3g} up."))
    show_written(written)


def show_performance(record: Results) -> None:
    for name, figure in record.performance.items():
        beside = f"  no skill: {record.baseline[name]:.3f}" if name in record.baseline else ""
        console().print(literal(f"  {_RATES[name]:<12}{figure:.3f}{beside}"))


def _expectation(record: Results) -> str:
    if record.basis == "held out":
        return "On held-out rows, with 95% intervals:"
    allowing = ", allowing for the choice" if len(record.candidates) > 1 else ""
    return f"On new rows{allowing}, with 95% intervals:"


def _divided(scheme: Scheme) -> str:
    how = {"folds": f"{scheme.folds} folds", "forward": f"{scheme.folds} folds", "holdout": "one holdout"}[scheme.kind]
    parts = [
        how,
        f"repeated {scheme.repeats} times" if scheme.repeats > 1 else "",
        f"forward in {scheme.time!r}" if scheme.time else "",
        f"keeping each {scheme.groups!r} together" if scheme.groups else "",
    ]
    return ", ".join(filter(None, parts))


def _table(first: str, others: Sequence[str], caption: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, caption=literal(caption), caption_justify="left")
    table.add_column(first, overflow="fold")
    for name in others:
        table.add_column(literal(name), justify="right", overflow="fold")
    return table


def _comparison(study: Study, scheme: Scheme) -> Table:
    headers = [*_METRICS.values(), f"{_METRICS[scheme.criterion]} less the chosen's"]
    cut = "" if study.record.threshold is None else " Errors here are at a threshold of 0.5."
    table = _table("model", headers, f"Compared on {_divided(scheme)}.{cut}")
    for candidate in study.record.candidates:
        chosen = candidate.name == study.record.chosen
        cells = [f"{candidate.metrics[name].estimate:.3f}" if name in candidate.metrics else "" for name in _METRICS]
        gap = "" if chosen else f"{candidate.difference:+.3f}"
        table.add_row(candidate.name, *cells, gap, style="bold" if chosen else None)
    return table


def _coefficients(study: Study) -> Table:
    """For a linear model its equation, and otherwise each class's means."""
    model = study.model
    score, names = model.score, model.class_names
    terms, values = ["(intercept)", *model.terms], np.column_stack([score.intercept, score.coef])
    if score.centre is not None:
        terms, values, caption = terms[1:], score.centre, f"Class means of the {model.method} model."
    elif not model.probabilistic:
        caption = "Coefficients of each class's indicator."
    else:
        baseline = 0 if model.positive is None else 1 - model.positive
        values, caption = (
            np.delete(values - values[baseline], baseline, 0),
            f"Log-odds against {names[baseline]!r}.",
        )
        names = names[:baseline] + names[baseline + 1 :]
    table = _table("term", names, caption)
    for term, row in zip(terms, values.T, strict=True):
        table.add_row(literal(term), *(f"{value + 0.0:.6g}" for value in row))
    return table
