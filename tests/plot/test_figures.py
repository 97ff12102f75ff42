"""What all figures promise: users' names kept literal, no global state, small data, and spikes kept."""

import subprocess
import sys
from types import SimpleNamespace

import matplotlib
import msgspec
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

import separatrix as sx
from separatrix.plot import curves, cuts, formulas, gaussians, maps, rows, style, surface
from tests.support.random_tables import random_table

FORMULA = r"$\nosuch & up$"  # Matplotlib fails on it as a formula


def awkward(classes):
    X, y = random_table(0, 220, classes, 3)
    X.columns = [f"{FORMULA} {'a_long_name_' * 7}{j}" for j in range(3)]
    return X, pl.Series(FORMULA, [f"_{FORMULA} {'a long name ' * 4}{k:02}" for k in y])


FIGURES = {
    "scatter": (rows.scatter_data, rows.draw_scatter),
    "pairs": (rows.pairs_data, rows.draw_pairs),
    "regions": (lambda X, y: maps.regions_data(sx.QDA().fit(X, y), X, y, [0, 1], levels=0.9), maps.draw_regions),
    "ellipses": (lambda X, y: gaussians.ellipses_data(sx.QDA().fit(X, y), X, y), gaussians.draw_ellipses),
    "axes": (lambda X, y: gaussians.discriminants_data(sx.LDA().fit(X, y), X, y), gaussians.draw_discriminants),
    "one": (lambda X, y: cuts.one_feature_data({FORMULA: sx.LDA().fit(X[:, :1], y)}, X, y), cuts.draw_one_feature),
}


@pytest.mark.filterwarnings("error::UserWarning:matplotlib", "error:constrained_layout")
@pytest.mark.parametrize("classes", [2, 11])
@pytest.mark.parametrize("name", FIGURES)
def test_draws_from_json_with_awkward_names(name, classes):
    compute, draw = FIGURES[name]
    data, settings = compute(*awkward(classes)), dict(matplotlib.rcParams.copy())
    assert msgspec.json.decode(msgspec.json.encode(data), type=type(data)) == data
    drawn = draw(data)
    assert drawn._repr_png_().startswith(b"\x89PNG")
    assert settings.keys() == matplotlib.rcParams.keys()
    assert all(value == matplotlib.rcParams[key] for key, value in settings.items() if key != "backend")
    figure = drawn.figure
    key = (figure.legends or [drawn.get_legend()])[0]
    assert [text.get_text()[-2:] for text in key.get_texts()[:classes]] == [f"{k:02}" for k in range(classes)]
    assert all(figure.bbox.padded(1).contains(*corner) for corner in key.get_window_extent().corners())


def test_single_plots_draw_on_the_callers_axes():
    X, y = random_table(0, 60, numbers=2)
    lda, line = sx.LDA().fit(X, y), sx.LogisticGD(n_steps=5).fit(X[:, :1], y)
    calls = dict.fromkeys(("regions", "probabilities", "ellipses", "discriminants"), (lda, X, y))
    calls |= {"scatter": (X, y), "one_feature": (line, X, y), "descent_path": (line, X, y), "descent": (line,)}
    for name, arguments in {**calls, "sigmoid": (), "loss": ()}.items():
        ax = Figure().add_subplot()
        assert getattr(sx.plot, name)(*arguments, ax=ax) is ax
        assert all([ax.lines, ax.get_xlabel(), ax.get_ylabel()])


