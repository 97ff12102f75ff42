"""What a Gaussian model believes: each class's ellipses, and LDA's discriminant axes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError
from separatrix.model.model import model_of
from separatrix.plot import style
from separatrix.plot.plane import Plane, slice_of
from separatrix.plot.points import (
    Limits,
    Points,
    checked_limits,
    draw_heading,
    draw_large_marks,
    draw_points,
    padded,
    points,
)
from separatrix.plot.reading import Features, read_rows, target_of
from separatrix.plot.rows import Histograms, draw_histograms, histograms

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Probabilities = float | Sequence[float]

_ESTIMATOR = " estimator itself: a loaded model or a study keeps only what it needs to predict."


class Gaussians(msgspec.Struct, frozen=True):
    """The classes' distributions on a plane."""

    means: list[list[float]]  # shape (K, 2)
    covariances: list[list[list[float]]]  # shape (K, 2, 2)
    probabilities: list[float]  # that each ellipse holds, rising


class Ellipses(msgspec.Struct, frozen=True):
    title: str
    note: str
    axes: list[str]
    target: str | None
    classes: list[str]
    limits: Limits
    gaussians: Gaussians
    points: Points | None


class Discriminants(msgspec.Struct, frozen=True):
    """A scatter on the first two axes, or histograms where there is one axis."""

    axes: list[str]
    target: str | None
    classes: list[str]
    means: list[list[float]]  # of each class's rows on the axes; empty for a class with none
    rows: Points | None
    histograms: Histograms | None


def checked_probabilities(given: Probabilities, name: str, least: float = 0.0) -> list[float]:
    values = np.atleast_1d(given)
    if not (values.ndim == 1 and values.size and values.dtype.kind == "f" and least < values.min() <= values.max() < 1):
        raise DataError(f"{name} is {given!r}. Give one or more numbers above {least:g} and below 1, such as 0.95.")
    return sorted(set(values.tolist()))


def gaussians_on(plane: Plane, fitted: Any, probability: Probabilities) -> Gaussians:
    """With F the plane's map: means F (m_k - origin) and covariances F S_k F'. Other features are averaged over."""
    if not hasattr(fitted, "means_"):
        raise DataError(
            f"A {type(fitted).__name__} has no class Gaussians. Give a fitted LDA, QDA or NaiveBayes{_ESTIMATOR}"
        )
    schema = plane.model.schema
    starts = {name: place.start for name, place in zip(schema.names, schema.places, strict=True)}
    terms = np.array([starts[name] for name in plane.features])
    means = (fitted.means_[:, terms] - plane.origin) @ plane.forward.T
    if not np.isfinite(means).all():
        raise DataError("Some classes have no rows yet, so they have no Gaussian. Fit a batch that holds them.")
    covariances = plane.forward @ fitted.covariance_[..., terms[:, None], terms] @ plane.forward.T
    each = np.broadcast_to(covariances, (len(means), 2, 2))
    return Gaussians(means.tolist(), each.tolist(), checked_probabilities(probability, "probability"))


def outlines(data: Gaussians) -> Floats:
    """Points on each ellipse, of shape (2, K, probabilities, 121).

    In two dimensions, the ellipse at squared Mahalanobis distance -2 log(1 - p) holds probability p.
    """
    covariances, angles = np.array(data.covariances), np.linspace(0, 2 * np.pi, 121)
    across, up = np.sqrt(covariances.diagonal(axis1=1, axis2=2)).T[:, :, None]
    correlation = (covariances[:, 0, 1:] / np.maximum(across * up, 1e-300)).clip(-1, 1)
    unit = np.array([across * np.cos(angles), up * np.cos(angles - np.arccos(correlation))])
    radii = np.sqrt(-2 * np.log1p(-np.array(data.probabilities)))
    return np.array(data.means).T[:, :, None, None] + unit[:, :, None] * radii[:, None]  # type: ignore[no-any-return]


def draw_gaussians(ax: "Axes", data: Gaussians) -> str:
    """Draw the ellipses and means, and return the words that explain them."""
    for k, (across, up) in enumerate(zip(*outlines(data), strict=True)):
        for level in range(len(data.probabilities)):
            ax.plot(across[level], up[level], color=style.colour(k), linestyle=style.dashes(level), linewidth=1.4)
    draw_large_marks(ax, data.means)
    held = " and ".join(f"{100 * probability:.6g}%" for probability in data.probabilities)
    return f"Ellipses hold {held} of each class's Gaussian"


