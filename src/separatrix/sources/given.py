"""Telling users' partitioned input from tables in memory, without importing Dask for the latter."""

from collections.abc import Callable
from typing import Any

from separatrix.sources.partitions import Partitions, refuse_beside_scan
from separatrix.tables.schema import Schema


def is_partitioned(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__") or isinstance(X, Partitions)


def partitions_of(X: Any, y: Any, weights: Any, offset: Any = None) -> Partitions:
    if not isinstance(X, Partitions):
        from separatrix.sources.cluster import DaskPartitions

        return DaskPartitions(X, y, weights, offset)
    refuse_beside_scan(y, weights, offset)
    return X


def by_partition(
    compute: Callable[[Any, Any], Any], schema: Schema, X: Any, offset: Any, shape: tuple[int, ...], dtype: Any
) -> Any:
    """compute(rows, offset) for all partitions: one array for a scan, and a lazy array for a Dask collection."""
    if not isinstance(X, Partitions):
        from separatrix.sources.cluster import lazily

        return lazily(compute, X, offset, shape, dtype)
    return X.predicted_by(compute, schema, offset, shape, dtype)
