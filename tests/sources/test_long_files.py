"""`predict` and `evaluate` give in parts what they give on the whole file."""

import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import separatrix as sx
from separatrix.cli.app import app
from separatrix.report.methods import methods
from separatrix.study import long_evaluation
from separatrix.study.evaluate import evaluate
from tests.support.partitioned import as_files, awkward


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture(params=["csv", "parquet"])
def files(request, tmp_path):
    frame = awkward("missing").with_columns(w=pl.int_range(600) % 3, note=pl.format("=n{}", pl.int_range(600)))
    frame = frame.with_columns(pl.col("flag").cast(int))
    sx.fit(frame[:500], "y", ignore=["w", "note"], validate=False).save(tmp_path / "model")
    getattr(frame, f"write_{request.param}")(path := tmp_path / f"t.{request.param}")
    return tmp_path / "model", path


def test_predict(files, tmp_path, shrink, scratch):
    words = ("predict", *files, "--keep", "note", "--reasons", 1)
    run(*words, "--out", tmp_path / "whole.parquet")
    whole = run(*words)
    shrink()
    parts = run(*words)
    assert_frame_equal(*(pl.read_csv(done.stdout_bytes) for done in (parts, whole)), abs_tol=1e-12, rel_tol=0)
    assert "'early'" in parts.stderr
    assert "counting" in parts.stderr
    for form in ("parquet", "csv", "xlsx"):
        assert run(*words, "--out", tmp_path / f"parts.{form}").exit_code == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "parts.parquet"), pl.read_parquet(tmp_path / "whole.parquet"))
    assert (tmp_path / "parts.csv").read_bytes() == parts.stdout_bytes
    assert not list(scratch.iterdir())


def test_a_late_error_leaves_no_predictions(files, tmp_path, small_parts, scratch):
    frame = awkward("missing")
    frame[590, "c"] = float("inf")
    frame.write_parquet(tmp_path / "bad.parquet")
    for more in ((), ("--out", tmp_path / "p.csv")):
        done = run("predict", files[0], tmp_path / "bad.parquet", *more)
        assert (done.exit_code != 0, done.stdout, "infinite" in done.stderr) == (True, "", True)
    assert not (tmp_path / "p.csv").exists()
    assert not list(scratch.iterdir())


def test_evaluate(files, shrink):
    whole = evaluate(*files, weights="w", by="kind").results
    shrink()
    found = evaluate(*files, weights="w", by="kind")
    parts = found.results
    assert {"sampled_study", "unseen_level"} <= {finding.kind for finding in found.findings}
    assert (parts["rows"], parts["class_counts"]) == (whole["rows"], whole["class_counts"])
    for name in ("rows_given", "missing_cells", "set_aside"):
        assert parts["data"][name] == whole["data"][name]
    for name, figure in whole["performance"].items():
        assert parts["performance"][name] == pytest.approx(figure)
    assert "seeded sample of 300" in found.report


def test_past_some_rows_evaluate_measures_a_sample_and_counts_them_all(files, shrink, monkeypatch):
    whole = evaluate(*files, weights="w")
    shrink()
    monkeypatch.setattr(long_evaluation, "MOST_SCORES", 800)
    monkeypatch.setattr(long_evaluation, "_LEAST_ROWS", 1)
    found = evaluate(*files, weights="w")
    assert (found.record.rows, found.record.class_counts) == (whole.record.rows, whole.record.class_counts)
    assert [f for f in found.findings if f.kind == "skipped_rows"] == [
        f for f in whole.findings if f.kind == "skipped_rows"
    ]
    assert 200 < found.record.judgement.rows < 300  # a third of the 400 weigh nothing
    assert f"sample of {found.record.judgement.rows} of them" in methods(found.record)
    exact, estimate = (each.record.performance["log_loss"] for each in (whole, found))
    assert estimate.lower < exact.estimate < estimate.upper
    assert estimate.upper - estimate.lower > exact.upper - exact.lower


@pytest.mark.parametrize("way", ["whole", "long", "test table"])
def test_sampling_weights_do_not_narrow_the_intervals_on_new_rows(way, tmp_path, shrink):
    frame = awkward("categories").select("a", "b", "y", w=pl.lit(100))
    frame[300:].write_parquet(path := tmp_path / "new.parquet")
    model = sx.fit(frame[:300], "y", weights="w", validate=False).model

    def width(**options):
        if way == "test table":
            record = sx.fit(frame[:300], "y", model="logistic", test=path, folds=2, report=False, **options).record
        else:
            record = evaluate(model, path, **options).record
        return record.performance["log_loss"].upper - record.performance["log_loss"].lower

    if way == "long":
        shrink()
    plain = width(ignore=["w"]) if way == "test table" else width()
    assert np.allclose([width(weights="w"), 10 * width(weights="w", allow=["w"])], plain, rtol=0.05)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupted_fit_leaves_no_files(name, tmp_path, scratch):
    stop = signal.Signals[name]
    (folder := tmp_path / "visits").mkdir()
    as_files(awkward("categories"), folder, "csv")
    stopping = (
        "import signal, polars; from separatrix.cli import main; write = polars.DataFrame.write_ipc; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); signal.signal(signal.SIGHUP, signal.SIG_DFL); "
        f"polars.DataFrame.write_ipc = lambda *a, **k: (write(*a, **k), signal.raise_signal({stop:d})); main()"
    )
    words = [sys.executable, "-c", stopping, "fit", folder, "--target", "y", "--out", tmp_path / "out"]
    done = subprocess.run(words, env={**os.environ, "TMPDIR": str(scratch)}, capture_output=True, check=False)
    assert (done.returncode, b"Traceback" in done.stderr) == (128 + stop, False)
    assert not list(scratch.iterdir())
    assert not (tmp_path / "out").exists()
