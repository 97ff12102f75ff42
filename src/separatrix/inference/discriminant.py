"""Discriminant analysis as SPSS and MASS report it. All of it follows from the class moments."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import chdtrc, fdtrc

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.moments import Moments, class_moments
from separatrix.blocks.rank import nudged, restricted, well_conditioned
from separatrix.blocks.rows import MappedRows
from separatrix.gaussian.covariance import Factorised, factorise, spread_of
from separatrix.gaussian.lda import Linear, LinearFit
from separatrix.inference.records import BoxM, Canonical, Distance, Function, Matrix, Wilks, number
from separatrix.inference.subject import INTERCEPT, Subject

_BOX_LEVEL = 0.001  # the customary one, as the test is so sensitive


def linear_method(subject: Subject) -> Linear:
    settings = subject.model.settings
    priors = dict(zip(subject.layout.labels, settings["priors"], strict=True))
    return Linear(priors=priors, divisor=settings["divisor"], shrinkage=settings["shrinkage"])


def used_terms(subject: Subject, fit: LinearFit) -> Ints:
    """The terms that the fit did not leave out as constant or collinear."""
    spread = spread_of(fit.moments)
    if fit.settings["shrinkage"]:
        return spread.varying
    found = factorise(fit.moments, spread, lambda these: these.scatter[None], subject.layout, subject.rows)
    return found.basis.kept if isinstance(found, Factorised) else spread.varying


def canonical(subject: Subject, fit: LinearFit, tested: bool) -> Canonical:
    """The functions are the model's own: they follow its priors, as in MASS, and its divisor."""
    labels, kept = subject.layout.labels, used_terms(subject, fit)
    axes, origin, variances = fit.axes()
    axes, variances = axes[variances > 0], variances[variances > 0]
    names, terms = [f"LD{d + 1}" for d in range(len(axes))], list(subject.layout.names(kept))
    eigenvalues = variances * subject.weight / fit.divisor
    between = len(labels) - (fit.settings["divisor"] == "unbiased")
    functions = [
        Function(name, value, value / float(eigenvalues.sum()), math.sqrt(value / (1 + value)), singular)
        for name, value, singular in zip(
            names, eigenvalues.tolist(), np.sqrt(variances * subject.weight / between).tolist(), strict=True
        )
    ]
    squares = fit.moments.diagonals().sum(axis=0)
    cross = axes @ fit.moments.scatter if fit.residuals is None else axes @ fit.residuals.T @ fit.residuals
    lengths = np.sqrt(np.maximum(np.einsum("dp,dp->d", cross, axes), 0.0)[:, None] * squares)
    structure = np.divide(cross, lengths, out=np.zeros_like(cross), where=lengths > 0)
    return Canonical(
        functions=functions,
        raw=_matrix("term", [INTERCEPT, *terms], names, np.column_stack([-axes @ origin, axes[:, kept]]).T),
        standardised=_matrix("term", terms, names, (axes * np.sqrt(squares / fit.divisor))[:, kept].T),
        structure=_matrix("term", terms, names, structure[:, kept].T),
        centroids=_matrix("class", labels, names, (fit.moments.mean - origin) @ axes.T),
        classification=_matrix("term", [INTERCEPT, *terms], labels, _classification(fit, kept).T),
        distances=_distances(subject, fit, len(kept) if tested else None),
        wilks=_wilks(subject, fit, len(kept)) if tested else None,
    )


def _matrix(index: str, rows: Sequence[str], columns: Sequence[str], values: Floats) -> Matrix:
    return Matrix(index, list(rows), list(columns), values.tolist())


def _classification(fit: LinearFit, kept: Ints) -> Floats:
    """Fisher's functions log prior_k - m_k'S^-1 m_k / 2 + m_k'S^-1 x, of shape (K, 1 + kept).

    The model's score leaves out their common part, m'S^-1 (x - m / 2). So does this, for a table too wide for S.
    """
    functions = np.column_stack([fit.score.intercept, fit.score.coef[:, kept]])
    if fit.residuals is None:
        common = nudged(restricted(fit.covariance(), kept), 1e-16).solve(fit.mean[kept])
        functions += np.append(-0.5 * common @ fit.mean[kept], common)
    return functions


