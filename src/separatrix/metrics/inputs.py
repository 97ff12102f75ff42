"""A user's labels and predictions, checked and turned into what the measures take."""

import numbers
import operator
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.blocks.fold import fold, spans
from separatrix.findings import DataError, counted, quoted, suggestion
from separatrix.metrics.estimate import group_count, independent_units
from separatrix.tables.columns import Column, Levels, Numbers, as_levels, level_text
from separatrix.tables.frames import as_column, as_table
from separatrix.tables.labelled import Labelled, labelled
from separatrix.tables.table import Table

_SUM_TOLERANCE = 1e-3


class Options(TypedDict, total=False):
    """The keywords that every measure takes."""

    sample_weight: Any  # a weight of 3 is three copies of the row
    groups: Any  # rows with the same value are not independent, and intervals allow for that
    positive: Any  # the event's label
    classes: Any  # the labels of the columns of p, where they are not the sorted labels of y


@dataclass(frozen=True, slots=True, eq=False)
class Predictions:
    """Rows of positive weight."""

    names: tuple[str, ...]  # of the K classes
    classes: Ints
    p: Floats  # shape (n, K), or (n,) for the event when K is 2
    event: int | None  # None only for more than two classes
    weights: Floats | None
    groups: Ints | None

    @property
    def sampling(self) -> tuple[Floats | None, Ints | None]:
        return self.weights, self.groups

    def chosen(self) -> int:
        if self.event is None:
            raise DataError(
                f"This measure is for one class against the rest, and there are {len(self.names)}: "
                f"{quoted(self.names)}. Name one with positive=."
            )
        return self.event

    def against_rest(self, event: int) -> tuple[Mask, Floats]:
        return self.classes == event, self.p if self.p.ndim == 1 else self.p[:, event]

    def scored(self) -> tuple[Ints | Mask, Floats]:
        """The event against the rest if there is one, and otherwise all the classes."""
        return (self.classes, self.p) if self.event is None else self.against_rest(self.event)

    def matrix(self) -> Floats:
        if self.p.ndim == 2:
            return self.p
        return np.column_stack([1 - self.p, self.p] if self.event == 1 else [self.p, 1 - self.p])


def read(y: Any, p: Any, probabilities: bool, **options: Unpack[Options]) -> Predictions:
    """`probabilities` says whether p must be probabilities, or may be any scores."""
    for name in options.keys() - Options.__optional_keys__:
        raise TypeError(f"There is no keyword {name!r}. {suggestion(name, sorted(Options.__optional_keys__))}")
    values, headers = _numbers(p)
    data = _rows(as_column(y, "y"), len(values), options)
    names, classes = tuple(map(level_text, data.labels)), data.classes
    if data.kept is not None:
        values = values[data.kept]
    event = _event(options.get("positive"), data.labels)
    if values.ndim == 2:
        values = _columns(values, headers, names)
    elif event is None:
        raise DataError(
            f"p has one value for each row, but there are {len(names)} classes: {quoted(names)}. "
            "Give a column for each class, or name the class that p is for with positive=."
        )
    elif len(names) > 2:
        names, classes, event = (f"not {names[event]}", names[event]), (classes == event).astype(np.uint8), 1
    _check_values(values, probabilities, data.table)
    if data.groups is not None and group_count(data.groups) < 2:
        raise DataError("All the rows are in one group, so there is no interval. Give groups that divide the rows.")
    return Predictions(names, classes, values, event, data.weights, independent_units(data.weights, data.groups))


def checked_threshold(threshold: Any) -> float:
    if isinstance(threshold, bool) or not isinstance(threshold, numbers.Real) or not np.isfinite(float(threshold)):
        raise DataError(f"The threshold is {threshold!r}. Give a finite number.")
    return float(threshold)


def _numbers(p: Any) -> tuple[Floats, tuple[str, ...]]:
    """The values, and the names of their columns if they have any."""
    try:
        shape = p.shape if hasattr(p, "shape") else np.shape(p)
    except ValueError:
        raise DataError("The rows of p have different lengths. Give every row one value for each class.") from None
    if len(shape) == 2 and shape[1] > 1:
        if type(p) is np.ndarray and p.dtype.kind in "fiub":
            return p.astype(np.float64, copy=False), ()
        table = as_table(p)
        return np.column_stack([_floats(table.column(name)) for name in table.names]), table.names
    return _floats(as_column(p, "p")), ()


