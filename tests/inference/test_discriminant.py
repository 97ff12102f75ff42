"""Discriminant tables against R's manova and MASS, statsmodels, and their definitions."""

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from statsmodels.multivariate.cancorr import CanCorr
from statsmodels.stats.multivariate import test_mvmean_2indep as hotelling

import separatrix as sx
from separatrix.inference import discriminant
from tests.support.checks import assert_close, assert_close_up_to_sign
from tests.support.formulas import design
from tests.support.tables import reference, table

MANOVA = reference("r_manova")["cases"]
MASS = reference("r_discriminant")["cases"]
DIVISORS = {"moment": "unbiased", "mle": "ml"}


def summary_of(estimator, X, y, weights=None):
    return sx.summarize(estimator.fit(X, y, weights), X, y, weights)


def numbers(frame):
    return frame[:, 1:].to_numpy()


def iris():
    frame = table("iris")[5:130]
    return frame.drop("Species"), frame["Species"].to_numpy()


@pytest.mark.parametrize("divisor", DIVISORS.values())
@pytest.mark.parametrize("name", MANOVA)
def test_manova(name, divisor):
    case = MANOVA[name]
    rows = design(case)
    summary = summary_of(sx.LDA(divisor=divisor), rows.X, rows.y)
    wilks = summary.wilks.select("wilks_lambda", "f", "df1", "df2", "f_p_value", "chi_squared", "df").row(0)
    assert_close(wilks, list(case["wilks"].values()), rtol=1e-8)
    assert_close(summary.functions["eigenvalue"].to_numpy(), case["eigenvalues"], rtol=1e-8)
    assert_close(summary.functions["canonical_correlation"].to_numpy(), case["canonical_correlations"], rtol=1e-8)
    for box in (summary.box_m, summary_of(sx.QDA(divisor=divisor), rows.X, rows.y).box_m):
        assert_close([box.m, box.chi_squared, box.df, box.p_value], list(case["box_m"].values()), rtol=1e-8)
        assert ("QDA" in box.advice) == (case["box_m"]["p"] < 0.001)


@pytest.mark.parametrize("method", DIVISORS)
@pytest.mark.parametrize("name", MASS)
def test_mass(name, method):
    case = MASS[name]
    rows, wanted = design(case), case["lda"][method]
    options = {"priors": case["prior"] if case["prior_given"] else None, "divisor": DIVISORS[method]}
    summary = summary_of(sx.LDA(**options), rows.X, rows.y)
    raw, shown = numbers(summary.raw_coefficients), rows.matrix(["(Intercept)", *case["terms"]])[rows.at(case["rows"])]
    assert_close_up_to_sign(raw[1:], wanted["scaling"], rtol=1e-8)
    assert_close_up_to_sign(shown @ raw, wanted["scores"], rtol=1e-8)
    assert_close(summary.functions["singular_value"].to_numpy(), wanted["svd"], rtol=1e-8)
    assert_close(summary.functions["share"].to_numpy(), wanted["proportion_of_trace"], rtol=1e-8)
    assert_close(softmax(shown @ numbers(summary.classification_functions), axis=1), wanted["posterior"], atol=1e-9)
    assert_close(summary.class_means["mean"].to_numpy(), np.ravel(case["means"]), rtol=1e-8)
    assert_close(summary.classes["prior"].to_numpy(), case["prior"], rtol=1e-8)
    quadratic = summary_of(sx.QDA(**options), rows.X, rows.y)
    assert_close(quadratic.classes["log_det"].to_numpy(), case["qda"][method]["log_det"], rtol=1e-8)


