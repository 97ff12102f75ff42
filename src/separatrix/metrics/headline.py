"""The three figures that candidates are compared by: log loss, AUC and error rate."""

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.metrics.estimate import Estimate, positive, proportion, standard_error
from separatrix.model.score import NEVER


def headline(
    classes: Ints, scores: Floats, weights: Floats | None, groups: Ints | None, probabilistic: bool
) -> dict[str, Estimate]:
    """`scores`, of shape (n, K), are log-probabilities if `probabilistic`.

    A row whose class the model never saw counts as an error, but has no log loss.
    """
    counts = np.ones(len(classes)) if weights is None else weights
    figures = {}
    if probabilistic:
        losses = -scores[np.arange(len(classes)), classes]
        figures["log_loss"] = positive(*_mean(losses, counts * (losses < -NEVER / 2), groups))
    figures["auc"] = _auc(classes, scores, counts, groups)
    figures["error"] = proportion(*_mean(1.0 * (scores.argmax(axis=1) != classes), counts, groups), counts.sum())
    return figures


def _mean(values: Floats, weights: Floats, groups: Ints | None) -> tuple[float, float]:
    values = np.where(weights > 0, values, 0.0)
    mean = float(weights @ values / weights.sum())
    return mean, standard_error((values - mean) / weights.sum(), weights, groups)


def _auc(classes: Ints, scores: Floats, weights: Floats, groups: Ints | None) -> Estimate:
    """With more than two classes, the mean over classes of each one's AUC against the rest."""
    totals = np.bincount(classes, weights, scores.shape[1])
    events = [1] if len(totals) == 2 else np.flatnonzero(totals).tolist()
    area, influence = 0.0, np.zeros(len(classes))
    for k in events:
        event = classes == k
        _, rank = np.unique(scores[:, 1] - scores[:, 0] if len(totals) == 2 else scores[:, k], return_inverse=True)
        rest = totals.sum() - totals[k]
        at_event, at_rest = (
            np.bincount(rank, weights * event) / totals[k],
            np.bincount(rank, weights * ~event) / rest,
        )
        beaten, beating = at_rest.cumsum() - at_rest / 2, 1 - at_event.cumsum() + at_event / 2
        own = float(at_event @ beaten)
        area += own / len(events)
        influence += np.where(event, (beaten[rank] - own) / totals[k], (beating[rank] - own) / rest) / len(events)
    return proportion(min(area, 1.0), standard_error(influence, weights, groups), totals[totals > 0].min())