def test_data_needs_no_matplotlib_and_drawing_no_pyplot():
    script = """
import sys, separatrix as sx
from separatrix.plot import curves, cuts, formulas, maps, rows, surface
data = rows.scatter_data([[0, 1], [1, 0]], [0, 1])
assert "matplotlib" not in sys.modules
rows.draw_scatter(data)._repr_png_()
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_classes_differ_by_colour_and_by_marker():
    assert len({style.colour(k) for k in range(11)}) == len({style.marker(k) for k in range(11)}) == 11
    assert len({(style.colour(k), style.marker(k)) for k in range(132)}) == 132


def test_many_rows_are_thinned_but_keep_outliers_and_a_rare_class():
    rng = np.random.default_rng(0)
    X, y = rng.standard_t(6, (300_000, 2)), rng.integers(2, size=300_000)
    X[5], X[6], X[7], y[7] = (30, -25), (np.nan, 0), (0.01, 0.01), 2
    data = rows.scatter_data(X, y)
    assert sum(map(len, data.points.x)) < 10_000
    assert "of 300,000 rows drawn: 1 with no finite value; a sample" in data.points.note
    size = np.ptp(data.limits, axis=1)
    for k in range(3):
        drawn = KDTree(np.column_stack([data.points.x[k], data.points.y[k]]) / size)
        assert drawn.query(X[(y == k) & ~np.isnan(X[:, 0])][:50_000] / size)[0].max() < 0.015


def test_a_million_steps_keep_their_spikes():
    loss = np.linspace(1, 0.5, 1_000_001)
    loss[[3, 123_457, 900_001]] = 7, 9, 0.1
    history = SimpleNamespace(step=np.arange(len(loss)), train=loss, validation=None)
    (curve,) = curves.descent_data(
        SimpleNamespace(history_=history, findings_=(), step_size_=1, safe_step_size_=2)
    ).curves
    assert len(curve.step) < 4000
    assert {0, 3, 123_457, 900_001, 1_000_000} <= set(curve.step)
    assert curve.loss == loss[curve.step].tolist()


def test_a_sweep_has_a_plot_for_each_size_and_leaves_the_estimator_alone():
    X, y = random_table(0, 100)
    estimator = sx.LogisticGD(n_steps=30)
    figure = sx.plot.step_sizes(estimator, X, y, (100, 1, 0.1, 0.01, 0.001), validation=(X, y))
    assert [ax.get_title("left").split()[-1] for ax in figure.axes] == ["100", "1", "0.1", "0.01", "0.001"]
    assert sum("rose at some" in text.get_text() for text in figure.findobj(Text)) == 1
    assert vars(estimator) == vars(sx.LogisticGD(n_steps=30))


@pytest.mark.parametrize(("count", "standardize", "tolerance"), [(200, True, 1e-12), (20_000, False, 1e-4)])
def test_the_surface_is_the_loss(count, standardize, tolerance):
    X, y = random_table(0, count, numbers=1)
    x, weights = 3 * X.to_numpy()[:, 0] + 2, 1.0 + np.arange(count) % 3
    fitted = sx.LogisticGD(n_steps=30, standardize=standardize).fit(x[:, None], y, weights)
    data, z = (
        surface.descent_path_data(fitted, x[:, None], y, weights),
        (x - fitted.history_.centre) / fitted.history_.scale,
    )

    def loss(intercept, slope):
        return np.average(np.logaddexp(0, (1 - 2 * y) * (intercept + slope * z)), weights=weights)

    assert_allclose(data.loss[50][7], loss(data.intercepts[7], data.slopes[50]), rtol=tolerance)
    assert_allclose(list(map(loss, *data.path)), fitted.history_.train)


def test_qda_has_two_cuts_on_one_feature():
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(size=(400, 1)) * (1 + 3 * y[:, None])
    fitted = sx.QDA().fit(X, y)
    (fit,) = cuts.one_feature_data(fitted, X, y).fits
    assert fit.predicted == [1, 0, 1]
    assert_allclose(fitted.predict_proba(np.c_[fit.cuts]), 0.5, atol=1e-12)


def test_the_sigmoid_and_the_loss():
    curve, loss = formulas.sigmoid_data(), formulas.loss_data()
    assert_allclose(curve.probability, 1 / (1 + np.exp(-np.array(curve.log_odds))))
    assert_allclose(np.exp(-np.array(loss.losses)), [1 - np.array(loss.probability), loss.probability])


def test_wrong_models_are_refused():
    X, y = random_table(0)
    wide = sx.LogisticGD(n_steps=2).fit(X, y)
    for name, arguments, words in [
        ("one_feature", (wide, X, y), "one numeric feature"),
        ("descent_path", (wide, X, y), "two parameters"),
        ("discriminants", (wide, X, y), "no discriminant axes"),
        ("discriminants", (sx.LDA().fit(X, y).model_, X, y), "Give a fitted LDA estimator itself"),
        ("ellipses", (sx.LDA().fit(X, y).model_, X, y), "NaiveBayes estimator itself"),
        ("descent", (sx.LDA().fit(X, y),), "no record of a descent"),
        ("probabilities", (sx.LeastSquares().fit(X, y), X, y), "scores, not probabilities"),
        ("regions", (sx.LDA().fit(X[:, :1], y), X, y), "plot.one_feature"),
    ]:
        with pytest.raises(sx.DataError, match=words):
            getattr(sx.plot, name)(*arguments)
