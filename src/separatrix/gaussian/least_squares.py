"""The least-squares classifier: regress each class's 0/1 indicator on the terms, and pick the highest fit."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.moments import Moments, class_moments
from separatrix.blocks.rank import constant_findings
from separatrix.blocks.rows import Rows, count_distinct
from separatrix.findings import Finding
from separatrix.fitting import Fit, Holdouts
from separatrix.gaussian.covariance import Factorised, factorise, spread_of
from separatrix.gaussian.lda import Linear
from separatrix.model.score import Score


@dataclass(frozen=True)
class Indicators:
    """With p_k a class's share of the rows and T the total covariance: fit_k = p_k (1 + (m_k - m)' T^-1 (x - m))."""

    name: ClassVar[str] = "least-squares"
    probabilistic: ClassVar[bool] = False

    def fit(self, rows: Rows, holdouts: Holdouts | None = None) -> Fit:
        wide = rows.count <= len(rows.layout.terms)
        moments = class_moments(rows, "diagonal" if wide else "pooled")
        spread = spread_of(moments)
        terms = len(spread.varying)
        if rows.count > terms:
            moments = class_moments(rows, "pooled") if wide else moments
            found = factorise(moments, spread, _total_covariance, rows.layout, rows)
            if isinstance(found, Factorised) and (not found.findings or count_distinct(rows, terms + 1) > terms):
                findings = [*constant_findings(rows.layout, spread.constant), *found.findings]
                return Fit(_score(moments, found.solve()), spread.mean, {"shrinkage": 0.0}, findings)
        return _shrunk_fit(rows)


def _total_covariance(moments: Moments) -> Floats:
    return moments.total()[None] / moments.weight.sum()  # type: ignore[no-any-return]


def _score(moments: Moments, solved: Floats) -> Score:
    shares = moments.weight / moments.weight.sum()
    coef = shares[:, None] * solved
    return Score(shares - coef @ moments.grand_mean(), coef)


def _shrunk_fit(rows: Rows) -> Fit:
    """Shrink the part S of T = S + M'PM that lies within classes. Then M T^-1 = (I + M S^-1 M' P)^-1 M S^-1."""
    linear = Linear(shrinkage="auto").fit(rows)
    inner = linear.score.coef @ (linear.moments.mean - linear.mean).T * linear.priors
    solved = np.asarray(np.linalg.solve(np.eye(len(inner)) + inner, linear.score.coef), dtype=np.float64)
    share = linear.settings["shrinkage"]
    message = (
        f"The rows are too few to identify {len(rows.layout.terms):,} terms and an intercept, so the covariance "
        f"was shrunk towards its diagonal by {share:.2g}. For plain least squares, use fewer columns or more rows."
    )
    findings = [*linear.findings, Finding("too_many_terms", message)]
    return Fit(_score(linear.moments, solved), linear.mean, {"shrinkage": share}, findings)
