"""Draws the curves of `separatrix.metrics`.

Each function takes curves by name, and the name of their event: None where each curve is for its own class.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from separatrix.metrics import Calibration, DecisionCurve, Estimate, Gains, PrecisionRecallCurve, RocCurve
from separatrix.plot import style

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_UNIT = (-0.015, 1.015)
_GUIDE: dict[str, Any] = {"color": style.MUTED, "linewidth": 1, "linestyle": ":"}
_BOUND: dict[str, Any] = {**_GUIDE, "linestyle": "--"}


def draw_roc(curves: Mapping[str, RocCurve], event: str | None = None, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    lines = _lines(ax, [(curve.false_alarm_rate, curve.sensitivity) for curve in curves.values()])
    ax.set(xlim=_UNIT, ylim=_UNIT)
    style.label(ax, "False-alarm rate (1 - specificity)", "Sensitivity", _title("ROC curve", event))
    style.legend(ax, lines, [f"{name}: {curve.auc:.3f}" for name, curve in curves.items()], "AUC")
    return ax


def draw_precision_recall(
    curves: Mapping[str, PrecisionRecallCurve], event: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    ax = style.axes(ax)
    points = [([0.0, *curve.recall], [curve.precision[0], *curve.precision]) for curve in curves.values()]
    lines = _lines(ax, points, drawstyle="steps-pre")
    names = [f"{name}: {curve.average_precision:.3f}" for name, curve in curves.items()]
    if _one_event(curves, event):
        prevalence = next(iter(curves.values())).prevalence
        lines.append(ax.axhline(prevalence, **_GUIDE))
        names.append(f"A guess: {prevalence:.3f}")
    ax.set(xlim=_UNIT, ylim=_UNIT)
    style.label(ax, "Recall (sensitivity)", "Precision", _title("Precision and recall", event))
    style.legend(ax, lines, names, "Average precision")
    return ax


def draw_gains(curves: Mapping[str, Gains], event: str | None = None, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax)
    lines = _lines(ax, [(curve.targeted, curve.captured) for curve in curves.values()])
    names = [f"{name}: {curve.lift[0]:.1f}" for name, curve in curves.items()]
    first = next(iter(curves.values()))
    if len(curves) == 1:
        _whiskers(ax, (np.arange(1, 10) / 10).tolist(), first.deciles)
    if _one_event(curves, event):
        lines += ax.plot([0, first.prevalence, 1], [0, 1, 1], **_BOUND, zorder=1)
        names.append(f"Perfect: {min(10, 1 / first.prevalence):.1f}")
    lines += ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    style.label(ax, "Share of rows taken, highest score first", "Share of events found", _title("Gains", event))
    style.legend(ax, lines, [*names, "A guess: 1.0"], "Lift in the top tenth")
    return ax


def draw_calibration(curves: Mapping[str, Calibration], event: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """The axes end where the data do, so that a rare event does not sit in one corner."""
    ax = style.axes(ax)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    lines = _lines(ax, [(curve.curve_predicted, curve.curve_observed) for curve in curves.values()])
    names = [f"{name}: {_slope(curve.slope, len(curves) == 1)}" for name, curve in curves.items()]
    top = max(max(*curve.curve_predicted, *curve.curve_observed) for curve in curves.values())
    if len(curves) == 1:
        bins = next(iter(curves.values())).bins
        lines.append(_whiskers(ax, [part.predicted for part in bins], [part.observed for part in bins]))
        names.append("Tenths of the rows, with 95% intervals")
        top = max(top, *(part.observed.upper for part in bins))
    limits = tuple(end * (min(1.05 * top, 1.0) or 1.0) for end in _UNIT)
    ax.set(xlim=limits, ylim=limits)
    style.label(ax, "Predicted probability", "Observed share of events", _title("Calibration", event))
    style.legend(ax, lines, names, "Slope (1 is ideal)")
    return ax


def draw_decision_curve(
    curves: Mapping[str, DecisionCurve], event: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    ax = style.axes(ax)
    lines = _lines(ax, [(curve.thresholds, [float(point) for point in curve.model]) for curve in curves.values()])
    names, first = list(curves), next(iter(curves.values()))
    top = max(curve.prevalence for curve in curves.values()) or 1.0
    if len(curves) == 1:
        lower, upper = [point.lower for point in first.model], [point.upper for point in first.model]
        acting = np.logical_or.accumulate([point.estimate != 0 for point in first.model[::-1]])[::-1].tolist()
        lines.append(ax.fill_between(first.thresholds, lower, upper, acting, color=style.colour(0), alpha=0.15, lw=0))
        names.append("95% interval")
        top = max(top, *(min(end, 1.3 * top) for end in upper))
    if _one_event(curves, event):
        lines += ax.plot(first.thresholds, first.everyone, **_BOUND)
        names.append("Act on everyone")
    lines.append(ax.axhline(0.0, **_GUIDE))
    ax.set_ylim(-0.25 * top, 1.05 * top)
    style.label(ax, "Threshold probability", "Net benefit (events caught per row)", _title("Decision curve", event))
    style.legend(ax, lines, [*names, "Act on no one"])
    return ax


def _lines(ax: "Axes", points: Sequence[tuple[list[float], list[float]]], **look: Any) -> list["Artist"]:
    look["linewidth"] = 2 if len(points) <= 4 else 1.3
    return [
        ax.plot(x, y, color=style.colour(k), linestyle=style.dashes(k), marker="o" if len(x) == 1 else "", **look)[0]
        for k, (x, y) in enumerate(points)
    ]


def _whiskers(ax: "Axes", x: list[float], heights: Sequence[Estimate]) -> "Artist":
    ax.vlines(x, [end.lower for end in heights], [end.upper for end in heights], color=style.INK, linewidth=0.8)
    return ax.plot(x, [float(height) for height in heights], "o", color=style.INK, markersize=4)[0]


def _one_event(curves: Mapping[str, object], event: str | None) -> bool:
    return event is not None or len(curves) == 1


def _slope(slope: Estimate | None, with_interval: bool) -> str:
    return "none" if slope is None else f"{slope:.2f}" if with_interval else f"{slope.estimate:.2f}"


def _title(what: str, event: str | None) -> str:
    return f"{what}: each class against the rest" if event is None else f"{what}: the event is {event}"
