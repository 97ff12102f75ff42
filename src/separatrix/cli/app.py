"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from separatrix import __version__
from separatrix.cli import options as o
from separatrix.cli.process import importing_while_reading, load_reader
from separatrix.cli.terminal import mistakes, progress_bar, show_findings
from separatrix.processes import standing_by
from separatrix.report import RENDER

if TYPE_CHECKING:
    from separatrix.tables.read import Reading


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use, and not of the alphabet."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)  # as shells expect; Click's own is 1


@click.group(cls=_Commands, context_settings={"max_content_width": 120})
@click.version_option(__version__, message="separatrix %(version)s", help="Show the version.")
def app() -> None:
    """Take a table to a validated classifier that people can explain."""


_on_data = partial(
    app.command,
    cls=o.Sectioned,
    sections={"Reading": o.READING},
    epilog="DATA is a file, a folder or a glob, or - for standard input.",
)


@app.command(params=[o.value("--out", "DIR", "Where to write.", Path, default="demo-separatrix", show_default=True)])
def demo(out: Path) -> None:
    """Fit the breast-cancer table that scikit-learn ships."""
    from separatrix.cli.demo import breast_cancer

    with mistakes():
        _fit(breast_cancer(), out, {"target": "diagnosis"})


@_on_data(
    params=[o.DATA, *o.FIT],
    sections={
        "Models": o.MODELS,
        "Columns": o.COLUMNS,
        "Validation": o.VALIDATION,
        "Decisions": o.DECISIONS,
        "Reading": o.READING,
    },
    short_help="Compare candidates on shared folds, and refit the best.",
)
def fit(data: Path, out: Path | None, **keywords: Any) -> None:
    """Compare candidates on shared folds, and refit the best on all rows."""
    given = {name: value for name, value in keywords.items() if value is not None}
    with mistakes(data):
        _fit(data, out or o.default_folder(data, "separatrix"), given)


@_on_data(
    params=[
        o.MODEL,
        o.DATA,
        o.value("--out", "FILE", "CSV, Parquet or xlsx. Default: standard output.", Path),
        o.KEEP,
        o.REASONS,
    ],
    short_help="Write each row's predicted class and probabilities.",
)
def predict(model: Path, data: Path, out: Path | None, keep: tuple[str, ...], reasons: int, **reading: Any) -> None:
    """Write each row's class and probabilities by MODEL, a model.json, beside its identifiers or the kept columns."""
    from separatrix.cli.predict import run_predict

    run_predict(model, data, _reading(reading), out, keep, reasons)


@_on_data(
    params=[
        o.MODEL,
        o.DATA,
        o.value("--out", "DIR", "Default: DATA's name, then -evaluation.", Path),
        o.WEIGHTS,
        o.BY,
        o.several("--allow", "COLUMN", "Weights that count separate cases."),
    ]
)
def evaluate(
    model: Path,
    data: Path,
    out: Path | None,
    weights: str | None,
    by: str | None,
    allow: tuple[str, ...],
    **reading: Any,
) -> None:
    """Measure a model.json on new labelled rows, and their drift."""
    from separatrix.cli.evaluate import run_evaluate

    run_evaluate(model, data, _reading(reading), out, weights, by, allow)


@app.command(
    params=[
        o.MODEL,
        o.value("--to", "FORM", "sqlite, duckdb, postgres, mysql or onnx.", required=True),
        o.value("--table", "NAME", "The table that the SQL reads.", default="data", show_default=True),
        o.KEEP,
        o.REASONS,
        o.value("--out", "FILE", "Default for SQL: standard output.", Path),
    ]
)
def export(model: Path, to: str, table: str, keep: tuple[str, ...], reasons: int, out: Path | None) -> None:
    """Write a model.json as one SQL query, or as an ONNX file."""
    from separatrix.cli.export import run_export

    run_export(model, to, table, keep, reasons, out)


def _reading(given: dict[str, Any]) -> "Reading":
    from separatrix.tables.read import Reading

    load_reader()
    with mistakes():
        return Reading(**given)


def _fit(data: Any, out: Path, keywords: dict[str, Any]) -> None:
    from separatrix.study.options import options_from
    from separatrix.study.source import whole_source

    options = options_from(keywords)
    o.check_folder(out)
    with standing_by(RENDER) if options.validate and options.report else nullcontext():
        with importing_while_reading("separatrix.cli.verdict"):
            source = whole_source(data, options)
        from separatrix.cli.verdict import show_verdict
        from separatrix.study.study import conduct

        with progress_bar() as progress:
            study = conduct(data, options, progress, source)
        written = study.save(out)
    show_findings(study.findings)
    show_verdict(study, written)