def _floats(column: Column) -> Floats:
    if isinstance(column, Levels) and column.values.dtype == bool:
        column = Numbers(column.codes, column.missing())
    if not isinstance(column, Numbers):
        raise DataError(
            "p holds labels, not numbers. Give the true labels first, and then probabilities or scores, "
            "such as those of predict_proba."
        )
    return column.with_nan().astype(np.float64, copy=False)


def _rows(y: Column, count: int, options: Options) -> Labelled:
    weights, groups, classes = options.get("sample_weight"), options.get("groups"), options.get("classes")
    weights = None if weights is None else as_column(weights, "sample_weight")
    groups = None if groups is None else as_column(groups, "groups")
    for name, column in {"y": y, "sample_weight": weights, "groups": groups}.items():
        if column is not None and len(column) != count:
            raise DataError(
                f"p has {counted(count, 'row')}, but {name} has {len(column):,}. Give one value for each row."
            )
    if count == 0:
        raise DataError("There are no rows. Give at least one label and its prediction.")
    levels = as_levels(y)
    labels = None if classes is None else _labels(classes)
    if labels is None and len(levels.values) == 1:
        raise DataError(
            f"y has only one class, {level_text(levels.values[0])!r}, so the others are unknown. "
            "Name them all with classes=."
        )
    rows = as_table(np.broadcast_to(0.0, (count, 1)))
    data = labelled(rows, levels, weights=weights, groups=groups, labels=labels)
    if data.findings:
        missing = levels.missing() & (True if weights is None else _floats(weights) > 0)
        raise DataError(
            f"y is missing in {counted(missing.sum(), 'row')}, the first of them row "
            f"{rows.row_number(int(missing.argmax())):,}. Leave those rows out."
        )
    return data


def _labels(classes: Any) -> NDArray[Any]:
    levels = as_levels(as_column(classes, "classes"))
    if len(levels) < 2 or levels.missing().any() or len(np.unique(levels.codes)) < len(levels):
        raise DataError("classes must name two or more different labels, in the order of the columns of p.")
    return levels.values[levels.codes]


def _event(positive: Any, labels: NDArray[Any]) -> int | None:
    if positive is None:
        return int(labels.argsort()[1]) if len(labels) == 2 else None
    for place, label in enumerate(labels.tolist()):
        if (np.ndim(positive) == 0 and label == positive) or level_text(labels[place]) == level_text(positive):
            return place
    names = [level_text(label) for label in labels]
    raise DataError(f"positive is {positive!r}, which is not a class. {suggestion(level_text(positive), names)}")


def _columns(values: Floats, headers: tuple[str, ...], names: tuple[str, ...]) -> Floats:
    """A frame whose columns are named for the classes is matched by name, and any other by place."""
    if values.shape[1] != len(names):
        raise DataError(
            f"p has {values.shape[1]} columns, but there are {len(names)} classes: {quoted(names)}. "
            "Name the class of each column with classes=, as in classes=fitted.classes_."
        )
    if headers != tuple(map(str, range(len(names)))):  # pandas' default names say nothing
        for prefix in ("", "p_", "score_"):
            if set(headers) == {prefix + name for name in names}:
                return values[:, [headers.index(prefix + name) for name in names]]
    return values


def _check_values(values: Floats, probabilities: bool, table: Table) -> None:
    def first(faulty: Mask) -> str:
        return f"row {table.row_number(int(faulty.reshape(len(values), -1).any(axis=1).argmax())):,}"

    ends = fold(
        spans(len(values), values[0].size), lambda span: [values[span].min(), values[span].max()], operator.iadd
    )
    low, high = np.min(ends), np.max(ends)
    if not (np.isfinite(low) and np.isfinite(high)):
        raise DataError(
            f"p is missing or infinite in {first(~np.isfinite(values))}. Leave out rows with no prediction."
        )
    if not probabilities:
        return
    if low < 0 or high > 1:
        raise DataError(
            f"This measure needs probabilities, but p runs from {low:g} to {high:g}, and is first outside 0 to 1 "
            f"in {first((values < 0) | (values > 1))}. Give the output of predict_proba."
        )
    if values.ndim == 2 and (off := np.abs(values @ np.ones(values.shape[1]) - 1) > _SUM_TOLERANCE).any():
        raise DataError(
            f"The probabilities of {first(off)} sum to {values[off.argmax()].sum():g}, not 1. "
            "Give a column for every class, and divide each row by its sum if they were rounded."
        )
