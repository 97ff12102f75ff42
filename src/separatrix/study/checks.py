"""What would make a model or its figures mislead: repeated rows, few events and columns that are mostly missing."""

import math

import numpy as np

from separatrix.blocks.block import Ints
from separatrix.findings import Finding, counted, quoted
from separatrix.tables.columns import Numbers, as_levels
from separatrix.tables.labelled import Labelled
from separatrix.tables.schema import MISSING, Category, Schema
from separatrix.tables.table import Table

_EVENTS_PER_TERM = 10
_MOSTLY = 0.4  # of a column's cells
_NOTABLE_COPIES = 0.01  # of the rows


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


def few_events(data: Labelled, schema: Schema) -> list[Finding]:
    counts = data.class_weights
    if data.weights is not None and (data.weights % 1).any():
        counts = np.bincount(data.classes).astype(np.float64)
    rarest = int(counts.argmin())
    if counts[rarest] >= _EVENTS_PER_TERM * len(schema.terms):
        return []
    label = data.label_texts()[rarest]
    message = (
        f"Class {label!r} has {counted(counts[rarest], 'row')} for {counted(len(schema.terms), 'term')}, under "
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
