"""The classes as a scatter of two columns, or of every pair."""

from itertools import combinations, islice
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.findings import DataError, quoted
from separatrix.plot import style
from separatrix.plot.points import (
    APART,
    Limits,
    Points,
    Range,
    checked_limits,
    draw_heading,
    draw_points,
    padded,
    points,
)
from separatrix.plot.reading import Features, Shown, cells, choose, read_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_USUAL_PAIRED, _MOST_PAIRED = 5, 10  # columns


class Scatter(msgspec.Struct, frozen=True):
    axes: list[str]
    target: str | None
    classes: list[str]
    limits: Limits
    points: Points


class Histograms(msgspec.Struct, frozen=True):
    edges: list[float]
    shares: list[list[float]]  # of each class's rows, in each bin


class Pairs(msgspec.Struct, frozen=True):
    features: list[str]
    target: str | None
    classes: list[str]
    ranges: list[Range]
    histograms: list[Histograms]
    points: list[Points]  # for each of `combinations(features, 2)`
    note: str


def scatter_data(X: Any, y: Any, features: Features | None = None, limits: Any = None) -> Scatter:
    rows = read_rows(X, y)
    names = _columns(rows, features, 2, 2)
    across, up = np.ascontiguousarray(cells(rows.table, names))
    box = (padded(across), padded(up)) if limits is None else checked_limits(limits)
    return Scatter(names, rows.target, rows.names, box, points(across, up, rows.classes, len(rows.names), box))


def draw_scatter(data: Scatter, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax)
    draw_points(ax, data.points)
    style.view(ax, data.limits)
    style.label(ax, *data.axes)
    draw_heading(ax, "", [data.points.note])
    style.class_legend(ax, data.classes, data.target)
    return ax


def scatter(X: Any, y: Any, features: Features | None = None, limits: Any = None, ax: "Axes | None" = None) -> "Axes":
    """The rows on two columns, by default the first two numeric ones. `y` is the labels, or a column's name."""
    return draw_scatter(scatter_data(X, y, features, limits), ax)


def histograms(values: Floats, classes: Ints, n_classes: int, span: Range) -> Histograms:
    finite = np.isfinite(values)
    bins = int(min(max(2 * (finite.sum() / n_classes) ** (1 / 3) + 6, 10), 50))
    edges = _edges(values[finite], span, bins)
    bins = len(edges) - 1
    places = ((values[finite] - edges[0]) * (bins / (edges[-1] - edges[0]))).astype(np.intp).clip(0, bins - 1)
    counts = np.bincount(places * n_classes + classes[finite], minlength=bins * n_classes).reshape(bins, n_classes)
    return Histograms(edges.tolist(), (counts / counts.sum(axis=0).clip(1)).T.tolist())


