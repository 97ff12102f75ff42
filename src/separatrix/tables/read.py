"""The one reader of tables' files. docs/files.md says what it does with files as people save them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from separatrix.blocks.block import Ints
from separatrix.files import PathLike
from separatrix.findings import Finding
from separatrix.tables.frames import as_table
from separatrix.tables.reading.cells import typed_frame
from separatrix.tables.reading.formats import read_grid
from separatrix.tables.reading.header import named_frame
from separatrix.tables.reading.levels import respelled_frame
from separatrix.tables.reading.request import Evidence, Reading, Roles, Settled, place
from separatrix.tables.reading.rows import data_rows
from separatrix.tables.schema import Schema
from separatrix.tables.table import Table

__all__ = ["Loaded", "Reading", "read_table"]


@dataclass(frozen=True, slots=True, eq=False)
class Loaded:
    frame: pl.DataFrame
    findings: tuple[Finding, ...]
    table: Table  # the frame's rows, numbered as they stand below the file's header
    spelled: pl.DataFrame  # the same rows before typing: the columns of `text` are as the file has them
    evidence: Evidence
    ambiguous_dates: tuple[str, ...] = ()  # left as text: no order of day and month, or more than one, suits them all


def read_table(
    source: PathLike | pl.DataFrame,
    reading: Reading = Reading(),  # noqa: B008
    *,
    target: str | None = None,
    text: Collection[str] = (),
    schema: Schema | None = None,
    wanted: Collection[str] = (),
    ignored: Collection[str] = (),
    settled: Settled = Settled(),  # noqa: B008
) -> Loaded:
    """Read a table from a path, or from standard input for "-". A frame stands for rows of a Parquet file.

    The `target`'s labels keep their spelling. The columns of `text` hold codes, which become numbers only if all are
    plainly numbers and no two spellings merge. A `schema` decides the types of its columns, and columns that nothing
    names are then left as they are. The cells of `ignored` raise no error. A header that differs from one of these
    names, or from one in `wanted`, only in case, spaces or accent form takes that name. For a part of a
    table, `settled` is what the whole shows.
    """
    saved = None if schema is None else {column.name: column for column in schema.columns}
    names = dict.fromkeys([*([] if target is None else [target]), *(saved or ()), *wanted, *text, *ignored])
    roles = Roles(tuple(names), target, frozenset(text), frozenset(ignored), saved, settled)
    grid = read_grid(source, reading, roles)
    frame, on_names = named_frame(grid, roles)
    kept, on_rows = data_rows(frame, grid, roles)

    def where(row: int) -> str:
        return place(row if kept is None else int(kept[row]), grid.above)

    spelled = frame if kept is None else frame[kept]
    frame, on_cells, ambiguous, evidence = typed_frame(spelled, grid, reading, roles, where)
    frame, on_levels = respelled_frame(frame, roles)
    findings = (*grid.findings, *on_names, *on_rows, *on_cells, *on_levels)
    return Loaded(frame, findings, _numbered(frame, kept), spelled, evidence, ambiguous)


def _numbered(frame: pl.DataFrame, kept: Ints | None) -> Table:
    """A table whose rows keep their numbers: it is taken from a frame in which a neighbour fills each gap."""
    if kept is None or len(kept) == 0 or kept[-1] == len(kept) - 1:
        return as_table(frame)
    return as_table(frame[kept.searchsorted(np.arange(kept[-1] + 1))]).take(kept)
