"""Seeded samples, for the summaries and figures that more rows would not change."""

import numpy as np

from separatrix.blocks.block import Ints
from separatrix.tables.labelled import Labelled

MOST_ROWS = 20_000
_MOST_CELLS, _LEAST_ROWS = 4_000_000, 2_000


def sample_size(columns: int) -> int:
    return min(MOST_ROWS, max(_MOST_CELLS // columns, _LEAST_ROWS))


def some(count: int, most: int, seed: int) -> Ints:
    """Up to `most` of `count` places, in rising order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng([seed, 7]).choice(count, most, replace=False, shuffle=False))


def sampled(data: Labelled, most: int, seed: int) -> Labelled:
    """All the rows, or `most` of them at random and one of any class that those lack."""
    if len(data) <= most:
        return data
    rows = some(len(data), most, seed)
    lacking = np.flatnonzero(
        (np.bincount(data.classes[rows], minlength=len(data.labels)) == 0) & (data.class_weights > 0)
    )
    return part(data, np.sort(np.append(rows, [(data.classes == k).argmax() for k in lacking])).astype(np.intp))


def part(data: Labelled, rows: Ints) -> Labelled:
    """Some rows, with the weights that they have."""
    return data.take(rows, None if data.weights is None else data.weights[rows])
