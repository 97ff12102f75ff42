"""Logistic coefficients along a path of penalties."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats
from separatrix.estimators.logistic import LogisticRegression
from separatrix.findings import DataError, Finding, warn
from separatrix.fitting import fit_model
from separatrix.logistic.paths import Path
from separatrix.tables.terms import Terms


@dataclass(frozen=True, slots=True, eq=False)
class PenaltyPath:
    """`coef[i]` and `intercept[i]` are the `coef_` and `intercept_` of `LogisticRegression(penalties[i])`."""

    penalties: Floats  # shape (L,)
    coef: Floats  # in the input's units: shape (L, K, p), or (L, 1, p) for two classes
    intercept: Floats  # shape (L, K), or (L, 1)
    terms: list[str]
    classes: NDArray[Any]
    findings: tuple[Finding, ...]


def penalty_path(
    X: Any,
    y: Any,
    l1_ratio: float = 1.0,
    penalties: Any = None,
    standardize: bool = True,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    terms: Terms | None = None,
) -> PenaltyPath:
    """Fit the lasso, the elastic net or ridge at each of `penalties`, which keep their order.

    By default they are 100 values, falling from the least that keeps every coefficient at zero to 1% of it.
    No penalty does that for ridge, whose default values span six decades about a typical one.
    """
    method = Path(l1_ratio, None if penalties is None else _checked(penalties), standardize)
    reader = LogisticRegression(terms=terms)
    data = reader._labelled(X, y, sample_weight, offset=offset)
    fitted = fit_model(method, data, reader._terms())
    fit, findings = fitted.fit, (*data.findings, *fitted.findings)
    warn(findings)
    return PenaltyPath(fit.penalties, fit.coef, fit.intercept, list(fitted.model.terms), data.labels, findings)


def _checked(penalties: Any) -> Floats:
    values = np.asarray(penalties)
    if values.ndim != 1 or not len(values) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise DataError(f"penalties is {penalties!r}. Give a list of positive numbers, or None for the default ones.")
    if values.min() <= 0:
        raise DataError(
            f"penalties holds {values.min():g}. Give positive numbers, and use LogisticRegression() for no penalty."
        )
    return values.astype(np.float64)
