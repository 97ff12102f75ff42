"""The page's figures: `separatrix.plot` redraws the structs of the results, and each gets its sentence."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from separatrix.inference.records import EffectCurve
from separatrix.plot import style
from separatrix.plot.gaussians import draw_discriminants, draw_ellipses
from separatrix.plot.inference import Effects as Panels
from separatrix.plot.inference import Forest, draw_effects, draw_forest
from separatrix.plot.maps import draw_regions
from separatrix.plot.performance_choice import comparison_data, draw_comparison, draw_learning_curve
from separatrix.plot.performance_curves import (
    draw_calibration,
    draw_decision_curve,
    draw_precision_recall,
    draw_roc,
)
from separatrix.plot.performance_matrix import MOST_NAMED, draw_confusion
from separatrix.processes import ahead
from separatrix.report import prose
from separatrix.report.record import Explanation, Geometry, Judgement, Results
from separatrix.report.svg import drawing, inline, key_below

_WIDTH, _HEIGHT = 4.6, 4.2  # inches: two fit across a laptop or a sheet, and one across a phone
_PANEL = (2.7, 2.1)
_MOST_RATIOS = 16  # in a forest

Drawn = tuple[str, Callable[[], Figure], str]  # a name, how to make a figure, and its sentence


@dataclass(frozen=True, slots=True)
class Shown:
    svg: Markup
    sentence: str


@contextmanager
def figures(results: Results) -> Iterator[Callable[[], dict[str, Shown]]]:
    """A function that gives the figures by name. Any spare cores begin on them at once."""
    listed = list(_all(results))
    with drawing(), ahead([partial(_shown, *drawn) for drawn in listed]) as shown:
        yield lambda: {name: show() for (name, _, _), show in zip(listed, shown, strict=True)}


def _shown(name: str, make: Callable[[], Figure], sentence: str) -> Shown:
    return Shown(inline(make(), name), sentence)


def _all(results: Results) -> Iterator[Drawn]:
    if results.validation is not None and len(results.candidates) > 1:
        draw = partial(draw_comparison, comparison_data(results, results.validation.criterion))
        yield "candidates", _single(draw, 0.8 + 0.32 * len(results.candidates)), prose.on_candidates(results)
    if results.judgement is not None:
        yield from _performance(results, results.judgement)
    if results.explanation is not None:
        yield from _explanation(results.explanation)
    if results.geometry is not None:
        yield from _geometry(results, results.geometry)
    if results.learning is not None:
        draw = partial(draw_learning_curve, results.learning.curve)
        yield "learning", _single(draw), prose.on_learning(results.learning)


def _single(draw: Callable[[Axes], object], height: float = _HEIGHT) -> Callable[[], Figure]:
    return partial(_plot, draw, height)


def _plot(draw: Callable[[Axes], object], height: float) -> Figure:
    """The page gives each figure its heading, and the notes that stand under it."""
    figure, (ax,) = style.panel(1, 1, (_WIDTH, height))
    draw(ax)
    ax.set_title("", loc="left")
    for note in [text for text in ax.texts if getattr(text, "xycoords", None) == "axes fraction"]:
        note.remove()
    key_below(ax)
    return figure


def _performance(results: Results, judgement: Judgement) -> Iterator[Drawn]:
    curves, table, event = judgement.assessment.curves, judgement.assessment.confusion, results.event
    named = {results.chosen if event is not None else curve.name: curve for curve in curves}
    if curves:
        draw = partial(draw_roc, {name: curve.roc for name, curve in named.items()}, event)
        yield "roc", _single(draw), prose.on_roc(curves, results)
    if curves and event is not None:
        precision = {results.chosen: curves[0].precision_recall}
        yield "precision", _single(partial(draw_precision_recall, precision, event)), prose.on_precision(curves[0])
    if judgement.cuts is None and len(table.classes) <= MOST_NAMED:
        yield "confusion", _single(partial(draw_confusion, table)), prose.on_confusion(table)
    if found := {name: curve.calibration for name, curve in named.items() if curve.calibration is not None}:
        yield "calibration", _single(partial(draw_calibration, found, event)), prose.on_calibration(found)
    if judgement.benefit is not None:
        benefit = partial(draw_decision_curve, {results.chosen: judgement.benefit}, event)
        yield "benefit", _single(benefit), prose.on_benefit(judgement.benefit)


def _explanation(explanation: Explanation) -> Iterator[Drawn]:
    """Each effect is a figure of its own, so that the page can reflow them. They share one scale and one key."""
    panels = explanation.effects.curves
    top = max((max(curve.upper or curve.probability) for curves in panels for curve in curves), default=1.0)
    for place, curves in enumerate(panels):
        yield f"effect{place}", partial(_effect, curves, top), f"The effect of {curves[0].column}"
    if (odds := explanation.odds) is not None:
        ratios = [ratio for ratio in odds.ratios if ratio.odds_ratio and ratio.lower and ratio.label is None]
        if 0 < len(ratios) <= _MOST_RATIOS:
            draw = partial(draw_forest, Forest("", ratios, 0, 0.95))
            yield "forest", _single(draw, 0.9 + 0.3 * len(ratios)), prose.on_odds(odds)


def _effect(curves: list[EffectCurve], top: float) -> Figure:
    figure = draw_effects(Panels([curves], 0, None))
    figure.set_size_inches(_PANEL)
    figure.suptitle("").set_visible(False)
    figure.supylabel("").set_visible(False)
    figure.legends.clear()
    figure.axes[0].set(ylim=(-0.03 * top, 1.04 * top), ylabel="Probability")
    figure.axes[0].locator_params(axis="y", nbins=5)
    return figure


def _geometry(results: Results, geometry: Geometry) -> Iterator[Drawn]:
    if geometry.regions is not None:
        yield "regions", _single(partial(draw_regions, geometry.regions)), prose.on_regions(results)
    for name, data in (("gaussians", geometry.gaussians), ("axes", geometry.axes)):
        if data is not None:
            yield name, _single(partial(draw_ellipses, data)), prose.on_ellipses(data)
    if geometry.axis is not None:
        yield "axis", _single(partial(draw_discriminants, geometry.axis)), prose.on_axis(geometry.axis)
