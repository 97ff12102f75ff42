"""Arrays on a device give the models that NumPy's do, and stay where they are.

The strict namespace's second device refuses to mix with NumPy, as a GPU does. CuPy runs too where there is a GPU.
"""

from importlib.util import find_spec

import array_api_strict
import numpy as np
import pytest

import separatrix as sx
from separatrix.blocks import fold
from separatrix.blocks.device import to_host
from separatrix.tables import device

METHODS = {
    "lda": sx.LDA,
    "shrunk-lda": lambda: sx.LDA(shrinkage="auto"),
    "qda": sx.QDA,
    "naive-bayes": sx.NaiveBayes,
    "least-squares": sx.LeastSquares,
    "logistic": sx.LogisticRegression,
    "ridge": lambda: sx.LogisticRegression(penalty=0.01),
}


@pytest.fixture(params=["strict", "cupy"] if find_spec("cupy") else ["strict"])
def put(request, monkeypatch):
    """Moves an array to the device, whose blocks are made small enough to be several."""
    monkeypatch.setattr(fold, "DEVICE_BLOCK_BYTES", 1 << 19)
    if request.param == "cupy":
        return pytest.importorskip("cupy").asarray
    return lambda values: array_api_strict.asarray(values, device=array_api_strict.Device("device1"))


@pytest.fixture
def fetched(monkeypatch):
    """The shapes of the tables that were copied to the host."""
    shapes = []

    def watched(array):
        if array.ndim == 2:
            shapes.append(array.shape)
        return to_host(array)

    monkeypatch.setattr(device, "to_host", watched)
    return shapes


def table(rows, classes=2, columns=6, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, classes, rows)
    return rng.standard_normal((rows, columns)) + 0.5 * rng.standard_normal((classes, columns))[y], y


def assert_same(make, put, X, y, weights=None, tolerance=1e-8):
    here = make().fit(X, y, weights)
    there = make().fit(put(X), put(y), None if weights is None else put(weights))
    assert [finding.message for finding in there.findings_] == [finding.message for finding in here.findings_]
    np.testing.assert_array_equal(there.classes_, here.classes_, strict=True)
    outputs = ("predict_proba", "predict_log_proba") if hasattr(here, "predict_proba") else ("scores",)
    for output in (*outputs, "decision_function", "predict"):
        found = getattr(there, output)(put(X))
        assert (type(found), found.device) == (type(put(X)), put(X).device)
        if output in (outputs[0], "predict"):
            np.testing.assert_allclose(to_host(found), getattr(here, output)(X), rtol=0, atol=tolerance)
        np.testing.assert_allclose(to_host(found), getattr(there, output)(X), rtol=1e-7, atol=1e-7)
    return there


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("rows", "classes"), [(12, 2), (500, 3), (40_000, 2), (40_000, 10)])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_fit_on_the_device_is_the_fit_in_memory(put, fetched, method, rows, classes, weighted):
    X, y = table(rows, classes, columns=1 if rows < 100 else 6)
    weights = np.random.default_rng(1).integers(0, 4, rows) + (rows < 100) * 1.0 if weighted else None
    assert_same(METHODS[method], put, X, y, weights)
    assert fetched == []


CHANGES = {
    "float32": lambda X, y: (X.astype(np.float32), y.astype(np.float32)),
    "whole numbers": lambda X, y: ((4 * X).astype(np.int32), 7 * y - 3),
    "column-major": lambda X, y: (np.asfortranarray(X), y.astype(bool)),
    "raw units": lambda X, y: (X * np.geomspace(1e-3, 1e3, 6) + 1e4, y),
    "sorted": lambda X, y: (X[y.argsort()], np.sort(y)),
    "redundant": lambda X, y: (np.column_stack([X[:, 0], np.full(len(X), 0.1), X, X[:, 1] - X[:, 2]]), y),
    "powers of a year": lambda X, y: (np.column_stack([X, np.vander(2000 + np.round(5 * X[:, 0]), 4)[:, :3]]), y),
    "rare indicator": lambda X, y: (np.column_stack([X, np.arange(len(X)) % 999 == 0]), y),
}


