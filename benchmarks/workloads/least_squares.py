"""Row 9b: the least-squares classifier."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from benchmarks.checks import least_squares_check, probe
from benchmarks.data import Floats, Table, allowance, tables
from benchmarks.estimators import either_precision, fitting, our_fit
from benchmarks.workload import Call, Contestant, Workload, ladder
from benchmarks.workloads.gaussian import LARGE

TOLERANCES = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10)


def _scores(method: str, table: Table, fitted: Any) -> Floats:
    return np.asarray(getattr(fitted, method)(table.features(probe(table))))


def _ridge(solver: str, tol: float, table: Table) -> Call:
    return fitting("sklearn.linear_model:RidgeClassifier", table, alpha=0.0, solver=solver, tol=tol)


def _on_indicators(package: str, table: Table) -> Call:
    """Linear regression of each class's indicator, with the coding in its time."""
    regression = resolve_name(f"{package}.linear_model:LinearRegression")
    X, y = table.features(), table.labels()

    def call() -> Any:
        indicators = (y[:, None] == np.unique(y)).astype(table.X.dtype)
        return regression().fit(X, indicators, sample_weight=table.weights)

    return call


def _peers(table: Table) -> list[Contestant[Table]]:
    decision, predicted = partial(_scores, "decision_function"), partial(_scores, "predict")
    peers = [Contestant("scikit-learn cholesky", {"": partial(_ridge, "cholesky", 0.0)}, decision)]
    for name, package in (("intelex", "sklearnex"), ("scikit-learn", "sklearn")):
        settings = {"": partial(_on_indicators, package)}
        peers.append(Contestant(f"{name} LinearRegression", settings, predicted, package))
    peers.append(Contestant("scikit-learn svd", {"": partial(_ridge, "svd", 0.0)}, decision))
    for solver in ("lsqr", "sparse_cg", "sag", "saga"):
        peers.append(Contestant(f"scikit-learn {solver}", ladder(partial(_ridge, solver), TOLERANCES), decision))
    return either_precision(table, peers)


WORKLOADS = (
    Workload(
        key="9b",
        title="Least squares, 1M x 50, 5 classes",
        goal=6,
        data=tables(LARGE),
        ours=our_fit("LeastSquares", partial(_scores, "decision_function")),
        peers=_peers,
        check=least_squares_check,
        allowance=allowance,
    ),
)
