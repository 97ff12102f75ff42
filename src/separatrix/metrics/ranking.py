"""Rows in order of their score: the one sort that the AUC, the curves and the thresholds share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.findings import DataError


@dataclass(frozen=True, eq=False)
class Ranking:
    """The d distinct scores from highest to lowest, and the weight of the rows at each."""

    scores: Floats  # shape (d,)
    events: Floats  # shape (d,)
    others: Floats  # shape (d,)
    order: Ints  # the rows from the highest score to the lowest, shape (n,)
    event: Mask  # in that order
    level: Ints | None  # in that order, each row's place in `scores`; None if no two rows tie

    @cached_property
    def hits(self) -> Floats:
        """The weight of the events at or above each score."""
        return self.events.cumsum()

    @cached_property
    def alarms(self) -> Floats:
        """The weight of the other rows at or above each score."""
        return self.others.cumsum()

    def to_rows(self, at_event: Floats, at_other: Floats) -> Floats:
        """Give each row, in its first order, the value for its score and its kind."""
        if self.level is not None:
            at_event, at_other = at_event[self.level], at_other[self.level]
        values = np.empty(len(self.order))
        values[self.order] = np.where(self.event, at_event, at_other)
        return values


def rank(event: Mask, scores: Floats, weights: Floats | None) -> Ranking:
    """A higher score must mean that the event is more likely. Nothing is ever flipped."""
    scores = np.ascontiguousarray(scores)
    order = scores.argsort()[::-1].copy()
    scores, event = scores.take(order), event.take(order)
    counts = 1.0 if weights is None else weights.take(order)
    events: Floats = np.multiply(event, counts)
    others = counts - events
    first = np.concatenate(([True], scores[1:] != scores[:-1]))
    if first.all():
        return Ranking(scores, events, others, order, event, None)
    level = first.cumsum() - 1
    events, others = (np.bincount(level, part).astype(np.float64, copy=False) for part in (events, others))
    return Ranking(scores[first], events, others, order, event, level)


def rank_both(event: Mask, scores: Floats, weights: Floats | None) -> Ranking:
    """For a measure that sets events against other rows, and so needs some of each."""
    ranking = rank(event, scores, weights)
    if not (ranking.hits[-1] > 0 and ranking.alarms[-1] > 0):
        which = "Every row is" if ranking.hits[-1] > 0 else "No row is"
        raise DataError(f"{which} of the event class, so there is nothing to tell apart. Give rows of both kinds.")
    if not 1e-300 < float(ranking.hits[-1]) * float(ranking.alarms[-1]) < 1e300:
        raise DataError("The weights are too extreme to count pairs of rows with. Scale them to counts of rows.")
    return ranking


def against_rest(classes: Ints | Mask, scores: Floats) -> Iterator[tuple[Mask, Floats]]:
    """Class 1 for scores of shape (n,) or (n, 2). For (n, K), each class that occurs, with its column."""
    if scores.ndim == 1 or scores.shape[1] == 2:
        yield classes == 1, scores if scores.ndim == 1 else scores[:, 1]
    else:
        for k in np.flatnonzero(np.bincount(classes)):
            yield classes == k, scores[:, k]
