"""The figures of performance show the measures' own numbers, and fit their canvas."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.special import softmax

import separatrix as sx
from separatrix.metrics import Estimate
from separatrix.metrics.learning import LearningCurve
from separatrix.plot.performance_choice import comparison_data
from separatrix.plot.performance_path import penalty_path_data
from tests.support.checks import assert_close

CURVES = {
    "roc": lambda curve: (curve.false_alarm_rate, curve.sensitivity),
    "precision_recall": lambda curve: ([0, *curve.recall], [curve.precision[0], *curve.precision]),
    "gains": lambda curve: (curve.targeted, curve.captured),
    "calibration": lambda curve: (curve.curve_predicted, curve.curve_observed),
    "decision_curve": lambda curve: (curve.thresholds, [float(point) for point in curve.model]),
}


def predictions(count):
    rng = np.random.default_rng(count)
    p = softmax(1.5 * rng.normal(size=(200, count)), axis=1)
    names = np.array([f"_customers_who_left within $90 days, or $\\owed in region {k:02}" for k in range(count)])
    return names[rng.multinomial(1, p).argmax(axis=1)], p, names


def drawn(ax, x, y):
    return any(np.array_equal(line.get_xydata(), np.column_stack([x, y])) for line in ax.lines)


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_fits(ax):
    ax.figure.draw_without_rendering()
    whole, canvas = ax.get_tightbbox(), ax.figure.bbox.padded(2)
    assert canvas.contains(*whole.min)
    assert canvas.contains(*whole.max)
    assert ax.get_position().width > 0.4


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("count", [2, 11])
def test_each_class_has_its_curve(name, count):
    y, p, names = predictions(count)
    weights = 1 + np.arange(len(y)) % 3
    ax = getattr(sx.plot, name)(y, p, sample_weight=weights)
    for label in names[1:] if count == 2 else names:
        assert drawn(ax, *CURVES[name](getattr(sx.metrics, name)(y, p, positive=label, sample_weight=weights)))
    assert len(set(key(ax))) == len(key(ax))
    assert_fits(ax)


@pytest.mark.parametrize("name", CURVES)
def test_models_share_the_callers_axes(name):
    y, p, names = predictions(2)
    models, ax = {"sharp": p[:, 0], "flat": np.full(len(y), 0.5)}, Figure().subplots()
    assert getattr(sx.plot, name)(y, models, ax, positive=names[0]) is ax
    for (model, values), text in zip(models.items(), key(ax), strict=False):
        assert drawn(ax, *CURVES[name](getattr(sx.metrics, name)(y, values, positive=names[0])))
        assert text.startswith(model)


@pytest.mark.parametrize("count", [2, 11])
def test_confusion_has_true_classes_in_rows(count):
    y, p, names = predictions(count)
    ax = sx.plot.confusion(y, p)
    for text in ax.texts:
        column, row = text.get_position()
        assert int(text.get_text().split()[0]) == ((y == names[row]) & (p.argmax(axis=1) == column)).sum()
    assert sum(int(text.get_text().split()[0]) for text in ax.texts) == len(y)
    assert_fits(ax)


def path(coef, classes="ab", penalties=(1.0, 0.1, 0.01)):
    terms = [f"x{j}" for j in range(np.shape(coef)[-1])]
    return SimpleNamespace(penalties=np.array(penalties), coef=np.array(coef), terms=terms, classes=list(classes))


def test_a_path_names_terms_in_the_order_that_they_enter():
    coef = np.array([[0, 0, 0], [0, 0, -1], [50, 0, -2.0]])
    for shaped in (coef, coef[:, None]):
        ax = sx.plot.penalty_path(path(shaped), chosen=0.1)
        assert key(ax) == ["x2", "x0", "Chosen: 0.1"]
        assert drawn(ax, [1, 0.1, 0.01], [0, -1, -2])
    assert penalty_path_data(path(coef), label="a").values[0] == [0, 1, 2]
    assert_fits(sx.plot.penalty_path(path(coef, penalties=(0.0, 0.1, 1.0))))


def test_a_wide_path_of_many_classes_is_summarised():
    coef = np.random.default_rng(0).normal(size=(3, 3, 300))
    lengths, one = penalty_path_data(path(coef, "abc")), penalty_path_data(path(coef, "abc"), label="c")
    assert_close(lengths.values[0], np.linalg.norm(coef[:, :, int(lengths.terms[0][1:])], axis=1), rtol=1e-12)
    assert one.values[0] == coef[:, 2, int(one.terms[0][1:])].tolist()
    assert key(sx.plot.penalty_path(path(coef, "abc")))[-1] == "90 of 290 other terms"


def test_a_learning_curve_shows_both_kinds_of_rows():
    held_out = [Estimate(0.6, 0.5, 0.8), Estimate(0.4, 0.3, 0.5)]
    ax = sx.plot.learning_curve(LearningCurve([50.0, 100.0], [0.1, 0.2], held_out, "log_loss"))
    assert drawn(ax, [50, 100], [0.1, 0.2])
    assert drawn(ax, [50, 100], [0.6, 0.4])
    assert_fits(ax)


def test_a_comparison_puts_the_best_first_by_a_metric_that_all_have():
    low, high = Estimate(0.2, 0.1, 0.3), Estimate(0.7, 0.6, 0.8)
    figures = {"a": {"log_loss": low, "error": high, "auc": high}, "skipped": {}, "b": {"error": low, "auc": low}}
    assert comparison_data(figures).metric == "error"
    assert comparison_data(figures).names == ["b", "a", "skipped"]
    assert comparison_data(figures, "auc").names == ["a", "b", "skipped"]
    assert_fits(sx.plot.comparison(figures, metric="log_loss"))


def test_a_comparison_reads_studies_and_validations():
    y, p, _ = predictions(2)
    study = sx.fit(pl.DataFrame({"x": p[:, 0], "y": y}), "y", model=["lda", "naive-bayes"], folds=3)
    assert sum("chosen" in text.get_text() for text in sx.plot.comparison(study).texts) == 1
    validation = sx.validate(sx.LDA(), p[:, :1], y, cv=3)
    assert comparison_data({"LDA": validation}).estimates == [validation.metrics["log_loss"]]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: sx.plot.roc([0, 1], {}), "no predictions"),
        (lambda: sx.plot.calibration([0, 1], [-1.0, 2.0]), "needs probabilities"),
        (lambda: sx.plot.decision_curve([0, 1], [0.2, 0.7], thresholds=[10, 20]), "below 1"),
        (lambda: sx.plot.penalty_path(sx.LDA()), "not a penalty path"),
        (lambda: sx.plot.penalty_path(path(np.ones((3, 2))), label="c"), "not a class"),
        (lambda: sx.plot.learning_curve(LearningCurve([], [], [], "error")), "no learning curve"),
        (lambda: sx.plot.comparison([1, 2]), "Give a Study"),
        (lambda: sx.plot.comparison({"a": 0.5}), "has no metrics"),
        (lambda: sx.plot.comparison({"a": {"auc": Estimate(1, 1, 1)}}, metric="AUC"), "Did you mean 'auc'"),
    ],
)
def test_bad_input_is_refused(draw, message):
    with pytest.raises(sx.DataError, match=message):
        draw()


def test_a_fitted_path_in_unlike_units_keeps_every_line_in_sight():
    y, p, _ = predictions(3)
    fitted = sx.penalty_path(p[:, :2] * [1, 1e4], y, l1_ratio=0.0)
    ax = sx.plot.penalty_path(fitted, label=fitted.classes[1])
    assert drawn(ax, fitted.penalties, fitted.coef[:, 1, 1])
    assert ax.get_yscale() == "symlog"
