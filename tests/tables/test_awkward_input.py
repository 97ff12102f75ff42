"""Cells, weights and settings at the edges of what users pass."""

import datetime
import tracemalloc
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

import separatrix as sx
from separatrix.files import write_together

METHODS = [sx.LDA, sx.QDA, sx.NaiveBayes, sx.LeastSquares, sx.LogisticRegression]

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = (X[:, 0] + X[:, 1] + RNG.logistic(size=200) > 0).astype(int)
CODES = RNG.integers(0, 3, 200)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [4, 200])
def test_far_rows_of_negligible_weight_change_nothing(method, count):
    rows, labels = np.vstack([X[:count] + 1e9, X[:count] + 1e9, X]), np.r_[Y[:count], 1 - Y[:count], Y]
    found = method().fit(rows, labels, np.r_[np.full(2 * count, 1e-60), np.ones(200)])
    assert found.findings_ == ()
    assert_allclose(found.decision_function(X), method().fit(X, Y).decision_function(X), atol=1e-8)


@pytest.mark.parametrize(("method", "mask"), [(sx.QDA, np.ones((3, 3))), (sx.NaiveBayes, np.eye(3))])
def test_a_class_varies_even_if_another_spreads_a_billion_times_wider(method, mask):
    sizes = np.array([[1.0, 1.0, 1.0], [1e9, 1.0, 1.0]])
    rows = X * sizes[Y]
    logs = [
        multivariate_normal(X[k == Y].mean(axis=0), np.cov(X[k == Y].T, ddof=0) * mask).logpdf(rows / size)
        + np.log(np.mean(k == Y) / size.prod())
        for k, size in enumerate(sizes)
    ]
    found = method().fit(rows, Y)
    assert found.findings_ == ()
    assert_allclose(found.predict_proba(rows), softmax(np.transpose(logs), axis=1), rtol=1e-8, atol=1e-300)


@pytest.mark.parametrize("method", METHODS)
def test_a_column_whose_squares_underflow_is_not_called_constant(method):
    with pytest.raises(sx.DataError, match=r"'x1'.*underflow"):
        method().fit(X * [1, 1e-200, 1], Y)


@pytest.mark.parametrize("weight", [1e-320, 1e307])
def test_weights_that_cannot_be_summed_are_named(weight):
    with pytest.raises(sx.DataError, match="largest weight"):
        sx.LogisticRegression().fit(X, Y, np.full(200, weight))


def test_many_classes_take_little_memory_and_solve_the_score_equations():
    labels = np.arange(4000) % 100
    rows = np.random.default_rng(1).normal(size=(4000, 1))
    tracemalloc.start()
    try:
        found = sx.LogisticRegression().fit(rows, labels)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6  # one value for each row and pair of classes would take 158 MB
    assert_allclose((found.predict_proba(rows) - np.eye(100)[labels]).T @ np.c_[np.ones(4000), rows], 0, atol=1e-5)


@pytest.mark.parametrize(
    ("wrap", "first"),
    [
        (list, 10**19 * 9),
        (lambda cells: [np.nan, *cells[1:]], 2**60),
        (lambda cells: pd.Series(map(Decimal, cells)), 10**18),
        (lambda cells: pl.Series(cells, dtype=pl.Int128), 2**70),
        (lambda cells: pl.Series(cells, dtype=pl.Decimal(38, 0)), 10**20),
    ],
)
@pytest.mark.filterwarnings("ignore::separatrix.FindingWarning")
def test_long_whole_numbers_stay_apart_as_labels(wrap, first):
    found = sx.LDA().fit(X, wrap([first + int(code) for code in CODES]))
    assert found.classes_.tolist() == [first, first + 1, first + 2]


def test_a_long_code_is_not_taken_for_its_neighbour():
    found = sx.LDA(terms=sx.Terms(categorical="id")).fit(pd.DataFrame({"id": 2**53 + 2 * CODES, "a": X[:, 0]}), Y)
    with pytest.warns(sx.FindingWarning, match="training did not see"):
        found.predict(pd.DataFrame({"id": [2**53 + 1], "a": [0.0]}))


@pytest.mark.parametrize("kind", [bool, int, float])
def test_sparse_pandas_columns_equal_dense_ones(kind):
    frame = pd.DataFrame({"a": X[:, 0], "code": CODES})
    dense, sparse = (
        pd.get_dummies(frame, columns=["code"], drop_first=True, dtype=kind, sparse=sparse) for sparse in (False, True)
    )
    assert_allclose(sx.LDA().fit(sparse, Y).predict_proba(sparse), sx.LDA().fit(dense, Y).predict_proba(dense))


@pytest.mark.filterwarnings("error")
def test_a_lazy_frame_is_read_without_a_warning():
    assert_allclose(sx.LDA().fit(pl.DataFrame(X).lazy(), Y).coef_, sx.LDA().fit(X, Y).coef_)


def test_bytes_that_are_not_text_are_levels():
    frame = pd.DataFrame({"a": X[:, 0], "b": [b"\xfe", b"\xff"] * 100})
    assert sx.LDA().fit(frame, Y).terms_ == ["a", r"b=\xff"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (pd.Series([1j, 2j] * 100, dtype=object), "Complex"),
        (pd.Series([1, 10**400] * 100, dtype=object), "past 1e308"),
        (pd.period_range(datetime.date(2020, 1, 1), periods=200, freq="D"), "dates"),
        (pd.array([[1]] * 200, dtype=pd.ArrowDtype(pa.list_(pa.int8()))), "list"),
    ],
)
def test_unusable_cells_are_named(cells, message):
    with pytest.raises(sx.DataError, match=message):
        sx.LDA().fit(pd.DataFrame({"a": X[:, 0], "b": cells}), Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sx.LDA().fit({"a": X[:, 0]}, Y), "X is a dict"),
        (lambda: sx.LDA().fit(X, pd.Categorical([1, "a"] * 100)), "put in order"),
        (lambda: sx.LDA(priors=[None, 1]).fit(X, Y), "priors is"),
        (lambda: sx.LDA(priors={0: "half", 1: 0.5}).fit(X, Y), "priors is"),
        (lambda: sx.LDA(shrinkage=np.array([0.1, 0.2])).fit(X, Y), "shrinkage is"),
        (lambda: sx.Terms(categorical=[False, False, True]), "not a mask"),
        (lambda: sx.Terms(reference="a"), "reference is"),
        (lambda: sx.Terms(min_count="5"), "min_count is"),
    ],
)
def test_unusable_arguments_are_named(call, message):
    with pytest.raises(sx.DataError, match=message):
        call()


def test_a_finding_raised_as_an_error_leaves_the_batches_in_step():
    rows, model = np.c_[X, np.ones(200)], sx.LDA().partial_fit(X[:50], Y[:50])
    with warnings.catch_warnings(action="error"), pytest.raises(sx.FindingWarning):
        model.fit(rows[:100], Y[:100])
    model.partial_fit(rows[100:], Y[100:])
    assert_allclose(model.predict_proba(rows), sx.LDA().fit(X, Y).predict_proba(X))


def test_long_file_names(tmp_path):
    write_together({tmp_path / ("a" * 250): b"whole"})
    assert (tmp_path / ("a" * 250)).read_bytes() == b"whole"
    with pytest.raises(sx.DataError, match="Cannot write"):
        write_together({tmp_path / ("a" * 300): b""})
