"""Figures of how well predictions do.

Those that take `y` and `p` take them, and the keywords `sample_weight`, `groups`, `positive` and `classes`, as
`sx.metrics` does. With more than two classes and no `positive`, each class is drawn against the rest. To set
models side by side, give `p` as a mapping from each one's name to its predictions.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import numpy as np

from separatrix import metrics
from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.findings import DataError
from separatrix.metrics import benefit, curves, reliability
from separatrix.metrics.inputs import Options, read
from separatrix.metrics.ranking import rank_both
from separatrix.plot import performance_curves as drawing
from separatrix.plot.performance_choice import comparison_data, draw_comparison, draw_learning_curve
from separatrix.plot.performance_matrix import draw_confusion
from separatrix.plot.performance_path import draw_penalty_path, penalty_path_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from separatrix.metrics.learning import LearningCurve

Curve = TypeVar("Curve")


def roc(y: Any, p: Any, ax: "Axes | None" = None, **options: Unpack[Options]) -> "Axes":
    """Sensitivity against the false-alarm rate, as the threshold moves."""
    found, event = _each(lambda e, s, w, _: curves.roc_curve(rank_both(e, s, w)), y, p, False, options)
    return drawing.draw_roc(found, event, ax)


def precision_recall(y: Any, p: Any, ax: "Axes | None" = None, **options: Unpack[Options]) -> "Axes":
    """The share of flagged rows that are events, against the share of events that is flagged."""
    found, event = _each(lambda e, s, w, _: curves.precision_recall_curve(rank_both(e, s, w)), y, p, False, options)
    return drawing.draw_precision_recall(found, event, ax)


def gains(y: Any, p: Any, ax: "Axes | None" = None, **options: Unpack[Options]) -> "Axes":
    """The share of events found by taking rows from the highest score down."""
    found, event = _each(lambda e, s, w, g: curves.gains(rank_both(e, s, w), w, g), y, p, False, options)
    return drawing.draw_gains(found, event, ax)


def calibration(y: Any, p: Any, ax: "Axes | None" = None, **options: Unpack[Options]) -> "Axes":
    """How often events happened, against how often they were predicted to."""
    return drawing.draw_calibration(*_each(reliability.calibration, y, p, True, options), ax)


def decision_curve(
    y: Any, p: Any, ax: "Axes | None" = None, *, thresholds: Any = None, **options: Unpack[Options]
) -> "Axes":
    """The net benefit of acting on the predictions at each threshold, beside acting on everyone or no one."""
    cuts = benefit.checked(thresholds)
    found, event = _each(lambda e, s, w, g: benefit.decision_curve(e, s, w, g, cuts), y, p, True, options)
    return drawing.draw_decision_curve(found, event, ax)


def confusion(
    y: Any, p: Any, ax: "Axes | None" = None, *, threshold: float | None = None, **options: Unpack[Options]
) -> "Axes":
    """The rows of each true class by their predicted class."""
    return draw_confusion(metrics.confusion(y, p, threshold=threshold, **options), ax)


def penalty_path(path: Any, ax: "Axes | None" = None, *, label: Any = None, chosen: float | None = None) -> "Axes":
    """Coefficients as the penalty falls. `label` picks one of several classes, and `chosen` marks a penalty."""
    return draw_penalty_path(penalty_path_data(path, label, chosen), ax)


def learning_curve(curve: "LearningCurve", ax: "Axes | None" = None) -> "Axes":
    """The metric on training rows and on held-out rows, as the training rows grow."""
    return draw_learning_curve(curve, ax)


def comparison(candidates: Any, ax: "Axes | None" = None, *, metric: str | None = None) -> "Axes":
    """One metric of each candidate, best first: from a Study, or a mapping from names to Validations or metrics."""
    return draw_comparison(comparison_data(candidates, metric), ax)


def _each(
    measure: Callable[[Mask, Floats, Floats | None, Ints | None], Curve],
    y: Any,
    p: Any,
    probabilities: bool,
    options: Options,
) -> tuple[dict[str, Curve], str | None]:
    """A curve for each model, or else for each class; and the name of the event, if they share one."""
    if isinstance(p, Mapping):
        if not p:
            raise DataError("There are no predictions to draw. Map each model's name to its predictions.")
        models = {str(name): read(y, values, probabilities, **options) for name, values in p.items()}
        found = {name: measure(*rows.against_rest(rows.chosen()), *rows.sampling) for name, rows in models.items()}
        rows = next(iter(models.values()))
        return found, rows.names[rows.chosen()]
    rows = read(y, p, probabilities, **options)
    if rows.event is not None:
        return {"Model": measure(*rows.against_rest(rows.event), *rows.sampling)}, rows.names[rows.event]
    present = np.flatnonzero(np.bincount(rows.classes)).tolist()
    return {rows.names[k]: measure(*rows.against_rest(k), *rows.sampling) for k in present}, None
