"""Each arrangement of a product equals the plain one, whichever this machine's BLAS would take."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from separatrix.blocks import products

FORMS = {
    "row-major": lambda X: X,
    "column-major": np.asfortranarray,
    "some columns of a wider array": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "some rows of a column-major array": lambda X: np.asfortranarray(np.vstack([X, X]))[: len(X)],
}
SHAPES = [(1, 3), (300, 1), (300, 5), (60_001, 3), (9_000, 23), (8_192, 24), (5_000, 33), (3_333, 50), (700, 300)]


@pytest.fixture(params=FORMS)
def form(request):
    return FORMS[request.param]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("small_kernels", [True, False])
def test_squares(monkeypatch, form, shape, small_kernels):
    monkeypatch.setattr(products, "has_small_kernels", lambda: small_kernels)
    X = np.random.default_rng(0).normal(size=shape)
    assert_allclose(products.row_squares(form(X)), np.einsum("ni,nj->ij", X, X), rtol=0, atol=1e-13 * len(X))


@pytest.mark.parametrize("shape", [*SHAPES, (20, 30_000)])
@pytest.mark.parametrize("vectors", [1, 3, 9, 40])
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_scores_and_sums(form, shape, vectors, precision):
    """Small whole numbers sum exactly in any order."""
    rng = np.random.default_rng(0)
    X, coef, values = (
        rng.integers(-3, 4, size).astype(precision) for size in (shape, *product([vectors], shape[::-1]))
    )
    assert_array_equal(products.row_scores(coef, form(X)), coef @ X.T, strict=True)
    assert_array_equal(products.row_sums(values, form(X)), values @ X, strict=True)


@pytest.mark.parametrize("shape", [(1, 1), (40, 3), (2_500, 17), (1_024, 40)])
def test_many_squares(form, shape):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=shape), rng.random((7, shape[0]))
    assert_allclose(products.many_squares(form(X), weights), (X.T * weights[:, None]) @ X, rtol=0, atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
def test_extremes_see_the_last_row_and_missing_cells(form, shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[-1, 0], X[0, -1] = 99.0, np.nan
    assert_array_equal(products.column_extremes(form(X)), [X.min(axis=0), X.max(axis=0)])


@pytest.mark.parametrize("shape", [(3, 5), (3, 1_000), (255, 300), (256, 300), (1_000, 300)])
def test_the_first_of_equal_values_is_the_greatest(shape):
    values = np.random.default_rng(0).integers(0, 200, shape).astype(float)
    assert_array_equal(products.first_greatest(values), values.argmax(axis=0))


def test_a_missing_value_leaves_the_greatest_among_the_places():
    values = np.random.default_rng(0).normal(size=(3, 300))
    values[1, 0] = values[:, 1] = np.nan
    assert products.first_greatest(values).max() == 2
