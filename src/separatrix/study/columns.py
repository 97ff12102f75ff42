"""Which columns are features, and which are set aside."""

from collections.abc import Iterable
from dataclasses import dataclass

from separatrix.findings import DataError, Finding
from separatrix.study.identifiers import names_subjects, purpose
from separatrix.study.options import Options
from separatrix.study.source import Source
from separatrix.tables.columns import Levels
from separatrix.tables.learn import interaction_pair
from separatrix.tables.table import Table

_REASONS = {
    "row": ("identifier", "it names rows and does not describe them. To use it, --allow it"),
    "subject": ("identifier", "it names subjects and does not describe them. To use it, --allow it"),
    "group": (
        "identifier",
        "it names subjects that have several rows. Each subject's rows stay in one fold, so that the figures hold "
        "for new subjects. To group by another column use --groups, and to use this one as a feature, --allow it",
    ),
    "text": ("free_text", "it holds free text. To use each different text as a level, --allow it"),
    "varied": (
        "many_levels",
        "most of its filled cells differ, which leaves too few rows to learn any value from. Group its values into "
        "fewer or, to use it with the rare ones pooled, --allow it",
    ),
    "date": (
        "date_column",
        "it holds dates. To validate forward in time, name it with --time; to use it, make it a number",
    ),
    "leak": (
        "leak",
        "it alone gives the target away in every row, so it is probably known only once the target is. "
        "If it is truly known beforehand, --allow it",
    ),
}


@dataclass(frozen=True, slots=True)
class Columns:
    features: tuple[str, ...]
    doubted: tuple[str, ...]  # those of the features that the user has not vouched for
    identifiers: tuple[str, ...]
    groups: str | None
    findings: tuple[Finding, ...]


def choose_columns(source: Source, options: Options) -> Columns:
    """A column that the user names, in any option that says how it enters, is not set aside for its looks."""
    table = source.table
    taken = _roles(table, options)
    products = [name for given in options.interaction for name in interaction_pair(table, given)]
    named = {*options.feature, *options.categorical, *options.spline, *options.allow, *products}
    for name in (*named, *options.ignore, *filter(None, [options.by])):
        table.require(name)
    for name in (*options.feature, *options.spline, *products):
        if name in taken:
            raise DataError(f"Column {name!r} is the {taken[name]} column, so it cannot be a feature too.")
    offered = dict.fromkeys([*options.feature, *options.spline, *products] if options.feature else table.names)
    left_out = {*taken, *options.ignore}
    reasons: dict[str, str] = {}
    for name in offered:
        if name not in left_out and name not in named:
            column = table.column(name)
            if name in source.ambiguous_dates or (isinstance(column, Levels) and column.holds_dates()):
                reasons[name] = "date"
            elif found := purpose(name, column, first=name == table.names[0]):
                reasons[name] = found
    groups = options.groups
    if groups is None and options.validate:
        # A subject's identifier groups the folds even if it is ignored, or not among the features.
        others = [name for name in table.names if name not in named and name not in taken]
        others.sort(key=names_subjects, reverse=True)  # patient_id before doctor_id
        groups = next((name for name in others if _groups_rows(table, name, reasons.get(name))), None)
        reasons |= {} if groups is None else {groups: "group"}
    features = tuple(name for name in offered if name not in left_out and name not in reasons)
    identifiers = tuple(name for name, reason in reasons.items() if _REASONS[reason][0] == "identifier")
    doubted = tuple(name for name in features if name not in options.allow)
    return Columns(features, doubted, identifiers, groups, tuple(set_aside(reasons.items())))


def set_aside(reasons: Iterable[tuple[str, str]]) -> list[Finding]:
    return [Finding(_REASONS[why][0], f"Set aside {name!r}, as {_REASONS[why][1]}.", (name,)) for name, why in reasons]


def _groups_rows(table: Table, name: str, known: str | None) -> bool:
    return (known or purpose(name, table.column(name), first=False)) == "subject"


def _roles(table: Table, options: Options) -> dict[str, str]:
    taken: dict[str, str] = {}
    for role, name in options.roles.items():
        if taken.setdefault(table.require(name, f"{role} column"), role) != role:
            raise DataError(f"Column {name!r} cannot be both the {taken[name]} and the {role} column.")
    return taken
