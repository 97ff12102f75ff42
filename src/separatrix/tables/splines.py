"""Restricted cubic splines: cubic between the knots, and straight beyond the outer ones."""

from collections.abc import Sequence

import numpy as np

from separatrix.blocks.block import Floats

# Where the knots go, by their number (Harrell, Regression Modeling Strategies).
QUANTILES = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95), 5: (0.05, 0.275, 0.5, 0.725, 0.95)}


def place_knots(values: Floats, weights: Floats | None, count: int) -> tuple[float, ...]:
    """The distinct knots of a column, or none if it has too few distinct values to bend.

    The quantiles are R's default kind, of the rows repeated by their weights.
    """
    present = ~np.isnan(values)
    distinct, place = np.unique(values[present], return_inverse=True)
    if len(distinct) <= count:
        return ()
    counts = np.bincount(place, None if weights is None else weights[present]).astype(np.float64)
    if (counts % 1).any():  # shares, and not counts of rows
        counts *= len(place) / counts.sum()
    ends = counts.cumsum()
    rank, share = np.divmod((ends[-1] - 1) * np.array(QUANTILES[count]), 1.0)
    low, high = distinct[np.minimum(ends.searchsorted([rank, rank + 1], side="right"), len(distinct) - 1)]
    knots = np.unique(low + share * (high - low))
    return tuple(knots.tolist()) if len(knots) >= 3 else ()


def spline_terms(values: Floats, knots: Sequence[float]) -> Floats:
    """The k - 2 non-linear terms, of shape (k - 2, n), in the column's own unit. With c_j = max(x - t_j, 0)^3:

        (c_j - c_{k-1} (t_k - t_j) / (t_k - t_{k-1}) + c_k (t_{k-1} - t_j) / (t_k - t_{k-1})) / (t_k - t_1)^2

    Past the last knot the cubes cancel, so there the term goes on along its tangent, which loses no digits.
    """
    *_, before, last = knots
    inner, span = np.array(knots[:-2])[:, None], last - knots[0]
    inside = np.minimum(values, last)
    own, shared = np.maximum(inside - inner, 0.0) / span, np.maximum(inside - before, 0.0) / span
    terms = span * (own * own * own - shared * shared * shared * ((last - inner) / (last - before)))
    terms += np.maximum(values - last, 0.0) * (3 * (last - inner) / span * ((before - inner) / span))
    return terms  # type: ignore[no-any-return]
