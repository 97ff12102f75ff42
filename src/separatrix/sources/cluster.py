"""Dask arrays and frames as partitions. Scheduling and retries are Dask's."""

import copy
import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from importlib import import_module
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from dask.delayed import delayed

from separatrix.blocks.fold import Result
from separatrix.blocks.rows import Merge
from separatrix.findings import DataError, counted
from separatrix.sources.partitions import Packed, Partitions, Piece, located
from separatrix.tables.frames import as_column, as_table
from separatrix.tables.sparse import SparseTable

dask: Any = import_module("dask")  # these two are only partly annotated
da: Any = import_module("dask.array")

_FAN_IN, _SMALL_FAN_IN = 8, 64  # results that are merged at a time. Each level of the tree is a round of messages
_ROLES = ("y", "sample_weight", "offset")


class DaskPartitions(Partitions):
    def __init__(self, X: Any, y: Any, weights: Any, offset: Any) -> None:
        if y is None:
            raise DataError("A fit requires y to be passed, but the target y is None.")
        self.target = y.name if hasattr(y, "index") and isinstance(getattr(y, "name", None), str) else "y"
        self._parts = _aligned(X, dict(zip(_ROLES, (y, weights, offset), strict=True)))

    def __len__(self) -> int:
        return len(self._parts)

    def fold(self, jobs: Mapping[int, Callable[[Piece], Result]], merge: Merge[Result], small: bool = False) -> Result:
        """Each job runs beside its partition."""
        calls = [(partial(_run, job, number), self._parts[number]) for number, job in jobs.items()]
        return fold_calls(calls, merge, small)


def fold_calls(
    calls: Sequence[tuple[Callable[..., Result], Sequence[Any]]], merge: Merge[Result], small: bool
) -> Result:
    """Have Dask call each function on its arguments, and merge the results in a tree that keeps their order."""
    results = [_task("block", function, *arguments) for function, arguments in calls]
    merged: Callable[..., Result] = partial(_merged, Packed(merge))
    fan_in = _SMALL_FAN_IN if small else _FAN_IN
    while len(results) > fan_in:
        results = [_task("merge", merged, *results[at : at + fan_in]) for at in range(0, len(results), fan_in)]
    return merged(*dask.compute(*results, optimize_graph=False))


def lazily(compute: Callable[..., Any], X: Any, offset: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """A Dask array of compute(rows, offset), whose rows have this shape."""
    parts, predict = _aligned(X, {"offset": offset}), partial(_predicted, compute, shape, dtype)
    if not isinstance(X, da.Array):
        if offset is not None and not hasattr(offset, "index"):
            raise DataError("With a Dask frame, give the offset as a Dask series.")
        return X.map_partitions(predict, offset, meta=np.empty((0, *shape), dtype), align_dataframes=False)
    shared, pairs = Packed(predict), zip(parts, X.chunks[0], strict=True)
    return da.concatenate([da.from_delayed(_task("predict", shared, *part), (n, *shape), dtype) for part, n in pairs])


def _predicted(compute: Callable[..., Any], shape: tuple[int, ...], dtype: Any, rows: Any, offset: Any) -> Any:
    return compute(rows, offset) if rows.shape[0] else np.empty((0, *shape), dtype)


def _task(kind: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Named at random, so that Dask neither searches nor hashes what the function refers to."""
    key = f"separatrix_{kind}-{uuid.uuid4().hex}"
    return delayed(function, name=key, traverse=False)(*arguments, dask_key_name=key)


def _run(job: Callable[[Piece], Result], number: int, rows: Any, *others: Any) -> Result:
    with located(f"partition {number}"):
        pairs = list(zip(_ROLES, others, strict=True))
        for role, cells in pairs:
            if hasattr(rows, "iloc") and hasattr(cells, "iloc") and not rows.index.equals(cells.index):
                raise DataError(f"X and {role} have different indexes. Take both from one persisted frame.")
        if isinstance(table := as_table(rows), SparseTable):
            raise DataError("Dask arrays with sparse chunks are not supported. Give one SciPy matrix, or dense chunks.")
        return job(Piece(table, *(None if cells is None else as_column(cells, role) for role, cells in pairs)))


def _merged(merge: Merge[Result], first: Result, *others: Result) -> Result:
    """A merge may overwrite its first argument, which Dask would use again if it had to retry."""
    return reduce(merge, others, copy.deepcopy(first))


def _aligned(X: Any, others: Mapping[str, Any]) -> list[Sequence[Any]]:
    """For each partition, its rows and its part of each other column, all delayed."""
    if X.ndim != 2:
        raise DataError(f"X must be a table of rows and columns, but has {counted(X.ndim, 'dimension')}.")
    rows = _delayed(X)
    known = isinstance(X, da.Array) and not math.isnan(X.shape[0])
    columns = []
    for role, cells in others.items():
        if cells is not None and known and not is_dask_collection(cells):
            cells = da.from_array(np.asarray(cells), chunks=-1, name=False)
        if known and isinstance(cells, da.Array) and cells.ndim and not math.isnan(cells.shape[0]):
            if len(cells) != len(X):
                raise DataError(f"X has {counted(len(X), 'row')}, but {role} has {len(cells):,}. Give one for each.")
            cells = cells.rechunk({0: X.chunks[0]})
        parts = [None] * len(rows) if cells is None else _delayed(cells) if is_dask_collection(cells) else []
        if len(parts) != len(rows):
            raise DataError(f"{role} must be a Dask collection with the same {counted(len(rows), 'partition')} as X.")
        columns.append(parts)
    return list(zip(rows, *columns, strict=True))


def _delayed(collection: Any) -> list[Any]:
    if not isinstance(collection, da.Array):
        return list(collection.to_delayed())
    whole_rows = collection.rechunk({1: -1}) if collection.ndim == 2 else collection
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())
