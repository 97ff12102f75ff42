"""Learning a schema from training rows."""

from typing import Any

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError, Finding, counted, quoted, suggestion
from separatrix.tables.columns import Levels, as_levels, level_text
from separatrix.tables.schema import MISSING, OTHER, Category, Number, Schema
from separatrix.tables.survey import refuse_missing, survey
from separatrix.tables.table import Table
from separatrix.tables.terms import Terms


def presume_complete(table: Table, terms: Terms) -> Schema | None:
    """The schema of an all-numeric table if no cell is missing, without reading it. Its means are still 0."""
    if terms.categorical or terms.reference or not table.all_numeric():
        return None
    return Schema(tuple([Number(name, 0.0) for name in table.names]), terms.missing, table.named)


def learn(
    table: Table, weights: Floats | None, terms: Terms, keep_unused: bool = False
) -> tuple[Schema, list[Finding]]:
    """Learn each column's type, mean and levels. `keep_unused` keeps declared levels that have no rows."""
    coded = {column_name(table, column) for column in terms.categorical}
    reference = {column_name(table, column): level for column, level in (terms.reference or {}).items()}
    numeric = tuple(name for name in table.names if name not in coded and table.is_numeric(name))
    if misplaced := [name for name in numeric if name in reference]:
        raise DataError(
            f"A reference level is set for {quoted(misplaced)}, which holds numbers. Declare it categorical too."
        )
    seen = survey(table, numeric, weights)
    missing = dict(zip(numeric, seen.missing.tolist(), strict=True))
    columns: dict[str, Number | Category] = {
        name: Number(name, mean, missing[name] > 0) for name, mean in zip(numeric, seen.mean.tolist(), strict=True)
    }
    for name in table.names:
        if name not in columns:
            levels = as_levels(table.column(name))
            if levels.holds_dates() and name not in coded:
                raise DataError(
                    f"Column {name!r} holds dates or times. Turn it into a number, such as days since a "
                    "start, or leave it out."
                )
            missing[name] = np.count_nonzero(levels.missing())
            columns[name] = _category(name, levels, weights, reference.get(name), terms.min_count, keep_unused)
    gaps = {name: missing[name] for name in table.names if missing[name]}
    if gaps and terms.missing == "raise":
        refuse_missing(table, next(iter(gaps)))
    schema = Schema(tuple(columns[name] for name in table.names), terms.missing, table.named)
    return schema, _findings(schema, gaps)


def column_name(table: Table, column: Any) -> str:
    """The name of a column that is given by name or by position."""
    if isinstance(column, int | np.integer) and str(column) not in table.names and 0 <= column < len(table.names):
        return table.names[column]
    return table.require(str(column), "feature column")


def _category(
    name: str, column: Levels, weights: Floats | None, reference: Any, min_count: float, keep_unused: bool
) -> Category:
    absent, *counts = np.bincount(column.codes + 1, weights, len(column.values) + 1).tolist()
    found: dict[str, float] = {}
    for value, count in zip(column.values, counts, strict=True):
        if count > 0 or keep_unused:
            text = level_text(value)
            found[text] = found.get(text, 0.0) + count
    baseline = None if reference is None else level_text(reference)
    if baseline is not None and baseline not in (known := [*map(level_text, column.values)]):
        raise DataError(f"Column {name!r} has no level {baseline!r}. {suggestion(baseline, known)}")
    rare = [level for level, count in found.items() if count < min_count and level not in (baseline, OTHER)]
    aliases = dict.fromkeys(rare, OTHER) if min_count > 1 and len(rare) > 1 else {}
    if aliases:
        found[OTHER] = found.pop(OTHER, 0.0) + sum([found.pop(level) for level in rare])
    if absent:
        found[MISSING] = found.get(MISSING, 0.0) + absent
    levels = sorted(found, key=lambda level: level != baseline)
    total = sum(found.values())
    kind = column.values.dtype.kind
    return Category(
        name,
        "boolean" if kind == "b" else "number" if kind in "iuf" else "text",
        tuple(levels),
        tuple(found[level] / total for level in levels),
        aliases,
    )


def _findings(schema: Schema, gaps: dict[str, float]) -> list[Finding]:
    findings = []
    if gaps:
        message = (
            f"Filled in {counted(sum(gaps.values()), 'missing cell')} in {quoted(list(gaps))}: a number gets "
            "the column's mean and an indicator term, and a category a level of its own. "
            "To leave those rows out instead, set missing to 'drop'."
        )
        findings.append(Finding("missing_values", message, tuple(gaps)))
    lone = tuple(c.name for c in schema.columns if isinstance(c, Category) and len(c.levels) == 1)
    if lone:
        message = (
            f"Every row has the same level in {quoted(lone)}, so there is no term to fit. "
            "Remove such columns, or check the export."
        )
        findings.append(Finding("constant_column", message, lone))
    return findings
