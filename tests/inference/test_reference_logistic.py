"""Logistic summaries against R's glm, sandwich, nnet and brglm2, at the tolerances of tests/reference/README.md."""

import json

import numpy as np
import polars as pl
import pytest

import separatrix as sx
from tests.support.checks import assert_close
from tests.support.formulas import design
from tests.support.tables import TESTS, read_csv, reference

GLM = reference("r_glm")["cases"]
MULTINOM = reference("r_multinom")["cases"]
FIRTH = reference("r_firth")["cases"]
BOOK = {name: case for name, case in reference("textbook").items() if "_table_" in name and "formula" in case}
CASES = [case for case in json.loads((TESTS / "cases" / "cases.json").read_text()) if "std_err" in case["expect"]]
RTOL = 1e-7


def summary_of(rows, weights=None, firth="auto", **options):
    weights = rows.weights if weights is None else weights
    fitted = sx.LogisticRegression(firth=firth).fit(rows.X, rows.y, weights, offset=rows.offset)
    return sx.summarize(fitted, rows.X, rows.y, weights, rows.offset, **options)


def glm(name, scale=1.0, **options):
    case = GLM[name]
    rows = design(case)
    weights = scale * (1 + rows.rows % 3) if name == "birthwt_weights_offset" else None
    return case, rows, summary_of(rows, weights, **options)


def values(summary, rows, terms, *columns):
    """Columns of the coefficients, with the terms in R's order."""
    assert summary.coefficients["term"].to_list() == rows.names(terms)
    return summary.coefficients.select(columns).to_numpy().squeeze()


@pytest.mark.parametrize("name", GLM)
def test_errors_tests_and_intervals(name):
    case, rows, summary = glm(name)
    for ours, theirs in {"estimate": "coef", "std_error": "se", "statistic": "z", "p_value": "p"}.items():
        assert_close(values(summary, rows, case["terms"], ours), case[theirs], rtol=RTOL)
    assert_close(summary.coefficients["odds_ratio"].to_numpy(), np.exp(case["coef"]), rtol=1e-6)
    assert set(summary.coefficients["interval"]) == {"profile"}
    ends = values(summary, rows, case["terms"], "lower", "upper")
    assert_close(ends, case["profile_ci"], rtol=1e-6)
    assert (1e-3 * np.array(case["se"]) > np.abs(ends - case["profile_ci_confint"]).T).all()
    wald = glm(name, intervals="wald")[2]
    assert set(wald.coefficients["interval"]) == {"Wald"}
    assert_close(values(wald, rows, case["terms"], "lower", "upper"), case["wald_ci"], rtol=RTOL)
    assert_close(np.sqrt(wald.covariance.drop("term").to_numpy().diagonal()), case["se"], rtol=RTOL)


@pytest.mark.parametrize("name", GLM)
def test_goodness_and_the_test_of_each_column(name):
    case, _, summary = glm(name)
    fit, repeated = summary.goodness, case.get("as_repeated_rows", case)
    wanted = [case["loglik"], case["deviance"], case["null_deviance"], case["aic"], repeated["bic"]]
    assert_close([fit.log_likelihood, fit.deviance, fit.null_deviance, fit.aic, fit.bic], wanted, rtol=RTOL)
    assert fit.df_residual == case["df_residual"] + repeated["n"] - case["n"]
    gain, n = case["null_deviance"] - case["deviance"], repeated["n"]
    nagelkerke = (1 - np.exp(-gain / n)) / (1 - np.exp(-case["null_deviance"] / n))
    wanted = [gain / case["null_deviance"], nagelkerke, gain]
    assert_close([fit.mcfadden, fit.nagelkerke, fit.overall.statistic], wanted, rtol=RTOL)
    drop1 = case["drop1"]
    assert summary.tests["column"].to_list() == [term.removeprefix("factor(").rstrip(")") for term in drop1["term"]]
    assert summary.tests["df"].to_list() == drop1["df"]
    assert_close(summary.tests["statistic"].to_numpy(), drop1["lrt"], rtol=RTOL)
    assert_close(summary.tests["p_value"].to_numpy(), drop1["p"], rtol=RTOL)


@pytest.mark.parametrize("name", GLM)
def test_influence(name):
    case, rows, summary = glm(name)
    names = {"leverage": "hat", "log_odds_error": "se_linear_predictor"}
    for column in summary.influence[rows.at(case["rows"])].drop("row"):
        assert_close(column.to_numpy(), case[names.get(column.name, column.name)], rtol=RTOL)


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC3"])
@pytest.mark.parametrize("name", GLM)
def test_robust_errors(name, kind):
    """R's sandwich reads weights as sampling weights, as we do those that are not whole numbers."""
    case, rows, summary = glm(name, scale=0.5, robust=kind)
    assert_close(values(summary, rows, case["terms"], "std_error"), case["robust_se"][kind], rtol=RTOL)


