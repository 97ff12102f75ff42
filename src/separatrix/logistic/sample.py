"""A random sample of many rows, on which most of the solving is done."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from separatrix.blocks import fold
from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, stack
from separatrix.blocks.rows import NotFiniteError, Rows

_LEAST_ROWS = 8_000
_ROWS_PER_PARAMETER = 25
_LEAST_UNUSUAL = 50  # sampled rows that must share a term's spread
_SEED = 20_240_229

Drawn = tuple[list[Block], float, Floats]  # the sampled rows, their least chance, and each term's sum over all rows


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
    stored = terms - sum(len(run) - 1 for run in rows.layout.indicators)  # a category takes one entry a row
    # A larger sample saves passes, for as long as its Hessian stays cheap beside them.
    affordable = 2_000_000 // (stored * (len(rows.layout.labels) - 1))
    return max(size, min(rows.count // (10 if 2 * stored > terms else 20), affordable))


def draw(rows: Rows, size: int, boost: Callable[[Block], Floats] | None = None) -> Sample:
    """Sample at random within classes, favouring heavy rows and rare classes, and by `boost` unusual rows.

    A row's luck depends only on its place, so the block size does not change the sample.
    """
    weights = rows.class_weights
    # Half the sample follows the classes' shares, and half is split equally among them.
    rates = 0.5 * size * (1 / weights.sum() + 1 / (len(weights) * weights))

    def chances(block: Block) -> Floats:
        by_class = block.weighted(rates.take(block.classes))
        return by_class if boost is None else by_class * boost(block)

    blocks, least, totals = _drawn(rows, chances)
    if not np.isfinite(totals).all():
        raise NotFiniteError
    return Sample(blocks, least, totals / weights.sum())


def boost_for(designs: Rows, gram: Floats, basis: Basis) -> Callable[[Block], Floats] | None:
    """If a few sampled rows carry some term's whole spread, how much to favour each row in a second draw.

    That is so of a rare level, a heavy tail, or a code such as 9999. Favouring rows by their squared
    standardised length brings nearly all such rows into the sample, each with its own weight.
    """
    variances = gram.diagonal() / gram[0, 0]
    largest = designs.fold(lambda block: np.abs(block.extremes()).max(axis=0), lambda a, b: np.maximum(a, b))
    thin = designs.count * variances <= _LEAST_UNUSUAL * np.square(largest)
    if not thin.any():
        return None
    shares = np.maximum(1 / len(gram), thin * 2 * _LEAST_UNUSUAL / designs.count)
    scales = (shares / np.maximum(variances, 1e-200))[None]
    return lambda block: np.maximum(basis.design(block).squared().scores(scales)[0], 1.0)


def _drawn(rows: Rows, chance_of: Callable[[Block], Floats]) -> Drawn:
    def pick(block: Block) -> Drawn:
        luck = np.random.Generator(np.random.PCG64(_SEED).advance(block.start)).random(len(block))
        chances = chance_of(block)
        totals = block.sums(block.weighted(np.ones((1, len(block)))))[0]
        lucky = np.flatnonzero(luck < chances)
        picked, chances = block.take(lucky), np.minimum(chances[lucky], 1.0)
        picked.weights = picked.weighted(1 / chances)
        return [picked], float(chances.min(initial=1.0)), totals

    def merge(a: Drawn, b: Drawn) -> Drawn:
        return _joined(a[0] + b[0]), min(a[1], b[1]), a[2] + b[2]

    blocks, least, totals = rows.fold(pick, merge)
    return [block for block in _joined(blocks, now=True) if len(block)], least, totals


def _joined(blocks: list[Block], now: bool = False) -> list[Block]:
    """Join the small pieces at the end once they fill half a block, so that their memory serves the next."""
    enough = max(fold.BLOCK_BYTES // (16 * max(blocks[0].stored_width(), 1)), 2 * blocks[0].width)
    done = sum(1 for _ in takewhile(lambda block: len(block) >= enough, blocks))
    if done < len(blocks) and (now or sum(map(len, blocks[done:])) >= enough):
        return [*blocks[:done], stack(blocks[done:])]
    return blocks
