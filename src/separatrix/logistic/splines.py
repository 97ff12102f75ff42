"""Logistic regression with penalised splines, which fall back towards ridge's straight lines.

A column's line and curves are nearly collinear, so their own coefficients say little. With R'R their
covariance and R upper triangular, u = R b holds the standardised slope of the column's best line, and then
the sizes of ever finer bends, each orthogonal to what came before. The penalty is

    (line u_0^2 + bend_j sum_k k^2 u_k^2) / 2      for column j,

and ridge's for the other terms. Most columns need no bend and a few need much, so bend_j is `bend` times a share
that comes from the training rows' marginal likelihood. `line` and `bend` are tuned by held-out log loss, and
the lines stay straight unless bends lower it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.linalg.lapack import dpotrs

from separatrix.blocks.block import Floats
from separatrix.blocks.rows import Rows
from separatrix.fitting import Fit, Holdouts
from separatrix.logistic.likelihood import Sums
from separatrix.logistic.method import Logistic, required
from separatrix.logistic.minimise import Cholesky, Stop
from separatrix.logistic.ridge import prepare_ridge
from separatrix.logistic.tuning import RATIO, HeldOut, held_out_ridges, in_memory, walk

_STRAIGHT = 1e4  # a penalty on bends that leaves none to speak of
_FIRST_BEND = 30.0  # rows' worth of penalty, at which the search starts
_SHARING_ROUNDS = 3
_LIKENESS = 1.0  # degrees of freedom with which a column is drawn to the common penalty


class _Curved:
    """Rows made ready to be fitted at any penalties. Each fit starts from the last.

    Over many rows the likelihood is nearly quadratic, so one expansion of it gives every rough fit with no pass.
    """

    def __init__(self, rows: Rows) -> None:
        self.ridge = prepare_ridge(rows, standardize=True, rotate=False)
        problem = self.ridge.problem
        gram, curved = problem.gram / problem.gram[0, 0], np.isin(problem.basis.kept, rows.layout.curves)
        self._root = np.diag(np.sqrt(self.ridge.scales))  # R, over all q coefficients
        self._orders = np.zeros(len(gram))  # k^2
        starts = 1 + np.flatnonzero(~curved)
        for start, end in zip(starts, [*starts[1:], len(gram)], strict=False):
            if end > start + 1:
                run = slice(start, end)
                covariance = gram[run, run] - np.outer(gram[0, run], gram[0, run])
                covariance += np.diag(1e-9 * self.ridge.scales[run])  # a column of few values has fewer bends
                self._root[run, run] = np.linalg.cholesky(covariance).T
                self._orders[run] = np.arange(end - start) ** 2
        self._columns = np.append(0, np.cumsum(~curved))  # each coefficient's column
        self._shares = np.ones(len(gram))
        self._theta: Floats | None = None
        self._expansion: tuple[Floats, Sums] | None = None
        if problem.sample is not None and self.ridge.exact:
            theta = self.solve(self.ridge.typical, _FIRST_BEND / rows.class_weights.sum()).theta
            self._expansion = theta, problem.everything.sums(theta, curved=True)

    def _amounts(self, line: float, bend: float) -> Floats:
        return np.where(self._orders > 0, bend * self._shares * self._orders, line)

    def solve(self, line: float, bend: float, rough: bool = True) -> Stop:
        amounts = self._amounts(line, bend)
        ridge = replace(self.ridge, scales=(self._root.T * amounts) @ self._root)
        if rough and self._expansion is not None:
            theta, (loss, gradient, _) = self._expansion
            point = ridge.objective(1.0, ridge.problem.everything).given(
                theta, loss, gradient, self._hessian(theta), True
            )
            assert point.metric is not None
            stop = Stop(point, point.metric.solve(point.gradient), converged=True)
        else:
            stop = ridge.solve(1.0, self._theta, rough)
        self._theta = stop.theta
        return stop

    def _hessian(self, theta: Floats) -> Floats:
        sums = self.ridge.problem.pilot.sums(theta, curved=True) if self._expansion is None else self._expansion[1]
        assert sums[2] is not None
        return sums[2].copy()

    def share(self, line: float, bend: float) -> None:
        """MacKay's updates: a column's penalty becomes its bends' degrees of freedom over their squared size."""
        later, width = self.ridge.problem.shape
        coupling, weight = self.ridge.coupling, self.ridge.problem.rows.class_weights.sum()
        roots = np.kron(np.linalg.cholesky(coupling).T, self._root)
        for _ in range(_SHARING_ROUNDS if self.ridge.exact else 0):
            stop = self.solve(line, bend)
            hessian = self._hessian(stop.theta)
            amounts = weight * self._amounts(line, bend)
            lower = Cholesky(hessian + (roots.T * np.tile(amounts, later)) @ roots).lower
            variances = np.einsum("ij,ji->i", roots, dpotrs(lower, roots.T, lower=1)[0]).reshape(later, width)
            sizes = np.square(roots @ stop.theta.ravel()).reshape(later, width).sum(axis=0)
            freedom = np.bincount(self._columns, (1 - amounts * variances).sum(axis=0).clip(0) * (self._orders > 0))
            energy = np.bincount(self._columns, weight * bend * self._orders * sizes)
            self._shares = ((freedom + _LIKENESS) / (energy + _LIKENESS))[self._columns]


@dataclass(frozen=True)
class Splines:
    """For rows whose terms include splines. Without any, it is ridge."""

    name: ClassVar[str] = "splines"
    probabilistic: ClassVar[bool] = True

    def fit(self, rows: Rows, holdouts: Holdouts) -> Fit:
        if not rows.layout.curves:
            return Logistic("auto").fit(rows, holdouts)
        whole, pairs = _Curved(rows), in_memory(required(holdouts))
        parts, unit = [_Curved(train) for train, _ in pairs], whole.ridge.problem.unit

        def losses(line: float, bend: float) -> HeldOut:
            return held_out_ridges(pairs, [(part.ridge, part.solve(line, bend)) for part in parts])

        def tuned(at: Callable[[float], HeldOut], start: float) -> tuple[float, float]:
            total = cache(lambda step: float(at(start * RATIO**step).total[0]))
            step = walk(total, unit)
            return start * RATIO**step, total(step)

        straight, least = tuned(lambda line: losses(line, _STRAIGHT), whole.ridge.typical)
        common = _FIRST_BEND / rows.class_weights.sum()
        for part in parts:
            part.share(straight, common)
        bend, _ = tuned(lambda bend: losses(straight, bend), common)
        line, loss = tuned(lambda line: losses(line, bend), straight)
        if loss < least:
            whole.share(straight, common)
        else:
            line, bend = straight, _STRAIGHT
        fit = Logistic("auto").from_ridge(whole.ridge, whole.solve(line, bend, rough=False), line)
        return replace(fit, settings={**fit.settings, "bend_penalty": float(bend)})
