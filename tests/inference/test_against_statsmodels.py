"""Marginal effects, variance inflation, splines, interactions and multinomial tests, against statsmodels."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import minimize
from scipy.special import expit, ndtri, softmax
from statsmodels.stats.outliers_influence import variance_inflation_factor

import separatrix as sx
from tests.support.checks import assert_close
from tests.support.tables import table

BIRTHS = table("birthwt")
CRITICAL = ndtri(0.975)


def ours(columns, target="low", firth="auto", options=None, **terms):
    X, y = BIRTHS.select(columns), BIRTHS[target]
    fitted = sx.LogisticRegression(firth=firth, terms=sx.Terms(**terms)).fit(X, y)
    return sx.summarize(fitted, X, y, **options or {})


def logit(formula, frame=BIRTHS):
    return smf.logit(formula, frame.to_pandas()).fit(disp=False, tol=1e-13)


def natural_spline(shares):
    first, *inner, last = np.quantile(BIRTHS["lwt"], shares).tolist()
    return f"cr(lwt, knots={inner}, lower_bound={first}, upper_bound={last}, constraints='center')"


def mnlogit(columns, **options):
    codes = np.unique(BIRTHS["race"], return_inverse=True)[1]
    return sm.MNLogit(codes, sm.add_constant(BIRTHS.select(columns).to_numpy())).fit(disp=False, tol=1e-13, **options)


def test_marginal_effects():
    wanted = logit("low ~ age + lwt + smoke").get_margeff(dummy=True)
    found = ours(["age", "lwt", "smoke"]).marginal_effects
    assert found["comparison"].to_list() == ["per 1 unit", "per 1 unit", "1 vs 0"]
    theirs = np.column_stack([wanted.margeff, wanted.margeff_se, wanted.pvalues, wanted.conf_int()])
    assert_close(found.select("estimate", "std_error", "p_value", "lower", "upper").to_numpy(), theirs, rtol=1e-7)


def test_multinomial_marginal_effects():
    wanted, found = mnlogit(["age", "lwt"]).get_margeff(), ours(["age", "lwt"], "race").marginal_effects
    assert_close(found["estimate"].to_numpy(), wanted.margeff.ravel(), rtol=1e-7)
    assert_close(found["std_error"].to_numpy(), wanted.margeff_se.ravel(), rtol=1e-6)


def test_marginal_effects_and_odds_ratios_go_through_splines_and_interactions():
    peer = logit(f"low ~ race * age + {natural_spline([0.1, 0.5, 0.9])}")
    summary = ours(["race", "age", "lwt"], splines=["lwt"], knots=3, interactions=["race:age"])
    frame = BIRTHS.to_pandas()

    def average(**cells):
        return peer.predict(frame.assign(**cells)).mean()

    wanted = [average(race=level) - average(race="black") for level in ("other", "white")]
    wanted += [(average(**{c: frame[c] + 1e-4}) - average(**{c: frame[c] - 1e-4})) / 2e-4 for c in ("age", "lwt")]
    assert_close(summary.marginal_effects["estimate"].to_numpy(), wanted, rtol=1e-6)
    ratio = summary.odds_ratios.row(by_predicate=pl.col("column") == "lwt", named=True)
    low, high = peer.predict(frame[:2].assign(race="black", age=20, lwt=[110, 140]), which="linear")
    assert ratio["comparison"] == "140 vs 110"
    assert_close(ratio["odds_ratio"], np.exp(high - low), rtol=1e-7)


@pytest.mark.parametrize(
    "shares", [(0.1, 0.5, 0.9), (0.05, 0.35, 0.65, 0.95), (0.05, 0.275, 0.5, 0.725, 0.95)], ids=len
)
def test_a_spline_is_patsys_natural_spline(shares):
    full, straight, without = (logit(f"low ~ smoke + {part}") for part in (natural_spline(shares), "lwt", "1"))
    summary = ours(["smoke", "lwt"], splines=["lwt"], knots=len(shares))
    assert_close(summary.influence["fitted"].to_numpy(), full.predict(), rtol=1e-7)
    assert summary.nonlinearity.select("column", "df").rows() == [("lwt", len(shares) - 2)]
    assert_close(summary.nonlinearity["statistic"][0], 2 * (full.llf - straight.llf), rtol=1e-7)
    assert_close(
        summary.tests.select("df", "statistic").row(1), [len(shares) - 1, 2 * (full.llf - without.llf)], rtol=1e-7
    )
    assert summary.coefficients["odds_ratio"].null_count() == len(shares) - 1
    effect = summary.effect("lwt")
    grid = effect.select(lwt="value", smoke=0).to_pandas()
    band = full.get_prediction(grid).summary_frame()[["predicted", "ci_lower", "ci_upper"]].to_numpy()
    assert_close(effect.select("probability", "lower", "upper").to_numpy(), band, rtol=1e-6)


def test_a_column_with_too_few_values_stays_linear():
    summary = ours(["age", "ptl"], splines=["ptl"])
    assert summary.coefficients["term"].to_list() == ["(intercept)", "age", "ptl"]
    assert summary.nonlinearity.is_empty()


def test_a_columns_test_takes_its_interactions_with_it():
    summary = ours(["race", "age"], interactions=["race:age"])
    full = logit("low ~ race * age")
    assert_close(summary.coefficients.select("estimate", "std_error").to_numpy().T, [full.params, full.bse], rtol=1e-7)
    found = pl.concat([summary.tests, summary.interactions])
    assert found.select("column", "df").rows() == [("race", 4), ("age", 3), ("race:age", 2)]
    wanted = [2 * (full.llf - logit(f"low ~ {rest}").llf) for rest in ("age", "race", "race + age")]
    assert_close(found["statistic"].to_numpy(), wanted, rtol=1e-7)
    assert summary.coefficients["comparison"][1:4].to_list() == [
        "other vs black, at age = 0",
        "white vs black, at age = 0",
        "per 1 unit, at race = black",
    ]


def test_non_linearity_includes_the_curves_products():
    curved, straight = (ours(["smoke", "lwt"], interactions=["smoke:lwt"], splines=names) for names in (["lwt"], []))
    wanted = [4, straight.goodness.deviance - curved.goodness.deviance]
    assert_close(curved.nonlinearity.select("df", "statistic").row(0), wanted, rtol=1e-7)


def test_variance_inflation():
    matrix = logit("low ~ race + age + lwt").model.exog
    found = ours(["race", "age", "lwt"]).variance_inflation
    assert_close(found["vif"].to_numpy(), [variance_inflation_factor(matrix, j) for j in range(1, 5)], rtol=1e-9)
    r, det = np.corrcoef(matrix[:, 1:].T), np.linalg.det
    assert_close(
        found["gvif"].to_numpy(), [*[det(r[:2, :2]) * det(r[2:, 2:]) / det(r)] * 2, *found["vif"][2:]], rtol=1e-9
    )


def test_multinomial_tests_and_robust_errors():
    columns = ["age", "lwt", "smoke"]
    full, summary = mnlogit(columns), ours(columns, "race")
    wanted = [2 * (full.llf - mnlogit([c for c in columns if c != column]).llf) for column in columns]
    assert summary.tests["df"].to_list() == [2, 2, 2]
    assert_close(summary.tests["statistic"].to_numpy(), wanted, rtol=1e-7)
    assert_close(summary.influence["leverage"].sum(), 8, rtol=1e-9)
    robust = ours(columns, "race", options={"robust": True}).coefficients["std_error"].to_numpy()
    assert_close(robust, mnlogit(columns, cov_type="HC0").bse.T.ravel(), rtol=1e-7)
    alone = ours(columns, "race", options={"groups": np.arange(189)}).coefficients["std_error"].to_numpy()
    assert_close(alone, robust * np.sqrt(189 / 188), rtol=1e-9)


def test_statsmodels_cluster_errors_are_hc1():
    groups = np.arange(189) % 31
    peer = smf.logit("low ~ age", BIRTHS.to_pandas()).fit(disp=False, cov_type="cluster", cov_kwds={"groups": groups})
    found = ours(["age"], options={"groups": groups, "robust": "HC1"}).coefficients["std_error"]
    assert_close(found.to_numpy(), peer.bse, rtol=1e-7)


def test_robust_tests_of_columns():
    peer = smf.logit("low ~ race + age", BIRTHS.to_pandas()).fit(disp=False, tol=1e-13, cov_type="HC0")
    wanted = peer.wald_test_terms(scalar=True).table["statistic"].to_numpy()[1:]
    assert_close(ours(["race", "age"], options={"robust": True}).tests["statistic"].to_numpy(), wanted, rtol=1e-7)


@pytest.mark.parametrize("firth", [False, True])
def test_multinomial_profile_intervals_and_firths_tests_meet_their_definitions(firth):
    X, codes = sm.add_constant(BIRTHS["smoke"].to_numpy()), np.unique(BIRTHS["race"], return_inverse=True)[1]
    peer = sm.MNLogit(codes, X)

    def least(held):
        def deviance(free):
            b = np.array([held[j] if j in held else free[j] for j in range(4)])
            return -2 * peer.loglike(b) - firth * np.linalg.slogdet(-peer.hessian(b))[1]

        return minimize(deviance, np.zeros(4), method="BFGS", options={"gtol": 1e-4}).fun

    summary = ours(["smoke"], "race", firth)
    rises = [least({1: end}) - least({}) for end in summary.coefficients.select("lower", "upper").row(1)]
    assert_close(rises, [CRITICAL**2] * 2, rtol=1e-6)
    assert_close(summary.tests["statistic"][0], least({1: 0.0, 3: 0.0}) - least({}), rtol=1e-6)
    if firth:
        assert_close(summary.coefficients["statistic"][1] ** 2, least({1: 0.0}) - least({}), rtol=1e-6)


def test_a_multinomial_band_is_the_delta_methods():
    peer, effect = mnlogit(["age"]), ours(["age"], "race").effect("age").filter(pl.col("class") == "other")
    row, b = np.array([1, effect["value"][0]]), peer.params.T.ravel()

    def log_odds(b):
        p = softmax([0, *b.reshape(2, 2) @ row])[1]
        return np.log(p / (1 - p))

    slope = np.array([log_odds(b + h) - log_odds(b - h) for h in 1e-6 * np.eye(4)]) / 2e-6
    reach = CRITICAL * np.sqrt(slope @ peer.cov_params() @ slope) * np.array([0, -1, 1])
    assert_close(effect.select("probability", "lower", "upper").row(0), expit(log_odds(b) + reach), rtol=1e-6)
