"""The compiled loop of gradient descent, for tables so small that a call to NumPy costs more than its arithmetic.

The loss and gradient are those of `likelihood.py`, with weights that add up to 1. Every inner loop runs along
the rows without a branch or a library call, so that it compiles to vector instructions.
"""

import math
from typing import NamedTuple

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.logistic.compiled import compiled

_LANES = 32  # rows are padded to a multiple of this, so that no loop has a scalar tail
_MOST_ROWS = 512  # in a tile
_EXP_SERIES = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH_SERIES = np.array([2 / (2 * power + 1) for power in range(9, -1, -1)])
_LN2, _SQRT2 = math.log(2), math.sqrt(2)


class Tiles(NamedTuple):
    """A design in T tiles of r rows, each of which stays in the cache between its two products. Padding is zero."""

    design: Floats  # shape (T, q padded to a multiple of 4, r)
    members: Floats  # shape (T, K - 1, r): 1 where the row is of that later class
    weights: Floats  # shape (T, r)


def tiles(design: Floats, classes: Ints, weights: Floats, later: int) -> Tiles:
    """Lay out a design of shape (n, q)."""
    count = -(-len(design) // _MOST_ROWS)
    rows = _LANES * -(-len(design) // (_LANES * count))

    def tiled(values: Floats) -> Floats:
        padded = np.zeros((count * rows, values.shape[1]))
        padded[: len(values)] = values
        laid = _aligned(padded.size).reshape(count, values.shape[1], rows)
        laid[:] = padded.reshape(count, rows, values.shape[1]).transpose(0, 2, 1)
        return laid

    members = (classes[:, None] == np.arange(1, later + 1)).astype(np.float64)
    return Tiles(
        tiled(np.pad(design, ((0, 0), (0, -design.shape[1] % 4)))),
        tiled(members),
        tiled(weights[:, None]).reshape(count, rows),
    )


def _aligned(size: int) -> Floats:
    """An array that starts on a cache line, so that no vector load straddles two."""
    spare = np.empty(size + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][:size]


# Sums may be reordered, but infinities and NaN keep their meaning.
_compiled = compiled(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")


@_compiled
def _decay(x: float) -> float:
    """e^-x for x >= 0, as 2^-k e^r with |r| <= ln(2) / 2. It stops at e^-500, short of the slow subnormal numbers."""
    x = min(x, 500.0)
    halvings = np.floor(x * (1 / _LN2) + 0.5)
    rest, series = halvings * _LN2 - x, 0.0
    for term in range(len(_EXP_SERIES)):
        series = series * rest + _EXP_SERIES[term]
    return series * np.int64((1023 - np.int32(halvings)) << 52).view(np.float64)


@_compiled
def _log1p(x: float) -> float:
    """log(1 + x) for x from 0 to 1, by log v = 2 atanh((v - 1) / (v + 1)), with v = 1 + x or half of that."""
    halved = 1.0 if x > _SQRT2 - 1 else 0.0
    ratio, series = (x - halved) / (x + 2.0 + halved), 0.0
    square = ratio * ratio
    for term in range(len(_ATANH_SERIES)):
        series = series * square + _ATANH_SERIES[term]
    return series * ratio + halved * _LN2


@_compiled
def _scores(theta: Floats, design: Floats, out: Floats) -> None:
    """out = theta Z, four terms at a time."""
    terms, rows = design.shape
    for k in range(len(theta)):
        for i in range(rows):
            out[k, i] = 0.0
        for j in range(0, terms, 4):
            a, b, c, d = theta[k, j], theta[k, j + 1], theta[k, j + 2], theta[k, j + 3]
            for i in range(rows):
                out[k, i] += a * design[j, i] + b * design[j + 1, i] + c * design[j + 2, i] + d * design[j + 3, i]


@_compiled
def _add_sums(residuals: Floats, design: Floats, gradient: Floats) -> None:
    """gradient += residuals Z', four terms at a time."""
    terms, rows = design.shape
    for k in range(len(gradient)):
        for j in range(0, terms, 4):
            a = b = c = d = 0.0
            for i in range(rows):
                residual = residuals[k, i]
                a += residual * design[j, i]
                b += residual * design[j + 1, i]
                c += residual * design[j + 2, i]
                d += residual * design[j + 3, i]
            gradient[k, j] += a
            gradient[k, j + 1] += b
            gradient[k, j + 2] += c
            gradient[k, j + 3] += d


@_compiled
def _two_classes(log_odds: Floats, members: Floats, weights: Floats, residuals: Floats) -> float:
    """With u the log-odds against the row's own class, the loss is max(u, 0) + log(1 + e^-|u|)."""
    loss = 0.0
    for i in range(len(weights)):
        sign = 1.0 - 2.0 * members[0, i]
        against = sign * log_odds[0, i]
        small = _decay(abs(against))
        loss += weights[i] * (max(against, 0.0) + _log1p(small))
        residuals[0, i] = weights[i] * sign * (1.0 if against > 0 else small) / (1.0 + small)
    return loss


@_compiled
def _many_classes(log_odds: Floats, members: Floats, weights: Floats, residuals: Floats) -> float:
    """Softmax about each row's largest score."""
    later, rows = members.shape
    top, total, loss = np.zeros(rows), np.empty(rows), 0.0
    for k in range(later):
        for i in range(rows):
            top[i] = max(top[i], log_odds[k, i])
    for i in range(rows):
        total[i] = _decay(top[i])
    for k in range(later):
        for i in range(rows):
            residuals[k, i] = share = _decay(top[i] - log_odds[k, i])
            total[i] += share
    for k in range(later):
        for i in range(rows):
            residuals[k, i] = weights[i] * (residuals[k, i] / total[i] - members[k, i])
            top[i] -= members[k, i] * log_odds[k, i]
    for i in range(rows):
        loss += weights[i] * (top[i] + math.log(total[i]))
    return loss


@_compiled
def _loss(theta: Floats, rows: Tiles, work: Floats, gradient: Floats, with_gradient: bool) -> float:
    loss = 0.0
    for tile in range(len(rows.design)):
        _scores(theta, rows.design[tile], work[0])
        if len(theta) == 1:
            loss += _two_classes(work[0], rows.members[tile], rows.weights[tile], work[1])
        else:
            loss += _many_classes(work[0], rows.members[tile], rows.weights[tile], work[1])
        if with_gradient:
            _add_sums(work[1], rows.design[tile], gradient)
    return loss


@_compiled
def _copy(source: Floats, target: Floats, terms: int) -> None:
    for k in range(len(source)):
        for j in range(terms):
            target[k, j] = source[k, j]


@_compiled
def advance(rows: Tiles, theta: Floats, rates: Floats, path: Floats, losses: Floats) -> None:
    """At each step, note theta in `path`, of shape (steps, K - 1, q), and its loss. Then subtract rates @ gradient."""
    (later, terms), (_, width, count) = theta.shape, rows.design.shape
    padded, gradient, work = np.zeros((later, width)), np.empty((later, width)), np.empty((2, later, count))
    for step in range(len(losses)):
        _copy(theta, padded, terms)
        _copy(theta, path[step], terms)
        gradient.fill(0.0)
        losses[step] = _loss(padded, rows, work, gradient, True)
        for k in range(later):
            for other in range(later):
                for j in range(terms):
                    theta[k, j] -= rates[k, other] * gradient[other, j]


@_compiled
def losses_along(rows: Tiles, path: Floats) -> Floats:
    """The loss at each theta of a path."""
    (steps, later, terms), (_, width, count) = path.shape, rows.design.shape
    padded, work, losses = np.zeros((later, width)), np.empty((2, later, count)), np.empty(steps)
    for step in range(steps):
        _copy(path[step], padded, terms)
        losses[step] = _loss(padded, rows, work, padded, False)
    return losses
