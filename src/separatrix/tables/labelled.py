"""A table with each row's class, weight and group: what every fit and validation starts from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.findings import CellTypeError, DataError, Finding, counted, quoted
from separatrix.tables.columns import Column, Levels, Numbers, as_levels, label_text
from separatrix.tables.left_out import LeftOut
from separatrix.tables.limits import MOST_CLASSES
from separatrix.tables.survey import incomplete_rows
from separatrix.tables.table import Table
from separatrix.tables.terms import Missing


@dataclass(frozen=True, slots=True, eq=False)
class Labelled:
    """Rows of positive weight, each with a class."""

    table: Table  # the features
    target: str
    labels: NDArray[Any]  # the K classes in sorted order, as the user's values
    classes: Ints  # each row's place in `labels`
    class_weights: Floats  # shape (K,)
    weights: Floats | None = None
    groups: Ints | None = None  # rows with the same code stay in the same fold
    kept: Ints | None = None  # these rows' places among those that were given, if some were left out
    findings: tuple[Finding, ...] = ()
    offset: Floats | None = None  # added to the log-odds of the second of two classes
    times: Ints | None = None  # each row's rank in time, where folds must look forward

    def __len__(self) -> int:
        return self.table.count

    def label_texts(self) -> tuple[str, ...]:
        return tuple(map(label_text, self.labels.tolist() if self.labels.dtype.kind in "iuO" else self.labels))

    def class_rows(self) -> NDArray[Any]:
        """How many cases each class has: its rows, or its weight where that counts copies."""
        return np.bincount(self.classes, minlength=len(self.labels)) if fractional(self.weights) else self.class_weights

    def take(self, rows: Ints, weights: Floats | None) -> "Labelled":
        """Some of the rows, with these weights. The labels stay, even those that no row has any more."""
        classes = self.classes[rows]
        totals = np.bincount(classes, weights, len(self.labels)).astype(np.float64)
        groups, offset, times = (None if by_row is None else by_row[rows] for by_row in self._extras())
        table = self.table.take(rows)
        return Labelled(table, self.target, self.labels, classes, totals, weights, groups, rows, (), offset, times)

    def _extras(self) -> tuple[NDArray[Any] | None, ...]:
        return self.groups, self.offset, self.times

    def compact(self) -> "Labelled":
        """The same rows, with only the labels that occur in them."""
        present = self.class_weights > 0
        if present.all():
            return self
        classes = (present.cumsum() - 1).astype(self.classes.dtype)[self.classes]
        return replace(self, labels=self.labels[present], classes=classes, class_weights=self.class_weights[present])


def fractional(weights: Floats | None) -> bool:
    """Whether the weights are shares, and so do not count copies of their rows."""
    return weights is not None and bool((weights % 1).any())


def labelled(
    table: Table,
    target: Column,
    *,
    name: str = "y",
    weights: Column | None = None,
    groups: Column | None = None,
    offset: Column | None = None,
    times: Column | None = None,
    missing: Missing = "fill",
    labels: NDArray[Any] | None = None,
) -> Labelled:
    """Check a training table, and leave out its rows with no target or no weight.

    Give `labels` to fix the classes beforehand. Otherwise they are those that occur, and at least two.
    """
    _check_shapes(
        table, {name: target, "the weights": weights, "the groups": groups, "the offset": offset, "the times": times}
    )
    levels = as_levels(target)
    row_weights = None if weights is None else checked_weights(table, weights)
    if row_weights is not None and not row_weights.any():
        raise DataError("Every weight is zero, so there are no rows to fit. Give some rows a positive weight.")
    keep, left_out = usable_rows(table, levels, row_weights, missing)
    findings = left_out.findings(name)
    if keep is not None and not keep.any():
        raise DataError(" ".join(["No rows are left to fit.", *map(str, findings)]), findings)
    kept = None if keep is None else np.flatnonzero(keep)
    if kept is not None:
        table, levels = table.take(kept), levels.take(kept)
        groups, offset, times = (column and column.take(kept) for column in (groups, offset, times))
        row_weights = None if row_weights is None else row_weights[kept]
    totals = levels.totals(row_weights)
    if labels is None:
        labels = class_labels(levels.values, totals, table.count, name)
    classes = _recode(levels, totals, labels, name)
    if len(labels) != len(totals) or (labels != levels.values).any():
        totals = np.bincount(classes, row_weights, len(labels)).astype(np.float64)
    if offset is not None and len(labels) != 2:
        raise DataError(f"An offset shifts the log-odds of two classes, but {name!r} has {len(labels)}. Leave it out.")
    return Labelled(
        table,
        name,
        labels,
        classes,
        totals,
        row_weights,
        None if groups is None else _ranks(table, groups, "group"),
        kept,
        tuple(findings),
        None if offset is None else row_offsets(table, offset),
        None if times is None else _ranks(table, times, "time"),
    )


def class_labels(values: NDArray[Any], totals: Floats, rows: int, name: str) -> NDArray[Any]:
    """The target's values that have weight, in order, if they can be classes."""
    labels = sorted_labels(values[totals > 0], name)
    _check_classes(labels, max(totals.sum(), rows), name)
    return labels


def sorted_labels(values: NDArray[Any], name: str) -> NDArray[Any]:
    try:
        return np.sort(values, kind="stable")
    except TypeError:
        raise CellTypeError(
            f"The labels of {name!r}, {quoted(values.tolist())}, cannot be put in order. Make them all numbers or text."
        ) from None


