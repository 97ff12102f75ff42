"""The loops of a proximal Newton path. They share a file because Numba's cache watches only a function's own.

Coefficients theta have shape (K, q), or (1, q) for two classes, over a design whose first term is 1.
Weights add up to 1. The objective is the mean log loss + sum_j (l1_j |theta_kj| + l2_j theta_kj^2 / 2).
"""

import math

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.logistic.compiled import compiled

MOST_STEPS = 300  # for one penalty
MANY = 300  # coefficients, from which several are admitted at once
LEAST_PIVOT = 1e-11  # as a share of the diagonal
_EXP = np.array([1 / math.factorial(k) for k in range(13, -1, -1)])
_ATANH = 2 / np.arange(31, 0, -2)


# Sums may be reordered, so that they run in vector registers. Infinities and NaN keep their meaning.
_kernel = compiled(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy", no_cfunc_wrapper=True)


@_kernel
def _decay(x: float) -> float:
    """exp(-x) for x >= 0, as the 64th power of a series. Unlike the C library's, it can be vectorised."""
    x, value = min(x, 40.0) * (-1 / 64), 0.0
    for k in range(14):
        value = value * x + _EXP[k]
    for _ in range(6):
        value *= value
    return value


@_kernel
def _dot(a: Floats, b: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@_kernel
def _add(target: Floats, factor: float, source: Floats, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


@_kernel
def row_terms(scores: Floats, classes: Floats, weights: Floats, residuals: Floats) -> tuple[float, float]:
    """Turn scores, shape (K, n), into probabilities, and fill in w (p - y). Gives the loss and sum w p (1 - p)."""
    loss = spread = 0.0
    if len(scores) == 1:
        shares, out = scores[0], residuals[0]
        for i in range(len(classes)):
            score = shares[i]
            odds = _decay(abs(score))
            both = 1 / ((1 + odds) * (2 + odds))
            likelier, ratio, series = both * (2 + odds), odds * both * (1 + odds), 0.0
            square = ratio * ratio
            for k in range(16):  # log(1 + u) = 2 atanh(u / (2 + u))
                series = series * square + _ATANH[k]
            loss += weights[i] * (series * ratio + max(score, 0.0) - classes[i] * score)
            spread += weights[i] * odds * likelier * likelier
            share = likelier if score > 0 else odds * likelier
            shares[i], out[i] = share, weights[i] * (share - classes[i])
        return loss, spread
    top, total = np.full(len(classes), -np.inf), np.zeros(len(classes))
    for k in range(len(scores)):
        for i in range(len(classes)):
            top[i] = max(top[i], scores[k, i])
    for i in range(len(classes)):
        loss += weights[i] * (top[i] - scores[int(classes[i]), i])
    for k in range(len(scores)):
        shares = scores[k]
        for i in range(len(classes)):
            shares[i] = _decay(top[i] - shares[i])
            total[i] += shares[i]
    for i in range(len(classes)):
        loss += weights[i] * math.log(total[i])
    for k in range(len(scores)):
        shares, out = scores[k], residuals[k]
        for i in range(len(classes)):
            share = shares[i] / total[i]
            spread += weights[i] * share * (1 - share)
            shares[i], out[i] = share, weights[i] * (share - (classes[i] == k))
    return loss, spread


@_kernel
def _extend(lower: Floats, order: Ints, count: int, hessian: Floats, ridge: float, new: int) -> None:
    """Add a row to a Cholesky factor. A collinear one gets a tiny pivot, so the step runs on until a term drops."""
    row = lower[count]
    for i in range(count):
        row[i] = (hessian[new, order[i]] - _dot(lower[i], row, i)) / lower[i, i]
    diagonal = hessian[new, new] + ridge
    row[count] = math.sqrt(max(diagonal - _dot(row, row, count), LEAST_PIVOT * diagonal + 1e-30))
    order[count] = new


@_kernel
def _remove(lower: Floats, order: Ints, count: int, place: int) -> None:
    """Take a row out of a Cholesky factor, and rotate those below it back into a triangle."""
    cosines, sines = np.empty(count), np.empty(count)
    for i in range(place, count - 1):
        row, below, order[i] = lower[i], lower[i + 1], order[i + 1]
        for j in range(place):
            row[j] = below[j]
        carried = below[place]
        for j in range(place, i):
            row[j] = cosines[j] * carried + sines[j] * below[j + 1]
            carried = cosines[j] * below[j + 1] - sines[j] * carried
        row[i] = math.sqrt(carried * carried + below[i + 1] * below[i + 1])
        cosines[i], sines[i] = carried / row[i], below[i + 1] / row[i]


@_kernel
def quadratic_step(
    hessian: Floats, lower: Floats, order: Ints, count: int, x: Floats, slope: Floats, l1: Floats, l2: Floats
) -> int:
    """Move x by the d that minimises slope'd + d'Hd / 2 + l1'|x + d| + l2'(x + d)^2 / 2.

    An active-set method: solve for the non-zero entries with their signs held, drop one that reaches zero,
    and admit those that most want to move. Unlike coordinate descent, correlation does not slow it.
    `lower` is the factor of H + diag(l2) over `order[:count]`. It is kept up to date for the next call,
    and the new count is returned.
    """
    size = len(x)
    signs, pull, move, step = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    for place in range(count - 1, -1, -1):
        j = order[place]
        if x[j] == 0 and l1[j] > 0 and abs(slope[j]) <= l1[j]:
            _remove(lower, order, count, place)
            count -= 1
        else:
            signs[j] = math.copysign(1.0, x[j] if x[j] != 0 else -slope[j])
    for j in range(size):
        if signs[j] == 0 and (x[j] != 0 or l1[j] == 0):
            _extend(lower, order, count, hessian, l2[j], j)
            signs[j], count = math.copysign(1.0, x[j]), count + 1
        pull[j] = slope[j] + l2[j] * x[j] + l1[j] * signs[j]
    for _ in range(10 * size + 10):
        for i in range(count):
            step[i] = (-pull[order[i]] - _dot(lower[i], step, i)) / lower[i, i]
        length, blocked = 1.0, -1
        for i in range(count - 1, -1, -1):
            step[i] /= lower[i, i]
            _add(step, -step[i], lower[i], i)
            j = order[i]
            if l1[j] > 0 and signs[j] * (x[j] + length * step[i]) < 0:
                length, blocked = -x[j] / step[i], i
        for i in range(count):
            j = order[i]
            x[j] += length * step[i]
            move[j] += length * step[i]
            pull[j] *= 1 - length
        if blocked >= 0:
            x[order[blocked]] = signs[order[blocked]] = 0.0
            _remove(lower, order, count, blocked)
            count -= 1
            continue
        keenest = 0.0
        for j in range(size):
            if signs[j] == 0:
                pull[j] = slope[j] + _dot(hessian[j], move, size)
                if abs(pull[j]) - l1[j] > max(keenest, 1e-10 * l1[j]):
                    keenest = abs(pull[j]) - l1[j]
        if keenest == 0:
            break
        for j in range(size):
            excess = abs(pull[j]) - l1[j]
            if signs[j] == 0 and excess >= keenest * (1.0 if size < MANY else 0.2) and excess > 1e-10 * l1[j]:
                signs[j] = -math.copysign(1.0, pull[j])
                pull[j] = -signs[j] * excess
                _extend(lower, order, count, hessian, l2[j], j)
                count += 1
    return count


@_kernel
def _violation(x: float, slope: float, l1: float, l2: float) -> float:
    """How far one coefficient is from meeting its optimality condition."""
    return abs(slope) - l1 if x == 0 else abs(slope + l2 * x + math.copysign(l1, x))


@_kernel
def _curve(design: Floats, weights: Floats, shares: Floats, members: Ints, a: int, hessian: Floats) -> None:
    """Fill in member a's row and column of the Hessian, as far as the diagonal. A member is (class, term)."""
    weighted, last = np.empty(len(weights)), -1
    own, term = shares[members[a, 0]], design[members[a, 1]]
    for b in range(a + 1):
        if members[b, 0] != last:
            last = members[b, 0]
            same, other = 1.0 * (last == members[a, 0]), shares[last]
            for i in range(len(weights)):
                weighted[i] = term[i] * weights[i] * own[i] * (same - other[i])
        hessian[a, b] = hessian[b, a] = _dot(weighted, design[members[b, 1]], len(weights))


@_kernel
def trace(
    design: Floats,
    rows: Floats,
    factors: Floats,
    penalties: Floats,
    tolerances: Floats,
    thetas: Floats,
    residuals: Floats,
) -> int:
    """Solve each penalty from the one before, on a design of shape (q, n). Gives how many fell short.

    `rows` holds the classes, weights and offsets, and `factors` l1 and l2 for a penalty of 1. `thetas[0]` is the
    start, and the solutions follow it. `residuals` gets each one's w (p - y), or has one place, for the last.
    A Hessian serves, rescaled, until the extra steps that it causes have cost as much as a new one.
    """
    (width, n), sides = design.shape, thetas.shape[1]
    classes, weights, theta = rows[0], rows[1], thetas[0].copy()
    shares, curved, errors = np.empty((sides, n)), np.empty((sides, n)), np.empty((sides, n))
    members, joined = np.empty((theta.size, 2), np.int64), np.zeros((sides, width), np.int64)
    order, work = np.empty(theta.size, np.int64), np.zeros((7, theta.size))
    hessian, lower = np.empty((0, 0)), np.empty((0, 0))
    slope, x, start, scaled, l1, l2, unit = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    size = count = known = short = len(hessian)  # 0, but a literal would compile each callee twice
    loss = spread = curved_spread = 0.0
    debt, evaluated = np.inf, False
    for k in range(sides):
        for j in range(width):
            if theta[k, j] != 0 or j == 0:
                members[size, 0], members[size, 1], joined[k, j], x[size] = k, j, 1, theta[k, j]
                size += 1
    for place in range(len(penalties)):
        penalty, tolerance = penalties[place], tolerances[place]
        before = last_worst = np.inf
        scale, whole = 0.0, False
        for turn in range(MOST_STEPS + 1):
            if not evaluated:
                for k in range(sides):
                    for i in range(n):
                        shares[k, i] = rows[2, i]
                for a in range(size):
                    if x[a] != 0:
                        _add(shares[members[a, 0]], x[a], design[members[a, 1]], n)
                loss, spread = row_terms(shares, classes, weights, errors)
                for a in range(size):
                    slope[a] = _dot(errors[members[a, 0]], design[members[a, 1]], n)
                evaluated = True
            value, worst = loss, 0.0
            for a in range(size):
                one, two = penalty * factors[0, members[a, 1]], penalty * factors[1, members[a, 1]]
                value += one * abs(x[a]) + 0.5 * two * x[a] * x[a]
                worst = max(worst, _violation(x[a], slope[a], one, two))
            if turn == MOST_STEPS:
                short += 1
                break
            if not value <= before + 1e-13:
                for a in range(size):
                    x[a] = 0.5 * (x[a] + start[a])
                debt, evaluated = np.inf, False
                continue
            if turn > 1:
                debt += np.inf if worst > max(0.7 * last_worst, tolerance) else 6.0
            if worst <= tolerance or (turn == 1 and not whole):  # look for terms that want to join
                whole = True
                for k in range(sides):
                    for j in range(width):
                        if not joined[k, j]:
                            slope[size] = _dot(errors[k], design[j], n)
                            excess = abs(slope[size]) - penalty * factors[0, j]
                            worst = max(worst, excess)
                            if excess > -0.06 * penalty * factors[0, j]:
                                members[size, 0], members[size, 1], joined[k, j] = k, j, 1
                                x[size] = start[size] = 0.0
                                size += 1
                if worst <= tolerance:
                    break
            if debt > size or size > len(hessian):
                was, size = size, 0
                for a in range(was):
                    theta[members[a, 0], members[a, 1]] = x[a]
                    joined[members[a, 0], members[a, 1]] = a + 1
                    scaled[a] = slope[a]
                for k in range(sides):  # in the order of the classes, less the terms that are far from moving
                    for j in range(width):
                        a, joined[k, j] = joined[k, j] - 1, 0
                        if a >= 0 and (theta[k, j] != 0 or abs(scaled[a]) >= 0.9 * penalty * factors[0, j]):
                            members[size, 0], members[size, 1], joined[k, j] = k, j, 1
                            x[size], slope[size] = theta[k, j], scaled[a]
                            size += 1
                    for i in range(n):
                        curved[k, i] = shares[k, i]
                if size > len(hessian):
                    room = min(2 * size + 16, theta.size)
                    hessian, lower = np.empty((room, room)), np.empty((room, room))
                debt, known, count, curved_spread, scale = 0.0, 0, 0, spread, 0.0
            for a in range(known, size):
                _curve(design, weights, curved, members, a, hessian)
            known = size
            if scale == 0:
                scale = curved_spread / spread
            for a in range(size):
                j = members[a, 1]
                start[a], scaled[a] = x[a], scale * slope[a]
                l1[a], l2[a] = scale * penalty * factors[0, j], scale * penalty * factors[1, j]
                if l2[a] != unit[a]:
                    unit[a], count = l2[a], 0
            count = quadratic_step(hessian, lower, order, count, x[:size], scaled, l1, l2)
            before, last_worst, evaluated = value, worst, False
        for a in range(size):
            thetas[place + 1, members[a, 0], members[a, 1]] = x[a]
        for k in range(sides):
            out = residuals[min(place, len(residuals) - 1), k]
            for i in range(n):
                out[i] = errors[k, i]
    return short
