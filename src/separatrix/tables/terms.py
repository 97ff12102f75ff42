"""The user's choices about how columns enter a model."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from separatrix.findings import DataError, quoted

Missing = Literal["fill", "drop", "raise"]


def listed(given: Any) -> tuple[Any, ...]:
    """An argument that may be several things, one, or None."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(given)
    return () if given is None else (given,)


@dataclass(frozen=True, slots=True)
class Terms:
    """How a table's columns become a model's terms. Columns go by name, or in an array by position.

    categorical: numeric columns whose values are codes. Text and boolean columns need no mention.
    reference: each column's baseline level, where it is not the first in sorted or declared order.
    splines: numeric columns that enter as restricted cubic splines, with `knots` knots (3 to 5).
    interactions: pairs of columns, as ("a", "b") or "a:b", whose terms also enter as products.
    missing: "fill" a missing number with the mean and add an indicator, and give missing text a level
        of its own; "drop" such rows from training; or "raise" an error.
    min_count: levels with fewer rows than this are pooled into one, "(other)".
    merge_spellings: text columns whose levels are merged where they differ only by case, spaces or accent form.
    """

    categorical: Sequence[str | int] = ()
    reference: Mapping[Any, Any] | None = None
    splines: Sequence[str | int] = ()
    knots: int = 4
    interactions: Sequence[str | Sequence[str | int]] = ()
    missing: Missing = "fill"
    min_count: float = 1
    merge_spellings: Sequence[str | int] = ()

    def __post_init__(self) -> None:
        for name in ("categorical", "splines", "interactions", "merge_spellings"):
            columns = listed(getattr(self, name))
            if any(isinstance(column, bool | np.bool_) for column in columns):
                raise DataError(f"{name} holds True or False. Give the columns' names or positions, not a mask.")
            object.__setattr__(self, name, columns)
        if odd := [pair for pair in self.interactions if not isinstance(pair, str | Sized)]:
            raise DataError(f"interactions holds {odd[0]!r}. Give pairs of columns, as ('a', 'b') or 'a:b'.")
        if self.reference is not None and not isinstance(self.reference, Mapping):
            raise DataError(f"reference is {self.reference!r}. Give a mapping from column to level.")
        if self.knots not in (3, 4, 5):
            raise DataError(f"knots is {self.knots!r}. A spline takes 3, 4 or 5.")
        if self.missing not in get_args(Missing):
            raise DataError(f"missing is {self.missing!r}. Choose from {quoted(get_args(Missing))}.")
        if not (isinstance(self.min_count, Real) and float(self.min_count) >= 0):
            raise DataError(f"min_count is {self.min_count!r}. Give a number of rows, 0 or more.")


DEFAULT_TERMS = Terms()
