"""Logistic regression with penalised splines, which fall back towards ridge's straight lines.

A column's line and curves are nearly collinear, so their own coefficients say little. With R'R their
covariance and R upper triangular, u = R b holds the standardised slope of the column's best line, and then
the sizes of ever finer bends, each orthogonal to what came before. The penalty is

    (line u_0^2 + bend_j sum_k k^2 u_k^2) / 2      for column j,

and ridge's for the other terms. Most columns need no bend and a few need much, so bend_j is `bend` times a share
that comes from the training rows' marginal likelihood. `line` and `bend` are tuned by held-out log loss, and
the lines stay straight unless bends lower it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar

import numpy as np
from scipy.linalg.blas import dtrsm

from separatrix.blocks.block import Floats
from separatrix.blocks.rows import Rows
from separatrix.fitting import Fit, Holdouts
from separatrix.logistic.follower import Follower
from separatrix.logistic.method import Logistic, required
from separatrix.logistic.minimise import Cholesky, Stop
from separatrix.logistic.penalised import ByClass, coupling
from separatrix.logistic.ridge import Ridge, prepare_ridge
from separatrix.logistic.tuning import RATIO, Pairs, held_out_ridges, remembering, walk

_STRAIGHT = 1e4  # a penalty on bends that leaves none to speak of
_FIRST_BEND = 30.0  # rows' worth of penalty, at which the search starts
_MOST_WHOLE_HESSIAN = 400  # parameters: past this, a Hessian of many rows costs more than the passes that it saves
_NEAR = 10.0  # g'H^-1 g at which to expand: a change of penalty moves the fit as far
_SURE = 0.1  # of the tolerance, to allow for a Hessian that was taken a few steps earlier
_BATCH = 9  # penalties that one pass scores, where fitting them takes none
_SHARING_ROUNDS = 3
_LIKENESS = 1.0  # degrees of freedom with which a column is drawn to the common penalty


class _Curved:
    """Rows made ready to be fitted at any penalties. Each fit starts from the last.

    Over many rows the likelihood is nearly quadratic, so one expansion of it gives every rough fit with no pass.
    """

    def __init__(self, rows: Rows) -> None:
        self.ridge = prepare_ridge(rows, standardize=True, rotate=False)
        problem, curved = self.ridge.problem, np.zeros(len(rows.layout.terms), dtype=bool)
        curved[list(rows.layout.curves)] = True
        self._columns = np.append(0, np.cumsum(~curved[problem.basis.kept]))  # each coefficient's column
        self._orders = np.square(np.arange(len(self._columns)) - self._columns.searchsorted(self._columns))  # k^2
        gram = problem.gram / problem.gram[0, 0]
        covariance = (gram - np.outer(gram[0], gram[0])) * (self._columns[:, None] == self._columns)
        alone = np.bincount(self._columns)[self._columns] == 1
        scales = np.append(1.0, self.ridge.scales[1:])
        # A column of few values has fewer bends, so its diagonal is raised a little.
        np.fill_diagonal(covariance, np.where(alone, scales, covariance.diagonal() + 1e-9 * scales))
        self._root = Cholesky(covariance).lower.T  # R, over all q coefficients
        self._root[0] = 0.0
        self._lines = (self._root.T * (self._orders == 0)) @ self._root
        self._set_shares(np.ones(len(gram)))
        self.expands = problem.sample is not None and self.ridge.exact
        self._whole_hessian = self.expands and math.prod(problem.shape) <= _MOST_WHOLE_HESSIAN

    @cached_property
    def _follower(self) -> Follower:
        """Where it `expands`, it stands at a fit with the first penalties."""
        problem = self.ridge.problem
        if not self.expands:
            return Follower(problem)
        ridge = self._penalised(self.ridge.typical, _FIRST_BEND / problem.rows.class_weights.sum())
        start = ridge.on_pilot(1.0, None, rough=True).theta
        follower = Follower(replace(problem, pilot=problem.everything) if self._whole_hessian else problem, start)
        if not follower.solve(ridge.strengths(1.0), _NEAR).converged:
            follower.restart(ridge.solve(1.0, follower.theta, rough=True).theta)
        return follower

    def _set_shares(self, shares: Floats) -> None:
        self._shares, self._bends = shares, (self._root.T * (shares * self._orders)) @ self._root

    def _amounts(self, line: float, bend: float) -> Floats:
        return np.where(self._orders > 0, bend * self._shares * self._orders, line)

    def _penalised(self, line: float, bend: float) -> Ridge:
        return replace(self.ridge, scales=line * self._lines + bend * self._bends)

    def solve(self, line: float, bend: float) -> Stop:
        """Roughly."""
        ridge = self._penalised(line, bend)
        return self._follower.solve(ridge.strengths(1.0), math.inf) if self.expands else ridge.follow(self._follower, 1)

    def exactly(self, line: float, bend: float) -> Stop:
        """A Hessian of all the rows saves most of the passes that a sample's would need."""
        ridge = self._penalised(line, bend)
        if self._whole_hessian:
            stop = self._follower.solve(ridge.strengths(1.0), _SURE * ridge.problem.tolerance)
            if stop.converged:
                return stop
        return ridge.solve(1.0, None if self.expands else self.solve(line, bend).theta)

    def share(self, line: float, bend: float) -> None:
        """MacKay's updates: a column's penalty becomes its bends' degrees of freedom over their squared size."""
        later, weight = self.ridge.problem.shape[0], self.ridge.problem.rows.class_weights.sum()
        for _ in range(_SHARING_ROUNDS if self.ridge.exact else 0):
            u = self.solve(line, bend).theta @ self._root.T
            objective = self._penalised(line, bend).objective(1.0, self.ridge.problem.pilot)
            sizes = np.einsum("kj,kj->j", u, coupling(later) @ u)
            lost = weight * self._amounts(line, bend) * _variances(self._follower.metric(objective), self._root, later)
            freedom = np.bincount(self._columns, (later - lost).clip(0) * (self._orders > 0))
            energy = np.bincount(self._columns, weight * bend * self._orders * sizes)
            self._set_shares(((freedom + _LIKENESS) / (energy + _LIKENESS))[self._columns])


