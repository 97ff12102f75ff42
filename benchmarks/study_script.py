"""The script that a user of scikit-learn would write to compare `fit`'s candidates on its folds, with no report.

Usage: python study_script.py DATA RESULT LASSO_SOLVER JOBS
"""

import json
import math
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold, StratifiedShuffleSplit, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

LARGE = 50_000  # rows from which `fit` validates on one holdout
SCORING = "neg_log_loss"


def candidates(tuning: Any, lasso_solver: str) -> dict[str, Any]:
    """The grids are no finer than `fit`'s, and the splines have as many terms."""

    def penalised(**settings: Any) -> Any:
        return LogisticRegressionCV(Cs=np.logspace(-3, 2, 8), cv=tuning, scoring=SCORING, **settings)

    def searched(estimator: Any, name: str) -> Any:
        return GridSearchCV(estimator, {name: [0.01, 0.03, 0.1, 0.25]}, cv=tuning, scoring=SCORING)

    splines = SplineTransformer(n_knots=3, degree=2, knots="quantile", extrapolation="linear", include_bias=False)
    steps = {
        "logistic": [LogisticRegression(C=math.inf)],
        "ridge": [penalised(l1_ratios=[0.0])],
        "lasso": [penalised(l1_ratios=[1.0], solver=lasso_solver, tol=1e-3)],
        "lda": [searched(LinearDiscriminantAnalysis(solver="lsqr"), "shrinkage")],
        "naive-bayes": [GaussianNB()],
        "splines": [splines, StandardScaler(), penalised(l1_ratios=[0.0])],
        "qda": [searched(QuadraticDiscriminantAnalysis(solver="eigen"), "shrinkage")],
    }
    return {name: make_pipeline(StandardScaler(), *rest) for name, rest in steps.items()}


def main(data: str, result: str, lasso_solver: str, jobs: str) -> None:
    warnings.simplefilter("ignore")
    frame = pd.read_csv(data, engine="pyarrow")
    if "w" in frame:  # the discriminant models take no weights
        frame = frame.loc[frame.index.repeat(frame.pop("w"))]
    y, X = frame.pop("y").to_numpy(), frame.to_numpy()
    folds, tuning = (StratifiedKFold(count, shuffle=True, random_state=0) for count in (10, 5))
    if len(y) >= LARGE:
        folds = tuning = StratifiedShuffleSplit(1, test_size=0.2, random_state=0)
    models, scoring = candidates(tuning, lasso_solver), [SCORING, "roc_auc", "accuracy"]
    losses = {
        name: -cross_validate(model, X, y, cv=folds, scoring=scoring, n_jobs=int(jobs))[f"test_{SCORING}"].mean()
        for name, model in models.items()
    }
    chosen = min(losses, key=losses.__getitem__)
    models[chosen].fit(X, y)
    Path(result).write_text(json.dumps({"chosen": chosen, "log_loss": losses[chosen]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
