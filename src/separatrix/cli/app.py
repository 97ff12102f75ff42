"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from separatrix import __version__
from separatrix.cli import options as o
from separatrix.cli.process import importing_while_reading
from separatrix.cli.terminal import mistakes, progress_bar, show_findings

if TYPE_CHECKING:
    from separatrix.tables.read import Reading

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"separatrix {__version__}")
        raise typer.Exit


@app.callback()
def separatrix(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Take a table to a validated classifier that people can explain."""


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the results.")] = Path("demo-separatrix"),
) -> None:
    """Fit the breast-cancer table that scikit-learn ships."""
    from separatrix.cli.demo import breast_cancer

    with mistakes():
        _fit(breast_cancer(), out, {"target": "diagnosis"})


@app.command()
def fit(
    context: typer.Context,
    data: o.Data,
    target: o.Target,
    out: o.Folder = None,
    no_validate: o.NoValidate = False,
    no_report: o.NoReport = False,
    scheduler: o.Scheduler = None,
    model: o.Models = None,
    positive: o.Positive = None,
    feature: o.Features = None,
    ignore: o.Ignore = None,
    categorical: o.Categorical = None,
    allow: o.Allow = None,
    reference: o.Reference = None,
    spline: o.Splines = None,
    knots: o.Knots = None,
    interaction: o.Interactions = None,
    min_count: o.MinCount = 5,
    weights: o.Weights = None,
    missing: o.Missing = "fill",
    folds: o.Folds = None,
    repeats: o.Repeats = None,
    groups: o.Groups = None,
    time: o.Time = None,
    split: o.Split = None,
    test: o.Test = None,
    seed: o.Seed = 0,
    by: o.By = None,
    threshold: o.Threshold = None,
    cost_ratio: o.CostRatio = None,
    sensitivity: o.Sensitivity = None,
    prevalence: o.Prevalence = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    skip_rows: o.SkipRows = None,
    na: o.Na = None,
) -> None:
    """Compare candidates on shared folds, and refit the best on all rows."""
    keywords = {name: value for name, value in context.params.items() if name not in ("data", "out")}
    with mistakes(data):
        _fit(data, out or o.default_folder(data, "separatrix"), keywords)


@app.command()
def predict(
    context: typer.Context,
    model: o.ModelFile,
    data: o.Data,
    out: Annotated[Path | None, Option(metavar="FILE", help="CSV, Parquet or xlsx. Default: standard output.")] = None,
    keep: o.Keep = None,
    reasons: o.Reasons = 0,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    skip_rows: o.SkipRows = None,
    na: o.Na = None,
) -> None:
    """Write each row's predicted class and probabilities, beside its identifiers or the columns to keep."""
    from separatrix.cli.predict import run_predict

    with mistakes():
        reading = _reading(context)
    run_predict(model, data, reading, out, keep or (), reasons)


@app.command()
def evaluate(
    context: typer.Context,
    model: o.ModelFile,
    data: o.Data,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: DATA's name, then -evaluation.")] = None,
    weights: o.Weights = None,
    by: o.By = None,
    allow: Annotated[list[str] | None, Option(metavar="COLUMN", help="Weights that count separate cases.")] = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    skip_rows: o.SkipRows = None,
    na: o.Na = None,
) -> None:
    """Measure a saved model on new labelled rows, and how far those have drifted."""
    from separatrix.cli.evaluate import run_evaluate

    with mistakes():
        reading = _reading(context)
    run_evaluate(model, data, reading, out, weights, by, tuple(allow or ()))


@app.command()
def export(
    model: o.ModelFile,
    to: Annotated[str, Option(metavar="sqlite|duckdb|postgres|mysql|onnx", help="The form.", show_default=False)],
    table: Annotated[str, Option(metavar="NAME", help="The table that the SQL reads.")] = "data",
    keep: o.Keep = None,
    reasons: o.Reasons = 0,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default for SQL: standard output.")] = None,
) -> None:
    """Write the model as one SQL query, or as an ONNX file."""
    from separatrix.cli.export import run_export

    run_export(model, to, table, keep or (), reasons, out)


def _reading(context: typer.Context) -> "Reading":
    from separatrix.tables.read import Reading

    given = {field.name: context.params[field.name] for field in fields(Reading)}
    given["na"] = tuple(given["na"] or ())
    return Reading(**given)


def _fit(data: Any, out: Path, keywords: dict[str, Any]) -> None:
    from separatrix.study.options import options_from
    from separatrix.study.source import whole_source

    options = options_from(keywords)
    o.check_folder(out)
    with importing_while_reading("separatrix.cli.verdict"):
        source = whole_source(data, options)
    from separatrix.cli.verdict import show_verdict
    from separatrix.study.study import conduct

    with progress_bar() as progress:
        study = conduct(data, options, progress, source)
    written = study.save(out)
    show_findings(study.findings)
    show_verdict(study, written)
