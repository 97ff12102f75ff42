"""Replaying a schema: a table's cells become blocks of terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TypeVar

import numpy as np

from separatrix.blocks.block import Block, Csr, Floats, Ints, SparsePart
from separatrix.blocks.fold import spans
from separatrix.blocks.rows import HeldRows, Layout, LocalRows, NotFiniteError, Rows
from separatrix.findings import DataError, Finding, counted, quoted, suggestion
from separatrix.tables.columns import LONGEST_WHOLE, Numbers, as_levels, from_array, level_text
from separatrix.tables.device import DeviceTable
from separatrix.tables.labelled import Labelled
from separatrix.tables.schema import MISSING, Category, Number, Schema
from separatrix.tables.sparse import SparseTable
from separatrix.tables.sparse_terms import SparseTerms, sparse_terms
from separatrix.tables.splines import Curves
from separatrix.tables.survey import refuse_missing, survey
from separatrix.tables.table import Table

Result = TypeVar("Result")

_MOST_DENSE_LEVELS = 24  # indicator terms up to this many, or in a small table, are quicker dense
_SMALL = 1 << 17  # cells
_CURVE_WORK = 64  # doubles allowed for each cell of a spline, so that the work stays in the nearest caches
_NO_CLASSES = np.zeros(0, dtype=np.uint8)


@dataclass(frozen=True, slots=True, eq=False)
class _Coded:
    """A category's cells as places in its levels. The place after the last stands for a level not seen."""

    column: Category
    place: range
    codes: Ints

    def terms(self, span: slice) -> Floats:
        """The column's terms in a run of rows, of shape (levels - 1, n)."""
        codes = self.codes[span]
        terms = (codes == np.arange(1, len(self.place) + 1, dtype=codes.dtype)[:, None]).astype(np.float64)
        if (unseen := codes > len(terms)).any():
            terms[:, unseen] = np.array(self.column.shares[1:])[:, None]
        return terms  # type: ignore[no-any-return]


