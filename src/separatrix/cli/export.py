"""What `export` writes."""

from collections.abc import Sequence
from pathlib import Path

from separatrix.cli.terminal import mistakes, print_bytes, prints_to_terminal
from separatrix.export.engines import ENGINES
from separatrix.export.onnx import to_onnx
from separatrix.export.sql import to_sql
from separatrix.files import PathLike, write_together
from separatrix.findings import DataError, suggestion
from separatrix.model.model import load


def run_export(model_path: PathLike, to: str, table: str, keep: Sequence[str], reasons: int, out: Path | None) -> None:
    """The whole `export` command. Without `out`, the result goes to standard output."""
    with mistakes():
        if to not in (targets := [*ENGINES, "onnx"]):
            raise DataError(f"Cannot export to {to!r}. {suggestion(to, targets)}")
        model = load(model_path)
        if out is not None and out.resolve() in (Path(model_path).resolve(), Path(model_path, "model.json").resolve()):
            raise DataError(f"--out would overwrite the model {str(out)!r}. Choose another file.")
        if to != "onnx":
            content = f"{to_sql(model, to, table, keep, reasons)}\n".encode()
        elif keep or reasons or table != "data":
            raise DataError("--table, --keep and --reasons are for SQL. Leave them out to export to ONNX.")
        elif out is None and prints_to_terminal():
            raise DataError("An ONNX model is not text. Name a file for it, as in --out model.onnx.")
        else:
            content = to_onnx(model).SerializeToString()
        if out is None:
            print_bytes(content)
        else:
            write_together({out: content})
