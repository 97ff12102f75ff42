"""Logistic fits along a path of penalties, as a method whose score is that of the last."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.rank import constant_findings
from separatrix.blocks.rows import Rows
from separatrix.findings import DataError, Finding
from separatrix.fitting import Fit, Holdouts
from separatrix.logistic.convergence import STOPPED_SHORT, fell_short
from separatrix.logistic.ridge import RidgePath, prepare_ridge
from separatrix.model.score import Score

# The share of an L1 penalty by which the optimality conditions may be missed.
EXACT_PATH = 1e-7  # at a penalty that was named or tuned
_GRID_PATH = 1e-3  # on the default grid, whose neighbours differ by 47 times as much

_GRID = np.geomspace(1, 0.01, 100)
_RIDGE_GRID = np.geomspace(1e4, 1e-2, 100)  # as multiples of the typical penalty


def check_l1_ratio(l1_ratio: float) -> None:
    if not (isinstance(l1_ratio, int | float | np.number) and 0 <= l1_ratio <= 1):
        raise DataError(f"l1_ratio is {l1_ratio!r}. Give a number from 0 (ridge) to 1 (lasso).")


def class_rows(theta: Floats) -> Floats:
    """Log-odds against the first class, (..., K - 1, q), as a row for each class. More than two add up to zero."""
    rows = np.concatenate([np.zeros_like(theta[..., :1, :]), theta], axis=-2)
    if rows.shape[-2] > 2:
        rows -= rows.mean(axis=-2, keepdims=True)
    return rows


def linear_score(intercept: Floats, coef: Floats) -> Score:
    """The score of one point of a path. Two classes have one row there, that of the second."""
    if len(coef) > 1:
        return Score(intercept, coef)
    return Score(np.append(0.0, intercept), np.concatenate([np.zeros_like(coef), coef]))


@dataclass(frozen=True, slots=True, eq=False)
class PathFit(Fit):
    penalties: Floats  # shape (L,)
    intercept: Floats  # shape (L, K), or (L, 1) for two classes
    coef: Floats  # shape (L, K, p), or (L, 1, p)


@dataclass(frozen=True, eq=False)
class Path:
    l1_ratio: float = 1.0
    penalties: Floats | None = None  # positive, in any order
    standardize: bool = True

    name: ClassVar[str] = "path"
    probabilistic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_l1_ratio(self.l1_ratio)

    def fit(self, rows: Rows, holdouts: Holdouts) -> PathFit:
        if self.penalties is None:
            return self._falling(rows, None)
        distinct, places = np.unique(-self.penalties, return_inverse=True)
        fit = self._falling(rows, -distinct)
        return _path_fit(self.penalties, fit.intercept[places], fit.coef[places], fit.mean, fit.findings)

    def _falling(self, rows: Rows, penalties: Floats | None) -> PathFit:
        if self.l1_ratio == 0:
            return _ridge_path(rows, penalties, self.standardize)
        from separatrix.logistic.lasso.path import Lasso

        lasso = Lasso(rows, self.l1_ratio, self.standardize)
        penalties, accuracy = (lasso.first * _GRID, _GRID_PATH) if penalties is None else (penalties, EXACT_PATH)
        intercept, coef = lasso.advance(penalties, accuracy)
        return _path_fit(penalties, intercept, coef, lasso.terms.mean, lasso.findings())


def _ridge_path(rows: Rows, penalties: Floats | None, standardize: bool) -> PathFit:
    ridge = prepare_ridge(rows, standardize)
    penalties, path = ridge.typical * _RIDGE_GRID if penalties is None else penalties, RidgePath(ridge, rough=False)
    stops = [path.solve(penalty) for penalty in penalties.tolist()]
    thetas = np.array([stop.theta for stop in stops])
    if thetas.shape[1] > 1:
        thetas = class_rows(thetas)
    intercept, coef = map(np.array, zip(*map(ridge.problem.basis.unfold, thetas), strict=True))
    short = [STOPPED_SHORT] if any(fell_short(ridge.problem, stop) for stop in stops) else []
    return _path_fit(penalties, intercept, coef, ridge.mean, [*constant_findings(rows.layout, ridge.constant), *short])


def _path_fit(penalties: Floats, intercept: Floats, coef: Floats, mean: Floats, findings: Sequence[Finding]) -> PathFit:
    return PathFit(linear_score(intercept[-1], coef[-1]), mean, {}, findings, penalties, intercept, coef)
