"""`fit` on a file that is not read whole."""

import hashlib

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import separatrix as sx
from separatrix.cli.app import app
from separatrix.report.methods import methods
from tests.support.partitioned import as_files, awkward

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
    assert f"random sample of {study.record.sample} rows, and only the final fit" in methods(study.record)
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


ROW = pl.int_range(600)
SPELLED = {
    "spaces and blanks": (ROW % 4).replace_strict({0: " a", 1: "b ", 2: "", 3: "NA"}).alias("k"),
    "numbers as text": (ROW * 37 % 97).cast(str).alias("k"),
    "codes in later rows": pl.when(ROW > 200)
    .then(pl.format("x{}", ROW % 9))
    .otherwise((ROW * 37 % 97).cast(str))
    .alias("k"),
    "a level like a marker, sorted": pl.when(ROW > 200).then(pl.lit("NA")).otherwise(pl.lit("EU")).alias("k"),
    "a unit": pl.format("{} kg", ROW * 37 % 97).alias("k"),
    "a name with spaces": (ROW % 7).alias(" k "),
    "ambiguous dates": pl.format("{}/{}/2020", ROW % 11 + 1, ROW % 12 + 1).alias("k"),
    "a code for missing": pl.when(ROW % 9 == 0).then(-99).otherwise(ROW % 7).alias("k"),
}


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("case", SPELLED)
def test_a_large_file_is_read_by_the_rules_of_a_small_one(case, form, tmp_path, shrink):
    frame = awkward("categories").select("a", "y", SPELLED[case])
    getattr(frame, f"write_{form}")(path := tmp_path / f"t.{form}")
    options = {"validate": False, "na": ["-99"] * (case == "a code for missing")}
    whole = sx.fit(path, "y", **options).model
    shrink()
    parts = sx.fit(path, "y", **options).model
    assert parts.terms == whole.terms
    np.testing.assert_allclose(parts.score.coef, whole.score.coef, rtol=1e-8)


@pytest.mark.parametrize(("form", "large"), [("parquet", True), ("parquet", False), ("csv", True), ("csv", False)])
def test_the_commands_take_a_folder_or_a_glob(form, large, tmp_path, shrink, monkeypatch):
    frame = awkward("categories").drop("flag")
    getattr(frame, f"write_{form}")(one := tmp_path / f"one.{form}")
    (folder := tmp_path / "visits").mkdir()
    as_files(frame, folder, form)
    monkeypatch.chdir(tmp_path)
    expected = sx.fit(one, "y", validate=False).model.predict_proba(frame)
    if large:
        shrink()
    glob = f"visits/*.{form}"
    assert CliRunner().invoke(app, ["fit", glob, "--target", "y", "--no-validate"]).exit_code == 0
    printed = CliRunner().invoke(app, ["predict", "visits-separatrix", "visits"]).stdout_bytes
    np.testing.assert_allclose(pl.read_csv(printed)[:, -2:], expected, rtol=0, atol=1e-8)
    found = sx.evaluate("visits-separatrix", glob)
    assert (found.record.rows, found.record.sample) == (600, 300 if large else None)
    content = b"".join(file.read_bytes() for file in sorted(folder.iterdir()))
    assert hashlib.sha256(content).hexdigest() in str(found.results["provenance"])
    assert ("sampled_study" in {f.kind for f in sx.fit(folder, "y", validate=False).findings}) == large
    with pytest.raises(sx.DataError, match="no file"):
        sx.fit("visits/*.tsv", "y")


def test_files_may_code_a_category_differently(tmp_path, small_parts):
    frame = awkward("categories").select("a", "kind", "y")
    levels = frame["kind"].unique().sort(descending=True)
    frame[:300].cast({"kind": pl.Categorical}).write_parquet(tmp_path / "0.parquet")
    frame[300:].cast({"kind": pl.Enum(levels)}).write_parquet(tmp_path / "1.parquet")
    found, expected = (sx.fit(data, "y", validate=False).model for data in (tmp_path, frame))
    np.testing.assert_allclose(found.predict_proba(frame), expected.predict_proba(frame), rtol=0, atol=1e-8)


def long_table(count=3_000):
    return pl.concat([awkward("plain", seed) for seed in range(count // 600)]).with_columns(row=pl.int_range(count))


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_is_made_up_in_the_sample(seed, tmp_path, small_parts):
    frame = long_table().with_columns(y=(pl.col("row") % 120 == 7).cast(int)).drop("row")
    frame.write_parquet(tmp_path / "t.parquet")
    study = sx.fit(tmp_path / "t.parquet", "y", model="logistic", seed=seed, folds=3, repeats=1)
    assert study.record.class_counts == [2_975, 25]
    assert 310 < study.record.sample <= 320
    assert [f.classes for f in study.findings if f.kind == "sampled_study"] == [("1",)]
    assert "overstates their share" in methods(study.record)
    expected = sx.LogisticRegression().fit(frame.drop("y"), frame["y"]).predict_proba(frame)
    np.testing.assert_allclose(study.model.predict_proba(frame), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("options", [{"weights": "w"}, {"missing": "drop"}])
def test_a_label_of_unusable_rows_alone_is_no_class(options, tmp_path, shrink):
    usable = pl.col("row") % 50 != 3
    frame = long_table().with_columns(
        y=pl.when(usable).then("y").otherwise(2), w=usable * 2, a=pl.when(usable).then("a")
    )
    frame.select("a", "c", "y", *["w"] * ("weights" in options)).write_parquet(path := tmp_path / "t.parquet")
    whole = sx.fit(path, "y", validate=False, **options)
    shrink()
    parts = sx.fit(path, "y", validate=False, **options)
    assert parts.record.class_counts == whole.record.class_counts
    assert [f for f in parts.findings if f.kind in SAME] == [f for f in whole.findings if f.kind in SAME]
    np.testing.assert_allclose(parts.model.score.coef, whole.model.score.coef, rtol=1e-8)


@pytest.mark.parametrize(("column", "value"), [("a", np.inf), ("w", -1.0)])
def test_an_error_in_the_sample_names_the_row_of_the_table(column, value, tmp_path, small_parts):
    spoiled = pl.when(pl.col("row") >= 2_500).then(value).otherwise(column).alias(column)
    long_table().with_columns(w=1.0).with_columns(spoiled).drop("row").write_parquet(tmp_path / "t.parquet")
    with pytest.raises(sx.DataError, match=r"row 2,5\d\d"):
        sx.fit(tmp_path / "t.parquet", "y", weights="w")
