"""Regions, contours and ellipses are where the model says they are."""

from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2

import separatrix as sx
from separatrix.plot.gaussians import discriminants_data, ellipses_data, outlines
from separatrix.plot.maps import regions_data
from tests.support.random_tables import random_table

LIMITS = ((-4, 4), (-3, 5))


def covered(rings, places):
    return sum((Path(ring).contains_points(places) for ring in rings), np.zeros(len(places), dtype=int)) % 2 == 1


def agreement(data, places, predicted):
    """The share of places that lie in the region of their predicted class, and in no other."""
    inside = np.array([covered(region, places) for region in data.regions]).T
    return (inside == np.eye(len(data.regions), dtype=bool)[predicted]).all(axis=1).mean()


def somewhere(limits=LIMITS):
    return np.random.default_rng(0).uniform(*np.transpose(limits), (3000, 2))


@pytest.mark.parametrize("classes", [2, 11])
@pytest.mark.parametrize("name", ["LDA", "QDA", "NaiveBayes", "LeastSquares", "LogisticRegression"])
def test_regions_are_the_predictions(name, classes):
    fitted = getattr(sx, name)().fit(*random_table(0, classes=classes, numbers=2))
    assert agreement(regions_data(fitted.model_, limits=LIMITS), somewhere(), fitted.predict(somewhere())) > 0.998


@pytest.mark.parametrize(("reach", "shift"), [(5, 0), (1e4, 0), (5, 1e9)])
def test_a_small_island_survives_any_limits_and_offset(reach, shift):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.normal(size=(400, 2)) * (1 + 2 * y[:, None]) + shift
    fitted, near = sx.QDA().fit(X, y), somewhere() + shift
    for rows in ((X, y), ()):
        data = regions_data(fitted, *rows, limits=[(shift - reach, shift + 1.3 * reach)] * 2)
        assert agreement(data, near, fitted.predict(near)) > 0.97
        assert len(data.regions[1]) == 2  # an outline and a hole


def test_a_threshold_moves_the_boundary():
    model = sx.LogisticRegression().fit(*random_table(0, numbers=2)).model_
    model = replace(model, positive=0, threshold=0.2)
    assert agreement(regions_data(model, limits=LIMITS), somewhere(), model.predict(somewhere())) == 1


def test_a_model_that_ties_everywhere_has_the_first_class_everywhere():
    fitted = sx.LogisticGD(n_steps=0).fit(*random_table(0, classes=3, numbers=2))
    assert agreement(regions_data(fitted, limits=LIMITS), somewhere(), fitted.predict(somewhere())) == 1


@pytest.mark.parametrize("classes", [2, 3])
def test_contours_are_at_their_probabilities(classes):
    fitted = sx.QDA().fit(*random_table(1, classes=classes, numbers=2))
    data = regions_data(fitted, limits=LIMITS, levels=(0.9, 0.6))
    drawn = np.array([[covered(band, somewhere()) for band in bands] for bands in data.bands])
    assert (drawn == (fitted.predict_proba(somewhere()).T[:, None] > [[0.6], [0.9]])).mean() > 0.9995


def test_a_slice_holds_the_other_columns_and_says_where():
    X, y = random_table(2, classes=3, numbers=3, mixed=True, missing=0.1)
    fitted = sx.LogisticRegression(terms=sx.Terms(splines=("x0",), interactions=(("x0", "x1"),))).fit(X, y)
    data = regions_data(fitted, X, y, ["x1", "x0"], {"colour": "red", "member": True, "x2": 1}, LIMITS)
    rows = pl.DataFrame(somewhere(), ["x1", "x0"], orient="row")
    rows = rows.with_columns(colour=pl.lit("red"), member=True, x2=1.0, visits=X["visits"].mean())
    assert agreement(data, somewhere(), fitted.predict(rows)) > 0.998
    assert data.notes[0] == "Slice at colour = red, member = true, x2 = 1, the mean of 1 other feature"
    assert f"{X['x1'].null_count()} with no finite value" in data.points.note


