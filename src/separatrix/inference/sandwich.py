"""Robust covariances H^-1 B H^-1, where B sums the outer products of rows' or groups' scores."""

import operator
from typing import Literal

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.rank import nudged
from separatrix.blocks.rows import cut
from separatrix.findings import DataError
from separatrix.inference.influence import hats, left_out, residuals_of, variance_forms
from separatrix.inference.optimum import Optimum
from separatrix.inference.subject import Subject
from separatrix.metrics.estimate import group_count

Sandwich = Literal["HC0", "HC1", "HC3"]
GroupSums = tuple[Ints, Floats]  # some groups, and the summed score of each

_WHOLE = 1 - 1e-6  # of the sum of squares along a direction


def robust_covariance(subject: Subject, optimum: Optimum, kind: Sandwich) -> Floats:
    """As R's vcovHC, or with G groups its vcovCL, which multiplies by G / (G - 1). Of shape (P, P).

    HC1 multiplies by n / (n - P), or with groups by (n - 1) / (n - P). HC3 uses leave-one-out residuals.
    """
    groups, counts_rows = subject.data.groups, subject.counts_rows
    size = subject.weight if counts_rows else subject.rows.count
    if groups is None:
        meat = _row_meat(optimum, counts_rows, variance_forms(optimum) if kind == "HC3" else None)
    elif kind == "HC3":
        raise DataError("Errors for groups come as 'HC0' or 'HC1'. Set robust to one of those, or leave out groups.")
    elif (count := group_count(groups)) < 2:
        raise DataError("Every row is in the same group, so there is no variation between groups. Leave groups out.")
    else:
        meat = _group_meat(optimum, groups) * (count / (count - 1))
    if kind == "HC1":
        if size <= optimum.theta.size:
            raise DataError("'HC1' needs more rows than parameters. Set robust to 'HC0'.")
        meat *= (size - (groups is not None)) / (size - optimum.theta.size)
    bread = optimum.covariance()
    return bread @ meat @ bread


def lone_directions(optimum: Optimum, groups: Ints, covariance: Floats) -> Floats:
    """The directions of theta that move the log-odds in one group alone, such as that of a group's own level.

    The fit makes that group's score zero along them, so the sandwich finds no variance there, whatever the truth.
    Of shape (m, P), each one model-based standard error long, and uncorrelated with the others.
    """
    root, likelihood = optimum.information.root, optimum.likelihood
    none = np.empty((0, optimum.theta.size))
    spread = np.linalg.eigvalsh(np.linalg.solve(root.T, np.linalg.solve(root.T, covariance).T))
    if spread[0] > 1e-4 * optimum.unit:
        return none
    whitener = nudged(likelihood.fold(lambda block: block.gram(np.ones(len(block))), operator.iadd), 1e-16).root
    form = (whitener.T @ whitener)[None]

    def leverages(block: Block) -> Floats:
        own = groups[block.start : block.start + len(block)]
        return np.asarray(np.bincount(own, block.quadratics(form)[0], groups.max() + 1), dtype=np.float64)

    def directions(group: np.intp) -> Floats:
        def gram(block: Block) -> Floats:
            own = np.flatnonzero(groups[block.start : block.start + len(block)] == group)
            return block.take(own).gram(np.ones(len(own))) if len(own) else np.zeros_like(whitener)

        shares, vectors = np.linalg.eigh(whitener @ likelihood.fold(gram, operator.iadd) @ whitener.T)
        return optimum.by_class(vectors[:, shares > _WHOLE].T @ whitener)

    lone = np.vstack([none, *map(directions, np.flatnonzero(likelihood.fold(leverages, operator.iadd) > _WHOLE))])
    return np.asarray(np.linalg.qr(np.linalg.solve(root.T, lone.T))[0].T @ root, dtype=np.float64)


def _scores(block: Block, residuals: Floats) -> Floats:
    """Each row's r kron z, of shape (n, P)."""
    return (residuals.T[:, :, None] * block.to_dense()[:, None]).reshape(len(block), -1)


def _row_meat(optimum: Optimum, counts_rows: bool, forms: Floats | None) -> Floats:
    """A count w stands for w rows, each with its own score s. A sampling weight makes one row's score w s."""
    theta = optimum.theta

    def products(block: Block) -> Floats:
        shares, residuals = residuals_of(block, theta)
        weights = block.weighted(np.ones(len(block)))
        if forms is not None:
            hat = hats(block, shares, forms)[1]
            residuals = left_out(hat if counts_rows else hat * weights[:, None, None], residuals)
        residuals *= np.sqrt(weights) if counts_rows else weights
        if len(theta) == 1:
            return block.gram(np.square(residuals[0]))
        scores = _scores(block, residuals)
        return scores.T @ scores

    width = 1 if len(theta) == 1 else theta.size
    return optimum.likelihood.fold(lambda block: np.sum([*map(products, cut(block, width))], axis=0), operator.iadd)  # type: ignore[no-any-return]


def _group_meat(optimum: Optimum, groups: Ints) -> Floats:
    theta, total = optimum.theta, int(groups.max()) + 1

    def sums(block: Block) -> GroupSums:
        present, places = np.unique(groups[block.start : block.start + len(block)], return_inverse=True)
        summed = np.zeros((len(present), theta.size))
        for piece in cut(block, theta.size):
            first = piece.start - block.start
            scores = _scores(piece, piece.weighted(residuals_of(piece, theta)[1]))
            np.add.at(summed, places[first : first + len(piece)], scores)
        return present, summed

    def merge(a: GroupSums, b: GroupSums) -> GroupSums:
        if len(a[0]) < total:
            whole = np.zeros((total, theta.size))
            whole[a[0]] = a[1]
            a = np.arange(total), whole
        a[1][b[0]] += b[1]
        return a

    summed = optimum.likelihood.fold(sums, merge)[1]
    return summed.T @ summed
