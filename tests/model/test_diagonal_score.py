import numpy as np
import pytest
from numpy.testing import assert_allclose

import separatrix as sx


@pytest.mark.parametrize(("offset", "gap"), [(0, 1), (1e9, 1), (0, 1e7)])
def test_naive_bayes_keeps_its_digits_far_from_zero_and_between_far_classes(offset, gap):
    y = np.arange(300) % 3
    X = np.random.default_rng(0).normal(size=(300, 4)) + offset
    X[:, 0] += gap * (y == 2)
    model = sx.NaiveBayes().fit(X, y).model_
    score = model.score
    distances = np.square(score.root * (X[:, None, :] - score.centre)).sum(axis=2)
    assert_allclose(model.scores(X), score.intercept + X @ score.coef.T - distances / 2, rtol=1e-12)
