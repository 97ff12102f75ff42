"""The coefficients along a penalty path."""

from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from separatrix.findings import DataError, counted, suggestion
from separatrix.plot import style
from separatrix.tables.columns import level_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NAMED = 10
MOST_TERMS = 100


class PathLines(msgspec.Struct, frozen=True):
    penalties: list[float]  # falling
    terms: list[str]  # those that are drawn, the first to matter first
    values: list[list[float]]  # for each of them, at each penalty
    active: int  # the terms that ever leave 0
    quantity: str
    chosen: float | None = None


def penalty_path_data(path: Any, label: Any = None, chosen: float | None = None) -> PathLines:
    """With several classes and no `label`, a term's value is the length of its coefficients over the classes.

    Terms are ordered by when they leave 0, which no unit changes, and then by their size.
    """
    if not all(hasattr(path, name) for name in ("penalties", "coef", "terms", "classes")):
        raise DataError(f"A {type(path).__name__} is not a penalty path. Give the result of sx.penalty_path.")
    if chosen is not None and not 0 <= chosen < np.inf:
        raise DataError(f"chosen is {chosen!r}. Give the penalty to mark, 0 or more.")
    order = np.argsort(path.penalties)[::-1]
    coef = np.reshape(path.coef, (len(order), -1, len(path.terms)))[order]
    names = [level_text(name) for name in path.classes]
    if label is not None and level_text(label) not in names:
        raise DataError(f"label is {label!r}, which is not a class. {suggestion(level_text(label), names)}")
    if coef.shape[1] > 1 and label is None:
        values, quantity = np.linalg.norm(coef, axis=1), "Length of the coefficients over the classes"
    else:
        k = 1 if label is None else names.index(level_text(label))
        values = coef[:, k] if coef.shape[1] > 1 else coef[:, 0] * (2 * k - 1)
        quantity = f"Coefficient for {names[k]}"
    active = np.flatnonzero(values.any(axis=0))
    drawn = active[np.lexsort((-np.abs(values[-1, active]), (values[:, active] != 0).argmax(axis=0)))][:MOST_TERMS]
    penalties = np.asarray(path.penalties, dtype=np.float64)[order].tolist()
    terms = [str(path.terms[j]) for j in drawn]
    return PathLines(penalties, terms, values[:, drawn].T.tolist(), len(active), quantity, chosen)


def draw_penalty_path(data: PathLines, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax)
    ax.axhline(0.0, color=style.MUTED, linewidth=0.8)
    dots = "o" if len(data.penalties) < 10 else ""
    rest = [
        ax.plot(data.penalties, line, color="#bbbbbb", linewidth=0.7, marker=dots)[0] for line in data.values[NAMED:]
    ]
    lines = [
        ax.plot(data.penalties, line, color=style.colour(k), linestyle=style.dashes(k), marker=dots)[0]
        for k, line in enumerate(data.values[:NAMED])
    ]
    names = data.terms[:NAMED]
    if rest:
        lines.append(rest[0])
        left_out = "" if data.active == len(data.terms) else f"{len(rest)} of "
        names.append(left_out + counted(data.active - NAMED, "other term"))
    marked = [] if data.chosen is None else [data.chosen]
    for penalty in marked:
        lines.append(ax.axvline(penalty, color=style.INK, linewidth=1, linestyle=":"))
        names.append(f"Chosen: {penalty:.3g}")
    shown = [*data.penalties, *marked]
    if min(shown) > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=min(filter(None, shown), default=1.0))
    ax.xaxis.set_inverted(True)
    peaks = [max(map(abs, line)) for line in data.values]
    if peaks and max(peaks) > 30 * min(peaks[:NAMED]):  # unlike units would flatten all but a few lines
        ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(max(min(peaks[:NAMED]), max(peaks) * 1e-6))))
    style.label(ax, "Penalty, from strong to weak", data.quantity, "Penalty path")
    if lines:
        style.legend(ax, lines, names)
    return ax
