"""Figures of counts, empty columns, held features and rows that the model was not fitted on."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import separatrix as sx
from separatrix.plot import curves, maps, rows, surface
from separatrix.plot.plane import slice_of
from separatrix.plot.points import APART, padded
from tests.support.random_tables import random_table


@pytest.mark.parametrize(("steps", "unit"), [(2, 1), (7, 1), (60, 1), (60, 0.1), (120, 5)])
def test_evenly_spread_counts_have_a_flat_histogram(steps, unit):
    values = 3 + unit * np.tile(np.arange(steps, dtype=float), 20)
    bars = rows.histograms(values, np.arange(len(values)) // steps % 2, 2, padded(values))
    shares = np.array(bars.shares)
    assert_allclose(shares[:, :-1], shares[0, 0])
    assert_allclose(shares, [np.histogram(values, bars.edges)[0] / len(values)] * 2)


def test_classes_at_one_place_do_not_hide_each_other():
    X, y = np.repeat([[0, 0], [1, 2], [2, 1]], 6, axis=0), np.arange(18) % 3
    data = rows.scatter_data(X, y)
    assert (data.points.note, rows.pairs_data(X, y).note) == (APART, f"{APART}.")
    ax = rows.draw_scatter(data)
    seen, drawn = [], FigureCanvasAgg(ax.figure)
    for line in ax.lines:
        for other in ax.lines:
            other.set_visible(other is line)
        drawn.draw()
        seen.append(np.ptp(np.asarray(drawn.buffer_rgba())[..., :3], axis=2) > 90)
    key = np.all(seen, axis=0)
    assert [(mine & ~key).any() for mine in seen] == [True] * 3
    assert not ((np.sum(seen, axis=0) > 1) & ~key).any()
    assert not rows.scatter_data(*random_table(0)).points.apart


def test_an_empty_column_is_passed_over_unless_it_is_asked_for():
    X, y = random_table(0, 60, numbers=3)
    X = X.with_columns(x0=np.nan)
    assert rows.scatter_data(X, y).axes == rows.pairs_data(X, y).features == ["x1", "x2"]
    with pytest.raises(sx.DataError, match="no finite value to draw in 'x0'"):
        rows.scatter_data(X, y, ["x1", "x0"])


def test_the_axes_of_a_slice_are_features_that_are_not_held():
    X, y = random_table(0, 100, numbers=3)
    fitted = sx.LDA().fit(X, y)
    for at in ({"x0": 12345}, {0: 12345}):
        data = maps.regions_data(fitted, X, y, at=at, ellipses=0.5)
        assert data.axes == ["x1", "x2"]
        assert data.notes == ["Slice at x0 = 12345", "The rows and ellipses are projected onto the slice"]
    with pytest.raises(sx.DataError, match="a value for each feature"):
        maps.regions_data(fitted, X, y, at=[1])


@pytest.mark.parametrize(
    "terms",
    [
        {},
        {"splines": ("x0",)},
        {"splines": ("x2",), "interactions": (("x0", "x2"), ("x1", "colour"))},
        {"interactions": (("x0", "x1"),)},
    ],
)
def test_the_grid_has_the_models_scores_whatever_its_terms(terms):
    X, y = random_table(0, numbers=3, mixed=True, missing=0.1)
    plane = slice_of(sx.QDA(terms=sx.Terms(**terms)).fit(X, y).model_, ["x0", "x1"])
    lines = np.linspace(-2, 3, 7)
    direct = plane.scores(np.reshape(np.meshgrid(lines, lines), (2, -1)))
    assert_allclose(plane.grid_scores(lines, lines).reshape(direct.shape), direct, rtol=1e-8, atol=1e-8)


def test_a_sweep_takes_the_labels_by_name():
    X, y = random_table(0, 80)
    table, estimator = X.with_columns(kind=pl.Series(y)), sx.LogisticGD(n_steps=4)
    by_name = curves.step_sizes_data(estimator, table, "kind", [0.1], validation=(table[:30], "kind"))
    assert by_name == curves.step_sizes_data(estimator, X, y, [0.1], validation=(X[:30], y[:30]))


def test_sparse_records_get_dots():
    X, y = random_table(0, 80)
    dots = [sx.plot.descent(sx.LogisticGD(n_steps=200, every=every).fit(X, y)).lines[0] for every in (100, 1)]
    assert [line.get_marker() for line in dots] == [".", "None"]


def test_a_surface_says_when_it_is_not_the_one_descended():
    X, y = random_table(0, 80, numbers=1)
    weights = 1.0 + 3 * y
    fitted = sx.LogisticGD(n_steps=20).fit(X, y, weights)
    own = surface.descent_path_data(fitted, X, y, weights)
    assert own.own_rows
    assert any("other rows or weights" in text.get_text() for text in sx.plot.descent_path(fitted, X, y).texts)
    assert surface.descent_path_data(fitted.set_params(standardize=False), X, y, weights) == own


def test_a_short_descent_still_has_its_contours():
    X, y = random_table(0, 80, numbers=1)
    ax = sx.plot.descent_path(sx.LogisticGD(1e-4, n_steps=5).fit(X, y), X, y)
    assert len(ax.collections[1].levels) >= 10


def test_the_key_stays_within_a_figure_that_makes_no_room_for_it():
    X, y = random_table(0, 60)
    ax = sx.plot.scatter(X, np.array(["the first class", "the second class"])[y], ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert all(ax.bbox.contains(*corner) for corner in ax.get_legend().get_window_extent().corners())


def test_the_manual_names_every_figure():
    page = (Path(__file__).parents[2] / "docs" / "figures.md").read_text(encoding="utf-8")
    assert set(sx.plot.__all__) <= set(re.findall(r"`(\w+)[`(]", page))
