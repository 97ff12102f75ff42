"""Rows that are not in one array: a scanned Parquet file, a Dask cluster, and the command on 8 GB."""

import atexit
import math
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from benchmarks.checks import contrasts, log_loss_check
from benchmarks.data import SEED, Floats, Recipe, Table, tables
from benchmarks.workload import Call, Contestant, Study, Variant, Workload, ladder
from benchmarks.workloads.logistic import GRADIENT_TOLERANCES, MAX_ITER, NO_PENALTY

PARTITION_ROWS = 100_000
COLUMNS = 100
FULL_ROWS = 10_000_000  # 8 GB as doubles
MOST_BYTES = 1.5e9
NO_FORM = frozenset({"column-major", "pandas", "polars", "weights"})  # guises that a file or a peer cannot take


@dataclass(frozen=True, slots=True, eq=False)
class Parquet:
    table: Table
    file: Path


def _frame(table: Table) -> Any:
    import polars as pl

    return pl.from_numpy(table.X, schema=table.names, orient="row").with_columns(y=table.labels())


def _written(variant: Variant) -> Parquet:
    data = Parquet(tables(Recipe(2_000_000, 50))(variant), variant.folder / "data.parquet")
    _frame(data.table).write_parquet(data.file, row_group_size=PARTITION_ROWS)
    return data


def _coefficients(_: Any, fitted: Any) -> Floats:
    return contrasts([float(value) for value in fitted.intercept_.ravel()], fitted.coef_.reshape(1, -1))


def _scanned(data: Parquet) -> Call:
    estimator, scan = resolve_name("separatrix:LogisticRegression"), resolve_name("separatrix:scan")
    return lambda: estimator().fit(scan(data.file, "y"))


def _read_whole(solver: str, tol: float, data: Parquet) -> Call:
    import polars as pl
    from sklearn.linear_model import LogisticRegression

    def call() -> Any:
        frame = pl.read_parquet(data.file)
        estimator = LogisticRegression(C=math.inf, solver=solver, tol=tol, max_iter=MAX_ITER)
        return estimator.fit(frame.drop("y").to_numpy(), frame["y"].to_numpy())

    return call


def _readers(_: Parquet) -> list[Contestant[Parquet]]:
    return [
        Contestant(
            f"Polars, scikit-learn {name}", ladder(partial(_read_whole, name), GRADIENT_TOLERANCES), _coefficients
        )
        for name in ("newton-cholesky", "lbfgs")
    ]


@cache
def _client() -> Any:
    """One worker process for each core, on loopback."""
    from distributed import Client

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    client = Client(threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=quiet)
    atexit.register(client.shutdown)
    return client


def _on_cluster(estimator: Any, table: Table) -> Call:
    """The rows are on the workers before the clock starts."""
    import dask.array as da
    from distributed import wait

    X, y = _client().persist([da.from_array(table.X, (PARTITION_ROWS, -1)), da.from_array(table.codes, PARTITION_ROWS)])
    wait([X, y])
    return lambda: estimator.fit(X, y)


def _dask_ml(solver: str, tol: float, table: Table) -> Call:
    from dask_ml.linear_model import LogisticRegression

    return _on_cluster(LogisticRegression(C=NO_PENALTY, solver=solver, tol=tol, max_iter=1_000), table)


def _dask_peers(_: Table) -> list[Contestant[Table]]:
    tolerances = (1e1, 1.0, 1e-1, 1e-2, 1e-4, 1e-6)  # of sums over the rows, or of steps

    def answer(_: Table, fitted: Any) -> Floats:
        return contrasts([float(fitted.intercept_)], fitted.coef_.reshape(1, -1))

    return [
        Contestant(f"dask-ml {solver}", ladder(partial(_dask_ml, solver), tolerances), answer, "dask_ml")
        for solver in ("newton", "lbfgs", "admm")
    ]


def write_large(file: Path, rows: int) -> None:
    """Written a row group at a time. No row repeats, which would favour the most flexible model."""
    import polars as pl
    import pyarrow.parquet as pq

    rng = np.random.default_rng(SEED)
    slopes = rng.normal(0, 1.5 / math.sqrt(COLUMNS), COLUMNS)

    def group(count: int) -> Any:
        X = rng.standard_normal((COLUMNS, count))
        y = (slopes @ X + rng.logistic(size=count) > 0).astype(np.intp)
        return pl.DataFrame({**{f"x{j}": column for j, column in enumerate(X)}, "y": y}).to_arrow()

    with pq.ParquetWriter(file, group(1).schema, use_dictionary=False) as writer:
        for start in range(0, rows, PARTITION_ROWS):
            writer.write_table(group(min(PARTITION_ROWS, rows - start)))


def _command(*words: Any) -> tuple[float, float]:
    """The seconds and the peak resident bytes of one run. A small process starts it, as peaks are inherited."""
    program, began = Path(sysconfig.get_path("scripts")) / "separatrix", time.perf_counter()
    peak = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    peak += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    done = subprocess.run(
        [sys.executable, "-c", peak, program, *map(str, words)], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(f"Exit status {done.returncode}: {done.stderr}")
    return time.perf_counter() - began, int(done.stdout) * (1 if sys.platform == "darwin" else 1024)


def _fit_and_predict(folder: Path, rows: int) -> tuple[float, float, float]:
    """The seconds of both commands, the same without the study of a sample, and the peak bytes."""
    write_large(file := folder / "large.parquet", rows)
    fit = ("fit", file, "--target", "y", "--out", folder / "model")
    studied = _command(*fit)
    predicted = _command("predict", folder / "model", file, "--out", folder / "predicted.parquet")
    bare = _command(*fit, "--no-validate")
    file.unlink()
    return studied[0] + predicted[0], bare[0] + predicted[0], max(studied[1], predicted[1], bare[1])


def _eight_gigabytes(variant: Variant) -> tuple[str, bool]:
    rows = max(round(FULL_ROWS * variant.scale), 10)
    (short, bare_short, _), (long, bare, peak) = (_fit_and_predict(variant.folder, n) for n in (rows // 10, rows))
    line = f"{rows:,} rows took {long:.1f} s and {peak / 1e9:.2f} GB at most; a tenth of them took {short:.1f} s"
    line += f"; with --no-validate, {bare:.1f} s and {bare_short:.1f} s"
    return line, peak < MOST_BYTES and 7 * short < long < 13 * short


WORKLOADS = (
    Workload(
        "40a",
        "Logistic from Parquet, 2M x 50, scanned",
        2,
        _written,
        Contestant("separatrix", {"": _scanned}, _coefficients),
        _readers,
        lambda data: log_loss_check(data.table),
        lambda data: 2 * data.table.X.nbytes / 10,  # the peers hold a frame and an array
        NO_FORM,
    ),
    Workload(
        "40b",
        "Logistic on a Dask cluster, 2M x 50",
        5,
        tables(Recipe(2_000_000, 50)),
        Contestant(
            "separatrix",
            {"": lambda table: _on_cluster(resolve_name("separatrix:LogisticRegression")(), table)},
            _coefficients,
            "distributed",
        ),
        _dask_peers,
        log_loss_check,
        skips=NO_FORM | {"text-labels"},
    ),
    Study("40c", "fit and predict on 8 GB of Parquet", _eight_gigabytes),
)
