"""From a table and the options to the rows, terms and event class that all candidates share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from separatrix.findings import DataError, Finding, counted, quoted, suggestion
from separatrix.model.model import Model
from separatrix.splits.times import in_time_order
from separatrix.study.checks import copied_rows, copies_finding, single_cases_finding, weighs_single_cases
from separatrix.study.columns import choose_columns, set_aside
from separatrix.study.identifiers import names_a_counter
from separatrix.study.leaks import leaking_columns, names_replicates
from separatrix.study.options import Options
from separatrix.study.source import Source
from separatrix.tables.columns import Column, Levels, Numbers, as_levels, label_text, level_text
from separatrix.tables.labelled import Labelled, fractional, labelled
from separatrix.tables.spellings import merged_finding, plain_spelling, usual_spellings
from separatrix.tables.table import Table
from separatrix.tables.terms import DEFAULT_TERMS, Missing, Terms

_MOST_NUMERIC_CLASSES = 30  # a numeric target with more values is taken for a measurement
_EVENT_PAIRS = ({"0", "1"}, {"-1", "1"}, {"false", "true"}, {"no", "yes"}, {"n", "y"})
_EVENTS = {"1", "true", "yes", "y"}


@dataclass(frozen=True, slots=True, eq=False)
class Prepared:
    table: Table  # all the columns and rows that were given
    data: Labelled
    terms: Terms
    positive: int | None
    identifiers: tuple[str, ...]
    groups: str | None
    findings: tuple[Finding, ...]


def prepare(source: Source, options: Options) -> Prepared:
    table = source.table
    table.require(options.target, "target column")
    if table.count == 0:
        raise DataError("The table has a header but no rows. Check the export.")
    columns = choose_columns(source, options)
    target, merged = _target(table, options)
    findings, features = [*source.findings, *merged, *columns.findings], columns.features

    def rows_with(names: tuple[str, ...], missing: Missing) -> Labelled:
        if not names:
            raise DataError(" ".join(["No column is left to predict from.", *map(str, findings)]), findings)
        return labelled(
            table.select(names),
            target,
            name=options.target,
            weights=None if options.weights is None else table.column(options.weights),
            groups=_subjects(table, columns.groups) if options.groups is None else table.column(options.groups),
            times=_times(source, options.time),
            missing=missing,
        )

    data = rows_with(features, "fill")  # a leak may lie in which cells are missing
    _refuse_measurement(data, options)
    if (leaks := leaking_columns(data, columns.doubted)) or options.missing == "drop":
        reasons = dict.fromkeys(leaks, "leak")
        replicated = (name for name in leaks if not table.is_numeric(name) and names_replicates(table.column(name)))
        if options.validate and columns.groups is None and (subject := next(replicated, None)):
            columns = replace(columns, groups=subject, identifiers=(*columns.identifiers, subject))
            reasons[subject] = "group"
        findings += set_aside(reasons.items())
        data = rows_with(features := tuple(name for name in features if name not in leaks), options.missing)
    findings += data.findings
    if options.validate:
        counters = set(filter(names_a_counter, columns.identifiers))
        data, copied = _copies_together(data, table.select(tuple(n for n in table.names if n not in counters)), options)
        findings += copied
    terms, event = _terms(data, table, options), _event(data, options.positive)
    return Prepared(table, data, terms, event, columns.identifiers, columns.groups, tuple(findings))


def _copies_together(data: Labelled, table: Table, options: Options) -> tuple[Labelled, list[Finding]]:
    """Group the copies of a row, whether they are written out or stand in its weight."""
    findings, ungrouped = [], data.groups is None
    if ungrouped and options.weights is not None and options.weights not in options.allow and weighs_single_cases(data):
        data = replace(data, groups=np.arange(len(data)))
        findings.append(single_cases_finding(options.weights))
    if (copies := copied_rows(table if data.kept is None else table.take(data.kept))) is not None:
        data = replace(data, groups=copies) if ungrouped else data
        findings.append(copies_finding(copies, ungrouped))
    return data, findings


def _subjects(table: Table, name: str | None) -> Column | None:
    """Each row's subject. A row with none is its own."""
    if name is None or name not in table.names:
        return None
    levels = as_levels(table.column(name))
    return Numbers(np.where(levels.missing(), len(levels.values) + np.arange(table.count), levels.codes))


def new_rows(source: Source, model: Model, weights: str | None, groups: str | None = None) -> Labelled:
    """Labelled rows on which to test a model. Their labels are matched to its classes, whatever their type."""
    table = source.table
    target = as_levels(table.column(table.require(model.target, "target column")))
    classes = matched_labels(table, target, model)
    return labelled(
        table,
        classes,
        name=model.target,
        weights=None if weights is None else table.column(table.require(weights, "weight column")),
        groups=_subjects(table, groups),
        labels=model.classes,
    )


