"""Row 22: ridge logistic regression on a sparse matrix."""

from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from benchmarks.checks import LOSS_TOLERANCE
from benchmarks.data import GUISES, SEED, Codes
from benchmarks.workload import PLAIN, Call, Check, Contestant, Variant, Workload, ladder
from benchmarks.workloads.logistic import GRADIENT_TOLERANCES, MAX_ITER

COLUMNS = 50_000
ENTRIES = 50  # in each row


@dataclass(frozen=True, slots=True, eq=False)
class Scattered:
    X: Any  # CSR
    y: Codes

    @property
    def penalty(self) -> float:
        """scikit-learn's default, C = 1, on columns that are not standardised."""
        return 1 / len(self.y)


def _scattered(variant: Variant) -> Scattered:
    from scipy.sparse import csr_array

    rng, rows = np.random.default_rng(SEED), max(round(200_000 * variant.scale), 2_000)
    columns = rng.integers(COLUMNS, size=rows * ENTRIES, dtype=np.int32)
    pointers = np.arange(rows + 1, dtype=np.int32) * ENTRIES
    X = csr_array((rng.standard_normal(rows * ENTRIES), columns, pointers), shape=(rows, COLUMNS))
    X.sum_duplicates()
    return Scattered(X, (X @ rng.normal(0, 0.3, COLUMNS) + rng.logistic(size=rows) > 0).astype(np.intp))


def _ours(data: Scattered) -> Call:
    estimator = resolve_name("separatrix:LogisticRegression")
    return lambda: estimator(penalty=data.penalty, standardize=False).fit(data.X, data.y)


def _scikit(solver: str, tol: float, data: Scattered) -> Call:
    from sklearn.linear_model import LogisticRegression

    options = {"C": 1.0, "solver": solver, "tol": tol, "max_iter": MAX_ITER, "random_state": 0}
    if solver == "liblinear":  # it penalises the intercept, less so the larger this is
        options["intercept_scaling"] = 100.0
    return lambda: LogisticRegression(**options).fit(data.X, data.y)


def _objective(data: Scattered, fitted: Any) -> float:
    coef = fitted.coef_[0]
    losses = np.logaddexp(0, (1 - 2 * data.y) * (data.X @ coef + fitted.intercept_[0]))
    return float(losses.mean() + 0.5 * data.penalty * coef @ coef)


def _check(data: Scattered) -> Check:
    least = _objective(data, _scikit("newton-cg", 1e-11, data)())
    return Check(lambda value: abs(value - least), LOSS_TOLERANCE)


def _peers(_: Scattered) -> list[Contestant[Scattered]]:
    return [
        Contestant(f"scikit-learn {solver}", ladder(partial(_scikit, solver), GRADIENT_TOLERANCES), _objective)
        for solver in ("newton-cg", "lbfgs", "liblinear", "sag", "saga")
    ]


WORKLOADS = (
    Workload(
        key="22",
        title="Ridge logistic, sparse 200k x 50k, 50 entries a row",
        goal=3,
        data=_scattered,
        ours=Contestant("separatrix", {"": _ours}, _objective),
        peers=_peers,
        check=_check,
        skips=frozenset(GUISES) - {PLAIN},
    ),
)
