"""Each product of a block, dense or mixed, against plain NumPy on the whole matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from separatrix.blocks.block import Block, SparsePart, stack
from separatrix.blocks.moments import block_moments, merge

RNG = np.random.default_rng(0)
ROWS, SPARSE_AT, DENSE_AT = 2_500, np.array([1, 2, 5]), np.array([0, 3, 4, 6])
X = RNG.normal(size=(ROWS, 7))
X[:, SPARSE_AT] *= RNG.random((ROWS, 3)) < 0.3
CLASSES, WEIGHTS = RNG.integers(3, size=ROWS).astype(np.uint8), RNG.random(ROWS) + 0.1


@pytest.fixture(params=["row-major", "column-major", "mixed"])
def block(request):
    if request.param == "mixed":
        return Block(X[:, DENSE_AT], SparsePart(csr_array(X[:, SPARSE_AT]), SPARSE_AT, DENSE_AT), CLASSES, WEIGHTS)
    return Block(np.array(X, order="C" if request.param == "row-major" else "F"), None, CLASSES, WEIGHTS)


@pytest.mark.parametrize("count", [1, 3, 20])
def test_products(block, count):
    rng = np.random.default_rng(count)
    coef, values, forms = rng.normal(size=(count, 7)), rng.random((count, ROWS)), rng.normal(size=(count, 7, 7))
    assert_allclose(block.scores(coef), coef @ X.T, atol=1e-12)
    assert_allclose(block.sums(values), values @ X, atol=1e-10)
    assert_allclose(block.grams(values), np.einsum("mn,ni,nj->mij", values, X, X), atol=1e-10)
    assert_allclose(block.quadratics(forms), np.einsum("mij,ni,nj->mn", forms, X, X), atol=1e-11)


def test_rows_and_terms(block):
    rows, terms = np.array([7, 3, 3, 99]), np.array([0, 2, 4, 5])
    assert_allclose(block.take(rows).select(terms).to_dense(), X[np.ix_(rows, terms)])
    assert_allclose(stack([block.take(slice(0, 10)), block.take(slice(10, None))]).to_dense(), X)
    assert_allclose(block.extremes(), [X.min(axis=0), X.max(axis=0)])
    centre = block.typical(15)
    assert_allclose(block.with_intercept(centre).to_dense(), np.column_stack([np.ones(ROWS), X - centre]))


@pytest.mark.parametrize("form", ["each", "pooled", "diagonal"])
def test_merged_moments_are_those_of_all_the_rows(block, form):
    parts = [block_moments(block.take(span), 3, form) for span in (slice(0, 2), slice(2, 2_300), slice(2_300, None))]
    moments = merge(merge(parts[0], parts[1]), parts[2])
    members = [k == CLASSES for k in range(3)]
    scatter = np.array([np.cov(X[m].T, aweights=WEIGHTS[m], bias=True) * WEIGHTS[m].sum() for m in members])
    expected = {"each": scatter, "pooled": scatter.sum(axis=0), "diagonal": scatter.diagonal(axis1=1, axis2=2)}
    assert_allclose(moments.mean, [np.average(X[m], axis=0, weights=WEIGHTS[m]) for m in members], atol=1e-13)
    assert_allclose(moments.scatter, expected[form], atol=1e-10)
