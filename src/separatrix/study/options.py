"""The choices of one run of `fit`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from separatrix.findings import DataError, suggestion, whole_number
from separatrix.tables.terms import Missing, Terms, listed

# The command's options are singular and repeatable. As keywords they also take their plurals.
_PLURALS = {"models": "model", "features": "feature", "splines": "spline", "interactions": "interaction"}


@dataclass(frozen=True, kw_only=True)
class Options:
    """docs/command.md says what each means."""

    target: str
    model: Sequence[str] = ()
    positive: Any = None

    feature: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    allow: Sequence[str] = ()
    reference: Any = ()  # a mapping from column to level, or texts of the form COLUMN=LEVEL
    spline: Sequence[str] = ()
    knots: int | None = None
    interaction: Sequence[Any] = ()
    min_count: float = 5
    weights: str | None = None
    missing: Missing = "fill"

    folds: int | None = None
    repeats: int | None = None
    groups: str | None = None
    time: str | None = None
    split: Any = None  # shares, as text such as "60/20/20" or as numbers
    test: Any = None  # a path or a frame
    seed: int = 0

    threshold: float | None = None
    cost_ratio: float | None = None
    sensitivity: float | None = None
    prevalence: float | None = None
    by: str | None = None

    validate: bool = True
    report: bool = True
    scheduler: str | None = None

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    na: Sequence[str] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.default == () and not hasattr(value := getattr(self, field.name), "items"):
                object.__setattr__(self, field.name, listed(value))
        self._check_names()
        Terms(min_count=self.min_count, interactions=self.interaction)  # checks them before they are used
        object.__setattr__(self, "seed", whole_number("The seed", self.seed, 0))
        for name in ("threshold", "cost_ratio", "sensitivity", "prevalence"):
            if not isinstance(value := getattr(self, name), Real | None):
                raise DataError(f"{flag(name)} is {value!r}. Give a number.")
        self._at_most_one("threshold", "cost_ratio", "sensitivity")
        self._at_most_one("split", "test")
        if self.time is not None:
            check_forward_repeats(flag("repeats"), self.repeats)
        for name in ("threshold", "prevalence"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1:
                raise DataError(f"{flag(name)} is {value!r}. Give a probability between 0 and 1.")
        if not self.validate and (given := self._given("split", "test", "sensitivity", "folds", "repeats")):
            raise DataError(f"{given[0]} needs validation. Leave out one of it and --no-validate.")
        if len(self.shares) == 3 and (given := self._given("folds", "repeats")):
            raise DataError(f"A split in three has its own validation part. Leave out {given[0]}, or split in two.")

    @property
    def shares(self) -> tuple[float, ...]:
        """The parts of `split` as shares of 1: training, perhaps validation, and test."""
        if self.split is None:
            return ()
        try:
            parts = [float(part) for part in (self.split.split("/") if isinstance(self.split, str) else self.split)]
        except (TypeError, ValueError):
            parts = []
        if len(parts) not in (2, 3) or not min(parts) > 0 or round(sum(parts), 6) not in (1, 100):
            raise DataError(f"--split is {self.split!r}. Give two or three shares that add up to 100, as in 60/20/20.")
        return tuple(part / sum(parts) for part in parts)

    @property
    def roles(self) -> dict[str, str]:
        """The columns that are never features, by role."""
        named = {"target": self.target, "weight": self.weights, "group": self.groups, "time": self.time}
        return {role: name for role, name in named.items() if name is not None}

    def _check_names(self) -> None:
        """The estimators take a column's cells where a study takes its name."""
        given = {name: getattr(self, name) for name in ("model", "feature", "ignore", "categorical", "allow", "spline")}
        given |= {
            name: [value] for name in ("weights", "groups", "time", "by") if (value := getattr(self, name)) is not None
        }
        if not hasattr(self.reference, "items"):
            given["reference"] = self.reference
        for name, values in ({"target": [self.target]} | given).items():
            if kinds := [type(value).__name__ for value in values if not isinstance(value, str)]:
                what = "a model" if name == "model" else "a column of the table"
                raise DataError(f"{name} takes the name of {what}, as text, and not a value of type {kinds[0]}.")

    def _given(self, *names: str) -> list[str]:
        return [flag(name) for name in names if getattr(self, name) is not None]

    def _at_most_one(self, *names: str) -> None:
        if len(given := self._given(*names)) > 1:
            raise DataError(f"{' and '.join(given)} set the same thing. Give only one of them.")


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def check_forward_repeats(name: str, repeats: int | None) -> None:
    if repeats not in (None, 1):
        raise DataError(f"Folds that look forward in time come out the same each time. Leave out {name}.")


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
