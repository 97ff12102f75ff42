"""Telling users' partitioned input from tables in memory, without importing Dask for the latter."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from separatrix.blocks.fold import Result
from separatrix.blocks.rows import Merge
from separatrix.findings import DataError, warn
from separatrix.sources.partitions import Partitions, Piece
from separatrix.tables.labelled import row_offsets
from separatrix.tables.schema import Schema


def is_partitioned(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__") or isinstance(X, Partitions)


def partitions_of(X: Any, y: Any, weights: Any, offset: Any = None) -> Partitions:
    if not isinstance(X, Partitions):
        from separatrix.sources.cluster import DaskPartitions

        return DaskPartitions(X, y, weights, offset)
    _refuse_beside_scan(y, weights, offset)
    return X


def by_partition(
    compute: Callable[[Any, Any], Any], schema: Schema, X: Any, offset: Any, shape: tuple[int, ...], dtype: Any
) -> Any:
    """compute(rows, offset) for all partitions: one array for a scan, and a lazy array for a Dask collection."""
    if not isinstance(X, Partitions):
        from separatrix.sources.cluster import lazily

        return lazily(compute, X, offset, shape, dtype)
    _refuse_beside_scan(offset)

    def job(piece: Any) -> list[Any]:
        offsets = None if piece.offset is None else row_offsets(piece.table, piece.offset)
        return [compute(piece.table, offsets) if piece.table.count else np.empty((0, *shape), dtype)]

    return np.concatenate(fold_for_model(X, schema, job, operator.iadd))


def fold_for_model(scan: Partitions, schema: Schema, job: Callable[[Piece], Result], merge: Merge[Result]) -> Result:
    """Fold over every partition as the model's schema types it, and warn of any rows that reading left out."""
    with scan.typed_by(schema) as rows:
        warn(finding for finding in rows.findings if finding.kind == "skipped_rows")
        return rows.fold(dict.fromkeys(range(len(rows)), job), merge)


def _refuse_beside_scan(*columns: Any) -> None:
    if any(column is not None for column in columns):
        raise DataError("A scan holds its own target, weights and offset. Name their columns in scan(), not here.")
