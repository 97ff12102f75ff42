"""The look that all figures share. Nothing here reads or changes pyplot's state or `rcParams`.

Each figure has three parts, as in `formulas.py`: `..._data` computes a small struct of plain lists without
Matplotlib, `draw_...` draws that struct, and the public function joins them. So Matplotlib is imported only
inside the functions that need it.
"""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend

INK = "#222222"  # boundaries, and a curve that belongs to no class
MUTED = "#777777"  # reference lines and notes
FAINT = "#e6e6e6"  # grids
_ROOMY = 3.0  # inches of an axis, past which Matplotlib would give it up to ten ticks
SIZE = (6.8, 4.6)  # of a single plot, in inches

# Okabe and Ito's colours for colour-blind readers, then some of Paul Tol's. The two lists have coprime
# lengths, so 132 classes pass before a pair of colour and marker comes again.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#555555", "#aa4499", "#44aa99"),
)
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*", "<", "p", ">")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))

_METHODS = {
    "lda": "LDA",
    "qda": "QDA",
    "naive-bayes": "Naive Bayes",
    "logistic": "Logistic regression",
    "logistic-gd": "Gradient descent",
}


def method_name(method: str) -> str:
    """A model's `method`, as a title spells it."""
    return _METHODS.get(method, method.replace("-", " ").capitalize())


def count(value: float) -> str:
    """Of rows, or their summed weight."""
    return f"{value:,.0f}" if value >= 100 or value % 1 == 0 else f"{value:.3g}"


def colour(place: int) -> str:
    """The colour of the class, or of the curve, at this place."""
    return COLOURS[place % len(COLOURS)]


def marker(place: int) -> str:
    return MARKERS[place % len(MARKERS)]


def dashes(place: int) -> Any:
    """A line style, for curves that must differ by more than colour."""
    return DASHES[place % len(DASHES)]


def literal(text: object) -> str:
    """A user's text, escaped so that Matplotlib does not read `$5 & up$` as a formula."""
    return str(text).replace("$", r"\$")


def wrapped(text: object, width: int = 50, lines: int = 3) -> str:
    """`literal` text on a few lines. What is still too long loses its middle, as names often differ at the end."""
    spaced = " ".join(str(text).split()).replace("_", "_\t")  # so that a line may also break after an underscore
    parts = textwrap.wrap(spaced, width, expand_tabs=False, replace_whitespace=False)
    if len(parts) > lines:
        last = spaced[len(spaced) - width // 2 :] if lines == 1 else spaced[len(spaced) - width + 1 :]
        parts = [*parts[: lines - 1], (spaced[: (width - 1) // 2] if lines == 1 else "") + "…" + last]
    return literal("\n".join(parts).replace("\t", ""))


def new_figure(size: tuple[float, float] = SIZE) -> "Figure":
    """A figure that pyplot does not know. It shows as a notebook cell's value, and `savefig` writes it."""
    from separatrix.plot.canvas import ShownFigure

    return ShownFigure(figsize=size, layout="constrained")


def axes(ax: "Axes | None" = None, size: tuple[float, float] = SIZE) -> "Axes":
    """The caller's axes as they are, or else styled ones in a new figure."""
    return panel(1, 1, size)[1][0] if ax is None else ax


def panel(rows: int, columns: int, size: tuple[float, float], **sharing: Any) -> tuple["Figure", list["Axes"]]:
    """A new figure and its styled axes, row by row. `sharing` is `sharex` and `sharey`, as in `subplots`."""
    from separatrix.plot.canvas import ShownAxes

    figure = new_figure(size)
    grid = figure.subplots(rows, columns, squeeze=False, subplot_kw={"axes_class": ShownAxes}, **sharing)
    for ax in grid.flat:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(MUTED)
        ax.tick_params(which="both", color=MUTED, labelsize=9)
        ax.set_axisbelow(True)
    return figure, list(grid.flat)


def arranged(panels: int) -> tuple[int, int]:
    """The rows and columns of a grid for so many plots."""
    columns = 2 if panels == 4 else min(panels, 3)
    return -(-panels // columns), columns


def view(ax: "Axes", limits: tuple[tuple[float, float], tuple[float, float]]) -> None:
    """Set the limits of a map of two features. A few ticks serve it, and each takes as long to draw as a region."""
    from matplotlib.ticker import AutoLocator

    ax.set_xlim(limits[0])
    ax.set_ylim(limits[1])
    for axis, length in zip((ax.xaxis, ax.yaxis), ax.bbox.size, strict=True):
        if type(locator := axis.get_major_locator()) is AutoLocator and length > _ROOMY * ax.figure.dpi:
            locator.set_params(nbins=6)


def label(ax: "Axes", x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    """Name the axes and the plot, in `wrapped` text."""
    if x is not None:
        ax.set_xlabel(wrapped(x, 56))
    if y is not None:
        ax.set_ylabel(wrapped(y, 44))
    if title is not None:
        ax.set_title(wrapped(title, 60), loc="left", fontsize=11)


def legend(
    owner: "Axes | Figure",
    handles: Sequence["Artist"],
    names: Sequence[str],
    title: str | None = None,
    inside: str | None = None,
) -> "Legend":
    """A key of `wrapped` names to the right of the plot, or at `inside`, a location such as "lower right".

    A figure with no layout engine makes no room to the right, so there the key goes inside, on a pale ground.
    """
    cramped = inside is None and owner.figure.figure.get_layout_engine() is None
    inside = "best" if cramped and hasattr(owner, "plot") else inside
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.0, 1.0)}
    if inside is not None or not hasattr(owner, "plot"):
        place = {"loc": inside or "outside right upper"}
    key = owner.legend(
        handles,
        ["-"] * len(handles),  # Matplotlib would leave out a name that starts with an underscore
        title=None if title is None else wrapped(title, 26, 2),
        ncols=1 + (len(handles) - 1) // 22,
        frameon=cramped,
        edgecolor="none",
        fontsize=9 if len(handles) <= 8 else 8,
        title_fontsize=9,
        alignment="left",
        **place,
    )
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set_text(wrapped(name, 26, 3 if len(names) <= 5 else 2) if len(names) <= 8 else wrapped(name, 32, 1))
    return key


def class_handle(place: int) -> "Artist":
    """A class's marker, for `legend`."""
    from matplotlib.lines import Line2D

    return Line2D([], [], color=colour(place), marker=marker(place), linestyle="none", markersize=6)


def class_legend(owner: "Axes | Figure", names: Sequence[str], title: str | None = None) -> None:
    """A key of each class's marker."""
    legend(owner, [class_handle(k) for k in range(len(names))], names, title)
