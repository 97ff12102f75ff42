import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.datasets import load_digits

import separatrix as sx
from separatrix.blocks.block import Block
from separatrix.logistic.likelihood import row_terms


def separation(fitted):
    return next((finding for finding in fitted.findings_ if finding.kind == "separation"), None)


def is_separated(X, y):
    """The plain linear programme over every row and rival class."""
    Z, eye = np.column_stack([np.ones(len(X)), X]), np.eye(y.max() + 1)
    margins = np.array([np.kron(eye[own] - eye[k], z) for z, own in zip(Z, y, strict=True) for k in range(len(eye))])
    return -linprog(-margins.sum(axis=0), A_ub=-margins, b_ub=np.zeros(len(margins)), bounds=(-1, 1)).fun > 1e-6


def test_the_verdict_is_that_of_a_linear_programme():
    verdicts = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        rows, terms, n_classes = rng.integers(15, 70), rng.integers(1, 6), rng.integers(2, 5)
        X = rng.normal(size=(rows, terms))
        X = X.round() if seed % 2 else X
        scores = X @ rng.normal(size=(terms, n_classes)) * rng.choice([0.5, 2, 6]) + rng.gumbel(size=(rows, n_classes))
        y = np.unique(scores.argmax(axis=1), return_inverse=True)[1]
        if y.max() > 0:
            fitted = sx.LogisticRegression().fit(X * 10.0 ** rng.integers(-6, 7, terms), y)
            verdicts.append(is_separated(X, y))
            assert (separation(fitted) is not None) == verdicts[-1], seed
            assert "not_converged" not in [finding.kind for finding in fitted.findings_], seed
    assert 30 < sum(verdicts) < len(verdicts) - 30


@pytest.mark.parametrize("outlier", [1e4, 1e9, 1e13])
def test_a_far_outlier_on_its_own_side_changes_nothing(outlier):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = rng.random(300) < 1 / (1 + np.exp(-X[:, 0]))
    fitted = sx.LogisticRegression().fit(np.vstack([X, [outlier, 0]]), np.append(y, True))
    assert fitted.findings_ == ()
    np.testing.assert_allclose(fitted.coef_, sx.LogisticRegression().fit(X, y).coef_, rtol=1e-6)


@pytest.mark.parametrize("level", ["a", "m"])
def test_a_pure_level_among_many_rows_is_named_and_gets_firth(level):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"x": rng.normal(size=50_000), "site": rng.choice(list("bcdefgh"), 50_000)})
    y = rng.random(50_000) < 1 / (1 + np.exp(-frame["x"].to_numpy()))
    frame.loc[np.flatnonzero(y)[[5, 9_000, 20_000]], "site"] = level
    fitted = sx.LogisticRegression().fit(frame, y)
    assert separation(fitted).columns == ("site",)
    assert fitted.firth_
    assert np.abs(fitted.coef_).max() < 5


def test_a_separable_sample_of_rows_that_overlap_is_no_separation():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(60_000, 3))
    y = X.sum(axis=1) > 0
    y[[100, 30_000, 59_000]] ^= True
    assert sx.LogisticRegression().fit(X, y).findings_ == ()
    assert separation(sx.LogisticRegression().fit(X, X.sum(axis=1) > 0)).columns == ("x0", "x1", "x2")


def test_a_large_separated_model_takes_a_ridge_and_says_so():
    X, y = load_digits(return_X_y=True)
    fitted = sx.LogisticRegression().fit(X[:1200], y[:1200])
    assert "ridge" in separation(fitted).message
    assert fitted.penalty_ > 0
    assert not fitted.firth_
    assert fitted.score(X[1200:], y[1200:]) > 0.9


def test_the_loss_keeps_its_digits_where_every_row_is_surely_right():
    log_odds, weights = np.array([[-40.0, 250.0, 200.0], [-45.0, 210.0, 240.0]]), np.array([1e6, 2e6, 3e6])
    loss, residuals, curvatures = row_terms(log_odds, Block(np.ones((3, 1)), None, np.arange(3), weights), True)
    wrong = weights * np.array([np.exp(-40) + np.exp(-45), np.exp(-40), np.exp(-40)])
    np.testing.assert_allclose(loss, wrong.sum(), rtol=1e-12)
    np.testing.assert_allclose([-residuals[0, 1], -residuals[1, 2]], wrong[1:], rtol=1e-12)
    np.testing.assert_allclose([curvatures[0, 1], curvatures[2, 2]], wrong[1:], rtol=1e-12)


@pytest.mark.filterwarnings("ignore::separatrix.FindingWarning")
@pytest.mark.parametrize("seed", [11, 47, 55, 155])
def test_firth_reaches_an_optimum_under_heavy_weights(seed):
    rng = np.random.default_rng(seed)
    count, width, classes = rng.integers(12, 70), rng.integers(1, 5), rng.integers(2, 5)
    shape = (count, width)
    rows = [rng.normal(size=shape), rng.integers(0, 3, shape) * 1.0, rng.standard_cauchy(shape)][seed % 3]
    scores = rows @ rng.normal(size=(width, classes)) * rng.choice([1, 3, 10]) + rng.gumbel(size=(count, classes))
    for weights in (np.exp(4 * rng.normal(size=count)), rng.integers(1, 10**6, count)):
        fit = sx.LogisticRegression().fit(rows, scores.argmax(axis=1), weights)
        assert [finding.kind for finding in fit.findings_] == ["separation"]
