"""Logistic fits against R's glm, nnet, brglm2 and glmnet, at the tolerances of tests/reference/README.md."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import separatrix as sx
from tests.support.checks import ALARMS, assert_close, assert_probabilities, coefficients, kinds, texts
from tests.support.formulas import design
from tests.support.tables import breast_cancer, reference

GLM = {name: case for name, case in reference("r_glm")["cases"].items() if "offset(" not in case["formula"]}
MULTINOM = reference("r_multinom")["cases"]
FIRTH = reference("r_firth")["cases"]
RIDGE = reference("r_glmnet")["cases"]["saheart_ridge"]


def log_likelihood(fitted, rows):
    observed = rows.y[:, None] == fitted.classes_
    each = fitted.predict_log_proba(rows.X)[observed]
    return each.sum() if rows.weights is None else each @ rows.weights


@pytest.mark.parametrize("name", GLM)
def test_glm(name):
    case = GLM[name]
    rows = design(case)
    fitted = sx.LogisticRegression().fit(rows.X, rows.y)

    assert fitted.classes_[1] == case["positive"]
    assert not kinds(fitted.findings_) & ALARMS
    assert_close(coefficients(fitted, rows.names(case["terms"])), [case["coef"]], rtol=1e-7)
    assert_close(fitted.predict_proba(rows.X)[rows.at(case["rows"]), 1], case["fitted"], rtol=1e-7)
    assert_close(log_likelihood(fitted, rows), case["loglik"], rtol=1e-7)


@pytest.mark.parametrize("name", MULTINOM)
def test_multinom(name):
    case = MULTINOM[name]
    rows = design(case)
    fitted = sx.LogisticRegression().fit(rows.X, rows.y, sample_weight=rows.weights)
    coef = coefficients(fitted, rows.names(case["terms"]))

    assert texts(fitted.classes_) == case["classes"]
    assert not kinds(fitted.findings_) & ALARMS
    assert_close(coef[1:] - coef[0], case["coef"], rtol=1e-7)
    assert_close(coef.sum(axis=0) / np.abs(coef).max(axis=0), np.zeros(coef.shape[1]), atol=1e-10)
    assert_close(fitted.predict_proba(rows.X)[rows.at(case["rows"])], case["fitted"], rtol=1e-7)
    assert_close(-2 * log_likelihood(fitted, rows), case["deviance"], rtol=1e-7)


@pytest.mark.parametrize("name", FIRTH)
def test_firth(name):
    case = FIRTH[name]
    rows = design(case)
    fitted = sx.LogisticRegression(firth=True).fit(rows.X, rows.y)

    assert_close(coefficients(fitted, rows.names(case["terms"])), [case["coef"]], rtol=1e-6)
    proba = expit(rows.matrix(case["terms"]) @ case["coef"])
    assert_close(fitted.predict_proba(rows.X)[:, 1], proba, atol=1e-6)


@pytest.mark.parametrize("name", ["endometrial", "iris_setosa"])
def test_a_separated_table_gets_firth_by_default(name):
    case = FIRTH[name]
    rows = design(case)
    fitted = sx.LogisticRegression().fit(rows.X, rows.y)

    assert "separation" in kinds(fitted.findings_)
    assert_close(coefficients(fitted, rows.names(case["terms"])), [case["coef"]], rtol=1e-6)


def test_quasi_separation_that_glm_misses_names_its_one_column():
    rows = design(reference("r_glm")["endometrial_separated"])
    fitted = sx.LogisticRegression().fit(rows.X, rows.y)

    assert [tuple(f.columns) for f in fitted.findings_ if f.kind == "separation"] == [("NV",)]


@pytest.mark.parametrize("name", ["endometrial", "iris_setosa"])
def test_a_separated_table_is_refused_without_firth(name):
    rows = design(FIRTH[name])
    with pytest.raises(sx.DataError) as error:
        sx.LogisticRegression(firth=False).fit(rows.X, rows.y)

    assert "separation" in kinds(error.value.findings)


def test_the_breast_cancer_table_is_separated():
    frame = breast_cancer()
    X = frame.drop("diagnosis")
    fitted = sx.LogisticRegression().fit(X, frame["diagnosis"])

    assert kinds(fitted.findings_) & ALARMS == {"separation"}
    assert_probabilities(fitted.predict_proba(X), (569, 2))


@pytest.mark.parametrize("point", RIDGE["path"], ids=lambda point: str(point["lambda"]))
def test_glmnet_ridge(point):
    rows = design(RIDGE)
    fitted = sx.LogisticRegression(penalty=point["lambda"]).fit(rows.X, rows.y)
    (coef,) = coefficients(fitted, rows.names(RIDGE["terms"]))
    matrix = rows.matrix(RIDGE["terms"])

    def standardised(b):
        return np.r_[matrix.mean(axis=0) @ b, (matrix.std(axis=0) * b)[1:]]

    log_odds = matrix @ coef
    loss = np.mean(np.logaddexp(0, log_odds) - rows.y * log_odds)
    objective = loss + point["lambda"] / 2 * np.sum(standardised(coef)[1:] ** 2)
    assert_close(objective, point["objective"], atol=1e-9)
    assert_close(standardised(coef), standardised(np.array(point["coef"])), atol=1e-4)
    assert_close(fitted.predict_proba(rows.X)[:, 1], expit(log_odds), atol=1e-12)


@pytest.mark.parametrize("name", ["wdbc_lasso", "iris_lasso"], ids=["wdbc", "iris"])
def test_ridge_equals_scikit_learn(name):
    """glmnet's one ridge case has two classes and a table that may be absent. C is 1 / (n lambda)."""
    rows, penalty = design(reference("r_glmnet")["cases"][name]), 0.02
    X = rows.X.to_numpy()
    standardised = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = LogisticRegression(C=1 / (len(X) * penalty), solver="newton-cholesky", tol=1e-12)
    peer.fit(standardised, rows.y)
    fitted = sx.LogisticRegression(penalty=penalty).fit(X, rows.y)

    assert_close(fitted.predict_proba(X), peer.predict_proba(standardised), atol=1e-7)
    assert_close(fitted.coef_ * X.std(axis=0), peer.coef_, atol=1e-7)
