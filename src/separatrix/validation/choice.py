"""Choosing among candidates that share their folds, and allowing for that choice in the winner's figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.metrics.discrimination import auc_influence
from separatrix.metrics.estimate import Estimate, symmetric
from separatrix.metrics.means import mean_influence
from separatrix.model.score import NEVER
from separatrix.validation.held_out import HeldOut

_NEAR_TIE = 0.01  # a simpler candidate wins if it is within this share of the best, and within one standard error
_DRAWS = 2_000
# Out-of-bag means vary this much more than the mean of all rows. Folds share training rows, which a plain
# standard error ignores, and the wider interval makes up for that.
OUT_OF_BAG = math.sqrt(math.e - 1)


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """M figures for each of C candidates, the simplest first. The first figure is the criterion."""

    metrics: tuple[str, ...]
    values: Floats  # shape (C, M)
    covariance: Floats  # of their sampling errors, shape (C, M, C, M)

    def gap_errors(self) -> Floats:
        """The standard error of each paired difference in the criterion, of shape (C, C)."""
        joint = self.covariance[:, 0, :, 0]
        return np.sqrt(np.maximum(joint.diagonal()[:, None] + joint.diagonal() - 2 * joint, 0.0))

    def chosen(self) -> int:
        return int(self._choose(self.values[None, :, 0])[0])

    def difference(self, candidate: int, other: int) -> Estimate:
        gap = self.values[candidate, 0] - self.values[other, 0]
        return symmetric(float(gap), float(self.gap_errors()[candidate, other]))

    def after_choice(self, seed: int) -> dict[str, float]:
        """Bootstrap bias correction: choose on a resample of the predictions, and score on the rows left out of it.

        Where a resample's figures err by e, those out of its bag err by -e on average. So it is enough to draw e
        from its normal limit, which costs the same for any number of rows. A loss is moved on the log scale, as no
        resample can bring it near 0.
        """
        size = self.values.size
        variances, axes = np.linalg.eigh(self.covariance.reshape(size, size))
        draws = np.random.default_rng([seed, 4]).standard_normal((_DRAWS, size)) * np.sqrt(np.maximum(variances, 0.0))
        errors = (np.concatenate([draws, -draws]) @ axes.T).reshape(-1, *self.values.shape)
        criterion = np.maximum(self.values[:, 0], 1e-300)
        winners = self._choose(criterion * np.exp(np.clip(errors[:, :, 0] / criterion, -50, 50)))
        corrected = (self.values - errors)[np.arange(len(errors)), winners].mean(axis=0)
        return dict(zip(self.metrics, corrected.tolist(), strict=True))

    def _choose(self, criteria: Floats) -> Ints:
        """For each row of criteria, of shape (draws, C): the first candidate in a near tie with the best."""
        least = criteria.min(axis=1, keepdims=True)
        slack = np.minimum(_NEAR_TIE * least, self.gap_errors()[criteria.argmin(axis=1)])
        return (criteria <= least + slack).argmax(axis=1)  # type: ignore[no-any-return]


def compare(candidates: Sequence[Sequence[HeldOut]], probabilistic: bool) -> Comparison:
    """`candidates` holds each one's repeats. They are compared by log loss if all have one, and else by error."""
    values, covariances = [], []
    for repeat in zip(*candidates, strict=True):
        figures = [_figures(held, probabilistic) for held in repeat]
        values.append([[value for value, _ in found.values()] for found in figures])
        covariances.append(_covariance(np.array([u for found in figures for _, u in found.values()]), repeat[0]))
    mean = np.mean(values, axis=0)
    return Comparison(tuple(figures[0]), mean, np.mean(covariances, axis=0).reshape(*mean.shape, *mean.shape))


def _figures(held: HeldOut, probabilistic: bool) -> dict[str, tuple[float, Floats]]:
    """Each figure, and each row's influence on it."""
    figures, scores = {}, held.scores
    if probabilistic:
        losses = -scores[np.arange(len(scores)), held.classes]
        if (known := losses < -NEVER / 2).any():
            value, influence = mean_influence(
                losses * known, np.where(known, 1.0 if held.weights is None else held.weights, 0.0)
            )
            figures["log_loss"] = value, influence * known
    figures["error"] = mean_influence((scores.argmax(axis=1) != held.classes).astype(np.float64), held.weights)
    if held.classes.min() < held.classes.max():
        ranked = scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
        figures["auc"] = auc_influence(held.classes, ranked, held.weights, held.units)
    return figures


def _covariance(influences: Floats, held: HeldOut) -> Floats:
    weighted = influences if held.weights is None else influences * held.weights
    if held.units is None:
        return weighted @ influences.T
    sums = np.array([np.bincount(held.units, row) for row in weighted])
    return sums @ sums.T


def moved(figure: Estimate, value: float, widening: float, bounded: bool) -> Estimate:
    """The figure's interval, widened and carried to a new value: by margins within 0 to 1, or else by ratios."""
    if bounded:
        value = min(max(value, 0.0), 1.0)
        below, above = figure.estimate - figure.lower, figure.upper - figure.estimate
        return Estimate(value, max(value - widening * below, 0.0), min(value + widening * above, 1.0))
    if not 0 < figure.estimate < math.inf:
        return figure
    return Estimate(value, *(value * (end / figure.estimate) ** widening for end in (figure.lower, figure.upper)))
