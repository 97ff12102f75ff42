"""Whatever route a fit takes, it ends at the optimum."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax

import separatrix as sx
from separatrix.logistic import firth, plain, ridge
from separatrix.logistic.minimise import Point
from separatrix.logistic.outliers import tempered_start
from separatrix.logistic.smoothing import smoothed


def labels(rng, scores):
    return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def distance(fitted, X, y, weights=None):
    """sqrt(g'H^-1 g): the distance to the optimum, in standard errors."""
    weights = np.ones(len(y)) if weights is None else weights
    Z = np.column_stack([np.ones(len(X)), (X - np.median(X, axis=0)) / X.std(axis=0)])
    p = fitted.predict_proba(X)[:, 1:]
    later = range(p.shape[1])
    gradient = ((p - (y[:, None] == np.arange(1, p.shape[1] + 1))).T * weights @ Z).ravel()
    hessian = np.block([[Z.T * (weights * p[:, k] * ((k == j) - p[:, j])) @ Z for k in later] for j in later])
    return np.sqrt(gradient @ np.linalg.solve(hessian, gradient))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "guise", ["plain", "sorted", "rare", "heavy", "coded", "strong", "flag", "near copy", "offset", "weights"]
)
@pytest.mark.parametrize(("count", "errors"), [(60_000, 1e-3), (31_000, 1e-7)])
def test_many_rows_end_within_their_share_of_a_standard_error(guise, n_classes, count, errors):
    rng = np.random.default_rng(n_classes)
    X = rng.standard_t(1.5, (count, 5)) if guise == "heavy" else rng.normal(size=(count, 5))
    if guise == "flag":
        X[:, 4] = rng.random(count) < 0.001
    scores = X @ rng.normal(size=(5, n_classes)) * (15 if guise == "strong" else 0.5)
    scores[:, 0] += 6 * (guise == "rare")
    y = labels(rng, scores)
    weights = rng.lognormal(0, 2, count) if guise == "weights" else None
    if guise == "sorted":
        X, y = X[y.argsort()], np.sort(y)
    if guise == "coded":
        X[rng.random(X.shape) < 0.0002] = 9999
    if guise == "near copy":
        X[:, 4] = X[:, 3] + np.isin(np.arange(count), rng.choice(count, 40))
    if guise == "offset":
        X += 1e11 * errors  # the last digit of a cell is then within the tolerance
    fitted = sx.LogisticRegression().fit(X, y, weights)
    assert fitted.findings_ == ()
    assert distance(fitted, X, y, weights) < errors * (1 if weights is None else np.sqrt(weights.mean()))


@pytest.mark.parametrize("unit", [1e-60, 1e-22, 1e-8, 1e17, 1e40])
@pytest.mark.parametrize("scaled", ["column", "weights"])
def test_many_rows_in_units_past_single_precision_give_the_same_model(scaled, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 4))
    y, units = labels(rng, X[:, :2]), np.array([1, unit if scaled == "column" else 1, 1, 1])
    fitted = sx.LogisticRegression().fit(X * units, y, np.full(len(y), unit) if scaled == "weights" else None)
    assert fitted.findings_ == ()
    np.testing.assert_allclose(fitted.coef_ * units, sx.LogisticRegression().fit(X, y).coef_, atol=1e-7)


def test_ties_that_single_precision_would_break_still_separate():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 20, (40_000, 3)) / 10 + 0.123
    edge = np.round(X[:, 0] - X[:, 1], 6)
    y = np.where(edge == 0, rng.random(len(X)) < 0.5, edge > 0)
    assert [finding.kind for finding in sx.LogisticRegression().fit(X, y).findings_] == ["separation"]


