"""A sparse matrix gives the model that the same cells give as an array."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import separatrix as sx
from separatrix.blocks import fold, limits

pytestmark = pytest.mark.filterwarnings("ignore::separatrix.FindingWarning")

PENALISED = [{"penalty": 0.01, "l1_ratio": ratio} for ratio in (0, 0.5, 1)]
METHODS = [sx.LDA(), sx.QDA(), sx.NaiveBayes(), sx.LeastSquares(), sx.LogisticRegression()]
METHODS += [sx.LogisticRegression(**options) for options in PENALISED]


def table(classes=2, awkward=False, rows=600):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (rows, 12)) * (rng.random((rows, 12)) < 0.2)
    y = (X[:, :classes].T * 2 + rng.gumbel(size=(classes, rows))).argmax(axis=0)
    if awkward:
        X[:, 4], X[:, 5], X[:, 6] = 0.0, 0.1, 1e6 + rng.normal(size=rows)
        for column in (0, 6, 11):
            X[rng.random(rows) < 0.1, column] = np.nan
    return X, y, rng.integers(0, 4, rows) if awkward else None


def assert_same_fit(estimator, X, y, weights, tolerance):
    dense = type(estimator)(**estimator.get_params()).fit(X, y, weights)
    found = estimator.fit(sparse.csr_array(X), y, weights)
    assert [(f.kind, f.columns) for f in found.findings_] == [(f.kind, f.columns) for f in dense.findings_]
    answer = "predict_proba" if hasattr(found, "predict_proba") else "decision_function"
    for rows in (X, sparse.csc_matrix(X), sparse.csr_array(X[:1])):
        assert_allclose(getattr(found, answer)(rows), getattr(dense, answer)(X)[: rows.shape[0]], atol=tolerance)


@pytest.mark.parametrize("estimator", METHODS, ids=repr)
@pytest.mark.parametrize(("classes", "awkward"), [(2, False), (2, True), (3, True)])
def test_sparse_fits_equal_dense_ones(estimator, classes, awkward, monkeypatch):
    monkeypatch.setattr(fold, "BLOCK_BYTES", 8_000)
    assert_same_fit(estimator, *table(classes, awkward), 1e-8)


@pytest.mark.parametrize("options", [*PENALISED, {"penalty": "auto"}, {"penalty": "auto", "l1_ratio": 1}], ids=str)
@pytest.mark.parametrize(("classes", "awkward", "standardize"), [(2, False, True), (2, True, False), (4, True, True)])
def test_the_solvers_without_square_matrices_reach_the_same_optimum(
    options, classes, awkward, standardize, monkeypatch
):
    monkeypatch.setattr(limits, "WIDE_SPARSE", 0)
    assert_same_fit(sx.LogisticRegression(**options, standardize=standardize), *table(classes, awkward), 1e-7)


@pytest.mark.parametrize(
    "terms",
    [sx.Terms(missing="drop"), sx.Terms(categorical=[7], splines=[6], interactions=[(1, 2)])],
    ids=["drop", "made"],
)
def test_terms_apply_to_sparse_columns(terms):
    X, y, weights = table(awkward=True, rows=4_000)
    X[:, 7] = np.arange(len(X)) % 40
    assert_same_fit(sx.LDA(terms=terms), X, y, weights, 1e-8)


def test_validation_equals_that_of_the_array():
    X, y, _ = table(awkward=True)
    found, dense = (sx.validate(sx.LDA(), rows, y) for rows in (sparse.csc_array(X), X))
    assert str(found) == str(dense)


def test_bad_cells_are_named_in_fitting_and_in_prediction():
    X, y, _ = table()
    fitted = sx.LDA().fit(X, y)
    X[7, 3] = np.inf
    for call in (lambda rows: sx.LDA().fit(rows, y), fitted.predict):
        with pytest.raises(sx.DataError, match=r"'x3' has an infinite value, inf, in row 8"):
            call(sparse.csr_array(X))
    X[7, 3] = np.nan
    with pytest.warns(sx.FindingWarning, match="1 missing cell in 'x3'"):
        assert_allclose(fitted.predict_proba(sparse.csr_array(X)), fitted.predict_proba(X))
    with pytest.raises(sx.DataError, match="'x3' has a missing cell in row 8"):
        sx.LDA(terms=sx.Terms(missing="raise")).fit(sparse.csr_array(X), y)


def test_repeated_entries_add_up_and_the_matrix_is_left_as_it_was():
    X, y, _ = table()
    half = sparse.csr_array(X / 2)
    twice = sparse.csr_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), shape=X.shape)
    assert_allclose(sx.QDA().fit(twice, y).predict_proba(twice), sx.QDA().fit(X, y).predict_proba(X), atol=1e-10)
    assert_array_equal(twice.data, half.data.repeat(2))


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_wide_matrix_meets_the_optimality_conditions_in_little_memory(l1_ratio):
    rng, (rows, columns), penalty = np.random.default_rng(1), (3_000, 60_000), 0.005
    X = sparse.csr_array(
        (rng.normal(size=20 * rows), (np.arange(rows).repeat(20), rng.integers(columns, size=20 * rows)))
    )
    y = X @ rng.normal(size=X.shape[1]) + rng.logistic(size=rows) > 0
    estimator = sx.LogisticRegression(penalty=penalty, l1_ratio=l1_ratio)
    fitted = estimator.fit(X, y)
    residuals = fitted.predict_proba(X)[:, 1] - y
    deviation = np.sqrt(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2)
    slope, coef = (X.T @ residuals / rows) / np.where(deviation, deviation, 1), fitted.coef_[0] * deviation
    missed = np.abs(slope + penalty * (np.sign(coef) if l1_ratio else coef)) - penalty * l1_ratio * (coef == 0)
    assert max(missed.max(), abs(residuals.mean())) < 1e-8
    assert np.count_nonzero(coef) > 1_000
    tracemalloc.start()
    estimator.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.05 * 8 * rows * columns


@pytest.mark.parametrize("estimator", [sx.LDA(), sx.QDA(), sx.LeastSquares()], ids=repr)
def test_methods_with_square_matrices_refuse_too_many_columns(estimator):
    with pytest.raises(sx.DataError, match="20,000 terms, and the limit"):
        estimator.fit(sparse.eye_array(20_000), np.arange(20_000) % 2)


def test_the_schema_decides_whether_text_that_looks_like_numbers_is_a_category():
    X = np.array([["01"], ["02"], ["A"]] * 20)
    fitted = sx.LDA().fit(X, (np.arange(60) % 3 == 1) ^ (np.arange(60) % 7 == 0))
    assert_allclose(fitted.predict_proba(X[:2]), fitted.predict_proba(X)[:2])


@pytest.mark.parametrize("estimator", [sx.LogisticRegression(), sx.LDA(shrinkage="auto"), sx.LogisticGD()], ids=repr)
def test_a_separating_column_and_a_repeated_one_give_the_findings_of_the_array(estimator):
    X, y, weights = table(awkward=True)
    X[:, 8], X[:, 9] = y * (np.arange(len(y)) % 9 == 0), X[:, 1]
    assert_same_fit(estimator, X, y, weights, 1e-7)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_wide_fit_takes_an_offset_and_full_columns_that_are_far_from_zero_and_alike(l1_ratio, monkeypatch):
    monkeypatch.setattr(limits, "WIDE_SPARSE", 0)
    X, y, _ = table()
    noise = np.random.default_rng(2).normal(size=(3, len(y)))
    X[:, 4], X[:, 5] = 1e7 + y + noise[0], y + noise[0] + 0.03 * noise[1]
    found, dense = (
        sx.LogisticRegression(penalty=1e-3, l1_ratio=l1_ratio).fit(rows, y, offset=noise[2])
        for rows in (sparse.csc_array(X), X)
    )
    assert not found.findings_
    assert_allclose(found.coef_, dense.coef_, atol=1e-6)
