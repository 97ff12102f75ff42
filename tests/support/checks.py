"""What tests ask of a fitted estimator, through its public attributes alone."""

import warnings
from contextlib import contextmanager

import numpy as np
from numpy.testing import assert_allclose

import separatrix as sx
from tests.support.formulas import INTERCEPT

ESTIMATORS = ("LDA", "QDA", "NaiveBayes", "LeastSquares", "LogisticRegression")

# Findings that say the plain estimate could not be given.
ALARMS = {"separation", "collinear", "constant_column", "singular_covariance", "too_many_terms", "diverged"}


@contextmanager
def warned_findings():
    """A list that, after the block, holds the findings raised in it. A RuntimeWarning is still an error."""
    findings = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sx.FindingWarning)
        yield findings
    findings.extend(w.message.finding for w in caught if issubclass(w.category, sx.FindingWarning))


def kinds(findings):
    return {finding.kind for finding in findings}


def texts(labels):
    return [str(label) for label in labels]


def answers(fitted, X):
    """Probabilities, or the scores of the one method that has none."""
    return fitted.decision_function(X) if isinstance(fitted, sx.LeastSquares) else fitted.predict_proba(X)


def coefficients(fitted, names):
    """Intercepts and slopes in the order of `names`, which must be all the terms. A row for each score."""
    terms = [INTERCEPT, *fitted.terms_]
    assert sorted(terms) == sorted(names)
    return np.column_stack([fitted.intercept_, fitted.coef_])[:, [terms.index(name) for name in names]]


def assert_close(actual, expected, *, rtol=0.0, atol=0.0):
    """Equal within the given tolerance and no other, with no broadcasting and no NaN."""
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=False)


def assert_close_up_to_sign(actual, expected, *, rtol):
    """Equal once each column has been given the sign of its counterpart."""
    assert np.shape(actual) == np.shape(expected)
    assert_close(actual * np.sign(np.sum(actual * np.asarray(expected), axis=0)), expected, rtol=rtol)


def assert_probabilities(proba, shape):
    assert proba.shape == shape
    assert np.all((proba >= 0) & (proba <= 1))
    assert_close(proba.sum(axis=1), np.ones(shape[0]), atol=1e-12)
