"""Every measure of one set of predictions, as one struct that holds no rows."""

from collections.abc import Sequence

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.metrics import curves, discrimination, losses
from separatrix.metrics.benefit import DecisionCurve, decision_curve
from separatrix.metrics.decisions import Confusion, confusion, decide
from separatrix.metrics.estimate import Estimate
from separatrix.metrics.ranking import rank_both
from separatrix.metrics.reliability import Calibration, calibration


class ClassCurves(msgspec.Struct, frozen=True):
    """One class against the rest. Scores that are not probabilities have no calibration or net benefit."""

    name: str
    roc: curves.RocCurve
    precision_recall: curves.PrecisionRecallCurve
    gains: curves.Gains
    calibration: Calibration | None
    decision_curve: DecisionCurve | None


class Assessment(msgspec.Struct, frozen=True):
    metrics: dict[str, Estimate]  # those that exist for these rows
    confusion: Confusion
    curves: list[ClassCurves]  # for the event, or else for each class that occurs


def assess(
    classes: Ints,
    scores: Floats,
    names: Sequence[str],
    weights: Floats | None,
    groups: Ints | None,
    *,
    event: int | None = None,
    threshold: float | None = None,
    probabilistic: bool = True,
) -> Assessment:
    """`scores`, of shape (n, K), are probabilities if `probabilistic`. Every weight is positive.

    With two classes the event defaults to the second.
    """
    event = 1 if event is None and len(names) == 2 else event
    table = confusion(classes, decide(scores, event, threshold), names, weights, groups)
    metrics = {"error": table.error, "balanced_accuracy": table.balanced_accuracy}
    if probabilistic:
        metrics["log_loss"] = losses.log_loss(classes, scores, weights, groups)
        metrics["brier"] = losses.brier(classes, scores, weights, groups)
    if event is not None:
        metrics |= {name: rate for name, rate in msgspec.structs.asdict(table.rates[event]).items() if rate}
    present = np.flatnonzero(np.bincount(classes)).tolist()
    if len(present) < 2:
        return Assessment(metrics, table, [])
    ranked: tuple[Ints | Mask, Floats] = (classes == event, scores[:, event]) if len(names) == 2 else (classes, scores)
    metrics["auc"] = discrimination.auc(*ranked, weights, groups)
    metrics["gini"] = discrimination.gini(metrics["auc"])
    metrics["average_precision"] = discrimination.average_precision(*ranked, weights, groups)
    metrics["ks"] = discrimination.ks(*ranked, weights, groups)
    drawn = [k for k in present if event in (None, k)]
    parts = [_curves(names[k], classes == k, scores[:, k].copy(), weights, groups, probabilistic) for k in drawn]
    return Assessment(metrics, table, parts)


def _curves(
    name: str, event: Mask, p: Floats, weights: Floats | None, groups: Ints | None, probabilistic: bool
) -> ClassCurves:
    ranking = rank_both(event, p, weights)
    return ClassCurves(
        name,
        curves.roc_curve(ranking),
        curves.precision_recall_curve(ranking),
        curves.gains(ranking, weights, groups),
        calibration(event, p, weights, groups) if probabilistic else None,
        decision_curve(event, p, weights, groups) if probabilistic else None,
    )
