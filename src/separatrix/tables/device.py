"""An array on a device as a table. Work that is not written for the device reads one copy of it on the host."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from numpy.typing import NDArray

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.device import as_doubles, namespace, take_rows, to_host
from separatrix.tables.columns import Column, Levels
from separatrix.tables.table import Table

_MOST_BYTE_CODES = 255


class DeviceTable(Table):
    __slots__ = ("_fetch", "cells")

    def __init__(
        self,
        names: tuple[str, ...],
        cells: Any,
        index: Ints | None = None,
        fetch: Callable[[], NDArray[Any]] | None = None,
    ) -> None:
        super().__init__(names, cells.shape[0] if index is None else len(index), None, named=False, index=index)
        self.cells, self._fetch = cells, fetch or cache(partial(to_host, cells))

    def on_device(self, span: slice) -> Floats:
        """A run of rows as doubles. For an array of doubles it is a view."""
        return as_doubles(self.cells[span, :] if self._index is None else take_rows(self.cells, self._index[span]))

    def is_numeric(self, name: str) -> bool:
        return True

    def all_numeric(self) -> bool:
        return True

    def column(self, name: str) -> Column:
        return self._on_host().column(name)

    def take(self, rows: Ints) -> "DeviceTable":
        return DeviceTable(self.names, self.cells, rows if self._index is None else self._index[rows], self._fetch)

    def select(self, names: Sequence[str], renamed: Sequence[str] | None = None) -> Table:
        if tuple(names) != self.names:
            return self._on_host().select(names, renamed)
        return DeviceTable(tuple(renamed or names), self.cells, self._index, self._fetch)

    def numbers(self, names: tuple[str, ...]) -> Callable[[slice], Floats]:
        return self._on_host().numbers(names)

    def _on_host(self) -> Table:
        return Table(self.names, self.count, None, self._fetch(), named=False, index=self._index)


def device_labels(values: Any) -> Levels | None:
    """Labels on a device, as one byte for each row on the host. None unless they are a few plain numbers."""
    xp = namespace(values)
    if values.ndim != 1 or not values.size or not xp.isdtype(values.dtype, ("integral", "real floating")):
        return None
    found = xp.unique_counts(values)
    distinct, counts = to_host(found.values), to_host(found.counts)
    if len(distinct) > _MOST_BYTE_CODES or (distinct != distinct).any():
        return None
    codes = xp.astype(xp.searchsorted(xp.sort(found.values), values), xp.uint8)
    return Levels(to_host(codes), distinct[order := distinct.argsort()], counts[order])
