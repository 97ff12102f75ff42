"""A random sample of many rows, on which most of the solving is done."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints, stack
from separatrix.blocks.fold import spans
from separatrix.blocks.rows import NotFiniteError, Rows

_LEAST_ROWS = 8_000
_ROWS_PER_PARAMETER = 25
_LEAST_UNUSUAL = 50  # sampled rows that must differ from a term's usual value
_SEED = 20_240_229


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """Rows drawn with known chances. Each weighs its own weight over its chance, so sums estimate the table's."""

    blocks: list[Block]
    least_chance: float  # so a sum of positive parts over all rows is at least this share of the sample's
    mean: Floats  # of each term over all the rows


def sample_size(rows: Rows) -> int | None:
    """How many rows to sample, or None where the rows are few enough to solve on them all."""
    terms = len(rows.layout.terms) + 1
    size = max(_LEAST_ROWS, _ROWS_PER_PARAMETER * terms * (len(rows.layout.labels) - 1))
    if rows.count < 4 * size:
        return None
    return max(size, min(rows.count // 32, 2_000_000 // terms))


def draw(rows: Rows, size: int) -> Sample:
    """Sample at random within classes, favouring heavy rows, rare classes and rare values of a term.

    A row's luck depends only on its place, so the block size does not change the sample.
    """
    weights = rows.class_weights
    # Half the sample follows the classes' shares, and half is split equally among them.
    rates = 0.5 * size * (1 / weights.sum() + 1 / (len(weights) * weights))

    def by_class(block: Block) -> Floats:
        return block.weighted(rates.take(block.classes))

    blocks, least, totals = _drawn(rows, by_class)
    if not np.isfinite(totals).all():
        raise NotFiniteError
    usual = blocks[0].typical(101)
    thin, counts = _thin_terms(blocks, usual)
    if len(thin):
        boosts = np.where(counts > 0, 2 * _LEAST_UNUSUAL / np.maximum(counts, 1), rows.count)[None]

        def with_rare_values(block: Block) -> Floats:
            return by_class(block) * np.maximum(block.differs(thin, usual[thin]).scores(boosts)[0], 1.0)  # type: ignore[no-any-return]

        blocks, least, _ = _drawn(rows, with_rare_values)
    return Sample(blocks, least, totals / weights.sum())


def _drawn(rows: Rows, chance_of: Callable[[Block], Floats]) -> tuple[list[Block], float, Floats]:
    def pick(block: Block) -> tuple[list[Block], float, Floats]:
        luck = np.random.Generator(np.random.PCG64(_SEED).advance(block.start)).random(len(block))
        chances = chance_of(block)
        totals = block.sums(block.weighted(np.ones((1, len(block)))))[0]
        lucky = np.flatnonzero(luck < chances)
        picked, chances = block.take(lucky), np.minimum(chances[lucky], 1.0)
        picked.weights = picked.weighted(1 / chances)
        return [picked], float(chances.min(initial=1.0)), totals

    pieces, least, totals = rows.fold(pick, lambda a, b: (a[0] + b[0], min(a[1], b[1]), a[2] + b[2]))
    # Join the pieces into blocks of the usual size, letting go of each piece once it is copied.
    count, blocks = sum(map(len, pieces)), []
    for span in spans(len(pieces), pieces[0].stored_width() * count // len(pieces)):
        blocks.append(stack([pieces.pop(0) for _ in range(span.stop - span.start)]))
    return [block for block in blocks if len(block)], least, totals


def _thin_terms(blocks: list[Block], usual: Floats) -> tuple[Ints, Floats]:
    """The terms in which too few sampled rows differ from the usual value, and how many do."""
    terms, counts = np.arange(len(usual)), np.zeros(len(usual))
    for block in [blocks[0].take(slice(0, 256)), blocks[0].take(slice(256, None)), *blocks[1:]]:
        if len(terms):
            counts = counts + block.differs(terms, usual[terms]).sums(np.ones((1, len(block))))[0]
            terms, counts = terms[counts < _LEAST_UNUSUAL], counts[counts < _LEAST_UNUSUAL]
    return terms, counts
