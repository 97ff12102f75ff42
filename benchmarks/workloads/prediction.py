"""Rows 11 and 12: `predict_proba` of a model that was fitted beforehand."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.checks import Gaussian, gaussian_check, probe
from benchmarks.data import Codes, Recipe, Table, tables
from benchmarks.estimators import fitting
from benchmarks.workload import Call, Check, Contestant, Workload
from benchmarks.workloads.gaussian import LARGE, SCIKIT_FITS


def _row(key: str, title: str, goal: float, model: Gaussian, recipe: Recipe, rows: slice) -> Workload[Table]:
    """Predict `rows`, a slice from the table's start."""

    def checked(table: Table) -> Codes:
        return probe(table)[probe(table) < len(table.codes[rows])]

    def contestant(name: str, fit: Callable[[Table], Call]) -> Contestant[Table]:
        def prepare(table: Table) -> Call:
            return partial(fit(table)().predict_proba, table.features(rows))

        def answer(table: Table, proba: Any) -> Any:
            return np.asarray(proba)[checked(table)]

        return Contestant(name, {"": prepare}, answer)

    def check(table: Table) -> Check:
        return gaussian_check(model, table, checked(table))

    def peers(table: Table) -> list[Contestant[Table]]:
        fit = SCIKIT_FITS[model]["eigen"]  # every solver predicts by the same code
        found = [contestant("scikit-learn", fit)]
        if table.X.dtype != np.float64:
            found.append(contestant("scikit-learn, fitted in float64", lambda t: fit(t.as_float64())))
        return found

    ours = contestant("separatrix", partial(fitting, f"separatrix:{model}"))
    skips = frozenset({"weights"})
    return Workload(key, title, goal, tables(recipe), ours, peers, check, lambda _: math.inf, skips)


WORKLOADS = (
    _row("11a", "predict_proba, LDA, 1M x 50, 5 classes", 3, "LDA", LARGE, slice(None)),
    _row("11b", "predict_proba, QDA, 1M x 50, 5 classes", 6, "QDA", LARGE, slice(None)),
    _row("12", "predict_proba, LDA, one row", 4, "LDA", replace(LARGE, rows=20_000), slice(1)),
)
