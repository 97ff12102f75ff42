"""What would make a model or its figures mislead: repeated rows, few events and columns that are mostly missing."""

import math

import numpy as np

from separatrix.blocks.block import Ints
from separatrix.findings import Finding, counted, quoted
from separatrix.splits.folds import stands_for_copies
from separatrix.tables.columns import Numbers, as_levels, level_text
from separatrix.tables.labelled import Labelled
from separatrix.tables.schema import MISSING, Category, Schema
from separatrix.tables.table import Table

_EVENTS_PER_TERM = 10
_MOSTLY = 0.4  # of a column's cells
_NOTABLE_COPIES = 0.01  # of the rows
_LEAST_CASES = 20  # fewer rows may all differ in a table of counts too
_HEAVY = 5  # a mean weight that rows which all differ do not reach by being counted


def copied_rows(table: Table) -> Ints | None:
    """A code that copies of a row share, if copies are many, and far more than independent columns would give."""
    rows, keys = np.arange(table.count), np.zeros(table.count, dtype=np.int64)
    least, log_chance = max(_NOTABLE_COPIES * table.count, 2), 0.0
    for name in table.names:
        column = table.take(rows).column(name)
        if (
            isinstance(column, Numbers)
            and len(rows) - len(np.unique(column.values)) < least
            and not column.missing().any()
        ):
            return None
        codes = as_levels(column).codes + 1
        counts = np.bincount(codes)
        log_chance += math.log(float(counts @ counts) / len(rows) ** 2)
        _, keys, sizes = np.unique(keys * len(counts) + codes, return_inverse=True, return_counts=True)
        if len(rows) - len(sizes) < least:
            return None
        rows, keys = rows[sizes[keys] > 1], keys[sizes[keys] > 1]
    # Columns are seldom independent, so leave a wide margin over the copies that a row expects by chance.
    if log_chance + math.log(table.count) > math.log(1e-4) and not _mostly_measurements(table):
        return None
    codes = np.arange(table.count)
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    codes[rows] = rows[first][kind]
    return codes


def _mostly_measurements(table: Table) -> bool:
    """Whether two or more columns take so many values that rows do not agree in them by accident."""
    head = table.take(np.arange(min(table.count, 2_000)))
    return sum(len(as_levels(head.column(name)).values) > head.count / 4 for name in table.names) >= 2


def copies_finding(codes: Ints, grouped: bool) -> Finding:
    copies = int((codes != np.arange(len(codes))).sum())
    done = "Copies stay in the same fold, so that they do not flatter the figures. " if grouped else ""
    message = (
        f"{counted(copies, 'row')} of {len(codes):,} repeat an earlier row in every column. {done}"
        "If they were exported twice, remove them; if they are different cases, add a column that identifies each."
    )
    return Finding("duplicate_rows", message)


def weighs_single_cases(data: Labelled) -> bool:
    """Whether whole-number weights belong to rows that are each one case, as sampling weights do.

    In a table of counts, the same features recur with different classes. Where they do not, a row's copies
    would be tested on a model that has seen them.
    """
    weights = data.weights
    if weights is None or len(data) < _LEAST_CASES or not stands_for_copies(weights):
        return False
    keys = np.zeros(len(data), dtype=np.int64)
    for name in data.table.names:
        column = as_levels(data.table.column(name))
        kinds, keys = np.unique(keys * (len(column.values) + 1) + column.codes + 1, return_inverse=True)
        if len(kinds) > 0.9 * len(data):
            return bool(weights.mean() >= _HEAVY or _mostly_measurements(data.table))
    return False


def single_cases_finding(name: str) -> Finding:
    message = (
        f"The weights in {name!r} repeat rows that nearly all differ, so each row is taken for one case: its copies "
        "count once in the intervals, and share any fold. If they are separate cases, --allow the column."
    )
    return Finding("duplicate_rows", message)


def untested_classes(data: Labelled, tested: Ints) -> list[Finding]:
    """`tested` holds the class of each row that the figures rest on."""
    counts = np.bincount(tested, minlength=len(data.labels))
    names = tuple(name for name, count in zip(data.label_texts(), counts, strict=True) if count == 0)
    message = (
        f"No held-out row is of class {quoted(names)}, so the figures say nothing of how the model does on it. "
        "Hold out more rows, or use folds of all the rows."
    )
    return [Finding("small_class", message, classes=names)] if names else []


def shared_subjects(training: Table, test: Table, name: str | None) -> list[Finding]:
    """Whether a test table has rows of the groups that the model was fitted to."""
    if name is None or name not in test.names:
        return []
    known, tested = (as_levels(table.column(name)) for table in (training, test))
    seen = set(map(level_text, known.values[np.unique(known.codes[known.codes >= 0])]))
    rows = np.array([*(level_text(value) in seen for value in tested.values), False])[tested.codes].sum()
    message = (
        f"{counted(rows, 'row')} of {test.count:,} share their {name!r} with training rows, so the figures may "
        "flatter the model on new subjects. To measure it on those, leave these rows out."
    )
    return [Finding("shared_groups", message)] if rows else []


def few_events(data: Labelled, schema: Schema) -> list[Finding]:
    counts = data.class_rows()
    rarest = int(counts.argmin())
    straight = len(schema.terms) - len(schema.layout(()).curves)  # a table has no fewer events for being given curves
    if counts[rarest] >= _EVENTS_PER_TERM * straight:
        return []
    label = data.label_texts()[rarest]
    message = (
        f"Class {label!r} has {counted(counts[rarest], 'row')} for {counted(straight, 'term')}, under "
        f"{_EVENTS_PER_TERM} a term, so single coefficients are unsure and an unpenalised fit can overfit. "
        "Trust the held-out figures over the coefficients, or use fewer columns."
    )
    return [Finding("few_events", message, classes=(label,))]


def missing_shares(schema: Schema, average: list[float]) -> dict[str, float]:
    """The share of each column's training cells that were missing, for the columns that had any."""
    shares = {}
    for column, place in zip(schema.columns, schema.places, strict=True):
        if isinstance(column, Category) and MISSING in column.levels:
            shares[column.name] = column.shares[column.levels.index(MISSING)]
        elif not isinstance(column, Category) and column.indicator:
            shares[column.name] = average[place[-1]]
    return shares


def heavy_missingness(schema: Schema, average: list[float]) -> list[Finding]:
    names = tuple(name for name, share in missing_shares(schema, average).items() if share > _MOSTLY)
    if not names:
        return []
    message = (
        f"Over {_MOSTLY:.0%} of the cells are missing in {quoted(names)}, so the model may learn more from a cell's "
        "being missing than from its value. If it would be missing for other reasons in use, --ignore the column."
    )
    return [Finding("heavy_missingness", message, names)]
