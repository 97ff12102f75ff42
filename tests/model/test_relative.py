"""Many rows of two classes are scored by their log-odds alone, which must change no prediction."""

import numpy as np
import pytest
from scipy.special import log_softmax

import separatrix as sx


@pytest.mark.parametrize("method", [sx.LDA, sx.LogisticRegression])
def test_predictions_follow_from_the_whole_scores(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6_000, 8))
    model = method().fit(X, X[:, 0] + rng.logistic(size=len(X)) > 1).model_
    X[:2, 0] = 1e4, -1e4
    scores = model.scores(X)
    np.testing.assert_allclose(scores, X @ model.score.coef.T + model.score.intercept, atol=1e-10)
    np.testing.assert_allclose(model.predict_log_proba(X), log_softmax(scores, axis=1), atol=1e-10)
    np.testing.assert_allclose(model.predict_proba(X), np.exp(log_softmax(scores, axis=1)), atol=1e-12)
    np.testing.assert_array_equal(model.predict(X), scores[:, 1] > scores[:, 0])
