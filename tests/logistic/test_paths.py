"""Penalty paths against glmnet, and against their own optimality conditions on awkward tables."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import log_softmax

import separatrix as sx
from separatrix.blocks import fold
from separatrix.logistic.lasso import held, kernels, path, streamed
from tests.support.checks import assert_close, coefficients, kinds, warned_findings
from tests.support.formulas import design
from tests.support.tables import reference

CASES = reference("r_glmnet")["cases"]


@pytest.fixture(params=["held", "screened", "streamed", "by-class"])
def route(request, monkeypatch):
    """Send small tables down each of the routes that larger ones take."""
    if request.param != "held":
        monkeypatch.setattr(fold, "BLOCK_BYTES", 1 << 15)
    if request.param == "screened":
        monkeypatch.setattr(held, "_ALL_CELLS", 0)
        monkeypatch.setattr(held, "_SPARE_TERMS", 2)
    if request.param == "by-class":
        monkeypatch.setattr(path, "_MOST_WHOLE", 0)
        monkeypatch.setattr(path, "_ROWS_TO_REPAY", 10**9)
        monkeypatch.setattr(path, "_MANY_CLASSES", 3)
    if request.param == "streamed":
        monkeypatch.setattr(streamed, "MANY", 20)
        monkeypatch.setattr(streamed, "_FEW_CHANGES", 2)
    if request.param in ("streamed", "by-class"):
        monkeypatch.setattr(path, "_MOST_HELD_ROWS", 0)
        monkeypatch.setattr(streamed, "_ALL_PARAMETERS", 12)


def log_proba(X, intercept, coef, offset=0.0):
    scores = X @ coef.T + intercept
    return log_softmax(scores if len(coef) > 1 else np.column_stack([np.zeros(len(X)), scores[:, 0] + offset]), axis=1)


def violations(fitted, X, y, l1_ratio, standardize=True, weights=None, offset=0.0):
    """The most by which each solution misses an optimality condition, on the standardised scale."""
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    centred = X - shares @ X
    deviation = np.sqrt(shares @ centred**2)
    scale, worst = deviation if standardize else 1.0, []
    for penalty, intercept, coef in zip(fitted.penalties, fitted.intercept, fitted.coef, strict=True):
        residuals = np.exp(log_proba(X, intercept, coef, offset)) - (y[:, None] == fitted.classes)
        residuals = residuals.T[-len(coef) :] * shares
        l1, l2 = penalty * l1_ratio * scale, penalty * (1 - l1_ratio) * scale**2
        missed = np.abs(residuals @ centred + l2 * coef + l1 * np.sign(coef)) - l1 * (coef == 0)
        worst.append(max((missed / deviation).max(), np.abs(residuals.sum(axis=1)).max()))
    return np.array(worst)


def drawn(rows=300, columns=12, classes=2, signal=1.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    return X, (signal * X[:, :4] @ rng.standard_normal((4, classes)) + rng.gumbel(size=(rows, classes))).argmax(axis=1)


@pytest.mark.parametrize("name", CASES)
def test_glmnet(name, route):
    case, rows = CASES[name], design(CASES[name])
    penalties, alpha = [point["lambda"] for point in case["path"]], case["alpha"]
    fitted = sx.penalty_path(rows.X, rows.y, alpha, penalties, case["standardize"])
    matrix, names = rows.matrix(case["terms"]), rows.names(case["terms"])
    order, deviation = [fitted.terms.index(name) for name in names[1:]], matrix.std(axis=0)[1:]

    def standardised(b):
        return np.column_stack([b @ matrix.mean(axis=0), b[:, 1:] * deviation])

    for point, intercept, coef in zip(case["path"], fitted.intercept, fitted.coef[:, :, order], strict=True):
        ours, b = np.column_stack([intercept, coef]), coef * (deviation if case["standardize"] else 1)
        loss = -log_proba(matrix[:, 1:], intercept, coef)[rows.y[:, None] == fitted.classes].mean()
        objective = loss + point["lambda"] * (alpha * np.abs(b) + (1 - alpha) / 2 * b**2).sum()
        assert_close(objective, point["objective"], atol=1e-9)
        assert_close(standardised(ours), standardised(np.atleast_2d(point["coef"])), atol=1e-4)
        assert np.count_nonzero(coef) == point["nonzero"]
        single = sx.LogisticRegression(point["lambda"], alpha, case["standardize"]).fit(rows.X, rows.y)
        assert_close(standardised(coefficients(single, names)), standardised(np.atleast_2d(point["coef"])), atol=1e-4)
    if alpha > 0:
        default = sx.penalty_path(rows.X, rows.y, alpha, standardize=case["standardize"])
        assert_close(default.penalties, case["lambda_max"] * np.geomspace(1, 0.01, 100), rtol=1e-9)
        assert not default.coef[0].any()
        assert default.coef[1].any()


def awkward(kind, classes):
    X, y = drawn(*{"wide": (30, 80)}.get(kind, (300, 12)), classes, signal=50 if kind == "separated" else 1)
    if kind == "collinear":
        X[:, 5], X[:, 6], X[:, 7] = X[:, 0], X[:, 1] + X[:, 2], X[:, 3] + 1e-7 * X[:, 7]
    if kind == "outliers":
        X[::60, 0] = 9999
    if kind == "units":
        X = (X + 1e4 * (np.arange(12) % 2)) * np.geomspace(1e-3, 1e3, 12)
    if kind == "rare":
        y[:] = np.where(np.arange(300) < 290, 0, np.arange(300) % classes)
    return X, y


@pytest.mark.parametrize("kind", ["wide", "separated", "collinear", "outliers", "units", "rare"])
@pytest.mark.parametrize(
    ("classes", "l1_ratio", "standardize"), [(2, 1, True), (2, 0.1, False), (4, 1, True), (5, 0.5, False)]
)
def test_solutions_are_optimal(kind, classes, l1_ratio, standardize, route):
    X, y = awkward(kind, classes)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    named = sx.penalty_path(X, y, l1_ratio, [0.01, 1e-4, 50, 0.01], standardize, sample_weight=weights)
    assert named.penalties.tolist() == [0.01, 1e-4, 50, 0.01]
    assert violations(named, X, y, l1_ratio, standardize, weights).max() < 1e-8
    assert not named.findings


@pytest.mark.parametrize(("rows", "columns", "classes"), [(5200, 40, 20), (5200, 350, 2), (400, 600, 2)])
def test_solutions_with_hundreds_of_coefficients_are_optimal(rows, columns, classes):
    X, y = drawn(rows, columns, classes, signal=0.2)
    X += 2 * X[:, :1]
    fitted = sx.penalty_path(X, y, 1, [0.003, 1e-4])
    assert np.count_nonzero(fitted.coef[-1]) > 200
    assert violations(fitted, X, y, 1).max() < 1e-8


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_default_grid_is_solved_to_a_thousandth_of_the_penalty(classes, l1_ratio, route):
    X, y = drawn(classes=classes)
    fitted = sx.penalty_path(X, y, l1_ratio)
    assert fitted.coef.shape == (100, 1 if classes == 2 else 3, 12)
    assert (violations(fitted, X, y, l1_ratio) <= (1e-3 * l1_ratio * fitted.penalties if l1_ratio else 1e-8)).all()


@pytest.mark.parametrize("l1_ratio", [0, 0.7])
def test_offset(l1_ratio, route):
    X, y = drawn()
    offset = 2 + X[:, 0] - X[:, 5]
    fitted = sx.penalty_path(X, y, l1_ratio, [5, 0.05, 0.001], offset=offset)
    assert violations(fitted, X, y, l1_ratio, offset=offset).max() < 1e-8


def test_a_weight_counts_copies(route):
    X, y = drawn(classes=3)
    counts = np.arange(len(y)) % 4
    weighted = sx.penalty_path(X, y, 0.5, [0.1, 0.003], sample_weight=counts)
    repeated = sx.penalty_path(X.repeat(counts, axis=0), y.repeat(counts), 0.5, [0.1, 0.003])
    assert_close(weighted.coef, repeated.coef, atol=1e-6)


def test_categories_equal_their_indicators(route):
    X, y = drawn(600, 4)
    codes = (np.arange(600) % 40) * (1 - y * (np.arange(600) % 3 == 0))
    frame = pl.DataFrame(X + 1e5).with_columns(city=pl.Series([f"c{code:02}" for code in codes]))
    fitted = sx.penalty_path(frame, y, 1, [0.03, 0.002])
    assert fitted.terms[4:6] == ["city=c01", "city=c02"]
    assert violations(fitted, np.column_stack([X + 1e5, np.eye(40)[codes, 1:]]), y, 1).max() < 1e-8


def test_constant_columns_stay_at_zero(route):
    X, y = drawn()
    with warned_findings() as findings:
        fitted = sx.penalty_path(np.column_stack([np.full(len(y), 0.1), X]), y, penalties=[0.01])
        alone = sx.LogisticRegression("auto", 1).fit(np.ones((len(y), 2)), y)
    assert kinds(findings) == {"constant_column"}
    assert_close(fitted.coef[..., 1:], sx.penalty_path(X, y, penalties=[0.01]).coef, atol=1e-6)
    assert not fitted.coef[..., 0].any()
    assert_close(alone.predict_proba(np.ones((1, 2)))[0, 1], y.mean(), atol=1e-9)


def test_stopping_short_is_a_finding(monkeypatch):
    monkeypatch.setattr(path, "_MOST_HELD_ROWS", 0)
    monkeypatch.setattr(streamed, "MOST_STEPS", 1)
    with warned_findings() as findings:
        sx.LogisticRegression(0.01, 1).fit(*drawn())
    assert kinds(findings) == {"not_converged"}


def test_row_terms_equal_the_library_functions():
    for score in np.linspace(-60, 60, 241):
        scores, residuals = np.array([[score]]), np.empty((1, 1))
        loss, _ = kernels.row_terms(scores, np.zeros(1), np.ones(1), residuals)
        assert_close(loss, np.logaddexp(0, score), rtol=1e-13, atol=1e-17)
        assert_close(residuals[0, 0], 1 / (1 + np.exp(-score)), rtol=1e-13, atol=1e-17)


@pytest.mark.parametrize("penalties", [[], [0.1, 0], [-1], [np.nan], "auto", [[0.1]], 0.1])
def test_bad_penalties(penalties):
    with pytest.raises(sx.DataError, match="positive numbers"):
        sx.penalty_path(*drawn(), penalties=penalties)


@pytest.mark.parametrize("l1_ratio", [-0.1, 2, np.nan, "1", None])
def test_bad_l1_ratio(l1_ratio):
    with pytest.raises(sx.DataError, match="l1_ratio"):
        sx.penalty_path(*drawn(), l1_ratio)


def test_ridge_does_not_load_numba():
    fit = "sx.LogisticRegression('auto').fit([[i % 7] for i in range(40)], [0, 1] * 20)"
    subprocess.run(
        [sys.executable, "-c", f"import sys, separatrix as sx; {fit}; assert 'numba' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("rows", [600, 6000])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.filterwarnings("ignore")
def test_a_lasso_with_no_terms_gives_the_classes_shares(rows, classes):
    X, y = pl.DataFrame({"site": ["east"] * rows}), np.minimum(np.arange(rows) % 6, classes - 1)
    fitted = sx.LogisticRegression(penalty=0.02, l1_ratio=1).fit(X, y)
    np.testing.assert_allclose(fitted.predict_proba(X[:1])[0], np.bincount(y) / rows, rtol=1e-9)


@pytest.mark.parametrize("by_class", [True, False])
def test_many_classes_reach_the_optimum_in_a_level_that_an_even_sample_would_miss(monkeypatch, by_class):
    if by_class:
        monkeypatch.setattr(path, "_MOST_WHOLE", 0)
        monkeypatch.setattr(path, "_ROWS_TO_REPAY", 10**9)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 8))
    y = (X[:, :4] + rng.gumbel(size=(len(X), 4))).argmax(axis=1)
    X[:, 4:] = np.arange(len(X))[:, None] // 3 == 1_000 * np.arange(1, 5)
    fitted = sx.penalty_path(X, y, penalties=[1e-2, 1e-4])
    assert not fitted.findings
    assert fitted.coef[-1, :, 4:].any(axis=0).all()
    assert (violations(fitted, X, y, 1.0) < 1e-6 * fitted.penalties).all()
