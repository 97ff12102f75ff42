"""The columns of a text file that Polars parses as it reads. The others come as text, and are typed with more care."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from separatrix.tables.reading.request import Reading, Roles
from separatrix.tables.reading.spelling import LEADING_ZERO

DataType = type[pl.DataType]

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NO_SURE_POINT = re.compile(r"-?(?:[0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})")
_NO_CODE = re.compile(r"(?:-[0-9]*|0?)\.[0-9]")  # a negative fraction, or one below 1
_FEW = 0.1  # of the columns: watching so few is quicker than searching the file
_NARROW, _WIDE_BATCH = 200, 1000  # past so many columns, Polars' own batches have too few rows, and get this many
_SPARE = 1.25  # room for rows beyond those expected. What is not filled takes no memory


@dataclass(frozen=True, slots=True)
class Types:
    dtypes: tuple[DataType, ...]
    watched: frozenset[int] = frozenset()  # the places of the columns in which a leading zero stops the parse

    def rows(self, scan: Callable[..., pl.LazyFrame]) -> pl.LazyFrame:
        """A watched column is read as text, and cast."""
        dtypes = self.dtypes
        rows = scan(schema={f"column_{at}": pl.String if at in self.watched else d for at, d in enumerate(dtypes)})
        return rows.with_columns(
            pl.when(~pl.nth(at).str.contains(LEADING_ZERO).fill_null(False))
            .then(pl.nth(at))
            .otherwise(pl.lit("no number"))
            .cast(dtypes[at])
            for at in self.watched
        )


def column_types(
    names: Sequence[str], sample: list[list[str]], reading: Reading, roles: Roles, padded: Callable[[], bool]
) -> Types:
    """Numbers for a column whose first cells can mean nothing else.

    Parsing would drop the leading zeros of a later cell, such as 02134 or 038.9. So columns that may yet be codes
    are watched, unless they are many and `padded` says that the file has no such cell.
    """
    columns = [[row[index] for row in sample if index < len(row) and row[index]] for index in range(len(names))]
    dtypes = tuple(_dtype(name, cells, reading, roles) for name, cells in zip(names, columns, strict=True))
    doubtful = {
        index
        for index, (dtype, cells) in enumerate(zip(dtypes, columns, strict=True))
        if dtype != pl.String and not any(map(_NO_CODE.match, cells))
    }
    return Types(dtypes, frozenset(doubtful if len(doubtful) <= _FEW * len(names) or padded() else ()))


def _dtype(name: str, cells: list[str], reading: Reading, roles: Roles) -> DataType:
    if not cells or roles.spelled(name):
        return pl.String
    if all(map(_INTEGER.fullmatch, cells)):
        return pl.Int64
    if name == roles.target or reading.decimal == "," or all(map(_NO_SURE_POINT.fullmatch, cells)):
        return pl.String
    return pl.Float64 if all(map(_FLOAT.fullmatch, cells)) else pl.String


def has_leading_zeros(blocks: Iterable[bytes], separator: str) -> bool:
    """Whether a cell in these runs of whole lines may start with a zero and another digit, and be no date or time."""
    for block in blocks:
        codes = np.frombuffer(b"\n%b\n" % block, np.uint8)
        before, zero, after, next_but_one = codes[:-3], codes[1:-2], codes[2:-1], codes[3:]
        starts = (before == ord(separator)) | (before <= ord('"'))  # line ends, tabs and spaces come before the quote
        found = starts & (zero == ord("0")) & (after - ord("0") < 10)
        if found.any() and next_but_one[found].tobytes().strip(b"/:-"):
            return True
    return False


def collected(rows: pl.LazyFrame, expected: int) -> pl.DataFrame:
    """The rows, of which about `expected` will come, with each column of doubles in one piece.

    Those are filled as the batches come, since joining Polars' chunks afterwards would hold every number twice.
    """
    schema = rows.collect_schema()
    if not (doubles := [name for name, dtype in schema.items() if dtype == pl.Float64]):
        return rows.collect()
    values, done = np.empty((len(doubles), int(_SPARE * expected))), 0
    others, holed = [rows.clear().drop(doubles).collect()], np.zeros(len(doubles), dtype=bool)
    for batch in rows.collect_batches(chunk_size=None if len(schema) <= _NARROW else _WIDE_BATCH):
        if (end := done + batch.height) > values.shape[1]:
            values, earlier = np.empty((len(doubles), 2 * end)), values
            values[:, :done] = earlier[:, :done]
        numbers = batch[doubles]
        for column, cells in zip(values[:, done:end], numbers.get_columns(), strict=True):
            column[:] = cells.to_numpy()
        holed, done = holed | (np.array(numbers.null_count().row(0)) > 0), end
        others.append(batch.drop(doubles))
    filled = zip(doubles, values[:, :done], holed.tolist(), strict=True)
    columns = [pl.Series(name, cells, nan_to_null=gaps) for name, cells, gaps in filled]
    return pl.DataFrame([*columns, *pl.concat(others)])[schema.names()]
