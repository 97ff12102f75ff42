"""Decision regions and probability contours.

A class's region is where its score less the best rival's is positive. That margin is smooth across a boundary,
so its zero contour on a coarse grid is sharper than the predicted classes on a fine one.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from contourpy import contour_generator

from separatrix.blocks.block import Floats
from separatrix.findings import DataError
from separatrix.model.model import model_of
from separatrix.plot import style
from separatrix.plot.gaussians import (
    Gaussians,
    Probabilities,
    checked_probabilities,
    draw_gaussians,
    frame,
    gaussians_on,
    outlines,
)
from separatrix.plot.plane import Plane, plane_for
from separatrix.plot.points import Limits, Points, Range, draw_heading, draw_large_marks, draw_points, padded, points
from separatrix.plot.reading import Features, deciding, read_rows, target_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Ring = list[list[float]]  # a closed line of (x, y); a hole runs the other way round

_LINES = 201  # of the grid, each way
_FEW_CLASSES = 4  # whose regions can be told apart by their tints alone
_REGION, _BANDS = 0.14, 0.36  # the opacity of a region, and what all its bands add


class Regions(msgspec.Struct, frozen=True):
    title: str
    notes: list[str]
    axes: list[str]
    target: str | None
    classes: list[str]
    limits: Limits
    regions: list[list[Ring]]  # where each class is predicted
    labels: list[list[float]]  # among many classes, a place well inside each one's region, or none
    levels: list[float]
    bands: list[list[list[Ring]]]  # for each class and level, where the class's probability is at least the level
    gaussians: Gaussians | None
    points: Points | None


def regions_data(
    fitted: Any,
    X: Any = None,
    y: Any = None,
    features: Features | None = None,
    at: Mapping[str, Any] | None = None,
    limits: Any = None,
    ellipses: Probabilities | None = None,
    levels: Probabilities | None = None,
    show_rows: bool = True,
) -> Regions:
    """Without `show_rows`, the rows set the limits and the projection, and the result holds none of them."""
    model = model_of(fitted)
    if levels is not None and not model.probabilistic:
        raise DataError("A least-squares model gives scores, not probabilities. Draw it with plot.regions.")
    chances = [] if levels is None else checked_probabilities(levels, "levels", 0.5)
    rows = None if X is None and y is None else read_rows(X, y, model)
    plane = plane_for(model, rows.table if rows else None, features, at)
    gaussians = None if ellipses is None else gaussians_on(plane, fitted, checked_probabilities(ellipses, "ellipses"))
    places = None if rows is None else plane.place(rows.table)
    box, marks = frame(places, gaussians, limits), None
    if rows is not None and places is not None and show_rows:
        marks = points(places[0], places[1], rows.classes, len(rows.names), box)
    busy = places if places is not None or not hasattr(fitted, "means_") else _class_reach(plane, fitted)
    across, up = (_grid_lines(box[j], None if busy is None or limits is None else padded(busy[j])) for j in (0, 1))
    scores = plane.grid_scores(across, up)
    margins = _margins(deciding(model, scores))
    outlined = [_rings(across, up, margin, [0.0])[0] for margin in margins]
    labels = _deepest(across, up, margins, box) if len(scores) > _FEW_CLASSES and gaussians is None else []
    cuts = [float(np.log(chance / (1 - chance))) for chance in chances]
    bands = [_rings(across, up, odds, cuts) for odds in _log_odds(scores)] if cuts else [[] for _ in scores]
    projected = " and ".join(name for name, part in (("rows", marks), ("ellipses", gaussians)) if part)
    notes = [
        plane.note,
        f"The {projected} are projected onto the slice" if plane.held and projected else "",
        "At an offset of 0" * model.has_offset,
    ]
    if model.threshold is not None and model.positive is not None:
        notes.append(f"{model.class_names[model.positive]} is predicted from a probability of {model.threshold:.3g}")
    return Regions(
        f"{style.method_name(model.method)}: {'probabilities' if cuts else 'decision regions'}",
        [note for note in notes if note],
        plane.axes,
        rows.target if rows else target_of(model),
        list(model.class_names),
        box,
        outlined,
        labels,
        chances,
        bands,
        gaussians,
        marks,
    )


def _class_reach(plane: Plane, fitted: Any) -> Floats:
    return outlines(gaussians_on(plane, fitted, 0.99))


def _grid_lines(span: Range, busy: Range | None) -> Floats:
    """Even lines, and more where the classes lie, lest a wide view lose the small regions there.

    The grid reaches past the limits, so that the edges of the regions' outlines fall outside the plot.
    """
    low, high = padded(np.array(span), 0.02)
    lines = np.linspace(low, high, _LINES)
    if busy is None or 3 * (busy[1] - busy[0]) > high - low:
        return lines
    reach = np.arcsinh(2 * (high - low) / (busy[1] - busy[0]))
    finer = sum(busy) / 2 + (busy[1] - busy[0]) / 2 * np.sinh(np.linspace(-reach, reach, _LINES))
    return np.union1d(lines, finer[(finer > low) & (finer < high)])


def _margins(scores: Floats) -> Floats:
    """Each score less the best of the others. A tie goes to the earlier class, as in `predict`."""
    best, second = scores[0], np.full(scores.shape[1:], -np.inf)
    for score in scores[1:]:
        best, second = np.maximum(best, score), np.maximum(second, np.minimum(best, score))
    margins = scores - np.where(scores == best, second, best)
    rows, columns = np.nonzero(best == second)
    margins[scores[:, rows, columns].argmax(axis=0), rows, columns] = 1e-300
    return margins


def _deepest(across: Floats, up: Floats, margins: Floats, box: Limits) -> list[list[float]]:
    """For each class, the place in view that is farthest from the edge of its region, if it has room for a mark."""
    from scipy.ndimage import distance_transform_edt

    columns, rows = (lines.searchsorted(np.linspace(*span, 60)) for lines, span in zip((across, up), box, strict=True))
    places = []
    for inside in margins[:, rows[:, None], columns] > 0:
        depth = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        places.append([float(across[columns[column]]), float(up[rows[row]])] if depth.max() > 1 else [])
    return places


def _log_odds(scores: Floats) -> list[Floats]:
    """log(p / (1 - p)) for each class, which unlike p is nearly linear within a cell of the grid."""
    shares = np.exp(np.maximum(scores - scores.max(axis=0), -700.0))
    return [np.log(share / np.delete(shares, k, axis=0).sum(axis=0)) for k, share in enumerate(shares)]


def _rings(across: Floats, up: Floats, values: Floats, levels: Sequence[float]) -> list[list[Ring]]:
    """For each level, the outlines of where the values exceed it."""
    contours = contour_generator(across, up, values, fill_type="OuterOffset")
    cell = np.array([across[-1] - across[0], up[-1] - up[0]]) / _LINES
    found = []
    for level in levels:
        shapes: Any = contours.filled(level, np.inf)
        rings = (ring for shape, starts in zip(*shapes, strict=True) for ring in np.split(shape, starts[1:-1]))
        found.append([_corners(ring, cell) for ring in rings])
    return found


def _corners(ring: Floats, cell: Floats) -> Ring:
    """The ring without the points at which it goes straight on."""
    moves = np.diff(ring, axis=0) / cell
    before, after = moves[:-1].T, moves[1:].T
    straight = np.abs(before[0] * after[1] - before[1] * after[0]) < 1e-7 * (before * after).sum(axis=0)
    return ring[np.concatenate([[True], ~straight, [True]])].tolist()  # type: ignore[no-any-return]


def draw_regions(data: Regions, ax: "Axes | None" = None) -> "Axes":
    from matplotlib.patches import Patch

    ax = style.axes(ax)
    layer = _BANDS / max(len(data.levels), 3)
    for k, (region, bands) in enumerate(zip(data.regions, data.bands, strict=True)):
        _fill(ax, region, facecolor=(style.colour(k), _REGION / (2 if bands else 1)), edgecolor="none")
        for band in bands:
            _fill(ax, band, facecolor=(style.colour(k), layer), edgecolor=(style.colour(k), 0.6), linewidth=0.5)
    edges = [ring for region in data.regions for ring in region]
    _fill(
        ax,
        edges,
        fill=False,
        edgecolor=style.INK,
        linewidth=1.3 if len(data.classes) <= _FEW_CLASSES else 0.8,
        zorder=3,
    )
    if data.points:
        draw_points(ax, data.points)
    words = draw_gaussians(ax, data.gaussians) if data.gaussians else ""
    if data.labels:
        draw_large_marks(ax, data.labels)
        words = "Large marks name the regions"
    style.view(ax, data.limits)
    style.label(ax, *data.axes)
    draw_heading(ax, data.title, [*data.notes, words, data.points.note if data.points else ""])
    shades = [Patch(facecolor=(style.INK, 1 - (1 - layer) ** (j + 1))) for j in range(len(data.levels))]
    marked = data.points or data.gaussians or data.labels
    keys = [
        style.class_handle(k) if marked else Patch(facecolor=(style.colour(k), _REGION), edgecolor=style.colour(k))
        for k in range(len(data.classes))
    ]
    handles = [*keys, *shades]
    style.legend(ax, handles, [*data.classes, *(f"Probability ≥ {level:g}" for level in data.levels)], data.target)
    return ax


def _fill(ax: "Axes", rings: list[Ring], **look: Any) -> None:
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    if rings:
        path = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
        ax.add_artist(PathPatch(path, joinstyle="round", **look)).set_in_layout(False)


def regions(
    fitted: Any,
    X: Any = None,
    y: Any = None,
    features: Features | None = None,
    at: Mapping[str, Any] | None = None,
    limits: Any = None,
    ellipses: Probabilities | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Where each class is predicted, with the rows if they are given.

    A model of more than two features is shown as a projection, or as a slice if `features` names two of them.
    A slice holds the others at the values in `at`, or else at their mean or commonest level.
    limits: ((left, right), (bottom, top)). By default they hold the rows.
    ellipses: the probabilities that ellipses of a Gaussian model's classes should hold.
    """
    return draw_regions(regions_data(fitted, X, y, features, at, limits, ellipses), ax)


def probabilities(
    fitted: Any,
    X: Any = None,
    y: Any = None,
    features: Features | None = None,
    at: Mapping[str, Any] | None = None,
    limits: Any = None,
    levels: Probabilities = (0.75, 0.9, 0.99),
    ax: "Axes | None" = None,
) -> "Axes":
    """`regions`, shaded more deeply past each contour at which a class's probability reaches one of `levels`."""
    return draw_regions(regions_data(fitted, X, y, features, at, limits, levels=levels), ax)