@pytest.mark.parametrize("method", ["lda", "qda", "least-squares", "logistic", "ridge"])
@pytest.mark.parametrize("change", CHANGES)
def test_awkward_columns_stay_on_the_device(put, fetched, method, change):
    tolerance = 1e-5 if change == "powers of a year" else 1e-8
    assert_same(METHODS[method], put, *CHANGES[change](*table(36_000)), tolerance=tolerance)
    assert fetched == []


@pytest.mark.parametrize(("classes", "columns"), [(40, 40), (7, 260)])
def test_the_coefficients_of_many_classes_need_no_hessian(put, fetched, classes, columns):
    assert_same(METHODS["ridge"], put, *table(600, classes, columns), tolerance=1e-6)
    assert fetched == []


def test_an_offset_goes_with_its_rows(put):
    X, y = table(40_000)
    offset = np.random.default_rng(2).standard_normal(len(X))
    here = sx.LogisticRegression().fit(X, y, offset=offset).predict_proba(X, offset)
    there = sx.LogisticRegression().fit(put(X), put(y), offset=put(offset)).predict_proba(put(X), put(offset))
    np.testing.assert_allclose(to_host(there), here, rtol=0, atol=1e-8)


def test_text_labels_are_predicted_on_the_host(put, fetched):
    X, y = table(300, 3)
    labels = np.array(["a", "b", "c"])[y]
    np.testing.assert_array_equal(sx.LDA().fit(put(X), labels).predict(put(X)), sx.LDA().fit(X, labels).predict(X))
    assert fetched == []


def test_the_axes_of_lda_stay_on_the_device(put):
    X, y = table(300, 4)
    np.testing.assert_allclose(to_host(sx.LDA().fit(put(X), y).transform(put(X))), sx.LDA().fit_transform(X, y))


@pytest.mark.parametrize("method", METHODS)
def test_missing_cells_and_labels_are_handled_as_in_memory(put, method):
    X, y = table(3_000)
    X[::7, 2], y = np.nan, np.where(np.arange(len(y)) == 5, np.nan, y)
    assert "missing_values" in {finding.kind for finding in assert_same(METHODS[method], put, X, y).findings_}


@pytest.mark.parametrize(
    "make",
    [
        lambda: sx.LogisticRegression(penalty="auto"),
        lambda: sx.LogisticRegression(penalty=0.01, l1_ratio=1.0),
        lambda: sx.LogisticRegression(firth=True),
        lambda: sx.LogisticRegression(terms=sx.Terms(splines=[0])),
        lambda: sx.LogisticGD(n_steps=20),
    ],
)
def test_other_fits_read_a_copy_on_the_host(put, make):
    assert_same(make, put, *table(400), tolerance=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_separated_and_wide_tables(put, method):
    X, y = table(200)
    X[:, 0] += 100 * y
    assert_same(METHODS[method], put, X, y, tolerance=1e-7)
    assert_same(METHODS[method], put, *table(30, columns=250), tolerance=1e-7)


def test_summaries_and_validation_take_device_arrays(put):
    X, y = table(400)
    fitted = sx.LogisticRegression().fit(X, y)
    assert str(sx.summarize(fitted, put(X), put(y))) == str(sx.summarize(fitted, X, y))
    assert str(sx.validate(sx.LDA(), put(X), put(y))) == str(sx.validate(sx.LDA(), X, y))


def test_an_infinite_cell_is_named(put):
    X, y = table(40_000)
    fitted = sx.LDA().fit(X, y)
    X[39_000, 4] = np.inf
    for call in (fitted.predict, lambda cells: sx.LogisticRegression().fit(cells, y)):
        with pytest.raises(sx.DataError, match=r"'x4' has an infinite value, inf, in row 39,001"):
            call(put(X))


def test_the_users_arrays_are_not_written_to(put):
    X, y = table(3_000, 3)
    cells, labels = put((X + 1e4).copy()), put(y.copy())
    for make in METHODS.values():
        make().fit(cells, labels).predict(cells)
    np.testing.assert_array_equal(to_host(cells), X + 1e4)
    np.testing.assert_array_equal(to_host(labels), y)
