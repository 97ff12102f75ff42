"""The plane on which a model is drawn: its own two features, a slice through more, or a projection of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError, counted, quoted
from separatrix.model.model import Model
from separatrix.plot.reading import Features, cells, choose, deciding, named, numeric_features, scores_of
from separatrix.tables.columns import Column, Levels, Numbers, level_text
from separatrix.tables.schema import Category, Number
from separatrix.tables.table import Table

_SAMPLE = 4_000  # rows that choose a projection


@dataclass(frozen=True, slots=True, eq=False)
class Plane:
    """Over r numeric features, x lies at u = forward (x - origin), and u stands for x = origin + u back."""

    model: Model
    axes: list[str]
    note: str
    features: list[str]
    origin: Floats  # shape (r,)
    forward: Floats  # shape (2, r)
    back: Floats  # shape (2, r)
    held: Mapping[str, float | str] = field(default_factory=dict)  # the other features' values

    def place(self, table: Table) -> Floats:
        """Where the rows lie, of shape (2, n). A projection takes a missing cell as the mean."""
        if len(self.features) == 2:
            return np.ascontiguousarray(cells(table, self.features))
        read, spans = table.numbers(tuple(self.features)), range(0, table.count, 8_192)
        gaps = (read(slice(start, min(start + 8_192, table.count))) - self.origin for start in spans)
        return np.hstack([self.forward @ np.where(np.isnan(gap), 0.0, gap).T for gap in gaps])

    def scores(self, places: Floats) -> Floats:
        """From places of shape (2, n) to scores of shape (K, n)."""
        values = dict(zip(self.features, self.origin[:, None] + self.back.T @ places, strict=True))
        count = places.shape[1]

        def load(name: str) -> Column:
            if name in values:
                return Numbers(values[name])
            if isinstance(value := self.held[name], str):
                return Levels(np.zeros(count, dtype=np.int8), np.array([value], dtype=object))
            return Numbers(np.broadcast_to(value, count))

        return scores_of(self.model, Table(self.model.features, count, load))

    def grid_scores(self, across: Floats, up: Floats) -> Floats:
        """The scores on a grid, of shape (K, len(up), len(across)).

        Where each term is linear on the plane, a score is a quadratic there, so nine points fix it.
        """
        schema, moving = self.model.schema, set(self.features)
        curved = any(isinstance(column, Number) and column.knots and column.name in moving for column in schema.columns)
        if curved or any(moving.issuperset(pair) for pair in schema.interactions):
            return self._on_mesh(across, up)
        nodes = self._on_mesh(*(np.linspace(values[0], values[-1], 3) for values in (across, up)))
        return _quadratic_weights(up) @ nodes @ _quadratic_weights(across).T

    def _on_mesh(self, across: Floats, up: Floats) -> Floats:
        return self.scores(np.reshape(np.meshgrid(across, up), (2, -1))).reshape(-1, len(up), len(across))


def _quadratic_weights(values: Floats) -> Floats:
    """Lagrange's weights for a quadratic known at the ends and the middle, of shape (n, 3)."""
    t = 2 * (values - values[0]) / (values[-1] - values[0]) - 1
    return np.column_stack([t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2])


def plane_for(model: Model, table: Table | None, features: Features | None, at: Mapping[str, Any] | None) -> Plane:
    """A projection if there are rows of more than two features, all numeric, and none is chosen. Else a slice."""
    wide = len(numeric_features(model)) == len(model.features) > 2
    if wide and features is None and at is None and table is not None:
        return _projection(model, table)
    return slice_of(model, features, at)


