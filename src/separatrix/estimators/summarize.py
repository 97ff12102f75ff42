"""The public way to a model's errors, intervals and tests."""

from typing import Any

from separatrix.findings import DataError
from separatrix.inference.analysis import analyse
from separatrix.inference.parted import training_parts
from separatrix.inference.precision import Intervals, Request
from separatrix.inference.sandwich import Sandwich
from separatrix.inference.subject import training_rows
from separatrix.inference.summary import Summary
from separatrix.model.model import Model
from separatrix.sources.given import is_partitioned, partitions_of


def summarize(
    fitted: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    intervals: Intervals = "auto",
    robust: bool | Sandwich = False,
    groups: Any = None,
    level: float = 0.95,
) -> Summary:
    """The tables of a fitted estimator or a `Model`, from the rows that it was fitted on. Other rows are refused.

    intervals: "profile", "wald", or "auto" for profile intervals on small tables and Wald's on large ones.
    robust: True or "HC0", "HC1" or "HC3", for sandwich errors.
    groups: each row's cluster, for cluster-robust errors.
    level: the intervals' coverage.
    """
    request = Request(intervals, robust, level, tuned=hasattr(fitted, "best_estimator_"))
    estimator = getattr(fitted, "best_estimator_", fitted)
    model = estimator._model() if hasattr(estimator, "_model") else estimator
    if not isinstance(model, Model):
        raise DataError(
            f"summarize takes one of separatrix's fitted estimators or a Model, not {type(estimator).__name__}. "
            "From a pipeline give its last step, with the rows as that step saw them, and from a study its model."
        )
    if is_partitioned(X) and groups is not None:
        raise DataError("Cluster-robust errors need the rows in memory. Leave out groups, or give a table.")
    data = (
        training_parts(model, partitions_of(X, y, sample_weight, offset))
        if is_partitioned(X)
        else training_rows(model, X, y, sample_weight, groups, offset)
    )
    return Summary(analyse(model, getattr(estimator, "_fit", None), data, request))
