"""The methods paragraph, written from what ran."""

from collections.abc import Iterator

import numpy as np

from separatrix.findings import counted
from separatrix.report.formats import METRICS, count, estimate, listed, model_name, named, names, percent, short
from separatrix.report.record import Data, Results, Scheme


def methods(results: Results) -> str:
    steps = _fitting(results) if results.kind == "fit" else _evaluating(results)
    return " ".join([*steps, *_reporting(results)])


def divided(scheme: Scheme) -> str:
    """How the rows were divided to compare the candidates."""
    words = f"{scheme.folds}-fold {'' if scheme.groups else 'stratified '}cross-validation"
    if scheme.kind == "forward":
        words = f"{scheme.folds} folds that each train on earlier rows and test on later ones, by {named(scheme.time)}"
    elif scheme.kind == "holdout":
        words = f"one validation set of {f'the latest rows by {named(scheme.time)}' if scheme.time else 'random rows'}"
    words += f", repeated {scheme.repeats} times" * (scheme.repeats > 1)
    return words + (f", with the rows of each {named(scheme.groups)} kept together" if scheme.groups else "")


def measured_on(results: Results) -> str:
    """The rows that the headline figures are from."""
    scheme = results.validation
    rows = counted(results.judgement.rows, "row") if results.judgement else "rows"
    if scheme is None:
        return f"the table's {rows}, with the model frozen"
    if scheme.test_table:
        return f"{rows} of a separate test table"
    if scheme.split:
        return f"a test set of {rows}, which played no part in the choice, with a model fitted to the other rows"
    return divided(scheme) + ", allowing for the choice among candidates" * (len(results.candidates) > 1)


def settings_words(results: Results) -> str:
    """What tuning, or the data, settled."""
    found = [
        f"{name} {short(float(np.max(value)), 3)}"
        for name in ("penalty", "shrinkage", "pooling")
        if np.any(value := results.settings.get(name, 0))
    ]
    return ", ".join(["Firth's bias-reduced estimate"] * bool(results.settings.get("firth")) + found)


def _outcome(results: Results) -> str:
    if results.event is None:
        return f"{named(results.target)} ({len(results.classes)} classes)"
    events = results.class_counts[results.class_names.index(results.event)]
    share = percent(events / sum(results.class_counts))
    weighted = "weighted " * bool(results.data and results.data.weights)
    return f"{named(results.target)} (event {named(results.event)}, {weighted}n = {count(events)}, {share})"


def _rows(results: Results, data: Data) -> Iterator[str]:
    if data.rows_given > results.rows:
        yield f"Of the {data.rows_given:,} rows given, {data.rows_given - results.rows:,} were left out."
    if data.weights:
        yield f"Rows were weighted by {named(data.weights)}."


def _fitting(results: Results) -> Iterator[str]:
    scheme, data, kinds = results.validation, results.data, {finding.kind for finding in results.findings}
    assert scheme is not None
    assert data is not None
    predictors, rows = counted(len(results.features), "predictor"), counted(results.rows, "row")
    yield f"We modelled {_outcome(results)} from {predictors} in {rows}."
    yield from _rows(results, data)
    if results.sample is not None:
        yield (
            f"Checks of the columns, tuning, validation and the tables used a seeded random sample of "
            f"{counted(results.sample, 'row')}, and only the final fit used them all."
        )
        if rare := [label for f in results.findings if f.kind == "sampled_study" for label in f.classes]:
            yield f"Further rows of {names(rare)} were added to that sample, which so overstates their share."
    if data.set_aside:
        yield f"We did not predict from {names(list(data.set_aside))}."
    if data.missing_cells:
        yield (
            f"Missing cells ({data.missing_cells:,}) were filled with the mean and flagged by an indicator, "
            "or given a level of their own in a category."
        )
    if "rare_levels" in kinds:
        yield "Rare levels were pooled."
    fitted = [model_name(candidate.name) for candidate in results.candidates]
    if len(fitted) > 1:
        criterion = METRICS[scheme.criterion].lower()
        yield f"We compared {listed(fitted, 10)} by {criterion}, using {divided(scheme)} (seed {scheme.seed})."
    else:
        yield f"We validated {fitted[0]} using {divided(scheme)} (seed {scheme.seed})."
    yield "Fill values, scales, levels and tuning were learned from training rows only."
    settings = settings_words(results)
    model = model_name(results.chosen) + (f" ({settings})" if settings else "")
    yield (
        f"We chose {model}, preferring the simpler model in a near tie, and refitted it to all rows."
        if len(fitted) > 1
        else f"The final model, {model}, was fitted to all rows."
    )
    if scheme.test_table or scheme.split:
        yield f"Performance was measured on {measured_on(results)}."
    elif len(fitted) > 1:
        yield "Performance was corrected for that choice by bootstrap bias correction of the validation predictions."
    if results.prevalence is not None:
        yield f"The final model's intercept was shifted to a prevalence of {percent(results.prevalence)}."
        yield "Performance is for the sample's own mix of classes."


def _evaluating(results: Results) -> Iterator[str]:
    assert results.data is not None
    yield (
        f"We applied a frozen model ({model_name(results.chosen)}, {counted(len(results.features), 'predictor')}), "
        f"without refitting, to {counted(results.rows, 'row')} labelled with {_outcome(results)}."
    )
    yield from _rows(results, results.data)
    if results.judgement is not None and results.judgement.rows < results.rows:
        yield f"Performance was measured on a seeded random sample of {results.judgement.rows:,} of them."
    if results.drift is not None:
        yield "Drift from training was measured by the population stability index, over training deciles or levels."
        if results.sample is not None:
            yield f"That used a seeded random sample of {counted(results.sample, 'row')}."


def _reporting(results: Results) -> Iterator[str]:
    if results.threshold is not None:
        yield f"The event was predicted from a probability of {short(results.threshold, 3)} up."
    figures = [
        f"{label if name == 'auc' else label.lower()} {estimate(results.performance[name], name)}"
        for name, label in METRICS.items()
        if name in results.performance
    ]
    counting = f", which treat each {named(results.groups)} as one unit" if results.groups else ""
    basis = (results.basis or "").replace(" ", "-")
    yield f"The {basis} estimates, with 95% confidence intervals{counting}, were {listed(figures)}."
    if results.explanation is not None and (odds := results.explanation.odds) is not None:
        without = f", without {names(odds.basis.left_out)}" if odds.basis.left_out else ""
        kind = "Firth's bias-reduced" if odds.firth else "an unpenalised"
        rows = counted(odds.basis.rows, "complete row")
        whose = "the" if results.sample is None else "the sample's"
        yield f"Odds ratios are from {kind} logistic regression on {whose} {rows}{without}."
    if results.subgroups is not None:
        yield f"Performance was also measured within subgroups of {named(results.subgroups.column)}."
    yield f"The analysis used separatrix {results.version}."
