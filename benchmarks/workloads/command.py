"""Row 13: from a CSV file to `model.json`, timing the whole process."""

import json
import runpy
import subprocess
import sys
import sysconfig
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import partial
from io import StringIO
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from benchmarks.checks import contrasts, log_loss_check
from benchmarks.data import Floats, Recipe, Table, tables
from benchmarks.workload import Call, Contestant, Variant, Workload, ladder
from benchmarks.workloads.logistic import GRADIENT_TOLERANCES

DECIMALS = 6
SCRIPT = Path(__file__).parent.parent / "pandas_script.py"


@dataclass(frozen=True, slots=True, eq=False)
class Csv:
    table: Table  # the numbers in the file
    file: Path

    @property
    def our_model(self) -> Path:
        return self.file.parent / "out" / "model.json"

    @property
    def peer_model(self) -> Path:
        return self.file.parent / "peer.json"


def _written(variant: Variant) -> Csv:
    import polars as pl

    table = tables(Recipe(1_000_000, 50))(variant)
    table = replace(table, X=table.X.round(DECIMALS))
    frame = pl.from_numpy(table.X, schema=table.names, orient="row").with_columns(y=table.labels())
    if table.weights is not None:
        frame = frame.with_columns(w=table.weights.astype(int))
    csv = Csv(table, variant.folder / "data.csv")
    frame.write_csv(csv.file, float_precision=DECIMALS)
    return csv


def run_process(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"Exit status {done.returncode}: {done.stderr}")


def _our_command(csv: Csv) -> list[str]:
    program = Path(sysconfig.get_path("scripts")) / "separatrix"
    options = ["--target", "y", "--model", "logistic", "--no-validate", "--no-report"]
    weights = [] if csv.table.weights is None else ["--weights", "w"]
    return [str(program), "fit", str(csv.file), *options, *weights, "--out", str(csv.our_model.parent)]


def run_here(command: list[str]) -> None:
    """Run a Python program in this process, where the profiler can see it."""
    sys.argv = command
    with suppress(SystemExit), redirect_stdout(StringIO()):
        runpy.run_path(command[0], run_name="__main__")


def _our_coefficients(csv: Csv, _: None) -> Floats:
    """Read the saved model's log-odds at the origin and at each unit vector."""
    import polars as pl

    p = len(csv.table.names)
    points = pl.from_numpy(np.eye(p + 1, p, k=-1), schema=csv.table.names, orient="row")
    proba = np.asarray(resolve_name("separatrix:load")(csv.our_model).predict_proba(points))
    log_odds = np.log(proba[:, 1] / proba[:, 0])
    return contrasts(log_odds[:1], [log_odds[1:] - log_odds[0]])


def _script(engine: str, solver: str, tol: float, csv: Csv) -> Call:
    arguments = (SCRIPT, csv.file, csv.peer_model, engine, solver, tol)
    return partial(run_process, [sys.executable, "-P", *map(str, arguments)])


def _peers(_: Csv) -> list[Contestant[Csv]]:
    return [
        Contestant(
            f"pandas {engine} + {solver}",
            ladder(partial(_script, engine, solver), GRADIENT_TOLERANCES[1:]),
            lambda csv, _: contrasts(**json.loads(csv.peer_model.read_text())),
            "pandas",
        )
        for engine in ("pyarrow", "c")
        for solver in ("newton-cholesky", "lbfgs")
    ]


WORKLOADS = (
    Workload(
        key="13",
        title="CSV of 1M x 50 to model.json, whole process",
        goal=3,
        data=_written,
        ours=Contestant("separatrix", {"": lambda csv: partial(run_process, _our_command(csv))}, _our_coefficients),
        peers=_peers,
        check=lambda csv: log_loss_check(csv.table),
        skips=frozenset({"float32", "column-major", "pandas", "polars"}),
        profiled=Contestant("separatrix", {"": lambda csv: partial(run_here, _our_command(csv))}, _our_coefficients),
    ),
)
