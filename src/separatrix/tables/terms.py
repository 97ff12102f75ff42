"""The user's choices about how columns enter a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from separatrix.findings import DataError, quoted

Missing = Literal["fill", "drop", "raise"]


@dataclass(frozen=True, slots=True)
class Terms:
    """How a table's columns become a model's terms. Columns go by name, or in an array by position.

    categorical: numeric columns whose values are codes. Text and boolean columns need no mention.
    reference: each column's baseline level, where it is not the first in sorted or declared order.
    missing: "fill" a missing number with the mean and add an indicator, and give missing text a level
        of its own; "drop" such rows from training; or "raise" an error.
    min_count: levels with fewer rows than this are pooled into one, "(other)".
    """

    categorical: Sequence[str | int] = ()
    reference: Mapping[Any, Any] | None = None
    missing: Missing = "fill"
    min_count: float = 1

    def __post_init__(self) -> None:
        if isinstance(self.categorical, str | int):
            object.__setattr__(self, "categorical", (self.categorical,))
        if self.missing not in get_args(Missing):
            raise DataError(f"missing is {self.missing!r}. Choose from {quoted(get_args(Missing))}.")
        if not self.min_count >= 0:
            raise DataError(f"min_count is {self.min_count!r}. Give a number of rows, 0 or more.")


DEFAULT_TERMS = Terms()
