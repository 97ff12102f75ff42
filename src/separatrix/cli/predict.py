"""What `predict` writes."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from separatrix.blocks.block import Floats
from separatrix.cli.predict_long import Predict, csv_bytes, csv_pieces, spool, write_spooled
from separatrix.cli.terminal import literal, mistakes, print_bytes, prints_to_terminal, show_findings
from separatrix.files import PathLike
from separatrix.findings import DataError, Finding, quoted
from separatrix.model.model import Model, load
from separatrix.model.reasons import reason_columns, reason_count, reason_headings
from separatrix.model.score import softmax
from separatrix.sources.chunks import Chunk
from separatrix.sources.listing import files_of, is_many
from separatrix.sources.streaming import is_large, stream
from separatrix.tables.read import Loaded, Reading, read_table
from separatrix.tables.write import write_frame, writer_for


def run_predict(
    model_path: PathLike, data: PathLike, reading: Reading, out: Path | None, keep: Sequence[str], reasons: int
) -> None:
    """The whole `predict` command."""
    with mistakes():
        model = load(model_path)
        reasons = reason_count(model, reasons, least=0)
        if out is not None:
            writer_for(out)  # refuse an unknown format before the work
    with mistakes(data):
        inputs: Sequence[PathLike] = files_of(data) if is_many(data) else [data]
        if out is not None and out.resolve() in (Path(file).resolve() for file in (*inputs, model_path)):
            raise DataError(f"--out would overwrite the input {str(out)!r}. Choose another file.")
        kept = keep or model.identifiers
        roles: dict[str, Any] = {"text": kept, "schema": model.schema, "wanted": keep, "ignored": kept}
        if is_large(data):
            predict = partial(predictions, model, keep=keep, reasons=reasons)
            with stream(Path(data), reading, **roles) as chunks:
                _predict_long(chunks, predict, out)
            return
        loaded = read_table(data, reading, **roles)
        frame, findings = predictions(model, loaded, keep, reasons)
        show_findings([*loaded.findings, *findings])
    with mistakes():
        if out is None:
            _print(csv_bytes(frame))
        else:
            write_frame(frame, out)


def _predict_long(chunks: Iterator[Chunk], predict: Predict, out: Path | None) -> None:
    with TemporaryDirectory(prefix="separatrix-") as folder:
        files, findings = spool(chunks, predict, Path(folder))
        show_findings(findings)
        if out is not None:
            write_spooled(files, out)
            return
        for piece in csv_pieces(files):
            _print(piece)


def _print(content: bytes) -> None:
    """CSV in UTF-8 whatever the locale. Only on a terminal are control codes spelled out."""
    if prints_to_terminal():
        content = "\n".join(literal(line).plain for line in content.decode().split("\n")).encode()
    print_bytes(content)


def predictions(model: Model, loaded: Loaded, keep: Sequence[str], reasons: int) -> tuple[pl.DataFrame, list[Finding]]:
    """One row for each of the table's: the kept columns, `predicted`, each class's probability, and the reasons."""
    table = loaded.table
    kept = [table.require(name) for name in dict.fromkeys(keep)] or [n for n in model.identifiers if n in table.names]
    added = ["predicted", *model.class_headings]
    if clashing := [name for name in kept if name in (*added, *reason_headings(reasons))]:
        raise DataError(f"Cannot keep {quoted(clashing)}: the predictions have a column of that name. Rename it.")

    def finish(scores: Floats) -> Floats:
        return np.vstack([model.decide(scores), softmax(scores) if model.probabilistic else scores])

    values, findings = model.apply(table, finish, len(added))
    labels = pl.Series(model.classes.tolist() if model.classes.dtype == object else model.classes)
    columns = [labels.gather(values[:, 0].astype(np.intp)), *map(pl.Series, values.T[1:])]
    columns = [column.alias(name) for column, name in zip(columns, added, strict=True)]
    if reasons:
        named = reason_columns(model, table, reasons)
        columns += [pl.Series(heading, names.tolist(), pl.String) for heading, names in named.items()]
    return pl.DataFrame([*map(loaded.spelled.get_column, kept), *columns]), findings