class Encoder:
    """Turns runs of a table's rows into blocks. `findings` says what the table held that training did not.

    With `in_place`, the blocks of a table on a device stay there, for as long as its cells are the terms themselves.
    """

    def __init__(self, schema: Schema, table: Table, in_place: bool = False) -> None:
        self.schema = schema
        self.table = table = table if table.names == schema.names else _matched(schema, table)
        self.findings: list[Finding] = []
        self._surprises: dict[str, float] = {}  # missing cells in columns that had none in training
        self._coded: list[_Coded] = []
        self._sparse: dict[tuple[int, int], SparsePart] | None = None
        self.width = len(schema.terms)  # the doubles that one row takes in a block
        self._direct = schema.plain
        self._scattered: SparseTerms | None = None
        self._on_device = False
        self._read: Callable[[slice], Floats]
        if isinstance(table, SparseTable):
            self._scatter(table)
        elif self._direct and in_place and isinstance(table, DeviceTable):
            self._read, self._on_device = table.on_device, True
        elif self._direct:
            self._read = table.numbers(schema.names)
        else:
            self._plan()

    def run(self, work: Callable[[], Result]) -> Result:
        """Do work on the blocks. Only if its sums are not finite, look for missing cells and do it again."""
        try:
            result = work()
        except NotFiniteError:
            self.look()
            try:
                result = work()
            except NotFiniteError:
                raise DataError(
                    "Some cells are so far from the others that the arithmetic overflows. Check their units."
                ) from None
        if self._surprises:
            self._report_surprises()
        return result

    def rows(self, data: Labelled) -> Rows:
        """The table, which is `data`'s, as labelled rows. One block, or views, are made only once."""
        layout = self.schema.layout(data.label_texts())
        if self._scattered is not None:
            if len(self._scattered.unflagged) and not self._looked:
                raise NotFiniteError  # as the sums over a dense table would
            blocks = [self.block(span, data) for span in self._scattered.pieces()]
            return HeldRows(replace(layout, sparse=True), data.class_weights, blocks)
        # A block's products are p x p, so give it enough rows to be worth them.
        pieces = spans(len(data), self.width, min(2 * self.width, 2048), self._on_device)
        if self._on_device:
            return self._device_rows(data, pieces, replace(layout, on_device=True))
        first = slice(0, 1)
        if len(pieces) == 1 or (self._direct and np.may_share_memory(self._read(first), self._read(first))):
            return HeldRows(layout, data.class_weights, [self.block(span, data) for span in pieces])
        readers = [partial(self.block, span, data) for span in pieces]
        return LocalRows(layout, len(data), data.class_weights, readers)

    def _device_rows(self, data: Labelled, pieces: list[slice], layout: Layout) -> Rows:
        """The classes, weights and offsets go to the device once."""
        move = self.block(slice(0, 1)).near
        weights, offset = (None if values is None else move(values) for values in (data.weights, data.offset))
        moved = replace(data, classes=move(data.classes), weights=weights, offset=offset)
        readers = [partial(self.block, span, moved) for span in pieces]
        return LocalRows(
            layout, len(data), data.class_weights, readers, lambda: Encoder(self.schema, self.table).rows(data)
        )

    def block(self, span: slice, data: Labelled | None = None) -> Block:
        dense, sparse = (self._read(span), None) if self._direct else self._assemble(span)
        if data is None:
            return Block(dense, sparse, _NO_CLASSES, None, span.start)
        weights, offset = (None if values is None else values[span] for values in (data.weights, data.offset))
        return Block(dense, sparse, data.classes[span], weights, span.start, offset)

    def pieces(self, work_width: int) -> list[slice]:
        """Runs of rows for work that takes `work_width` doubles for each, beside the row itself."""
        if self._scattered is not None:
            return self._scattered.pieces(work_width)
        return spans(self.table.count, self.width + work_width, 256, self._on_device)

    def _scatter(self, table: SparseTable) -> None:
        """A sparse table's missing cells are filled at once. Another encoder takes its few dense columns."""
        self._scattered = scattered = sparse_terms(self.schema, table)
        self._few = Encoder(scattered.few, scattered.few_table)
        self.findings, self._surprises = self._few.findings, self._few._surprises
        for place, count in zip(*np.unique(scattered.unflagged, return_counts=True), strict=True):
            self._surprises[table.names[place]] = count
        self._direct = self._looked = False

    def codes(self, name: str) -> Ints:
        """A category's cells as places in its levels. The place after the last stands for a level not seen."""
        return self._category(name).codes

    def _category(self, name: str) -> _Coded:
        return next(coded for coded in self._coded if coded.column.name == name)

    def _plan(self) -> None:
        pairs = list(zip(self.schema.columns, self.schema.places, strict=True))
        numbers = [(column, place) for column, place in pairs if isinstance(column, Number)]
        self._coded = [self._code(column, place) for column, place in pairs if isinstance(column, Category)]
        self._names = tuple(column.name for column, _ in numbers)
        self._read, self._on_device = self.table.numbers(self._names), False
        self._means = np.array([column.mean for column, _ in numbers])
        self._flagged = np.flatnonzero([column.indicator for column, _ in numbers])
        self._filled = self._flagged
        self._sparse_at = np.array([term for coded in self._coded for term in coded.place], dtype=np.intp)
        dense_at = np.arange(len(self.schema.terms))
        if len(self._sparse_at) > _MOST_DENSE_LEVELS and self.table.count * len(dense_at) > _SMALL:
            self._sparse = {}
            dense_at = np.setdiff1d(dense_at, self._sparse_at)
            self.width = len(dense_at) + 2 * len(self._coded)
        self._dense_at = dense_at
        # Where each number and its last term, which is any indicator, stand among the dense terms.
        self._numbers = dense_at.searchsorted([place[0] for _, place in numbers])
        self._flags = dense_at.searchsorted([place[-1] for _, place in numbers])[self._flagged]
        self._splines = []  # for each number of knots: where its columns stand, where their terms do, and the curves
        for count in {len(column.knots) for column, _ in numbers} - {0}:
            alike = [j for j, (column, _) in enumerate(numbers) if len(column.knots) == count]
            at = self._numbers[alike]
            self._splines.append((at, at[:, None] + range(1, count - 1), Curves([numbers[j][0].knots for j in alike])))
        self._direct = False

    def look(self) -> None:
        """Look for missing cells in every numeric column, and fill them from now on."""
        if self._scattered is not None:
            survey(self.table, self.table.names)  # which refuses an infinite cell
            self._few.look()
            self._looked = True
            return
        if self._direct:
            self._plan()
        missing = survey(self.table, self._names).missing
        self._filled = np.union1d(self._flagged, np.flatnonzero(missing))
        for place in np.setdiff1d(self._filled, self._flagged):
            self._surprises[self._names[place]] = missing[place]

    def _assemble(self, span: slice) -> tuple[Floats, SparsePart | None]:
        if self._scattered is not None:
            return self._scattered.joined(self._few.block(span), span)
        cells = self._read(span)
        if self._sparse is not None and len(self._filled) == 0 and len(self._dense_at) == len(self._numbers):
            return cells, self._sparse_part(span)
        columns = np.empty((len(self._dense_at), len(cells)))
        columns[self._numbers] = cells.T
        if len(self._filled):
            columns[self._flags] = np.isnan(columns[self._numbers[self._flagged]])
            holed = columns[self._numbers[self._filled]]
            np.copyto(holed, self._means[self._filled, None], where=np.isnan(holed))
            columns[self._numbers[self._filled]] = holed
        for lines, bends, curves in self._splines:
            for some in spans(len(lines), _CURVE_WORK * len(cells)):
                columns[bends[some]] = curves.terms(columns[lines[some]], some)
        for pair, place in zip(self.schema.interactions, self.schema.product_places, strict=True):
            first, second = (self._factors(name, span, columns) for name in pair)
            at = self._dense_at.searchsorted(place.start)
            columns[at : at + len(place)] = (first[:, None] * second).reshape(len(place), len(cells))
        if self._sparse is not None:
            return columns.T, self._sparse_part(span)
        for coded in self._coded:
            columns[coded.place.start : coded.place.stop] = coded.terms(span)
        return columns.T, None

    def _factors(self, name: str, span: slice, columns: Floats) -> Floats:
        if name not in self._names:
            return self._category(name).terms(span)
        at = self._numbers[self._names.index(name)]
        return columns[at : at + len(self.schema[name].factors())]

    def _sparse_part(self, span: slice) -> SparsePart:
        """Built on the first pass and kept: it holds an index for each cell that is not the reference level."""
        assert self._sparse is not None
        if (key := (span.start, span.stop)) not in self._sparse:
            self._sparse[key] = SparsePart(_indicators(self._coded, span), self._sparse_at, self._dense_at)
        return self._sparse[key]

    def _code(self, column: Category, place: range) -> _Coded:
        given = self.table.column(column.name)
        if isinstance(given, Numbers) and given.text is not None and column.cells == "text":
            given = from_array(given.text, column.name)
        cells = as_levels(given)
        index, unseen = column.codes(), len(column.levels)
        texts = [*map(level_text, cells.values), MISSING]
        lookup = np.array([index.get(text, index.get(_respelled(text, column), unseen)) for text in texts])
        if (lookup == unseen).any():
            counts = np.roll(np.bincount(cells.codes + 1, minlength=len(texts)), -1) * (lookup == unseen)
            if counts[-1]:
                self._surprises[column.name] = counts[-1]
            if counts[:-1].any():
                new = tuple(texts[code] for code in np.flatnonzero(counts[:-1]))
                message = (
                    f"Column {column.name!r} holds {quoted(new)} in {counted(counts[:-1].sum(), 'row')}, which "
                    "training did not see. Such a cell scores as the column's training average. "
                    "Check the spelling, or fit again with such rows."
                )
                self.findings.append(Finding("unseen_level", message, (column.name,), levels=new))
        return _Coded(column, place, lookup.astype(np.min_scalar_type(unseen))[cells.codes])

    def _report_surprises(self) -> None:
        names = tuple(name for name in self.schema.names if name in self._surprises)
        if self.schema.missing == "raise":
            refuse_missing(self.table, names[0])
        message = (
            f"Found {counted(sum(self._surprises.values()), 'missing cell')} in {quoted(names)}, where "
            "training had none. Such a cell scores as the column's training average. Fill in those that you can."
        )
        self.findings.append(Finding("missing_values", message, names))
        self._surprises = {}


