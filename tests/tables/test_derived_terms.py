"""Splines, interactions and offsets, against the same terms written out by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import separatrix as sx
from separatrix.tables.splines import QUANTILES, Curves, place_knots


def by_the_book(x, t):
    cubes = np.maximum(np.subtract.outer(x, t), 0).T ** 3
    terms = [
        c - (cubes[-2] * (t[-1] - k) - cubes[-1] * (t[-2] - k)) / (t[-1] - t[-2]) for c, k in zip(cubes, t, strict=True)
    ]
    return np.array(terms[:-2]) / (t[-1] - t[0]) ** 2


@pytest.mark.parametrize("count", [3, 4, 5])
def test_knots_and_terms(count):
    rng = np.random.default_rng(count)
    x, weights = rng.normal(50, 10, 200), rng.integers(1, 5, 200)
    knots = place_knots(x, weights.astype(float), count)
    assert_allclose(knots, np.quantile(np.repeat(x, weights), QUANTILES[count]))
    assert_allclose(Curves([knots]).terms(x[None])[0], by_the_book(x, knots), atol=1e-12)
    assert place_knots(np.arange(200.0) % count, None, count) == ()


@pytest.mark.parametrize(("rows", "sites"), [(500, 3), (5_000, 30)])
def test_a_fit_equals_that_on_the_terms_written_out(rows, sites, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": rng.integers(10, 10 + sites, rows).astype(str), "age": rng.normal(50, 10, rows)})
    X["dose"] = rng.normal(size=rows)
    X.loc[::20, "age"] = np.nan
    y = rng.random(rows) < 0.5
    terms = sx.Terms(splines="age", knots=3, interactions=["dose:site", ("age", "dose")])
    fitted = sx.LogisticRegression(terms=terms).fit(X, y)
    age, levels = X["age"].fillna(X["age"].mean()), pd.get_dummies(X["site"], drop_first=True, dtype=float)
    curve = by_the_book(age.to_numpy(), np.nanquantile(X["age"], QUANTILES[3]))[0]
    products = [levels.mul(X["dose"], axis=0), age * X["dose"], curve * X["dose"]]
    written = np.column_stack([levels, age, curve, X["age"].isna(), X["dose"], *products])
    assert_allclose(fitted.coef_, sx.LogisticRegression().fit(written, y).coef_, atol=1e-7)
    assert fitted.terms_[sites - 1 : sites + 4] == ["age", "age[1]", "age=(missing)", "dose", "dose:site=11"]
    assert fitted.terms_[-2:] == ["age:dose", "age[1]:dose"]
    fitted.model_.save(tmp_path / "model.json")
    np.testing.assert_array_equal(sx.load(tmp_path).predict_proba(X), fitted.predict_proba(X))


@pytest.mark.parametrize("rows", [300, 50_000])
def test_an_offset_stands_for_a_known_coefficient(rows):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, 2))
    y = rng.random(rows) < 1 / (1 + np.exp(-X.sum(axis=1)))
    plain = sx.LogisticRegression().fit(X, y)
    offset = 3 * X[:, 0] - 20
    shifted = sx.LogisticRegression().fit(X, y, offset=offset)
    assert_allclose(shifted.predict_proba(X, offset=offset), plain.predict_proba(X), atol=1e-5)
    assert_allclose(shifted.coef_, plain.coef_ - [3, 0], atol=1e-4)
    with pytest.raises(sx.DataError, match="fitted with an offset"):
        shifted.predict(X)
