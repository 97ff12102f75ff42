"""The measures as users call them: true labels `y`, predictions `p`, and the keywords in `Options`.

`p` is a vector for the event, or has a column for each class in sorted order. The event is `positive`, or else
the second of two classes. With more classes, `positive` sets one against the rest.
"""

from typing import Any, Unpack

import numpy as np

from separatrix.blocks.block import Ints
from separatrix.findings import DataError
from separatrix.metrics import benefit, curves, decisions, discrimination, losses, reliability
from separatrix.metrics.estimate import Difference, Estimate
from separatrix.metrics.inputs import Options, Predictions, checked_threshold, read
from separatrix.metrics.means import mean_difference
from separatrix.metrics.ranking import Ranking, rank_both


def log_loss(y: Any, p: Any, **options: Unpack[Options]) -> Estimate:
    """The mean of -log of the probability given to the true class. It is infinite if one of those is 0."""
    rows = read(y, p, True, **options)
    return losses.log_loss(*rows.scored(), *rows.sampling)


def brier(y: Any, p: Any, **options: Unpack[Options]) -> Estimate:
    """The mean of (p - y)^2. With more than two classes it is summed over them."""
    rows = read(y, p, True, **options)
    return losses.brier(*rows.scored(), *rows.sampling)


def auc(y: Any, p: Any, *, interval: discrimination.Interval = "delong", **options: Unpack[Options]) -> Estimate:
    """The chance that an event outscores another row. With more classes, the mean of each against the rest.

    It is never flipped: scores that run the wrong way give less than 0.5. `interval="wilson"` gives the
    interval that validation reports, which has the same variance and holds better near 1.
    """
    if interval not in ("delong", "wilson"):
        raise DataError(f"The interval is {interval!r}. Choose 'delong' or 'wilson'.")
    rows = read(y, p, False, **options)
    return discrimination.auc(*rows.scored(), *rows.sampling, interval)


def gini(y: Any, p: Any, *, interval: discrimination.Interval = "delong", **options: Unpack[Options]) -> Estimate:
    """2 AUC - 1."""
    return discrimination.gini(auc(y, p, interval=interval, **options))


def average_precision(y: Any, p: Any, **options: Unpack[Options]) -> Estimate:
    """The area under the precision-recall steps. With more classes, the mean of each against the rest."""
    rows = read(y, p, False, **options)
    return discrimination.average_precision(*rows.scored(), *rows.sampling)


def ks(y: Any, p: Any, **options: Unpack[Options]) -> Estimate:
    """The most that sensitivity exceeds the false-alarm rate at any threshold."""
    rows = read(y, p, False, **options)
    return discrimination.ks(*rows.scored(), *rows.sampling)


def compare_auc(y: Any, first: Any, second: Any, **options: Unpack[Options]) -> Difference:
    """DeLong's paired test: the AUC of the first predictions less that of the second."""
    a, b = read(y, first, False, **options), read(y, second, False, **options)
    return discrimination.compare_auc(*a.scored(), b.scored()[1], *a.sampling)


def compare_log_loss(y: Any, first: Any, second: Any, **options: Unpack[Options]) -> Difference:
    """The log loss of the first predictions less that of the second, row by row."""
    a, b = read(y, first, True, **options), read(y, second, True, **options)
    ours, theirs = losses.row_log_losses(*a.scored()), losses.row_log_losses(*b.scored())
    if max(ours.max(), theirs.max()) == np.inf:
        raise DataError("A row's true class has probability 0, so its log loss is infinite. Compare the AUC instead.")
    return mean_difference(ours, theirs, *a.sampling)


def error(y: Any, p: Any, *, threshold: float | None = None, **options: Unpack[Options]) -> Estimate:
    """The share of rows whose predicted class is wrong: the likeliest one, or the event where p >= threshold."""
    rows, predicted = _decided(y, p, threshold, options)
    return decisions.error(rows.classes, predicted, *rows.sampling)


def balanced_accuracy(y: Any, p: Any, *, threshold: float | None = None, **options: Unpack[Options]) -> Estimate:
    """The mean over classes of the share of their rows that is predicted right."""
    rows, predicted = _decided(y, p, threshold, options)
    return decisions.balanced_accuracy(rows.classes, predicted, *rows.sampling)


def confusion(y: Any, p: Any, *, threshold: float | None = None, **options: Unpack[Options]) -> decisions.Confusion:
    """Counts with true classes in rows and predicted ones in columns, and each class's rates."""
    rows, predicted = _decided(y, p, threshold, options)
    return decisions.confusion(rows.classes, predicted, rows.names, *rows.sampling)


def sensitivity(y: Any, p: Any, *, threshold: float | None = None, **options: Unpack[Options]) -> Estimate:
    """The share of events that is predicted as the event: the recall."""
    return _existing(_rates(y, p, threshold, options).sensitivity, "sensitivity", "No row is of the event class")


