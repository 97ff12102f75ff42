import gzip
import os

import numpy as np
import polars as pl
import pytest

import separatrix as sx
from separatrix.sources import chunks, stored
from separatrix.tables import summary
from separatrix.tables.read import Reading
from tests.support.partitioned import as_files, awkward, columns_of


def counting(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given) or real(*given, **named))
    return calls


def assert_same(scan, frame):
    X, y, _ = columns_of(frame)
    fitted, expected = sx.LDA().fit(scan), sx.LDA().fit(X, y)
    assert fitted.terms_ == expected.terms_
    np.testing.assert_allclose(fitted.predict_proba(scan), expected.predict_proba(X), rtol=0, atol=1e-8)
    assert fitted.predict(scan).tolist() == expected.predict(X).tolist()


@pytest.mark.parametrize("form", ["parquet", "csv", "gzip", "european"])
def test_one_file_is_read_in_parts(form, tmp_path, small_parts):
    frame = awkward("missing").drop("flag").with_columns(pl.col("kind").replace("k01", 'two\nlines, "quoted" é'))
    path, options = tmp_path / "t", {}
    if form == "european":
        path.write_bytes(("A title\n" + frame.write_csv(separator=";", decimal_comma=True)).encode("utf-16"))
        options = {"encoding": "utf-16"}
    elif form == "gzip":
        path.write_bytes(gzip.compress(frame.write_csv().encode()))
    else:
        getattr(frame, f"write_{form}")(path)
    scan = sx.scan(path, "y", **options)
    assert len(scan) > 4
    assert_same(scan, frame)


def test_codes_and_markers_that_show_only_at_the_end_apply_to_all_rows(tmp_path, small_parts):
    row, frame = pl.int_range(600), awkward("categories").drop("flag")
    frame = frame.with_columns(
        code=pl.when(row > 590).then(pl.lit("007")).otherwise((row % 3).cast(str)),
        kind=pl.when(row >= 10).then("kind"),
        a=pl.when(row < 595).then("a"),
    )
    frame.write_csv(tmp_path / "t.csv", null_value="NA")
    assert_same(sx.scan(tmp_path / "t.csv", "y"), frame)


def test_a_glob_with_chosen_columns_and_an_offset(tmp_path):
    frame = awkward("categories")
    scan = sx.scan(as_files(frame, tmp_path, "parquet") / "*.parquet", "y", ignore=["flag", "b"], offset="c")
    fitted = sx.LogisticRegression().fit(scan)
    expected = sx.LogisticRegression().fit(frame["a", "kind"], frame["y"], offset=frame["c"])
    np.testing.assert_allclose(fitted.predict_proba(scan), expected.predict_proba(frame, frame["c"]), atol=1e-8)
    with pytest.raises(sx.DataError, match="Only LogisticRegression takes an offset"):
        sx.LDA().fit(scan)


def test_knots_of_a_very_long_column_come_from_a_sketch(tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "_MOST_KEPT", 4_000)
    monkeypatch.setattr(summary, "_LEAST_KEPT", 4_000)
    frame = awkward("long").sort("a")
    fitted = sx.LDA(terms=sx.Terms(splines=["a"])).fit(sx.scan(as_files(frame, tmp_path, "parquet"), "y"))
    ranks = frame["a"].to_numpy().searchsorted(fitted.model_.schema["a"].knots) / frame.height
    np.testing.assert_allclose(ranks, [0.05, 0.35, 0.65, 0.95], rtol=0, atol=3 / 4_000)  # it is thinned three times


def test_passes_are_few_and_text_is_parsed_once(tmp_path, monkeypatch):
    awkward("long").write_csv(tmp_path / "t.csv")
    parses, reads = counting(monkeypatch, chunks, "read_table"), counting(monkeypatch, stored.Part, "read")
    scan = sx.scan(tmp_path / "t.csv", "y")
    sx.LDA().fit(scan)
    assert len(reads) == 2
    sx.LogisticRegression().fit(scan)
    assert len(reads) <= 2 + 10
    assert len(parses) == 1


def test_temporary_files_are_removed(tmp_path, scratch, small_parts):
    awkward("categories").write_csv(path := tmp_path / "t.csv")
    with sx.scan(path, "y") as scan:
        assert list(scratch.rglob("*.arrow"))
    assert not list(scratch.iterdir())
    with pytest.raises(sx.DataError, match="closed"):
        sx.LDA().fit(scan)
    kept = [make().fit(sx.scan(path, "y")) for make in (sx.LDA, sx.QDA, sx.LogisticRegression)]
    assert kept[0].terms_ == kept[2].terms_
    assert not list(scratch.iterdir())
    path.write_text(path.read_text() + "1,2,3,4,5,6,7,8\n")
    with pytest.raises(sx.DataError, match=r"t\.csv.*has 8 cells"):
        sx.scan(path, "y")
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_file_that_changes_between_passes_gives_no_model(form, tmp_path, monkeypatch):
    frame = awkward("sorted")
    scan, real, path = sx.scan(as_files(frame, tmp_path, form), "y"), sx.LDA._method, tmp_path / f"part-2.{form}"

    def change_then_go_on(self, data):
        getattr(frame[7:50].reverse(), f"write_{form}")(path)
        os.utime(path, ns=(1, 1))
        return real(self, data)

    monkeypatch.setattr(sx.LDA, "_method", change_then_go_on)
    estimator = sx.LDA()
    with pytest.raises(sx.DataError, match=r"part-2.*changed"):
        estimator.fit(scan)
    assert not hasattr(estimator, "model_")


