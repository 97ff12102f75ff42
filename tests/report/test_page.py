import errno
import hashlib
import html
import json
import re
import shlex

import matplotlib
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from jinja2.bccache import Bucket

import separatrix as sx
from separatrix.cli.app import app
from separatrix.report import formats
from separatrix.report.page import _environment, render
from separatrix.report.prose import first_sentence
from tests.report.tables import ward

QUICK = {"folds": 2, "repeats": 1}


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def words(page, section):
    inside = re.search(f'<section id="{section}">(.*?)</section>', page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inside)).split())


@pytest.fixture(scope="module")
def study():
    return sx.fit(ward(), "outcome", model=["logistic", "lda"], by="site", **QUICK)


def test_the_page_is_drawn_from_the_saved_results_alone(study, tmp_path):
    assert [path.name for path in study.save(tmp_path)] == ["model.json", "results.json", "report.html"]
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        again = render(json.loads((tmp_path / "results.json").read_text()))
        assert matplotlib.rcParams["axes.facecolor"] == "black"
    assert again == (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_sections_stand_in_order_and_each_figure_has_its_sentence(study):
    page = study.report
    order = "verdict data candidates discrimination calibration thresholds explanation geometry subgroups model methods"
    assert sections(page) == order.split()
    assert len(re.findall("<figcaption>[A-Z]", page)) == page.count("<figure") >= 11
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:url\(|href=")#([^")]*)', page)) <= set(ids)
    assert f"{study.record.performance['auc'].estimate:.3f}" in words(page, "verdict")


def test_no_skill_is_the_classes_shares(study):
    ill = (ward()["outcome"] == "ill").mean()
    loss = -ill * np.log(ill) - (1 - ill) * np.log(1 - ill)
    assert study.results["baseline"] == pytest.approx({"log_loss": loss, "auc": 0.5, "error": ill})


def test_each_column_is_summarised_by_class(study):
    ill = ward().filter(outcome="ill")
    _, age, site, _ = study.results["data"]["columns"]
    assert (age["means"][0], age["deviations"][0]) == pytest.approx((ill["age"].mean(), ill["age"].std()))
    assert age["missing"] == ward()["age"].null_count()
    assert site["levels"]["west"][0] == pytest.approx((ill["site"] == "west").mean())
    assert study.results["data"]["set_aside"] == {"patient_id": "identifier"}


def test_odds_ratios_are_of_the_plain_fit_to_complete_rows_without_a_mostly_missing_column():
    import statsmodels.api as sm

    frame = ward().with_columns(lab=pl.when(pl.int_range(300) % 3 == 0).then(pl.col("dose").sin()))
    study = sx.fit(frame, "outcome", model="ridge", **QUICK)
    odds, whole = study.results["explanation"]["odds"], frame.drop("lab").drop_nulls()
    X = np.column_stack(
        [whole["dose"], whole["age"], whole["site"] == "north", whole["site"] == "west", whole["smoker"]]
    )
    expected = sm.Logit((whole["outcome"] == "ill").to_numpy(), sm.add_constant(X)).fit(disp=0)
    np.testing.assert_allclose([row["estimate"] for row in odds["coefficients"]], expected.params, rtol=1e-6)
    np.testing.assert_allclose([row["std_error"] for row in odds["coefficients"]], expected.bse, rtol=1e-6)
    assert f"on {len(whole)} complete rows, leaving out “lab”" in words(study.report, "explanation")


def test_separation_that_a_penalty_hides_is_still_a_finding():
    frame = ward().with_columns(marker=(pl.col("outcome") == "ill") & (pl.int_range(300) % 4 == 0))
    study = sx.fit(frame, "outcome", model="ridge", **QUICK)
    assert [f.columns for f in study.findings if f.kind == "separation"] == [("marker",)]
    assert "Firth's bias-reduced logistic regression" in words(study.report, "explanation")


def test_a_quadratic_winner_brings_the_best_linear_candidate_and_canonical_tables():
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    frame = pl.DataFrame({"a": rng.normal(y, 4.0**y), "b": rng.normal(0, 4.0**y), "y": y})
    study = sx.fit(frame, "y", model=["logistic", "lda", "qda"], **QUICK)
    losses = {c["name"]: c["metrics"]["log_loss"]["estimate"] for c in study.results["candidates"]}
    assert study.results["chosen"] == "qda"
    assert f"--model {min(['logistic', 'lda'], key=losses.get)}" in words(study.report, "verdict")
    assert "Structure matrix" in words(study.report, "explanation")
    assert not {"thresholds", "subgroups", "drift"} & set(sections(study.report))


def test_subgroups_follow_their_rows_past_those_that_were_dropped():
    frame = ward(400).with_columns(pl.when(pl.int_range(400) % 7 > 0).then("outcome"))
    frame = frame.with_columns(wing=pl.col("outcome").replace({"ill": "up", "well": "down"}))
    found = sx.fit(frame, "outcome", model="lda", ignore="wing", by="wing", report=False, **QUICK).results["subgroups"]
    rows = {group["level"]: (group["rows"], group["metrics"]["observed"]["estimate"]) for group in found["groups"]}
    assert rows == {"up": ((frame["wing"] == "up").sum(), 1.0), "down": ((frame["wing"] == "down").sum(), 0.0)}


def test_the_decision_curve_is_at_the_stated_prevalence():
    test = ward(seed=1)
    study = sx.fit(ward(), "outcome", model="lda", prevalence=0.05, test=test, **QUICK)
    curve, flagged = study.record.judgement.benefit, study.model.predict_proba(test)[:, 0] >= 0.1
    ill = (test["outcome"] == "ill").to_numpy()
    expected = 0.05 * flagged[ill].mean() - 0.95 * flagged[~ill].mean() / 9
    assert curve.model[curve.thresholds.index(0.1)].estimate == pytest.approx(expected)


