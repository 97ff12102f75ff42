"""Each sentence and label says what the figures bear out, and no more."""

import hashlib

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

import separatrix as sx
from separatrix.metrics.benefit import decision_curve
from separatrix.metrics.estimate import Estimate
from separatrix.metrics.learning import LearningCurve
from separatrix.report import formats, prose
from separatrix.report.record import Learning
from separatrix.study.evaluate import evaluate
from tests.report.tables import ward
from tests.report.test_page import QUICK, words


def noise(rows, seed, intercept=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return pl.DataFrame(x, schema=list("abc")).with_columns(y=1 * (rng.logistic(size=rows) < intercept + 1.5 * x[:, 0]))


@pytest.fixture(scope="module")
def rare():
    return sx.fit(noise(600, 0, -3.0), "y", model="logistic", **QUICK)


@pytest.mark.parametrize(
    ("auc", "loss", "said"),
    [
        ((0.8, 0.7, 0.9), (2.0, 1.5, 2.5), "better than chance, but its log loss is clearly worse"),
        ((0.8, 0.7, 0.9), (0.6, 0.5, 0.7), "not clearly better"),
        ((0.3, 0.2, 0.4), (2.0, 1.5, 2.5), "worse than chance"),
        ((0.5, 0.4, 0.6), (2.0, 1.5, 2.5), "worse than guessing"),
    ],
)
def test_the_verdict_says_when_a_model_is_worse_than_a_guess(rare, auc, loss, said):
    figures = {"auc": Estimate(*auc), "log_loss": Estimate(*loss)}
    assert said in prose.on_skill(replace(rare.record, performance=figures, baseline={"log_loss": 0.6}))


def test_the_verdict_says_when_most_events_are_missed(rare):
    caught = rare.record.judgement.assessment.metrics["sensitivity"].estimate
    assert f"catches only {caught:.1%} of the events" in words(rare.report, "verdict")


@pytest.mark.parametrize(
    ("losses", "width", "said"),
    [
        ([0.9, 0.6, 0.4], 0.05, "would probably help"),
        ([0.9, 0.44, 0.4], 0.15, "too few"),
        ([0.4, 0.9, 0.4], 0.05, "too few"),
        ([0.5, 0.401, 0.4], 0.05, "add little"),
    ],
)
def test_more_rows_are_said_to_help_only_beyond_noise(losses, width, said):
    curve = LearningCurve([25, 50, 100], losses, [Estimate(x, x - width, x + width) for x in losses], "log_loss")
    assert said in prose.on_learning(Learning(150, 3, curve))


def test_a_benefit_within_chance_is_not_called_clear():
    event, p = np.array([True, False, True, False]), np.array([0.7, 0.6, 0.5, 0.2])
    assert "nowhere clear" in prose.on_benefit(decision_curve(event, p, None, None))
    assert "is clear of both at" in prose.on_benefit(decision_curve(event.repeat(500), p.repeat(500), None, None))


def test_rows_of_one_class_have_no_baseline_and_no_predictive_value(rare):
    found = evaluate(rare, noise(200, 1, -3.0).filter(pl.col("y") == 0))
    assert found.results["baseline"] == {}
    assert "all of one class" in words(found.report, "verdict")
    assert "No skill" not in words(found.report, "verdict")
    assert "predictive value" not in words(found.report, "discrimination")


def test_unequal_fractional_weights_make_no_drift():
    def weighted(seed):
        return noise(200, seed).with_columns(w=0.37 * np.where(np.arange(200) % 10, 1.0, 40.0))

    study = sx.fit(weighted(0), "y", model="logistic", weights="w", report=False, **QUICK)
    assert study.model.profile.cases == pytest.approx(980**2 / 32180)
    found = evaluate(study, weighted(1), weights="w")
    assert max(shift.psi for shift in found.record.drift.columns) > 0.25
    assert "drift" not in {finding.kind for finding in found.findings}
    assert "Weighted rows" in words(found.report, "data")


def test_splines_can_be_the_best_linear_candidate():
    frame = noise(500, 2).with_columns(y=1 * (pl.col("a") ** 2 + 2 * pl.col("a") * pl.col("b") > 0.7))
    study = sx.fit(frame, "y", model=["logistic", "splines", "qda"], report=False, **QUICK)
    assert (study.record.chosen, study.record.best_linear) == ("qda", "splines")


def test_columns_without_weight_are_named_once_and_not_called_unrelated():
    study = sx.fit(noise(200, 3).with_columns(c=1.0), "y", model="lasso", **QUICK)
    unused = [effect.column for effect in study.record.explanation.effects.columns if effect.size == 0]
    assert "c" in unused
    assert f"gives no weight to {formats.names(unused)}." in words(study.report, "explanation")


def test_a_test_file_is_hashed(tmp_path):
    ward(seed=1).write_csv(path := tmp_path / "test.csv")
    study = sx.fit(ward(), "outcome", model="lda", test=path, **QUICK)
    assert hashlib.sha256(path.read_bytes()).hexdigest() in words(study.report, "methods")


def test_a_mean_reaches_its_spread_and_equal_shares_are_spelled_alike():
    assert [formats.mean(*pair) for pair in ((2008.013, 0.82), (12.14, 1.78), (0.0, 0.0))] == ["2,008.01", "12.1", "0"]
    assert formats.percent(116 / 320) == formats.percent(1 - 204 / 320)
    assert formats.listed(list("abc"), 2) == "a, b and c"
