"""The estimators are scikit-learn classifiers, and work inside its tools."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import separatrix as sx
from tests.support.checks import ESTIMATORS, answers, assert_close
from tests.support.random_tables import random_table

# For each estimator, a parameter and a value that changes its answers.
CHANGES = {
    "LDA": ("shrinkage", 0.9),
    "QDA": ("pooling", 0.9),
    "NaiveBayes": ("priors", [0.1, 0.1, 0.8]),
    "LeastSquares": ("terms", sx.Terms(categorical=("visits",))),
    "LogisticRegression": ("penalty", 0.5),
}

each_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def changed(name):
    parameter, value = CHANGES[name]
    return getattr(sx, name)(**{parameter: value})


@pytest.fixture(scope="module")
def frame():
    X, y = random_table(0, classes=3, mixed=True, missing=0.15)
    return X.to_pandas(), np.array(["low", "mid", "high"])[y]


@parametrize_with_checks([getattr(sx, name)() for name in ESTIMATORS])
def test_check_estimator(estimator, check):
    check(estimator)


@each_estimator
def test_is_a_classifier(name):
    """The checks above leave out those for classifiers unless it says so."""
    assert is_classifier(getattr(sx, name)())


def test_least_squares_offers_no_probabilities():
    assert not hasattr(sx.LeastSquares(), "predict_proba")
    assert not hasattr(sx.LeastSquares(), "predict_log_proba")


@each_estimator
def test_scaling_in_a_pipeline_changes_nothing(name):
    X, y = random_table(1, classes=3)
    X = X.to_numpy()
    pipeline = make_pipeline(StandardScaler(), getattr(sx, name)()).fit(X, y)
    alone = getattr(sx, name)().fit(X, y)

    response = "decision_function" if name == "LeastSquares" else "predict_proba"
    assert_close(getattr(pipeline, response)(X), getattr(alone, response)(X), atol=1e-7)
    assert_array_equal(pipeline.predict(X), alone.predict(X))


def test_lda_reduces_dimension_in_a_pipeline(frame):
    """The K - 1 discriminant scores hold all that LDA uses, so LDA on them gives the same posteriors."""
    X, y = frame
    pipeline = make_pipeline(sx.LDA(), sx.LDA()).fit(X, y)

    assert pipeline[0].transform(X).shape == (len(y), 2)
    assert_close(pipeline.predict_proba(X), sx.LDA().fit(X, y).predict_proba(X), atol=1e-9)


@each_estimator
def test_grid_search_in_two_processes_equals_a_plain_loop(name, frame):
    X, y = frame
    parameter, value = CHANGES[name]
    estimator, folds = getattr(sx, name)(), StratifiedKFold(3)
    grid = {parameter: [estimator.get_params()[parameter], value]}
    search = GridSearchCV(estimator, grid, cv=folds, n_jobs=2, error_score="raise").fit(X, y)

    candidates = [estimator, changed(name)]
    scores = [
        np.mean([each.fit(X.iloc[a], y[a]).score(X.iloc[b], y[b]) for a, b in folds.split(X, y)]) for each in candidates
    ]
    assert scores[0] != scores[1]
    assert_close(search.cv_results_["mean_test_score"], scores, atol=1e-12)
    assert_array_equal(search.predict(X), candidates[np.argmax(scores)].fit(X, y).predict(X))


@each_estimator
def test_clone_keeps_the_settings_and_forgets_the_fit(name, frame):
    X, y = frame
    fitted = changed(name).fit(X, y)
    copy = clone(fitted)

    assert copy.get_params() == changed(name).get_params()
    with pytest.raises(NotFittedError):
        copy.predict(X)
    assert_close(answers(copy.fit(X, y), X), answers(fitted, X), atol=1e-12)


@each_estimator
def test_pickle_keeps_the_fit(name, frame):
    X, y = frame
    X = X.assign(flat=1.0)
    fitted = changed(name).fit(X, y)
    copy = pickle.loads(pickle.dumps(fitted))

    assert_array_equal(answers(copy, X), answers(fitted, X), strict=True)
    assert_array_equal(copy.predict(X), fitted.predict(X), strict=True)
    assert list(copy.terms_) == list(fitted.terms_)
    assert "constant_column" in [finding.kind for finding in copy.findings_]
