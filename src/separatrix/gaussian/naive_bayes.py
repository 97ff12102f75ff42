"""Naive Bayes: within a class the columns are independent, numbers Gaussian and categories by their counts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.moments import Form, Moments
from separatrix.blocks.rank import constant_findings
from separatrix.blocks.rows import Layout, Rows
from separatrix.gaussian.covariance import Singular, singular_finding, spread_of
from separatrix.gaussian.spec import Gaussian, GaussianFit
from separatrix.model.score import Score

_SMOOTHING = 1.0  # Laplace's: each level starts with one row in each class


@dataclass(frozen=True, slots=True, eq=False)
class NaiveFit(GaussianFit):
    variances: Floats  # shape (K, p)

    def covariance(self) -> Floats:
        return self.variances[:, :, None] * np.eye(self.variances.shape[1])


@dataclass(frozen=True, kw_only=True)
class Naive(Gaussian):
    """A number adds its Gaussian log density to the score. A category adds log P(level | class), which is
    linear in its indicator terms: (n_k,level + 1) / (n_k + L) for L levels.
    """

    name: ClassVar[str] = "naive-bayes"
    form: ClassVar[Form] = "diagonal"

    def from_moments(self, moments: Moments, layout: Layout, rows: Rows | None) -> NaiveFit:
        spread, priors = spread_of(moments), self.class_priors(moments, layout)
        findings = constant_findings(layout, spread.constant)
        intercept, coef = np.log(priors), np.zeros(moments.mean.shape)
        numeric = ~spread.constant
        for run in layout.indicators:
            terms = slice(run.start, run.stop)
            if numeric[terms].any():
                baseline, coef[:, terms] = _log_shares(moments.weight, moments.mean[:, terms])
                intercept += baseline
            numeric[terms] = False
        variances = moments.scatter / self.class_divisors(moments)[:, None]
        if (flat := spread.flat(variances) & numeric).any():
            target = self.target(moments, spread)
            variances = np.where(flat, target / (moments.weight[:, None] + 1), variances)
            remedy = (
                "Such a class has no density there, so it got the variance that one more row, at a typical "
                "distance, would give it. If the column holds codes or flags, declare it categorical."
            )
            findings.append(singular_finding(Singular(flat, np.zeros_like(flat)), layout, remedy))
        root = np.where(numeric, variances, 1.0) ** -0.5
        score = Score(intercept + np.log(root).sum(axis=1), coef, moments.mean, root * numeric)
        settings = {"priors": priors.tolist(), "divisor": self.divisor}
        return NaiveFit(score, spread.mean, settings, findings, moments, priors, variances)


def _log_shares(weight: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """log P(reference level | class), shape (K,), and each other level's excess over that, (K, L - 1)."""
    reference = np.maximum(1 - shares.sum(axis=1), 0.0) * weight + _SMOOTHING
    others = shares * weight[:, None] + _SMOOTHING
    return np.log(reference / (reference + others.sum(axis=1))), np.log(others / reference[:, None])
