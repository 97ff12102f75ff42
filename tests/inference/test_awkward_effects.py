"""Effects and errors on tables where the usual arithmetic gives confident nonsense."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

import separatrix as sx
from separatrix.blocks import fold
from separatrix.inference import marginal
from tests.support.checks import assert_close

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 600))
Y = RNG.random(600) < expit(A)


def summary_of(X, estimator=None, y=Y, weights=None, **options):
    return sx.summarize((estimator or sx.LogisticRegression()).fit(X, y, weights), X, y, weights, **options)


def test_an_outlier_that_is_certain_adds_nothing_to_a_marginal_effect():
    X = np.vstack([np.column_stack([A, B]), [1e8, 0.0]])
    found = summary_of(X, y=np.append(Y, True)).marginal_effects
    wanted = sm.Logit(Y, sm.add_constant(X[:-1])).fit(disp=False).get_margeff()
    assert_close(found["estimate"].to_numpy() * 601 / 600, wanted.margeff, rtol=1e-6)
    assert_close(found["std_error"].to_numpy() * 601 / 600, wanted.margeff_se, rtol=1e-6)


@pytest.mark.parametrize("estimator", [sx.LDA(), sx.LogisticRegression(penalty=0.01)], ids=["lda", "ridge"])
def test_a_marginal_effect_does_not_depend_on_the_origin(estimator):
    near, far = (summary_of(np.column_stack([A + by, B]), estimator).marginal_effects for by in (0, 1e9))
    assert_close(far["estimate"].to_numpy(), near["estimate"].to_numpy(), rtol=1e-6)


@pytest.mark.parametrize("estimator", [sx.LDA(), sx.LogisticRegression()], ids=["lda", "logistic"])
def test_a_column_that_was_left_out_has_no_marginal_effect(estimator):
    X = pl.DataFrame({"a": A, "b": B, "total": A + B, "one": 1.0})
    assert summary_of(X, estimator).marginal_effects["column"].to_list() == ["a", "b"]


def test_a_splines_quartiles_can_be_told_apart():
    X = pl.DataFrame({"a": 1e6 + np.arange(600.0)})
    summary = summary_of(X, sx.LogisticRegression(terms=sx.Terms(splines=["a"])))
    assert summary.odds_ratios["comparison"][0] == "1000449 vs 1000149"


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("weight", [1.0, 1e-4 / 3, 1e4])
def test_a_treatment_that_one_group_got_has_no_cluster_robust_error(weight, classes):
    groups = np.arange(600) % 40
    X, y = pl.DataFrame({"a": A, "treated": 1.0 * (groups == 7)}), Y + (classes - 2) * (RNG.random(600) < 0.5)
    summary = summary_of(X, y=y, weights=np.full(600, weight), groups=groups)
    assert summary.coefficients["p_value"].is_null().to_list() == [False, False, True] * (classes - 1)
    assert summary.tests["p_value"].is_null().to_list() == [False, True]
    assert summary.marginal_effects["std_error"][-1] is None
    assert summary.effect("treated")["lower"].is_null().all()
    assert "one group alone" in " ".join(summary.notes)


def test_the_groups_own_levels_get_no_errors_and_the_slope_keeps_its_own(monkeypatch):
    monkeypatch.setattr(fold, "BLOCK_BYTES", 1 << 14)
    groups = np.arange(600) // 30
    X = pl.DataFrame({"a": A, "site": [f"s{group:02}" for group in groups]})
    summary = summary_of(X, groups=groups, robust="HC1")
    design = np.column_stack([A, np.eye(20)[groups]])
    wanted = sm.Logit(Y, design).fit(disp=False, cov_type="cluster", cov_kwds={"groups": groups})
    assert summary.coefficients.drop_nulls("std_error")["term"].to_list() == ["a"]
    assert_close(summary.coefficients["std_error"][1], wanted.bse[0], rtol=1e-6)
    assert summary.tests["p_value"].is_null().to_list() == [False, True]
    assert "one group alone" in str(summary)
    sx.plot.forest(summary)


def test_fewer_groups_than_terms_alone_withhold_no_error():
    summary = summary_of(np.column_stack([A, B, A * B, B**2]), groups=np.arange(600) % 3)
    assert not summary.coefficients["std_error"].has_nulls()


def test_a_note_says_how_weights_were_read():
    weights = 1 + np.arange(600) % 3
    assert "counts copies" in summary_of(A[:, None], weights=weights).notes[-1]
    assert "read as sampling" in summary_of(A[:, None], weights=weights / weights.sum()).notes[-1]


def test_a_forest_of_a_fit_that_did_not_converge_has_no_intervals(monkeypatch):
    monkeypatch.setattr("separatrix.logistic.firth._MOST_STEPS", 0)
    fitted = sx.LogisticRegression(firth=True).fit(A[:, None], Y)
    assert "no interval" in sx.plot.forest(fitted, A[:, None], Y).get_xlabel()


def test_a_products_odds_ratio_takes_its_columns_units():
    model = sx.LogisticRegression(terms=sx.Terms(interactions=["a:b"]))
    tables = (pl.DataFrame({"a": A, "b": B}), pl.DataFrame({"a": 1e4 * A, "b": 1e-2 * B}))
    wanted, found = (summary_of(X, model).odds_ratios for X in tables)
    assert found["comparison"][2] == "ratio of odds ratios: per 10,000 units, per 0.01 units"
    assert_close(found[:, 3:].to_numpy(), wanted[:, 3:].to_numpy(), rtol=1e-6)


def test_a_marginal_effect_is_the_slope_of_the_predictions_where_the_cell_is_present():
    present, weights, offset = np.arange(600) % 9 > 0, 1 + np.arange(600) % 3, np.cos(np.arange(600))
    X = pl.DataFrame({"a": np.where(present, A, np.nan), "b": B})
    fitted = sx.LogisticRegression(terms=sx.Terms(splines=["a"], interactions=["a:b"])).fit(X, Y, weights, offset)
    high, low = (fitted.predict_proba(X.with_columns(pl.col("a") + by), offset=offset)[:, 1] for by in (1e-5, -1e-5))
    found = sx.summarize(fitted, X, Y, weights, offset).marginal_effects["estimate"][0]
    assert_close(found, (high - low) @ weights / (2e-5 * weights[present].sum()), rtol=1e-7)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("gap", [1.0, 1e-5])
def test_plain_numbers_share_a_pass_and_get_the_effects_of_their_own(classes, gap, monkeypatch):
    rng = np.random.default_rng(1)
    X = np.column_stack([A, 100 * B + 1e4, 2 * A, A + gap * rng.normal(size=600), rng.normal(size=600)])
    with pytest.warns(UserWarning, match="can be computed"):
        summary = summary_of(X, y=rng.integers(classes, size=600), weights=rng.integers(1, 4, 600), intervals="wald")
    analysis = summary.analysis
    with monkeypatch.context() as patch:
        patch.setattr(marginal._Averages, "slope", lambda *_: np.zeros((classes, 1)))  # only the copied column's
        together = summary.marginal_effects
    monkeypatch.setattr(marginal, "_straight_lines", lambda _: {})
    alone = marginal.marginal_effects(analysis.subject, analysis.precision, None)
    assert_close(together["estimate", "std_error"].to_numpy(), [(e.estimate, e.std_error) for e in alone], rtol=1e-7)


def test_marginal_effects_without_errors_take_no_memory_for_pairs_of_classes():
    X, y = np.column_stack([A, B, A * B > 0]), np.arange(600) % 200
    summary = summary_of(X, sx.LDA(), y)
    tracemalloc.start()
    effects, peak = summary.marginal_effects, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 8 * 600 * 200
    assert_close(effects["estimate"].to_numpy().reshape(3, 200).sum(axis=1), np.zeros(3), atol=1e-12)