def as_cases(rows: Labelled, cells: Labelled, model: Model, options: Options) -> Labelled:
    """New rows with each as a group of its own, if their weights are sampling weights by the rule for training rows.

    `cells` are those rows with their features, or a sample of them.
    """
    if rows.groups is not None or options.weights is None or options.weights in options.allow:
        return rows
    names = [name for name in cells.table.names if name not in options.roles.values()]
    features = cells.table.select([name for name in names if name in model.features] or names)
    if not weighs_single_cases(replace(cells, table=features)):
        return rows
    return replace(rows, groups=np.arange(len(rows)), findings=(*rows.findings, single_cases_finding(options.weights)))


def matched_labels(table: Table, target: Levels, model: Model) -> Levels:
    """The target as the model's classes."""
    exact = {label_text(label): place for place, label in enumerate(model.classes)}
    plain = {plain_spelling(level_text(label)): place for place, label in enumerate(model.classes)}
    places = [exact.get(label_text(v), plain.get(plain_spelling(level_text(v)), -2)) for v in target.values]
    codes = np.array([*places, -1])[target.codes]
    if (codes == -2).any():
        row = int(codes.argmin())
        raise DataError(
            f"Row {table.row_number(row):,} has the label {label_text(target.values[target.codes[row]])!r}, but the "
            f"model's classes are {quoted(model.class_names, 12)}. Correct the label, or leave such rows out."
        )
    return Levels(codes, model.classes)


def _target(table: Table, options: Options) -> tuple[Column, list[Finding]]:
    """The target, with labels that differ only in spelling merged."""
    column = table.column(options.target)
    if isinstance(column, Numbers) or options.target in options.allow or len(column.values) == 0:
        return column, []
    if not isinstance(column.values[0], str):
        return column, []
    counts = np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:]
    usual = usual_spellings({label: count for label, count in zip(column.values, counts, strict=True) if count})
    if not usual:
        return column, []
    place = {label: code for code, label in enumerate(column.values)}
    codes = np.array([*(place[usual.get(label, label)] for label in column.values), -1])[column.codes]
    return Levels(codes, column.values), [merged_finding(options.target, usual)]


def _times(source: Source, name: str | None) -> Column | None:
    if name is None:
        return None
    if name in source.ambiguous_dates:
        raise DataError(
            f"In the time column {name!r}, day and month could stand either way round. Write the dates as 2024-03-31."
        )
    return in_time_order(source.table.column(name), name)


def _refuse_measurement(data: Labelled, options: Options) -> None:
    numeric = data.labels.dtype.kind in "iuf" and options.target not in options.categorical
    if numeric and len(data.labels) > _MOST_NUMERIC_CLASSES:
        raise DataError(
            f"The target {options.target!r} looks continuous: it has {counted(len(data.labels), 'different value')}. "
            "Group them into a few classes or, if each is a class, name the target with --categorical too."
        )


def _terms(data: Labelled, table: Table, options: Options) -> Terms:
    features = data.table.names
    return Terms(
        categorical=[name for name in options.categorical if name in features],
        reference=_references(options.reference, table),
        splines=[name for name in options.spline if name in features],
        knots=DEFAULT_TERMS.knots if options.knots is None else options.knots,
        interactions=options.interaction,
        missing=options.missing,
        min_count=options.min_count * (data.class_weights.sum() / len(data) if fractional(data.weights) else 1),
        merge_spellings=[name for name in features if name not in options.allow and not table.is_numeric(name)],
    )


def _references(given: Any, table: Table) -> dict[str, Any]:
    if hasattr(given, "items"):
        return dict(given)
    references = {}
    for text in given:
        if "=" not in text:
            raise DataError(f"The reference {text!r} names no level. Write it as COLUMN=LEVEL.")
        name = max((name for name in table.names if text.startswith(f"{name}=")), key=len, default=text.split("=")[0])
        references[name] = text[len(name) + 1 :]
    return references


def _event(data: Labelled, positive: Any) -> int | None:
    """The event's place among two classes: the one named, or the 1, true or yes of such a pair, or the rarer."""
    names = data.label_texts()
    if len(names) > 2:
        if positive is not None:
            raise DataError(
                f"An event class needs a target with two classes, and {data.target!r} has {quoted(names)}. "
                "Leave out --positive, or merge the other classes into one."
            )
        return None
    plain = [level_text(label).casefold() for label in data.labels]
    if positive is None:
        if set(plain) in _EVENT_PAIRS:
            return int(plain[1] in _EVENTS)
        return int(data.class_weights[1] <= data.class_weights[0])
    for spellings, text in ((names, str(positive)), (plain, level_text(positive).casefold())):
        if text in spellings:
            return spellings.index(text)
    raise DataError(f"The target {data.target!r} has no class {str(positive)!r}. {suggestion(str(positive), names)}")