def _check_shapes(table: Table, others: dict[str, Column | None]) -> None:
    shape = (table.count, len(table.names))
    if table.count == 0:
        raise DataError("The table has no rows. Give it at least one row of each of two classes.")
    if not table.names:
        raise DataError(
            f"The table has 0 feature(s) (shape={shape}) while a minimum of 1 is required. "
            "Give it a column to predict from."
        )
    check_lengths(table, others)


def check_lengths(table: Table, others: dict[str, Column | None]) -> None:
    for role, column in others.items():
        if column is not None and len(column) != table.count:
            raise DataError(
                f"The table has {counted(table.count, 'row')}, but the length of {role} is {len(column):,}. "
                "Give one value for each row."
            )


def checked_weights(table: Table, column: Column) -> Floats:
    if isinstance(column, Levels) and column.values.dtype == bool:
        column = Numbers(column.codes, column.missing())
    if not isinstance(column, Numbers):
        raise DataError("The weights are not numbers. Give each row's count, 0 or more.")
    weights = column.with_nan().astype(np.float64, copy=False)
    if not (weights.min() >= 0 and (heaviest := weights.max()) < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        value = weights[row]
        fault = "missing" if np.isnan(value) else f"negative ({value:g})" if value < 0 else "infinite"
        raise DataError(
            f"The weight of row {table.row_number(row):,} is {fault}. A weight counts copies of its row: "
            "give a finite number, 0 or more."
        )
    if heaviest and not 1e-300 <= heaviest <= 1e300:
        raise DataError(f"The largest weight is {heaviest:g}, too extreme to sum. Scale the weights to counts of rows.")
    whole = np.rint(weights)  # counts that were computed, as 0.1 * 30 is, are still counts
    if (whole == weights).all():
        return weights
    return whole if (np.abs(weights - whole) <= 1e-9 * weights).all() else weights


def usable_rows(table: Table, levels: Levels, weights: Floats | None, missing: Missing) -> tuple[Mask | None, LeftOut]:
    """Which rows to keep, or None for all of them."""
    if levels.codes.min() >= 0 and (weights is None or weights.all()) and missing != "drop":
        return None, LeftOut()
    keep = np.ones(table.count, dtype=bool) if weights is None else weights > 0
    unlabelled = keep & levels.missing()
    keep &= ~unlabelled
    left_out = LeftOut(int(unlabelled.sum()), table.row_number(int(unlabelled.argmax())))
    if missing == "drop":
        incomplete, columns = incomplete_rows(table.take(np.flatnonzero(keep)))
        keep[keep] = ~incomplete
        left_out = replace(left_out, incomplete=int(incomplete.sum()), columns=columns, names=table.names)
    return None if keep.all() else keep, left_out


def _check_classes(labels: NDArray[Any], rows: float, name: str) -> None:
    count = len(labels)
    if count == 1:
        raise DataError(
            f"The target {name!r} has only one class, {label_text(labels[0])!r}. "
            "A classifier needs rows of at least two classes."
        )
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise DataError(f"The target {name!r} has an infinite value. Correct it, or leave the cell empty.")
    measured = labels.dtype.kind == "f" and bool((labels % 1).any())
    if (measured and (count > 10 or count > max(2, rows / 2))) or count > max(20, rows / 2) or count > MOST_CLASSES:
        what = "is continuous" if labels.dtype.kind in "iuf" else "has too many classes"
        raise DataError(
            f"The target {name!r} {what}: it has {count:,} different values in {counted(rows, 'row')}. "
            "Choose a column of class labels, or group these values into a few classes."
        )


def _recode(levels: Levels, totals: Floats, labels: NDArray[Any], name: str) -> Ints:
    """Each row's place in `labels`, in the narrowest type, which sorts fastest."""
    dtype: Any = np.uint8 if len(labels) < 256 else np.uint16
    if labels.dtype == levels.values.dtype and np.array_equal(labels, levels.values):
        return levels.codes.astype(dtype, copy=False)
    return class_places(levels.values, totals, labels, name).astype(dtype)[levels.codes]


def class_places(distinct: NDArray[Any], totals: Floats, labels: NDArray[Any], name: str) -> Ints:
    """Each of the target's values' place in `labels`, or 0 for one that has no rows."""
    place = {label: index for index, label in enumerate(labels.tolist())}
    values = distinct.tolist()
    unknown = [value for value, total in zip(values, totals, strict=True) if total and value not in place]
    if unknown:
        raise DataError(
            f"The target {name!r} holds {quoted(unknown)}, but the classes are {quoted(labels.tolist(), 12)}. "
            "Correct those labels, or name every class from the start."
        )
    return np.array([place.get(value, 0) for value in values], dtype=np.intp)


def _ranks(table: Table, column: Column, role: str) -> Ints:
    codes = as_levels(column).codes
    if codes.min() < 0:
        raise DataError(
            f"Row {table.row_number(int(codes.argmin())):,} has no {role}. Give every row its {role}, or leave it out."
        )
    return codes


def row_offsets(table: Table, column: Column) -> Floats:
    if not isinstance(column, Numbers) or len(column) != table.count:
        raise DataError(f"The offset must be one number for each of the {counted(table.count, 'row')}.")
    offsets = column.with_nan().astype(np.float64, copy=False)
    if not (finite := np.isfinite(offsets)).all():
        raise DataError(f"The offset of row {table.row_number(int(finite.argmin())):,} is not a finite number.")
    return offsets
