import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

import separatrix as sx
from separatrix.gaussian import lda, shrinkage


def draw(rows, terms, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 3
    X = rng.normal(size=(rows, terms)) + rng.normal(size=(rows, 1)) + 0.3 * y[:, None] * (np.arange(terms) % 2)
    return X * 10.0 ** (np.arange(terms) % 3), y


@pytest.mark.parametrize(
    "estimator",
    [sx.LDA(shrinkage=0.3), sx.LDA(shrinkage="auto"), sx.QDA(shrinkage=0.2, pooling=0.4), sx.QDA(None, "auto", "auto")],
)
def test_probabilities_follow_from_the_reported_means_and_covariances(estimator):
    X, y = draw(90, 5)
    fitted = estimator.fit(X, y)
    covariances = np.broadcast_to(fitted.covariance_, (3, 5, 5))
    densities = [multivariate_normal(m, c).logpdf(X) for m, c in zip(fitted.means_, covariances, strict=True)]
    assert_allclose(fitted.predict_proba(X), softmax(np.transpose(densities) + np.log(fitted.priors_), axis=1))


def test_pooling_and_shrinkage_follow_their_formula():
    X, y = draw(90, 5)
    own = np.array([np.cov(X[y == k].T, bias=True) for k in range(3)])
    pooled = own.mean(axis=0)
    expected = 0.8 * (0.6 * own + 0.4 * pooled) + 0.2 * np.diag(np.diag(pooled))
    assert_allclose(sx.QDA(shrinkage=0.2, pooling=0.4).fit(X, y).covariance_, expected)


@pytest.mark.parametrize("estimator", [sx.LDA(), sx.LDA(shrinkage=0.2), sx.LDA(shrinkage="auto"), sx.LeastSquares()])
def test_the_route_for_wide_tables_equals_the_plain_one(estimator, monkeypatch):
    X, y = draw(30, 250)
    X[:, 3], X[:, 4] = 0.1, y
    weights, new = 1 + np.arange(30) % 4, draw(20, 250, seed=1)[0]
    wide = estimator.fit(X, y, weights).decision_function(new)
    kinds = [finding.kind for finding in estimator.findings_]
    monkeypatch.setattr(lda, "_WIDE", 10_000)
    assert_allclose(wide, estimator.fit(X, y, weights).decision_function(new), rtol=1e-8)
    assert kinds == [finding.kind for finding in estimator.findings_]


def test_automatic_amounts_fall_as_the_evidence_grows():
    few, many = draw(45, 10), draw(4_500, 10)
    assert sx.LDA(shrinkage="auto").fit(*many).shrinkage_ < 0.01 < sx.LDA(shrinkage="auto").fit(*few).shrinkage_
    X, y = many
    assert sx.QDA(pooling="auto").fit(X, y).pooling_ > 0.7
    assert sx.QDA(pooling="auto").fit(X * (1 + y[:, None]), y).pooling_ < 0.05


def test_naive_bayes_counts_levels_with_add_one_smoothing():
    frame = pd.DataFrame({"colour": list("rrrggbrbbb")})
    fitted = sx.NaiveBayes().fit(frame, [0] * 6 + [1] * 4)
    joint = np.array([0.6 * (2 + 1) / (6 + 3), 0.4 * (0 + 1) / (4 + 3)])
    assert_allclose(fitted.predict_proba(pd.DataFrame({"colour": ["g"]})), [joint / joint.sum()])


@pytest.mark.parametrize("options", [{"shrinkage": "auto"}, {"shrinkage": 0.001, "pooling": 0.3}, {"shrinkage": 1.0}])
def test_few_rows_need_no_factor_of_a_whole_covariance(options, monkeypatch):
    X, y = draw(40, 520)
    X[y == 0, 7], X[:, 9], y[-1] = 3.0, 1.0, 3
    with monkeypatch.context() as patch:
        patch.setattr(shrinkage, "nudged", None)
        with pytest.warns(UserWarning, match="same value"):
            quick = sx.QDA(**options).fit(X, y).model_.score
    monkeypatch.setattr(shrinkage, "_MANY_TERMS", 1_000)
    with pytest.warns(UserWarning, match="same value"):
        plain = sx.QDA(**options).fit(X, y).model_.score
    assert_allclose(quick.root, plain.root, rtol=1e-7, atol=1e-8)
    assert_allclose(quick.intercept, plain.intercept, rtol=1e-10)
