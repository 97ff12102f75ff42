"""A model as one SELECT, in steps that each read the one before: cells, terms, scores, probabilities, reasons."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from separatrix.export.common import exportable
from separatrix.export.engines import (
    ENGINES,
    Engine,
    Sql,
    binary,
    call,
    case,
    double,
    integer,
    minus,
    times,
    total,
)
from separatrix.export.sql_reasons import contributions, next_reason
from separatrix.export.sql_terms import SqlTerms, Step
from separatrix.findings import DataError, quoted, suggestion
from separatrix.model.model import Model
from separatrix.model.reasons import reason_count, reason_headings
from separatrix.tables.terms import listed

MOST_REASONS = 20  # each takes two steps, and MySQL nests no more than 63
_LEAST_EXPONENT = -700.0  # exp() of much less underflows, which is an error in PostgreSQL


def to_sql(model: Any, dialect: str, table: str = "data", keep: Sequence[str] | str = (), reasons: int = 0) -> str:
    """One SELECT over `table` that gives the kept columns, `predicted`, each `p_<class>`, and any reasons.

    `model` is a model, a fitted estimator or a study. `dialect` is "sqlite", "duckdb", "postgres" or "mysql".
    A dot in `table` separates a schema's name from the table's. A row that cannot be scored gives NULLs.
    """
    model = exportable(model)
    if not isinstance(dialect, str) or dialect not in ENGINES:
        raise DataError(f"There is no SQL dialect {dialect!r}. {suggestion(str(dialect), list(ENGINES))}")
    engine, count = ENGINES[dialect], _checked_reasons(model, reasons)
    if not all(isinstance(name, str) for name in (table, *listed(keep))):
        raise DataError(f"table is {table!r} and keep is {keep!r}. Give their names as text.")
    kept = list(dict.fromkeys(listed(keep)))
    results = _results(model, engine, count)
    _check_names(model, engine, kept, list(results))

    terms, query = SqlTerms(model, engine), _Query(engine, table)
    keys = {f"k{i}": _source(name) for i, name in enumerate(kept)}
    query.add("cells", keys | terms.cells([_source(name) for name in model.features]), carry=[])
    query.add("filled", terms.filled(), carry=list(keys))
    query.add("splines", terms.curves())
    query.add("scores", _scores(terms), carry=None if count else list(keys))
    query.add("highest", {"top": engine.greatest(_each_class(model, "s"))})
    moves = contributions(terms, _each_class(model, "s")) if count else {}
    query.add("weights", _weights(model) | moves, carry=list(keys))
    if model.probabilistic:
        query.add("total", {"total": total(_each_class(model, "e"))})
    for rank in range(count):
        largest, place = next_reason(engine, len(model.features), rank)
        query.add(f"largest_{rank + 1}", largest)
        query.add(f"reason_{rank + 1}", place)
    return query.finish(dict(zip(kept, map(exp.column, keys), strict=True)) | results)


class _Query:
    """A chain of common table expressions."""

    def __init__(self, engine: Engine, table: str) -> None:
        parts = table.split(".")
        if len(parts) > 3 or not all(parts):
            raise DataError(f"Cannot use {table!r} as a table's name. Give NAME, SCHEMA.NAME or CATALOG.SCHEMA.NAME.")
        self._engine, self._width = engine, 0
        self._steps: Step = {}
        self._prefix = "sx__" if parts[-1].lower().startswith("step_") else "step_"
        names = [exp.to_identifier(part, quoted=True) for part in reversed(parts)]
        self._last: Sql = exp.Table(**dict(zip(("this", "db", "catalog"), names, strict=False)))
        self._last.set("alias", exp.TableAlias(this=exp.to_identifier("source")))

    def add(self, name: str, step: Step, carry: list[str] | None = None) -> None:
        """Add a step that computes some columns, and passes on those in `carry`, or all."""
        if not step:
            return
        self._width = len(step) + (self._width if carry is None else len(carry))
        if self._engine.most_columns is not None and self._width > self._engine.most_columns:
            raise DataError(
                f"The query needs {self._width:,} columns at once, and {self._engine.title} allows "
                f"{self._engine.most_columns:,}. Fit fewer columns, or export to DuckDB or ONNX."
            )
        select = self._select([exp.Star()] if carry is None else [exp.column(name) for name in carry], step, False)
        self._steps[self._prefix + name] = self._engine.fence(select)
        self._last = exp.table_(self._prefix + name)

    def finish(self, results: Step) -> str:
        select = self._select([], results, True)
        for name, step in self._steps.items():
            select.with_(name, as_=step, copy=False)
        return str(select.sql(dialect=self._engine.dialect, pretty=True, max_text_width=160, copy=False))

    def _select(self, carried: list[Sql], step: Step, quote: bool) -> Sql:
        named = [exp.Alias(this=value, alias=exp.to_identifier(name, quoted=quote)) for name, value in step.items()]
        return exp.Select(expressions=[*carried, *named]).from_(self._last, copy=False)


def _source(name: str) -> Sql:
    """Without its table's name, SQLite would read a column that does not exist as a string."""
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier("source"))


