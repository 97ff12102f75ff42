"""Proper scores of probabilities. `proba` has shape (n, K), or (n,) for class 1 of two."""

import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.metrics.estimate import Estimate, positive
from separatrix.metrics.means import mean


def row_log_losses(classes: Ints | Mask, proba: Floats) -> Floats:
    """-log of the probability given to each row's class. It is not clipped: a probability of 0 gives infinity."""
    if proba.ndim == 1:
        given: Floats = np.subtract(classes == 0, proba)
        np.abs(given, out=given)
    else:
        given = proba[np.arange(len(classes)), classes.astype(np.intp, copy=False)]
    with np.errstate(divide="ignore"):
        np.log(given, out=given)
    np.subtract(0.0, given, out=given)
    return given


def log_loss(classes: Ints | Mask, proba: Floats, weights: Floats | None, groups: Ints | None) -> Estimate:
    return positive(*mean(row_log_losses(classes, proba), weights, groups))


def brier(classes: Ints | Mask, proba: Floats, weights: Floats | None, groups: Ints | None) -> Estimate:
    """The mean of (p - y)^2 for two classes, from 0 to 1. For more it is summed over classes, from 0 to 2."""
    if proba.ndim == 1 or proba.shape[1] == 2:
        squares, most = np.square((proba if proba.ndim == 1 else proba[:, 1]) - classes), 1.0
    else:
        gaps = proba - (classes[:, None] == np.arange(proba.shape[1]))
        squares, most = np.einsum("nk,nk->n", gaps, gaps), 2.0
    score = positive(*mean(squares, weights, groups))
    return Estimate(score.estimate, score.lower, max(min(score.upper, most), score.estimate))
