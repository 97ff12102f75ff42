"""SQL's small parts as SQLGlot trees, and all that differs between database engines."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

from sqlglot import exp

Sql: TypeAlias = Any  # a node of a SQLGlot tree

_RUN = 32  # operands in a chain or arguments of a call; more are nested, since every engine limits depth
_NUMERAL = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"


def integer(value: int) -> Sql:
    digits = exp.Literal(this=str(abs(value)), is_string=False)
    return exp.Neg(this=digits) if value < 0 else digits


def double(value: float) -> Sql:
    """A literal with every digit, and an exponent, without which DuckDB and MySQL read a fixed-point decimal."""
    spelled = repr(abs(float(value)))
    digits = exp.Literal(this=spelled if "e" in spelled else f"{spelled}e0", is_string=False)
    return exp.Neg(this=digits) if value < 0 else digits


def call(name: str, *arguments: Sql) -> Sql:
    return exp.Anonymous(this=name, expressions=list(arguments))


def binary(operator: type[Any], left: Sql, right: Sql) -> Sql:
    """An operation, with brackets round each operand that is itself one, unless it compares them."""
    if issubclass(operator, exp.Predicate):
        return operator(this=left, expression=right)
    this, other = (exp.Paren(this=side) if isinstance(side, exp.Binary) else side for side in (left, right))
    return operator(this=this, expression=other)


def times(left: Sql, right: Sql) -> Sql:
    return binary(exp.Mul, left, right)


def minus(left: Sql, right: Sql) -> Sql:
    return binary(exp.Sub, left, right)


def total(parts: Sequence[Sql]) -> Sql:
    return _chain(exp.Add, parts) if parts else double(0)


def any_of(conditions: Sequence[Sql]) -> Sql:
    return _chain(exp.Or, conditions)


def is_null(value: Sql) -> Sql:
    return binary(exp.Is, value, exp.Null())


def among(value: Sql, choices: Iterable[Sql]) -> Sql:
    return exp.In(this=value, expressions=list(choices))


def case(branches: Iterable[tuple[Sql, Sql]], default: Sql = None, of: Sql = None) -> Sql:
    """CASE [of] WHEN ... THEN ... ELSE default END."""
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    if not ifs:
        return exp.Null() if default is None else default
    return exp.Case(this=of, ifs=ifs, default=default)


def _chain(operator: type[Any], parts: Sequence[Sql]) -> Sql:
    def join(run: Sequence[Sql]) -> Sql:
        operands = [exp.Paren(this=part) if isinstance(part, operator | exp.Sub) else part for part in run]
        return reduce(lambda left, right: operator(this=left, expression=right), operands)

    return _nested(join, parts)


def _nested(join: Callable[[Sequence[Sql]], Sql], parts: Sequence[Sql]) -> Sql:
    while len(parts) > 1:
        runs = [parts[start : start + _RUN] for start in range(0, len(parts), _RUN)]
        parts = [join(run) if len(run) > 1 else run[0] for run in runs]
    return parts[0]


def _cast(value: Sql, name: str) -> Sql:
    """A cast to the engine's own name for a type."""
    return exp.Cast(this=value, to=exp.var(name))


@dataclass(frozen=True)
class Engine:
    """One database's way of reading a cell whatever its type, of comparing text exactly, and its limits."""

    dialect: str
    title: str
    double_type: str
    text_type: str
    most_columns: int | None  # of one SELECT
    raises_on_underflow: bool = False

    def as_double(self, value: Sql) -> Sql:
        return _cast(value, self.double_type)

    def as_text(self, value: Sql) -> Sql:
        return _cast(value, self.text_type)

    def plain_text(self, cell: Sql) -> Sql:
        return call("LOWER", call("TRIM", self.as_text(cell)))

    def is_number(self, cell: Sql) -> Sql:
        """Whether a cell is a number other than NaN, or text that spells one."""
        return exp.RegexpLike(this=call("TRIM", self.as_text(cell)), expression=exp.Literal.string(_NUMERAL))

    def level_number(self, cell: Sql) -> Sql:
        """A category's cell as a double, where `is_number` holds."""
        return self.as_double(cell)

    def is_float(self, cell: Sql) -> Sql:
        """Whether a cell has a type whose whole numbers print as 2.0. None where the engine has no such type."""
        return None

    def exact(self, cell: Sql) -> Sql:
        """A cell's text, such that it equals only the same characters."""
        raise NotImplementedError

    def key(self, text: str) -> Sql:
        """A literal to compare with `exact`."""
        return exp.Literal.string(text)

    def text(self, text: str) -> Sql:
        """A literal to put in the result."""
        return exp.Literal.string(text)

    def greatest(self, values: Sequence[Sql]) -> Sql:
        return _nested(lambda run: call("GREATEST", *run), values)

    def least(self, first: Sql, second: Sql) -> Sql:
        return call("LEAST", first, second)

    def times_one_of_many(self, weight: float, term: Sql) -> Sql:
        """A product in a query that holds many thousands of constants."""
        return times(double(weight), term)

    def fence(self, select: Sql) -> Sql:
        """Stop the planner from pasting this step's expressions into each later use, which multiplies the work."""
        return select

    def known_as(self, name: str) -> bytes:
        """Names that give the same value here are one column to the engine."""
        return name.encode().lower()


