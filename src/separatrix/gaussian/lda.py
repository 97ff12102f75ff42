"""Linear discriminant analysis: Gaussian classes that share one covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.limits import MOST_CELLS, check_squares
from separatrix.blocks.moments import Form, Moments, class_moments
from separatrix.blocks.rank import constant_findings, nudged
from separatrix.blocks.rows import Layout, Rows, gather
from separatrix.findings import Finding
from separatrix.fitting import Holdouts
from separatrix.gaussian.covariance import Singular, Spread, factorise, singular_finding, spread_of
from separatrix.gaussian.shrinkage import auto_shrinkage, factorise_shrunk, intensity, shrunk
from separatrix.gaussian.spec import Gaussian, GaussianFit, Share, check_share
from separatrix.model.score import Score

_WIDE = 200  # terms: from here on, a table with fewer rows than terms avoids the p x p covariance


@dataclass(frozen=True, slots=True, eq=False)
class LinearFit(GaussianFit):
    divisor: float
    residuals: Floats | None = None  # R with R'R the pooled scatter, where `moments` holds only diagonals

    def mergeable(self) -> Moments:
        if self.residuals is None:
            return self.moments
        return replace(self.moments, form="pooled", scatter=self.residuals.T @ self.residuals)

    def covariance(self) -> Floats:
        pooled = self.mergeable().scatter / self.divisor
        target = spread_of(self.moments).target(pooled.diagonal())
        return shrunk(pooled[None], target, np.array([self.settings["shrinkage"]]))[0]  # type: ignore[no-any-return]

    def axes(self) -> tuple[Floats, Floats, Floats]:
        """The discriminant axes, shape (d, p); their origin, (p,); and the variance between classes on each.

        With M the class means about their prior-weighted average and P = diag(priors), the axes solve
        M'PM a = v S a. The score's coefficients are M S^-1, so the K x K matrix P^1/2 M S^-1 M' P^1/2
        has the same eigenvalues v. Each axis has unit variance within classes, and points towards
        the class that lies farthest along it.
        """
        gaps = self.moments.mean - self.mean
        origin = self.priors @ gaps
        root = np.sqrt(self.priors)[:, None]
        coef = root * (self.score.coef - self.priors @ self.score.coef)
        variances, vectors = np.linalg.eigh(coef @ (root * (gaps - origin)).T)
        count = min(len(gaps) - 1, int(self.score.coef.any(axis=0).sum()))
        variances, vectors = variances[::-1][:count], vectors.T[::-1][:count]
        real = variances > 1e-13 * variances.max(initial=0.0)
        places = vectors / root.T
        signs = np.sign(places[np.arange(count), np.abs(places * np.linspace(1, 1 + 1e-9, len(gaps))).argmax(axis=1)])
        scale = signs * real / np.sqrt(np.where(real, variances, 1.0))
        return scale[:, None] * (vectors @ coef), self.mean + origin, variances * real


@dataclass(frozen=True, kw_only=True)
class Linear(Gaussian):
    """score_k = log prior_k + d_k' S^-1 (x - m) - d_k' S^-1 d_k / 2, with d_k = m_k - m and m the grand mean."""

    name: ClassVar[str] = "lda"
    form: ClassVar[Form] = "pooled"

    shrinkage: Share = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_share("shrinkage", self.shrinkage)

    def fit(self, rows: Rows, holdouts: Holdouts | None = None) -> LinearFit:
        if len(rows.layout.terms) > max(rows.count, _WIDE):
            moments = class_moments(rows, "diagonal")
            if len((spread := spread_of(moments)).varying) >= rows.count:
                return self._fit_wide(rows, moments, spread)
        return self.from_moments(class_moments(rows, self.form), rows.layout, rows)

    def from_moments(self, moments: Moments, layout: Layout, rows: Rows | None) -> LinearFit:
        spread, divisor = spread_of(moments), self.pooled_divisor(moments)
        singular = None
        if self.shrinkage == 0:
            found = factorise(moments, spread, lambda these: these.scatter[None] / divisor, layout, rows)
            if not isinstance(found, Singular):
                return self._result(moments, spread, layout, found.solve(), found.distances(), 0.0, found.findings)
            singular = found
        pooled = moments.scatter[None] / divisor
        target = self.target(moments, spread)
        if self.shrinkage == "auto" or singular is not None:
            shares = auto_shrinkage(pooled, target, spread, np.ones(1), np.array([_dof(moments)]))
        else:
            shares = np.array([self.shrinkage], dtype=float)
        found = factorise_shrunk(moments, spread, pooled, target, shares, moments.weight.sum(keepdims=True))
        findings = _shrinkage_findings(singular, layout, shares[0])
        return self._result(moments, spread, layout, found.solve(), found.distances(), shares[0], findings)

    def _fit_wide(self, rows: Rows, moments: Moments, spread: Spread) -> LinearFit:
        """With U the residuals scaled so that the target is I, and G = UU' of shape (n, n), by Woodbury:

        ((1 - s) U'U + s I)^-1 = (I - (1 - s) U' ((1 - s) G + s I)^-1 U) / s
        """
        if rows.layout.sparse and rows.count * len(rows.layout.terms) > MOST_CELLS:  # the residuals are dense
            check_squares(rows.layout, 1)
        block, divisor = gather(rows), self.pooled_divisor(moments)
        residuals = block.to_dense() - moments.mean[block.classes]
        if block.weights is not None:
            residuals *= np.sqrt(block.weights)[:, None]
        pooled = moments.scatter.sum(axis=0) / divisor
        scale = np.zeros(len(pooled))
        scale[spread.varying] = self.target(moments, spread)[spread.varying] ** -0.5
        scaled = residuals * (scale / np.sqrt(divisor))
        gram = scaled @ scaled.T
        if self.shrinkage == "auto" or self.shrinkage == 0:
            share = intensity(float(np.vdot(gram, gram)), (pooled * scale**2)[spread.varying], _dof(moments), 1.0)
        else:
            share = self.shrinkage
        gaps = (moments.mean - spread.mean) * scale
        inner = nudged((1 - share) * gram + share * np.eye(len(gram)), 1e-16)
        solved = (gaps - (1 - share) * inner.solve(gaps @ scaled.T) @ scaled) / share
        flat = spread.flat(pooled)[None]
        singular = Singular(flat, ~spread.constant & ~flat) if self.shrinkage == 0 else None
        findings = _shrinkage_findings(singular, rows.layout, share)
        fit = self._result(moments, spread, rows.layout, solved * scale, (solved * gaps).sum(axis=1), share, findings)
        return replace(fit, residuals=residuals)

    def _result(
        self,
        moments: Moments,
        spread: Spread,
        layout: Layout,
        coef: Floats,
        distances: Floats,
        shrinkage: float,
        findings: Sequence[Finding],
    ) -> LinearFit:
        priors = self.class_priors(moments, layout)
        score = Score(np.log(priors) - 0.5 * distances - coef @ spread.mean, coef)
        settings = {"priors": priors.tolist(), "divisor": self.divisor, "shrinkage": float(shrinkage)}
        findings = [*constant_findings(layout, spread.constant), *findings]
        return LinearFit(score, spread.mean, settings, findings, moments, priors, self.pooled_divisor(moments))


def _dof(moments: Moments) -> float:
    return float(moments.weight.sum()) - len(moments.weight)


def _shrinkage_findings(singular: Singular | None, layout: Layout, share: float) -> list[Finding]:
    if singular is None:
        return []
    remedy = (
        f"The pooled covariance is singular, so it was shrunk towards its diagonal by {share:.2g}. Set shrinkage "
        "to choose the amount, and check that a column with no variation does not give the answer away."
    )
    return [singular_finding(singular, layout, remedy)]
