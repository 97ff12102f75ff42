"""Rows 7, 8, 9a and 10: fitting LDA, QDA and naive Bayes."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.checks import Gaussian, gaussian_check, probe
from benchmarks.data import Floats, Recipe, Table, allowance, tables
from benchmarks.estimators import either_precision, fitting, our_fit
from benchmarks.workload import Contestant, Workload

LARGE = Recipe(1_000_000, 50, classes=5)
SMALL = Recipe(569, 30)

_lda = partial(fitting, "sklearn.discriminant_analysis:LinearDiscriminantAnalysis", takes_weights=False)
_qda = partial(fitting, "sklearn.discriminant_analysis:QuadraticDiscriminantAnalysis", takes_weights=False)

# By model and solver. No tolerance may drop a direction, and nothing is added to a variance.
SCIKIT_FITS = {
    "LDA": {solver: partial(_lda, solver=solver, tol=0.0) for solver in ("lsqr", "eigen", "svd")},
    "QDA": {solver: partial(_qda, solver=solver, tol=0.0) for solver in ("eigen", "svd")},
    "NaiveBayes": {"GaussianNB": partial(fitting, "sklearn.naive_bayes:GaussianNB", var_smoothing=0.0)},
}


def _probabilities(table: Table, fitted: Any) -> Floats:
    return np.asarray(fitted.predict_proba(table.features(probe(table))))


def _row(key: str, title: str, goal: float, model: Gaussian, recipe: Recipe) -> Workload[Table]:
    fits = SCIKIT_FITS[model].items()
    scikit = [Contestant(f"scikit-learn {solver}", {"": fit}, _probabilities) for solver, fit in fits]
    ours, peers = our_fit(model, _probabilities), partial(either_precision, peers=scikit)
    return Workload(key, title, goal, tables(recipe), ours, peers, partial(gaussian_check, model), allowance)


WORKLOADS = (
    _row("7", "LDA, 1M x 50, 5 classes", 10, "LDA", LARGE),
    _row("8", "QDA, 1M x 50, 5 classes", 5, "QDA", LARGE),
    _row("9a", "Naive Bayes, 1M x 50, 5 classes", 8, "NaiveBayes", LARGE),
    _row("10a", "LDA, 569 x 30", 2, "LDA", SMALL),
    _row("10b", "QDA, 569 x 30", 2, "QDA", SMALL),
)
