"""Tests of whole columns, of curves and of interactions, and the fit of the model as a whole."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.special import chdtrc

from separatrix.blocks.rank import well_conditioned
from separatrix.inference.optimum import Optimum, null_loss
from separatrix.inference.precision import Precision
from separatrix.inference.profile import ratio_statistic
from separatrix.inference.records import Goodness, Hypothesis, number
from separatrix.inference.subject import Subject
from separatrix.tables.schema import Number


def column_terms(subject: Subject) -> dict[str, list[int]]:
    """All the terms that each column is part of: its levels, its curve, its indicator and its products."""
    terms: dict[str, list[int]] = {name: [] for name in subject.model.features}
    for term, sources in enumerate(subject.layout.sources):
        for name in set(sources):
            terms[name].append(term)
    return terms


def curve_terms(subject: Subject) -> dict[str, list[int]]:
    """Each spline's non-linear terms and their products: without them, its column is a straight line."""
    schema = subject.model.schema
    terms: dict[str, list[int]] = {}
    for term in subject.layout.curves:
        terms.setdefault(subject.layout.sources[term][0], []).append(term)
    for pair, place in zip(schema.interactions, schema.product_places, strict=True):
        grid = np.reshape(place, [len(schema[name].factors()) for name in pair])
        for name, curved in zip(pair, (grid[1:], grid[:, 1:]), strict=True):
            if isinstance(schema[name], Number) and name in terms:
                terms[name] += curved.ravel().tolist()
    return terms


def product_terms(subject: Subject) -> dict[str, list[int]]:
    schema = subject.model.schema
    return {":".join(pair): [*place] for pair, place in zip(schema.interactions, schema.product_places, strict=True)}


def hypothesis(precision: Precision, name: str, terms: Iterable[int], statistic: float | None = None) -> Hypothesis:
    """Test that the terms' coefficients are 0 in every class. Terms that the fit left out do not count."""
    optimum = precision.optimum
    constraints = optimum.contrasts(1 + np.flatnonzero(np.isin(optimum.basis.kept, list(terms))))
    test = "robust Wald" if precision.robust else "penalised likelihood ratio" if optimum.firth else "likelihood ratio"
    df = len(constraints)
    if not precision.can_test(constraints):
        return Hypothesis(name, df, None, None, test)
    if precision.robust:
        constraints = np.linalg.qr(constraints.T)[0].T
        found = well_conditioned(constraints @ precision.covariance @ constraints.T)
        statistic = math.nan if found is None else np.square(found.root @ constraints @ optimum.theta.ravel()).sum()
    elif statistic is None:
        statistic = ratio_statistic(optimum, constraints)
    assert statistic is not None
    return Hypothesis(name, df, number(statistic), number(chdtrc(df, statistic)), test)


def goodness(subject: Subject, loss: float, optimum: Optimum | None, precision: Precision | None) -> Goodness:
    """With D the deviance, D0 the null model's and n the summed weight:

        McFadden    1 - D / D0
        Nagelkerke  (1 - exp((D - D0) / n)) / (1 - exp(-D0 / n))

    AIC and BIC need a count of free parameters and of rows, so a penalty or a fractional weight rules them out.
    """
    deviance, null, weight = 2 * loss, 2 * null_loss(subject), subject.weight
    score = subject.model.score
    slopes = int((score.coef != score.coef[0]).any(axis=0).sum())
    size = (len(score.coef) - 1) * (1 + slopes) if optimum is None else optimum.theta.size
    counted = optimum is not None and subject.counts_rows
    penalised = overall = None
    if optimum is not None and optimum.firth:  # log det(H) / 2 depends on the terms' units
        penalised = -optimum.least - len(optimum.theta) * float(np.linalg.slogdet(optimum.to_terms)[1])
    if precision is not None:
        plain = None if precision.optimum.firth else max(null - deviance, 0.0)
        overall = hypothesis(precision, "(all)", range(len(subject.layout.terms)), plain)
    return Goodness(
        parameters=size,
        df_residual=weight - size if counted else None,
        log_likelihood=-loss,
        penalised_log_likelihood=penalised,
        deviance=deviance,
        null_deviance=null,
        aic=deviance + 2 * size if counted else None,
        bic=deviance + math.log(weight) * size if counted else None,
        mcfadden=1 - deviance / null,
        nagelkerke=math.expm1(min((deviance - null) / weight, 700.0)) / math.expm1(-null / weight),
        overall=overall,
    )
