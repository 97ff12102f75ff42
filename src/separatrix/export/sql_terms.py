"""The schema in SQL: from a table's cells to weighted sums of the model's terms.

Column j becomes `x<j>`: a double, or a category's place among its levels. A category never becomes indicator
columns, so the number of its levels does not count against an engine's limit on columns.
"""

import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlglot import exp

from separatrix.blocks.block import Floats, Ints
from separatrix.export.common import missing_code, number_codes, unseen_code
from separatrix.export.engines import (
    Engine,
    Sql,
    among,
    any_of,
    binary,
    call,
    case,
    double,
    integer,
    is_null,
    minus,
    times,
    total,
)
from separatrix.model.model import Model
from separatrix.tables.schema import Category, Number
from separatrix.tables.splines import Curves

Step = dict[str, Sql]  # the columns that one SELECT computes, by name

UNUSABLE = sys.float_info.max  # stands for a cell that is neither a number nor missing
_MANY_WEIGHTS = 10_000
_NO_NUMBER = ("", "na", "n/a", "nan", "null")


def read_number(engine: Engine, cell: Sql) -> Sql:
    """A cell of any type as a double, which is NULL where it is missing."""
    truths = [(engine.key("true"), double(1)), (engine.key("false"), double(0))]
    other = case(truths, double(UNUSABLE), of=engine.plain_text(cell))
    return case([(engine.is_number(cell), engine.as_double(cell)), (_is_blank(engine, cell), exp.Null())], other)


def read_level(engine: Engine, cell: Sql, column: Category) -> Sql:
    """A cell's place among the levels: by its exact text, or else by the number or boolean that it spells.

    The result is NULL for a missing cell, which is NULL, empty text that is not a level, or NaN.
    """
    unseen = integer(unseen_code(column))
    numbers = [(double(number), integer(code)) for number, code in number_codes(column).items()]
    by_number = case(numbers, unseen, of=engine.level_number(cell))
    texts = {text: integer(code) for text, code in column.codes().items()}
    if column.cells == "text":
        texts.setdefault("", exp.Null())
        branches: list[tuple[Sql, Sql]] = [(is_null(cell), exp.Null())]
        if (is_float := engine.is_float(cell)) is not None and numbers:
            branches.append((is_float, case([(engine.is_number(cell), by_number)])))
    else:
        branches = [(engine.is_number(cell), by_number), (_is_blank(engine, cell), exp.Null())]
    if column.cells == "boolean":
        for word, bit in (("true", "\1"), ("false", "\0")):
            branches.append((binary(exp.EQ, engine.plain_text(cell), engine.key(word)), texts.get(word, unseen)))
            if engine.dialect == "mysql":  # BIT(1)
                texts[bit] = texts.get(word, unseen)
    otherwise = case(branches, unseen)
    return case([(engine.key(text), code) for text, code in texts.items()], otherwise, of=engine.exact(cell))


def _is_blank(engine: Engine, cell: Sql) -> Sql:
    """Whether a cell that should hold a number or a boolean is missing."""
    return among(call("COALESCE", engine.plain_text(cell), engine.key("")), map(engine.key, _NO_NUMBER))