def _variances(metric: Cholesky | ByClass, root: Floats, later: int) -> Floats:
    """The posterior variance of each u, summed over K - 1 orthonormal contrasts of the classes."""
    if isinstance(metric, ByClass):
        return later * np.square(metric.roots @ root.T).sum(axis=1).mean(axis=0)  # type: ignore[no-any-return]
    roots = root if later == 1 else np.kron(np.linalg.cholesky(coupling(later)).T, root)
    whitened = dtrsm(1.0, metric.lower, roots.T, lower=1)
    return np.square(whitened).sum(axis=0).reshape(later, -1).sum(axis=0)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Splines:
    """For rows whose terms include splines. Without any, it is ridge."""

    name: ClassVar[str] = "splines"
    probabilistic: ClassVar[bool] = True

    def fit(self, rows: Rows, holdouts: Holdouts) -> Fit:
        if not rows.layout.curves:
            return Logistic("auto").fit(rows, holdouts)
        common = _FIRST_BEND / rows.class_weights.sum()
        straight, curved = _tune(rows, required(holdouts), common)
        whole, (line, bend) = _Curved(remembering(rows, rows.count)), curved or (straight, _STRAIGHT)
        if curved:
            whole.share(straight, common)
        fit = Logistic("auto").from_ridge(whole.ridge, whole.exactly(line, bend), line)
        return replace(fit, settings={**fit.settings, "bend_penalty": float(bend)})


def _tune(rows: Rows, pairs: Pairs, common: float) -> tuple[float, tuple[float, float] | None]:
    """The best penalty on straight lines, and those on lines and bends if they do better."""
    count, weight = sum(train.count + test.count for train, test in pairs), float(rows.class_weights.sum())
    pairs = [(remembering(train, count), remembering(test, count)) for train, test in pairs]
    parts = [_Curved(train) for train, _ in pairs]
    batch = _BATCH if all(part.expands for part in parts) else 1

    def tuned(penalties: Callable[[float], tuple[float, float]], start: float) -> tuple[float, float]:
        @cache
        def totals(first: int) -> Floats:
            tried = [penalties(start * RATIO**step) for step in range(first, first + batch)]
            return held_out_ridges(pairs, [(p.ridge, [p.solve(*both) for both in tried]) for p in parts]).total

        def total(step: int) -> float:
            place = (step + batch // 2) % batch
            return float(totals(step - place)[place])

        step = walk(total, weight / rows.count)
        return start * RATIO**step, total(step)

    typical = max(part.ridge.typical * part.ridge.problem.rows.class_weights.sum() for part in parts) / weight
    straight, least = tuned(lambda line: (line, _STRAIGHT), float(typical))
    for part in parts:
        part.share(straight, common)
    bend, _ = tuned(lambda bend: (straight, bend), common)
    line, loss = tuned(lambda line: (line, bend), straight)
    return straight, (line, bend) if loss < least else None
