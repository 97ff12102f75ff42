"""The choices of one run of `fit`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from separatrix.findings import DataError, suggestion
from separatrix.tables.terms import Missing

# The command's options are singular and repeatable. As keywords they also take their plurals.
_PLURALS = {"models": "model", "features": "feature"}


@dataclass(frozen=True, kw_only=True)
class Options:
    target: str
    model: Sequence[str] = ()
    feature: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    allow: Sequence[str] = ()
    reference: Any = ()  # a mapping from column to level, or texts of the form COLUMN=LEVEL
    positive: Any = None
    weights: str | None = None
    missing: Missing = "fill"
    folds: int = 10
    groups: str | None = None
    seed: int = 0
    validate: bool = True
    report: bool = True

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.default == () and not hasattr(value := getattr(self, field.name), "items"):
                many = () if value is None else (value,) if isinstance(value, str) else tuple(value)
                object.__setattr__(self, field.name, many)
        if not isinstance(self.seed, int) or self.seed < 0:
            raise DataError(f"The seed is {self.seed!r}. Give a whole number, 0 or more.")


def options_from(keywords: dict[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    given = {}
    for name, value in keywords.items():
        if name in ("no_validate", "no_report"):
            name, value = name.removeprefix("no_"), not value
        if (name := _PLURALS.get(name, name)) not in known:
            raise DataError(f"fit has no option {name!r}. {suggestion(name, known)}")
        given[name] = value
    return Options(**given)
