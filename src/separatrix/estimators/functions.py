"""The public functions that take an estimator."""

from dataclasses import replace
from typing import Any

import numpy as np

from separatrix.estimators.base import Classifier
from separatrix.findings import DataError, warn
from separatrix.tables.frames import as_table
from separatrix.validation.validate import Validation, cross_validate, plan_folds


def validate(
    estimator: Classifier,
    X: Any,
    y: Any,
    cv: int = 10,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
) -> Validation:
    """Cross-validate an estimator on `cv` stratified folds. Rows of one group stay in one fold."""
    if not isinstance(estimator, Classifier):
        raise DataError(f"validate takes one of separatrix's estimators, not {type(estimator).__name__}.")
    table = as_table(X)
    data = estimator._labelled(table, y, sample_weight, groups)
    folds, findings = plan_folds(data, cv, seed)
    result = cross_validate(estimator._method(data), data, estimator._terms(), folds, seed)
    proba = result.proba
    if data.kept is not None:
        proba = np.full((table.count, len(data.labels)), np.nan)
        proba[data.kept] = result.proba
    result = replace(result, proba=proba, findings=(*data.findings, *findings))
    warn(result.findings)
    return result
