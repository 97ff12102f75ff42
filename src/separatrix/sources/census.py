"""The first pass over partitions: their rows, their classes, and what a schema is learned from."""

import zlib
from dataclasses import dataclass

import numpy as np

from separatrix.findings import DataError
from separatrix.sources.partitions import Piece
from separatrix.tables.columns import Numbers, as_levels
from separatrix.tables.labelled import check_lengths, checked_weights, usable_rows
from separatrix.tables.left_out import LeftOut
from separatrix.tables.summary import Summary, Tally, merge_summaries, merge_tallies, summarise, tally
from separatrix.tables.terms import Terms

_STAMPED_ROWS = 32


@dataclass(frozen=True, slots=True)
class Size:
    """What later passes must find again in a partition."""

    given: int
    used: int
    stamp: int


@dataclass(frozen=True, slots=True, eq=False)
class Census:
    sizes: list[Size]
    left_out: LeftOut
    classes: Tally | None = None  # None where no row is used
    summary: Summary | None = None
    weighted: bool = False
    has_offset: bool = False


def count(name: str, terms: Terms, piece: Piece) -> Census:
    table = piece.table
    if piece.target is None:
        raise DataError("The rows have no target. Name its column: scan(..., target=...).")
    check_lengths(table, {name: piece.target, "the weights": piece.weights, "the offset": piece.offset})
    if table.count == 0:
        return Census([Size(0, 0, 0)], LeftOut())
    levels = as_levels(piece.target)
    weights = None if piece.weights is None else checked_weights(table, piece.weights)
    keep, left_out = usable_rows(table, levels, weights, terms.missing)
    if keep is not None:
        kept = np.flatnonzero(keep)
        table, levels, weights = table.take(kept), levels.take(kept), None if weights is None else weights[kept]
    sizes = [Size(piece.table.count, table.count, stamp(piece))]
    if table.count == 0:
        return Census(sizes, left_out)
    summary = summarise(table, weights, terms)
    return Census(sizes, left_out, tally(levels, weights), summary, weights is not None, piece.offset is not None)


def merge(name: str, a: Census, b: Census) -> Census:
    left_out = a.left_out.then(b.left_out, sum(size.given for size in a.sizes))
    if a.classes is None or a.summary is None or b.classes is None or b.summary is None:
        used = b if a.classes is None else a
        return Census(a.sizes + b.sizes, left_out, used.classes, used.summary, used.weighted, used.has_offset)
    classes, summary = merge_tallies(name, a.classes, b.classes), merge_summaries(a.summary, b.summary)
    return Census(a.sizes + b.sizes, left_out, classes, summary, a.weighted, a.has_offset)


def stamp(piece: Piece) -> int:
    """A checksum of the first rows' numbers, classes, weights and offsets, which tells a partition drawn anew."""
    table, first = piece.table, np.arange(min(piece.table.count, _STAMPED_ROWS))
    numeric = tuple(filter(table.is_numeric, table.names))
    others = [column.take(first) for column in (piece.target, piece.weights, piece.offset) if column is not None]
    cells = [
        c.with_nan().tolist() if isinstance(c, Numbers) else c.values[c.codes[c.codes >= 0]].tolist() for c in others
    ]
    return zlib.crc32(table.numbers(numeric)(slice(0, len(first))).tobytes() + ascii(cells).encode())