def frame(places: Floats | None, gaussians: Gaussians | None, limits: Any) -> Limits:
    """The user's limits, or those that hold the rows and the ellipses."""
    if limits is not None:
        return checked_limits(limits)
    parts = [part for part in (places, None if gaussians is None else outlines(gaussians)) if part is not None]
    if not parts:
        raise DataError(
            "There is nothing to set the limits by. Give X and y, or limits=((left, right), (bottom, top))."
        )
    spans = np.array([[padded(values) for values in part] for part in parts])
    (left, bottom), (right, top) = spans[..., 0].min(axis=0).tolist(), spans[..., 1].max(axis=0).tolist()
    return (left, right), (bottom, top)


def ellipses_data(
    fitted: Any,
    X: Any = None,
    y: Any = None,
    features: Features | None = None,
    probability: Probabilities = (0.5, 0.95),
    limits: Any = None,
) -> Ellipses:
    model = model_of(fitted)
    plane = slice_of(model, features)
    gaussians = gaussians_on(plane, fitted, probability)
    rows = None if X is None and y is None else read_rows(X, y, model)
    places = None if rows is None else plane.place(rows.table)
    box, marks = frame(places, gaussians, limits), None
    if rows is not None and places is not None:
        marks = points(places[0], places[1], rows.classes, len(rows.names), box)
    note = f"Projection on 2 of {len(model.features):,} features" if plane.held else ""
    title, target = f"{style.method_name(model.method)}: class Gaussians", rows.target if rows else target_of(model)
    return Ellipses(title, note, plane.axes, target, list(model.class_names), box, gaussians, marks)


def draw_ellipses(data: Ellipses, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax)
    if data.points:
        draw_points(ax, data.points, scale=0.85)
    words = draw_gaussians(ax, data.gaussians)
    style.view(ax, data.limits)
    style.label(ax, *data.axes)
    draw_heading(ax, data.title, [data.note, words, data.points.note if data.points else ""])
    style.class_legend(ax, data.classes, data.target)
    return ax


def ellipses(
    fitted: Any,
    X: Any = None,
    y: Any = None,
    features: Features | None = None,
    probability: Probabilities = (0.5, 0.95),
    limits: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each class's mean, and the ellipses that hold `probability` of its Gaussian, for LDA, QDA or naive Bayes."""
    return draw_ellipses(ellipses_data(fitted, X, y, features, probability, limits), ax)


def discriminants_data(fitted: Any, X: Any, y: Any) -> Discriminants:
    rows = read_rows(X, y, model_of(fitted))
    if not hasattr(fitted, "scalings_"):
        raise DataError(f"A {type(fitted).__name__} has no discriminant axes. Give a fitted LDA{_ESTIMATOR}")
    if not fitted.scalings_.size:
        raise DataError("This LDA has no discriminant axes. Fit it on columns whose means differ between the classes.")
    places = np.ascontiguousarray(np.asarray(fitted.transform(rows.table))[:, :2].T)
    shares, count = fitted.explained_variance_ratio_[:2], len(rows.names)
    axes = [f"LD{j + 1} ({100 * share:.3g}% of the variance between classes)" for j, share in enumerate(shares)]
    sizes, sums = np.bincount(rows.classes, minlength=count), [np.bincount(rows.classes, v, count) for v in places]
    means = [[float(total[k] / size) for total in sums] if size else [] for k, size in enumerate(sizes)]
    if len(places) == 1:
        bars = histograms(places[0], rows.classes, count, padded(places[0]))
        return Discriminants(axes, rows.target, rows.names, means, None, bars)
    marks = points(places[0], places[1], rows.classes, count, frame(places, None, None))
    return Discriminants(axes, rows.target, rows.names, means, marks, None)


def draw_discriminants(data: Discriminants, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax)
    if data.histograms:
        draw_histograms(ax, data.histograms)
        for k, mean in enumerate(data.means):
            ax.vlines(mean, 0, 1, transform=ax.get_xaxis_transform(), color=style.colour(k), linestyle=":")
        style.label(ax, data.axes[0], "Share of the class's rows")
        draw_heading(ax, "LDA: projection on the discriminant axis", ["Dotted lines are the class means"])
    if data.rows:
        draw_points(ax, data.rows, scale=0.85)
        draw_large_marks(ax, data.means)
        ax.set_aspect("equal", adjustable="datalim")
        style.label(ax, *data.axes)
        notes = ["Large marks are the class means. A unit is the model's deviation within classes", data.rows.note]
        draw_heading(ax, "LDA: projection on the discriminant axes", notes)
    style.class_legend(ax, data.classes, data.target)
    return ax


def discriminants(fitted: Any, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
    """The rows on LDA's first two discriminant axes, or their histograms where there is one axis."""
    return draw_discriminants(discriminants_data(fitted, X, y), ax)
