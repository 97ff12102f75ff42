"""What the reader is told, and what each format hands on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from separatrix.findings import DataError, Finding, whole_number
from separatrix.tables.schema import Category, Number
from separatrix.tables.terms import listed

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DECIMAL_NAMES = {"point": ".", "comma": ","}


@dataclass(frozen=True, slots=True)
class Reading:
    """What the user says of a file, in place of what the reader would find."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None  # a name, or a place counted from 1
    skip_rows: int | None = None  # the rows above the header
    na: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        separator = _SEPARATOR_NAMES.get(str(self.separator).lower(), self.separator)
        decimal = _DECIMAL_NAMES.get(str(self.decimal).lower(), self.decimal)
        if separator is not None and (
            not isinstance(separator, str) or len(separator.encode()) != 1 or separator in '"\r\n'
        ):
            raise DataError(f"--separator must be one plain character, such as ';' or tab, and is {separator!r}.")
        if decimal not in (None, ".", ","):
            raise DataError(f"--decimal must be '.' or ',', and is {decimal!r}.")
        if self.skip_rows is not None:
            whole_number("--skip-rows", self.skip_rows, 0)
        if not isinstance(self.encoding, str | None):
            raise DataError(f"--encoding must be a name, such as cp1252, and is {self.encoding!r}.")
        na = listed(self.na)
        object.__setattr__(self, "separator", separator)
        object.__setattr__(self, "decimal", decimal)
        object.__setattr__(self, "na", tuple(str(marker).strip() for marker in na))


@dataclass(frozen=True, slots=True)
class Settled:
    """What a whole table shows, for the reader of one part of it."""

    days: Mapping[str, str] = field(default_factory=dict)  # the format of each of these columns of dates
    varied: frozenset[str] = frozenset()  # columns with too many different cells to be categories


@dataclass(frozen=True, slots=True)
class Evidence:
    """What the used columns of one part showed, which the table's other parts may contradict."""

    proved: dict[str, str] = field(default_factory=dict)  # a column's decimal mark, from its own cells
    guessed: dict[str, str] = field(default_factory=dict)  # the mark taken for cells like 1.234, with no such proof
    days: dict[str, frozenset[str]] = field(default_factory=dict)  # the formats that suit all of a column's dates
    few: set[str] = field(default_factory=set)  # declared text, left so for having few different cells

    def note_mark(self, values: pl.Series, mark: str) -> None:
        """Whole numbers prove no mark."""
        if values.dtype.is_float() and values.count():
            self.proved[values.name] = mark


@dataclass(frozen=True, slots=True)
class Roles:
    """What is known of the columns before the file is opened."""

    wanted: tuple[str, ...]  # every name that a header should be matched to
    target: str | None
    text: frozenset[str]
    ignored: frozenset[str]
    saved: dict[str, Number | Category] | None  # the model's columns, at prediction
    settled: Settled = field(default_factory=Settled)

    def saved_as(self, name: str) -> Number | Category | None:
        return None if self.saved is None else self.saved.get(name)

    def unused(self, name: str) -> bool:
        """Whether nothing will be computed from this column, so that its cells can do no harm."""
        if name == self.target or self.saved_as(name) is not None:
            return False
        return name in self.ignored or (self.saved is not None and name not in self.wanted)

    def spelled(self, name: str) -> bool:
        """Whether it matters how the column's numbers are written."""
        return name in self.text or isinstance(self.saved_as(name), Category)


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """The cells below a header. A column of text has yet to be typed; any other holds what the file meant."""

    header: list[str]  # as the file spells it, with "" for no name
    columns: list[pl.Series]
    findings: tuple[Finding, ...] = ()
    above: int | None = None  # the rows down to the header; None for a format with types and no layout
    separator: str | None = None


def place(row: int, above: int | None) -> str:
    """Where a row is, from its index below the header."""
    return f"row {row + 1:,}" + ("" if above is None else f" (row {row + 1 + above:,} in a spreadsheet)")
