"""A descent's path over the loss surface of a model with two parameters."""

from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError, counted, quoted
from separatrix.model.model import model_of
from separatrix.plot import style
from separatrix.plot.curves import history_of
from separatrix.plot.points import draw_heading
from separatrix.plot.reading import read_rows
from separatrix.plot.thinning import thin_steps
from separatrix.tables.encode import Encoder

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINES = 61  # of the grid, each way
_DOTS = 40  # on the path: more would run together
_BINS = 300  # of the feature in a class, by quantile and as many by value


class Surface(msgspec.Struct, frozen=True):
    """In the coordinates that the descent moved in, where its path crosses the contours at right angles."""

    axes: list[str]
    intercepts: list[float]
    slopes: list[float]
    loss: list[list[float]]  # shape (slopes, intercepts)
    standardised: bool
    step_size: float
    step: list[int]
    path: list[list[float]]  # the intercepts, then the slopes
    own_rows: bool = True  # whether the surface is the loss that the descent lowered


def descent_path_data(fitted: Any, X: Any, y: Any, sample_weight: Any = None) -> Surface:
    history, model = history_of(fitted), model_of(fitted)
    if history.coef.shape[1:] != (1, 1):
        raise DataError(
            f"A surface shows two parameters, but this model has {len(model.classes)} classes and "
            f"{counted(len(model.terms), 'term')}: {quoted(model.terms)}. "
            "Fit two classes on one numeric feature with no missing cells, or use plot.descent."
        )
    rows, (centre,), (scale,) = read_rows(X, y, model, sample_weight), history.centre, history.scale
    encoder = Encoder(model.schema, rows.table)
    encoder.look()
    values = (encoder.block(slice(0, rows.table.count)).to_dense()[:, 0] - centre) / scale
    weights = np.ones(len(values)) if rows.weights is None else rows.weights
    slope = history.coef[:, 0, 0]
    path = np.array([history.intercept[:, 0] + centre * slope, scale * slope])
    kept = thin_steps(*path)
    spans, standardised = np.ptp(path, axis=1), bool(model.settings["standardize"])
    # Standardised parameters share a unit, so their axes get equal ranges.
    reach = 0.8 * (np.full(2, spans.max()) if standardised else spans)
    middle = (path.min(axis=1) + path.max(axis=1)) / 2
    intercepts, slopes = middle[:, None] + np.where(reach > 0, reach, 1.0)[:, None] * np.linspace(-1, 1, _LINES)
    loss = np.zeros((_LINES, _LINES))
    for k, sign in enumerate((1.0, -1.0)):
        places, shares = _binned(values[rows.classes == k], weights[rows.classes == k] / weights.sum())
        for line, at in zip(loss, slopes, strict=True):
            line += _loss(sign * (intercepts[:, None] + at * places)) @ shares
    axes = ["Intercept", f"Slope of {'standardised ' * standardised}{model.terms[0]}"]
    steps, way = history.step[kept].tolist(), path[:, kept].tolist()
    grid = intercepts.tolist(), slopes.tolist(), loss.tolist()
    last = np.average(_loss((1.0 - 2.0 * rows.classes) * (path[0, -1] + path[1, -1] * values)), weights=weights)
    own_rows = bool(np.isclose(last, history.train[-1], rtol=1e-5))
    return Surface(axes, *grid, standardised, fitted.step_size_, steps, way, own_rows)


def _loss(against: Floats) -> Floats:
    """log(1 + e^u), from the log-odds u against a row's own class."""
    return np.maximum(against, 0.0) + np.log1p(np.exp(-np.minimum(np.abs(against), 700.0)))


def _binned(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Many rows as the means and weights of narrow bins. The loss is then right to first order in a bin's width."""
    if len(values) <= 2 * _BINS:
        return values, weights
    quantiles = np.quantile(values[:: len(values) // 10_000 + 1], np.linspace(0, 1, _BINS))
    bins = np.union1d(quantiles, np.linspace(values.min(), values.max(), _BINS)).searchsorted(values)
    totals, sums = np.bincount(bins, weights), np.bincount(bins, weights * values)
    return sums[totals > 0] / totals[totals > 0], totals[totals > 0].astype(np.float64)


def draw_descent_path(data: Surface, ax: "Axes | None" = None) -> "Axes":
    ax, loss = style.axes(ax, (6.2, 5.0)), np.array(data.loss)
    raw = loss.min() + np.ptp(loss) * np.linspace(0.06, 0.95, 11) ** 2.5
    digits = 3 + int(np.log10(loss.max() / max(np.ptp(loss), 1e-12 * loss.max())) + 0.5)  # more on flat ground
    levels = np.unique([float(f"{level:.{digits}g}") for level in raw])
    ax.contourf(data.intercepts, data.slopes, loss, [-1, *levels, 1 + 2 * loss.max()], colors=_shades(len(levels) + 1))
    lines = ax.contour(data.intercepts, data.slopes, loss, levels, colors=style.MUTED, linewidths=0.6)
    ax.clabel(lines, fmt=f"%.{digits}g", fontsize=7.5, colors="#444444")
    across, up = data.path
    way = ax.plot(across, up, color=style.colour(1), linewidth=1.3, marker="o", markersize=2.8, markevery=slice(_DOTS))[
        0
    ]
    start = ax.plot(across[0], up[0], "s", color="white", markeredgecolor=style.INK, markersize=7)[0]
    end = ax.plot(across[-1], up[-1], "*", color=style.INK, markersize=11)[0]
    ax.set_aspect("equal" if data.standardised else "auto")
    ax.locator_params(axis="x", nbins=5)
    style.label(ax, *data.axes)
    other = "" if data.own_rows else ", on other rows or weights than the descent's"
    notes = [f"Contours are of the mean log loss{other}", "Dots mark only the first steps" * (len(across) > _DOTS)]
    draw_heading(ax, f"The path of descent at step size {data.step_size:.3g}", notes)
    style.legend(ax, [start, way, end], ["Start", "Path", f"Step {data.step[-1]:,}"])
    return ax


def _shades(count: int) -> list[tuple[str, float]]:
    return [(style.colour(0), opacity) for opacity in np.linspace(0.02, 0.45, count)]


def descent_path(fitted: Any, X: Any, y: Any, sample_weight: Any = None, ax: "Axes | None" = None) -> "Axes":
    """The path of a `LogisticGD` of one feature and two classes, over the mean log loss of these rows."""
    return draw_descent_path(descent_path_data(fitted, X, y, sample_weight), ax)
