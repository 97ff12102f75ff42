"""The schema: all that is learned about a table's columns, and the terms that they become."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise, product, starmap
from typing import Literal, TypeVar

import msgspec

from separatrix.blocks.block import Floats
from separatrix.blocks.rows import Layout, OwnSources
from separatrix.tables.terms import Missing

MISSING = "(missing)"
OTHER = "(other)"

Cells = Literal["text", "number", "boolean"]
Item = TypeVar("Item")


class Number(msgspec.Struct, frozen=True, tag="number", omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A numeric column. A missing cell becomes `mean`, and sets the indicator if there is one.

    Its terms are the value, then a spline's non-linear terms, then the indicator.
    """

    name: str
    mean: float
    indicator: bool = False
    knots: tuple[float, ...] = ()
    unit: str | None = None  # that stood beside its numbers in the training file

    def __post_init__(self) -> None:
        if self.knots and (len(self.knots) < 3 or any(a >= b for a, b in pairwise(self.knots))):
            raise ValueError(f"column {self.name!r} needs three or more rising knots")

    def factors(self) -> list[str]:
        """The terms that an interaction multiplies."""
        return [self.name, *(f"{self.name}[{j}]" for j in range(1, len(self.knots) - 1))]

    def terms(self) -> list[str]:
        return [*self.factors(), f"{self.name}={MISSING}"] if self.indicator else self.factors()


class Category(msgspec.Struct, frozen=True, tag="category", omit_defaults=True, forbid_unknown_fields=True):
    """A column of levels, with one 0/1 term for each level after the first.

    A level that training never saw sets each term to its level's share of the training rows.
    """

    name: str
    cells: Cells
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

    def codes(self) -> dict[str, int]:
        """The place among the levels of each text that training saw."""
        codes = {level: code for code, level in enumerate(self.levels)}
        return codes | {alias: codes[level] for alias, level in self.aliases.items()}

    def terms(self) -> list[str]:
        return [
            self.name if self.cells == "boolean" and level == "true" else f"{self.name}={level}"
            for level in self.levels[1:]
        ]

    def factors(self) -> list[str]:
        return self.terms()


class Schema(msgspec.Struct, frozen=True, dict=True, omit_defaults=True, forbid_unknown_fields=True):
    """The columns of a model, in order. `named` is false for an array, whose columns go by position.

    After the columns' terms come those of each interaction: every product of a factor of its first column
    with one of its second, the second's changing fastest.
    """

    columns: tuple[Number | Category, ...]
    missing: Missing
    named: bool
    interactions: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if self.interactions and not {name for pair in self.interactions for name in pair} <= set(self.names):
            raise ValueError("an interaction names a column that the schema lacks")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple([column.name for column in self.columns])

    @cached_property
    def plain(self) -> bool:
        """Whether the terms are just the columns."""
        return not self.interactions and all(type(c) is Number and not (c.indicator or c.knots) for c in self.columns)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        if self.plain:
            return self.names
        products = (product(self[a].factors(), self[b].factors()) for a, b in self.interactions)
        return (*self._by_term(self.names, lambda at: self.columns[at].terms()), *map(":".join, chain(*products)))

    @cached_property
    def _expanded(self) -> list[int]:
        """The places of the columns that are not just one term. Only these cost work, of what may be a million."""
        return [at for at, c in enumerate(self.columns) if type(c) is not Number or c.indicator or c.knots]

    def _by_term(self, by_column: Sequence[Item], expand: Callable[[int], Iterable[Item]]) -> list[Item]:
        """Something for each column's own terms: its item if it is just one term, and otherwise what `expand` gives."""
        items: list[Item] = []
        done = 0
        for at in self._expanded:
            items += by_column[done:at]
            items += expand(at)
            done = at + 1
        return [*items, *by_column[done:]]

    @cached_property
    def places(self) -> tuple[range, ...]:
        """Where each column's own terms stand among all the terms."""
        return _runs(0, self.widths)

    @cached_property
    def widths(self) -> list[int]:
        """The number of each column's own terms."""
        widths = [1] * len(self.columns)
        for at in self._expanded:
            widths[at] = len(self.columns[at].terms())
        return widths

    @cached_property
    def product_places(self) -> tuple[range, ...]:
        """Where each interaction's terms stand."""
        widths = [len(self[a].factors()) * len(self[b].factors()) for a, b in self.interactions]
        return _runs(sum(self.widths), widths)

    @cached_property
    def _by_name(self) -> dict[str, Number | Category]:
        return dict(zip(self.names, self.columns, strict=True))

    def __getitem__(self, name: str) -> Number | Category:
        return self._by_name[name]

    def layout(self, labels: tuple[str, ...]) -> Layout:
        if self.plain:
            return Layout(self.names, OwnSources(self.names), (), labels)
        ends = list(accumulate(self.widths))
        pairs = [(self.columns[at], range(ends[at] - self.widths[at], ends[at])) for at in self._expanded]
        own = self._by_term(self.names, lambda at: [self.names[at]] * self.widths[at])
        made_of = zip(self.interactions, self.product_places, strict=True)
        sources = (*zip(own), *(names for names, place in made_of for _ in place))
        runs = (place[len(c.factors()) :] if isinstance(c, Number) else place for c, place in pairs)
        curves = tuple(term for c, place in pairs if isinstance(c, Number) for term in place[1 : len(c.factors())])
        return Layout(self.terms, sources, tuple(filter(None, runs)), labels, curves)

    def with_means(self, means: Floats) -> "Schema":
        """The same schema, with the training means of the terms as its fill values and shares."""
        values = means.tolist()
        if self.plain:
            return plain_schema(self.names, values, self.missing, self.named)
        columns: list[Number | Category] = []
        for column, place in zip(self.columns, self.places, strict=True):
            if isinstance(column, Number):
                columns.append(
                    column if column.indicator else msgspec.structs.replace(column, mean=values[place.start])
                )
            else:
                shares = [max(share, 0.0) for share in values[place.start : place.stop]]
                columns.append(msgspec.structs.replace(column, shares=(max(1 - sum(shares), 0.0), *shares)))
        return msgspec.structs.replace(self, columns=tuple(columns))


def plain_schema(names: tuple[str, ...], means: Iterable[float], missing: Missing, named: bool) -> Schema:
    """The schema of complete numeric columns. What is known is not worked out again, as they may be a million."""
    schema = Schema(tuple(map(Number, names, means)), missing, named)
    vars(schema).update(names=names, plain=True)
    return schema


def _runs(start: int, widths: list[int]) -> tuple[range, ...]:
    return tuple(starmap(range, pairwise(accumulate(widths, initial=start))))
