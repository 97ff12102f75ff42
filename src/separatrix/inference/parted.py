"""A model together with training rows that are in partitions."""

import operator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from separatrix.blocks.block import Ints, Mask
from separatrix.fitting import Fit
from separatrix.inference.subject import Subject, checked, filled_cells
from separatrix.model.model import Model
from separatrix.sources.parted import Parted, parted
from separatrix.sources.partitions import Changed, Partitions, Piece
from separatrix.tables.columns import Column, Levels, Numbers, as_levels, level_text
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled
from separatrix.tables.schema import Category, Schema
from separatrix.tables.table import Table
from separatrix.tables.terms import Terms

SAMPLE_CELLS, _LEAST_ROWS = 1 << 23, 20_000


@dataclass(frozen=True, eq=False)
class PartedSubject(Subject):
    """`data` has each row's class and weight, and no cells."""

    parts: Parted

    def filled(self) -> tuple[int, Subject | None]:
        seen = self.parts.summary
        if not seen.missing.any() and not any(tally.missing for tally in seen.tallies.values()):
            return 0, None
        found = self.parts.fold(partial(_filled, self.model.schema), operator.iadd)
        whole = np.flatnonzero(~np.concatenate([incomplete for incomplete, _ in found]))
        parts = self.parts.take(whole, None if self.data.weights is None else self.data.weights[whole])
        cells = sum(count for _, count in found)
        return cells, parted_subject(self.model, parts) if parts.class_weights.all() else None

    @property
    def held_rows(self) -> int:
        return min(len(self.parts), max(SAMPLE_CELLS // len(self.model.features), _LEAST_ROWS))

    @cached_property
    def held(self) -> Subject:
        schema, data = self.model.schema, self.data
        rows = np.sort(np.random.default_rng(0).choice(len(data), self.held_rows, replace=False, shuffle=False))
        weights = None if data.weights is None else data.weights[rows]
        found = self.parts.take(rows, weights).fold(partial(_cells, schema), operator.iadd)
        *cells, offsets = zip(*found, strict=True)
        columns = {name: _joined(runs) for name, runs in zip(schema.names, cells, strict=True)}
        table = Table(schema.names, len(rows), columns.__getitem__)
        offset = None if data.offset is None else np.concatenate(offsets)
        sample = replace(replace(data, offset=None).take(rows, weights), table=table, offset=offset)
        return Subject(self.model, sample, Encoder(schema, table).rows(sample))


def training_parts(model: Model, source: Partitions) -> Parted:
    """What `training_rows` is for a table in memory."""
    schema = model.schema
    coded = [column.name for column in schema.columns if isinstance(column, Category)]
    terms = Terms(categorical=coded, missing=schema.missing)
    return parted(Changed(source, partial(_with_columns, schema)), terms, model.classes)


def _with_columns(schema: Schema, piece: Piece) -> Piece:
    return replace(piece, table=Encoder(schema, piece.table).table) if piece.table.count else piece


def subject_of_parts(model: Model, fit: Fit | None, parts: Parted) -> Subject:
    return checked(parted_subject(model, parts), fit)


def parted_subject(model: Model, parts: Parted) -> PartedSubject:
    return PartedSubject(model, replace(parts.outline, offset=parts.head.offset), parts.rows(model.schema), parts)


def _filled(schema: Schema, part: Labelled, _: int) -> list[tuple[Mask, int]]:
    return [filled_cells(schema, part.table)]


def _cells(schema: Schema, part: Labelled, _: int) -> list[list[object]]:
    """Each column's cells, and then the offsets."""
    table, span = part.table, slice(0, len(part))
    columns: list[object] = [
        as_levels(table.column(c.name)) if isinstance(c, Category) else Numbers(table.numbers((c.name,))(span)[:, 0])
        for c in schema.columns
    ]
    return [[*columns, part.offset]]


def _joined(runs: tuple[Column, ...]) -> Column:
    if isinstance(runs[0], Numbers):
        return Numbers(np.concatenate([run.values for run in runs]))
    places: dict[str, int] = {}
    codes: list[Ints] = []
    for run in map(as_levels, runs):
        codes.append(np.array([*(places.setdefault(level_text(v), len(places)) for v in run.values), -1])[run.codes])
    return Levels(np.concatenate(codes), np.fromiter(places, object, len(places)))
