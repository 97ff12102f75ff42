"""Figures that guide a choice: which candidate, and whether more rows would help."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from separatrix.findings import DataError, suggestion
from separatrix.metrics import Estimate
from separatrix.plot import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from separatrix.metrics.learning import LearningCurve

_LOSSES = ("log_loss", "error", "brier")
_SPELLED = {"auc": "AUC", "ks": "KS", "error": "Error rate", "brier": "Brier score"}


class Comparison(msgspec.Struct, frozen=True):
    metric: str
    names: list[str]  # the best first
    estimates: list[Estimate | None]  # None for a candidate that lacks the metric
    chosen: str | None = None


def comparison_data(candidates: Any, metric: str | None = None) -> Comparison:
    """The default metric is the first that every scored candidate has, of log loss, error rate and the rest."""
    record, chosen = getattr(candidates, "record", candidates), None
    if hasattr(record, "candidates"):
        candidates, chosen = {candidate.name: candidate for candidate in record.candidates}, record.chosen
    if not isinstance(candidates, Mapping):
        raise DataError("Give a Study, or a mapping from each candidate's name to the result of sx.validate.")
    figures = {str(name): _metrics(name, candidate) for name, candidate in candidates.items()}
    known = list(dict.fromkeys(name for found in figures.values() for name in found))
    if not known:
        raise DataError("No candidate was validated, so there is nothing to compare. Fit with validation.")
    if metric is None:
        shared = (name for name in (*_LOSSES, *known) if all(name in found for found in figures.values() if found))
        metric = next(shared, known[0])
    if metric not in known:
        raise DataError(f"No candidate has the metric {metric!r}. {suggestion(str(metric), known)}")
    sign = 1 if metric in _LOSSES else -1
    names = sorted(figures, key=lambda name: sign * float(figures[name].get(metric, sign * math.inf)))
    return Comparison(metric, names, [figures[name].get(metric) for name in names], chosen)


def draw_comparison(data: Comparison, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax, (style.SIZE[0], 1.4 + 0.42 * len(data.names)))
    margin = ax.get_yaxis_transform()
    for row, (name, found) in enumerate(zip(data.names, data.estimates, strict=True)):
        colour = style.colour(1 if name == data.chosen else 0)
        if found is not None and math.isfinite(found.estimate):
            ax.plot([found.lower, found.upper], [row, row], color=colour, linewidth=1.5)
            ax.plot([found.estimate], [row], "D" if name == data.chosen else "o", color=colour)
        text = "none" if found is None else f"{found.estimate:#.3g}" + ("  chosen" if name == data.chosen else "")
        ax.text(1.02, row, text, transform=margin, va="center", fontsize=9, color=style.INK)
    ax.set_yticks(range(len(data.names)), [style.wrapped(name, 26, 2) for name in data.names])
    ax.set_ylim(len(data.names) - 0.5, -0.5)
    ax.grid(axis="x", color=style.FAINT)
    style.label(ax, _axis(data.metric), title="Candidates on held-out rows, with 95% intervals")
    return ax


def draw_learning_curve(data: "LearningCurve", ax: "Axes | None" = None) -> "Axes":
    if not getattr(data, "sizes", None):
        raise DataError("There is no learning curve to draw. Give one that was computed at one size or more.")
    ax = style.axes(ax)
    lower, upper = [found.lower for found in data.held_out], [found.upper for found in data.held_out]
    ax.vlines(data.sizes, lower, upper, color=style.colour(0), linewidth=1)
    lines = ax.plot(data.sizes, [float(found) for found in data.held_out], "o-", color=style.colour(0), linewidth=2)
    lines += ax.plot(data.sizes, data.train, "^--", color=style.colour(1), linewidth=2)
    ax.set_xscale("log")
    ax.set_xticks(data.sizes, [f"{size:,.0f}" for size in data.sizes], rotation=90 if len(data.sizes) > 6 else 0)
    ax.set_xticks([], minor=True)
    ax.grid(axis="y", color=style.FAINT)
    style.label(ax, "Training rows", _axis(data.metric), "Learning curve")
    style.legend(ax, lines, ["Held-out rows, with 95% intervals", "Training rows"])
    return ax


def _metrics(name: object, candidate: Any) -> dict[str, Estimate]:
    """Those of a Validation or a Candidate, or a mapping as they hold it or as results.json does."""
    try:
        return msgspec.convert(dict(getattr(candidate, "metrics", candidate)), dict[str, Estimate])
    except (TypeError, ValueError, msgspec.ValidationError):
        raise DataError(
            f"Candidate {name!r} has no metrics. Give the result of sx.validate, or a mapping such as "
            "{'auc': sx.metrics.auc(y, p)}."
        ) from None


def _axis(metric: str) -> str:
    name = _SPELLED.get(metric, metric.replace("_", " ").capitalize())
    return f"{name} ({'lower' if metric in _LOSSES else 'higher'} is better)"
