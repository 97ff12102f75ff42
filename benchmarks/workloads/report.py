"""Row 23: the default `fit` with its report, from a CSV file, timing the whole process."""

import json
import math
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.data import Recipe, Table, tables
from benchmarks.workload import PLAIN, Call, Check, Contestant, Variant, Workload
from benchmarks.workloads.command import DECIMALS, Csv, run_here, run_process

SCRIPT = Path(__file__).parent.parent / "study_script.py"
MOST_PAGE_BYTES = 2_000_000
REFERENCE_ROWS = 100_000


def _breast_cancer(variant: Variant) -> Table:
    """The real table, or for a guise a made one of its shape."""
    if variant.guise != PLAIN:
        return tables(Recipe(569, 30))(variant)
    from sklearn.datasets import load_breast_cancer

    return Table(Recipe(569, 30), *load_breast_cancer(return_X_y=True), None)


def _written(make: Callable[[Variant], Table], variant: Variant) -> Csv:
    import polars as pl

    table = make(variant)
    csv = Csv(replace(table, X=table.X.round(DECIMALS)), variant.folder / "data.csv")
    frame = pl.from_numpy(csv.table.X, schema=table.names, orient="row").with_columns(y=table.labels())
    frame = frame if table.weights is None else frame.with_columns(w=table.weights.astype(int))
    frame.write_csv(csv.file, float_precision=DECIMALS)
    return csv


def _our_command(csv: Csv) -> list[str]:
    program = Path(sysconfig.get_path("scripts")) / "separatrix"
    weights = [] if csv.table.weights is None else ["--weights", "w"]
    return [str(program), "fit", str(csv.file), "--target", "y", *weights, "--out", str(csv.our_model.parent)]


def _our_loss(csv: Csv, _: None) -> float:
    """The chosen candidate's validated log loss. A page that is too large is no answer."""
    results = json.loads(csv.our_model.with_name("results.json").read_text())
    (chosen,) = (candidate for candidate in results["candidates"] if candidate["name"] == results["chosen"])
    small = csv.our_model.with_name("report.html").stat().st_size < MOST_PAGE_BYTES
    return float(chosen["metrics"]["log_loss"]["estimate"]) if small else math.nan


def _script(solver: str, jobs: int, csv: Csv) -> Call:
    return partial(run_process, [sys.executable, "-P", *map(str, (SCRIPT, csv.file, csv.peer_model, solver, jobs))])


def _peers(csv: Csv) -> list[Contestant[Csv]]:
    """One holdout has no folds to share among processes."""
    return [
        Contestant(
            f"scikit-learn, lasso by {solver}, n_jobs={jobs}",
            {"": partial(_script, solver, jobs)},
            lambda csv, _: json.loads(csv.peer_model.read_text())["log_loss"],
            "pandas",
        )
        for solver in ("liblinear", "saga")
        for jobs in ((-1, 1) if len(csv.table.codes) < 50_000 else (1,))
    ]


def _check(csv: Csv) -> Check:
    """The winner's log loss may exceed a ridge model's, cross-validated here, by no more than folds' noise."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.preprocessing import scale

    table = csv.table
    rows = np.random.default_rng(0).permutation(len(table.codes))[:REFERENCE_ROWS]
    X, y = scale(table.X[rows]), table.codes[rows]
    loss = -cross_val_score(LogisticRegression(), X, y, cv=StratifiedKFold(5), scoring="neg_log_loss").mean()
    return Check(lambda found: max(found / loss - 1, 0.0), 4 / math.sqrt(np.bincount(y).min()))


def _workload(key: str, size: str, make: Callable[[Variant], Table]) -> Workload[Csv]:
    return Workload(
        key=key,
        title=f"Default fit with its report, {size}, whole process",
        goal=3,
        data=partial(_written, make),
        ours=Contestant("separatrix", {"": lambda csv: partial(run_process, _our_command(csv))}, _our_loss),
        peers=_peers,
        check=_check,
        skips=frozenset({"float32", "column-major", "pandas", "polars"}),
        profiled=Contestant("separatrix", {"": lambda csv: partial(run_here, _our_command(csv))}, _our_loss),
    )


WORKLOADS = (
    _workload("23a", "569 x 30", _breast_cancer),
    _workload("23b", "1M x 50", tables(Recipe(1_000_000, 50))),
)
