"""Examples from The Elements of Statistical Learning and An Introduction to Statistical Learning."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

import separatrix as sx
from tests.support.checks import assert_close, assert_close_up_to_sign, coefficients
from tests.support.formulas import design
from tests.support.tables import reference, table

BOOK = reference("textbook")
RTOL = 1e-7

# Each method with the settings that R uses by default.
METHODS = {
    "linear_regression": lambda: sx.LeastSquares(),
    "lda": lambda: sx.LDA(divisor="unbiased"),
    "qda": lambda: sx.QDA(divisor="unbiased"),
    "naive_bayes": lambda: sx.NaiveBayes(divisor="unbiased"),
    "logistic": lambda: sx.LogisticRegression(),
}


def confusion(true, predicted):
    """Counts with predictions in rows, as the books print them."""
    return confusion_matrix(true, predicted).T.tolist()


def stock_market():
    """The years before 2005 as (X, y), then 2005."""
    rows = design(BOOK["islr_smarket"])
    early = (rows.table["Year"] < 2005).to_numpy()
    return [(rows.X.filter(part), rows.y[part]) for part in (early, ~early)]


@pytest.mark.parametrize("method", BOOK["esl_table_4_1"]["recomputed"])
def test_vowel_errors(method):
    train, test = (table(file) for file in BOOK["esl_table_4_1"]["files"])
    want = BOOK["esl_table_4_1"]["recomputed"][method]
    fitted = METHODS[method]().fit(train.drop("y"), train["y"])

    errors = [np.sum(fitted.predict(part.drop("y")) != part["y"].to_numpy()) for part in (train, test)]
    assert errors == [want["train_errors"], want["test_errors"]]


@pytest.mark.parametrize(
    "name", ["esl_table_4_2", "esl_table_4_3", "islr_table_4_1", "islr_table_4_2", "islr_table_4_3"]
)
def test_logistic_coefficients(name):
    rows, want = design(BOOK[name]), BOOK[name]["recomputed"]
    fitted = sx.LogisticRegression().fit(rows.X, rows.y)

    assert_close(coefficients(fitted, rows.names(want["terms"])), [want["coef"]], rtol=RTOL)


@pytest.mark.parametrize(
    ("key", "divisor", "threshold"),
    [
        ("threshold_0.5", "unbiased", 0.5),
        ("threshold_0.2", "unbiased", 0.2),
        ("threshold_0.2_mle_divisor", "ml", 0.2),
    ],
)
def test_credit_default_lda(key, divisor, threshold):
    rows, want = design(BOOK["islr_default_lda"]), BOOK["islr_default_lda"]["recomputed"]
    risk = sx.LDA(divisor=divisor).fit(rows.X, rows.y).predict_proba(rows.X)[:, 1]

    assert confusion(rows.y == "Yes", risk > threshold) == want[key]["confusion"]
    assert_close(roc_auc_score(rows.y == "Yes", risk), want["auc"], rtol=RTOL)


@pytest.mark.parametrize("method", BOOK["islr_smarket"]["recomputed"])
def test_stock_market_in_2005(method):
    train, (X, y) = stock_market()
    fitted = METHODS[method]().fit(*train)

    assert confusion(y, fitted.predict(X)) == BOOK["islr_smarket"]["recomputed"][method]["confusion"]


def test_stock_market_lda_estimates():
    train, _ = stock_market()
    want = BOOK["islr_smarket"]["recomputed"]["lda"]
    fitted = METHODS["lda"]().fit(*train)
    scores = np.asarray(fitted.transform(pl.DataFrame({"Lag1": [0.0, 1.0, 0.0], "Lag2": [0.0, 0.0, 1.0]})))

    assert_close(fitted.priors_, want["prior"], rtol=RTOL)
    assert_close(fitted.means_, want["means"], rtol=RTOL)
    assert_close_up_to_sign(scores[1:] - scores[0], np.transpose([want["scaling"]]), rtol=RTOL)
