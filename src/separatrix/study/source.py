"""The table that a study is about, from a path or a frame."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from separatrix.findings import Finding
from separatrix.study.options import Options
from separatrix.tables.frames import as_table
from separatrix.tables.schema import Schema
from separatrix.tables.table import Table

if TYPE_CHECKING:
    from separatrix.tables.read import Reading


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    table: Table
    findings: tuple[Finding, ...] = ()
    ambiguous_dates: tuple[str, ...] = ()  # text columns in which day and month could stand either way round


def load_source(data: Any, options: Options, schema: Schema | None = None) -> Source:
    """Given a model's schema, its columns are read as it says."""
    if not isinstance(data, str | os.PathLike):
        return Source(as_table(data))
    from separatrix.sources.listing import is_many
    from separatrix.sources.streaming import read_together
    from separatrix.tables.read import read_table

    if is_many(data):
        frame, findings = read_together(Path(data), reading_of(options), schema=schema, **reader_keywords(options))
        return Source(as_table(frame), tuple(findings))
    loaded = read_table(data, reading_of(options), schema=schema, **reader_keywords(options))
    return Source(loaded.table, loaded.findings, loaded.ambiguous_dates)


def whole_source(data: Any, options: Options) -> Source | None:
    """The table to fit, or None for a file that is too large to read whole or that a cluster will read."""
    if options.scheduler is not None:
        return None
    if isinstance(data, str | os.PathLike):
        from separatrix.sources.streaming import is_large

        if is_large(data):
            return None
    return load_source(data, options)


def reading_of(options: Options) -> "Reading":
    from separatrix.tables.read import Reading

    return Reading(
        options.separator, options.decimal, options.encoding, options.sheet, options.skip_rows, tuple(options.na)
    )


def reader_keywords(options: Options) -> dict[str, Any]:
    """What the options tell `read_table` about the columns."""
    named = (*options.feature, *options.ignore, *options.categorical, *options.allow, *options.spline, options.by)
    return dict(  # noqa: C408  they are keywords
        target=options.target,
        text=[name for name in (*options.categorical, options.groups) if name is not None and name != options.target],
        wanted=[name for name in (*options.roles.values(), *named) if name is not None],
        ignored=options.ignore,
    )
