"""Rows 1 to 6: unpenalised logistic regression."""

import math
import os
from functools import partial
from typing import Any

import numpy as np

from benchmarks.checks import contrasts, log_loss_check
from benchmarks.data import Floats, Recipe, Table, allowance, repeated, tables
from benchmarks.estimators import either_precision, fitting, our_fit
from benchmarks.workload import Call, Contestant, Workload, ladder

MAX_ITER = 10_000
NO_PENALTY = 1e12  # C, for the solvers that need it finite
GRADIENT_TOLERANCES = (1e-3, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 1e-7, 1e-8, 1e-10)
STEP_TOLERANCES = (1e-1, 1e-2, 1e-3, 1e-5, 1e-8)


def _coefficients(table: Table, fitted: Any) -> Floats:
    return contrasts(np.atleast_1d(fitted.intercept_), np.atleast_2d(fitted.coef_))


def class_codes(labels: Any) -> Any:
    """Classes as numbers, for the peers that take nothing else."""
    return labels if labels.dtype.kind == "i" else np.unique(labels, return_inverse=True)[1]


def _scikit(solver: str, tol: float, table: Table) -> Call:
    C = NO_PENALTY if solver == "liblinear" else math.inf
    estimator = "sklearn.linear_model:LogisticRegression"
    return fitting(estimator, table, C=C, solver=solver, tol=tol, max_iter=MAX_ITER, random_state=0)


def _intelex(solver: str, tol: float, table: Table) -> Call:
    """Its tolerance bounds the summed gradient, not the mean, so `tol` is multiplied by the rows.

    It silently hands the fit back to scikit-learn given weights, an infinite C, or newton-cg outside its
    preview mode.
    """
    os.environ["SKLEARNEX_PREVIEW"] = "1"
    estimator, summed = "sklearnex.linear_model:LogisticRegression", tol * len(table.codes)
    return fitting(estimator, table, C=NO_PENALTY, solver=solver, tol=summed, max_iter=MAX_ITER)


def _glum(solver: str, tol: float, table: Table) -> Call:
    from glum import GeneralizedLinearRegressor

    X, y = table.features(), table.labels()
    options = {"family": "binomial", "alpha": 0, "solver": solver, "gradient_tol": tol, "max_iter": MAX_ITER}
    return lambda: GeneralizedLinearRegressor(**options).fit(X, class_codes(y), sample_weight=table.weights)


def _statsmodels(method: str, tol: float, table: Table) -> Call:
    from statsmodels.discrete.discrete_model import Logit, MNLogit

    model = Logit if table.recipe.classes == 2 else MNLogit
    stop = {"newton": {"tol": tol}, "lbfgs": {"pgtol": tol, "factr": 10}, "bfgs": {"gtol": tol}}[method]
    features, labels = table.features(), table.labels()

    def call() -> Any:
        X, y = repeated(features, class_codes(labels), table.weights)
        unfitted = model(y, np.column_stack([np.ones(len(y)), X]), check_rank=False, hasconst=True)
        return unfitted.fit(method=method, maxiter=MAX_ITER, disp=False, skip_hessian=True, **stop)

    return call


def _statsmodels_glm(tol: float, table: Table) -> Call:
    """The one statsmodels fit that takes weights as they are."""
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    X, y = table.features(), table.labels()

    def call() -> Any:
        design = np.column_stack([np.ones(len(y)), X])
        unfitted = GLM(class_codes(y), design, Binomial(), freq_weights=table.weights, hasconst=True)
        return unfitted.fit(tol=tol, tol_criterion="params")

    return call


def _params(table: Table, fitted: Any) -> Floats:
    return np.atleast_2d(np.transpose(fitted.params))


def _peers(table: Table) -> list[Contestant[Table]]:
    def scikit(solver: str) -> Contestant[Table]:
        settings = ladder(partial(_scikit, solver), GRADIENT_TOLERANCES)
        return Contestant(f"scikit-learn {solver}", settings, _coefficients)

    peers = [scikit("newton-cholesky")]
    for solver in ("lbfgs", "newton-cg") if table.weights is None else ():
        settings = ladder(partial(_intelex, solver), GRADIENT_TOLERANCES)
        peers.append(Contestant(f"intelex {solver}", settings, _coefficients, "sklearnex"))
    peers += map(scikit, ("lbfgs", "newton-cg", "sag", "saga"))
    for method in ("newton", "lbfgs", "bfgs"):
        tolerances = STEP_TOLERANCES if method == "newton" else GRADIENT_TOLERANCES
        settings = ladder(partial(_statsmodels, method), tolerances)
        peers.append(Contestant(f"statsmodels {method}", settings, _params, "statsmodels"))
    if table.recipe.classes == 2:
        peers.append(scikit("liblinear"))
        for solver in ("irls-ls", "lbfgs"):
            settings = ladder(partial(_glum, solver), (1e-2, *GRADIENT_TOLERANCES))
            peers.append(Contestant(f"glum {solver}", settings, _coefficients, "glum"))
        if table.weights is not None:
            settings = ladder(_statsmodels_glm, STEP_TOLERANCES)
            peers.append(Contestant("statsmodels GLM", settings, _params, "statsmodels"))
    return either_precision(table, peers)


def _row(key: str, title: str, goal: float, recipe: Recipe) -> Workload[Table]:
    ours = our_fit("LogisticRegression", _coefficients)
    return Workload(key, title, goal, tables(recipe), ours, _peers, log_loss_check, allowance)


WORKLOADS = (
    _row("1", "Logistic, 1M x 50", 8, Recipe(1_000_000, 50)),
    _row("2", "Logistic, 1M x 50, raw units", 10, Recipe(1_000_000, 50, raw_units=True)),
    _row("3", "Logistic, 100k x 500", 4, Recipe(100_000, 500)),
    _row("4", "Multinomial logistic, 200k x 50, 10 classes", 8, Recipe(200_000, 50, classes=10)),
    _row("5", "Logistic, 20k x 30", 2, Recipe(20_000, 30)),
    _row("6", "Logistic, 1,000 x 20", 2, Recipe(1_000, 20)),
)