@dataclass(frozen=True, eq=False)
class SqlTerms:
    """A model's terms, as expressions over the columns of its steps."""

    model: Model
    engine: Engine

    def cells(self, sources: list[Sql]) -> Step:
        """`c<j>`: each source column read as a double or a level's place, and NULL where it is missing."""
        engine = self.engine
        return {
            f"c{j}": read_number(engine, cell) if isinstance(column, Number) else read_level(engine, cell, column)
            for j, (column, cell) in enumerate(zip(self.model.schema.columns, sources, strict=True))
        }

    def filled(self) -> Step:
        """`x<j>` with missing cells filled, the indicators `m<j>`, and `valid`: 0, or NULL if a cell is unusable.

        Adding `valid` to a score makes the results NULL in a row that `predict` would refuse.
        """
        step: Step = {}
        faults = []
        schema = self.model.schema
        for j, column in enumerate(schema.columns):
            cell = exp.column(f"c{j}")
            if schema.missing == "raise":
                faults.append(is_null(cell))
            if isinstance(column, Category):
                step[f"x{j}"] = call("COALESCE", cell, integer(missing_code(column)))
                continue
            smallest, largest = self._range(j)
            faults.append(ignored := binary(exp.GTE, call("ABS", cell), double(largest)))
            if self.engine.raises_on_underflow:
                ignored = any_of([ignored, binary(exp.LT, call("ABS", cell), double(smallest))])
            step[f"x{j}"] = case([(is_null(cell), double(column.mean)), (ignored, double(0))], cell)
            if column.indicator:
                step[f"m{j}"] = self.engine.as_double(case([(is_null(cell), integer(1))], integer(0)))
        return step | {
            "valid": self.engine.as_double(case([(any_of(faults), exp.Null())] if faults else [], double(0)))
        }

    def curves(self) -> Step:
        """`x<j>_<i>`: the splines' non-linear terms, by the formula of `Curves`."""
        step: Step = {}
        for j, column in enumerate(self.model.schema.columns):
            if isinstance(column, Number) and column.knots:
                for i in range(len(column.knots) - 2):
                    step[f"x{j}_{i + 1}"] = self._curve(exp.column(f"x{j}"), i, column.knots)
        return step

    def weighted(self, weights: Floats) -> list[Sql]:
        """The parts of the sum of w_j x_j over all terms, for weights of shape (p,)."""
        schema = self.model.schema
        used = np.unique(self._owners[weights != 0]).tolist()
        count = len(schema.columns)
        return [
            part
            for at in used
            for part in (self.own(at, weights[schema.places[at]]) if at < count else self.product(at - count, weights))
        ]

    def own(self, j: int, weights: Floats) -> list[Sql]:
        """The parts of a weighted sum of column j's first terms."""
        column = self.model.schema.columns[j]
        if isinstance(column, Category):
            return self._lookup(j, [0.0, *weights, float(weights @ column.shares[1:])])
        pairs = [(w, term) for w, term in zip(weights.tolist(), self._number_terms[j], strict=False) if w]
        score = self.model.score
        if (score.coef if score.root is None else score.root).size > _MANY_WEIGHTS:
            return [self.engine.times_one_of_many(w, term) for w, term in pairs]
        return [times(double(w), term) for w, term in pairs]

    def product(self, at: int, weights: Floats) -> list[Sql]:
        """The parts of a weighted sum of one interaction's terms, for weights of shape (p,)."""
        schema = self.model.schema
        first, second = map(schema.names.index, schema.interactions[at])
        shape = [len(schema.columns[j].factors()) for j in (first, second)]
        grid = weights[schema.product_places[at]].reshape(shape)
        if not grid.any():
            return []
        if isinstance(schema.columns[second], Category):
            first, second, grid = second, first, grid.T
        if isinstance(column := schema.columns[first], Category):
            rows = enumerate([*grid, column.shares[1:] @ grid], 1)
            branches = [(integer(code), total(self.own(second, row))) for code, row in rows if row.any()]
            return [self.engine.as_double(case(branches, double(0), of=exp.column(f"x{first}")))]
        pairs = zip(self._number_terms[first], grid, strict=False)
        return [times(factor, total(self.own(second, row))) for factor, row in pairs if row.any()]

    def squares(self, root: Floats, centre: Floats) -> list[Sql]:
        """The parts of |A (x - m)|^2, for A of shape (r, p), or (p,) when it is diagonal."""
        if root.ndim == 2:
            return [_square(total([*self.weighted(row), double(-(row @ centre))])) for row in root if row.any()]
        parts, left = [], root != 0
        for j, (column, place) in enumerate(zip(self.model.schema.columns, self.model.schema.places, strict=True)):
            if isinstance(column, Category):
                precision, mean = np.square(root[place]), centre[place]
                own = precision * np.square(mean)
                # The other terms' sum, without subtracting a term that may dwarf it.
                others = np.cumsum([0, *own])[:-1] + np.cumsum([0, *own[::-1]])[-2::-1][: len(own)]
                unseen = float(precision @ np.square(column.shares[1:] - mean))
                parts += self._lookup(j, [own.sum(), *(others + precision * np.square(1 - mean)), unseen])
                left[place] = False
        for at in np.flatnonzero(left).tolist():
            term = total(self.weighted(np.eye(1, len(root), at)[0]))
            parts.append(_square(times(double(root[at]), minus(term, double(centre[at])))))
        return parts

    def _lookup(self, j: int, values: list[float]) -> list[Sql]:
        branches = [(integer(code), double(value)) for code, value in enumerate(values) if value]
        return [self.engine.as_double(case(branches, double(0), of=exp.column(f"x{j}")))] if branches else []

    def _curve(self, x: Sql, i: int, knots: tuple[float, ...]) -> Sql:
        *_, before, last = knots
        span, inside = last - knots[0], self.engine.least(x, double(last))

        def past(value: Sql, start: float) -> Sql:
            return self.engine.greatest([minus(value, double(start)), double(0)])

        def cube(start: float) -> Sql:
            return call("POWER", times(past(inside, start), double(1 / span)), integer(3))

        *_, counter, slope = Curves([knots]).mixture[0, i].tolist()
        bend = minus(cube(knots[i]), times(cube(before), double(-counter)))
        return total([times(double(span), bend), times(past(x, last), double(slope))])

    def _range(self, j: int) -> tuple[float, float]:
        """The sizes of a cell below which it cannot move a score, and from which a score could overflow."""
        schema, reach = self.model.schema, self._reach
        products = [len(schema.columns) + at for at, pair in enumerate(schema.interactions) if schema.names[j] in pair]
        pull = max(float(reach[[j, *products]].sum()), 1e-100)
        room = (1e305 if self.model.score.root is None else 1e150) / len(schema.terms) / max(pull, 1.0)
        return 1e-40 / pull, room**0.5 if products else room

    @cached_property
    def _reach(self) -> Floats:
        """The summed size of the weights on each column, and then on each interaction."""
        score, schema = self.model.score, self.model.schema
        sizes = np.abs(score.coef).sum(axis=0)
        if score.root is not None:
            sizes += np.abs(score.root).sum(axis=tuple(range(score.root.ndim - 1)))
        return np.bincount(self._owners, sizes, len(schema.columns) + len(schema.interactions)).astype(np.float64)

    @cached_property
    def _owners(self) -> Ints:
        """The place of each term's column, or of its interaction after the columns."""
        places = self.model.schema.places + self.model.schema.product_places
        return np.repeat(np.arange(len(places)), [len(place) for place in places])

    @cached_property
    def _number_terms(self) -> dict[int, list[Sql]]:
        return {
            j: [exp.column(name) for name in (f"x{j}", *(f"x{j}_{i}" for i in range(1, len(c.factors()))), f"m{j}")]
            for j, c in enumerate(self.model.schema.columns)
            if isinstance(c, Number)
        }


def _square(value: Sql) -> Sql:
    return call("POWER", value, integer(2))
