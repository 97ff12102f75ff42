"""The data as a paper's first table gives it: each column by class."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from separatrix.blocks.block import Floats, Ints
from separatrix.findings import Finding
from separatrix.model.model import Model
from separatrix.model.profile import row_counts
from separatrix.report.record import ColumnSummary, Data
from separatrix.study.privacy import LEAST_ROWS
from separatrix.study.sample import MOST_ROWS, part, some
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled
from separatrix.tables.schema import Category, Schema
from separatrix.tables.table import Table

NEW = "(not in training)"
SET_ASIDE = {
    "identifier": "identifier",
    "free_text": "free text",
    "many_levels": "too many different values",
    "date_column": "dates",
    "leak": "gives the target away",
}
_MOST_COLUMNS, _MOST_LEVELS, _MOST_CLASSES = 200, 8, 12


def describe(
    model: Model, data: Labelled, given: int, weights: str | None, set_aside: dict[str, str], seed: int
) -> Data:
    """Missing cells are counted in all rows. A large class's other figures are from a sample of it."""
    table = Encoder(model.schema, data.table).table
    missing = [int(np.count_nonzero(table.column(name).missing())) for name in model.features]
    members = [np.flatnonzero(data.classes == k) for k in range(len(data.labels) * (len(data.labels) <= _MOST_CLASSES))]
    parts = [part(data, rows[some(len(rows), MOST_ROWS, seed)]) for rows in members]
    columns = [
        _levels(column, gaps, parts) if isinstance(column, Category) else _number(column.name, gaps, parts)
        for column, gaps in zip(model.schema.columns[:_MOST_COLUMNS], missing, strict=False)
    ]
    sampled = MOST_ROWS if any(len(rows) > MOST_ROWS for rows in members) else None
    return Data(given, weights, sum(missing), model.schema.missing, columns, sampled, set_aside)


def with_missing(data: Data, missing: Mapping[str, int]) -> Data:
    """A description of a sample, with each column's missing cells in all the rows."""
    columns = [replace(column, missing=missing[column.name]) for column in data.columns]
    return replace(data, missing_cells=sum(missing.values()), columns=columns)


def unused_columns(
    names: Sequence[str], model: Model, findings: Iterable[Finding], roles: Mapping[str, str], otherwise: str
) -> dict[str, str]:
    """Why each of a table's columns is not a feature."""
    why = {
        name: SET_ASIDE[finding.kind] for finding in findings if finding.kind in SET_ASIDE for name in finding.columns
    }
    why |= {name: f"{role} column" for role, name in roles.items()}
    used = {*model.features, model.target}
    return {name: why.get(name, otherwise) for name in names if name not in used}


def level_places(column: Category, table: Table) -> Ints:
    """Each row's place among the column's levels. The place after the last is for what training did not see."""
    return Encoder(Schema((column,), "fill", True), table.select([column.name])).codes(column.name)


def _counts(rows: Labelled) -> Floats:
    counts = row_counts(rows.weights)
    return np.ones(len(rows)) if counts is None else counts


def _number(name: str, missing: int, parts: list[Labelled]) -> ColumnSummary:
    means: list[float | None] = [None] * len(parts)
    deviations = means.copy()
    for k, rows in enumerate(parts):
        cells = rows.table.numbers((name,))(slice(0, len(rows)))[:, 0]
        cells, counts = cells[present := ~np.isnan(cells)], _counts(rows)[present]
        if (total := counts.sum()) >= LEAST_ROWS:
            means[k] = mean = float(counts @ cells / total)
            deviations[k] = float(np.sqrt(counts @ np.square(cells - mean) / (total - 1)))
    return ColumnSummary(name, missing, means, deviations)


def _levels(column: Category, missing: int, parts: list[Labelled]) -> ColumnSummary:
    names = [*column.levels, NEW]
    counts = np.zeros((len(parts), len(names)))
    for row, rows in zip(counts, parts, strict=True):
        row[:] = np.bincount(level_places(column, rows.table), _counts(rows), len(names)) if len(rows) else 0
    shown = sorted(np.argsort(-np.array(column.shares), kind="stable")[:_MOST_LEVELS].tolist())
    shown += [len(names) - 1] * bool(counts[:, -1].any())
    levels = {
        names[place]: [float(row[place] / row.sum()) if row.sum() >= LEAST_ROWS else None for row in counts]
        for place in shown
    }
    return ColumnSummary(column.name, missing, levels=levels if parts else {}, level_count=len(column.levels))