def specificity(y: Any, p: Any, *, threshold: float | None = None, **options: Unpack[Options]) -> Estimate:
    """The share of other rows that is not predicted as the event."""
    return _existing(_rates(y, p, threshold, options).specificity, "specificity", "Every row is of the event class")


def positive_predictive_value(
    y: Any, p: Any, *, threshold: float | None = None, **options: Unpack[Options]
) -> Estimate:
    """The share of predicted events that are events: the precision."""
    rate = _rates(y, p, threshold, options).positive_predictive_value
    return _existing(rate, "positive predictive value", "No row is predicted as the event", "Lower the threshold")


def negative_predictive_value(
    y: Any, p: Any, *, threshold: float | None = None, **options: Unpack[Options]
) -> Estimate:
    """Among the rows not predicted as the event, the share that are not events."""
    rate = _rates(y, p, threshold, options).negative_predictive_value
    return _existing(rate, "negative predictive value", "Every row is predicted as the event", "Raise the threshold")


def roc(y: Any, p: Any, **options: Unpack[Options]) -> curves.RocCurve:
    """Sensitivity against the false-alarm rate, at up to 400 thresholds."""
    return curves.roc_curve(_ranking(read(y, p, False, **options)))


def precision_recall(y: Any, p: Any, **options: Unpack[Options]) -> curves.PrecisionRecallCurve:
    """Precision against recall, at up to 400 thresholds."""
    return curves.precision_recall_curve(_ranking(read(y, p, False, **options)))


def gains(y: Any, p: Any, **options: Unpack[Options]) -> curves.Gains:
    """The share of events found among the rows with the highest scores, and the lift at each decile."""
    rows = read(y, p, False, **options)
    return curves.gains(_ranking(rows), *rows.sampling)


def calibration(y: Any, p: Any, **options: Unpack[Options]) -> reliability.Calibration:
    """Calibration in the large, intercept and slope, Spiegelhalter's test, a smooth curve, and tenths of the rows."""
    rows = read(y, p, True, **options)
    return reliability.calibration(*rows.against_rest(rows.chosen()), *rows.sampling)


def calibration_in_the_large(y: Any, p: Any, **options: Unpack[Options]) -> Estimate:
    """The shift that the log-odds need to be right on average. Above 0, the probabilities are too low."""
    rows = read(y, p, True, **options)
    shift = reliability.in_the_large(*rows.against_rest(rows.chosen()), *rows.sampling)
    return _existing(shift, "calibration in the large", "The rows are all events, or all not")


def calibration_slope(y: Any, p: Any, **options: Unpack[Options]) -> Estimate:
    """The factor that the log-odds need. Below 1, the probabilities are too extreme."""
    rows = read(y, p, True, **options)
    line = reliability.line(*rows.against_rest(rows.chosen()), *rows.sampling)
    cause = "The probabilities of events and of other rows do not overlap, or are all the same"
    return _existing(line[1] if line else None, "calibration slope", cause, "Use calibration_in_the_large")


def decision_curve(y: Any, p: Any, *, thresholds: Any = None, **options: Unpack[Options]) -> benefit.DecisionCurve:
    """Net benefit at each threshold, in rising order: by default 1%, 2%, ..., 99%."""
    rows = read(y, p, True, **options)
    return benefit.decision_curve(*rows.against_rest(rows.chosen()), *rows.sampling, benefit.checked(thresholds))


def net_benefit(y: Any, p: Any, threshold: float, **options: Unpack[Options]) -> Estimate:
    """Events caught per row, less false alarms per row at the odds of the threshold."""
    return decision_curve(y, p, thresholds=[checked_threshold(threshold)], **options).model[0]


def _decided(y: Any, p: Any, threshold: float | None, options: Options) -> tuple[Predictions, Ints]:
    rows = read(y, p, False, **options)
    probable = (threshold is not None or rows.p.ndim == 1) and rows.p.min() >= 0 and rows.p.max() <= 1
    if threshold is None:
        if rows.p.ndim == 1 and not probable:
            raise DataError("p is not between 0 and 1, so it does not say which class is likelier. Give threshold=.")
        return rows, decisions.decide(rows.matrix())
    if probable and not 0 <= checked_threshold(threshold) <= np.nextafter(1.0, 2.0):  # a ROC curve's first point
        raise DataError(f"The threshold is {threshold:g}, but p is a probability. Give a threshold from 0 to 1.")
    return rows, decisions.decide(rows.matrix(), rows.chosen(), checked_threshold(threshold))


def _rates(y: Any, p: Any, threshold: float | None, options: Options) -> decisions.Rates:
    rows, predicted = _decided(y, p, threshold, options)
    return decisions.rates(rows.classes, predicted, rows.chosen(), *rows.sampling)


def _ranking(rows: Predictions) -> Ranking:
    return rank_both(*rows.against_rest(rows.chosen()), rows.weights)


def _existing(figure: Estimate | None, name: str, cause: str, cure: str = "Give rows of both kinds") -> Estimate:
    if figure is None:
        raise DataError(f"{cause}, so there is no {name}. {cure}.")
    return figure
