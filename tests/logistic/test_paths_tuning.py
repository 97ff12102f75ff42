"""Tuned penalties: against cv.glmnet, against plain refits, and on tables whose truth is known."""

import numpy as np
import pytest
from scipy.special import expit

import separatrix as sx
from separatrix.fitting import fit_model
from separatrix.logistic.method import Logistic
from separatrix.logistic.paths import Path
from separatrix.logistic.ridge import RidgePath, prepare_ridge
from separatrix.logistic.splines import Splines
from separatrix.logistic.tuning import against_first, held_out, tune_lasso
from separatrix.tables.encode import Encoder
from separatrix.tables.learn import learn
from tests.logistic.test_paths import drawn
from tests.support.checks import assert_close
from tests.support.formulas import design
from tests.support.tables import reference


def as_data(X, y, weights=None, offset=None):
    return sx.LogisticRegression()._labelled(X, y, weights, offset=offset)


def as_rows(X, y, weights=None, offset=None):
    data = as_data(X, y, weights, offset)
    return Encoder(learn(data.table, data.weights, sx.Terms())[0], data.table).rows(data)


def in_folds(X, y, count):
    fold = np.arange(len(y)) % count
    return [(as_rows(X[fold != f], y[fold != f]), as_rows(X[fold == f], y[fold == f])) for f in range(count)]


def along(pairs, penalties):
    fits = [Path(1.0, penalties).fit(train, list) for train, _ in pairs]
    return held_out(pairs, [(against_first(fit.intercept), against_first(fit.coef)) for fit in fits])


def log_loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


def test_cv_glmnet():
    glmnet = reference("r_glmnet")
    case, cv = glmnet["cases"]["saheart_lasso"], glmnet["cv_saheart_lasso"]
    rows, penalties = design(case), np.array(cv["lambda"])
    losses = along(in_folds(rows.matrix(case["terms"])[:, 1:], rows.y, 10), penalties)
    assert_close(2 * losses.mean, cv["cvm"], atol=1e-7)
    assert_close(2 * losses.error, cv["cvsd"], atol=1e-7)
    assert penalties[losses.choice(cautious=False)] == cv["lambda_min"]
    assert penalties[losses.choice(cautious=True)] == cv["lambda_1se"]


def test_one_holdout_takes_its_error_from_the_rows():
    X, y = drawn()
    weights, offset, coef = 1.0 + np.arange(300) % 3, X[:, 7], np.full(12, 0.1)
    rows = as_rows(X, y, weights, offset)
    losses = held_out([(rows, rows)], [(np.array([[0.3]]), coef[None, None])])
    each = np.logaddexp(0, (1 - 2 * y) * (X @ coef + 0.3 + offset)).repeat(weights.astype(int))
    assert_close(losses.mean, [each.mean()], rtol=1e-12)
    assert_close(losses.error, [each.std() / np.sqrt(len(each))], rtol=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("cautious", [False, True])
def test_stopping_early_chooses_as_the_whole_path_does(classes, cautious):
    pairs, penalties = in_folds(*drawn(200, 30, classes), 5), 0.4 * 10 ** (-np.arange(30) / 8)
    chosen = tune_lasso(pairs, 0.4, 1.0, True, cautious)
    assert_close(chosen, penalties[along(pairs, penalties).choice(cautious)], rtol=1e-12)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_tuned_fit_is_the_fit_at_its_penalty(l1_ratio):
    X, y = drawn(300, 25)
    best, cautious = (sx.LogisticRegression(rule, l1_ratio).fit(X, y) for rule in ("auto", "1se"))
    assert cautious.penalty_ > best.penalty_
    assert best.model_.method == {0: "ridge", 0.5: "elastic-net", 1: "lasso"}[l1_ratio]
    assert_close(best.coef_, sx.LogisticRegression(best.penalty_, l1_ratio).fit(X, y).coef_, atol=1e-6)


def test_unstandardised_tuning_reaches_a_column_of_small_spread():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 3))
    y = (rng.random(400) < expit(3 * X[:, 0])).astype(int)
    fitted = sx.LogisticRegression("auto", 1, standardize=False).fit(X * [1e-3, 1e3, 1], y)
    assert 2 < fitted.coef_[0, 0] * 1e-3 < 4


def test_tuning_without_folds_says_so():
    with pytest.raises(sx.DataError, match="held out"):
        Logistic("auto", 1.0).fit(as_rows(*drawn()), list)


@pytest.mark.parametrize("classes", [2, 3])
def test_rough_ridge_fits_are_near_the_exact_ones(classes):
    X, y = drawn(6_000, 30, classes)
    X[:, -1] = np.arange(6_000) < 6  # its coefficient moves far as the penalty changes
    ridge = prepare_ridge(as_rows(X, y), True)
    path = RidgePath(ridge)
    assert ridge.problem.staged
    for penalty in 1e-3 * 2.0 ** np.array([0, 1, 2, -1, -2, -6, 8]):
        objective = ridge.objective(penalty, ridge.problem.everything)
        assert objective.at(path.solve(penalty).theta).value < objective.at(ridge.solve(penalty).theta).value + 0.01


def curved(bend, classes=2):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5_600, 6))
    scores = np.outer(X[:, 0] + bend * (X[:, 1] ** 2 - 1), np.arange(classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def spline_fit(X, y):
    return fit_model(Splines(), as_data(X[:600], y[:600]), sx.Terms(splines=range(6))).model


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("bend", "least", "most"), [(0, 0.99, 1.01), (1, 0.5, 0.88)])
def test_splines_bend_only_where_that_helps(classes, bend, least, most):
    X, y = curved(bend, classes)
    ridge = sx.LogisticRegression("auto").fit(X[:600], y[:600])
    assert least < log_loss(spline_fit(X, y), X[600:], y[600:]) / log_loss(ridge, X[600:], y[600:]) < most


def test_splines_do_not_depend_on_units():
    X, y = curved(1)
    other = (X + 100) * np.geomspace(1e-4, 1e4, 6)
    assert_close(spline_fit(other, y).predict_proba(other), spline_fit(X, y).predict_proba(X), atol=1e-5)


def test_splines_bend_the_column_that_needs_it():
    model, steps = spline_fit(*curved(1)), 1.5 * np.eye(6)
    log_odds = [np.diff(model.predict_log_proba(rows))[:, 0] for rows in (-steps, 0 * steps, steps)]
    bends = np.abs(np.diff(log_odds, 2, axis=0)[0])
    assert bends[1] > 5 * np.delete(bends, 1).max()


def test_a_tiny_l1_part_is_tuned_like_ridge():
    X, y = drawn(300, 25)
    ridge, nearly = (sx.LogisticRegression("auto", l1_ratio).fit(X, y) for l1_ratio in (0, 1e-12))
    assert 0.5 < nearly.penalty_ / ridge.penalty_ < 2
