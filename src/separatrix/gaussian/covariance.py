"""Factorising covariances as they are: drop the redundant terms, and tell whether what is left is singular."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.blocks.moments import Moments, class_moments
from separatrix.blocks.rank import (
    RANK_TOLERANCE,
    WELL_CONDITIONED,
    Factor,
    collinear_findings,
    factor,
    independent_terms,
    is_flat,
    nudged,
    restricted,
    well_conditioned,
    whitener,
)
from separatrix.blocks.rows import Layout, MappedRows, Rows
from separatrix.findings import Finding, quoted

# From moments to one covariance or one for each class, of shape (1 or K, p, p).
Build = Callable[[Moments], Floats]

_SINGULAR = 1e11  # a variance inflation that sums of products cannot tell from infinity
_NO_SPREAD = 1e-26  # of the table's variance: the rounding of its cells. Another class may truly spread far wider


@dataclass(frozen=True, slots=True, eq=False)
class Spread:
    """How each term varies in the table."""

    mean: Floats  # shape (p,)
    variance: Floats  # about that mean, shape (p,)
    constant: Mask
    varying: Ints
    class_size: Floats  # the largest class mean in absolute value, which sets the scale of rounding

    def flat(self, variances: Floats) -> Mask:
        """Which terms vary in the table but not in these variances, of shape (..., p)."""
        small = is_flat(variances, self.class_size) | (variances < _NO_SPREAD * self.variance)
        return small & ~self.constant

    def target(self, pooled: Floats) -> Floats:
        """The variances to shrink towards: the pooled ones, or the table's where those are 0.

        A term that is constant within classes but differs between them is the best predictor there is.
        """
        return np.where(self.flat(pooled), self.variance, pooled)


def spread_of(moments: Moments) -> Spread:
    mean = moments.grand_mean()
    squares = moments.diagonals().sum(axis=0) + moments.weight @ np.square(moments.mean - mean)
    variance = squares / moments.weight.sum()
    constant = is_flat(variance, mean)
    return Spread(mean, variance, constant, np.flatnonzero(~constant), np.abs(moments.mean).max(axis=0))


@dataclass(frozen=True, slots=True, eq=False)
class Factorised:
    basis: Basis
    gaps: Floats  # each class's mean less the grand mean, in the basis, shape (K, r)
    factors: Sequence[Factor]  # of the covariances in the basis
    findings: Sequence[Finding] = ()

    def solve(self) -> Floats:
        """(m_k - m)' S^-1 for the one covariance S, in the user's terms, shape (K, p)."""
        return self.basis.to_terms(self.factors[0].solve(self.gaps))

    def distances(self) -> Floats:
        """(m_k - m)' S^-1 (m_k - m), shape (K,)."""
        return np.square(self.gaps @ self.factors[0].root.T).sum(axis=1)  # type: ignore[no-any-return]


@dataclass(frozen=True, slots=True, eq=False)
class Singular:
    """Where covariances have no variation. Both masks have shape (1 or K, p)."""

    flat: Mask  # terms that do not vary
    tied: Mask  # terms that vary only with others


def in_terms(moments: Moments, spread: Spread, terms: Ints, factors: Sequence[Factor]) -> Factorised:
    return Factorised(Basis(terms, spread.mean), (moments.mean - spread.mean)[:, terms], factors)


def factorise(
    moments: Moments, spread: Spread, build: Build, layout: Layout, rows: Rows | None
) -> Factorised | Singular:
    """Factorise the covariances without shrinkage, keeping the earlier of collinear terms."""
    covariances = build(moments)
    flat = spread.flat(covariances.diagonal(axis1=1, axis2=2))
    kept = spread.varying
    if not flat.any() and (factors := _factors(covariances, kept, WELL_CONDITIONED)) is not None:
        return in_terms(moments, spread, kept, factors)
    findings: list[Finding] = []
    total = moments.total()
    if well_conditioned(restricted(total, kept)) is None:
        independent = independent_terms(rows, kept, spread.mean, total)
        findings = collinear_findings(layout, kept[independent], kept[~independent], total)
        kept = kept[independent]
    if not flat[:, kept].any():
        factors = _factors(covariances, kept, _SINGULAR if rows is None else WELL_CONDITIONED)
        if factors is not None:
            found = in_terms(moments, spread, kept, factors)
            return Factorised(found.basis, found.gaps, factors, findings)
        if rows is not None:
            basis = Basis(kept, spread.mean, whitener(restricted(covariances.mean(axis=0), kept)))
            whitened = class_moments(MappedRows(rows, basis.coordinates), moments.form)
            factors = _factors(build(whitened), np.arange(len(kept)), _SINGULAR)
            if factors is not None and _full_rank(factors, basis, covariances):
                return Factorised(basis, whitened.mean, factors, findings)
    tied = np.zeros_like(flat)
    for k, covariance in enumerate(covariances):
        terms = kept[~flat[k, kept]]
        tied[k, terms] = nudged(restricted(covariance, terms), 1e-13).inflation > 1e9
    return Singular(flat, tied)


def _factors(covariances: Floats, terms: Ints, inflation: float) -> list[Factor] | None:
    factors = []
    for covariance in restricted(covariances, terms):
        if (found := factor(covariance)) is None or not found.within(inflation):
            return None
        factors.append(found)
    return factors


def _full_rank(factors: Sequence[Factor], basis: Basis, covariances: Floats) -> bool:
    """Whether each term keeps a share of its variance beside the earlier ones, on the user's scale."""
    assert basis.whitener is not None
    roots = np.array([found.root.diagonal() for found in factors]) * basis.whitener.diagonal()
    variances = covariances.diagonal(axis1=1, axis2=2)[:, basis.kept]
    return bool((np.square(roots) * variances < 1 / RANK_TOLERANCE).all())


def singular_finding(singular: Singular, layout: Layout, remedy: str) -> Finding:
    """Say where there is no variation. `remedy` says what was done about it."""
    flat, tied = singular.flat.any(axis=0), singular.tied.any(axis=0)
    classes: tuple[str, ...] = ()
    where = "the classes"
    if len(singular.flat) > 1:
        classes = tuple(layout.labels[k] for k in np.flatnonzero((singular.flat | singular.tied).any(axis=1)))
        where = f"class {quoted(classes)}"
    causes = []
    if flat.any():
        causes.append(f"there is no variation in {quoted(layout.names(np.flatnonzero(flat)))}")
    if (tied := tied & ~flat).any():
        causes.append(f"the rows are too few or too alike to tell {quoted(layout.names(np.flatnonzero(tied)))} apart")
    message = f"Within {where}, {', and '.join(causes) or 'the covariance is singular'}. {remedy}"
    return Finding("singular_covariance", message, layout.columns(np.flatnonzero(flat | tied)), classes)
