"""What each row does to a logistic fit: its residuals, its leverage, and the fit's change without it."""

import operator
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.rows import cut
from separatrix.inference.optimum import Optimum
from separatrix.inference.records import RowInfluence, number
from separatrix.inference.subject import Subject
from separatrix.logistic.likelihood import pairs, probabilities
from separatrix.model.score import log_softmax


@dataclass(frozen=True, slots=True, eq=False)
class Influence:
    """A value for each row. A row stands for all its copies, as in R."""

    row: Ints  # the place in the user's table, from 0
    fitted: Floats  # the probability of the event, or among more classes of the row's own
    leverage: Floats
    pearson_residual: Floats  # the residuals have a sign only with two classes
    deviance_residual: Floats
    cooks_distance: Floats
    log_odds_error: Floats | None  # the model-based standard error of the row's log-odds, with two classes

    def records(self, places: Ints) -> list[RowInfluence]:
        columns = (self.leverage, self.pearson_residual, self.deviance_residual, self.cooks_distance)
        return [RowInfluence(int(self.row[i]), *(number(column[i]) for column in columns)) for i in places]


def residuals_of(block: Block, theta: Floats) -> tuple[Floats, Floats]:
    """The later classes' probabilities p and residuals y - p, both of shape (K - 1, n)."""
    _, shares = probabilities(block.log_odds(theta))
    return shares, (block.classes == np.arange(1, len(theta) + 1)[:, None]) - shares


def variance_forms(optimum: Optimum) -> Floats:
    """The inverse information's block for each of `pairs`, of shape (pairs, q, q)."""
    later, width = optimum.theta.shape
    first, second = pairs(later)
    return optimum.covariance().reshape(later, width, later, width)[first, :, second, :]


def hats(block: Block, shares: Floats, forms: Floats) -> tuple[Floats, Floats]:
    """The covariance M of each row's log-odds, and (diag(p) - p p') M, the hat matrix of one copy of it.

    Both have shape (n, K - 1, K - 1).
    """
    first, second = pairs(len(shares))
    variances = np.empty((len(block), len(shares), len(shares)))
    variances[:, first, second] = variances[:, second, first] = block.quadratics(forms).T
    return variances, shares.T[:, :, None] * (variances - np.einsum("kn,nkl->nl", shares, variances)[:, None])


def left_out(hat: Floats, residuals: Floats) -> Floats:
    """(I - hat)^-1 r, of shape (K - 1, n): each row's residual, one Newton step after leaving it out."""
    if len(residuals) == 1:
        return residuals / (1 - hat[:, 0, 0])
    solved = np.linalg.solve((1 + 1e-15) * np.eye(len(residuals)) - hat, residuals.T[:, :, None])
    return np.asarray(solved[:, :, 0].T, dtype=np.float64)


def influence_of(subject: Subject, optimum: Optimum) -> Influence:
    """Cook's distance is u'M u / P with u the weighted `left_out` residual, which is R's for two classes."""
    theta, forms = optimum.theta, variance_forms(optimum)

    def measures(block: Block) -> Floats:
        shares, residuals = residuals_of(block, theta)
        weights = block.weighted(np.ones(len(block)))
        variances, hat = hats(block, shares, forms)
        hat *= weights[:, None, None]
        pull = left_out(hat, weights * residuals)
        logs = log_softmax(np.vstack([np.zeros(len(block)), block.log_odds(theta)]))
        own = logs[block.classes, np.arange(len(block))]
        signs = subject.sign * (2.0 * block.classes - 1) if len(theta) == 1 else 1.0
        return np.array(
            [
                np.exp(logs[subject.events[0]] if len(theta) == 1 else own),
                np.einsum("nkk->n", hat),
                signs * np.sqrt(weights * np.expm1(-own)),
                signs * np.sqrt(-2 * weights * own),
                np.einsum("kn,nkl,ln->n", pull, variances, pull) / theta.size,
                np.sqrt(variances[:, 0, 0]),
            ]
        )

    pieces = optimum.likelihood.fold(lambda block: [*map(measures, cut(block, 4 * len(theta) ** 2))], operator.iadd)
    fitted, leverage, pearson, deviance, cooks, error = np.concatenate(pieces, axis=1)
    row = np.arange(len(subject.data)) if subject.data.kept is None else subject.data.kept
    return Influence(row, fitted, leverage, pearson, deviance, cooks, error if len(theta) == 1 else None)
