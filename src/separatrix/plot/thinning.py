"""Which of many rows or steps to draw, so that the picture keeps its outliers and spikes."""

from itertools import pairwise

import numpy as np

from separatrix.blocks.block import Floats, Ints

MOST_ROWS = 10_000  # up to this many are all drawn
_BUCKETS = 800  # more than a plot is pixels wide


def thin_rows(x: Floats, y: Floats, classes: Ints, most: int = MOST_ROWS) -> Ints:
    """A random sample, which shows the density, and a row of each class from each cell of a grid that the sample
    misses. So every row lies within a marker's width or two of a drawn row of its class. The cells must be finite.
    """
    if len(x) <= most:
        return np.arange(len(x))
    n_classes = int(classes.max()) + 1
    side = max(int(1.2 * most**0.5 / n_classes**0.25), 16)
    keys, ends = classes.astype(np.int32), []
    for values in (x, y):
        ends += [low := values.argmin(), high := values.argmax()]
        places = values - values[low]
        places *= (side - 0.001) / ((values[high] - values[low]) or 1.0)
        keys *= side
        keys += places.astype(np.int32)
    sample = np.random.default_rng(0).integers(len(x), size=most // 2)
    delegates = np.full(n_classes * side * side, -1, dtype=np.int32)
    delegates[keys] = np.arange(len(x), dtype=np.int32)
    delegates[keys[sample]] = -1
    return np.unique(np.concatenate([sample, delegates[delegates >= 0], ends]))


def thin_steps(*curves: Floats) -> Ints:
    """The ends, and each curve's least and greatest entry in each of many runs of steps.

    The runs are short on a linear axis and on a logarithmic one.
    """
    count = len(curves[0])
    if count <= 4 * _BUCKETS:
        return np.arange(count)
    edges = np.union1d(np.linspace(0, count, _BUCKETS).round(), np.geomspace(1, count, _BUCKETS).round())
    kept = [0, count - 1]
    for start, stop in pairwise(edges.astype(int).tolist()):
        for curve in curves:
            kept += [start + int(curve[start:stop].argmin()), start + int(curve[start:stop].argmax())]
    return np.unique(kept)
