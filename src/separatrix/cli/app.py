"""The commands and their options. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from separatrix import __version__
from separatrix.cli.terminal import mistakes, progress_bar, show_findings
from separatrix.findings import DataError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Data = Annotated[Path, Argument(metavar="DATA", help="A CSV or Parquet file.", show_default=False)]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model.json written by fit.", show_default=False)]
Names = list[str] | None


def _option(metavar: str, panel: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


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
    data: Data,
    target: Annotated[str, Option(metavar="COLUMN", help="The column of class labels.", show_default=False)],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: DATA's name, then -separatrix.")] = None,
    model: Annotated[
        Names,
        _option(
            "NAME",
            "Models",
            "logistic, ridge, lda, qda, naive-bayes or least-squares. Repeatable. Default: all but the last.",
        ),
    ] = None,
    positive: Annotated[
        str | None,
        _option("LABEL", "Models", "The event class. Default: 1, true or yes, or else the rarer class."),
    ] = None,
    feature: Annotated[Names, _option("COLUMN", "Columns", "Use only these columns. Repeatable.")] = None,
    ignore: Annotated[Names, _option("COLUMN", "Columns", "Leave a column out. Repeatable.")] = None,
    categorical: Annotated[Names, _option("COLUMN", "Columns", "Treat numbers as codes. Repeatable.")] = None,
    allow: Annotated[Names, _option("COLUMN", "Columns", "Keep a column that was set aside. Repeatable.")] = None,
    reference: Annotated[Names, _option("COLUMN=LEVEL", "Columns", "A baseline level. Repeatable.")] = None,
    weights: Annotated[str | None, _option("COLUMN", "Columns", "How many times each row counts.")] = None,
    missing: Annotated[
        str, _option("fill|drop|raise", "Columns", "What a missing feature does. Default: fill.")
    ] = "fill",
    folds: Annotated[int, _option("K", "Validation", "The number of folds. Default: 10.")] = 10,
    groups: Annotated[str | None, _option("COLUMN", "Validation", "Keep each group's rows in one fold.")] = None,
    seed: Annotated[int, _option("N", "Validation", "The seed of the folds. Default: 0.")] = 0,
    no_validate: Annotated[
        bool, Option("--no-validate", help="Fit the one --model and print its coefficients.")
    ] = False,
    no_report: Annotated[bool, Option("--no-report", help="Skip the report page.")] = False,
) -> None:
    """Compare candidates on shared folds, and refit the best on all rows."""
    keywords = {name: value for name, value in context.params.items() if name not in ("data", "out")}
    with mistakes(data):
        _fit(data, out or Path(f"{data.stem}-separatrix"), keywords)


@app.command()
def predict(
    model: ModelFile,
    data: Data,
    out: Annotated[Path | None, Option(metavar="FILE", help="CSV or Parquet. Default: CSV on standard output.")] = None,
    keep: Annotated[
        Names,
        Option(metavar="COLUMN", help="Copy a column to the output. Repeatable. Default: the identifiers."),
    ] = None,
) -> None:
    """Write each row's predicted class and probabilities."""
    from separatrix.cli.predict import predictions
    from separatrix.model.model import load
    from separatrix.tables.read import read_frame
    from separatrix.tables.schema import Category
    from separatrix.tables.write import write_frame

    with mistakes():
        loaded = load(model)
    with mistakes(data):
        if out is not None and out.resolve() in (data.resolve(), model.resolve()):
            raise DataError(f"--out would overwrite the input {str(out)!r}. Choose another file.")
        text = [column.name for column in loaded.schema.columns if isinstance(column, Category)]
        kept = [name for name in keep or loaded.identifiers if name not in loaded.features]
        frame, findings = predictions(loaded, read_frame(data, [*text, *kept]), keep or ())
        show_findings(findings)
    with mistakes():
        if out is None:
            sys.stdout.write(frame.write_csv())
        else:
            write_frame(frame, out)


def _fit(data: Any, out: Path, keywords: dict[str, Any]) -> None:
    from separatrix.cli.verdict import show_verdict
    from separatrix.study.options import options_from
    from separatrix.study.study import load_table, run

    options = options_from(keywords)
    if out.exists() and not out.is_dir():
        raise DataError(f"--out must be a folder, and {str(out)!r} is a file.")
    with progress_bar() as progress:
        study = run(load_table(data), options, progress)
    written = study.save(out)
    show_findings(study.findings)
    show_verdict(study, written)
