"""The training profile: how each numeric column and the score were spread, so that new rows can be compared."""

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.model.reasons import event_place, leads
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled, fractional
from separatrix.tables.schema import Number, Schema
from separatrix.tables.table import Table

if TYPE_CHECKING:
    from separatrix.model.model import Model

_LEAST = 5  # rows in a bin, so that no edge stands beside one person's extreme value


class Bins(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A spread over the bins (-inf, e_1), [e_1, e_2), ..., [e_m, inf), and last the missing cells."""

    name: str
    edges: tuple[float, ...]
    shares: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.shares) != len(self.edges) + 2 or any(a >= b for a, b in pairwise(self.edges)):
            raise ValueError(f"the profile of {self.name!r} needs rising edges, and two more shares than edges")
        if min(self.shares) < 0 or abs(sum(self.shares) - 1) > 1e-4:
            raise ValueError(f"the shares in the profile of {self.name!r} must add up to 1")


class Profile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The shares of a category's levels are in the schema, so only numeric columns are here."""

    rows: Annotated[float, msgspec.Meta(gt=0)]  # that the shares were counted on
    columns: tuple[Bins, ...]
    scores: tuple[Bins, ...]  # by class: see `class_leads`
    cases: Annotated[float, msgspec.Meta(gt=0)] | None = None  # see `effective_cases`

    def check(self, schema: Schema, classes: int) -> None:
        numeric = [column.name for column in schema.columns if isinstance(column, Number)]
        if [bins.name for bins in self.columns] != numeric or len(self.scores) != (1 if classes == 2 else classes):
            raise ValueError("`profile` does not match the numeric columns of `schema`, or the classes")


def profile(model: "Model", data: Labelled) -> Profile:
    """Summarise training rows. A sample of some thousands serves: its noise in a PSI is about 9 / rows."""
    names = tuple(column.name for column in model.schema.columns if isinstance(column, Number))
    cells = Encoder(model.schema, data.table).table.numbers(names)(slice(0, len(data))).T
    counts = row_counts(data.weights)
    return Profile(
        float(len(data) if counts is None else counts.sum()),
        tuple(binned(name, values, counts) for name, values in zip(names, cells, strict=True)),
        tuple(binned(name, values, counts) for name, values in class_leads(model, data.table).items()),
        effective_cases(data),
    )


def effective_cases(data: Labelled) -> float | None:
    """Kish's (sum w)^2 / sum w^2, where each row is one case whatever its weight. None where rows or copies count."""
    if (weights := data.weights) is None:
        return None
    single = fractional(weights) or (data.groups is not None and np.bincount(data.groups).max() == 1)
    return float(1 / np.square(weights / weights.sum()).sum()) if single else None


def row_counts(weights: Floats | None) -> Floats | None:
    """Weights as numbers of rows. Fractional ones count no copies, so they are scaled to a mean of 1."""
    return weights / weights.mean() if weights is not None and fractional(weights) else weights


def class_leads(model: "Model", table: Table) -> dict[str, Floats]:
    """The event's log-odds or, among more than two classes, each one's score less the mean of the others'."""
    places = [event_place(model)] if len(model.classes) == 2 else list(range(len(model.classes)))
    contrasts = leads(model)[places]
    values = model.apply(table, lambda scores: contrasts @ scores, len(places))[0]
    return {model.class_names[place]: lead for place, lead in zip(places, values.T, strict=True)}


def bin_places(values: Floats, edges: tuple[float, ...]) -> Ints:
    """Each row's place among the bins that `Bins` describes."""
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))


def binned(name: str, values: Floats, counts: Floats | None, parts: int = 10) -> Bins:
    """Up to `parts` bins of about equal shares, cut in the gap between two values that is nearest each quantile."""
    present = np.count_nonzero(~np.isnan(values))
    if counts is None:
        ordered, ends = np.sort(values), np.arange(1.0, len(values) + 1)
    else:
        ordered, ends = values[order := np.argsort(values)], counts[order].cumsum()
    total = ends[present - 1] if present else 0.0
    gaps = np.flatnonzero(np.diff(ordered) > 1e-12 * np.abs(ordered[1:]))  # rounding noise is no gap
    gaps = gaps[(ends[gaps] >= _LEAST) & (ends[gaps] <= total - _LEAST)]
    marks = total * np.arange(1, parts) / parts
    nearest = gaps[np.searchsorted((ends[gaps[1:]] + ends[gaps[:-1]]) / 2, marks)] if len(gaps) else gaps
    edges, below = [], [0.0]
    for gap in nearest.tolist():
        if ends[gap] - below[-1] >= _LEAST:
            edges.append(_round_between(float(ordered[gap]), float(ordered[gap + 1])))
            below.append(ends[gap])
    shares = np.diff([*below, total, ends[-1]]) / ends[-1]
    return Bins(name, tuple(edges), tuple(shares.round(6).tolist()))


def _round_between(low: float, high: float) -> float:
    """A short decimal strictly between two values, from which neither can be told."""
    return round(low / 2 + high / 2, -math.floor(math.log10(high / 2 - low / 2)))
