"""How often predicted classes are right: the confusion matrix and the rates read from it."""

from collections.abc import Sequence

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.metrics.estimate import Estimate, interval_error, proportion
from separatrix.metrics.means import class_units, merge_rows, share, share_among


class Rates(msgspec.Struct, frozen=True):
    """One class against the rest. A rate is None where no row is in its denominator."""

    sensitivity: Estimate | None
    specificity: Estimate | None
    positive_predictive_value: Estimate | None
    negative_predictive_value: Estimate | None


class Confusion(msgspec.Struct, frozen=True):
    classes: list[str]
    counts: list[list[float]]  # summed weights: a row for each true class, a column for each predicted one
    error: Estimate
    balanced_accuracy: Estimate
    rates: list[Rates]  # for each class


def decide(scores: Floats, event: int | None = None, threshold: float | None = None) -> Ints:
    """The class with the highest score, the first in a tie.

    With a threshold: the event where its column reaches that, and elsewhere the best of the rest.
    """
    if threshold is None or event is None:
        return np.asarray(scores.argmax(axis=1))
    rest = np.delete(scores, event, axis=1).argmax(axis=1)
    return np.where(scores[:, event] >= threshold, event, rest + (rest >= event))


def error(classes: Ints, predicted: Ints, weights: Floats | None, groups: Ints | None) -> Estimate:
    return share(classes != predicted, weights, groups)


def balanced_accuracy(classes: Ints, predicted: Ints, weights: Floats | None, groups: Ints | None) -> Estimate:
    """The mean sensitivity of the classes that occur.

    A small class that is all right or all wrong shows no spread, yet is the least sure. So the interval is at
    least the one that joins each class's Wilson margins in quadrature (Zou and Donner's method).
    """
    right = classes == predicted
    present = np.flatnonzero(np.bincount(classes))
    each = [rate for k in present if (rate := share_among(right, classes == k, weights, groups))]
    rates, lowers, uppers = np.array([msgspec.structs.astuple(rate) for rate in each]).T
    value, place = float(rates.mean()), present.searchsorted(classes)
    influence = (right - rates[place]) / (np.bincount(place, weights)[place] * len(present))
    whole = proportion(value, interval_error(influence, weights, groups), class_units(classes, weights, groups).sum())
    below, above = (float(np.linalg.norm(ends - rates)) / len(present) for ends in (lowers, uppers))
    return Estimate(value, max(min(whole.lower, value - below), 0.0), min(max(whole.upper, value + above), 1.0))


def rates(classes: Ints, predicted: Ints, event: int, weights: Floats | None, groups: Ints | None) -> Rates:
    actual, flagged = classes == event, predicted == event
    right = actual == flagged
    return Rates(*(share_among(right, among, weights, groups) for among in (actual, ~actual, flagged, ~flagged)))


def confusion(
    classes: Ints, predicted: Ints, names: Sequence[str], weights: Floats | None, groups: Ints | None
) -> Confusion:
    count = len(names)
    cells, weights, groups = merge_rows(classes.astype(np.intp) * count + predicted, count**2, weights, groups)
    classes, predicted = np.divmod(cells, count)
    return Confusion(
        list(names),
        np.bincount(cells, weights, count**2).astype(np.float64).reshape(count, count).tolist(),
        error(classes, predicted, weights, groups),
        balanced_accuracy(classes, predicted, weights, groups),
        [rates(classes, predicted, k, weights, groups) for k in range(count)],
    )