def _respelled(text: str, column: Category) -> str:
    """Another spelling under which a column of numbers or booleans may know this cell."""
    if column.cells == "boolean":
        return {"1": "true", "0": "false"}.get(text, text.lower())
    try:
        return level_text(float(text)) if column.cells == "number" and abs(float(text)) < LONGEST_WHOLE else text
    except ValueError:
        return text


@lru_cache(maxsize=4)
def _ones(count: int) -> Floats:
    """Blocks share their entries, which then stay in the cache."""
    return np.ones(count)


def _indicators(categories: list[_Coded], span: slice) -> Csr:
    from scipy.sparse import csr_array, hstack, kron

    widths = np.array([len(coded.place) for coded in categories], dtype=np.int32)
    codes = np.array([coded.codes[span] for coded in categories], dtype=np.int32).T
    unseen = codes > widths
    marked = (codes > 0) & ~unseen
    indices = (codes + (widths.cumsum(dtype=np.int32) - widths - 1))[marked]
    pointers = np.zeros(len(codes) + 1, dtype=np.int32)
    np.cumsum(marked.sum(axis=1), out=pointers[1:])
    values = csr_array(
        (_ones(1 << len(indices).bit_length())[: len(indices)], indices, pointers), shape=(len(codes), widths.sum())
    )
    if unseen.any():
        shares = [csr_array(np.array([coded.column.shares[1:]])) for coded in categories]
        values = values + hstack([kron(csr_array(unseen[:, [j]]), share) for j, share in enumerate(shares)], "csr")
    return values


def _matched(schema: Schema, table: Table) -> Table:
    """The schema's columns from the table: by name, or by position if either of them has no names."""
    if (schema.named and table.named) or (table.named and set(schema.names) <= set(table.names)):
        present = set(table.names)
        if absent := [name for name in schema.names if name not in present]:
            others = [name for name in table.names if name not in schema.names]
            hint = suggestion(absent[0], others) if others else ""
            raise DataError(
                f"The table lacks the model's column {quoted(absent)}. "
                + (hint if hint.endswith("?") else "Add it, with empty cells where it is unknown.")
            )
        return table.select(schema.names)
    if len(table.names) != len(schema.names):
        raise DataError(
            f"X has {len(table.names)} features, but Model is expecting {len(schema.names)} features as input: "
            f"{quoted(schema.names)}. Give those, in that order."
        )
    return table.select(table.names, renamed=schema.names)
