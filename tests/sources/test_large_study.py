"""`fit` on a file that is not read whole."""

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import separatrix as sx
from separatrix.cli.app import app
from tests.support.partitioned import awkward

SAME = ("few_events", "skipped_rows", "missing_values")  # findings whose counts are of all the rows


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_the_model_and_the_counts_are_those_of_all_rows(form, tmp_path, shrink, scratch):
    spelling = pl.when(pl.int_range(600) == 598).then(pl.lit("YES")).otherwise("y")
    frame = awkward("missing").with_columns(pl.col("y").replace_strict({0: "no", 1: "yes"})).with_columns(y=spelling)
    getattr(frame, f"write_{form}")(path := tmp_path / f"t.{form}")
    options = {"model": "logistic", "prevalence": 0.1, "folds": 3, "repeats": 1}
    whole = sx.fit(path, "y", report=False, **options)
    shrink()
    study = sx.fit(path, "y", **options)
    np.testing.assert_allclose(study.model.predict_proba(frame), whole.model.predict_proba(frame), rtol=0, atol=1e-8)
    assert (study.record.rows, study.record.class_counts) == (whole.record.rows, whole.record.class_counts)
    assert (study.record.data.rows_given, study.record.data.missing_cells) == (600, whole.record.data.missing_cells)
    assert [f for f in study.findings if f.kind in SAME] == [f for f in whole.findings if f.kind in SAME]
    assert study.record.explanation.odds.basis.rows < 300
    assert "seeded sample of 300" in study.report
    assert str(tmp_path) not in study.report
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("model", ["ridge", "lasso", "splines", "qda"])
def test_tuned_candidates_and_a_class_in_the_last_rows(model, tmp_path, small_parts):
    frame = pl.concat([awkward("categories", seed) for seed in range(5)])
    frame = frame.with_columns(y=pl.when(pl.int_range(3000) >= 2996).then(2).otherwise("y"))
    frame.write_parquet(tmp_path / "t.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("separatrix.sources.chunks.PARTITION_CELLS", 9_000)
        study = sx.fit(tmp_path / "t.parquet", "y", model=model, validate=False)
    assert study.record.class_counts == np.bincount(frame["y"]).tolist()
    assert (study.model.predict(frame) == frame["y"].to_numpy()).mean() > 0.65


def test_on_a_cluster(tmp_path, cluster, small_parts):
    frame = awkward("categories")
    frame.write_parquet(tmp_path / "t.parquet")
    frame.write_csv(tmp_path / "t.csv")
    options = ["--target", "y", "--no-validate", "--out", tmp_path / "out", "--scheduler", cluster.scheduler_address]
    assert CliRunner().invoke(app, [*map(str, ["fit", tmp_path / "t.parquet", *options])]).exit_code == 0
    assert any("separatrix_block" in str(entry[0]) for entry in cluster.scheduler.transition_log)
    expected = sx.LogisticRegression().fit(frame.drop("y"), frame["y"]).predict_proba(frame)
    np.testing.assert_allclose(sx.load(tmp_path / "out").predict_proba(frame), expected, rtol=0, atol=1e-8)
    assert "needs a Parquet" in CliRunner().invoke(app, [*map(str, ["fit", tmp_path / "t.csv", *options])]).stderr