def test_the_tables_meet_their_definitions():
    X, y = iris()
    fitted = sx.LDA(divisor="unbiased")
    summary = summary_of(fitted, X, y)
    cells, scores, codes = X.to_numpy(), np.asarray(fitted.transform(X)), np.unique(y, return_inverse=True)[1]
    means, centroids = (np.array([part[codes == k].mean(axis=0) for k in range(3)]) for part in (cells, scores))
    within = np.cov(cells - means[codes], rowvar=False, ddof=3)
    assert_close(numbers(summary.centroids), centroids, rtol=1e-9)
    structure = np.corrcoef(cells - means[codes], scores - centroids[codes], rowvar=False)[:4, 4:]
    assert_close(numbers(summary.structure), structure, rtol=1e-9)
    standardised = fitted.scalings_ * np.sqrt(within.diagonal())[:, None]
    assert_close(numbers(summary.standardised_coefficients), standardised, rtol=1e-9)
    slopes = np.linalg.solve(within, means.T)
    fisher = np.vstack([np.log(np.bincount(codes) / len(y)) - (means.T * slopes).sum(axis=0) / 2, slopes])
    assert_close(numbers(summary.classification_functions), fisher, rtol=1e-9)
    gaps = means[[0, 0, 1]] - means[[1, 2, 2]]
    assert_close(summary.distances["squared"].to_numpy(), (gaps @ np.linalg.inv(within) * gaps).sum(axis=1), rtol=1e-9)


def test_sequential_tests_are_statsmodels_whatever_the_priors():
    X, y = iris()
    wanted = CanCorr(X.to_numpy(), (y[:, None] == np.unique(y)[1:]).astype(float)).corr_test().stats
    wilks = summary_of(sx.LDA(priors=[0.1, 0.2, 0.7]), X, y).wilks
    theirs = wanted[["Wilks' lambda", "Num DF"]].to_numpy(dtype=float)
    assert_close(wilks.select("wilks_lambda", "df1").to_numpy(), theirs, rtol=1e-8)
    # CanCorr's second degrees of freedom are not manova's. The last function's F is that of a regression.
    last, df2 = theirs[1, 0], len(y) - 4 - 1
    assert_close(wilks.select("df2", "f").row(1), [df2, (1 / last - 1) * df2 / 3], rtol=1e-8)


def test_the_distance_between_two_classes_has_hotellings_test():
    X, y = (part[45:] for part in iris())
    wanted = hotelling(*(X.to_numpy()[y == label] for label in np.unique(y)))
    found = summary_of(sx.LDA(), X, y).distances.select("f", "p_value").row(0)
    assert_close(found, [wanted.statistic, wanted.pvalue], rtol=1e-8)


def test_weights_are_repeated_rows_and_redundant_columns_change_nothing():
    X, y = iris()
    weights = 1 + np.arange(len(y)) % 3
    copies = np.repeat(np.arange(len(y)), weights)
    wanted = summary_of(sx.LDA(), X[copies], y[copies])
    found = summary_of(sx.LDA(), X.with_columns(total=pl.sum_horizontal(pl.all()), one=1.0), y, weights)
    for name in ("functions", "wilks", "structure", "raw_coefficients", "classification_functions"):
        assert_close(numbers(getattr(found, name)), numbers(getattr(wanted, name)), rtol=1e-8)
    assert_close([found.box_m.m, found.box_m.df], [wanted.box_m.m, wanted.box_m.df], rtol=1e-8)


def test_a_wide_table_gets_its_functions_and_no_tests():
    X, y = np.random.default_rng(0).normal(size=(30, 300)), np.arange(30) % 3
    summary = summary_of(sx.LDA(), X, y)
    assert np.abs(numbers(summary.structure)).max() <= 1
    assert summary.distances["p_value"].null_count() == 3
    assert "shrunk" in str(summary)
    assert "Wilks" not in str(summary)


def test_a_wide_table_takes_no_square_matrix_for_each_class(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(60, 300)), np.arange(60) % 30
    summary = summary_of(sx.LDA(shrinkage=0.5), X, y)
    monkeypatch.setattr(discriminant, "factorise", None)
    assert summary.classes["log_det"].is_null().all()
    assert "... and 6 more columns." in str(summary)
    assert summary.classification_functions.width == 31


def test_copies_of_a_few_columns_keep_their_log_determinants():
    X, y = np.random.default_rng(0).normal(size=(24, 3)), np.arange(24) % 3
    few, many = (summary_of(sx.LDA(shrinkage=0.5), part, y).classes["log_det"] for part in (X, np.tile(X, 10)))
    assert_close(many.to_numpy(), few.to_numpy(), rtol=1e-9)
