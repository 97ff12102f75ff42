"""How well scores put events above other rows.

`scores` has shape (n,) for class 1 of two, or (n, K). With more than two classes, a figure is the plain mean
of each class's figure against the rest, over the classes that occur.
"""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.metrics.estimate import Difference, Estimate, Z, interval_error, paired, proportion, symmetric
from separatrix.metrics.means import class_units
from separatrix.metrics.ranking import Ranking, against_rest, rank_both

Interval: TypeAlias = Literal["delong", "wilson"]
# A figure, and the influence on it of an event and of another row at each distinct score.
Influenced: TypeAlias = tuple[float, Floats, Floats]

# Smirnov's 97.5% bound on the largest gap between two samples, over the bound on the gap at their median.
_BEST_OF_ALL_CUTS = math.sqrt(math.log(40) / 2) / (Z / 2)


def area(ranking: Ranking) -> Influenced:
    """A = P(an event outscores another row) + P(a tie) / 2.

    With m events, the influence of one is (the share of other rows that it outscores - A) / m, and likewise
    for another row. These are DeLong's placement values.
    """
    events, others = ranking.hits[-1], ranking.alarms[-1]
    beaten = ranking.others / 2
    beaten -= ranking.alarms
    beaten += others
    beating = ranking.events / -2
    beating += ranking.hits
    value = min(float(ranking.events @ beaten / (events * others)), 1.0)
    if ranking.others @ (events - beating) == 0:  # fractional weights must not round a perfect order below 1
        value = 1.0
    for placed, total in ((beaten, others), (beating, events)):
        placed -= value * total
        placed /= events * others
    return value, beaten, beating


def precision_area(ranking: Ranking) -> Influenced:
    """The mean over events of the precision at their score, with no interpolation.

    A row moves the precision at its own score and at every lower one.
    """
    total, flagged = ranking.hits[-1], ranking.hits + ranking.alarms
    precision = ranking.hits / flagged
    value = min(float(ranking.events @ precision / total), 1.0)
    pull = ranking.events / (total * flagged)
    raised, lowered = ((pull * part)[::-1].cumsum()[::-1] for part in (1 - precision, precision))
    return value, (precision - value) / total + raised, -lowered


def best_cut(ranking: Ranking) -> Influenced:
    """The highest (sensitivity + specificity) / 2 of any threshold, with that threshold held fixed."""
    events, others = ranking.hits[-1], ranking.alarms[-1]
    best = int(np.argmax(ranking.hits / events - ranking.alarms / others))
    caught, raised = ranking.hits[best] / events, ranking.alarms[best] / others
    above = np.arange(len(ranking.scores)) <= best
    return float(1 + caught - raised) / 2, (above - caught) / (2 * events), (raised - above) / (2 * others)


def auc_influence(
    classes: Ints | Mask, scores: Floats, weights: Floats | None, groups: Ints | None
) -> tuple[float, Floats]:
    """The AUC and each row's influence on it, scaled so that `standard_error` gives DeLong's."""

    def unbiased(ranking: Ranking) -> Influenced:
        value, at_event, at_other = area(ranking)
        for influence, count in ((at_event, ranking.hits[-1]), (at_other, ranking.alarms[-1])):
            influence *= math.sqrt(count / (count - 1)) if count >= 2 else 1.0
        return value, at_event, at_other

    return _over_classes(unbiased if groups is None else area, classes, scores, weights)


def auc(
    classes: Ints | Mask, scores: Floats, weights: Floats | None, groups: Ints | None, interval: Interval = "wilson"
) -> Estimate:
    """Both intervals rest on DeLong's variance. His own is symmetric; Wilson's form holds better near 1."""
    value, influence = auc_influence(classes, scores, weights, groups)
    error, count = _error(influence, classes, weights, groups)
    if interval == "delong" and error > 1e-14:
        return symmetric(value, error, 0.0, 1.0)
    return proportion(value, error, count)


def compare_auc(
    classes: Ints | Mask, first: Floats, second: Floats, weights: Floats | None, groups: Ints | None
) -> Difference:
    """DeLong's test of two scores on the same rows."""
    (a, on_a), (b, on_b) = (auc_influence(classes, scores, weights, groups) for scores in (first, second))
    return paired(a - b, on_a - on_b, weights, groups)


def gini(area: Estimate) -> Estimate:
    """2 AUC - 1, which is Somers' D."""
    return Estimate(2 * area.estimate - 1, 2 * area.lower - 1, 2 * area.upper - 1)


def average_precision(classes: Ints | Mask, scores: Floats, weights: Floats | None, groups: Ints | None) -> Estimate:
    value, influence = _over_classes(precision_area, classes, scores, weights)
    return proportion(value, *_error(influence, classes, weights, groups))


def ks(classes: Ints | Mask, scores: Floats, weights: Floats | None, groups: Ints | None) -> Estimate:
    """The most that sensitivity exceeds the false-alarm rate at any threshold. Reversed scores get 0.

    The best of many thresholds is flattered by chance, so the interval reaches further down than up.
    """
    value, influence = _over_classes(best_cut, classes, scores, weights)
    error, count = _error(influence, classes, weights, groups)
    lower = proportion(value, error * _BEST_OF_ALL_CUTS, count).lower
    return Estimate(2 * value - 1, max(2 * lower - 1, 0.0), 2 * proportion(value, error, count).upper - 1)


def _over_classes(
    measure: Callable[[Ranking], Influenced], classes: Ints | Mask, scores: Floats, weights: Floats | None
) -> tuple[float, Floats]:
    values, influence = [], np.zeros(len(classes))
    for event, column in against_rest(classes, scores):
        ranking = rank_both(event, column, weights)
        value, at_event, at_other = measure(ranking)
        values.append(value)
        influence += ranking.to_rows(at_event, at_other)
    influence /= len(values)
    return sum(values) / len(values), influence


def _error(influence: Floats, classes: Ints | Mask, weights: Floats | None, groups: Ints | None) -> tuple[float, float]:
    """The error, and the count that stands in where it is 0.

    A class with one row or group shows no spread of its own, so it adds the most that a share can have.
    """
    units = class_units(classes, weights, groups)
    error, lone = interval_error(influence, weights, groups), np.count_nonzero(units < 2)
    if lone and len(units) == 2:
        return (0.0 if error < math.inf else error), float(units.min())
    return math.hypot(error, math.sqrt(lone) / (2 * len(units))), float(units.min())