def _distances(subject: Subject, fit: LinearFit, terms: int | None) -> list[Distance]:
    """D^2 = (m_k - m_l)'S^-1 (m_k - m_l). With W the pooled scatter and p terms, Hotelling's test is

    F = (n - K - p + 1) / p  n_k n_l / (n_k + n_l)  (m_k - m_l)'W^-1 (m_k - m_l)
    """
    labels, weight = subject.layout.labels, fit.moments.weight
    first, second = np.triu_indices(len(labels), 1)
    coef, mean = fit.score.coef, fit.moments.mean
    squared = np.concatenate([np.vecdot(coef[k] - coef[k + 1 :], mean[k] - mean[k + 1 :]) for k in range(len(labels))])
    squared = np.maximum(squared, 0.0)
    rows = list(zip(combinations(labels, 2), squared.tolist(), strict=True))
    if not terms:
        return [Distance(*pair, math.sqrt(square), square, None, terms, None, None) for pair, square in rows]
    df2 = subject.weight - len(labels) - terms + 1
    fs = df2 / terms * weight[first] * weight[second] / (weight[first] + weight[second]) * squared / fit.divisor
    return [
        Distance(*pair, math.sqrt(square), square, f, terms, df2, number(p_value))
        for (pair, square), f, p_value in zip(rows, fs.tolist(), fdtrc(terms, df2, fs).tolist(), strict=True)
    ]


def _wilks(subject: Subject, fit: LinearFit, terms: int) -> list[Wilks]:
    """Lambda is the product of 1 / (1 + e) over the later eigenvalues e of W^-1 B, whatever the priors.

    With a = p - d and b = K - 1 - d after d functions, and m = n - 1 - (p + K) / 2, Bartlett's statistic is
    -m log lambda on a b degrees of freedom. Rao's F takes lambda^(1/s), with s^2 = (a^2 b^2 - 4) / (a^2 + b^2 - 5).
    """
    classes = len(fit.priors)
    eigenvalues = replace(fit, priors=fit.moments.weight / subject.weight).axes()[2] * subject.weight / fit.divisor
    size, count, found = subject.weight - 1 - (terms + classes) / 2, len(eigenvalues), []
    for done in range(count):
        a, b, log = terms - done, classes - 1 - done, float(np.log1p(eigenvalues[done:]).sum())
        s = math.sqrt((a**2 * b**2 - 4) / (a**2 + b**2 - 5)) if a**2 + b**2 > 5 else 1.0
        df2 = size * s - a * b / 2 + 1
        f = math.expm1(log / s) * df2 / (a * b)
        name = f"{done + 1} to {count}" if done + 1 < count else str(count)
        chi, p_value = number(size * log), number(chdtrc(a * b, size * log))
        found.append(Wilks(name, math.exp(-log), chi, a * b, p_value, f, a * b, df2, number(fdtrc(a * b, df2, f))))
    return found


def log_determinants(subject: Subject) -> tuple[Floats, int] | None:
    """log det of each class's unbiased covariance and then of the pooled one, and the number of terms.

    None where some class's covariance is singular.
    """
    if subject.data.class_weights.min() <= 1 or _outnumbered(subject):
        return None

    def covariances(moments: Moments) -> Floats:
        dofs = moments.weight - 1
        return np.concatenate([moments.scatter / dofs[:, None, None], [moments.within() / dofs.sum()]])

    moments = class_moments(subject.rows, "each")
    found = factorise(moments, spread_of(moments), covariances, subject.layout, subject.rows)
    if not isinstance(found, Factorised) or not len(found.basis.kept):
        return None
    whitened = 0.0 if found.basis.whitener is None else 2 * np.log(found.basis.whitener.diagonal()).sum()
    return np.array([factor.log_det() for factor in found.factors]) - whitened, len(found.basis.kept)


def _outnumbered(subject: Subject) -> bool:
    """Whether as many terms as the smallest class has rows are plainly independent, which makes that class singular.

    It spares a wide table a square matrix for each class.
    """
    rows, fewest = subject.rows, round(float(subject.data.class_weights.min()))
    if not subject.counts_rows or fewest > len(subject.layout.terms):
        return False
    terms = spread_of(class_moments(rows, "diagonal")).varying[:fewest]
    scatter = class_moments(MappedRows(rows, lambda block: block.select(terms)), "pooled").total()
    return len(terms) == fewest and well_conditioned(scatter) is not None


def box_m(subject: Subject, log_dets: Floats, terms: int) -> BoxM:
    """M = sum_k (n_k - 1) (log det S - log det S_k), with Box's chi-squared approximation."""
    dofs = subject.data.class_weights - 1
    m = max(float(dofs @ (log_dets[-1] - log_dets[:-1])), 0.0)
    scale = (2 * terms**2 + 3 * terms - 1) / (6 * (terms + 1) * (len(dofs) - 1))
    statistic = m * (1 - scale * float((1 / dofs).sum() - 1 / dofs.sum()))
    df = (len(dofs) - 1) * terms * (terms + 1) // 2
    p_value = float(chdtrc(df, statistic))
    advice = f"At the usual level of {_BOX_LEVEL}, nothing shows that the classes' covariances differ, which suits LDA."
    if p_value < _BOX_LEVEL:
        advice = (
            "The classes' covariances differ, so QDA may predict better than LDA. Heavy tails and many rows also "
            "make this test significant: let validation decide."
        )
    return BoxM(m, statistic, df, p_value, advice)
