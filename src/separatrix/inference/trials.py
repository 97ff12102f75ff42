"""The objective at many coefficient vectors at once, as the searches for all the intervals' ends need it."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf

from separatrix.blocks.block import Block, Floats, Ints, stack
from separatrix.blocks.fold import fold
from separatrix.blocks.rank import factor
from separatrix.blocks.rows import cut
from separatrix.inference.optimum import Optimum
from separatrix.inference.slabs import (
    RowTerms,
    Slab,
    log_det_slopes,
    pair_places,
    row_terms,
    slabs,
    sums,
)
from separatrix.logistic.firth import NOISE, Jeffreys
from separatrix.logistic.likelihood import pairs
from separatrix.logistic.minimise import Point

_MOST_HELD = 1 << 22  # products of terms, up to which they are made once for all the rounds of a search
_MOST_REMADE = 64  # terms: past this, products that must be made for each pass cost more than they save
_MOST_VALUES = 1 << 19  # points x rows x pairs of classes, in one thread's work
_HEAVY = 1e6  # total weight, past which several classes' loss needs `Likelihood`'s care for cancelled digits
_WORTH_THREADS = 3e7  # multiplications


@dataclass(frozen=True, slots=True, eq=False)
class Trials:
    """At m points. Where the information H is singular, the value is not finite."""

    value: Floats  # shape (m,)
    gradient: Floats  # shape (m, P)
    inverse: Floats  # H^-1, shape (m, P, P)


Evaluate = Callable[[Floats], Trials]  # of flattened thetas, shape (m, P)
_Pass = Callable[[Callable[[Slab, RowTerms], Floats]], Floats]  # sums something over all the rows


def evaluator(optimum: Optimum) -> Evaluate:
    """Hold a small table's products, make a narrow one's for each pass, and take a large wide one point by point."""
    width, count = optimum.theta.shape[1], optimum.likelihood.rows.count
    if len(optimum.theta) > 1 and optimum.unit > 1 and optimum.unit * count > _HEAVY:
        return partial(_in_shares, optimum, partial(one_by_one, optimum))
    if count * width <= _MOST_HELD // 2:
        design = stack(optimum.likelihood.fold(lambda block: [block], operator.iadd))
        present = (design.to_dense() != 0).astype(np.float32)
        first, second = np.nonzero(np.triu(present.T @ present))  # two levels of one column never meet
        if count * len(first) <= _MOST_HELD:
            held = fold(cut(design, len(first)), lambda piece: [*slabs(piece, first, second, True)], operator.iadd)
            return partial(_in_shares, optimum, partial(_held, optimum, _packing(optimum, first, second), held))
    if width <= _MOST_REMADE:
        return partial(_streamed, optimum, _packing(optimum, *pairs(width)))
    return partial(_in_shares, optimum, partial(one_by_one, optimum))


def _in_shares(optimum: Optimum, evaluate: Evaluate, thetas: Floats) -> Trials:
    """Divide the points among threads, if they are worth it, and so as to bound the memory."""
    count, (points, size) = optimum.likelihood.rows.count, thetas.shape
    if points * (size + 10) ** 2 * (count + 10 * size) < _WORTH_THREADS:
        return evaluate(thetas)
    shares = 2 * math.ceil(points * count * len(pairs(len(optimum.theta))[0]) / _MOST_VALUES / 2)
    found = fold(np.array_split(thetas, min(shares, points)), lambda some: [evaluate(some)], operator.iadd)
    return Trials(
        *map(np.concatenate, zip(*((part.value, part.gradient, part.inverse) for part in found), strict=True))
    )


def one_by_one(optimum: Optimum, thetas: Floats) -> Trials:
    trials = Trials(np.full(len(thetas), np.nan), np.zeros_like(thetas), np.zeros((*thetas.shape, thetas.shape[1])))
    for i, theta in enumerate(thetas.reshape(-1, *optimum.theta.shape)):
        loss, gradient, hessian = optimum.likelihood.sums(theta, curved=True)
        if hessian is not None and (found := factor(hessian)) is not None:
            point = Point(theta, loss, gradient)
            if isinstance(optimum.objective, Jeffreys):
                point = optimum.objective.penalised(point, found)
            trials.value[i], trials.gradient[i] = point.value, point.gradient.ravel()
            trials.inverse[i] = found.root.T @ found.root
    return trials


@dataclass(frozen=True, slots=True, eq=False)
class _Packing:
    """How a symmetric P x P matrix is listed by pair of classes (k, l), and within that by pair of terms (i, j)."""

    unpack: Ints  # shape (P, P): each entry's place in the list, or -1 if no row has that pair of terms
    straight: Ints  # shape (pairs of classes, pairs of terms): the flat place of entry (k i, l j)
    crossed: Ints  # and of entry (k j, l i)
    halves: Floats  # shape (pairs of terms,): 1/2 where those are one entry, and otherwise 1


def _packing(optimum: Optimum, first: Ints, second: Ints) -> _Packing:
    (later, width), size = optimum.theta.shape, optimum.theta.size
    terms = pair_places(width, first, second)[None, :, None, :]
    classes = pair_places(later, *pairs(later))[:, None, :, None]
    row, column = (width * k[:, None] for k in pairs(later))
    return _Packing(
        np.where(terms < 0, -1, classes * len(first) + terms).reshape(size, size),
        (row + first) * size + column + second,
        (row + second) * size + column + first,
        np.where(first == second, 0.5, 1.0),
    )


def _held(optimum: Optimum, packing: _Packing, held: list[Slab], thetas: Floats) -> Trials:
    by_class = _by_class(optimum, thetas)
    terms = [row_terms(slab.block, by_class) for slab in held]
    return _trials(optimum, packing, lambda compute: sum(map(compute, held, terms)))  # type: ignore[arg-type,return-value]


def _streamed(optimum: Optimum, packing: _Packing, thetas: Floats) -> Trials:
    by_class, likelihood = _by_class(optimum, thetas), optimum.likelihood
    work = packing.straight.shape[1] + len(thetas) * len(packing.straight)

    def summed(compute: Callable[[Slab, RowTerms], Floats]) -> Floats:
        def of_piece(piece: Block) -> Floats:
            passing = slabs(piece, *pairs(piece.width), lasting=False)
            return sum(compute(slab, row_terms(slab.block, by_class)) for slab in passing)  # type: ignore[return-value]

        # Each row takes so much work that even a table of one block is worth sharing among threads.
        return likelihood.fold(lambda block: fold(cut(block, work), of_piece, operator.iadd), operator.iadd)

    return _trials(optimum, packing, summed)


def _by_class(optimum: Optimum, thetas: Floats) -> Floats:
    """From shape (m, P) to (K - 1, m, q)."""
    return np.ascontiguousarray(thetas.reshape(-1, *optimum.theta.shape).transpose(1, 0, 2))


def _trials(optimum: Optimum, packing: _Packing, summed: _Pass) -> Trials:
    total, size = summed(sums), optimum.theta.size
    value, gradient = total[:, 0], total[:, 1 : 1 + size]
    listed = np.concatenate([total[:, 1 + size :], np.zeros((len(total), 1))], axis=1)
    inverses, log_det = _inverted(listed.take(packing.unpack, axis=1))
    if not optimum.firth:
        return Trials(np.where(np.isnan(log_det), np.nan, value), gradient, inverses)
    flat = inverses.reshape(len(total), -1)
    forms = (flat.take(packing.straight, axis=1) + flat.take(packing.crossed, axis=1)) * packing.halves
    slopes = summed(partial(log_det_slopes, forms=np.ascontiguousarray(forms.transpose(1, 0, 2))))
    return Trials(value - 0.5 * log_det, gradient - 0.5 * slopes, inverses)


def _inverted(matrices: Floats) -> tuple[Floats, Floats]:
    """Each symmetric matrix's inverse and log-determinant, which is NaN if it is singular. They are overwritten."""
    diagonals = matrices.diagonal(axis1=1, axis2=2).copy()
    singular = np.array([dpotrf(matrix.T, lower=0, overwrite_a=1)[1] != 0 for matrix in matrices])
    log_det = 2 * np.log(matrices.diagonal(axis1=1, axis2=2)).sum(axis=1)
    singular |= ~np.isfinite(log_det)
    matrices[singular] = np.eye(matrices.shape[1])
    _invert_lower(matrices)
    inverses = matrices.transpose(0, 2, 1) @ matrices
    log_det[singular | ~((inverses.diagonal(axis1=1, axis2=2) * diagonals).max(axis=1) < NOISE)] = np.nan
    return inverses, log_det


def _invert_lower(lower: Floats) -> None:
    """In place, by halves: [A 0; B C]^-1 = [A^-1 0; -C^-1 B A^-1 C^-1]. LAPACK's own way is slow on small matrices."""
    if (half := lower.shape[1] // 2) < 5:
        lower[:] = np.linalg.inv(lower.transpose(0, 2, 1)).transpose(0, 2, 1)  # as an upper triangle needs no pivots
        return
    top, side, bottom = lower[:, :half, :half], lower[:, half:, :half], lower[:, half:, half:]
    _invert_lower(top)
    _invert_lower(bottom)
    np.negative(bottom @ side @ top, out=side)
