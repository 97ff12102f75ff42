"""Which columns are features, and which are set aside."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.findings import DataError, Finding, quoted
from separatrix.study.options import Options
from separatrix.tables.columns import Levels, Numbers
from separatrix.tables.table import Table

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_ID_WORDS = {"id", "uuid", "guid", "identifier"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "key", "code", "index", "row", "rownames", "mrn", "unnamed"}
_LEAST_ROWS = 20  # fewer distinct values than this say nothing of a column's purpose


@dataclass(frozen=True, slots=True)
class Columns:
    features: tuple[str, ...]
    identifiers: tuple[str, ...]
    findings: tuple[Finding, ...]


def choose_columns(table: Table, options: Options) -> Columns:
    """A column that the user names as a feature, as categorical or as allowed is never set aside."""
    roles = {"target": options.target, "weight": options.weights, "group": options.groups}
    taken: dict[str, str] = {}
    for role, name in roles.items():
        if name is not None and taken.setdefault(table.require(name, f"{role} column"), role) != role:
            raise DataError(f"Column {name!r} cannot be both the {taken[name]} and the {role} column.")
    for name in (*options.feature, *options.ignore, *options.categorical, *options.allow):
        table.require(name)
    for name in options.feature:
        if name in taken:
            raise DataError(f"Column {name!r} is the {taken[name]} column, so it cannot be a feature too.")
    offered = [name for name in dict.fromkeys(options.feature or table.names) if name not in (*taken, *options.ignore)]
    doubted = [name for name in offered if name not in (*options.feature, *options.categorical, *options.allow)]
    dates = tuple(name for name in doubted if isinstance(column := table.column(name), Levels) and column.holds_dates())
    identifiers = tuple(name for name in doubted if name not in dates and _is_identifier(table, name))
    findings = [
        *_set_aside("identifier", identifiers, "it names rows and does not describe them", "--allow it"),
        *_set_aside("date_column", dates, "it holds dates", "turn it into a number, such as days since a start"),
    ]
    features = tuple(name for name in offered if name not in (*identifiers, *dates))
    if not features:
        raise DataError(" ".join(["No column is left to predict from.", *map(str, findings)]), findings)
    return Columns(features, identifiers, tuple(findings))


def _set_aside(kind: str, names: Sequence[str], reason: str, cure: str) -> list[Finding]:
    return [Finding(kind, f"Set aside {quoted([name])}, as {reason}. To use it, {cure}.", (name,)) for name in names]


def _is_identifier(table: Table, name: str) -> bool:
    """Text that mostly differs from row to row; or whole numbers that count the rows, or are named like an id."""
    words = [word.lower() for word in _WORDS.findall(name)] or ["index"]
    named = bool({words[0], words[-1]} & _ID_WORDS)
    column = table.column(name)
    if isinstance(column, Numbers):
        head = column.values[:_LEAST_ROWS]
        if (head[np.isfinite(head)] % 1).any():
            return False
        return _is_serial(column.values[~column.missing()], named, bool({words[0], words[-1]} & _NUMBER_WORDS))
    present = column.codes[column.codes >= 0]
    distinct = np.count_nonzero(np.bincount(present))
    return bool(
        distinct > (0.5 if distinct >= _LEAST_ROWS or named else np.inf) * len(present)
        or (named and distinct >= _LEAST_ROWS)
    )


def _is_serial(values: NDArray[Any], named: bool, numbered: bool) -> bool:
    if not (named or numbered) and len(np.unique(values[:1000])) < min(len(values), 1000):
        return False
    if len(values) == 0 or (values != values.round()).any():
        return False
    distinct = len(np.unique(values))
    if named:
        return distinct >= _LEAST_ROWS or distinct == len(values)
    dense_run = float(values.max()) - float(values.min()) < 1.2 * len(values)
    return distinct == len(values) >= _LEAST_ROWS and (numbered or dense_run)
