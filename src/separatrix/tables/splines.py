"""Restricted cubic splines: cubic between the knots, and straight beyond the outer ones."""

from collections.abc import Sequence

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.tables.labelled import fractional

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
    if fractional(counts):
        counts *= len(place) / counts.sum()
    return distinct, counts.cumsum()


class Curves:
    """The k - 2 non-linear terms of c columns with k knots each, in the columns' own units.

    With c_j = max(x - t_j, 0)^3, term j is

        (c_j - c_{k-1} (t_k - t_j) / (t_k - t_{k-1}) + c_k (t_{k-1} - t_j) / (t_k - t_{k-1})) / (t_k - t_1)^2

    Past the last knot the cubes cancel, so there the term goes on along its tangent, which loses no digits.
    """

    def __init__(self, knots: Sequence[Sequence[float]]) -> None:
        self._knots = t = np.array(knots)
        inner, before, last, span = t[:, :-2], t[:, -2:-1], t[:, -1:], t[:, -1:] - t[:, :1]
        # What each term takes of the first k - 1 knots' cubes, and of the way past the last: shape (c, k - 2, k).
        self.mixture = np.tile(np.eye(inner.shape[1], t.shape[1]), (len(t), 1, 1))
        self.mixture[:, :, -2] = -(last - inner) / (last - before)
        self.mixture[:, :, -1] = 3 * (last - inner) / span * ((before - inner) / span)

    def terms(self, values: Floats, some: slice = slice(None)) -> Floats:
        """For some of the columns, from shape (c, n) to (c, k - 2, n)."""
        knots = self._knots[some, :, None]
        parts = np.empty((*knots.shape[:2], values.shape[1]))
        cubes, inside = parts[:, :-1], np.minimum(values, knots[:, -1])
        np.subtract(values, inside, out=parts[:, -1])
        np.maximum(inside[:, None], knots[:, :-1], out=cubes)
        cubes -= knots[:, :-1]
        squares = cubes * (1 / (knots[:, -1:] - knots[:, :1]))
        squares *= squares
        cubes *= squares
        return self.mixture[some] @ parts