def _each_class(model: Model, prefix: str) -> list[Sql]:
    return [exp.column(f"{prefix}{k}") for k in range(len(model.classes))]


def _scores(terms: SqlTerms) -> Step:
    """`s<k>` = b + w'x - |A (x - m)|^2 / 2."""
    score, step = terms.model.score, {}
    for k, (intercept, coef) in enumerate(zip(score.intercept, score.coef, strict=True)):
        parts = [exp.column("valid"), double(intercept), *terms.weighted(coef)]
        if score.root is not None and score.centre is not None:
            parts.append(times(double(-0.5), total(terms.squares(score.root[k], score.centre[k]))))
        step[f"s{k}"] = total(parts)
    return step


def _weights(model: Model) -> Step:
    """`best`, the first class with the highest score, and `e<k>`: exp(score - top), or for least squares the score."""
    top, scores = exp.column("top"), _each_class(model, "s")
    step = {"best": case([(score, integer(k)) for k, score in enumerate(scores)], of=top)}
    for k, score in enumerate(scores):
        gap = minus(score, top)
        vanishes = binary(exp.LT, gap, double(_LEAST_EXPONENT))
        step[f"e{k}"] = case([(vanishes, double(0))], call("EXP", gap)) if model.probabilistic else score
    return step


def _results(model: Model, engine: Engine, reasons: int) -> Step:
    labels, values = _labels(model, engine), _each_class(model, "e")
    if model.probabilistic:
        values = [exp.Div(this=value, expression=exp.column("total"), typed=True) for value in values]
    if model.threshold is not None and model.positive is not None:
        event, cut = values[model.positive], double(model.threshold)
        sides = [(exp.GTE, model.positive), (exp.LT, 1 - model.positive)]
        predicted = case([(binary(side, event, cut), labels[k]) for side, k in sides])
    else:
        predicted = case([(integer(k), label) for k, label in enumerate(labels)], of=exp.column("best"))
    step = {"predicted": predicted} | dict(zip(model.class_headings, values, strict=True))
    for rank, heading in enumerate(reason_headings(reasons)):
        names = [(integer(j), engine.text(name)) for j, name in enumerate(model.features)]
        step[heading] = case(names, of=exp.column(f"r{rank}"))
    return step


def _labels(model: Model, engine: Engine) -> list[Sql]:
    """Booleans and numbers keep their type, and any other label is text."""
    kind, values = model.classes.dtype.kind, model.classes.tolist()
    if kind == "b":
        return [exp.Boolean(this=value) for value in values]
    if kind in "iu":
        return [integer(value) for value in values]
    if kind == "f" and all(map(math.isfinite, values)):
        return [engine.as_double(double(value)) for value in values]
    return [engine.text(name) for name in model.class_names]


def _checked_reasons(model: Model, reasons: int) -> int:
    count = reason_count(model, reasons, least=0)
    if count > MOST_REASONS:
        raise DataError(f"SQL gives at most {MOST_REASONS} reasons. Ask for fewer, or use `separatrix predict`.")
    return count


def _check_names(model: Model, engine: Engine, kept: list[str], results: list[str]) -> None:
    if any(not name or "\0" in name for name in (*kept, *model.features, *results)):
        raise DataError("SQL cannot name a column that has no name, or one with a NUL character. Rename it.")
    taken = set(map(engine.known_as, results))
    if clashing := [name for name in kept if engine.known_as(name) in taken]:
        raise DataError(f"Cannot keep {quoted(clashing)}: the predictions have a column of that name. Rename it.")
    alike = defaultdict(list)
    for name in model.features:
        alike[engine.known_as(name)].append(name)
    if len(twins := max(alike.values(), key=len)) > 1:
        raise DataError(f"{engine.title} takes {quoted(twins)} for the same column. Rename one, and fit again.")
