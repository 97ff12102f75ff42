"""Figures of a summary: a forest of odds ratios, each column's effect, and the rows that sway the fit."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from separatrix.findings import DataError
from separatrix.inference.records import EffectCurve, OddsRatio, RowInfluence
from separatrix.model.model import model_of
from separatrix.plot import style
from separatrix.plot.thinning import thin_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from separatrix.inference.analysis import Analysis

_MOST_RATIOS = 40
_MOST_PANELS = 12
_MOST_LEVELS = 20
_MOST_ROWS = 2_000
_NAMED_ROWS = 5
_WIDEST = 1e6  # the forest's axis stops at this odds ratio


class Forest(msgspec.Struct, frozen=True):
    title: str
    ratios: list[OddsRatio]
    hidden: int  # weaker ones, left out
    level: float | None  # of the intervals, where there are any


class Effects(msgspec.Struct, frozen=True):
    panels: list[list[EffectCurve]]  # for each column, a curve for the event or for each class
    hidden: int
    level: float | None


class Influence(msgspec.Struct, frozen=True):
    rows: list[RowInfluence]  # by falling Cook's distance
    mean_leverage: float


def _analysis(fitted: Any, X: Any, y: Any) -> "Analysis":
    # Imported here, as the report draws from its own records and needs none of them.
    from separatrix.inference.analysis import analyse
    from separatrix.inference.subject import training_rows
    from separatrix.inference.summary import Summary

    if isinstance(fitted, Summary):
        return fitted.analysis
    model = model_of(fitted)
    return analyse(model, getattr(fitted, "_fit", None), training_rows(model, X, y))


def _level(analysis: "Analysis") -> float | None:
    return None if analysis.precision is None else analysis.request.level


def forest_data(analysis: "Analysis") -> Forest:
    """Of too many odds ratios, those whose intervals lie farthest from 1 stay, in the model's order."""
    ratios = [ratio for ratio in analysis.odds_ratios or () if ratio.odds_ratio]
    if not ratios:
        raise DataError("This model has no odds ratios. Fit logistic regression or LDA, on a column that varies.")
    logs = np.log(np.array([[r.lower or r.odds_ratio, r.upper or r.odds_ratio] for r in ratios], dtype=float))
    shown = np.sort(np.argsort(np.minimum(-logs[:, 0], logs[:, 1]), kind="stable")[:_MOST_RATIOS])
    title = analysis.overview.title if analysis.linear is None else f"Odds against {analysis.subject.baseline!r}"
    return Forest(title, [ratios[i] for i in shown], len(ratios) - len(shown), _level(analysis))


def draw_forest(data: Forest, ax: "Axes | None" = None) -> "Axes":
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    lines = list(dict.fromkeys((r.term, r.column, r.comparison) for r in data.ratios))
    labels = list(dict.fromkeys(r.label for r in data.ratios))
    ax = style.axes(ax, (7.6, 1.5 + len(lines) * max(0.36, 0.14 * len(labels))))
    ax.set_xscale("log")
    ax.axvline(1.0, color=style.MUTED, linewidth=0.8)
    for r in data.ratios:
        k = labels.index(r.label)
        height = lines.index((r.term, r.column, r.comparison)) + 0.7 * ((k + 0.5) / len(labels) - 0.5)
        if data.level is not None and r.lower is not None:
            ax.plot(
                [max(r.lower, 1e-30), min(r.upper or 1e30, 1e30)], [height] * 2, color=style.colour(k), linewidth=1.5
            )
        ax.plot(r.odds_ratio or np.nan, height, color=style.colour(k), marker=style.marker(k), markersize=5)
    values = [1.0, *(value for r in data.ratios for value in (r.lower, r.odds_ratio, r.upper) if value)]
    estimates = [r.odds_ratio for r in data.ratios if r.odds_ratio]
    low, high = max(min(values), min(1 / _WIDEST, *estimates)), min(max(values), max(_WIDEST, *estimates))
    margin = max(math.exp(0.05 * (math.log(high) - math.log(low))), 1.01)
    ax.set_xlim(low / margin, high * margin)
    if high < 4 * low:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))  # too short an axis to hold 1, 2 and 5
    elif high < 1e3 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    names = [
        style.wrapped(f"{column}: {text.removeprefix('ratio of odds ratios: ')}", 38, 2) for _, column, text in lines
    ]
    ax.set_yticks(range(len(lines)), names)
    ax.set_ylim(len(lines) - 0.5, -0.5)
    ax.grid(axis="x", color=style.FAINT)
    more = f" ({data.hidden:,} weaker ones are not shown)" if data.hidden else ""
    interval = ", with no interval" if data.level is None else f", with its {100 * data.level:g}% interval"
    style.label(ax, f"Odds ratio{interval}{more}", title=data.title)
    if labels != [None]:
        style.class_legend(ax, [str(label) for label in labels])
    return ax