def test_neither_file_holds_an_identifier_a_row_or_a_set_aside_cell(tmp_path):
    rng = np.random.default_rng(1)
    frame = ward(classes=3).with_columns(
        ticket=pl.Series([f"SECRET{n}" if n % 2 else str(700_000 + n) for n in range(300)]),
        note=pl.Series([f"SECRET remark on how patient number {n} slept that night" for n in range(300)]),
        doctor=pl.Series([f"SECRET Dr {n}" if n < 4 else rng.choice(["locum", "staff"]) for n in range(300)]),
        outcome=pl.when(pl.int_range(300) == 9).then(pl.lit("alone")).otherwise("outcome"),
    )
    path = tmp_path / "SECRET folder" / "ward.csv"
    path.parent.mkdir()
    path.write_text("SECRET export for Dr Who\n\n" + frame.write_csv())
    study = sx.fit(path, "outcome", model="naive-bayes", by="patient_id", **QUICK)
    assert sum("SECRET" in finding.message for finding in study.findings) >= 2
    assert "no_subgroups" in [finding.kind for finding in study.findings]
    for written in study.save(tmp_path)[1:]:
        assert re.findall(rf"SECRET|P0x\d|{re.escape(repr(frame['dose'][9])[:9])}", written.read_text()) == []


@pytest.mark.parametrize("options", [{"report": False, **QUICK}, {"validate": False}])
def test_a_run_without_a_report_leaves_no_earlier_one(study, tmp_path, options):
    study.save(tmp_path)
    later = sx.fit(ward(seed=1), "outcome", model="lda", **options)
    later.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.json", "results.json"]
    assert later._repr_html_() is None


def test_the_command_on_the_page_repeats_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ward().write_csv("my ward.csv")
    options = {"reference": {"site": "west"}, "interaction": [("dose", "smoker")], "split": (0.7, 0.3), "seed": 4}
    record = sx.fit("my ward.csv", "outcome", model="lda", **options, **QUICK).results["provenance"]
    assert CliRunner().invoke(app, shlex.split(record["command"])[1:]).exit_code == 0
    for name, path in (("sha256", "my ward.csv"), ("model_sha256", "my ward-separatrix/model.json")):
        assert record[name] == hashlib.sha256((tmp_path / path).read_bytes()).hexdigest()


def test_a_large_table_is_sampled_and_its_page_stays_small(study):
    large = sx.fit(ward(60_000).drop("patient_id"), "outcome", model=["logistic", "lda"], by="site")
    assert len(large.report) < 1.5 * len(study.report) < 500_000
    assert "seeded sample of 20,000 rows" in words(large.report, "explanation")
    assert "held out" in words(large.report, "discrimination")


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda f: f.select("dose", "outcome"), {"model": "logistic", "sensitivity": 0.9}),
        (lambda f: f.select("site", "smoker", "outcome"), {"model": "lda", "by": "smoker"}),
        (lambda f: f.with_columns(dose=1.0, age=2.0).drop("site", "smoker"), {"model": "logistic"}),
        (lambda f: f.head(12), {"model": "ridge", "by": "age"}),
        (lambda f: f.with_columns(w=pl.col("dose").abs() + 0.1), {"model": "lda", "weights": "w", "by": "age"}),
        (lambda f: f.with_columns(g=pl.int_range(300) // 150), {"model": ["lda", "logistic"], "groups": "g"}),
        (lambda f: f.with_columns(t=pl.int_range(300)), {"model": "lda", "time": "t", "missing": "drop"}),
        (lambda f: f.with_columns(outcome=pl.int_range(300) % 25), {"model": "lda"}),
        (lambda f: f.with_columns(pl.col("dose") * 1e-12, pl.col("age") + 1e12), {"model": "qda"}),
        (lambda f: f.head(30).hstack(pl.DataFrame(np.random.default_rng(0).random((30, 400)))), {"model": "lda"}),
        (lambda f: f, {"model": ["least-squares", "lda"], "by": "site"}),
    ],
)
def test_awkward_tables_get_a_page_with_no_holes(change, options):
    study = sx.fit(change(ward()), "outcome", **QUICK, **options)
    page = render(study.results)
    assert {"verdict", "data", "discrimination", "explanation", "model", "methods"} <= set(sections(page))
    assert [s for s in sections(page) if re.search(r"\b(nan|None|inf)\b", words(page, s))] == []


def test_numbers_and_sentences_are_spelled_truthfully():
    assert [formats.percent(p) for p in (0.0, 1e-5, 0.5, 0.99999, 1.0)] == ["0%", "<0.1%", "50.0%", ">99.9%", "100%"]
    assert [formats.number(x) for x in (0.012345, 99.97, 1234.5)] == ["0.0123", "100", "1,234"]
    assert formats.ratio(1.0014) == "1.001"
    assert first_sentence("The row's 'St. Ives' is odd. Mend it.") == "The row's 'St. Ives' is odd."


def test_a_full_disk_under_the_compiled_templates_does_not_cost_the_page(study, monkeypatch, tmp_path):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    expected = render(study.results)
    _environment().cache.clear()
    monkeypatch.setattr(_environment().bytecode_cache, "directory", str(tmp_path))
    monkeypatch.setattr(Bucket, "write_bytecode", full)
    assert render(study.results) == expected
    assert not list(tmp_path.iterdir())