def test_whole_weights_are_repeated_rows_and_others_get_robust_errors_unasked():
    case, rows, summary = glm("birthwt_weights_offset", robust=True)
    assert_close(values(summary, rows, case["terms"], "std_error"), case["as_repeated_rows"]["HC0"], rtol=RTOL)
    summary = glm("birthwt_weights_offset", scale=0.5)[2]
    assert_close(values(summary, rows, case["terms"], "std_error"), case["robust_se"]["HC0"], rtol=RTOL)
    assert summary.goodness.aic is None
    assert set(summary.tests["test"]) == {"robust Wald"}


@pytest.mark.parametrize(("robust", "key"), [(False, "HC0"), (True, "HC0"), ("HC1", "HC1")])
@pytest.mark.parametrize("name", [name for name, case in GLM.items() if "cluster_se" in case])
def test_cluster_robust_errors(name, robust, key):
    wanted = GLM[name]["cluster_se"]
    case, rows, summary = glm(name, robust=robust, groups=design(GLM[name]).table[wanted["by"]])
    errors, count = values(summary, rows, case["terms"], "std_error"), wanted["clusters"]
    assert_close(errors, wanted[key], rtol=RTOL)
    if key == "HC0":
        assert_close(errors * np.sqrt((count - 1) / count), wanted["HC0_unadjusted"], rtol=RTOL)
    assert f"{count} groups" in summary.notes[0]
    assert ("too small" in " ".join(summary.notes)) == (count < 30)


@pytest.mark.parametrize("name", MULTINOM)
def test_multinom(name):
    case = MULTINOM[name]
    summary = summary_of(design(case), intervals="wald")
    table, shape = summary.coefficients, np.shape(case["coef"])
    assert table["class"].unique(maintain_order=True).to_list() == case["classes"][1:]
    assert_close(table["estimate"].to_numpy().reshape(shape), case["coef"], rtol=RTOL)
    assert_close(table["std_error"].to_numpy().reshape(shape), case["se"], rtol=RTOL)
    assert_close([summary.goodness.deviance, summary.goodness.aic], [case["deviance"], case["aic"]], rtol=RTOL)


@pytest.mark.parametrize("name", FIRTH)
def test_firth(name):
    case = FIRTH[name]
    rows = design(case)
    summary = summary_of(rows, firth=True)
    table = summary.coefficients
    assert_close(values(summary, rows, case["terms"], "estimate", "std_error").T, [case["coef"], case["se"]], rtol=1e-6)
    assert_close(values(summary, rows, case["terms"], "lower", "upper"), case["profile_ci"], rtol=1e-6)
    assert_close(summary.goodness.penalised_log_likelihood, case["penalised_loglik"], rtol=1e-6)
    assert (table["p_value"] < 0.05).to_list() == (table["lower"] * table["upper"] > 0).to_list()


def test_a_separated_table_shows_firths_estimate_and_never_the_diverging_one():
    summary = summary_of(design(reference("r_glm")["endometrial_separated"]))
    nv = summary.coefficients.row(by_predicate=pl.col("term") == "NV", named=True)
    assert [round(nv[name], 2) for name in ("estimate", "lower", "upper")] == [2.93, 0.61, 7.85]
    assert nv["interval"] == "penalised profile"
    assert summary.tests["test"][0] == "penalised likelihood ratio"
    assert_close(summary.tests["p_value"][0], nv["p_value"], rtol=1e-6)
    assert "Firth" in str(summary)


def test_the_rows_that_do_not_separate_give_rs_limit():
    case = reference("r_glm")["endometrial_separated"]
    rows, wanted = design(case), case["limit"]
    rest = (rows.table["NV"] == 0).to_numpy()
    X, y = rows.X.filter(rest), rows.y[rest]
    summary = sx.summarize(sx.LogisticRegression().fit(X, y), X, y)
    found = summary.coefficients.drop_nulls("estimate").select("estimate", "std_error").to_numpy()
    assert_close(found.T, [wanted["coef"], wanted["se"]], rtol=RTOL)
    assert_close(summary.goodness.deviance, wanted["deviance"], rtol=RTOL)


@pytest.mark.parametrize("name", BOOK)
def test_textbook_tables(name):
    rows, wanted = design(BOOK[name]), BOOK[name]["recomputed"]
    found = values(summary_of(rows), rows, wanted["terms"], "std_error", "statistic", "p_value")
    assert_close(found.T, [wanted["se"], wanted["z"], wanted["p"]], rtol=RTOL)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_standard_errors_of_the_hard_cases(case):
    frame = read_csv(TESTS / "cases" / case["file"], schema_overrides={"y": pl.String})
    X, y, weights = frame.drop("y", "w", strict=False), frame["y"], frame.get_column("w", default=None)
    summary = sx.summarize(sx.LogisticRegression().fit(X, y, weights), X, y, weights)
    table, wanted = summary.coefficients, case["expect"]["std_err"]
    assert_close(table["std_error"].to_numpy(), [wanted["values"][term] for term in table["term"]], rtol=wanted["rtol"])
    assert ((table["lower"] < table["estimate"]) & (table["estimate"] < table["upper"])).all(ignore_nulls=False)
    assert not summary.tests["p_value"].has_nulls()
