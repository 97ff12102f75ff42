"""What `fit` prints: a verdict that fits one screen, or the coefficients alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich import box
from rich.table import Table

from separatrix.cli.terminal import console, literal
from separatrix.findings import counted, quoted
from separatrix.metrics.estimate import Estimate
from separatrix.study.study import Study

_METRICS = {"log_loss": "log loss", "auc": "AUC", "error": "error"}


def show_verdict(study: Study, written: Sequence[Path]) -> None:
    out, record = console(), study.record
    names = study.model.class_names
    classes = f"{len(names)} classes: {quoted(names)}"
    if study.model.positive is not None:
        event = study.model.positive
        share = record.class_counts[event] / sum(record.class_counts)
        classes = f"the event is {names[event]!r} ({share:.1%}), against {names[1 - event]!r}"
    size = f"{counted(record.rows, 'row')}, {counted(len(record.features), 'feature')}"
    out.print(literal(f"Target {record.target!r}: {classes}. {size}.", "bold"))
    if record.folds is None:
        out.print(_coefficients(study))
    else:
        out.print(_comparison(study))
        kind = "stratified folds" if record.folds.groups is None else f"folds of whole {record.folds.groups!r} groups"
        out.print(
            literal(
                f"Chosen: {record.chosen}, by {_METRICS[record.folds.criterion]} on {record.folds.count} {kind}.",
                "bold",
            )
        )
    out.print(literal(f"Wrote {', '.join(map(str, written))}"), soft_wrap=True)


def _table(first: str, others: Sequence[str], caption: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, caption=literal(caption), caption_justify="left")
    table.add_column(first, overflow="fold")
    for name in others:
        table.add_column(literal(name), justify="right", overflow="fold")
    return table


def _comparison(study: Study) -> Table:
    table = _table("model", list(_METRICS.values()), "Out of fold, with 95% intervals.")
    for candidate in study.record.candidates:
        cells = [_interval(candidate.metrics.get(metric)) for metric in _METRICS]
        table.add_row(candidate.name, *cells, style="bold" if candidate.name == study.record.chosen else None)
    return table


def _interval(figure: Estimate | None) -> str:
    return "" if figure is None else f"{figure.estimate:.3f} {figure.lower:.3f}-{figure.upper:.3f}"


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
