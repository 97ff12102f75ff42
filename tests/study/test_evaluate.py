import json

import numpy as np
import polars as pl
import pytest
from click.exceptions import Exit

import separatrix as sx
from separatrix.cli.evaluate import run_evaluate
from separatrix.study.evaluate import evaluate
from separatrix.tables.read import Reading
from tests.report.tables import ward


@pytest.fixture(scope="module")
def model():
    return sx.fit(ward(2000), "outcome", model="logistic", validate=False, threshold=0.3).model


def shifts(found):
    return {shift["name"]: shift for shift in found.results["drift"]["columns"]}


def kinds(found):
    return {finding.kind: finding for finding in found.findings}


def test_the_figures_are_those_of_the_metrics(model):
    new = ward(seed=1)
    found, y, p = evaluate(model, new, by="site").record, new["outcome"], model.predict_proba(new)
    assert (found.kind, found.basis, found.rows) == ("evaluation", "held out", 300)
    assert float(found.performance["log_loss"]) == pytest.approx(float(sx.metrics.log_loss(y, p)))
    assert float(found.performance["error"]) == pytest.approx(np.mean(model.predict(new) != y.to_numpy()))
    west = (new["site"] == "west").to_numpy()
    (group,) = (group for group in found.subgroups.groups if group.level == "west")
    assert float(group.metrics["auc"]) == pytest.approx(float(sx.metrics.auc(y.filter(west), p[west])))


def test_rows_like_trainings_do_not_drift(model):
    for rows, seed in [(1000, 1), *((25, seed) for seed in range(2, 12))]:
        assert "drift" not in kinds(evaluate(model, ward(rows, seed)))


def test_the_training_rows_are_known_and_their_figures_called_apparent(model):
    found = evaluate(model, ward(2000).reverse())
    assert max(shift["psi"] for shift in shifts(found).values()) < 1e-9
    assert (found.record.basis, "training_rows" in kinds(found)) == ("apparent", True)
    assert "had not seen" not in found.report


def test_psi_follows_its_formula_and_names_what_moved(model):
    old, new = (
        ward(2000),
        ward(1500, seed=1).with_columns(pl.col("dose") + 0.8, site=pl.col("site").replace("east", "west")),
    )
    found = evaluate(model, new)
    edges = [-np.inf, *model.profile.columns[0].edges, np.inf]
    before, after = (np.histogram(frame["dose"], edges)[0] / len(frame) for frame in (old, new))
    np.testing.assert_allclose(before, 0.1)
    assert shifts(found)["dose"]["psi"] == pytest.approx((after - before) @ np.log(after / before))
    assert set(kinds(found)["drift"].columns) == {"dose", "site"}
    assert found.results["drift"]["scores"][0]["verdict"] == "major"
    assert 'id="drift"' in found.report


def test_missing_cells_and_new_levels_are_drift(model):
    new = ward(seed=1).with_columns(pl.when(pl.col("dose") > 0).then("age"), pl.col("site").replace("east", "south"))
    found = shifts(evaluate(model, new))
    assert (found["age"]["verdict"], found["age"]["bin"]) == ("major", "(missing)")
    assert (found["site"]["verdict"], found["dose"]["verdict"]) == ("major", "stable")


def test_a_weight_counts_as_copies(model):
    new = ward(seed=1).drop("patient_id").with_columns(n=pl.int_range(300) % 4)
    weighted = evaluate(model, new, weights="n", allow=["n"])
    copied = evaluate(model, new[np.repeat(range(300), new["n"])])
    for name, figure in copied.results["performance"].items():
        assert weighted.results["performance"][name] == pytest.approx(figure)
    assert shifts(weighted)["dose"]["psi"] == pytest.approx(shifts(copied)["dose"]["psi"])


def test_a_subjects_rows_count_as_one_in_the_intervals(model):
    once, often = (evaluate(model, pl.concat([ward(seed=1)] * n)).record.performance["log_loss"] for n in (1, 9))
    assert often.upper == pytest.approx(once.upper, rel=0.01)


def test_the_profile_survives_the_file_and_holds_no_ones_value(model, tmp_path):
    model.save(tmp_path / "model.json")
    assert sx.load(tmp_path).profile == model.profile
    assert not set(model.profile.columns[0].edges) & set(ward(2000)["dose"])
    saved = json.loads((tmp_path / "model.json").read_text())
    saved["profile"]["columns"].pop()
    (tmp_path / "model.json").write_text(json.dumps(saved))
    with pytest.raises(sx.DataError, match="profile"):
        sx.load(tmp_path)


def test_a_model_without_a_profile_says_so_and_leaves_drift_out():
    old = ward()
    found = evaluate(sx.LDA().fit(old["dose", "site"], old["outcome"]), ward(seed=1).with_columns(y="outcome"))
    assert found.results["drift"] is None
    assert "no_profile" in kinds(found)
    assert 'id="drift"' not in found.report
    assert "drift was not measured" in found.report


def test_rows_of_one_class_get_the_figures_that_exist(model):
    found = evaluate(model, ward(seed=1).filter(outcome="well"))
    assert "auc" not in found.results["performance"]
    assert kinds(found)["small_class"].classes == ("ill",)
    assert "all of one class" in found.report


def test_the_command_writes_both_files_without_identifiers(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    ward(seed=1).write_csv("new.csv", separator=";")
    run_evaluate("model.json", "new.csv", Reading(), None, None, "patient_id", ())
    files = sorted((tmp_path / "new-evaluation").iterdir())
    assert [path.name for path in files] == ["report.html", "results.json"]
    assert not any("P1x" in path.read_text() for path in files)
    assert f"{json.loads(files[1].read_text())['performance']['auc']['estimate']:.3f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "by", "words"),
    [
        (lambda f: f.drop("outcome"), None, "'outcome'"),
        (lambda f: f.drop("dose"), None, "'dose'"),
        (lambda f: f.with_columns(pl.col("outcome").replace("ill", "sick")), None, "'sick'"),
        (lambda f: f, "sight", "Did you mean 'site'?"),
        (lambda f: f.head(0), None, "no rows"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(model, tmp_path, capsys, change, by, words):
    model.save(tmp_path / "model.json")
    change(ward(seed=1)).write_csv(tmp_path / "new.csv")
    with pytest.raises(Exit) as ended:
        run_evaluate(tmp_path, tmp_path / "new.csv", Reading(), tmp_path / "out", None, by, ())
    assert (ended.value.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert words in capsys.readouterr().err


def test_an_evaluation_never_replaces_a_fits_results(tmp_path):
    sx.fit(ward(), "outcome", model="lda", validate=False).save(tmp_path)
    with pytest.raises(sx.DataError, match="another folder"):
        evaluate(tmp_path, ward(seed=1)).save(tmp_path)
