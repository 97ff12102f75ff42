"""Rows as marks of their classes: the layer that every scatter shares."""

from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.findings import DataError
from separatrix.plot import style
from separatrix.plot.thinning import MOST_ROWS, thin_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Range = tuple[float, float]
Limits = tuple[Range, Range]

_MARKER_SIZES = {"o": 1.0, "s": 0.95, "D": 0.9, "*": 1.6}  # so that all look as heavy
_CROWDED = 0.1  # the share of rows at a place with another class, past which the marks are set apart

APART = "Rows at one place share a mark, and their classes are set side by side"


class Points(msgspec.Struct, frozen=True):
    x: list[list[float]]  # for each class
    y: list[list[float]]
    note: str = ""  # on rows that are not drawn, or that share a place
    apart: bool = False  # whether to set the classes' marks side by side, as one would hide another


def padded(values: Floats, share: float = 0.05) -> Range:
    """The range of the finite values, with a margin."""
    low, high = (values.min(), values.max()) if values.size else (np.nan, np.nan)
    if not np.isfinite([low, high]).all():
        if not (finite := values[np.isfinite(values)]).size:
            raise DataError("There is nothing to draw: an axis has no finite value. Choose another column.")
        low, high = finite.min(), finite.max()
    margin = share * (high - low) or 0.1 * abs(low) or 0.5
    return float(low - margin), float(high + margin)


def checked_limits(limits: Any) -> Limits:
    try:
        (left, right), (bottom, top) = np.asarray(limits, dtype=float).tolist()
        if -np.inf < left < right < np.inf and -np.inf < bottom < top < np.inf:
            return (left, right), (bottom, top)
    except (TypeError, ValueError):
        pass
    raise DataError(f"limits is {limits!r}. Give ((left, right), (bottom, top)), each pair finite and rising.")


def points(x: Floats, y: Floats, classes: Ints, n_classes: int, limits: Limits, most: int = MOST_ROWS) -> Points:
    """The rows within the limits, thinned if they are many."""
    (left, right), (bottom, top) = limits
    x, y, total, notes = np.ascontiguousarray(x), np.ascontiguousarray(y), len(x), []
    if not (inside := (x >= left) & (x <= right) & (y >= bottom) & (y <= top)).all():
        unplaced = total - np.count_nonzero(np.isfinite(x) & np.isfinite(y))
        x, y, classes = x[inside], y[inside], classes[inside]
        reasons = ((unplaced, "with no finite value"), (total - len(x) - unplaced, "outside the limits"))
        notes = [f"{count:,} {reason}" for count, reason in reasons if count]
    kept = thin_rows(x, y, classes, most)
    if len(kept) < len(x):
        notes.append("a sample, with the outliers")
    members = [kept[classes[kept] == k] for k in range(n_classes)]
    note = f"{len(kept):,} of {total:,} rows drawn: {'; '.join(notes)}" if notes else ""
    if apart := _crowded(x[kept], y[kept], classes[kept]):
        note = f"{note}. {APART}" if note else APART
    return Points([x[rows].tolist() for rows in members], [y[rows].tolist() for rows in members], note, apart)


def _crowded(x: Floats, y: Floats, classes: Ints) -> bool:
    """Whether many rows lie exactly on a row of another class, as counts and ratings do."""
    _, first, place = np.unique(x + 1j * y, return_index=True, return_inverse=True)
    mixed = np.bincount(place, classes != classes[first][place]) > 0
    return bool(np.count_nonzero(mixed[place]) > _CROWDED * len(x))


def draw_points(ax: "Axes", data: Points, scale: float = 1.0) -> None:
    """The largest class goes first, so that it hides no small one."""
    count = max(sum(map(len, data.x)), 1)
    size = scale * min(max(15 * count**-0.19, 2.4), 6.5)
    for k in sorted(range(len(data.x)), key=lambda k: -len(data.x[k])):
        ax.plot(
            data.x[k],
            data.y[k],
            linestyle="none",
            marker=_aside(k, len(data.x)) if data.apart else style.marker(k),
            markersize=size * _MARKER_SIZES.get(style.marker(k), 1.2),
            color=style.colour(k),
            markeredgecolor="white",
            markeredgewidth=0.35 if size > 3.5 else 0.0,
            alpha=0.85 if count < 2_000 else 0.6,
        )


def _aside(k: int, count: int) -> Any:
    """The class's marker, moved to its own seat on a small ring around the place."""
    from matplotlib.markers import MarkerStyle
    from matplotlib.transforms import Affine2D

    seat = (
        -min(0.55 / np.sin(np.pi / count), 1.2)
        * np.exp(2j * np.pi * k / count)
        / _MARKER_SIZES.get(style.marker(k), 1.2)
    )
    return MarkerStyle(style.marker(k), transform=Affine2D().translate(seat.real, seat.imag))


def draw_large_marks(ax: "Axes", places: list[list[float]]) -> None:
    """Each class's marker at its (x, y), unless that is empty."""
    for k, place in enumerate(places):
        if place:
            size = 8 * _MARKER_SIZES.get(style.marker(k), 1.2)
            ax.plot(*place, marker=style.marker(k), color=style.colour(k), ms=size, mec=style.INK, mew=1.2, zorder=4)


def draw_heading(ax: "Axes", title: str, notes: list[str]) -> None:
    """A title, and under it in small type what the reader must know to read the plot rightly."""
    text = "\n".join(style.wrapped(note, 84, 2) for note in notes if note)
    room = 6 + 10.5 * len(text.splitlines())
    ax.set_title(style.wrapped(title, 60), loc="left", fontsize=11, y=1.0, pad=room)
    ax.yaxis.get_offset_text().set(horizontalalignment="right", x=-0.01)  # "1e6" would lie under the notes
    if text:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
        ax.annotate(text, (0, 1), (0, 4), fontsize=8, color="#555555", **place)
