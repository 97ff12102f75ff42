import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, RepeatedKFold, StratifiedKFold, TimeSeriesSplit, cross_val_predict

import separatrix as sx
from separatrix import fitting
from separatrix.blocks import fold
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

    def recorded(data, *rest):
        folds = list(take(data, *rest))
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
    assert repr(test).endswith(f"p_value {test.p_value:g}, from 9 permutations of groups>")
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


@pytest.mark.parametrize("seed", [-1, 0.5, None, "0"])
@pytest.mark.parametrize("function", [sx.validate, sx.learning_curve, sx.optimism, sx.permutation_test])
def test_a_bad_seed_is_refused(function, seed):
    with pytest.raises(sx.DataError, match="Give a whole number, 0 or more"):
        function(sx.LDA(), *draw(), seed=seed)


@pytest.mark.parametrize("cv", [3, 0.2])
def test_a_huge_seed_serves(cv):
    first, second = (sx.validate(sx.LDA(), *draw(), cv=cv, seed=2**70 + step).proba for step in (0, 1))
    assert not np.array_equal(first, second, equal_nan=True)


def test_whole_weights_on_single_cases_get_a_warning_whose_cure_stops_the_leak():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(60, 20)), np.arange(60) % 2, rng.integers(20, 60, 60)
    with pytest.warns(sx.FindingWarning, match=r"groups=np.arange\(len\(y\)\)"):
        leaking = sx.validate(sx.LDA(), X, y, sample_weight=weights)
    whole = sx.validate(sx.LDA(), X, y, sample_weight=weights, groups=np.arange(len(y)))
    assert [finding.kind for finding in leaking.findings] == ["duplicate_rows"]
    assert not whole.findings
    assert whole.metrics["auc"].estimate < 0.65 < 0.75 < leaking.metrics["auc"].estimate


def test_a_table_of_counts_gets_no_such_warning():
    X = np.tile(np.indices((4, 4)).reshape(2, -1).T, (2, 1))
    assert not sx.validate(sx.LDA(), X, np.arange(32) // 16, sample_weight=20 + np.arange(32)).findings


def test_a_weight_of_three_is_left_out_as_three_copies_are():
    X, y = draw()
    weighted = sx.validate(sx.QDA(), X, y, cv="loo", sample_weight=np.full(90, 3))
    assert_allclose(weighted.proba, sx.validate(sx.QDA(), X.repeat(3, axis=0), y.repeat(3), cv="loo").proba[::3])


@pytest.mark.parametrize("weights", WEIGHTS)
def test_blocks_that_cross_the_folds_edges_change_nothing(weights, monkeypatch):
    whole = sx.validate(sx.QDA(), *draw(), cv=4, sample_weight=WEIGHTS[weights])
    monkeypatch.setattr(fold, "BLOCK_BYTES", 1_000)
    assert_allclose(sx.validate(sx.QDA(), *draw(), cv=4, sample_weight=WEIGHTS[weights]).proba, whole.proba, atol=1e-11)


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        *((sx.learning_curve, {"shares": shares}, "shares is") for shares in (0.5, None, [], ["a"], [10, 20], [0, 1])),
        (sx.learning_curve, {"shares": [0.001]}, "large enough"),
        (sx.validate, {"repeats": 3, "time": np.arange(40)}, "Leave out repeats"),
        (sx.optimism, {"resamples": True}, "resamples is True"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(function, options, words):
    with pytest.raises(sx.DataError, match=words):
        function(sx.LDA(), np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2, **options)
