import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, RepeatedKFold, StratifiedKFold, TimeSeriesSplit, cross_val_predict

import separatrix as sx
from separatrix import fitting
from separatrix.validation import held_out
from tests.support.formulas import design
from tests.support.tables import reference

GAUSSIANS = [
    sx.LDA(),
    sx.LDA(divisor="unbiased", priors=[0.2, 0.3, 0.5]),
    sx.LDA(shrinkage="auto"),
    sx.QDA(),
    sx.QDA(divisor="unbiased"),
    sx.NaiveBayes(),
]
WEIGHTS = {"none": None, "whole": 1.0 + np.arange(90) % 3, "fractional": 0.5 + np.arange(90) % 3}


def draw(rows=90, seed=0):
    y = np.arange(rows) % 3
    return np.random.default_rng(seed).normal(size=(rows, 3)) + np.eye(3)[y] + 100, y


@pytest.mark.parametrize("cv", [5, "loo"])
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("estimator", GAUSSIANS, ids=repr)
def test_each_fast_route_equals_the_plain_refit(estimator, weights, cv, monkeypatch):
    X, y = draw()
    fast = sx.validate(estimator, X, y, cv=cv, sample_weight=WEIGHTS[weights])
    monkeypatch.setattr(held_out, "Gaussian", type(None))
    assert_allclose(fast.proba, sx.validate(estimator, X, y, cv=cv, sample_weight=WEIGHTS[weights]).proba, atol=1e-11)


@pytest.mark.parametrize("cv", [5, "loo"])
def test_the_fast_routes_do_not_refit(cv, monkeypatch):
    monkeypatch.setattr(held_out, "fit_fold", None)
    assert sx.validate(sx.QDA(), *draw(), cv=cv).metrics["auc"].estimate > 0.6


def test_leaving_out_a_level_or_class_of_one_row_equals_the_plain_refit(monkeypatch):
    X, y = draw()
    frame = pd.DataFrame(X).assign(site=["lone", *"ab" * 44, "a"])
    y[5] = 3
    fast = sx.validate(sx.LDA(), frame, y, cv="loo")
    monkeypatch.setattr(held_out, "Gaussian", type(None))
    assert_allclose(fast.proba, sx.validate(sx.LDA(), frame, y, cv="loo").proba, atol=1e-11)
    assert [finding.classes for finding in fast.findings] == [("3",)]


@pytest.mark.parametrize("divisor", ["moment", "mle"])
@pytest.mark.parametrize("method", ["lda", "qda"])
@pytest.mark.parametrize("name", reference("r_discriminant")["cases"])
def test_leave_one_out_matches_mass(name, method, divisor):
    case = reference("r_discriminant")["cases"][name]
    expected, data = case[method][divisor], design(case)
    estimator = getattr(sx, method.upper())(priors=case["prior"], divisor="ml" if divisor == "mle" else "unbiased")
    result = sx.validate(estimator, data.X, data.y, cv="loo")
    assert_allclose(result.proba[data.at(case["rows"])], expected["loo_posterior"], rtol=0, atol=1e-9)
    assert round(result.metrics["error"].estimate * case["n"]) == expected["loo_errors"]
    if "loo_posterior_prior_reestimated" in expected:
        proba = sx.validate(clone(estimator).set_params(priors=None), data.X, data.y, cv="loo").proba
        assert_allclose(proba[data.at(case["rows"])], expected["loo_posterior_prior_reestimated"], atol=1e-9)


@pytest.mark.parametrize("splitter", [StratifiedKFold(4, shuffle=True, random_state=1), GroupKFold(3)], ids=repr)
def test_a_splitter_gives_what_cross_val_predict_gives(splitter):
    X, y = draw()
    X[::7, 0] = np.nan
    groups = np.arange(90) // 9 if isinstance(splitter, GroupKFold) else None
    expected = cross_val_predict(sx.LogisticRegression(), X, y, cv=splitter, groups=groups, method="predict_proba")
    assert_allclose(sx.validate(sx.LogisticRegression(), X, y, cv=splitter, groups=groups).proba, expected)


def test_rows_that_are_never_held_out_have_no_prediction():
    X, y = draw()
    assert np.isnan(sx.validate(sx.LDA(), X, y, cv=TimeSeriesSplit(2)).proba[:, 0]).sum() == 30
    held = ~np.isnan(sx.validate(sx.LDA(), X, y, cv=0.2).proba[:, 0])
    assert np.bincount(y[held]).tolist() == [6, 6, 6]


