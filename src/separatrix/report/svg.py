"""A figure as SVG to stand inside a page: its text stays text, and nothing in it depends on the user's settings."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from separatrix.blocks.block import Floats

_DPI, _PAD = 72, 3.0  # so that sizes are in points
_USUAL_MARGINS = np.array([42.0, 34.0, -4.0, -2.0])  # left, bottom, right and top, as moves of a plot's edges
_LEAST = 0.15  # of a figure's side, for its plot
_SETTINGS = threading.Lock()  # Matplotlib reads these from one global table only
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# What a page has no use for. No user's text can match, as it has no bare "<".
_NEEDLESS = re.compile(r"<style.*?</style>|(?<=<g) id=\"[^\"]*\"|(?<=>)\s+(?=<)", re.DOTALL)
_TAG = re.compile(r"<[^<>]*>")
_IN_TAGS = re.compile(r"(?<=\d\.\d\d)\d+(?=[\s\"])|(?<=\s)\s+|font-family: [^;\"]*;? ?| xmlns(:\w+)?=\"[^\"]*\"")
_IDS = re.compile(r"(?<= id=\")|(?<=href=\"#)|(?<=url\(#)")


@contextmanager
def drawing() -> Iterator[None]:
    """The browser draws the text, so a letter that Matplotlib's font lacks is no fault."""
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    ours: dict[Any, Any] = {
        "svg.fonttype": "none",
        "svg.hashsalt": "separatrix",
        "savefig.format": "svg",
        "axes.formatter.useoffset": False,
    }
    with _SETTINGS, matplotlib.rc_context(defaults | ours), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def key_below(ax: Axes) -> None:
    """Move the key under the plot, so that the figure is narrow enough for a phone."""
    if (old := ax.get_legend()) is None:
        return
    texts = [text.get_text().replace("\n", " ") for text in old.get_texts()]
    columns = min(max(54 // (max(map(len, texts)) + 7), 1), 6)
    new = ax.figure.legend(
        [handle for handle in old.legend_handles if handle is not None],
        ["-"] * len(texts),
        title=old.get_title().get_text().replace("\n", " ") or None,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=9,
        title_fontsize=9,
        columnspacing=1.0,
    )
    for text, given, joined in zip(new.get_texts(), old.get_texts(), texts, strict=True):
        text.set_text(joined if len(joined) <= 50 else given.get_text())
    old.remove()


def _fill(figure: Figure) -> None:
    """Give a lone plot the room that its labels and the key below leave. Measuring is dear, so start from a guess.

    Matplotlib's own layout always measures twice, which is half of what a figure costs.
    """
    (ax,), size = figure.axes, np.tile(figure.bbox.size, 2)
    key = sum(legend.get_window_extent().height + 2 * _PAD for legend in figure.legends)
    room = np.array([_PAD, _PAD + key, size[2] - _PAD, size[3] - _PAD])

    def place(margins: Floats) -> list[list[float]]:
        left, bottom, right, top = (room + margins) / size
        ax.set_position((left, bottom, max(right - left, _LEAST), max(top - bottom, _LEAST)))
        return [list(axis.get_majorticklocs()) for axis in (ax.xaxis, ax.yaxis)]

    margins, ticks = _USUAL_MARGINS, place(_USUAL_MARGINS)
    for _ in range(3):
        labelled = ax.get_tightbbox(for_layout_only=True) or ax.bbox
        before, margins = (margins, ticks), np.subtract(ax.bbox.extents, labelled.extents)
        ticks = place(margins)
        if ticks == before[1] and (np.abs(margins - before[0]) < 0.1 * size).all():
            return


def inline(figure: Figure, name: str) -> Markup:
    """`name` keeps this figure's ids apart from the others' on the page."""
    buffer = StringIO()
    figure.set_dpi(_DPI)
    layout = figure.get_layout_engine()
    figure.set_layout_engine(None)  # else saving draws the figure twice
    if len(figure.axes) == 1:
        _fill(figure)
    elif layout is not None:
        layout.execute(figure)
    figure.savefig(buffer, format="svg", dpi=100, metadata=_NO_METADATA)
    text = _NEEDLESS.sub("", buffer.getvalue()[buffer.getvalue().index("<svg") :])
    return Markup(_TAG.sub(lambda tag: _IDS.sub(f"{name}-", _IN_TAGS.sub("", tag[0])), text))