@pytest.mark.parametrize("damage", [lambda b: b[:-40], lambda b: b[:30] + bytes(900) + b[930:], lambda b: b""])
def test_a_damaged_file_is_named(damage, tmp_path):
    path = as_files(awkward("sorted"), tmp_path, "parquet") / "part-4.parquet"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(sx.DataError, match=r"Cannot read .*part-4"):
        sx.LDA().fit(sx.scan(tmp_path, "y"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop("b"), "do not both have 'b'"),
        (lambda f: f.with_columns(b=pl.lit("x")), "'b' holds different types"),
        (lambda f: f.with_columns(y=pl.lit("x")), "'y' holds different types"),
        (lambda f: f.with_columns(b=np.inf), r"part-6.*'b' has an infinite value, inf, in row 1\b"),
    ],
)
def test_a_last_file_unlike_the_others_is_refused(change, message, tmp_path):
    frame = awkward("sorted")
    change(frame.tail(30)).write_parquet(as_files(frame, tmp_path, "parquet") / "part-6.parquet")
    with pytest.raises(sx.DataError, match=message):
        sx.LDA().fit(sx.scan(tmp_path, "y"))


def test_mistakes_in_the_call(tmp_path):
    frame = awkward("sorted")
    folder = as_files(frame, tmp_path, "parquet")
    for call, message in [
        (lambda: sx.scan(tmp_path / "none*.csv", "y"), "no file"),
        (lambda: sx.scan(folder, "Y"), "Did you mean 'y'"),
        (lambda: sx.scan(folder, "y", colour=1), "no option 'colour'"),
        (lambda: sx.LDA().fit(sx.scan(folder)), "no target"),
        (lambda: sx.LDA().fit(sx.scan(folder, "y"), frame["y"]), "holds its own target"),
        (lambda: sx.LDA().partial_fit(sx.scan(folder, "y"), frame["y"]), "rows in memory"),
    ]:
        with pytest.raises(sx.DataError, match=message):
            call()


@pytest.mark.parametrize("label", ["Total", ""])
def test_totals_below_a_long_file_are_left_out(label, tmp_path, small_parts):
    frame = awkward("categories").select("kind", "a", "b", "y")
    (path := tmp_path / "t.csv").write_text(frame.write_csv() + ",".join(map(str, [label, *frame[:, 1:].sum().row(0)])))
    with sx.scan(path, "y") as rows:
        found = sx.LDA().fit(rows)
    assert [f.kind for f in found.findings_] == ["skipped_rows"]
    np.testing.assert_allclose(found.coef_, sx.LDA().fit(frame.drop("y"), frame["y"]).coef_, rtol=1e-8)


def test_the_last_rows_are_never_judged_alone(tmp_path, small_parts):
    """By itself, a last row of 1.234 would be read with a decimal point."""
    for count in range(540, 1_200, 7):
        lines = ["a\ty", *(f"{1_000 + row},5\t{row % 2}" for row in range(count)), *["1.234\t1"] * 8]
        (path := tmp_path / "t.tsv").write_text("\n".join(lines))
        cells = pl.concat([chunk.loaded.frame for chunk in chunks.read_chunks(path, Reading())])["a"]
        assert (len(cells), cells[-1]) == (count + 8, 1_234)


def test_files_in_different_units_are_refused(tmp_path):
    for unit in ("kg", "lb"):
        awkward("plain").with_columns(pl.format("{} " + unit, "b")).write_csv(tmp_path / f"{unit}.csv")
    with pytest.raises(sx.DataError, match="'b' mixes units"):
        sx.scan(tmp_path, "y")
    assert sx.LDA().fit(sx.scan(tmp_path, "y", ignore="b")).n_features_in_ == 2


@pytest.mark.parametrize("levels", [("1.10", "1.1", "z"), ("NA", "EU", "US"), ("TRUE", "other", "x")])
def test_the_model_types_the_text_that_it_predicts(levels, tmp_path, scratch):
    frame = awkward("plain").with_columns(k=pl.Series(levels * 200))
    fitted = sx.LDA().fit(frame.drop("y"), frame["y"])
    new = frame.filter(k=levels[0]).with_columns(pl.when(pl.col("a") < 2).then("a"))
    new.write_csv(tmp_path / "new.csv", null_value="NA")
    with sx.scan(tmp_path / "new.csv") as rows:
        np.testing.assert_allclose(fitted.predict_proba(rows), fitted.predict_proba(new), rtol=0, atol=1e-12)
    assert not list(scratch.iterdir())


def test_rows_that_get_no_prediction_are_reported(tmp_path):
    frame = awkward("plain")
    fitted = sx.LDA().fit(frame.drop("y"), frame["y"])
    (tmp_path / "new.csv").write_text("a,b,c\n1,2,3\n,,\n4,5,6\n")
    with pytest.warns(sx.FindingWarning, match="Left out row 2"):
        assert len(fitted.predict(sx.scan(tmp_path / "new.csv"))) == 2


def test_a_loaded_model_predicts_a_scan(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=90), "code": ["01", "02", "x"] * 30, "y": rng.choice(list("abc"), 90)})
    sx.LDA().fit(frame.drop("y"), frame["y"]).model_.save(tmp_path / "model.json")
    frame = frame.sort("code")
    for number, part in enumerate(frame.iter_slices(30)):
        part.write_csv(tmp_path / f"{number}.csv")
    model = sx.load(tmp_path)
    with sx.scan(tmp_path / "*.csv") as rows:
        assert model.predict(rows).tolist() == model.predict(frame).tolist()
        for method in (model.predict_proba, model.predict_log_proba, model.scores):
            np.testing.assert_allclose(method(rows), method(frame), rtol=1e-12)