def test_repeats_steady_the_estimate_but_do_not_narrow_the_interval():
    X, y = draw()
    once, often = ([sx.validate(sx.QDA(), X, y, 3, r, seed=s).metrics["log_loss"] for s in range(8)] for r in (1, 10))
    assert np.std([e.estimate for e in often]) < 0.6 * np.std([e.estimate for e in once])
    assert np.mean([e.upper - e.lower for e in often]) > 0.85 * np.mean([e.upper - e.lower for e in once])


def test_no_fit_sees_the_future_even_in_tuning(monkeypatch):
    X, y = draw(240)
    time, splits, take = np.random.default_rng(0).permutation(240) // 4, [], fitting.tuning_folds

    def recorded(data, seed):
        folds = list(take(data, seed))
        splits.extend((data.times[fold.train].max(), data.times[fold.test].min()) for fold in folds)
        return folds

    monkeypatch.setattr(fitting, "tuning_folds", recorded)
    estimator = sx.LogisticRegression(penalty="auto")
    proba = sx.validate(estimator, X, y, cv=3, time=time).proba
    assert len(splits) == 9
    assert all(last < first for last, first in splits)
    assert (np.isnan(proba[:, 0]) == (time < 30)).all()
    changed = sx.validate(estimator, X, np.where(time >= 40, 0, y), cv=3, time=time).proba
    assert_allclose(changed[(time >= 30) & (time < 40)], proba[(time >= 30) & (time < 40)])


def test_the_learning_curve_closes_from_both_sides():
    X, y = draw(600)
    curve = sx.learning_curve(sx.QDA(), X, y, shares=(0.001, 0.05, 1.0))
    assert curve.sizes == [24, 480]
    assert curve.train[0] < curve.train[1] < curve.held_out[1].estimate < curve.held_out[0].estimate


def test_the_bootstrap_removes_most_of_the_optimism_on_noise():
    rng = np.random.default_rng(0)
    results = [sx.optimism(sx.LDA(), rng.normal(size=(200, 10)), np.arange(200) % 2, 30) for _ in range(8)]
    assert np.mean([result.apparent["auc"] for result in results]) > 0.6
    assert np.mean([result.corrected["auc"] for result in results]) < 0.56


def test_the_permutation_test_moves_whole_groups_when_they_share_a_label():
    assert sx.permutation_test(sx.LDA(), *draw(), permutations=19).p_value == 0.05
    subject, p_values = np.repeat(np.arange(20), 6), []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(20, 3))[subject] + 0.1 * rng.normal(size=(120, 3))
        test = sx.permutation_test(sx.LDA(), X, subject % 2, permutations=9, groups=subject)
        p_values.append(test.p_value)
    assert test.moved == "groups"
    assert 0.3 < np.mean(p_values) < 0.8


def test_a_repeating_splitter_does_not_narrow_the_interval():
    X, y = draw()
    once, often = (
        sx.validate(sx.LDA(), X, y, cv=RepeatedKFold(n_splits=3, n_repeats=repeats, random_state=0)).metrics["log_loss"]
        for repeats in (1, 9)
    )
    assert_allclose(often.upper / often.lower, once.upper / once.lower, rtol=0.1)


def test_times_follow_the_calendar_and_not_their_declared_order():
    X, y = draw()
    days = pd.date_range("2024-01-01", periods=90)
    result = sx.validate(sx.LDA(), X, y, cv=2, time=pd.Categorical(days, categories=days[::-1]))
    assert np.flatnonzero(np.isfinite(result.proba[:, 0])).tolist() == list(range(45, 90))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cv": 3, "time": pd.date_range("2024-01-01", periods=90).strftime("%d/%m/%Y")}, "dates such as"),
        ({"cv": StratifiedKFold(3), "time": np.arange(90)}, "no earlier"),
        ({"cv": [(np.arange(60), np.arange(60, 90))], "groups": np.arange(90) % 10}, "both sides"),
        ({"cv": [(np.arange(70), np.arange(60, 90))]}, "trains on"),
        ({"cv": [(np.arange(60), [90])]}, "from 0 to 89"),
        ({"cv": None}, "Give a number of folds"),
    ],
)
def test_folds_that_would_leak_or_cannot_be_made_are_refused(options, words):
    with pytest.raises(sx.DataError, match=words):
        sx.validate(sx.LDA(), *draw(), **options)


def test_a_permutation_test_refuses_weights_that_would_fill_the_memory():
    with pytest.raises(sx.DataError, match="at most 10,000,000"):
        sx.permutation_test(sx.LDA(), *draw(), sample_weight=np.full(90, 1e9))


def test_the_learning_curve_of_a_panel_has_the_sizes_asked_for():
    rows = np.arange(600)
    curve = sx.learning_curve(sx.LDA(), *draw(600), shares=(0.5, 1.0), cv=2, groups=rows % 20, time=rows // 20)
    assert_allclose(curve.sizes[0] / curve.sizes[1], 0.5, atol=0.05)
