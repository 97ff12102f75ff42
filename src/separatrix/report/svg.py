"""A figure as SVG to stand inside a page: its text stays text, and nothing in it depends on the user's settings."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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


def inline(figure: Figure, name: str) -> Markup:
    """`name` keeps this figure's ids apart from the others' on the page."""
    buffer = StringIO()
    if (layout := figure.get_layout_engine()) is not None:  # else saving draws the figure twice
        layout.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(buffer, format="svg", metadata=_NO_METADATA)
    text = _NEEDLESS.sub("", buffer.getvalue()[buffer.getvalue().index("<svg") :])
    return Markup(_TAG.sub(lambda tag: _IDS.sub(f"{name}-", _IN_TAGS.sub("", tag[0])), text))
