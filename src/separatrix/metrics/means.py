"""Means and shares of rows, which most measures come down to."""

import math

import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.metrics.estimate import Difference, Estimate, group_count, interval_error, paired, proportion


def mean_influence(values: Floats, weights: Floats | None) -> tuple[float, Floats]:
    """The mean m, and each row's influence (v_i - m) / sum(w)."""
    total = len(values) if weights is None else weights.sum()
    centre = float((values.sum() if weights is None else weights @ values) / total)
    if not math.isfinite(centre):
        return centre, np.zeros(len(values))
    influence = values - centre
    influence /= total
    return centre, influence


def mean(values: Floats, weights: Floats | None, groups: Ints | None) -> tuple[float, float]:
    """The mean, and the error to take its interval with."""
    centre, influence = mean_influence(values, weights)
    return centre, interval_error(influence, weights, groups)


def mean_difference(first: Floats, second: Floats, weights: Floats | None, groups: Ints | None) -> Difference:
    """Compare two finite losses row by row."""
    return paired(*mean_influence(first - second, weights), weights, groups)


def share(hits: Mask, weights: Floats | None, groups: Ints | None) -> Estimate:
    """The share of the rows that are hits."""
    count = group_count(groups) if groups is not None else len(hits) if weights is None else weights.sum()
    centre, error = mean(hits.astype(np.float64), weights, groups)
    return proportion(1.0 if hits.all() else min(centre, 1.0), error, count)


def counted_share(hits: float, misses: float) -> Estimate | None:
    """The `share` of rows in no groups, from their summed weights. None if there are no rows."""
    return proportion(hits / (hits + misses), 0.0, hits + misses) if hits + misses else None


def share_among(hits: Mask, among: Mask, weights: Floats | None, groups: Ints | None) -> Estimate | None:
    """The share of some rows that are hits, or None if there are no such rows."""
    return share(hits[among], *subset(among, weights, groups)) if among.any() else None


def subset(rows: Mask, weights: Floats | None, groups: Ints | None) -> tuple[Floats | None, Ints | None]:
    return None if weights is None else weights[rows], None if groups is None else groups[rows]


def class_units(classes: Ints | Mask, weights: Floats | None, groups: Ints | None) -> Floats:
    """How many independent units hold each class that occurs: its rows, or its groups."""
    if groups is None:
        totals = np.bincount(classes, weights)
    else:
        totals = np.bincount(merge_rows(classes, int(classes.max()) + 1, None, groups)[0])
    return totals[totals > 0].astype(np.float64)


def merge_rows(
    kinds: Ints | Mask, count: int, weights: Floats | None, groups: Ints | None
) -> tuple[Ints, Floats, Ints | None]:
    """One weighted row for each of `count` kinds in each group: the same figures and errors from fewer rows."""
    if groups is None:
        totals = np.bincount(kinds, weights).astype(np.float64)
        return np.flatnonzero(totals), totals[totals > 0], None
    cells, cell = np.unique(groups.astype(np.int64) * count + kinds, return_inverse=True)
    return cells % count, np.bincount(cell, weights).astype(np.float64), cells // count
