import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import separatrix as sx


def patients(rows=300, sites=3):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(50, 10, rows)),
            "site": [f"s{site}" for site in rng.integers(sites, size=rows)],
            "smoker": rng.random(rows) < 0.4,
            "grade": rng.choice([10, 2, 3], rows),
        }
    )
    return frame, rng.random(rows) < 0.4


def test_terms_are_named_and_ordered():
    X, y = patients()
    terms = sx.Terms(categorical=["grade"], reference={"site": "s1"})
    expected = ["age", "age=(missing)", "site=s0", "site=s2", "smoker", "grade=3", "grade=10"]
    assert sx.LDA(terms=terms).fit(X, y).terms_ == expected
    X["site"] = pd.Categorical(X["site"], ["s2", "unused", "s1", "s0"])
    assert sx.LDA().fit(X[["site"]], y).terms_ == ["site=s1", "site=s0"]


@pytest.mark.parametrize(("rows", "sites"), [(300, 3), (8_000, 40)])
@pytest.mark.parametrize("level", ["elsewhere", None])
def test_an_unseen_or_missing_level_scores_as_the_training_average(rows, sites, level):
    X, y = patients(rows, sites)
    fitted = sx.LogisticRegression().fit(X, y)
    with pytest.warns(sx.FindingWarning) as caught:
        scores = fitted.decision_function(X.assign(site=level))
    assert [warning.message.finding.kind for warning in caught] == ["unseen_level" if level else "missing_values"]
    assert_allclose(scores.mean(), fitted.decision_function(X).mean())


def test_a_first_missing_number_at_prediction_takes_the_training_mean():
    rng = np.random.default_rng(1)
    X, y = rng.normal(5, 1, (100, 2)), np.arange(100) % 2
    for method in (sx.LDA, sx.QDA, sx.NaiveBayes, sx.LogisticRegression):
        fitted = method().fit(X, y)
        with pytest.warns(sx.FindingWarning, match="1 missing cell in 'x1'"):
            found = fitted.predict_proba([[4.0, np.nan]])
        assert_allclose(found, fitted.predict_proba([[4.0, X[:, 1].mean()]]))


def test_codes_match_whatever_type_they_come_in():
    X, y = patients()
    fitted = sx.LDA(terms=sx.Terms(categorical=["grade"])).fit(X, y)
    expected = fitted.predict_proba(X)
    retyped = X.assign(grade=X["grade"].astype(float).astype(str), smoker=X["smoker"].astype(int))
    assert_allclose(fitted.predict_proba(pl.from_pandas(retyped)), expected)


def test_rare_levels_are_pooled():
    X = pd.DataFrame({"town": ["a"] * 10 + ["b"] * 10 + ["c", "d", "d", "e"]})
    fitted = sx.LDA(terms=sx.Terms(min_count=3)).fit(X, np.arange(24) % 2)
    assert fitted.terms_ == ["town=b", "town=(other)"]
    assert_allclose(*fitted.predict_proba(pd.DataFrame({"town": ["c", "e"]})))


def test_missing_can_drop_or_raise():
    X, y = patients()
    complete = X["age"].notna().to_numpy()
    assert_allclose(
        sx.LDA(terms=sx.Terms(missing="drop")).fit(X, y).coef_, sx.LDA().fit(X[complete], y[complete]).coef_
    )
    strict = sx.LDA(terms=sx.Terms(missing="raise"))
    message = f"'age' has a missing cell in row {complete.argmin() + 1},"
    with pytest.raises(sx.DataError, match=message):
        strict.fit(X, y)
    with pytest.raises(sx.DataError, match=message):
        strict.fit(X[complete], y[complete]).predict(X)