@pytest.mark.parametrize(("gaussian", "smooths"), [(True, True), (False, False)])
def test_rare_events_draw_the_hessian_to_its_gaussian_form_only_if_it_fits(gaussian, smooths, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 40)) if gaussian else (rng.random((60_000, 40)) < 0.1) * 1.0
    y = labels(rng, np.column_stack([np.full(len(X), 6.5), X[:, :4].sum(axis=1) * (1 if gaussian else 3)]))
    errors = []

    def compared(problem, point):
        whole = problem.everything.sums(point.theta, curved=True)[2]
        metric = smoothed(problem, point)
        errors.extend(
            np.linalg.norm(np.linalg.eigvals(np.linalg.solve(whole, m.matrix)) - 1) for m in (metric, point.metric)
        )
        return metric

    monkeypatch.setattr(plain, "smoothed", compared)
    assert distance(sx.LogisticRegression().fit(X, y), X, y) < 1e-3
    assert errors[0] < (0.75 if smooths else 1.05) * errors[1]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("rows", "terms", "n_classes"), [(200, 8, 2), (40, 150, 2), (40, 150, 3), (40_000, 6, 3)])
def test_ridge_is_stationary(rows, terms, n_classes, exact, standardize, monkeypatch):
    monkeypatch.setattr(ridge, "_MOST_EXACT", 10**6 * exact)
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, terms))
    y = labels(rng, X[:, :n_classes])
    X *= rng.uniform(0.1, 10, terms)
    fitted = sx.LogisticRegression(penalty=0.03, standardize=standardize).fit(X, y)
    residuals = (fitted.predict_proba(X) - np.eye(n_classes)[y])[:, -len(fitted.coef_) :]
    gradient = residuals.T @ X / rows + 0.03 * fitted.coef_ * (X.var(axis=0) if standardize else 1)
    assert np.abs(gradient / X.std(axis=0)).max() < 1e-6
    assert np.abs(residuals.mean(axis=0)).max() < 1e-6


def test_the_automatic_penalty_predicts_about_as_well_as_the_best_one():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(5_300, 60))
    truth = softmax(X @ rng.normal(size=(60, 2)) * 0.15, axis=1)
    y = labels(rng, np.log(truth))

    def loss(penalty):
        fitted = sx.LogisticRegression(penalty=penalty).fit(X[:300], y[:300])
        return -(truth[300:] * fitted.predict_log_proba(X[300:])).sum(axis=1).mean()

    assert loss("auto") < min(map(loss, np.logspace(-3, 1, 13))) + 0.01 < loss(1e-4)


def test_more_terms_than_distinct_rows_take_a_ridge_however_often_they_repeat():
    rng = np.random.default_rng(6)
    X, y = rng.normal(size=(12, 20)), np.arange(12) % 2
    weighted = sx.LogisticRegression().fit(X, y, np.full(12, 5))
    repeated = sx.LogisticRegression().fit(np.tile(X, (5, 1)), np.tile(y, 5))
    assert [finding.kind for finding in (*weighted.findings_, *repeated.findings_)] == ["too_many_terms"] * 2
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-6)


def test_many_classes_with_cells_coded_9999_reach_the_optimum(monkeypatch):
    rng = np.random.default_rng(7)
    X = rng.normal(size=(6_000, 12))
    y = labels(rng, X @ rng.normal(size=(12, 8)) * 0.6)
    X[np.arange(36), np.arange(36) % 12] = 9999
    monkeypatch.setattr(plain, "_ROUNDS", 4)
    starts = []
    monkeypatch.setattr(plain, "tempered_start", lambda problem: starts.append(tempered_start(problem)) or starts[0])
    fitted = sx.LogisticRegression().fit(X, y)
    assert starts[0] is not None
    assert fitted.findings_ == ()
    assert distance(fitted, X, y) < 1e-3


def many_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 4))
    return X, labels(rng, X @ rng.normal(size=(4, 2)) * 0.5)


