"""Constant and collinear terms. Every judgement is a ratio, so none depends on a column's unit or offset."""

import operator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from separatrix.blocks.block import Block, Floats, Ints, Mask
from separatrix.blocks.device import to_host
from separatrix.blocks.rows import Layout, Rows
from separatrix.findings import Finding, quoted

# A term is collinear when earlier terms leave less than this share of its variance: 1e-7 of its
# standard deviation, as in R's lm.
RANK_TOLERANCE = 1e-14
# Up to this variance inflation, sums of products keep enough digits to be used as they are.
WELL_CONDITIONED = 1e6

_ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True, slots=True, eq=False)
class Factor:
    """A positive definite matrix S, as the lower triangular A with A S A' = I, so that S^-1 = A'A."""

    root: Floats
    inflation: Floats  # diag(S) diag(S^-1): 1 / the share of each term's variance that the others leave

    def solve(self, vectors: Floats) -> Floats:
        """vectors S^-1, for vectors of shape (..., p)."""
        return vectors @ self.root.T @ self.root

    def log_det(self) -> float:
        return -2.0 * float(np.log(self.root.diagonal()).sum())

    def within(self, inflation: float) -> bool:
        return bool(self.inflation.max(initial=0.0) < inflation)


def restricted(matrices: Floats, terms: Ints) -> Floats:
    """Some rows and columns of matrices of shape (..., p, p)."""
    return matrices if len(terms) == matrices.shape[-1] else matrices[..., terms[:, None], terms]


def factor(matrix: Floats) -> Factor | None:
    """Factorise a symmetric matrix, or give None if it is not positive definite."""
    if matrix.size == 0:
        return Factor(matrix, np.zeros(0))
    lower, failed = dpotrf(matrix.T, lower=1)
    if failed:
        return None
    root = dtrtri(lower, lower=1, overwrite_c=1)[0]
    return Factor(root, np.einsum("ij,ij->j", root, root) * matrix.diagonal())


def well_conditioned(matrix: Floats, inflation: float = WELL_CONDITIONED) -> Factor | None:
    found = factor(matrix)
    return found if found is not None and found.within(inflation) else None


def nudged(matrix: Floats, nudge: float | Floats) -> Factor:
    """Factorise a semidefinite matrix after adding a small share of its diagonal, or more if that fails."""
    diagonal = np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0)
    while (found := factor(matrix + np.diag(nudge * diagonal))) is None:
        nudge = nudge * 10
    return found


def whitener(scatter: Floats) -> Floats:
    """A lower triangular A such that A x is well conditioned, for terms that are nearly collinear."""
    return nudged(scatter, 1e-11).root


def is_flat(variance: Floats, mean: Floats) -> Mask:
    """Which variances are no more than the rounding of their means."""
    return variance <= np.square(_ROUNDING * mean)


def independent_terms(rows: Rows | None, terms: Ints, mean: Floats, scatter: Floats) -> Mask:
    """Which of these varying terms are not combinations of earlier ones. `mean` and `scatter` cover all p.

    Rounding in the scatter hides shares of variance under about 1e-12. So whiten roughly, and sum
    the squares of the doubtful residuals again from the rows, where they have all their digits.
    Without rows, the scatter alone decides.
    """
    scatter = restricted(scatter, terms)
    variance = scatter.diagonal()
    if rows is None:
        pivots = nudged(scatter, 1e-15).root.diagonal() ** -2.0
        return pivots > 1e-11 * variance
    root = nudged(scatter, 1e-9).root
    doubtful = np.square(root) @ variance > 1e4
    whitened = root @ scatter @ root.T
    if doubtful.any():
        residuals = np.zeros((doubtful.sum(), len(mean)))
        residuals[:, terms] = root[doubtful]
        cross, own = _residual_products(rows, mean, residuals)
        whitened[doubtful] = cross[:, terms] @ root.T
        whitened[:, doubtful] = whitened[doubtful].T
        whitened[np.ix_(doubtful, doubtful)] = own
    unit = np.square(root.diagonal())  # turns a variance of the term into one of its residual
    floor = 1e-26 * variance * unit  # above the rounding of an exact zero, so that nothing is regressed on that
    spread = np.maximum(whitened.diagonal(), floor)
    np.fill_diagonal(whitened, spread)
    pivots = nudged(whitened, 1e-12 + floor / spread).root.diagonal() ** -2.0
    # A residual cannot be told from zero below the rounding of the cells that it is made of.
    rounding = rows.class_weights.sum() * np.square(_ROUNDING * (np.abs(root) @ np.abs(mean[terms])))
    return pivots > np.maximum(np.maximum(RANK_TOLERANCE * variance * unit, 1e-10 * spread), rounding)  # type: ignore[no-any-return]


def _residual_products(rows: Rows, mean: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """The scatter of q combinations of the terms with all terms, shape (q, p), and with each other, (q, q)."""

    def products(block: Block) -> Floats:
        centre = block.spread(block.of_dense(mean))
        centred = block.with_intercept(centre)
        values = centred.scores(np.column_stack([residuals @ (centre - mean), residuals]))
        weighted = block.weighted(values)
        return np.hstack([centred.sums(weighted), to_host(weighted @ values.T)])

    sums = rows.fold(products, operator.iadd)
    drift, own = sums[:, 0], sums[:, len(mean) + 1 :]
    return sums[:, 1 : len(mean) + 1], own - np.outer(drift, drift) / rows.class_weights.sum()


def constant_findings(layout: Layout, constant: Mask) -> list[Finding]:
    if not constant.any():
        return []
    terms = np.flatnonzero(constant)
    message = (
        f"Every row has the same value in {quoted(layout.names(terms))}, so the fit leaves "
        f"{'it' if len(terms) == 1 else 'them'} out. Remove such columns, or check the export."
    )
    return [Finding("constant_column", message, layout.columns(terms))]


def collinear_findings(layout: Layout, kept: Ints, dropped: Ints, scatter: Floats) -> list[Finding]:
    """Name the dropped terms, and the kept ones that they are made of."""
    if len(dropped) == 0:
        return []
    spread = np.sqrt(scatter.diagonal())
    coef = nudged(restricted(scatter, kept), 1e-11).solve(scatter[np.ix_(dropped, kept)])
    partners = kept[(np.abs(coef) * spread[kept] > 1e-4 * spread[dropped, None]).any(axis=0)]
    message = (
        f"{quoted(layout.names(dropped))} can be computed from {quoted(layout.names(partners))}, so the fit "
        f"leaves {'it' if len(dropped) == 1 else 'them'} out, which changes no prediction. "
        "To choose which of them stay, remove the others."
    )
    return [Finding("collinear", message, layout.columns([*dropped, *partners]))]
