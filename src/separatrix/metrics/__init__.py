"""Scores of predictions, each with its interval.

Each function takes the true labels `y` and the predictions `p`: a vector for the event, or a column for each
class in sorted order. All take the keywords `sample_weight`, `groups`, `positive` (the event's label) and
`classes` (the labels of the columns of p).
"""

from separatrix.metrics.benefit import DecisionCurve
from separatrix.metrics.curves import Gains, PrecisionRecallCurve, RocCurve
from separatrix.metrics.decisions import Confusion
from separatrix.metrics.estimate import Difference, Estimate
from separatrix.metrics.public import (
    auc,
    average_precision,
    balanced_accuracy,
    brier,
    calibration,
    calibration_in_the_large,
    calibration_slope,
    compare_auc,
    compare_log_loss,
    confusion,
    decision_curve,
    error,
    gains,
    gini,
    ks,
    log_loss,
    negative_predictive_value,
    net_benefit,
    positive_predictive_value,
    precision_recall,
    roc,
    sensitivity,
    specificity,
)
from separatrix.metrics.reliability import Calibration

__all__ = [
    "Calibration",
    "Confusion",
    "DecisionCurve",
    "Difference",
    "Estimate",
    "Gains",
    "PrecisionRecallCurve",
    "RocCurve",
    "auc",
    "average_precision",
    "balanced_accuracy",
    "brier",
    "calibration",
    "calibration_in_the_large",
    "calibration_slope",
    "compare_auc",
    "compare_log_loss",
    "confusion",
    "decision_curve",
    "error",
    "gains",
    "gini",
    "ks",
    "log_loss",
    "negative_predictive_value",
    "net_benefit",
    "positive_predictive_value",
    "precision_recall",
    "roc",
    "sensitivity",
    "specificity",
]
