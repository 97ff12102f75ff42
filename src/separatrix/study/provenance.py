"""What a reader needs to repeat a run: the command, the versions and a hash of the data."""

import hashlib
import os
import platform
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from separatrix import __version__
from separatrix.model.model import Model
from separatrix.report.record import Provenance
from separatrix.sources.listing import files_of, is_many
from separatrix.study.options import Options, flag
from separatrix.tables.columns import Numbers, label_text
from separatrix.tables.table import Table

_LIBRARIES = ("numpy", "scipy", "polars")


def provenance(command: Sequence[str], data: Any, table: Table, options: Options, model: Model) -> Provenance:
    """`command` is the words before the table's name. Files go by name alone, as a folder can name a person."""
    name = _name(data, "TABLE")
    words = [*command, name, *_flags(options, skipped=() if command[0] == "fit" else ("target",))]
    versions = {"separatrix": __version__, "Python": platform.python_version()}
    versions |= {library: version(library) for library in _LIBRARIES}
    saved, line = hashlib.sha256(model.to_json()).hexdigest(), shlex.join(["separatrix", *words])
    tested = _file_hash(options.test)
    if (hashed := _file_hash(data)) is not None:
        return Provenance(line, name, hashed, "file", saved, versions, tested)
    return Provenance(line, "", _cells_hash(table), "cells", saved, versions, tested)


def _file_hash(data: Any) -> str | None:
    """Of a folder or a glob, that of its files one after another."""
    if not (is_many(data) or (isinstance(data, str | os.PathLike) and Path(data).is_file())):
        return None
    digest = hashlib.sha256()
    for path in files_of(data):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _name(data: Any, otherwise: str) -> str:
    return os.fsencode(Path(data).name).decode(errors="replace") if isinstance(data, str | os.PathLike) else otherwise


def _flags(options: Options, skipped: Sequence[str]) -> Iterator[str]:
    """The options that are not at their defaults, as the command takes them."""
    for field in fields(options):
        name, value = field.name, getattr(options, field.name)
        option = flag(name)
        if value is None or name in (*skipped, "scheduler"):
            continue
        if name in ("validate", "report"):
            yield from [f"--no-{name}"] * (not value)
        elif name == "test":
            yield from (option, _name(value, "TEST_TABLE"))
        elif name == "split":
            yield from (option, "/".join(f"{100 * share:.10g}" for share in options.shares))
        elif isinstance(value, Mapping):
            yield from (word for column, level in value.items() for word in (option, f"{column}={label_text(level)}"))
        elif isinstance(value, tuple):
            texts = (":".join(map(str, item)) if isinstance(item, tuple | list) else str(item) for item in value)
            yield from (word for text in texts for word in (option, text))
        elif value != field.default:
            yield from (option, label_text(value))


def _cells_hash(table: Table) -> str:
    digest = hashlib.sha256()
    for name in table.names:
        try:
            column = table.column(name)
        except ValueError:  # cells that nothing can read, in a column that was ignored
            continue
        texts = [] if isinstance(column, Numbers) else [label_text(value) for value in column.values]
        digest.update(ascii([name, *texts]).encode())
        cells = column.with_nan() if isinstance(column, Numbers) else column.codes
        digest.update(np.ascontiguousarray(cells, dtype="<f8").data)
    return digest.hexdigest()
