"""Trouble as data: what was seen in a table or a fit, and the error for input that cannot be used."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral
from types import FrameType

import msgspec


class Finding(msgspec.Struct, frozen=True):
    """Something that the user should know. The message says what was seen, done and can be done."""

    kind: str
    message: str
    columns: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.message

    def reworded(self, message: str) -> "Finding":
        return msgspec.structs.replace(self, message=message)


class FindingWarning(UserWarning):
    """A finding, raised as a warning. `finding` holds it."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


class DataError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""

    def __init__(self, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


class CellTypeError(DataError, TypeError):
    """A cell that is neither a number nor text. scikit-learn expects a TypeError for it."""


def whole_number(what: str, value: object, least: int) -> int:
    """A count that the user gave. `what` begins the message if it is none."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{what} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def warn(findings: Iterable[Finding]) -> None:
    """Raise each finding as a warning that points at the caller's line outside this package."""
    for finding in findings:
        level = 1
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_globals.get("__name__", "").startswith("separatrix."):
            frame, level = frame.f_back, level + 1
        warnings.warn(FindingWarning(finding), stacklevel=level)


def quoted(names: Sequence[object], most: int = 6) -> str:
    """List names for a message: 'a', 'b' and 'c', or the first few and a count of the rest."""
    shown = [repr(str(name)) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """A count with its noun: '1 row', '2,500 rows'."""
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def suggestion(name: str, choices: Sequence[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped name, or else lists the choices."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from {quoted(choices, 12)}."