def _edges(values: Floats, span: Range, bins: int) -> Floats:
    """About this many even bins. Values that come in steps, as counts do, get as many steps in each bin as in the
    next. Otherwise the bins that catch one step more would show as peaks.
    """
    seen = np.unique(values[:: len(values) // 5_000 + 1])
    if 1 < len(seen) < min(len(values), 5_000) / 2:
        step = np.diff(seen).min()
        if 100 * bins * step > span[1] - span[0] and np.abs(((seen - seen[0]) / step + 0.5) % 1 - 0.5).max() < 1e-6:
            width, low = step * np.ceil((span[1] - span[0]) / bins / step), values.min() - step / 2
            return np.asarray(low + width * np.arange((values.max() - low) // width + 2))
    return np.linspace(*span, bins + 1)


def draw_histograms(ax: "Axes", data: Histograms) -> None:
    for k, shares in enumerate(data.shares):
        if len(data.shares) > 3:  # the uprights of so many outlines would tangle
            ax.plot(np.convolve(data.edges, [0.5, 0.5], "valid"), shares, color=style.colour(k), linewidth=0.9)
        else:
            ax.stairs(shares, data.edges, color=style.colour(k), fill=True, alpha=0.22)
            ax.stairs(shares, data.edges, color=style.colour(k), linewidth=1.1)
        peak = int(np.argmax(shares))
        ax.plot(sum(data.edges[peak : peak + 2]) / 2, shares[peak], marker=style.marker(k), color=style.colour(k), ms=5)


def pairs_data(X: Any, y: Any, features: Features | None = None) -> Pairs:
    rows = read_rows(X, y)
    names = _columns(rows, features, None, _USUAL_PAIRED)
    if len(names) > _MOST_PAIRED:
        raise DataError(f"A pairs plot of {len(names)} columns cannot be read. Give up to {_MOST_PAIRED} features.")
    columns, count = np.ascontiguousarray(cells(rows.table, names)), len(rows.names)
    ranges = [padded(column) for column in columns]
    bars = [histograms(column, rows.classes, count, span) for column, span in zip(columns, ranges, strict=True)]
    marks = [
        points(columns[a], columns[b], rows.classes, count, (ranges[a], ranges[b]), 3_000)
        for a, b in combinations(range(len(names)), 2)
    ]
    numeric, undrawn = len(_numeric(rows)), [mark.note.removesuffix(APART).removesuffix(". ") for mark in marks]
    notes = [f"{len(names)} of {numeric} numeric columns."] * (features is None and len(names) < numeric)
    notes += [f"Top plot: {undrawn[0]}." if undrawn[0] else "Rows with no value are not drawn."] * any(undrawn)
    notes += [f"{APART}."] * any(mark.apart for mark in marks)
    return Pairs(names, rows.target, rows.names, ranges, bars, marks, "\n".join(notes))


def draw_pairs(data: Pairs) -> "Figure":
    count = len(data.features)
    side = max(1.7 * count, 5.8)
    figure, axes = style.panel(count, count, (side + 1.6, side))
    marks = dict(zip(combinations(range(count), 2), data.points, strict=True))
    for place, ax in enumerate(axes):
        row, column = divmod(place, count)
        if column > row:
            ax.remove()
            continue
        ax.set_xlim(_reach(data, column))
        ax.locator_params(nbins=4)
        ax.tick_params(labelbottom=row == count - 1, labelleft=column == 0, labelsize=8)
        if row == column:
            draw_histograms(ax, data.histograms[row])
            ax.set_yticks([])
            ax.spines["left"].set_visible(False)
        else:
            draw_points(ax, marks[column, row], scale=0.65)
            ax.set_ylim(_reach(data, row))
        if row == count - 1:
            ax.set_xlabel(style.wrapped(data.features[column], 20), fontsize=9)
        if column == 0 and row:
            ax.set_ylabel(style.wrapped(data.features[row], 20), fontsize=9)
    figure.suptitle(data.note, x=0.01, ha="left", fontsize=8, color=style.MUTED)
    figure.align_labels()
    style.class_legend(figure, data.classes, data.target)
    return figure


def _reach(data: Pairs, feature: int) -> Range:
    """The rows and the whole of each bin."""
    (low, high), edges = data.ranges[feature], data.histograms[feature].edges
    return min(low, edges[0]), max(high, edges[-1])


def pairs(X: Any, y: Any, features: Features | None = None) -> "Figure":
    """A scatter for each pair of columns, by default the first five numeric ones, and each one's histograms."""
    return draw_pairs(pairs_data(X, y, features))


def _columns(rows: Shown, features: Features | None, count: int | None, usual: int) -> list[str]:
    """The chosen columns, or else the first `usual` numeric ones that hold a value."""

    def filled(name: str) -> bool:
        return bool(np.isfinite(cells(rows.table, [name])).any())

    if features is None:
        return choose(None, rows.table.names, list(islice(filter(filled, _numeric(rows)), usual)), count)
    names = choose(features, rows.table.names, _numeric(rows), count)
    if empty := [name for name in names if not filled(name)]:
        raise DataError(f"There is no finite value to draw in {quoted(empty)}. Choose other columns.")
    return names


def _numeric(rows: Shown) -> list[str]:
    return [name for name in rows.table.names if rows.table.is_numeric(name)]
