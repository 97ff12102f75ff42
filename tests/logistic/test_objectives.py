"""The derivatives, against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from separatrix.blocks.block import Block
from separatrix.blocks.rows import HeldRows, Layout
from separatrix.logistic.firth import Jeffreys
from separatrix.logistic.likelihood import Likelihood


def problem(n_classes):
    rng = np.random.default_rng(n_classes)
    design = np.column_stack([np.ones(90), rng.normal(size=(90, 3))])
    block = Block(design, None, rng.integers(n_classes, size=90).astype(np.uint8), rng.random(90) + 0.5)
    rows = HeldRows(Layout((), (), (), ()), np.bincount(block.classes, block.weights), [block])
    return Likelihood(rows), rng.normal(size=(n_classes - 1, 4))


def differences(function, theta):
    steps = 1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)
    return np.array([(function(theta + step) - function(theta - step)) / 2e-6 for step in steps])


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_likelihood(n_classes):
    likelihood, theta = problem(n_classes)
    _, gradient, hessian = likelihood.sums(theta, curved=True)
    assert_allclose(gradient.ravel(), differences(lambda t: likelihood.at(t).value, theta), atol=1e-6)
    assert_allclose(hessian, differences(lambda t: likelihood.at(t).gradient.ravel(), theta), atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_firth(n_classes):
    likelihood, theta = problem(n_classes)
    objective = Jeffreys(likelihood)
    assert_allclose(
        objective.at(theta).gradient.ravel(), differences(lambda t: objective.at(t).value, theta), atol=1e-6
    )
