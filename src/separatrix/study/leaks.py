"""Columns that alone give the whole target away, on too many rows for chance."""

import math

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.tables.columns import Column, Numbers, as_levels
from separatrix.tables.labelled import Labelled

_CHANCE = 1e-6  # that any of a table's columns is named by luck
_MOST_CODES = 20  # so few whole numbers may be codes, whose order means nothing
_FIRST_LOOK = 2_000  # rows: nearly every honest column shows an overlap among so few
_LEAST_SUBJECTS = 10


def leaking_columns(data: Labelled, names: tuple[str, ...]) -> tuple[str, ...]:
    """Rows count once whatever their weight, and a group counts as one row, so that chance is not understated."""
    few = np.arange(0, len(data), len(data) // _FIRST_LOOK + 1)
    glimpse = data.table.take(few)
    suspects = [name for name in names if _log_chance(glimpse.column(name), data.classes[few]) < math.inf]
    one_each = np.arange(len(data))
    if suspects and data.groups is not None:
        one_each = np.unique(data.groups.astype(np.int64) * len(data.labels) + data.classes, return_index=True)[1]
    return tuple(
        name
        for name in suspects
        if _log_chance(column := data.table.column(name), data.classes) < math.inf
        and _log_chance(column.take(one_each), data.classes[one_each]) < math.log(_CHANCE / len(names))
    )


def names_replicates(column: Column) -> bool:
    """Whether a leak has many values with few rows each, as the names of specimens measured several times do."""
    sizes = np.bincount(as_levels(column).codes + 1)[1:]
    return bool(np.median(sizes[sizes > 0]) > 1 and sizes.max() * _LEAST_SUBJECTS <= sizes.sum())


def _log_chance(column: Column, classes: Ints) -> float:
    """Infinite if the column does not settle every row's class. Otherwise the log chance that noise would."""
    if not isinstance(column, Numbers):
        return _pure_levels(column.codes + 1, classes)
    chance = _log_chance_of_amounts(column, classes)
    if chance == math.inf and _may_be_codes(column):
        return _pure_levels(as_levels(column).codes + 1, classes)
    return chance


def _may_be_codes(column: Numbers) -> bool:
    values = np.unique(column.values[~column.missing()])
    return len(values) <= _MOST_CODES and bool((values == np.rint(values)).all())


def _log_chance_of_amounts(column: Numbers, classes: Ints) -> float:
    missing = column.missing()
    if not missing.any():
        return _separate_ranges(column.values, classes)
    if len(np.unique(classes[~missing])) < 2:  # then only its being missing can tell
        return _pure_levels(missing.astype(np.intp), classes)
    if missing.mean() > 0.2 and len(np.unique(classes[missing])) > 1:
        return math.inf
    return _separate_ranges(column.values[~missing], classes[~missing])


def _separate_ranges(values: Floats, classes: Ints) -> float:
    """K! n_1! ... n_K! / n! is the chance that a random order keeps each class together."""
    counts = np.bincount(classes)
    ranges = np.array(
        sorted((own.min(), own.max()) for k in np.flatnonzero(counts) if len(own := values[classes == k]))
    )
    if (ranges[1:, 0] <= ranges[:-1, 1]).any():
        return math.inf
    return math.lgamma(len(ranges) + 1) + sum(math.lgamma(count + 1) for count in counts) - math.lgamma(len(values) + 1)


def _pure_levels(codes: Ints, classes: Ints) -> float:
    """A level of m rows holds one class with chance sum_k share_k^m."""
    class_of = np.zeros(int(codes.max()) + 1, dtype=classes.dtype)
    class_of[codes] = classes
    if (class_of[codes] != classes).any():
        return math.inf
    sizes, counts = np.bincount(codes), np.bincount(classes)
    log_shares = np.log(counts[counts > 0] / len(classes))
    return float(np.logaddexp.reduce(np.outer(sizes[sizes > 0], log_shares), axis=1).sum())
