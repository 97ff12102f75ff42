"""Performance within each level of one column."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.findings import Finding
from separatrix.metrics.decisions import decide, error, rates
from separatrix.metrics.headline import headline
from separatrix.metrics.means import share, subset
from separatrix.model.model import Model
from separatrix.model.profile import bin_places, binned, row_counts
from separatrix.report.record import Subgroup, Subgroups
from separatrix.study.judgement import table_threshold, values_of
from separatrix.tables.columns import Column, Numbers, as_levels, level_text
from separatrix.tables.schema import MISSING, OTHER
from separatrix.validation.held_out import HeldOut

_LEAST_ROWS = 10  # of a subgroup
_MOST_SUBGROUPS = 30
_MOST_VALUES = 12  # of a number; one with more is cut into quarters


def by_subgroup(
    model: Model, shift: float, held: HeldOut, name: str, column: Column | None, private: Collection[str]
) -> tuple[Subgroups | None, list[Finding]]:
    """`held.rows` point into `column`. Small levels are pooled, so that no subgroup stands for a person."""
    if column is None or name in private:
        seen = f"The test table has no column {name!r}" if column is None else f"Column {name!r} was set aside"
        cure = "Add it there" if column is None else "To show its values in the report, --allow it and --ignore it"
        return None, [Finding("no_subgroups", f"{seen}, so performance is not given by its levels. {cure}.", (name,))]
    counts = row_counts(held.weights)
    codes, levels = _levels(column.take(held.rows), counts)
    sizes = np.bincount(codes, counts, len(levels))
    largest = np.argsort(-sizes, kind="stable")[:_MOST_SUBGROUPS]
    kept = sorted(place for place in largest.tolist() if sizes[place] >= _LEAST_ROWS)
    members = [(levels[place], codes == place, sizes[place]) for place in kept]
    rest = float(np.delete(sizes, kept).sum())
    if rest >= _LEAST_ROWS:
        members.append((OTHER, ~np.isin(codes, kept), rest))
    groups = [_subgroup(model, shift, held, level, rows, float(size)) for level, rows, size in members]
    return Subgroups(name, groups, rest if rest < _LEAST_ROWS else 0.0), []


def bin_names(edges: Sequence[float]) -> list[str]:
    """The names of the bins that `Bins` describes."""
    ends = [f"{edge:,.12g}" for edge in edges]
    if not ends:
        return ["any value", MISSING]
    inner = (f"{low} to under {high}" for low, high in pairwise(ends))
    return [f"under {ends[0]}", *inner, f"{ends[-1]} or more", MISSING]


def _levels(column: Column, counts: Floats | None) -> tuple[Ints, list[str]]:
    levels = as_levels(column)
    if isinstance(column, Numbers) and len(levels.values) > _MOST_VALUES:
        values = column.with_nan().astype(np.float64)
        edges = binned("", values, counts, 4).edges
        return bin_places(values, edges), bin_names(edges)
    codes = levels.codes.astype(np.intp)
    return np.where(codes < 0, len(levels.values), codes), [*map(level_text, levels.values), MISSING]


def _subgroup(model: Model, shift: float, held: HeldOut, level: str, rows: Mask, size: float) -> Subgroup:
    classes, (weights, units) = held.classes[rows], subset(rows, held.weights, held.units)
    values = values_of(model, HeldOut(held.rows[rows], classes, weights, units, held.scores[rows]))
    predicted = decide(values, model.positive, table_threshold(model, shift))
    metrics = headline(classes, held.scores[rows], weights, units, model.probabilistic)
    metrics["error"] = error(classes, predicted, weights, units)
    if model.positive is None:
        return Subgroup(level, size, metrics, None)
    found = rates(classes, predicted, model.positive, weights, units)
    metrics |= {name: rate for name in ("sensitivity", "specificity") if (rate := getattr(found, name)) is not None}
    metrics["observed"] = share(classes == model.positive, weights, units)
    mean = float(np.average(values[:, model.positive], weights=weights)) if model.probabilistic else None
    return Subgroup(level, size, metrics, mean)
