"""The three figures that candidates are compared by: log loss, AUC and error rate."""

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.metrics.decisions import decide
from separatrix.metrics.discrimination import auc
from separatrix.metrics.estimate import Estimate, positive
from separatrix.metrics.means import mean, share, subset
from separatrix.model.score import NEVER


def headline(
    classes: Ints, scores: Floats, weights: Floats | None, groups: Ints | None, probabilistic: bool, ranked: bool = True
) -> dict[str, Estimate]:
    """`scores`, of shape (n, K), are log-probabilities if `probabilistic`.

    A row whose class the model never saw counts as an error, but has no log loss. Rows of a single class
    have no AUC, and it is left out, as it is unless `ranked`.
    """
    if weights is not None and not (counted := weights > 0).all():
        return headline(classes[counted], scores[counted], *subset(counted, weights, groups), probabilistic, ranked)
    figures = {}
    if probabilistic:
        losses = -scores[np.arange(len(classes)), classes]
        known = losses < -NEVER / 2
        if known.all():
            figures["log_loss"] = positive(*mean(losses, weights, groups))
        elif known.any():
            figures["log_loss"] = positive(*mean(losses[known], *subset(known, weights, groups)))
        else:
            figures["log_loss"] = positive(np.inf, 0.0)
    if ranked and classes.min() < classes.max():
        # The log-odds still order rows whose probabilities have rounded to 1.
        figures["auc"] = auc(classes, scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores, weights, groups)
    figures["error"] = share(decide(scores) != classes, weights, groups)
    return figures
