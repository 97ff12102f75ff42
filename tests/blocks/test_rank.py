import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import separatrix as sx

METHODS = [sx.LDA, sx.QDA, sx.LeastSquares, sx.LogisticRegression]


def kinds(fitted):
    return [finding.kind for finding in fitted.findings_]


@pytest.mark.parametrize("rows", [400, 40_000])
@pytest.mark.parametrize("method", METHODS)
def test_a_year_its_square_and_its_cube_are_all_kept_with_their_digits(method, rows):
    rng = np.random.default_rng(0)
    t = rng.integers(-15, 16, rows).astype(float)
    y = rng.random(rows) < 1 / (1 + np.exp(-(t**3) / 2000 + t / 10))
    raw, centred = ((t + offset)[:, None] ** [1, 2, 3] for offset in (2005, 0))
    fitted = method().fit(raw, y)
    assert kinds(fitted) == []
    expected = method().fit(centred, y).decision_function(centred)
    assert_allclose(fitted.decision_function(raw), expected, atol=1e-6 if rows == 400 else 1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_duration_is_collinear_with_start_and_end_times_that_nearly_are(method):
    rng = np.random.default_rng(1)
    start, duration = 1.7e9 + rng.uniform(0, 3e7, 500).round(), rng.normal(1000, 100, 500).round()
    y = rng.random(500) < 1 / (1 + np.exp(-(duration - 1000) / 100))
    frame = pd.DataFrame({"start": start, "end": start + duration, "duration": duration, "z": rng.normal(size=500)})
    fitted = method().fit(frame, y)
    assert kinds(fitted) == ["collinear"]
    assert fitted.findings_[0].columns[0] == "duration"
    plain = frame.drop(columns="end")
    assert_allclose(fitted.decision_function(frame), method().fit(plain, y).decision_function(plain), atol=1e-6)


@pytest.mark.parametrize("method", [sx.LDA, sx.LeastSquares, sx.LogisticRegression])
def test_nested_categories_are_collinear_in_sparse_blocks(method):
    rng = np.random.default_rng(2)
    town = rng.integers(60, size=6_000)
    frame = pd.DataFrame({"town": town.astype(str), "county": (town // 10).astype(str), "x": rng.normal(size=6_000)})
    y = rng.random(6_000) < 1 / (1 + np.exp(-frame["x"] - town / 60))
    fitted = method().fit(frame, y)
    assert kinds(fitted) == ["collinear"]
    dummies = pd.get_dummies(frame.drop(columns="county"), drop_first=True, dtype=float)
    assert_allclose(fitted.decision_function(frame), method().fit(dummies, y).decision_function(dummies), atol=1e-7)


@pytest.mark.parametrize("method", [*METHODS, sx.NaiveBayes])
def test_rounding_noise_is_not_variation(method):
    rng = np.random.default_rng(3)
    y = np.arange(100) % 2
    X = np.column_stack([rng.normal(size=100), np.where(y, 0.1 + 0.2, 0.3)])
    assert kinds(method().fit(X, y)) == ["constant_column"]


@pytest.mark.parametrize("method", [*METHODS, sx.NaiveBayes])
def test_a_table_of_constants_gives_the_class_shares(method):
    fitted = method().fit(np.ones((10, 2)), [0] * 7 + [1] * 3)
    expected = -0.2 if method is sx.LeastSquares else np.log(3 / 7)
    assert_allclose(fitted.decision_function(np.ones((1, 2))), [expected])
