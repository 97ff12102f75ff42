"""The schema: all that is learned about a table's columns, and the terms that they become."""

from functools import cached_property
from typing import Literal

import msgspec

from separatrix.blocks.block import Floats
from separatrix.blocks.rows import Layout
from separatrix.tables.terms import Missing

MISSING = "(missing)"
OTHER = "(other)"


class Number(msgspec.Struct, frozen=True, tag="number", omit_defaults=True, forbid_unknown_fields=True):
    """A numeric column. A missing cell becomes `mean`, and sets the indicator if there is one."""

    name: str
    mean: float
    indicator: bool = False

    def terms(self) -> list[str]:
        return [self.name, f"{self.name}={MISSING}"] if self.indicator else [self.name]


class Category(msgspec.Struct, frozen=True, tag="category", omit_defaults=True, forbid_unknown_fields=True):
    """A column of levels, with one 0/1 term for each level after the first.

    A level that training never saw sets each term to its level's share of the training rows.
    """

    name: str
    cells: Literal["text", "number", "boolean"]
    levels: tuple[str, ...]
    shares: tuple[float, ...]
    aliases: dict[str, str] = {}  # other values seen in training, and the level that each counts as

    def __post_init__(self) -> None:
        if not 0 < len(set(self.levels)) == len(self.levels) == len(self.shares):
            raise ValueError(f"column {self.name!r} needs distinct levels, and one share for each")
        if min(self.shares) < 0 or abs(sum(self.shares) - 1) > 1e-6:
            raise ValueError(f"the shares of column {self.name!r} must add up to 1")
        if not set(self.aliases.values()) <= set(self.levels):
            raise ValueError(f"each alias of column {self.name!r} must stand for one of its levels")

    def terms(self) -> list[str]:
        return [
            self.name if self.cells == "boolean" and level == "true" else f"{self.name}={level}"
            for level in self.levels[1:]
        ]


class Schema(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """The columns of a model, in order. `named` is false for an array, whose columns go by position."""

    columns: tuple[Number | Category, ...]
    missing: Missing
    named: bool

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple([column.name for column in self.columns])

    @cached_property
    def plain(self) -> bool:
        """Whether the terms are just the columns."""
        return all(type(column) is Number and not column.indicator for column in self.columns)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return self.names if self.plain else tuple(term for c in self.columns for term in c.terms())

    @cached_property
    def places(self) -> tuple[range, ...]:
        """Where each column's terms stand among all the terms."""
        places, start = [], 0
        for column in self.columns:
            width = 1 + column.indicator if isinstance(column, Number) else len(column.levels) - 1
            places.append(range(start, start := start + width))
        return tuple(places)

    def layout(self, labels: tuple[str, ...]) -> Layout:
        if self.plain:
            return Layout(self.names, tuple(zip(self.names)), (), labels)
        pairs = list(zip(self.columns, self.places, strict=True))
        sources = tuple((column.name,) for column, place in pairs for _ in place)
        runs = (place[1:] if isinstance(column, Number) else place for column, place in pairs)
        return Layout(self.terms, sources, tuple(filter(None, runs)), labels)

    def with_means(self, means: Floats) -> "Schema":
        """The same schema, with the training means of the terms as its fill values and shares."""
        values = means.tolist()
        if self.plain:
            return Schema(tuple(map(Number, self.names, values)), self.missing, self.named)
        columns: list[Number | Category] = []
        for column, place in zip(self.columns, self.places, strict=True):
            if isinstance(column, Number):
                columns.append(column if column.indicator else Number(column.name, values[place.start]))
            else:
                shares = [max(share, 0.0) for share in values[place.start : place.stop]]
                columns.append(msgspec.structs.replace(column, shares=(max(1 - sum(shares), 0.0), *shares)))
        return Schema(tuple(columns), self.missing, self.named)
