"""What must not change an answer, for every method at fixed settings."""

from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

import separatrix as sx
from tests.support.checks import ALARMS, answers, assert_close, assert_probabilities, kinds
from tests.support.random_tables import random_table, with_missing

ROUNDING = 1e-9

# The estimator, its settings, and how closely two fits of one problem agree: the reference tolerances.
METHODS = {
    "lda": ("LDA", {}, ROUNDING),
    "lda-shrunk": ("LDA", {"shrinkage": 0.3}, ROUNDING),
    "lda-unbiased": ("LDA", {"divisor": "unbiased"}, ROUNDING),
    "qda": ("QDA", {}, ROUNDING),
    "qda-shrunk": ("QDA", {"shrinkage": 0.3}, ROUNDING),
    "qda-pooled": ("QDA", {"pooling": 0.4}, ROUNDING),
    "qda-unbiased": ("QDA", {"divisor": "unbiased"}, ROUNDING),
    "naive-bayes": ("NaiveBayes", {}, ROUNDING),
    "naive-bayes-unbiased": ("NaiveBayes", {"divisor": "unbiased"}, ROUNDING),
    "least-squares": ("LeastSquares", {}, ROUNDING),
    "logistic": ("LogisticRegression", {}, 1e-7),
    "ridge": ("LogisticRegression", {"penalty": 0.05}, 1e-7),
    "firth": ("LogisticRegression", {"firth": True}, 1e-6),
}
GAUSSIAN = [method for method, (name, *_) in METHODS.items() if name in ("LDA", "QDA", "NaiveBayes")]

# How a table is drawn, and how it is handed over.
KINDS = {
    "array": ({}, pl.DataFrame.to_numpy),
    "complete-frame": ({"mixed": True}, pl.DataFrame.clone),
    "frame": ({"mixed": True, "missing": 0.15}, pl.DataFrame.clone),
}
FRAMES = {
    "polars": pl.DataFrame.clone,
    "polars categories": lambda X: X.cast({pl.String: pl.Categorical}),
    "pandas": pl.DataFrame.to_pandas,
    "pandas categories": lambda X: X.to_pandas().astype({c.name: "category" for c in X if c.dtype == pl.String}),
    "pandas nullable": lambda X: X.to_pandas().convert_dtypes(),
    "pandas on arrow": lambda X: X.to_pandas(use_pyarrow_extension_array=True),
    "arrow": pl.DataFrame.to_arrow,
}
ARRAYS = {"row-major": lambda X: X.to_numpy(order="c"), "column-major": lambda X: X.to_numpy(order="fortran")}


@dataclass(frozen=True, eq=False)
class Problem:
    """A method, rows to fit it on, and other rows to predict."""

    method: str
    X: pl.DataFrame
    y: np.ndarray
    new: pl.DataFrame
    container: object
    weights: np.ndarray | None = None

    def estimator(self):
        name, settings, _ = METHODS[self.method]
        return getattr(sx, name)(**settings)

    def fit(self):
        return self.estimator().fit(self.container(self.X), self.y, sample_weight=self.weights)

    def answers(self, fitted=None):
        return answers(self.fit() if fitted is None else fitted, self.container(self.new))

    def rows(self, index):
        return replace(self, X=self.X[index], y=self.y[index])

    def columns(self, change):
        return replace(self, X=change(self.X), new=change(self.new))


@cache
def draw(method, classes, kind, rows=600):
    options, container = KINDS[kind]
    X, y = random_table(classes, rows + 100, classes, **options)
    return Problem(method, X[:rows], y[:rows], X[rows:], container)


def assert_same(changed, problem):
    assert_close(changed.answers(), problem.answers(), atol=METHODS[problem.method][2])


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture(params=[2, 4], ids="{}-classes".format)
def classes(request):
    return request.param


