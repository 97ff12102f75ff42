"""From a table and the options to the rows, terms and event class that all candidates share."""

from dataclasses import dataclass
from typing import Any

from separatrix.findings import DataError, Finding, counted, quoted, suggestion
from separatrix.study.columns import choose_columns
from separatrix.study.options import Options
from separatrix.tables.columns import level_text
from separatrix.tables.labelled import Labelled, labelled
from separatrix.tables.table import Table
from separatrix.tables.terms import Terms

_MOST_NUMERIC_CLASSES = 30  # a numeric target with more values is taken for a measurement
_EVENT_PAIRS = ({"0", "1"}, {"-1", "1"}, {"false", "true"}, {"no", "yes"}, {"n", "y"})
_EVENTS = {"1", "true", "yes", "y"}


@dataclass(frozen=True, slots=True, eq=False)
class Prepared:
    data: Labelled
    terms: Terms
    positive: int | None
    identifiers: tuple[str, ...]
    findings: tuple[Finding, ...]


def prepare(table: Table, options: Options) -> Prepared:
    table.require(options.target, "target column")
    if table.count == 0:
        raise DataError("The table has a header but no rows. Check the export.")
    columns = choose_columns(table, options)
    categorical = [name for name in options.categorical if name in columns.features]
    terms = Terms(categorical=categorical, reference=_references(options.reference, table), missing=options.missing)
    data = labelled(
        table.select(columns.features),
        table.column(options.target),
        name=options.target,
        weights=None if options.weights is None else table.column(options.weights),
        groups=None if options.groups is None else table.column(options.groups),
        missing=terms.missing,
    )
    numeric = data.labels.dtype.kind in "iuf" and options.target not in options.categorical
    if numeric and len(data.labels) > _MOST_NUMERIC_CLASSES:
        raise DataError(
            f"The target {options.target!r} looks continuous: it has {counted(len(data.labels), 'different value')}. "
            "Group them into a few classes or, if each is a class, name the target with --categorical too."
        )
    findings = (*columns.findings, *data.findings)
    return Prepared(data, terms, _event(data, options.positive), columns.identifiers, findings)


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
