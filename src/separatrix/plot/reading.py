"""What a figure reads from a user's model and rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.findings import DataError, counted, quoted, suggestion
from separatrix.model.model import Model
from separatrix.tables.columns import Column, label_text
from separatrix.tables.encode import Encoder
from separatrix.tables.frames import as_column, as_table
from separatrix.tables.labelled import labelled
from separatrix.tables.schema import Number
from separatrix.tables.table import Table

Features = Sequence[str | int]  # by name or position


@dataclass(frozen=True, slots=True, eq=False)
class Shown:
    """The rows that have a class."""

    table: Table
    classes: Ints  # each row's place in `names`
    names: list[str]
    target: str | None
    weights: Floats | None


def target_of(model: Model) -> str | None:
    return None if model.target == "y" else model.target


def table_and_labels(X: Any, y: Any) -> tuple[Table, Column]:
    """Where `y` names a column of X, that column is the labels, and leaves the table."""
    table = as_table(X)
    if not isinstance(y, str):
        return table, as_column(y, "y")
    labels = table.column(table.require(y))
    return table.select([name for name in table.names if name != y]), labels


def read_rows(X: Any, y: Any, model: Model | None = None, weights: Any = None) -> Shown:
    """With a model, the rows take its classes and its columns. `y` may be the name of a column of X."""
    if X is None or y is None:
        raise DataError("Give both X and y to draw rows.")
    given = y if isinstance(y, str) else getattr(y, "name", None)
    name = given if isinstance(given, str) and given else "y"
    table, target = table_and_labels(X, y)
    data = labelled(
        table if model is None else Encoder(model.schema, table).table,
        target,
        name=name,
        weights=None if weights is None else as_column(weights, "sample_weight"),
        labels=None if model is None else model.classes,
    )
    known = name if name != "y" else None if model is None else target_of(model)
    return Shown(data.table, data.classes, [label_text(label) for label in data.labels], known, data.weights)


def numeric_features(model: Model) -> list[str]:
    return [column.name for column in model.schema.columns if isinstance(column, Number)]


def choose(features: Features | None, names: Sequence[str], numeric: Sequence[str], count: int | None) -> list[str]:
    """`count` different numeric columns, or any number from two up. By default they are the first."""
    if features is None:
        chosen = list(numeric[:count])
        if len(chosen) < (count or 2):
            raise DataError(
                f"This figure needs two numeric columns, but there are {len(chosen)} among {quoted(names)}. "
                "Convert any that hold numbers as text. For a model of one feature, use plot.one_feature."
            )
        return chosen
    chosen = [named(feature, names) for feature in ([features] if np.isscalar(features) else features)]
    if len(set(chosen)) != len(chosen) or (len(chosen) != count if count else len(chosen) < 2):
        raise DataError(f"features is {features!r}. Give {count or 'two or more'} different columns.")
    if others := [name for name in chosen if name not in numeric]:
        raise DataError(f"An axis needs numbers, but {quoted(others)} holds levels. Choose from {quoted(numeric)}.")
    return chosen


def named(feature: Any, names: Sequence[str]) -> str:
    if isinstance(feature, int | np.integer):
        if not 0 <= feature < len(names):
            raise DataError(f"There is no feature {feature} among {counted(len(names), 'column')}. Count from 0.")
        return names[int(feature)]
    if feature not in names:
        raise DataError(f"There is no feature {feature!r}. {suggestion(str(feature), names)}")
    return str(feature)


def cells(table: Table, names: Sequence[str]) -> Floats:
    """Numeric columns as an array of shape (columns, n), with NaN for a missing cell. Never write to it."""
    return table.numbers(tuple(names))(slice(0, table.count)).T


def scores_of(model: Model, table: Table) -> Floats:
    """Each class's score, of shape (K, n). A model with an offset is scored at an offset of 0."""
    return model.apply(table, offset=np.zeros(table.count) if model.has_offset else None)[0].T


def deciding(model: Model, scores: Floats) -> Floats:
    """Scores whose highest is the predicted class, under the model's threshold if it has one."""
    if model.threshold is None or model.positive is None:
        return scores
    shifted, threshold = scores.copy(), min(max(model.threshold, 1e-300), 1 - 1e-16)
    shifted[model.positive] -= np.log(threshold) - np.log1p(-threshold)
    return shifted
