"""Learning a schema from training rows."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from separatrix.blocks.block import Floats
from separatrix.blocks.fold import fold, spans
from separatrix.findings import DataError, Finding, counted, quoted, suggestion
from separatrix.tables.columns import level_text
from separatrix.tables.limits import check_levels, check_products
from separatrix.tables.schema import MISSING, OTHER, Category, Cells, Number, Schema, plain_schema
from separatrix.tables.spellings import merged_finding, other_accent_forms, usual_spellings
from separatrix.tables.splines import place_knots
from separatrix.tables.summary import Summary, Tally, column_name, joined_cells, summarise
from separatrix.tables.table import Table
from separatrix.tables.terms import Terms


def presume_complete(table: Table, terms: Terms) -> Schema | None:
    """The schema of an all-numeric table if no cell is missing, without reading it. Its means are still 0."""
    if not _just_numbers(table, terms):
        return None
    return plain_schema(table.names, repeat(0.0), terms.missing, table.named)


def _just_numbers(table: Table, terms: Terms) -> bool:
    return not (terms.categorical or terms.reference or terms.splines or terms.interactions) and table.all_numeric()


def learn(
    table: Table, weights: Floats | None, terms: Terms, keep_unused: bool = False
) -> tuple[Schema, list[Finding]]:
    """Learn each column's type, mean and levels. `keep_unused` keeps declared levels that have no rows."""
    return schema_from(summarise(table, weights, terms), terms, keep_unused)


def schema_from(seen: Summary, terms: Terms, keep_unused: bool = False) -> tuple[Schema, list[Finding]]:
    """The rules that turn a summary of the rows, in one table or in many, into a schema."""
    table, numeric = seen.header, seen.numeric
    reference = {column_name(table, column): level for column, level in (terms.reference or {}).items()}
    if misplaced := [name for name in reference if name in numeric]:
        raise DataError(
            f"A reference level is set for {quoted(misplaced)}, which holds numbers. Declare it categorical too."
        )
    if not (seen.tallies or terms.splines or terms.interactions or seen.missing.any()):
        return plain_schema(numeric, seen.mean.tolist(), terms.missing, table.named), []
    missing = dict(zip(numeric, seen.missing.tolist(), strict=True))
    knots = _knots(seen, terms)
    columns: dict[str, Number | Category] = {
        name: Number(name, mean, missing[name] > 0, knots.get(name, ()))
        for name, mean in zip(numeric, seen.mean.tolist(), strict=True)
    }
    loosely_spelled = {column_name(table, column) for column in terms.merge_spellings}
    findings = []
    for name in table.names:
        if name not in columns:
            missing[name] = seen.tallies[name].missing
            rules = _Rules(reference.get(name), terms.min_count, name in loosely_spelled, keep_unused)
            columns[name], found = _category(name, seen.tallies[name], rules)
            findings += found
    gaps = {name: missing[name] for name in table.names if missing[name]}
    pairs = tuple({frozenset(pair := interaction_pair(table, given)): pair for given in terms.interactions}.values())
    schema = Schema(tuple(columns[name] for name in table.names), terms.missing, table.named, pairs)
    check_products(schema)
    return schema, [*findings, *_findings(schema, gaps, [name for name in knots if not knots[name]])]


def _knots(seen: Summary, terms: Terms) -> dict[str, tuple[float, ...]]:
    names = [column_name(seen.header, column) for column in terms.splines]
    if coded := [name for name in names if name in seen.tallies]:
        raise DataError(f"Column {coded[0]!r} is categorical, so it cannot be a spline. Name a numeric column.")

    def placed(some: slice) -> dict[str, tuple[float, ...]]:
        return {name: place_knots(*joined_cells(seen.splines[name]), terms.knots) for name in names[some]}

    return fold(spans(len(names), seen.header.count), placed, operator.ior)


