"""The event rate as a smooth function of the predicted probability."""

import numpy as np

from separatrix.blocks.block import Floats

SPAN = 2 / 3
MOST_VALUES = 4_000


def lowess(x: Floats, events: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Cleveland's local lines, as R's `lowess(x, y, iter = 0)`, at about 100 to 200 of the distinct, rising x.

    `weights` counts the rows at each x, and `events` those among them with y = 1. Each line is fitted to the
    nearest two thirds of the rows, with tricube weights. Beyond MOST_VALUES, neighbours are pooled first.
    """
    at = _anchors(x)
    extent = x[-1] - x[0]
    if len(x) > MOST_VALUES:
        x, events, weights = _pooled(x, events, weights)
    if extent == 0:
        return at, events / weights
    gaps = (x - at[:, None]) / extent  # shape (anchors, values)
    distances = np.abs(gaps)
    nearest = distances.argsort(axis=1, kind="stable")
    needed = max(np.floor(SPAN * weights.sum() + 1e-7), 2.0)
    last = (weights[nearest].cumsum(axis=1) < needed).sum(axis=1).clip(max=len(x) - 1)
    rows = np.arange(len(at))
    reach = np.maximum(distances[rows, nearest[rows, last]], 1.01 * distances.min(axis=1))
    ratio = np.minimum(distances, reach[:, None]) / np.maximum(reach, 1e-300)[:, None]
    ratio[(distances > 0) & (reach == 0)[:, None]] = 1.0
    kernel = np.where(ratio <= 0.001, 1.0, (ratio <= 0.999) * (1 - ratio**3) ** 3)
    kernel /= (kernel @ weights)[:, None]
    centre = (kernel * gaps) @ weights
    gaps -= centre[:, None]
    spread = (kernel * gaps**2) @ weights
    tilt = np.divide(centre, spread, out=np.zeros(len(at)), where=spread > 1e-6)
    return at, (kernel * (1 - tilt[:, None] * gaps)) @ events


def _anchors(x: Floats) -> Floats:
    """From each, the last value within 1% of the range, or else the next one."""
    places = [0]
    while places[-1] < len(x) - 1:
        within = int(x.searchsorted(x[places[-1]] + 0.01 * (x[-1] - x[0]), side="right")) - 1
        places.append(max(within, places[-1] + 1))
    return x[places]


def _pooled(x: Floats, events: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Runs that are short both in x and in rows, each at its mean."""
    travelled = (x - x[0]) / (x[-1] - x[0]) + weights.cumsum() / weights.sum()
    starts = np.flatnonzero(np.diff(np.floor(travelled * MOST_VALUES / 2), prepend=-1))
    moment, events, weights = (np.add.reduceat(values, starts) for values in (x * weights, events, weights))
    return moment / weights, events, weights