@pytest.fixture(params=["array", "frame"])
def problem(request, method, classes):
    return draw(method, classes, request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def set_block_bytes(monkeypatch):
    return lambda size: monkeypatch.setattr(import_module("separatrix.blocks.fold"), "BLOCK_BYTES", size)


def test_the_fit_is_plain_and_learns_something(problem, classes):
    """Otherwise a fallback, or an answer that ignores the features, could pass every test below."""
    fitted = problem.fit()
    assert not kinds(fitted.findings_) & ALARMS
    accuracy = np.mean(fitted.predict(problem.container(problem.X)) == problem.y)
    assert accuracy > np.bincount(problem.y).max() / len(problem.y) + 0.03
    if problem.method != "least-squares":
        assert_probabilities(problem.answers(fitted), (problem.new.height, classes))


def test_units(problem):
    units = {"x0": 1e-9, "x1": 3e7, "x2": -0.37}
    scaled = problem.columns(lambda X: X.with_columns(pl.col(name) * unit for name, unit in units.items()))
    assert_same(scaled, problem)


def test_offsets(problem):
    """Adding 1e5 rounds a cell by 1e-11, but would cost uncentred sums of squares 1e-6."""
    shifted = problem.columns(lambda X: X.with_columns(pl.col("x0") + 1e5, pl.col("x1") - 2e4))
    assert_same(shifted, problem)


def test_order_of_rows(problem, rng):
    assert_same(problem.rows(rng.permutation(len(problem.y))), problem)
    assert_same(problem.rows(np.argsort(-problem.y, kind="stable")), problem)


def test_order_of_columns(problem):
    assert_same(problem.columns(lambda X: X.select(X.columns[::-1])), problem)


def test_columns_are_matched_by_name(method, classes):
    problem = draw(method, classes, "frame")
    fitted = problem.fit()
    reordered = replace(problem, new=problem.new.select(problem.new.columns[::-1]))
    assert_close(reordered.answers(fitted), problem.answers(fitted), atol=ROUNDING)


def test_weights_equal_repeated_rows(problem, rng):
    weights = rng.integers(0, 5, len(problem.y))
    repeated = problem.rows(np.repeat(np.arange(len(weights)), weights))
    assert_same(replace(problem, weights=weights), repeated)


def test_rows_of_weight_zero_leave_no_trace(problem, classes):
    """Not even by a wild value, a missing cell, a level or a class that only they hold."""
    ghosts = problem.X[:5].with_columns(x0=pl.lit(1e9), x2=pl.lit(None, pl.Float64))
    if "colour" in ghosts.columns:
        ghosts = ghosts.with_columns(colour=pl.lit("amber"))
    X, y = pl.concat([ghosts, problem.X]), np.r_[0, 0, 1, 1, classes, problem.y]
    assert_same(replace(problem, X=X, y=y, weights=np.r_[np.zeros(5), np.ones(len(problem.y))]), problem)


def test_block_size(problem, set_block_bytes):
    """Sorted rows make blocks that lack a class."""
    problem = problem.rows(np.argsort(problem.y, kind="stable"))
    whole = problem.answers()
    set_block_bytes(3_000)
    assert_close(problem.answers(), whole, atol=ROUNDING)


def test_thread_count(problem, set_block_bytes):
    set_block_bytes(3_000)
    with threadpool_limits(1):
        alone = problem.answers()
    with threadpool_limits(3):
        assert_close(problem.answers(), alone, atol=ROUNDING)


@pytest.mark.parametrize("kind", ["array", "frame"])
@pytest.mark.parametrize("method", ["lda", "qda", "naive-bayes", "least-squares", "logistic", "ridge"])
def test_block_size_and_thread_count_on_many_rows(method, classes, kind, set_block_bytes):
    """Enough rows for the thread pool, and for logistic regression to start from a sample."""
    problem = draw(method, classes, kind, rows=40_000)
    with threadpool_limits(1):
        plain = problem.answers()
    set_block_bytes(100_000)
    for threads in (1, 3):
        with threadpool_limits(threads):
            assert_close(problem.answers(), plain, atol=METHODS[method][2])


def test_the_block_size_reaches_the_fit(set_block_bytes):
    """Sums taken in other blocks round differently. If these do not, the tests above compare nothing."""
    problem = draw("qda", 4, "array", rows=40_000)
    whole = problem.fit().covariance_
    set_block_bytes(100_000)
    assert not np.array_equal(problem.fit().covariance_, whole)


@pytest.mark.parametrize("missing", [False, True], ids=["complete", "missing"])
def test_arrays_and_frames_agree(method, classes, missing, rng):
    problem = draw(method, classes, "array")
    if missing:
        problem = problem.columns(lambda X: with_missing(X, "x1", rng.random(X.height) < 0.15))
    expected = problem.answers()
    for name, container in (ARRAYS | FRAMES).items():
        actual = replace(problem, container=container).answers()
        assert actual == pytest.approx(expected, abs=ROUNDING), name


def test_frames_of_every_library_agree_and_predict_for_each_other(method, classes, rng):
    problem = draw(method, classes, "frame")
    problem = problem.columns(lambda X: with_missing(X, "member", rng.random(X.height) < 0.15))
    fitted = problem.fit()
    expected = problem.answers(fitted)
    for name, container in FRAMES.items():
        other = replace(problem, container=container)
        assert other.answers(fitted) == pytest.approx(expected, abs=ROUNDING), f"predicting {name}"
        assert problem.answers(other.fit()) == pytest.approx(expected, abs=ROUNDING), f"fitted on {name}"


def fit_in_batches(problem, cuts):
    fitted = problem.estimator()
    for index in np.split(np.arange(len(problem.y)), cuts):
        X, y = problem.container(problem.X[index]), problem.y[index]
        weights = None if problem.weights is None else problem.weights[index]
        fitted.partial_fit(X, y, classes=np.unique(problem.y), sample_weight=weights)
    return fitted


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", GAUSSIAN)
def test_partial_fit_equals_fit(method, classes, kind, rng):
    plain = draw(method, classes, kind)
    for problem in (plain, replace(plain, weights=rng.integers(0, 5, len(plain.y)))):
        fitted = fit_in_batches(problem, [250, 251, 420])
        assert_close(problem.answers(fitted), problem.answers(), atol=ROUNDING)


@pytest.mark.parametrize("method", GAUSSIAN)
def test_partial_fit_one_class_at_a_time(method, classes):
    problem = draw(method, classes, "array")
    fitted = fit_in_batches(problem.rows(np.argsort(problem.y)), np.cumsum(np.bincount(problem.y))[:-1])
    assert_close(problem.answers(fitted), problem.answers(), atol=ROUNDING)


def test_a_saved_model_predicts_identically(problem, tmp_path):
    fitted, new = problem.fit(), problem.container(problem.new)
    fitted.model_.save(tmp_path / "model.json")
    loaded = sx.load(tmp_path / "model.json")

    assert_array_equal(loaded.predict(new), fitted.predict(new), strict=True)
    if problem.method != "least-squares":
        assert_array_equal(loaded.predict_proba(new), fitted.predict_proba(new), strict=True)
