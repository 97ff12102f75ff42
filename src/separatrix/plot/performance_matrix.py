"""Draws a confusion matrix."""

from typing import TYPE_CHECKING

import numpy as np

from separatrix.metrics import Confusion
from separatrix.plot import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_WRITTEN = 20  # classes; beyond that a cell is too small for its count
MOST_NAMED = 40


def draw_confusion(data: Confusion, ax: "Axes | None" = None) -> "Axes":
    """Shade shows a cell's share of its true class, so that a rare class is as easy to read as a common one."""
    counts, size = np.array(data.counts), len(data.classes)
    side = min(4.0 + 0.35 * size, 11.0)
    ax = style.axes(ax, (side + 1.2, side))
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1.0)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    if size > 5:
        ax.figure.colorbar(image, ax=ax, shrink=0.6, label="Share of the true class")
    for row, column in np.ndindex(counts.shape if size <= MOST_WRITTEN else (0, 0)):
        if size <= 5 or counts[row, column]:
            text = _count(data.counts[row][column], size) + (f"\n{shares[row, column]:.1%}" if size <= 5 else "")
            colour = "white" if shares[row, column] > 0.55 else style.INK
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=10 if size <= 5 else 8)
    places = range(0, size, 1 + (size - 1) // MOST_NAMED)
    names = [style.wrapped(data.classes[k], 18, 3 if size <= 3 else 2 if size <= 12 else 1) for k in places]
    ax.set_yticks(places, names)
    if size * max(len(line) for name in names for line in name.split("\n")) <= 44:
        ax.set_xticks(places, names)
    else:
        ax.set_xticks(places, names, rotation=90)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    style.label(ax, "Predicted class", "True class", f"Error rate {data.error:.1%}")
    return ax


def _count(value: float, size: int) -> str:
    """In full where there is room."""
    if size > 5 and value >= 9_999.5:
        return f"{value / 1e3:.0f}k" if value < 999_500 else f"{value / 1e6:.3g}M"
    return style.count(value)
