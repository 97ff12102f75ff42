"""Quadratic discriminant analysis: Gaussian classes, each with its own covariance."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.moments import Form, Moments
from separatrix.blocks.rank import constant_findings
from separatrix.blocks.rows import Layout, Rows
from separatrix.gaussian.covariance import (
    Factorised,
    Singular,
    factorise,
    singular_finding,
    spread_of,
)
from separatrix.gaussian.shrinkage import auto_pooling, auto_shrinkage, factorise_shrunk, shrunk
from separatrix.gaussian.spec import Gaussian, GaussianFit, Share, check_share
from separatrix.model.score import Score


@dataclass(frozen=True, slots=True, eq=False)
class QuadraticFit(GaussianFit):
    method: "Quadratic"

    def covariance(self) -> Floats:
        blended = self.method.blended(self.settings["pooling"], self.moments)
        target = self.method.target(self.moments, spread_of(self.moments))
        return shrunk(blended, target, np.array(self.settings["shrinkage"]))


@dataclass(frozen=True, kw_only=True)
class Quadratic(Gaussian):
    """score_k = log prior_k - log det(C_k) / 2 - (x - m_k)' C_k^-1 (x - m_k) / 2.

    With S_k the class's covariance, S the pooled one, a the pooling and s the shrinkage:

        C_k = (1 - s) ((1 - a) S_k + a S) + s diag(S)
    """

    name: ClassVar[str] = "qda"
    form: ClassVar[Form] = "each"

    shrinkage: Share = 0.0
    pooling: Share = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_share("shrinkage", self.shrinkage)
        check_share("pooling", self.pooling)

    def blended(self, pooling: float, moments: Moments) -> Floats:
        own = moments.scatter / self.class_divisors(moments)[:, None, None]
        return own if pooling == 0 else (1 - pooling) * own + pooling * self._pooled(moments)

    def from_moments(self, moments: Moments, layout: Layout, rows: Rows | None) -> QuadraticFit:
        spread = spread_of(moments)
        findings = constant_findings(layout, spread.constant)
        if self.pooling == "auto":
            pooling = auto_pooling(self.blended(0.0, moments), self._pooled(moments), spread, moments.weight - 1)
        else:
            pooling = float(self.pooling)
        build = partial(self.blended, pooling)
        found = factorise(moments, spread, build, layout, rows) if self.shrinkage == 0 else None
        shares = np.zeros(len(moments.weight))
        if not isinstance(found, Factorised):
            covariances, target = build(moments), self.target(moments, spread)
            if self.shrinkage == "auto" or isinstance(found, Singular):
                dofs = _effective_dofs(moments.weight, pooling)
                shares = auto_shrinkage(covariances, target, spread, moments.weight, dofs)
            else:
                shares += self.shrinkage
            if isinstance(found, Singular):
                remedy = (
                    "Such a class has no density, so the covariances were shrunk towards the pooled diagonal, by "
                    f"up to {shares.max():.2g}. Set shrinkage or pooling to choose the amount, or use LDA."
                )
                findings.append(singular_finding(found, layout, remedy))
            sizes = np.full(len(shares), moments.weight.sum()) if pooling else moments.weight
            found = factorise_shrunk(moments, spread, covariances, target, shares, sizes)
        priors = self.class_priors(moments, layout)
        roots = np.array([factor.root for factor in found.factors])
        # A whitener's determinant is the same for every class, so it is left out.
        intercept = np.log(priors) + np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        score = Score(intercept, np.zeros(moments.mean.shape), moments.mean, found.basis.to_terms(roots))
        settings = {
            "priors": priors.tolist(),
            "divisor": self.divisor,
            "shrinkage": shares.tolist(),
            "pooling": pooling,
        }
        return QuadraticFit(score, spread.mean, settings, [*findings, *found.findings], moments, priors, self)

    def _pooled(self, moments: Moments) -> Floats:
        return moments.within() / self.pooled_divisor(moments)


def _effective_dofs(weight: Floats, pooling: float) -> Floats:
    """The degrees of freedom of a plain covariance that is as noisy as each class's blend."""
    counts = np.maximum(weight, 1.0)
    return 1 / ((1 - pooling) ** 2 / counts + (1 - (1 - pooling) ** 2) / counts.sum()) - 1  # type: ignore[no-any-return]
