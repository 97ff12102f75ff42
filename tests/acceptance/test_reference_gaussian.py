"""LDA, QDA and naive Bayes against R's MASS and e1071, at the tolerances of tests/reference/README.md."""

import numpy as np
import pytest

import separatrix as sx
from tests.support.checks import ALARMS, assert_close, assert_close_up_to_sign, kinds, texts
from tests.support.formulas import design
from tests.support.tables import reference

DISCRIMINANT = reference("r_discriminant")["cases"]
NAIVE_BAYES = reference("r_naive_bayes")["cases"]
DIVISORS = {"moment": "unbiased", "mle": "ml"}

each_case = pytest.mark.parametrize("name", DISCRIMINANT)
each_method = pytest.mark.parametrize("method", ["lda", "qda"])
each_divisor = pytest.mark.parametrize("divisor", DIVISORS)


def fit(case, method, divisor):
    rows = design(case)
    priors = case["prior"] if case["prior_given"] else None
    estimator = getattr(sx, method.upper())(priors=priors, divisor=DIVISORS[divisor])
    return estimator.fit(rows.X, rows.y), rows


@each_case
@each_method
@each_divisor
def test_posteriors_and_training_errors(name, method, divisor):
    case = DISCRIMINANT[name]
    fitted, rows = fit(case, method, divisor)
    want = case[method][divisor]

    assert texts(fitted.classes_) == case["classes"]
    assert not kinds(fitted.findings_) & ALARMS
    assert_close(fitted.predict_proba(rows.X)[rows.at(case["rows"])], want["posterior"], atol=1e-9)
    assert np.sum(fitted.predict(rows.X) != rows.y) == want["training_errors"]


@each_case
@each_method
def test_means_and_priors(name, method):
    case = DISCRIMINANT[name]
    fitted, rows = fit(case, method, "moment")
    terms, names = list(fitted.terms_), rows.names(case["terms"])

    assert sorted(terms) == sorted(names)
    assert_close(fitted.means_[:, [terms.index(term) for term in names]], case["means"], rtol=1e-8)
    assert_close(fitted.priors_, case["prior"], rtol=1e-8)


@each_case
@each_divisor
def test_discriminant_scores(name, divisor):
    case = DISCRIMINANT[name]
    fitted, rows = fit(case, "lda", divisor)
    scores = np.asarray(fitted.transform(rows.X))[rows.at(case["rows"])]

    assert_close_up_to_sign(scores, case["lda"][divisor]["scores"], rtol=1e-8)


@each_case
@each_divisor
def test_class_covariances(name, divisor):
    case = DISCRIMINANT[name]
    fitted, _ = fit(case, "qda", divisor)

    assert_close(np.linalg.slogdet(fitted.covariance_).logabsdet, case["qda"][divisor]["log_det"], rtol=1e-8)


@each_method
def test_priors_by_label_in_any_order(method):
    case = DISCRIMINANT["iris_prior"]
    rows = design(case)
    priors = dict(zip(case["classes"][::-1], case["prior"][::-1], strict=True))
    fitted = getattr(sx, method.upper())(priors=priors).fit(rows.X, rows.y)

    proba = fitted.predict_proba(rows.X)[rows.at(case["rows"])]
    assert_close(proba, case[method]["mle"]["posterior"], atol=1e-9)


@pytest.mark.parametrize("name", NAIVE_BAYES)
def test_naive_bayes(name):
    case = NAIVE_BAYES[name]
    rows = design(case)
    fitted = sx.NaiveBayes(divisor="unbiased").fit(rows.X, rows.y)

    assert texts(fitted.classes_) == case["classes"]
    assert_close(fitted.predict_proba(rows.X)[rows.at(case["rows"])], case["posterior"], atol=1e-9)
    assert np.sum(fitted.predict(rows.X) != rows.y) == case["training_errors"]
