"""Measures of a million predictions. Ours come with their intervals, and scikit-learn's without."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.data import Floats, Recipe, Table, tables
from benchmarks.workload import Call, Check, Contestant, Workload

_SKIPS = frozenset({"column-major", "pandas", "polars", "correlated", "rare-indicator"})


def _proba(table: Table) -> Floats:
    """From the first column, in the table's own precision, and never 0 or 1."""
    return 1 / (1 + np.exp(-table.X[:, 0].clip(-12, 12)))


def _auc(table: Table) -> float:
    """Each event against the weight of the other rows below it, and half of that level with it."""
    p, event, weights = _proba(table), table.codes == 1, table.row_weights()
    order = p[~event].argsort()
    below = np.append(0.0, weights[~event][order].cumsum())
    beaten = sum(below[p[~event][order].searchsorted(p[event], side)] for side in ("left", "right")) / 2
    return float(np.average(beaten, weights=weights[event]) / below[-1])


def _log_loss(table: Table) -> float:
    p = _proba(table).astype(np.float64)
    return float(np.average(-np.log(np.where(table.codes == 1, p, 1 - p)), weights=table.weights))


def _contestant(library: str, module: str, name: str) -> Contestant[Table]:
    def prepare(table: Table) -> Call:
        return partial(getattr(import_module(module), name), table.labels(), _proba(table), sample_weight=table.weights)

    return Contestant(library, {"": prepare}, lambda _, figure: float(figure))


def _row(key: str, title: str, ours: str, theirs: str, exact: Callable[[Table], float]) -> Workload[Table]:
    def check(table: Table) -> Check:
        expected = exact(table)
        return Check(lambda figure: abs(figure - expected), 1e-10 if table.X.dtype == np.float64 else 1e-6)

    return Workload(
        key,
        title,
        2,
        tables(Recipe(1_000_000, 2)),
        _contestant("separatrix", "separatrix.metrics", ours),
        lambda _: [_contestant("scikit-learn", "sklearn.metrics", theirs)],
        check,
        lambda _: math.inf,
        _SKIPS,
    )


WORKLOADS = (
    _row("auc", "AUC with its interval, 1M rows", "auc", "roc_auc_score", _auc),
    _row("log-loss", "Log loss with its interval, 1M rows", "log_loss", "log_loss", _log_loss),
)
