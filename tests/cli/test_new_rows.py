import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import separatrix as sx
from separatrix.cli.app import app
from separatrix.study.evaluate import evaluate


def run(words):
    return CliRunner().invoke(app, words.split(), catch_exceptions=False)


def predicted(words):
    return pl.read_csv(io.StringIO(run(f"predict model.json {words}").stdout), infer_schema=False)


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    dose = rng.normal(size=60).round(2)
    outcome = np.where(2 * dose + rng.logistic(size=60) > 0.5, "ill", "well")
    frame = pl.DataFrame({"dose": dose, "sex": ["female", "male"] * 30, "outcome": outcome})
    sx.LDA().fit(frame["dose", "sex"], frame["outcome"]).model_.save("model.json")
    frame.write_csv("new.csv")
    return frame


def test_reasons_are_the_librarys(frame):
    names = sx.load("model.json").reasons(frame, 2).names.tolist()
    assert {name for row in names for name in row} == {"dose", "sex", None}
    assert predicted("new.csv --reasons 5")[:, 3:].rows() == list(map(tuple, names))
    assert predicted("new.csv").columns == ["predicted", "p_ill", "p_well"]


@pytest.mark.parametrize(("words", "cause"), [("-1", "0 or more"), ("1 --keep reason_1", "Cannot keep 'reason_1'")])
def test_reasons_are_refused(frame, words, cause):
    frame.with_columns(reason_1=1).write_csv("new.csv")
    failed = run(f"predict model.json new.csv --reasons {words}")
    assert failed.exit_code == 2
    assert cause in failed.stderr


def test_kept_columns_keep_their_spelling_while_the_model_reads_its_own(frame):
    Path("typed.csv").write_text("code,dose,sex\n1.0,0.50,MALE\n10,NA,Female\n")
    Path("clean.csv").write_text("dose,sex\n0.5,male\n,female\n")
    written = predicted("typed.csv --keep code --keep dose --keep sex")
    assert written[:, :3].rows() == [("1.0", "0.50", "MALE"), ("10", "NA", "Female")]
    assert written[:, 3:].equals(predicted("clean.csv"))


def test_evaluate_takes_its_options_and_those_for_reading(frame):
    frame = frame.with_columns(n=pl.Series([1, 2, 3] * 20))
    frame.write_csv("new.csv", separator="~")
    assert run("evaluate model.json new.csv --out seen --weights n --by sex --separator ~").exit_code == 0
    found = json.loads(Path("seen/results.json").read_text())
    expected = evaluate("model.json", frame, weights="n", by="sex").results
    assert found["subgroups"] is not None
    assert (found["performance"], found["subgroups"]) == (expected["performance"], expected["subgroups"])


@pytest.mark.parametrize("positive", ["ill", "well"])
def test_evaluate_prints_the_mean_risk_of_the_event(frame, positive):
    model = sx.fit(frame, target="outcome", model=["lda"], positive=positive, validate=False).model
    model.save("model.json")
    (new := frame.head(40)).write_csv("new.csv")
    risk, share = model.predict_proba(new)[:, model.positive].mean(), (new["outcome"] == positive).mean()
    printed = " ".join(run("evaluate model.json new.csv").stdout.split())
    assert printed.count("The mean risk") == 1
    assert f"The mean risk is {risk:.1%}, and the share of events {share:.1%}" in printed