def interaction_pair(table: Table, given: str | Sequence[str | int]) -> tuple[str, str]:
    """Two different columns, from a pair or from the text "a:b", in which a name may itself hold a colon."""
    if isinstance(given, str):
        splits = [(given[:place], given[place + 1 :]) for place, sign in enumerate(given) if sign == ":"]
        given = max(splits, key=lambda pair: sum(name in table.names for name in pair), default=(given,))
    names = [column_name(table, column) for column in given]
    if len(names) != 2 or names[0] == names[1]:
        raise DataError(f"An interaction needs two different columns, as in A:B, but got {quoted(names)}.")
    return names[0], names[1]


@dataclass(frozen=True, slots=True)
class _Rules:
    reference: Any
    min_count: float
    merge_spellings: bool
    keep_unused: bool


def _category(name: str, column: Tally, rules: _Rules) -> tuple[Category, list[Finding]]:
    absent, counts = column.absent, column.weights.tolist()
    found: dict[str, float] = {}
    for value, count in zip(column.values, counts, strict=True):
        if count > 0 or rules.keep_unused:
            text = level_text(value)
            found[text] = found.get(text, 0.0) + count
    aliases = usual_spellings(found) if rules.merge_spellings else {}
    findings = [merged_finding(name, aliases)] if aliases else []
    for spelling, level in aliases.items():
        found[level] += found.pop(spelling)
    baseline = None if rules.reference is None else level_text(rules.reference)
    if baseline is not None:
        if baseline not in (known := [*map(level_text, column.values)]):
            raise DataError(f"Column {name!r} has no level {baseline!r}. {suggestion(baseline, known)}")
        baseline = aliases.get(baseline, baseline)
    rare = [level for level, count in found.items() if count < rules.min_count and level not in (baseline, OTHER)]
    if rules.min_count != 1 and len(rare) > 1:
        found[OTHER] = found.pop(OTHER, 0.0) + sum([found.pop(level) for level in rare])
        aliases = {text: level if level in found else OTHER for text, level in aliases.items()}
        aliases |= dict.fromkeys(rare, OTHER)
        findings.append(_pooled_finding(name, rare, rules.min_count))
    check_levels(name, len(found))
    for text in [*found, *aliases]:
        aliases |= {form: aliases.get(text, text) for form in other_accent_forms(text) - found.keys() - aliases.keys()}
    if absent:
        found[MISSING] = found.get(MISSING, 0.0) + absent
    levels, total, kind = (
        sorted(found, key=lambda level: level != baseline),
        sum(found.values()),
        column.values.dtype.kind,
    )
    cells: Cells = "boolean" if kind == "b" else "number" if kind in "iuf" else "text"
    return Category(name, cells, tuple(levels), tuple(found[level] / total for level in levels), aliases), findings


def _pooled_finding(name: str, rare: list[str], min_count: float) -> Finding:
    message = (
        f"In {name!r}, {counted(len(rare), 'level')} with under {min_count:g} rows each are pooled as {OTHER!r}: "
        f"{quoted(rare, 3)}. To keep them apart, lower min_count (--min-count)."
    )
    return Finding("rare_levels", message, (name,), levels=tuple(rare[:20]))


def _findings(schema: Schema, gaps: dict[str, float], straight: list[str]) -> list[Finding]:
    findings = []
    if gaps:
        message = (
            f"Filled in {counted(sum(gaps.values()), 'missing cell')} in {quoted(list(gaps))}: a number gets "
            "the column's mean and an indicator term, and a category a level of its own. "
            "To leave those rows out instead, set missing to 'drop'."
        )
        findings.append(Finding("missing_values", message, tuple(gaps)))
    if straight:
        message = (
            f"There are too few distinct values in {quoted(straight)} to place a spline's knots, so the term stays "
            "linear. Declare the column categorical to give each value its own effect."
        )
        findings.append(Finding("linear_spline", message, tuple(straight)))
    lone = tuple(c.name for c in schema.columns if isinstance(c, Category) and len(c.levels) == 1)
    if lone:
        message = (
            f"Every row has the same level in {quoted(lone)}, so there is no term to fit. "
            "Remove such columns, or check the export."
        )
        findings.append(Finding("constant_column", message, lone))
    return findings
