"""The commands' arguments and options, and their defaults."""

from itertools import chain
from pathlib import Path
from typing import Any

import click
from click import Argument, Option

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


def value(flag: str, metavar: str, text: str, kind: type = str, **more: Any) -> Option:
    return Option([flag], metavar=metavar, help=text, type=_path if kind is Path else kind, **more)


def several(flag: str, metavar: str, text: str) -> Option:
    return value(flag, metavar, f"{text} Repeatable.", multiple=True)


def _path(text: str) -> Path:
    """Whoever opens it says what else is wrong with it."""
    if not text:  # as from a shell variable that is not set, which Path would take for the current folder
        raise click.BadParameter("the path is empty. Give a name, or . for the current folder.")
    return Path(text)


DATA = Argument(["data"], type=_path)
MODEL = Argument(["model"], type=_path)
KEEP = several("--keep", "COLUMN", "Copy a column to the output.")
REASONS = value("--reasons", "N", "Also name the N columns that moved each row most.", int, default=0)
WEIGHTS = value("--weights", "COLUMN", "How many times each row counts.")
BY = value("--by", "COLUMN", "Report performance for each of its values.")

READING = [
    value("--separator", "CHAR", "Between the cells of a text file."),
    value("--decimal", "CHAR", "The decimal mark: a point or a comma."),
    value("--encoding", "NAME", "Of a text file. Default: UTF-8."),
    value("--sheet", "NAME", "The sheet of a workbook."),
    value("--skip-rows", "N", "The rows above the header.", int),
    several("--na", "VALUE", "Text that marks a missing cell."),
]
FIT = [
    value("--target", "COLUMN", "The column of class labels.", required=True),
    value("--out", "DIR", "Where to write. Default: DATA's name, then -separatrix.", Path),
    Option(["--no-validate"], is_flag=True, help="Fit the one --model and print its coefficients."),
    Option(["--no-report"], is_flag=True, help="Skip the report page."),
    value("--scheduler", "ADDRESS", "Fit a Parquet file on this Dask cluster."),
]
MODELS = [
    several(
        "--model",
        "NAME",
        "logistic, ridge, lasso, splines, lda, qda, naive-bayes or least-squares. "
        "Default: all that suit the table, but the last.",
    ),
    value("--positive", "LABEL", "The event class. Default: 1, true or yes, or else the rarer."),
]
COLUMNS = [
    several("--feature", "COLUMN", "Use only these columns."),
    several("--ignore", "COLUMN", "Leave a column out."),
    several("--categorical", "COLUMN", "Treat numbers as codes."),
    several("--allow", "COLUMN", "Keep a column as it is, whatever it looks like."),
    several("--reference", "COLUMN=LEVEL", "A baseline level."),
    several("--spline", "COLUMN", "Let a column's effect curve."),
    value("--knots", "K", "The knots of each spline, 3 to 5. Default: 4, or 5 if penalised.", int),
    several("--interaction", "A:B", "Add the products of two columns."),
    value("--min-count", "N", "Pool levels with fewer rows. Default: 5.", float),
    WEIGHTS,
    value("--missing", "fill|drop|raise", "What a missing feature does. Default: fill."),
]
VALIDATION = [
    value("--folds", "K", "The number of folds. Default: 10, or one holdout on a large table.", int),
    value("--repeats", "R", "How often to repeat them. Default: 3 on a small table, else 1.", int),
    value("--groups", "COLUMN", "Keep each group's rows in one fold."),
    value("--time", "COLUMN", "Train only on rows earlier than those tested."),
    value("--split", "60/20/20", "Shares for training, validation and test; or 80/20."),
    value("--test", "FILE", "Measure the final model on this file, folder or glob.", Path),
    value("--seed", "N", "The seed of the folds. Default: 0.", int),
    BY,
]
DECISIONS = [
    value("--threshold", "P", "Predict the event from this probability up.", float),
    value("--cost-ratio", "C", "Set the threshold so: a missed event costs C false alarms.", float),
    value("--sensitivity", "S", "Set the threshold to catch this share of events.", float),
    value("--prevalence", "P", "The event's true share, for case-control data.", float),
]


class Sectioned(click.Command):
    """A command whose help lists its options under headings."""

    def __init__(self, name: str, sections: dict[str, list[Option]], params: list[Any], **more: Any) -> None:
        super().__init__(name, params=[*params, *chain(*sections.values())], **more)
        self._sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = set(chain(*self._sections.values()))
        first = [each for each in self.get_params(ctx) if each not in listed and isinstance(each, Option)]
        for heading, options in {"Options": first, **self._sections}.items():
            with formatter.section(heading):
                formatter.write_dl([record for each in options if (record := each.get_help_record(ctx))])