@pytest.mark.parametrize(("name", "classes", "exact"), [("LDA", 2, True), ("LogisticGD", 3, True), ("QDA", 5, False)])
def test_a_projection_says_how_true_it_is(name, classes, exact):
    X, y = random_table(3, classes=classes, numbers=6)
    X = X.with_columns(pl.col("x0") * 1e6, same=1.0)
    fitted = getattr(sx, name)().fit(X, y)
    data = regions_data(fitted, X, y)
    places = np.column_stack([np.concatenate(data.points.x), np.concatenate(data.points.y)])
    share = agreement(data, places, fitted.predict(X)[y.argsort(kind="stable")])
    said = data.notes[0].removeprefix("Projection of 7 features: ").split()[0]
    assert (said == "all") == exact
    assert share == pytest.approx(1 if exact else int(said[:-1]) / 100, abs=0 if exact else 0.015)


def test_regions_can_be_kept_without_their_rows():
    X, y = random_table(0, 3000, numbers=2)
    data = regions_data(sx.LDA().fit(X, y), X, y, show_rows=False)
    assert data.points is None
    assert len(msgspec.json.encode(data)) < 2000


@pytest.mark.parametrize("name", ["LDA", "QDA", "NaiveBayes"])
def test_ellipses_hold_their_probability(name):
    X, y = random_table(4, classes=3, missing=0.1)
    fitted = getattr(sx, name)().fit(X, y)
    terms = [fitted.terms_.index("x3"), fitted.terms_.index("x2")]
    covariances = np.broadcast_to(fitted.covariance_[..., terms, :][..., terms], (3, 2, 2))
    lines = outlines(ellipses_data(fitted, features=["x3", "x2"], probability=(0.95, 0.3)).gaussians)
    gaps = lines - fitted.means_[:, terms].T[:, :, None, None]
    distances = np.einsum("akls,kab,bkls->kls", gaps, np.linalg.inv(covariances), gaps)
    assert_allclose(chi2.cdf(distances, 2), np.broadcast_to([[0.3], [0.95]], distances.shape))


def test_projected_gaussians_are_those_of_the_projected_rows():
    X, y = random_table(5, classes=3)
    data = regions_data(sx.QDA().fit(X, y), X, y, ellipses=0.5)
    rows = list(zip(data.points.x, data.points.y, strict=True))
    assert_allclose(data.gaussians.means, [np.mean(one, axis=1) for one in rows], atol=1e-12)
    assert_allclose(data.gaussians.covariances, [np.cov(one, bias=True) for one in rows], atol=1e-12)


def test_discriminants_are_ldas_transform():
    X, y = random_table(6, classes=4)
    fitted = sx.LDA().fit(X, y)
    rows = discriminants_data(fitted, X, y).rows
    assert_array_equal([rows.x[2], rows.y[2]], fitted.transform(X)[y == 2, :2].T)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"limits": (0, 1)}, "left, right"),
        ({"limits": ((1, 0), (0, 1))}, "rising"),
        ({"features": ["x0", "x0"]}, "2 different columns"),
        ({"features": ["x0", "color"]}, "Did you mean 'colour'"),
        ({"features": ["x0", "colour"]}, "holds levels"),
        ({"at": {"x0": 1}, "features": [0, 1]}, "off the axes"),
        ({"at": {"colour": "pink"}}, "no level 'pink'"),
        ({"at": {"x2": "high"}}, "finite number"),
        ({"ellipses": 0.5}, "no class Gaussians"),
        ({"levels": 0.3}, "above 0.5"),
        ({"X": None, "y": None}, "Give X and y, or limits"),
        ({"y": np.full(600, 5)}, "the classes are"),
        ({"fitted": sx.LDA()}, "not a fitted separatrix model"),
    ],
)
def test_bad_input(options, words):
    X, y = random_table(0, mixed=True)
    with pytest.raises(sx.DataError, match=words):
        regions_data(**{"fitted": sx.LogisticRegression().fit(X, y), "X": X, "y": y, **options})


def test_a_map_has_a_few_ticks_unless_the_caller_chose_them():
    fitted, limits = sx.LDA().fit([[0, 0], [1, 2], [2, 1], [3, 4], [4, 2]], [0, 0, 0, 1, 1]), ((-4, 4), (-4, 4))
    ax = Figure(figsize=(8, 6)).add_subplot()
    ax.set_yticks([-3, 1])
    sx.plot.regions(fitted, limits=limits, ax=ax)
    assert ax.get_xticks().tolist() == [-4, -2, 0, 2, 4]
    assert ax.get_yticks().tolist() == [-3, 1]
