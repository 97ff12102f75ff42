"""The public functions that validate an estimator."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from separatrix.estimators.base import Classifier, held_table
from separatrix.findings import DataError, Finding, warn
from separatrix.fitting import Fit, Method
from separatrix.metrics.learning import LearningCurve
from separatrix.sources.given import is_partitioned, partitions_of
from separatrix.sources.parted import Parted, parted
from separatrix.splits import plans
from separatrix.splits.parts import checked_seed
from separatrix.splits.times import in_time_order
from separatrix.study.checks import weighs_single_cases
from separatrix.study.options import check_forward_repeats
from separatrix.tables.columns import as_levels
from separatrix.tables.frames import as_column
from separatrix.tables.labelled import Labelled
from separatrix.tables.terms import Terms
from separatrix.validation import curves, resampling
from separatrix.validation.held_out import held_out
from separatrix.validation.parted import held_out_parts
from separatrix.validation.validate import Validation, in_row_order, small_classes

_MOST_COMPARED = 200  # columns, in which to look for rows that differ


def validate(
    estimator: Classifier,
    X: Any,
    y: Any = None,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    time: Any = None,
) -> Validation:
    """Predict each row from a fit that has not seen it.

    cv: a number of stratified folds; "loo"; a share between 0 and 1 to hold out once; or a scikit-learn
        splitter, or its pairs of training and test rows.
    groups: rows of one group stay on one side of every split, in tuning too.
    time: each row's time. Every model then trains only on rows earlier than those that it predicts.
    """
    seed = checked_seed(seed)
    rows = _parted(estimator, X, y, sample_weight, cv, groups, time) if is_partitioned(X) else None
    if rows is None:
        job = _job(estimator, X, y, sample_weight, groups, time)
    else:
        job = _Job(estimator._method(rows.head), rows.outline, rows.terms, rows.given)
    plan = _plan(job, cv, repeats, seed, (X, y, groups))
    findings = small_classes(job.data, plan)
    warn(findings)
    if rows is None:
        parts = held_out(job.method, job.data, job.terms, plan, seed)
    else:
        parts = held_out_parts(job.method, rows, plan, seed)
    probabilistic = job.method.probabilistic
    proba = in_row_order(parts, probabilistic, job.data.kept, job.count)
    return Validation(job.data.labels, proba, parts, probabilistic, (*job.data.findings, *findings))


def learning_curve(
    estimator: Classifier,
    X: Any,
    y: Any,
    shares: Sequence[float] = curves.SHARES,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    time: Any = None,
) -> LearningCurve:
    """The log loss, on training and on held-out rows, of fits to these shares of each fold's training rows."""
    given = np.asarray(shares)
    if given.ndim != 1 or given.dtype.kind not in "iuf" or not (len(given) and given.min() > 0 and given.max() <= 1):
        raise DataError(f"shares is {shares!r}. Give a list of shares of the training rows, above 0 and up to 1.")
    job, seed = _job(estimator, X, y, sample_weight, groups, time), checked_seed(seed)
    plan = _plan(job, cv, 1, seed, (X, y, groups))
    with curves.curve_under_way(job.method, job.data, job.terms, plan, seed, given.tolist()) as finish:
        curve = finish()
    if not curve.sizes:
        raise DataError("No share of the training rows is large enough to hold every class. Give larger shares.")
    return curve


def optimism(
    estimator: Classifier,
    X: Any,
    y: Any,
    resamples: int = 200,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
) -> resampling.Optimism:
    """The optimism bootstrap: the metrics on the training rows, less what refits on resamples show they overstate."""
    job = _job(estimator, X, y, sample_weight, groups, None)
    return resampling.optimism_bootstrap(job.method, job.data, job.terms, resamples, checked_seed(seed))


def permutation_test(
    estimator: Classifier,
    X: Any,
    y: Any,
    permutations: int = 199,
    cv: int = 5,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
) -> resampling.PermutationTest:
    """Whether the cross-validated log loss beats that with shuffled labels.

    Where each group has one label, whole groups swap labels. Otherwise labels move within groups.
    """
    job = _job(estimator, X, y, sample_weight, groups, None)
    return resampling.permutation_test(job.method, job.data, job.terms, cv, permutations, checked_seed(seed))


@dataclass(frozen=True, slots=True, eq=False)
class _Job:
    method: Method[Fit]
    data: Labelled
    terms: Terms
    count: int  # the rows that were given


def _require_ours(estimator: Classifier) -> None:
    if not isinstance(estimator, Classifier):
        raise DataError(f"This takes one of separatrix's estimators, not {type(estimator).__name__}.")


def _parted(estimator: Classifier, X: Any, y: Any, weights: Any, cv: Any, groups: Any, time: Any) -> Parted:
    _require_ours(estimator)
    if groups is not None or time is not None or not isinstance(cv, int | float | np.integer):
        raise DataError(
            "For a scan or a Dask collection, give cv as a share or a number of folds, and no groups or time."
        )
    rows = parted(partitions_of(X, y, weights), estimator._terms())
    if rows.head.offset is not None:
        raise DataError("Validation takes no offset. Leave it out of the scan.")
    if doubts := rows.on_largest(_doubted_weights):
        rows = replace(rows, head=replace(rows.head, findings=(*rows.head.findings, *doubts)))
    warn(rows.head.findings)
    return rows


def _job(estimator: Classifier, X: Any, y: Any, weights: Any, groups: Any, time: Any) -> _Job:
    _require_ours(estimator)
    table = held_table(X)
    if time is not None:
        ranks = as_levels(in_time_order(as_column(time, "time"), "time")).codes
        time = np.where(ranks < 0, np.nan, ranks)
    data = estimator._labelled(table, y, weights, groups, time=time)
    if doubts := _doubted_weights(data):
        data = replace(data, findings=(*data.findings, *doubts))
    warn(data.findings)
    return _Job(estimator._method(data), data, estimator._terms(), table.count)


def _doubted_weights(data: Labelled) -> list[Finding]:
    """Where the command keeps such rows whole, the library only warns: here a weight of 3 always equals three rows."""
    if data.weights is None or data.groups is not None:
        return []
    if not weighs_single_cases(replace(data, table=data.table.select(data.table.names[:_MOST_COMPARED]))):
        return []
    message = (
        "The weights are whole numbers on rows that nearly all differ. Each counts copies of its row, so a row may be "
        "tested on a model that has seen it, and the intervals count every copy. If they are sampling weights, that "
        "flatters the model: give groups=np.arange(len(y)) to keep each row whole. For a scan or a Dask "
        "collection, scale the weights so that they are not all whole."
    )
    return [Finding("duplicate_rows", message)]


def _plan(job: _Job, cv: Any, repeats: int, seed: int, given: tuple[Any, Any, Any]) -> plans.Plan:
    if job.data.times is not None:
        check_forward_repeats("repeats", repeats)
    if isinstance(cv, int | np.integer):
        return plans.k_folds(job.data, int(cv), repeats, seed)
    if repeats != 1:
        raise DataError("repeats goes with a number of folds. Give cv as a whole number, or leave repeats out.")
    if isinstance(cv, float):
        return plans.holdout(job.data, cv, seed)
    if isinstance(cv, str) or not (isinstance(cv, Iterable) or hasattr(cv, "split")):
        if cv != "loo" or job.data.times is not None:
            raise DataError(f"cv is {cv!r}. Give a number of folds, a share, a splitter or, without times, 'loo'.")
        return plans.leave_one_out(job.data)
    return plans.given(job.data, cv.split(*given) if hasattr(cv, "split") else cv, job.count)