@pytest.mark.parametrize("row", range(20_000, 20_006))
@pytest.mark.parametrize("agrees", [True, False])
def test_one_vast_cell_among_many_rows_counts_for_nothing_or_silences_its_column(row, agrees):
    X, y = many_rows()
    others, columns = np.arange(len(y)) != row, [0, 1, 2, 3] if agrees else [0, 2, 3]
    expected = np.zeros(4)
    expected[columns] = sx.LogisticRegression().fit(X[others][:, columns], y[others]).coef_[0]
    X[row, 1] = 1e30 if y[row] == agrees else -1e30
    fitted = sx.LogisticRegression().fit(X, y)
    assert not fitted.findings_
    np.testing.assert_allclose(fitted.coef_[0], expected, atol=1e-4)


@pytest.mark.parametrize(("row", "size"), [(202, 1e12), (208, 1e12), (208, 1e15), (209, 1e30)])
def test_one_vast_cell_among_several_classes_gives_the_optimum_or_says_not(row, size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 4))
    y = labels(rng, X @ rng.normal(size=(4, 4)) * 0.5)
    X[row, 1] = (-1) ** row * 1e7
    limit = sx.LogisticRegression().fit(X, y).coef_
    X[row, 1] *= size / 1e7
    fitted = sx.LogisticRegression().fit(X, y)
    flagged = size > 1e12 and [finding.kind for finding in fitted.findings_] == ["not_converged"]
    assert flagged or np.abs(fitted.coef_ - limit).max() < 1e-3


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("count", [12, 500, 40_000])
def test_an_unstandardised_penalty_fits_past_a_far_cell_and_refuses_a_vast_one(l1_ratio, count):
    X, y = (part[:count].copy() for part in many_rows())
    estimator = sx.LogisticRegression(penalty=1e-2, l1_ratio=l1_ratio, standardize=False)
    X[0, 1] = 1e5
    limit = estimator.fit(X, y).coef_
    X[0, 1] = 1e7
    np.testing.assert_allclose(estimator.fit(X, y).coef_, limit, atol=1e-3)
    X[0, 1] = 1e12
    with pytest.raises(sx.DataError, match=r"'x1'.*billion"):
        estimator.fit(X, y)


@pytest.mark.parametrize("count", [300, 40_000])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_an_unstandardised_penalty_tells_a_vast_cell_in_a_rare_flag_from_rounding_around_one(count, form):
    rng = np.random.default_rng(0)
    flag = (rng.random((count, 1)) < 0.03) * 1.0
    y = rng.random(count) < 0.5 + 0.3 * flag[:, 0]
    estimator = sx.LogisticRegression(penalty=1e-3, standardize=False)
    clean = estimator.fit(form(1e6 * flag), y).coef_
    noisy = 1e6 * flag + 1e-10 * rng.normal(size=flag.shape)
    np.testing.assert_allclose(estimator.fit(form(noisy), y).coef_, clean, rtol=1e-3)
    flag[5] = 1e12
    with pytest.raises(sx.DataError, match="billion"):
        estimator.fit(form(flag), y)


def test_a_firth_search_ends_when_rounding_holds_it_still(monkeypatch):
    evaluations = []

    def at(self, theta, curved=True):
        evaluations.append(theta)
        return Point(theta, 1.0 + float(np.abs(theta).sum()), np.ones((1, 1)), firth.Information(np.eye(1)))

    monkeypatch.setattr(firth.Jeffreys, "at", at)
    assert not firth._solve(None, np.zeros((1, 1)), 1e-8).converged
    assert len(evaluations) < firth._MOST_STEPS


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_few_held_out_cells_coded_9999_do_not_tune_the_other_columns_away(l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4_000, 8))
    y = rng.random(len(X)) < 1 / (1 + np.exp(-X.sum(axis=1) / 2))
    X[np.flatnonzero(~y)[:3], range(3)] = 9999
    tuned = sx.LogisticRegression(penalty="auto", l1_ratio=l1_ratio).fit(X, y)
    np.testing.assert_allclose(tuned.coef_[0, 3:], sx.LogisticRegression().fit(X, y).coef_[0, 3:], rtol=0.2)
