"""Rows 19 to 21: validating LDA, and LDA with more columns than rows."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_predict

from benchmarks.data import Floats, Recipe, Table, allowance, tables
from benchmarks.estimators import fitting
from benchmarks.workload import Call, Check, Contestant, Variant, Workload
from benchmarks.workloads.gaussian import LARGE, SMALL

_WEIGHTS = frozenset({"weights"})  # scikit-learn's LDA takes none


def _ours(cv: int | str, table: Table) -> Call:
    validate, lda, X, y = (
        resolve_name("separatrix:validate"),
        resolve_name("separatrix:LDA"),
        table.features(),
        table.labels(),
    )
    return lambda: validate(lda(), X, y, cv=cv).proba


def _scikit(cv: int | str, solver: str, jobs: int, table: Table) -> Call:
    splitter = LeaveOneOut() if cv == "loo" else StratifiedKFold(cv, shuffle=True, random_state=0)
    lda, X, y = LinearDiscriminantAnalysis(solver=solver, tol=0.0), table.features(), table.labels()
    return lambda: cross_val_predict(lda, X, y, cv=splitter, method="predict_proba", n_jobs=jobs)


def _loss(table: Table, proba: Floats) -> float:
    return -float(np.log(np.maximum(proba[np.arange(len(proba)), table.codes], 1e-15)).mean())


def _validation_row(key: str, title: str, goal: float, recipe: Recipe, cv: int | str) -> Workload[Table]:
    """Leave-one-out has one right answer. Random folds differ, so there the log losses must be close."""
    answer = (lambda _, proba: proba) if cv == "loo" else _loss

    def check(table: Table) -> Check:
        right = answer(table, _scikit(cv, "lsqr", 1, table.as_float64())())
        return Check(lambda found: float(np.abs(found - right).max()), 1e-8 if cv == "loo" else 50 / len(table.codes))

    peers = [
        Contestant(f"cross_val_predict {solver}, {jobs} jobs", {"": partial(_scikit, cv, solver, jobs)}, answer)
        for solver, jobs in (("lsqr", 1), ("lsqr", 2), ("eigen", 1), ("svd", 1))
    ]
    ours = Contestant("separatrix", {"": partial(_ours, cv)}, answer)
    return Workload(key, title, goal, tables(recipe), ours, lambda _: peers, check, skips=_WEIGHTS)


def _wide(variant: Variant) -> Table:
    return tables(Recipe(200, 3_000))(variant)


def _unsolved(table: Table, fitted: Any) -> float:
    """Each library has its own rule for the amount, so check that its coefficients solve its own covariance."""
    gap = fitted.means_[1] - fitted.means_[0]
    return float(np.abs(fitted.covariance_ @ fitted.coef_[0] - gap).max() / np.abs(gap).max())


def _shrunk(name: str, estimator: str, **options: Any) -> Contestant[Table]:
    return Contestant(
        name, {"": partial(fitting, estimator, takes_weights=False, shrinkage="auto", **options)}, _unsolved
    )


_SCIKIT_LDA = "sklearn.discriminant_analysis:LinearDiscriminantAnalysis"

WORKLOADS = (
    _validation_row("19", "LDA, 10-fold validation, 1M x 50", 30, LARGE, 10),
    _validation_row("20", "LDA, leave-one-out, 569 x 30", 200, SMALL, "loo"),
    Workload(
        key="21",
        title="LDA with automatic shrinkage, 200 x 3,000",
        goal=100,
        data=_wide,
        ours=_shrunk("separatrix", "separatrix:LDA"),
        peers=lambda _: [_shrunk(f"scikit-learn {solver}", _SCIKIT_LDA, solver=solver) for solver in ("lsqr", "eigen")],
        check=lambda _: Check(float, 1e-6),
        allowance=allowance,
        skips=_WEIGHTS | {"rare-events"},  # which needs two events for each column
    ),
)