def slice_of(model: Model, features: Features | None, at: Mapping[str, Any] | None = None) -> Plane:
    """Two features vary. The others are held at `at`, or else at their training mean or commonest level."""
    if not isinstance(at, Mapping | None):
        raise DataError(f"at is {at!r}. Give a value for each feature to hold, as at={{{model.features[-1]!r}: 1}}.")
    at = {named(feature, model.features): value for feature, value in (at or {}).items()}
    numeric = numeric_features(model)
    if features is None:
        numeric.sort(key=at.__contains__)  # the axes go to features that are not held
    names = choose(features, model.features, numeric, 2)
    others = {column.name: column for column in model.schema.columns if column.name not in names}
    held: dict[str, float | str] = {
        name: column.levels[int(np.argmax(column.shares))] if isinstance(column, Category) else column.mean
        for name, column in others.items()
    }
    for name, value in at.items():
        if name not in others:
            raise DataError(f"at names {name!r}, which is not one of the features off the axes. Leave it out.")
        if isinstance(column := others[name], Category):
            held[name] = level = level_text(value)
            if level not in (*column.levels, *column.aliases):
                raise DataError(f"Column {name!r} has no level {level!r}. Choose from {quoted(column.levels, 12)}.")
        elif isinstance(value, int | float | np.number) and np.isfinite(value):
            held[name] = float(value)
        else:
            raise DataError(f"at holds {name!r} at {value!r}. Give a finite number.")
    told = list(held) if len(held) <= 3 else list(at)
    said = [f"{name} = {held[name]}" if isinstance(held[name], str) else f"{name} = {held[name]:.6g}" for name in told]
    if rest := [value for name, value in held.items() if name not in told]:
        typical = "mean or commonest level" if any(isinstance(value, str) for value in rest) else "mean"
        said.append(f"the {typical} of {counted(len(rest), 'other feature')}")
    note = f"Slice at {', '.join(said)}" if held else ""
    return Plane(model, names, note, names, np.zeros(2), np.eye(2), np.eye(2), held)


def _projection(model: Model, table: Table) -> Plane:
    """The two directions along which the decision varies most, each with unit variance over the rows.

    A place stands for the least-squares estimate of a row that lies there. A linear model of up to three
    classes depends on those two directions alone, so its regions are exact.
    """
    names = list(model.features)
    if table.count > _SAMPLE:
        table = table.take(np.sort(np.random.default_rng(0).choice(table.count, _SAMPLE, replace=False)))
    scores, values = scores_of(model, table), cells(table, names).T
    origin = np.array([column.mean for column in model.schema.columns if not isinstance(column, Category)])
    gaps = np.where(np.isnan(values), 0.0, values - origin)
    scale = np.where(np.ptp(gaps, axis=0) > 0, gaps.std(axis=0), np.inf)
    standard = (gaps - gaps.mean(axis=0)) / scale
    predicted = deciding(model, scores).argmax(axis=0)
    # A quadratic score has heavy tails, so there the predicted classes guide the axes, as in LDA.
    guide = scores if model.score.root is None else (predicted == np.arange(len(scores))[:, None]).astype(float)
    guide = guide - guide.mean(axis=0)
    slopes = np.linalg.lstsq(standard, (guide - guide.mean(axis=1, keepdims=True)).T, rcond=1e-9)[0]
    directions = guided = slopes @ _leading(standard @ slopes, min(2, len(scores) - 1), 0.0)
    if guided.shape[1] < 2:
        along = standard @ guided
        explained = along.T @ standard / len(standard)
        spare = _leading(standard - along @ explained, 2 - guided.shape[1], 1e-6)
        directions = np.hstack([guided, spare - guided @ (explained @ spare)])
    if directions.shape[1] < 2:
        raise DataError("The rows lie on one line, so they have no plane to project on. Name two features for a slice.")
    back = (standard @ directions).T @ gaps / len(gaps)
    axes = [f"Decision axis {j + 1}" for j in range(guided.shape[1])]
    axes += ["Largest remaining variation", "Next largest variation"][: 2 - len(axes)]
    plane = Plane(model, axes, "", names, origin, directions.T / scale, back)
    agreed = np.mean(deciding(model, plane.scores(plane.place(table))).argmax(axis=0) == predicted)
    rows = "all" if agreed == 1 else f"{int(100 * agreed)}% of the"
    rows += " sampled rows" if table.count == _SAMPLE else " rows"
    note = f"Projection of {len(names):,} features: {rows} lie where they are predicted"
    return Plane(model, axes, note, names, origin, plane.forward, back)


def _leading(columns: Floats, most: int, least: float) -> Floats:
    """The weights of the centred columns' first principal components, of unit variance: shape (p, up to most)."""
    _, sizes, turns = np.linalg.svd(columns / np.sqrt(len(columns)), full_matrices=False)
    count = np.count_nonzero(sizes[:most] > max(least, 1e-9 * sizes[0]))
    turns = turns[:count] * np.where(turns[:count, -1:] < 0, -1, 1)
    return turns.T / sizes[:count]  # type: ignore[no-any-return]