def forest(fitted: Any, X: Any = None, y: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Odds ratios and their intervals, from a `Summary`, or from a fitted model and its training rows."""
    return draw_forest(forest_data(_analysis(fitted, X, y)), ax)


def effects_data(analysis: "Analysis", columns: Sequence[str] | None = None) -> Effects:
    """Unless columns are named, the ones that move a probability most stay, in the model's order."""
    names = analysis.subject.model.features if columns is None else [columns] if isinstance(columns, str) else columns
    panels = [curves for name in names if (curves := analysis.effect(name))]
    if not panels:
        raise DataError("There is no effect to draw. Name a column, of a model that gives probabilities.")
    swings = np.array([max(np.ptp(curve.probability) for curve in curves) for curves in panels])
    shown = np.sort(np.argsort(-swings, kind="stable")[: _MOST_PANELS if columns is None else None])
    return Effects([panels[i] for i in shown], len(panels) - len(shown), _level(analysis))


def draw_effects(data: Effects) -> "Figure":
    count, first = len(data.panels), data.panels[0]
    down, across = style.arranged(count)
    figure, axes = style.panel(down, across, (max(1.2 + 2.7 * across, 6.0), 1.0 + 2.4 * down), sharey=True)
    for ax, curves in zip(axes, data.panels, strict=False):
        (_draw_levels if len(curves[0].values) < 8 or isinstance(curves[0].values[0], str) else _draw_curves)(
            ax, curves
        )
        ax.grid(axis="y", color=style.FAINT)
    for ax in axes[count:]:
        ax.remove()
    axes[0].set_ylim(0, min(axes[0].get_ylim()[1], 1.02))
    figure.supylabel(
        "Probability" if len(first) > 1 else style.wrapped(f"Probability of {first[0].label!r}", 30, 2), fontsize=10
    )
    bands = "" if data.level is None else f", with {100 * data.level:g}% bands"
    more = f" {data.hidden:,} weaker columns are not shown." if data.hidden else ""
    title = f"Each column's effect{bands}. The others stay at typical values.{more}"
    figure.suptitle(style.wrapped(title, 75), x=0.01, ha="left", fontsize=10)
    if len(first) > 1:
        style.class_legend(figure, [curve.label for curve in first])
    return figure


def _draw_curves(ax: "Axes", curves: list[EffectCurve]) -> None:
    for k, curve in enumerate(curves):
        values = np.array(curve.values, dtype=float)
        ax.plot(values, curve.probability, color=style.colour(k), linestyle=style.dashes(k), linewidth=1.8)
        if curve.lower is not None and curve.upper is not None:
            ax.fill_between(values, curve.lower, curve.upper, color=style.colour(k), alpha=0.18, linewidth=0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(style.wrapped(curves[0].column, 28, 2))


def _draw_levels(ax: "Axes", curves: list[EffectCurve]) -> None:
    """Of too many levels, the first few are drawn, and the axis says so."""
    total = len(curves[0].values)
    count = min(total, _MOST_LEVELS)
    for k, curve in enumerate(curves):
        places = np.arange(count) + 0.6 * ((k + 0.5) / len(curves) - 0.5)
        ax.plot(places, curve.probability[:count], color=style.colour(k), marker=style.marker(k), linestyle="none")
        if curve.lower is not None and curve.upper is not None:
            ax.vlines(places, curve.lower[:count], curve.upper[:count], color=style.colour(k), linewidth=1.5)
    names = [value if isinstance(value, str) else f"{value:g}" for value in curves[0].values[:count]]
    crowded = count * (1 + max(map(len, names))) > 40
    ax.set_xticks(range(count), [style.wrapped(name, 14, 1) for name in names], rotation=90 if crowded else 0)
    ax.set_xlim(-0.5, count - 0.5)
    ax.set_xlabel(
        style.wrapped(curves[0].column, 28, 2) + (f"\n({count} of {total:,} levels)" if count < total else "")
    )


def effects(fitted: Any, X: Any = None, y: Any = None, columns: Sequence[str] | None = None) -> "Figure":
    """The probability along each column with its band, from a `Summary`, or a fitted model and its training rows."""
    return draw_effects(effects_data(_analysis(fitted, X, y), columns))


def influence_data(analysis: "Analysis") -> Influence:
    """Of many rows, a sample that keeps the outlying and the most influential ones."""
    if (found := analysis.influence) is None:
        raise DataError("Leverage and Cook's distance are for logistic regression without a penalty. Fit that.")
    worst = np.argsort(-np.nan_to_num(found.cooks_distance, nan=np.inf), kind="stable")
    shown = np.zeros(len(worst), dtype=bool)
    shown[worst[:50]] = True
    shown[thin_rows(found.leverage, found.deviance_residual, np.zeros(len(worst), dtype=int), _MOST_ROWS)] = True
    return Influence(found.records(worst[shown[worst]]), float(found.leverage.mean()))


def draw_influence(data: Influence, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax)
    cells = [(row.leverage, row.deviance_residual, row.cooks_distance) for row in data.rows]
    leverage, residual, cooks = np.array(cells, dtype=float).T
    sizes = 6 + 260 * np.nan_to_num(cooks / (np.nanmax(cooks, initial=0.0) or 1.0), nan=1.0)
    ax.axhline(0.0, color=style.MUTED, linewidth=0.8)
    twice = ax.axvline(2 * data.mean_leverage, color=style.MUTED, linewidth=0.8, linestyle=":")
    ax.scatter(leverage, residual, s=sizes, color=style.colour(0), alpha=0.4, linewidths=0)
    ax.margins(0.12)
    ax.set_xlim(left=0.0)
    spans, named = np.array([np.ptp(ax.get_xlim()), np.ptp(ax.get_ylim())]), np.empty((0, 2))
    for row, x, y, size in zip(data.rows[:_NAMED_ROWS], leverage, residual, sizes, strict=False):
        if not (np.abs(named - [x, y]) < spans * [0.12, 0.04]).all(axis=1).any():  # else it would overprint another
            named = np.vstack([named, [x, y]])
            shift = (2 + 0.5 * math.sqrt(size), 0)
            ax.annotate(f"row {row.row:,}", (x, y), xytext=shift, textcoords="offset points", fontsize=8, va="center")
    style.label(ax, "Leverage", "Deviance residual", "Influence: area is Cook's distance, and rows count from 0")
    style.legend(ax, [twice], ["Twice the mean leverage"], inside="best")
    return ax


def influence(fitted: Any, X: Any = None, y: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Each row's residual against its leverage, from a `Summary`, or a fitted model and its training rows."""
    return draw_influence(influence_data(_analysis(fitted, X, y)), ax)
