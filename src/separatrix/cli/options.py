"""The commands' arguments and options, as types, and their defaults."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from separatrix.findings import DataError


def check_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise DataError(f"--out must be a folder, and {str(out)!r} is a file.")


def default_folder(data: Path, ending: str) -> Path:
    from separatrix.sources.listing import is_many

    while is_many(data) and not data.is_dir():  # a glob goes by its folder's name
        data = data.parent
    data = data.resolve() if data.is_dir() else data
    stem = Path(data.name.removesuffix(".gz")).stem
    return Path(f"{'stdin' if stem == '-' else stem}-{ending}")


def _in(panel: str | None) -> Any:
    def option(metavar: str, text: str) -> Any:
        return Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)

    return option


_main, _models, _columns = _in(None), _in("Models"), _in("Columns")
_validation, _decisions, _reading = _in("Validation"), _in("Decisions"), _in("Reading")

Data = Annotated[Path, Argument(metavar="DATA", help="A file, folder or glob; - for stdin.", show_default=False)]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model.json written by fit.", show_default=False)]
Target = Annotated[str, _main("COLUMN", "The column of class labels.")]
Folder = Annotated[Path | None, _main("DIR", "Where to write. Default: DATA's name, then -separatrix.")]
Keep = Annotated[list[str] | None, _main("COLUMN", "Copy a column to the output. Repeatable.")]
Reasons = Annotated[int, _main("N", "Also name the N columns that moved each row most.")]
NoValidate = Annotated[bool, Option("--no-validate", help="Fit the one --model and print its coefficients.")]
NoReport = Annotated[bool, Option("--no-report", help="Skip the report page.")]

Models = Annotated[
    list[str] | None,
    _models(
        "NAME",
        "logistic, ridge, lasso, splines, lda, qda, naive-bayes or least-squares. Repeatable. "
        "Default: all that suit the table, but the last.",
    ),
]
Positive = Annotated[str | None, _models("LABEL", "The event class. Default: 1, true or yes, or else the rarer.")]

Features = Annotated[list[str] | None, _columns("COLUMN", "Use only these columns. Repeatable.")]
Ignore = Annotated[list[str] | None, _columns("COLUMN", "Leave a column out. Repeatable.")]
Categorical = Annotated[list[str] | None, _columns("COLUMN", "Treat numbers as codes. Repeatable.")]
Allow = Annotated[list[str] | None, _columns("COLUMN", "Keep a column as it is, whatever it looks like. Repeatable.")]
Reference = Annotated[list[str] | None, _columns("COLUMN=LEVEL", "A baseline level. Repeatable.")]
Splines = Annotated[list[str] | None, _columns("COLUMN", "Let a column's effect curve. Repeatable.")]
Knots = Annotated[int | None, _columns("K", "The knots of each spline, 3 to 5. Default: 4, or 5 if penalised.")]
Interactions = Annotated[list[str] | None, _columns("A:B", "Add the products of two columns. Repeatable.")]
MinCount = Annotated[float, _columns("N", "Pool levels with fewer rows. Default: 5.")]
Weights = Annotated[str | None, _columns("COLUMN", "How many times each row counts.")]
Missing = Annotated[str, _columns("fill|drop|raise", "What a missing feature does. Default: fill.")]

Folds = Annotated[int | None, _validation("K", "The number of folds. Default: 10, or one holdout on a large table.")]
Repeats = Annotated[int | None, _validation("R", "How often to repeat them. Default: 3 on a small table, else 1.")]
Groups = Annotated[str | None, _validation("COLUMN", "Keep each group's rows in one fold.")]
Time = Annotated[str | None, _validation("COLUMN", "Train only on rows earlier than those tested.")]
Split = Annotated[str | None, _validation("60/20/20", "Shares for training, validation and test; or 80/20.")]
Test = Annotated[Path | None, _validation("FILE", "Measure the final model on this table.")]
Seed = Annotated[int, _validation("N", "The seed of the folds. Default: 0.")]
By = Annotated[str | None, _validation("COLUMN", "Report performance for each of its values.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Fit a Parquet file on this Dask cluster.")]

Threshold = Annotated[float | None, _decisions("P", "Predict the event from this probability up.")]
CostRatio = Annotated[float | None, _decisions("C", "Set the threshold so: a missed event costs C false alarms.")]
Sensitivity = Annotated[float | None, _decisions("S", "Set the threshold to catch this share of events.")]
Prevalence = Annotated[float | None, _decisions("P", "The event's true share, for case-control data.")]

Separator = Annotated[str | None, _reading("CHAR", "Between the cells of a text file.")]
Decimal = Annotated[str | None, _reading("CHAR", "The decimal mark: a point or a comma.")]
Encoding = Annotated[str | None, _reading("NAME", "Of a text file. Default: UTF-8.")]
Sheet = Annotated[str | None, _reading("NAME", "The sheet of a workbook.")]
SkipRows = Annotated[int | None, _reading("N", "The rows above the header.")]
Na = Annotated[list[str] | None, _reading("VALUE", "Text that marks a missing cell. Repeatable.")]
