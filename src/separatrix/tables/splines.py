"""Restricted cubic splines: cubic between the knots, and straight beyond the outer ones."""

from functools import lru_cache

import numpy as np

from separatrix.blocks.block import Floats

# Where the knots go, by their number (Harrell, Regression Modeling Strategies).
QUANTILES = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95), 5: (0.05, 0.275, 0.5, 0.725, 0.95)}


def place_knots(values: Floats, weights: Floats | None, count: int) -> tuple[float, ...]:
    """The distinct knots of a column, or none if it has too few distinct values to bend.

    The quantiles are R's default kind, of the rows repeated by their weights.
    """
    cells, ends = _ranked(values, weights)
    if np.count_nonzero(cells[1:] != cells[:-1]) < count:
        return ()
    rows = len(cells) if ends is None else float(ends[-1])
    ranks, shares = zip(*(divmod((rows - 1) * quantile, 1.0) for quantile in QUANTILES[count]), strict=True)
    places = [int(rank) + step for step in (0, 1) for rank in ranks]
    found = cells.take(places if ends is None else ends.searchsorted(places, side="right"), mode="clip").tolist()
    knots = {low + share * (high - low) for low, high, share in zip(found[:count], found[count:], shares, strict=True)}
    return tuple(sorted(knots)) if len(knots) >= 3 else ()


def _ranked(values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    """The cells that are present, in order, and where there are weights the number of rows up to each."""
    if weights is None:
        cells = np.sort(values)
        return cells[: cells.searchsorted(np.nan)], None
    present = ~np.isnan(values)
    distinct, place = np.unique(values[present], return_inverse=True)
    counts = np.bincount(place, weights[present]).astype(np.float64)
    if (counts % 1).any():  # shares, and not counts of rows
        counts *= len(place) / counts.sum()
    return distinct, counts.cumsum()


def spline_terms(values: Floats, knots: tuple[float, ...]) -> Floats:
    """The k - 2 non-linear terms, of shape (k - 2, n), in the column's own unit. With c_j = max(x - t_j, 0)^3:

        (c_j - c_{k-1} (t_k - t_j) / (t_k - t_{k-1}) + c_k (t_{k-1} - t_j) / (t_k - t_{k-1})) / (t_k - t_1)^2

    Past the last knot the cubes cancel, so there the term goes on along its tangent, which loses no digits.
    """
    starts, mixture = spline_mixture(knots)
    parts = np.empty((len(knots), len(values)))
    cubes, inside = parts[:-1], np.minimum(values, knots[-1])
    np.subtract(values, inside, out=parts[-1])
    np.maximum(inside, starts, out=cubes)
    cubes -= starts
    squares = cubes * (1 / (knots[-1] - knots[0]))
    squares *= squares
    cubes *= squares
    return mixture @ parts


@lru_cache(maxsize=1024)
def spline_mixture(knots: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The first k - 1 knots as a column, and what each term takes of their cubes and of the way past the last."""
    *inner, before, last = knots
    span, mixture = last - knots[0], np.eye(len(inner), len(knots))
    mixture[:, -2:] = [(-(last - t) / (last - before), 3 * (last - t) / span * ((before - t) / span)) for t in inner]
    return np.array(knots[:-1])[:, None], mixture
