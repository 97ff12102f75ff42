"""The table that a study is about, from a path or a frame."""

import os
from dataclasses import dataclass
from typing import Any

from separatrix.findings import Finding
from separatrix.study.options import Options
from separatrix.tables.frames import as_table
from separatrix.tables.schema import Schema
from separatrix.tables.table import Table


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    table: Table
    findings: tuple[Finding, ...] = ()
    ambiguous_dates: tuple[str, ...] = ()  # text columns in which day and month could stand either way round


def load_source(data: Any, options: Options, schema: Schema | None = None) -> Source:
    """Given a model's schema, its columns are read as it says."""
    if not isinstance(data, str | os.PathLike):
        return Source(as_table(data))
    from separatrix.tables.read import Reading, read_table

    reading = Reading(
        options.separator, options.decimal, options.encoding, options.sheet, options.skip_rows, tuple(options.na)
    )
    named = (*options.feature, *options.ignore, *options.categorical, *options.allow, *options.spline, options.by)
    loaded = read_table(
        data,
        reading,
        target=options.target,
        text=[name for name in (*options.categorical, options.groups) if name is not None and name != options.target],
        schema=schema,
        wanted=[name for name in (*options.roles.values(), *named) if name is not None],
        ignored=options.ignore,
    )
    return Source(loaded.table, loaded.findings, loaded.ambiguous_dates)