class _SQLite(Engine):
    def is_number(self, cell: Sql) -> Sql:
        """A cast makes 0 of any text, but a comparison converts only text that is wholly a number."""
        return exp.EQ(this=_cast(cell, "NUMERIC"), expression=cell)

    def is_float(self, cell: Sql) -> Sql:
        return among(call("TYPEOF", cell), [self.text("real")])

    def exact(self, cell: Sql) -> Sql:
        return exp.Collate(this=self.as_text(cell), expression=exp.var("BINARY"))

    def greatest(self, values: Sequence[Sql]) -> Sql:
        return _nested(lambda run: call("MAX", *run), values)

    def least(self, first: Sql, second: Sql) -> Sql:
        return call("MIN", first, second)

    def times_one_of_many(self, weight: float, term: Sql) -> Sql:
        """SQLite compares each constant with all before it while it compiles, but not one inside a COALESCE."""
        return times(call("COALESCE", double(weight), term), term)

    def fence(self, select: Sql) -> Sql:
        return select.limit(integer(-1), copy=False).offset(integer(0), copy=False)


class _DuckDB(Engine):
    def as_double(self, value: Sql) -> Sql:
        return exp.TryCast(this=value, to=exp.DataType.build(self.double_type))

    def is_number(self, cell: Sql) -> Sql:
        return exp.Not(this=call("ISNAN", self.as_double(cell)))

    def is_float(self, cell: Sql) -> Sql:
        return among(call("TYPEOF", cell), map(self.text, ("DOUBLE", "FLOAT")))

    def exact(self, cell: Sql) -> Sql:
        return exp.Collate(this=self.as_text(cell), expression=exp.to_identifier("binary", quoted=True))


class _Postgres(Engine):
    def as_text(self, value: Sql) -> Sql:
        return exp.Collate(this=_cast(value, self.text_type), expression=exp.to_identifier("C", quoted=True))

    def level_number(self, cell: Sql) -> Sql:
        """Booleans and enums have no cast to a double, even in a branch that is not taken."""
        return self.as_double(_cast(cell, self.text_type))

    def exact(self, cell: Sql) -> Sql:
        return self.as_text(cell)

    def fence(self, select: Sql) -> Sql:
        return select.offset(integer(0), copy=False)

    def known_as(self, name: str) -> bytes:
        return name.encode()[:63]


class _MySQL(Engine):
    """Text that is not plain ASCII goes as hexadecimal, which no SQL mode or connection's character set can bend."""

    def as_text(self, value: Sql) -> Sql:
        return _cast(value, f"{self.text_type} CHARACTER SET utf8mb4")

    def is_number(self, cell: Sql) -> Sql:
        """MariaDB has no REGEXP_LIKE."""
        return binary(exp.GT, call("REGEXP_INSTR", call("TRIM", self.as_text(cell)), self.key(_NUMERAL)), integer(0))

    def level_number(self, cell: Sql) -> Sql:
        """An ENUM would otherwise give its index."""
        return self.as_double(self.as_text(cell))

    def exact(self, cell: Sql) -> Sql:
        return _cast(self.as_text(cell), "BINARY")

    def key(self, text: str) -> Sql:
        plain = text.isascii() and text.isprintable() and "\\" not in text
        return exp.Literal.string(text) if plain else exp.HexString(this=text.encode().hex())

    def text(self, text: str) -> Sql:
        return self.as_text(self.key(text))

    def fence(self, select: Sql) -> Sql:
        return select.limit(integer(2**63 - 1), copy=False)

    def known_as(self, name: str) -> bytes:
        return name.lower().encode()


ENGINES = {
    engine.dialect: engine
    for engine in (
        _SQLite("sqlite", "SQLite", "REAL", "TEXT", 2000),
        _DuckDB("duckdb", "DuckDB", "DOUBLE", "VARCHAR", None),
        _Postgres("postgres", "PostgreSQL", "DOUBLE PRECISION", "TEXT", 1664, raises_on_underflow=True),
        _MySQL("mysql", "MySQL", "DOUBLE", "CHAR", 2500),
    )
}
