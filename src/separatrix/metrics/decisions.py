"""How often predicted classes are right: the confusion matrix and the rates read from it."""

from collections.abc import Sequence

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.blocks.fold import each, spans
from separatrix.blocks.products import first_greatest
from separatrix.metrics.estimate import Estimate, interval_error, proportion
from separatrix.metrics.means import class_units, counted_share, merge_rows, share, share_among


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
        return _highest(scores)
    rest = _highest(np.delete(scores, event, axis=1))
    return np.where(scores[:, event] >= threshold, event, rest + (rest >= event))


def _highest(scores: Floats) -> Ints:
    places = np.empty(len(scores), dtype=np.intp)

    def find(span: slice) -> None:
        rows = scores[span]
        long_rows = rows.flags.c_contiguous and rows.shape[1] >= 32  # from which NumPy vectorises a row
        places[span] = rows.argmax(axis=1) if long_rows else first_greatest(np.ascontiguousarray(rows.T))

    each(spans(len(scores), 2 * scores.shape[1]), find)
    return places


def error(classes: Ints, predicted: Ints, weights: Floats | None, groups: Ints | None) -> Estimate:
    return share(classes != predicted, weights, groups)


def balanced_accuracy(classes: Ints, predicted: Ints, weights: Floats | None, groups: Ints | None) -> Estimate:
    right = classes == predicted
    shares = [share_among(right, classes == k, weights, groups) for k in range(int(classes.max()) + 1)]
    return _balanced(shares, classes, right, weights, groups)


def _balanced(
    sensitivities: Sequence[Estimate | None], classes: Ints, right: Mask, weights: Floats | None, groups: Ints | None
) -> Estimate:
    """The mean sensitivity of the classes that occur.

    A small class that is all right or all wrong shows no spread, yet is the least sure. So the interval is at
    least the one that joins each class's Wilson margins in quadrature (Zou and Donner's method).
    """
    present = np.flatnonzero(np.bincount(classes))
    rates, lowers, uppers = np.array([msgspec.structs.astuple(rate) for rate in sensitivities if rate]).T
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
    counts = np.bincount(cells, weights, count**2).astype(np.float64).reshape(count, count)
    by_class = (
        _counted_rates(counts)
        if groups is None
        else [rates(classes, predicted, k, weights, groups) for k in range(count)]
    )
    balanced = _balanced([own.sensitivity for own in by_class], classes, classes == predicted, weights, groups)
    return Confusion(list(names), counts.tolist(), error(classes, predicted, weights, groups), balanced, by_class)


def _counted_rates(counts: Floats) -> list[Rates]:
    """Every class's `rates` for rows in no groups, which need only the confusion matrix."""
    others = ~np.eye(len(counts), dtype=bool)
    elsewhere = counts.sum(axis=1, keepdims=True) - counts
    tables = np.array(
        [
            counts.diagonal(),
            counts.sum(axis=1, where=others),
            counts.sum(axis=0, where=others),
            elsewhere.sum(axis=0, where=others),
        ]
    )
    return [
        Rates(
            counted_share(hits, misses),
            counted_share(passes, alarms),
            counted_share(hits, alarms),
            counted_share(passes, misses),
        )
        for hits, misses, alarms, passes in tables.T.tolist()
    ]
