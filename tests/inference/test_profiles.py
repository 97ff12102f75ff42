"""The searches along profiles, against a plain objective and SciPy's minimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, ndtri
from sklearn.datasets import load_breast_cancer, load_iris

import separatrix as sx
from separatrix.inference import precision, profile, searches, trials, valleys
from separatrix.inference.series import series_of
from tests.support.checks import assert_close


def table(rows, columns, signal, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    scores = X @ rng.normal(size=(columns, classes)) * signal / np.sqrt(columns)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def summary_of(X, y, firth=True, weights=None, offset=None, **options):
    return sx.summarize(sx.LogisticRegression(firth=firth).fit(X, y, weights, offset), X, y, weights, offset, **options)


def twice_the_rise(X, y, firth, best, term, value, scattered=False):
    Z = np.column_stack([np.ones(len(y)), X])

    def objective(b):
        p = expit(Z @ b)
        penalty = np.linalg.slogdet((Z.T * p * (1 - p)) @ Z)[1] / 2 if firth else 0.0
        return np.logaddexp(0, (1 - 2 * y) * (Z @ b)).sum() - penalty

    def held(free):
        return objective(np.insert(free, term, value))

    rng = np.random.default_rng(0)
    starts = np.delete(best, term) * (rng.uniform(-2, 12, (200, 2)) if scattered or len(y) < 30 else np.ones((1, 2)))
    with np.errstate(all="ignore"):  # so few rows may make several valleys
        least = min(
            minimize(held, start, jac="3-point", tol=1e-7).fun
            for start in sorted(starts, key=held)[: 30 if scattered else 3]
        )
    return 2 * (least - objective(best))


@pytest.mark.parametrize(
    ("rows", "signal", "firth"), [(40, 1, False), (40, 1, True), (25, 20, True), (3_000, 1, False), (3_000, 1, True)]
)
def test_ends_and_tests_are_where_the_profile_puts_them(rows, signal, firth):
    X, y = table(rows, 2, signal)
    found = summary_of(X, y, firth, level=0.99).coefficients
    best = found["estimate"].to_numpy()
    for term, (lower, upper, root) in enumerate(found.select("lower", "upper", "statistic").rows()):
        for end in (lower, upper):
            assert twice_the_rise(X, y, firth, best, term, end) == pytest.approx(ndtri(0.995) ** 2, abs=2e-6)
        if firth:
            assert twice_the_rise(X, y, firth, best, term, 0.0) == pytest.approx(root**2, rel=1e-6)


@pytest.mark.parametrize("most_held", [0, 1 << 22])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("firth", [False, True])
def test_many_points_at_once_equal_each_by_itself(firth, classes, most_held, monkeypatch):
    monkeypatch.setattr(trials, "_MOST_HELD", most_held)
    rng = np.random.default_rng(0)
    X, y = table(2_500, 6, 1, classes)
    X = np.column_stack([X, np.eye(7)[rng.integers(7, size=len(y))][:, 1:]])  # whose products are all zero
    offset = rng.normal(size=len(y)) if classes == 2 else None
    optimum = summary_of(X, y, firth, rng.integers(1, 4, len(y)), offset).analysis.optimum
    thetas = 0.5 * rng.normal(size=(30, optimum.theta.size))
    together, alone = trials.evaluator(optimum)(thetas), trials.one_by_one(optimum, thetas)
    for name in ("value", "gradient", "inverse"):
        assert_close(getattr(together, name), getattr(alone, name), rtol=1e-9, atol=1e-12)


def test_a_row_whose_odds_overflow_keeps_its_loss():
    X, y = table(200, 2, 1)
    X[0], weights = [9_999, 0], np.append(1, np.full(199, 10_000))
    optimum = summary_of(X, y, False, weights).analysis.optimum
    thetas = np.array([[0.0, 1.0, 0.0], [0.0, -1.0, 0.0]])
    with np.errstate(over="raise"):
        together = trials.evaluator(optimum)(thetas)
    assert_close(together.value, trials.one_by_one(optimum, thetas).value, rtol=1e-12)


def test_the_series_starts_far_nearer_an_end_than_walds_interval():
    summary = summary_of(*table(3_000, 4, 2), firth=False)
    optimum, (estimate, error, upper) = summary.analysis.optimum, summary.coefficients["estimate", "std_error", "upper"]
    right = ((upper - estimate) / error).to_numpy()
    series = series_of(optimum, optimum.contrasts() / error.to_numpy()[:, None])
    assert np.abs(series.end(1.959964) - right).max() < 0.003 * np.abs(1.959964 - right).max()


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
def test_a_separated_table_gets_intervals_that_agree_with_its_tests(load):
    found = summary_of(*load(return_X_y=True)).coefficients
    assert not found["lower"].has_nulls()
    assert not found["upper"].has_nulls()
    found = found.drop_nulls("p_value")
    assert ((found["lower"] * found["upper"] > 0) == (found["p_value"] < 0.05)).all()


def test_no_point_that_a_search_passed_within_the_critical_rise_lies_outside_an_interval(monkeypatch):
    seen = []

    def watched(*given, **named):
        seen.append(searches.search(*given, **named))
        return seen[-1]

    monkeypatch.setattr(profile, "search", watched)
    monkeypatch.setattr(valleys, "search", watched)
    summary = summary_of(*load_iris(return_X_y=True))
    lower, upper, error = summary.coefficients.select("lower", "upper", "std_error").to_numpy().T
    inside = np.concatenate([found.passed[2 * found.rises < ndtri(0.975) ** 2] for found in seen])
    coefficients = inside @ summary.analysis.optimum.contrasts().T
    assert ((coefficients > lower - 1e-3 * error) & (coefficients < upper + 1e-3 * error)).all()


def test_searches_in_several_groups_agree_with_one(monkeypatch):
    X, y = table(300, 5, 1)
    whole = summary_of(X, y).coefficients.select("statistic", "lower", "upper").to_numpy()
    monkeypatch.setattr(profile, "_MOST_CELLS", 200)
    assert_close(summary_of(X, y).coefficients.select("statistic", "lower", "upper").to_numpy(), whole, atol=1e-6)


def test_firths_test_of_a_column_is_that_of_its_coefficient():
    X, y = table(60, 4, 3)
    profiled, searched = summary_of(X, y), summary_of(X, y, intervals="wald")
    assert_close(profiled.tests["p_value"].to_numpy(), profiled.coefficients["p_value"][1:].to_numpy(), rtol=1e-12)
    assert_close(profiled.tests["statistic"].to_numpy(), searched.tests["statistic"].to_numpy(), rtol=1e-6)


def test_many_separating_terms_are_profiled_unless_that_is_slow(monkeypatch):
    X, y = table(150, 44, 20)
    assert set(summary_of(X, y).coefficients["interval"]) == {"penalised profile"}
    monkeypatch.setattr(precision, "_MOST_THIN_WORK", 1e7)
    summary = summary_of(X, y)
    assert set(summary.coefficients["interval"]) == {"Wald"}
    assert "Wald intervals, as so many terms separate" in " ".join(summary.notes)


@pytest.mark.parametrize("classes", [2, 3])
def test_under_heavy_counts_each_profile_is_walds(classes):
    X, y = table(400, 3, 2, classes)
    weights = np.ceil(10 ** np.random.default_rng(0).uniform(0, 6, len(y)))
    found = summary_of(X, y, False, weights).coefficients
    estimate, error, lower, upper = found.select("estimate", "std_error", "lower", "upper").to_numpy().T
    assert_close(np.array([estimate - lower, upper - estimate]) / error, np.full((2, len(error)), 1.96), rtol=2e-3)


def test_under_complete_separation_the_summary_warns_of_the_further_valley_that_setosa_has():
    X, y = load_iris(return_X_y=True)
    X, y = X[:, :2], (y == 0).astype(int)
    summary = summary_of(X, y)
    best, upper = summary.coefficients["estimate"].to_numpy(), summary.coefficients["upper"][2]
    assert "further valley" in " ".join(summary.notes)
    rises = [twice_the_rise(X, y, True, best, 2, end, scattered=True) for end in (upper, 25.741368)]
    assert rises == pytest.approx([3.47436, ndtri(0.975) ** 2], abs=1e-5)


def with_an_outlier(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(1.5, size=24)
    return x, (2 * x + rng.logistic(size=24) > 0).astype(int)


@pytest.mark.parametrize("seed", [13, 25, 50, 71, 115])
def test_no_point_of_a_grid_within_the_critical_rise_lies_outside_an_interval(seed):
    """A row far out makes a second valley, which no search from the optimum enters."""
    x, y = with_an_outlier(seed)
    estimate, lower, upper = summary_of(x[:, None], y).coefficients.select("estimate", "lower", "upper").to_numpy().T
    axis = np.sinh(np.linspace(-4, 4, 400))
    points = np.vstack([estimate, np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)])
    log_odds = points[:, :1] + points[:, 1:] * x
    v = expit(log_odds) * expit(-log_odds)
    determinant = np.vecdot(v @ np.square(x[:, None] - x), v)
    twice = 2 * np.logaddexp(0, (1 - 2 * y) * log_odds).sum(axis=1) - np.log(determinant + 1e-300)
    inside = points[twice - twice[0] < ndtri(0.975) ** 2]
    assert ((inside > lower) & (inside < upper)).all()
    assert_close(np.array([inside.min(axis=0), inside.max(axis=0)]), np.array([lower, upper]), rtol=0.05, atol=0.05)


def test_an_end_that_a_passed_point_still_beats_is_null(monkeypatch):
    x, y = with_an_outlier(13)
    monkeypatch.setattr(valleys, "_MOST_RESTARTS", 0)
    summary = summary_of(x[:, None], y)
    assert np.isnan(summary.coefficients.select("lower", "upper").to_numpy()).any()
    assert "The search for some test or interval failed" in str(summary)
