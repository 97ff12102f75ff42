"""Row 15: logistic regression on a frame with categorical columns."""

import math
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from benchmarks.checks import LOSS_TOLERANCE
from benchmarks.data import GUISES, SEED, Codes
from benchmarks.workload import PLAIN, Call, Check, Contestant, Variant, Workload, ladder
from benchmarks.workloads.logistic import GRADIENT_TOLERANCES, MAX_ITER

LEVELS = (2, 4, 5, 10, 15, 20, 50, 100, 100, 200)
NUMBERS = [f"x{j}" for j in range(10)]


@dataclass(frozen=True, slots=True, eq=False)
class Mixed:
    frame: Any  # pandas, with category columns
    y: Codes


def _mixed(variant: Variant) -> Mixed:
    import pandas as pd

    rng, rows = np.random.default_rng(SEED), max(round(1_000_000 * variant.scale), 50_000)
    frame = pd.DataFrame(rng.standard_normal((rows, len(NUMBERS))), columns=NUMBERS)
    log_odds = frame.to_numpy() @ rng.normal(0, 0.3, len(NUMBERS))
    for j, count in enumerate(LEVELS):
        codes = rng.integers(count, size=rows)
        frame[f"c{j}"] = pd.Categorical.from_codes(codes, [f"level {k:03}" for k in range(count)])
        log_odds += rng.normal(0, 0.3, count)[codes]
    return Mixed(frame, (log_odds + rng.logistic(size=rows) > 0).astype(np.intp))


def _ours(data: Mixed) -> Call:
    return lambda: resolve_name("separatrix:LogisticRegression")().fit(data.frame, data.y)


def _glum(solver: str, tol: float, data: Mixed) -> Call:
    options = {"family": "binomial", "alpha": 0, "drop_first": True, "solver": solver, "max_iter": MAX_ITER}
    return lambda: resolve_name("glum:GeneralizedLinearRegressor")(**options, gradient_tol=tol).fit(data.frame, data.y)


def _scikit(solver: str, tol: float, data: Mixed) -> Call:
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    coded = [name for name in data.frame if name not in NUMBERS]
    encoder = make_column_transformer((OneHotEncoder(drop="first"), coded), remainder="passthrough")
    model = LogisticRegression(C=math.inf, solver=solver, tol=tol, max_iter=MAX_ITER)
    return lambda: make_pipeline(encoder, model).fit(data.frame, data.y)


def _loss(data: Mixed, fitted: Any) -> float:
    p = fitted.predict_proba(data.frame)[:, 1] if hasattr(fitted, "predict_proba") else fitted.predict(data.frame)
    return -float(np.log(np.where(data.y, p, 1 - p)).mean())


def _check(data: Mixed) -> Check:
    least = _loss(data, _scikit("newton-cholesky", 1e-9, data)())
    return Check(lambda loss: abs(loss - least), LOSS_TOLERANCE)


def _peers(_: Mixed) -> list[Contestant[Mixed]]:
    solvers = [("glum", _glum, "irls-ls"), ("glum", _glum, "lbfgs")]
    solvers += [("scikit-learn", _scikit, solver) for solver in ("newton-cholesky", "lbfgs", "newton-cg")]
    return [
        Contestant(f"{name} {solver}", ladder(partial(fit, solver), (1e-2, *GRADIENT_TOLERANCES)), _loss)
        for name, fit, solver in solvers
    ]


WORKLOADS = (
    Workload(
        key="15",
        title="Logistic, 1M rows, 10 numeric and 10 categorical columns",
        goal=5,
        data=_mixed,
        ours=Contestant("separatrix", {"": _ours}, _loss),
        peers=_peers,
        check=_check,
        skips=frozenset(GUISES) - {PLAIN},
    ),
)
