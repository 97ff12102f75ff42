"""SPSS, Stata and SAS files, with their value labels and user-defined missing values."""

from pathlib import Path
from typing import Any

import polars as pl

from separatrix.findings import DataError, Finding, quoted
from separatrix.tables.columns import level_text
from separatrix.tables.reading.header import column_names
from separatrix.tables.reading.request import Grid, Roles
from separatrix.tables.schema import Category, Number

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_stats(path: Path, encoding: str | None, roles: Roles) -> Grid:
    """pyreadstat gives user-defined missing values as null. SAS keeps its labels in a catalogue beside the data."""
    try:
        import pyreadstat
    except ImportError:
        raise DataError('SPSS, Stata and SAS files need an extra. In the clone, run: pip install ".[stats]"') from None
    reader = READERS[path.suffix.lower()]
    options = {} if encoding is None or reader == "read_por" else {"encoding": encoding}
    try:
        frame, about = getattr(pyreadstat, reader)(str(path), output_format="polars", **options)
        labels = about.variable_value_labels
        catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
        if reader == "read_sas7bdat" and (catalogue := next(filter(Path.is_file, catalogues), None)):
            formats = pyreadstat.read_sas7bcat(str(catalogue), output_format="dict", **options)[1].value_labels
            labels = {name: formats.get(form, {}) for name, form in about.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DataError(f"Cannot read the file ({error}). Save it again, or set --encoding.") from error
    columns, labelled, partly = [], [], []
    for name, cells in zip(column_names(frame.columns, roles.wanted), frame, strict=True):
        known, saved = labels.get(cells.name, {}), roles.saved_as(name)
        codes = cells.drop_nulls().unique().sort().to_list() if known else []
        covered = sum(code in known for code in codes)
        as_codes = isinstance(saved, Number) or (isinstance(saved, Category) and saved.cells != "text")
        if covered and not as_codes and (covered == len(codes) or name == roles.target or roles.spelled(name)):
            cells = _with_labels(cells, codes, known)
            labelled.append(name)
        elif cells.dtype.is_float() and ((cells == cells.round()) & (cells.abs() < 2.0**53)).all():
            cells = cells.cast(pl.Int64)
        partly += [name] if covered and name not in labelled and not roles.unused(name) else []
        columns.append(cells)
    return Grid(frame.columns, columns, () if roles.saved is not None else tuple(_findings(labelled, partly)))


def _with_labels(cells: pl.Series, codes: list[Any], labels: dict[Any, str]) -> pl.Series:
    """Levels in the order of their codes, so that the lowest code is the reference."""
    texts = [labels.get(code, "").strip() or level_text(code) for code in codes]
    return cells.replace_strict(codes, texts, return_dtype=pl.String).cast(pl.Enum(list(dict.fromkeys(texts))))


def _findings(labelled: list[str], partly: list[str]) -> list[Finding]:
    messages = (
        f"Read {quoted(labelled)} by their value labels, as categories. To use the codes, remove the labels.",
        f"Read {quoted(partly)} by their codes, as only some have value labels. If a code stands for a missing "
        "cell, name it with --na. If the codes are categories, use --categorical.",
    )
    return [
        Finding("value_labels", m, tuple(names)) for m, names in zip(messages, (labelled, partly), strict=True) if names
    ]
