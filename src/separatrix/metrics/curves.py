"""What happens as the threshold moves. Each curve has at most a few hundred points, however many the rows."""

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.metrics.discrimination import area, precision_area
from separatrix.metrics.estimate import Estimate, interval_error, proportion
from separatrix.metrics.ranking import Ranking

MOST_POINTS = 400


class RocCurve(msgspec.Struct, frozen=True):
    """From (0, 0), at a threshold just above every score, to (1, 1)."""

    thresholds: list[float]
    false_alarm_rate: list[float]  # 1 - specificity
    sensitivity: list[float]
    auc: float  # of the whole curve, before it was thinned


class PrecisionRecallCurve(msgspec.Struct, frozen=True):
    """Each precision holds from the recall before it up to its own."""

    thresholds: list[float]
    recall: list[float]
    precision: list[float]
    prevalence: float  # the precision of a guess
    average_precision: float


class Gains(msgspec.Struct, frozen=True):
    """The share of the events that is found in the top share of the rows. Tied rows are taken in proportion."""

    targeted: list[float]
    captured: list[float]
    prevalence: float
    deciles: list[Estimate]  # captured in the top 10%, 20%, ..., 90%

    @property
    def lift(self) -> list[float]:
        """At each decile, how many times more events than a random choice would find."""
        return [found.estimate * 10 / tenths for tenths, found in enumerate(self.deciles, 1)]


def roc_curve(ranking: Ranking) -> RocCurve:
    x, y = (np.append(0.0, total / total[-1]) for total in (ranking.alarms, ranking.hits))
    thresholds = np.append(np.nextafter(ranking.scores[0], np.inf), ranking.scores)
    kept = _thinned(x + y)
    return RocCurve(thresholds[kept].tolist(), x[kept].tolist(), y[kept].tolist(), area(ranking)[0])


def precision_recall_curve(ranking: Ranking) -> PrecisionRecallCurve:
    recall, precision = ranking.hits / ranking.hits[-1], ranking.hits / (ranking.hits + ranking.alarms)
    kept = _thinned(recall + ranking.alarms / ranking.alarms[-1] / 4)
    return PrecisionRecallCurve(
        ranking.scores[kept].tolist(),
        recall[kept].tolist(),
        precision[kept].tolist(),
        float(precision[-1]),
        precision_area(ranking)[0],
    )


def gains(ranking: Ranking, weights: Floats | None, groups: Ints | None) -> Gains:
    """With m events, of which the top share q of the rows holds the share G, a row's influence on G is

        [y (t - G) - r (t - q)] / m,

    where t is 1 for a row that is taken, and r is the event rate near the cut, which moves as rows are added.
    """
    events, total = ranking.hits[-1], ranking.hits[-1] + ranking.alarms[-1]
    x, y = np.append(0.0, (ranking.hits + ranking.alarms) / total), np.append(0.0, ranking.hits / events)
    event = ranking.to_rows(np.ones(len(x) - 1), np.zeros(len(x) - 1))
    units = events if groups is None else len(np.unique(groups[event > 0]))
    widths = np.maximum(np.diff(x), np.finfo(float).tiny * 1e8)
    deciles = []
    for depth in np.arange(1, 10) / 10:
        before, found, after = np.interp([depth - 0.05, depth, depth + 0.05], x, y)
        rate = (after - before) / 0.1 * events / total
        taken = np.clip((depth - x[:-1]) / widths, 0.0, 1.0)
        moved = rate * (depth - taken)
        influence = ranking.to_rows(taken - found + moved, moved) / events
        deciles.append(proportion(float(found), interval_error(influence, weights, groups), units))
    kept = _thinned(x + y)
    return Gains(x[kept].tolist(), y[kept].tolist(), float(events / total), deciles)


def _thinned(travelled: Floats) -> Ints:
    """The points on both sides of marks set evenly along a curve, so that its corners and jumps stay."""
    if len(travelled) <= MOST_POINTS:
        return np.arange(len(travelled))
    after = travelled.searchsorted(np.linspace(travelled[0], travelled[-1], MOST_POINTS // 2)[1:-1])
    return np.unique(np.concatenate(([0, len(travelled) - 1], after - 1, after)))
