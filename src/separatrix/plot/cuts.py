"""Models of one feature side by side: their fitted curves, and the cut points at which the decision changes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError, quoted
from separatrix.model.model import Model, model_of
from separatrix.model.score import softmax
from separatrix.plot import style
from separatrix.plot.points import Points, Range, draw_heading, draw_points, padded, points
from separatrix.plot.reading import cells, deciding, numeric_features, read_rows, scores_of
from separatrix.tables.frames import as_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LISTED = 3  # cuts in a key


class Curves(msgspec.Struct, frozen=True):
    name: str
    values: list[list[float]]  # each class's probability, or its fitted 0/1 indicator, along the feature
    cuts: list[float]
    predicted: list[int]  # the class before each cut, and after the last


class OneFeature(msgspec.Struct, frozen=True):
    feature: str
    target: str | None
    classes: list[str]
    event: int | None  # the one class whose curve is drawn, where there are two
    along: list[float]
    fits: list[Curves]
    points: Points  # at heights 0 and 1 for two classes, and otherwise in a strip for each below the curves


def one_feature_data(fitted: Any, X: Any, y: Any) -> OneFeature:
    given = fitted.values() if isinstance(fitted, Mapping) else fitted if isinstance(fitted, list | tuple) else [fitted]
    models = [model_of(one) for one in given]
    names = list(map(str, fitted)) if isinstance(fitted, Mapping) else [style.method_name(m.method) for m in models]
    _check(models)
    rows, count = read_rows(X, y, models[0]), len(models[0].classes)
    feature = models[0].features[0]
    values = cells(rows.table, [feature])[0]
    span = padded(values)
    along = np.linspace(*span, 400)
    fits = []
    for name, model in zip(names, models, strict=True):
        scores = _scores(model, along)
        fits.append(Curves(name, (softmax(scores) if model.probabilistic else scores).tolist(), *_cuts(model, span)))
    event = None if count > 2 else 1 if models[0].positive is None else models[0].positive
    heights = -0.08 - min(0.05, 0.45 / count) * np.arange(count) if event is None else 1.0 * (np.arange(2) == event)
    marks = points(values, heights[rows.classes], rows.classes, count, (span, (-1.0, 1.0)), 2_000)
    return OneFeature(feature, rows.target, rows.names, event, along.tolist(), fits, marks)


def _check(models: list[Model]) -> None:
    if not models:
        raise DataError("There is no model to draw. Give a fitted model, or a list of them.")
    for model in models:
        if len(model.features) != 1 or not numeric_features(model):
            raise DataError(
                f"This figure needs a model of one numeric feature, but one has {quoted(model.features)}. "
                "Fit it on one numeric column, or use plot.regions."
            )
        if (model.features, model.class_names) != (models[0].features, models[0].class_names):
            raise DataError("The models differ in their feature or their classes. Fit them all on the same columns.")


def _scores(model: Model, values: Floats) -> Floats:
    return scores_of(model, as_table(values[:, None]))


def _cuts(model: Model, span: Range) -> tuple[list[float], list[int]]:
    """Where the predicted class changes: found on a fine grid, then narrowed by bisection."""
    grid = np.linspace(*span, 4_000)
    predicted = deciding(model, _scores(model, grid)).argmax(axis=0)
    changes = np.flatnonzero(np.diff(predicted))
    low, high = grid[changes], grid[changes + 1]
    for _ in range(42 if len(changes) else 0):
        middle = (low + high) / 2
        same = deciding(model, _scores(model, middle)).argmax(axis=0) == predicted[changes]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return high.tolist(), predicted[[*changes, -1]].tolist()


def draw_one_feature(data: OneFeature, ax: "Axes | None" = None) -> "Axes":
    from matplotlib.lines import Line2D

    ax = style.axes(ax, (7.4, 4.6 if data.event is not None else 5.4))
    tones = [style.INK if j == 0 or data.event is None else style.colour(1 + j) for j in range(len(data.fits))]
    words = _draw_classes(ax, data) if data.event is None else _draw_event(ax, data, data.event, tones)
    draw_points(ax, data.points)
    ax.set_xlim(data.along[0], data.along[-1])
    style.label(ax, data.feature, f"Fitted share of {'each class' if data.event is None else data.classes[data.event]}")
    draw_heading(ax, "Fits of one feature", [words, data.points.note])
    handles = [style.class_handle(k) for k in range(len(data.classes))]
    handles += [Line2D([], [], color=tone, linestyle=style.dashes(j), linewidth=1.7) for j, tone in enumerate(tones)]
    names = [fit.name if data.event is None else _said(fit, data.along) for fit in data.fits]
    style.legend(ax, handles, [*data.classes, *names], data.target)
    return ax


def _draw_event(ax: "Axes", data: OneFeature, event: int, tones: list[str]) -> str:
    for j, (fit, tone) in enumerate(zip(data.fits, tones, strict=True)):
        ax.plot(data.along, fit.values[event], color=tone, linestyle=style.dashes(j), linewidth=1.7)
        ax.vlines(fit.cuts, -0.12, 1.12, color=tone, linestyle=style.dashes(j), linewidth=0.8)
    ax.axhline(0.5, color=style.MUTED, linewidth=0.8, linestyle=":")
    ax.set(ylim=(-0.12, 1.12), yticks=[0, 0.25, 0.5, 0.75, 1])
    return "Upright lines are where the predicted class changes"


def _draw_classes(ax: "Axes", data: OneFeature) -> str:
    """A curve for each class, and above them a bar for each fit in the colours of the classes that it predicts."""
    for j, fit in enumerate(data.fits):
        for k, values in enumerate(np.array(fit.values)):
            shown = np.ma.masked_outside(values, -0.04, 1.02)
            ax.plot(data.along, shown, color=style.colour(k), linestyle=style.dashes(j), linewidth=1.2)
        edges, height = np.array([data.along[0], *fit.cuts, data.along[-1]]), 1.08 + 0.14 * j
        colours = [style.colour(k) for k in fit.predicted]
        ax.barh(height, np.diff(edges), 0.05, edges[:-1], color=colours, edgecolor="white", linewidth=0.6)
        for k, left, right in zip(fit.predicted, edges, edges[1:], strict=False):
            if 40 * (right - left) > edges[-1] - edges[0]:
                ax.plot((left + right) / 2, height, marker=style.marker(k), color="white", markersize=4)
        ax.text(edges[0], height + 0.035, " " + style.wrapped(_said(fit, data.along), 70, 1), fontsize=8)
    lowest = min(height for heights in data.points.y for height in heights[:1] or [0.0])
    ax.set(ylim=(lowest - 0.05, 1.05 + 0.14 * len(data.fits)), yticks=[0, 0.25, 0.5, 0.75, 1])
    return "The bars show the predicted class. The rows lie below the curves"


def _said(fit: Curves, along: list[float]) -> str:
    if not 0 < len(fit.cuts) <= _MOST_LISTED:
        return f"{fit.name}: {len(fit.cuts)} cuts" if fit.cuts else f"{fit.name}: no cut in this range"
    decimals = 3 - int(np.floor(np.log10(along[-1] - along[0])))
    listed = ", ".join(f"{round(cut, decimals):.14g}" for cut in fit.cuts)
    return f"{fit.name}: {'cut' if len(fit.cuts) == 1 else 'cuts'} at {listed}"


def one_feature(fitted: Any, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
    """The curves and cut points of models of one feature: one model, a list, or a mapping from name to model."""
    return draw_one_feature(one_feature_data(fitted, X, y), ax)
