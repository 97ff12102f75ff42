"""Contestants made from estimators that fit as scikit-learn's do."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from benchmarks.data import Table, repeated
from benchmarks.workload import Call, Contestant


def fitting(estimator: str, table: Table, takes_weights: bool = True, **options: Any) -> Call:
    """The call that builds `estimator`, named as "module:Class", and fits it to the table."""
    build = partial(resolve_name(estimator), **options)
    X, y, weights = table.features(), table.labels(), table.weights
    if takes_weights:
        return lambda: build().fit(X, y, sample_weight=weights)
    return lambda: build().fit(*repeated(X, y, weights))


def our_fit(estimator: str, answer: Callable[[Table, Any], Any]) -> Contestant[Table]:
    """One of separatrix's estimators at its defaults."""
    return Contestant("separatrix", {"": partial(fitting, f"separatrix:{estimator}")}, answer)


def either_precision(table: Table, peers: Sequence[Contestant[Table]]) -> list[Contestant[Table]]:
    """The peers, and on float32 each again with a cast to float64 in its time, as accuracy may need."""
    if table.X.dtype == np.float64:
        return list(peers)
    widened = [
        replace(
            peer,
            name=f"{peer.name}, as float64",
            settings={label: partial(_widened, prepare) for label, prepare in peer.settings.items()},
        )
        for peer in peers
    ]
    return [*widened, *peers]


def _widened(prepare: Callable[[Table], Call], table: Table) -> Call:
    return lambda: prepare(table.as_float64())()
