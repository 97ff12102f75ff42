"""A random sample of many rows, on which most of the solving is done."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, stack
from separatrix.blocks.device import as_doubles, namespace, take_rows, to_host
from separatrix.blocks.fold import block_bytes
from separatrix.blocks.rows import Rows
from separatrix.logistic.likelihood import Likelihood

_LEAST_ROWS = 8_000
_ROWS_PER_PARAMETER = 25
_LEAST_UNUSUAL = 50  # sampled rows that must share a term's spread
_HEAD, _LEAST_JOINED = 15, 256  # rows
_CENTRED = 0.25  # the mean squared median, in interquartile ranges. Chance alone gives about 0.1
_SEED = 20_240_229

Boost = Callable[[Block], Floats]  # by how much to favour each row
Drawn = tuple[list[Block], float, list[Block]]  # the sampled rows, their least chance, and the table's first rows


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """Rows drawn with known chances. Each weighs its own weight over its chance, so sums estimate the table's."""

    blocks: list[Block]
    least_chance: float  # so a sum of positive parts over all rows is at least this share of the sample's
    even: bool  # whether a row's chance owes nothing to its terms
    centre: Floats  # from `centre_of`


def centre_of(first: Block) -> Floats:
    """A value of each term to centre on. It comes from the first few rows, so the block size does not change it.

    It is all zeros where those rows lie around zero as they are, which spares subtracting it.
    """
    head = first.take(slice(0, min(len(first), _HEAD)))
    cells, centre = np.sort(to_host(head.dense), axis=0), head.typical(_HEAD)
    with np.errstate(all="ignore"):
        spreads = head.spread(cells[3 * len(cells) // 4] - cells[len(cells) // 4])
        centred = np.square(centre / spreads).sum(where=centre != 0) < _CENTRED * len(centre)
    return np.zeros(len(centre)) if centred else centre


def sample_size(rows: Rows) -> int | None:
    """How many rows to sample, or None where the rows are few enough to solve on them all."""
    terms = len(rows.layout.terms) + 1
    size = max(_LEAST_ROWS, _ROWS_PER_PARAMETER * terms * (len(rows.layout.labels) - 1))
    if rows.count < 4 * size:
        return None
    stored = terms - sum(len(run) - 1 for run in rows.layout.indicators)  # a category takes one entry a row
    # A larger sample saves passes, for as long as its Hessian stays cheap beside them.
    cells = 100_000_000 if rows.layout.on_device else 2_000_000
    affordable = cells // (stored * (len(rows.layout.labels) - 1))
    return max(size, min(rows.count // (10 if 2 * stored > terms else 20), affordable))


def draw(rows: Rows, size: int, boost: Boost | None = None, centre: Floats | None = None) -> Sample:
    """Sample at random within classes, favouring heavy rows and rare classes, and by `boost` unusual rows.

    A row's luck depends only on its place, so the block size does not change the sample.
    Given a centre, the rows are kept as `Block.in_singles` makes them.
    """
    weights = rows.class_weights
    # Half the sample follows the classes' shares, and half is split equally among them.
    rates = 0.5 * size * (1 / weights.sum() + 1 / (len(weights) * weights))

    def chances(block: Block) -> Floats:
        by_class = block.weighted(take_rows(block.near(rates), block.classes))
        return by_class if boost is None else by_class * boost(block)

    blocks, least, head = _drawn(rows, chances, size, centre)
    return Sample(blocks, least, boost is None, centre_of(stack(head)) if centre is None else centre)


def every_row(rows: Rows, centre: Floats) -> Sample:
    """The sample that leaves nothing to chance, as `Block.in_singles` makes it."""
    return Sample(rows.fold(lambda block: [block.in_singles(centre)], operator.iadd), 1.0, False, centre)


def boost_for(pilot: Likelihood, gram: Floats, basis: Basis) -> Boost | None:
    """If a few sampled rows carry some term's whole spread, how much to favour each row in a second draw.

    That is so of a rare level, a heavy tail, or a code such as 9999. Favouring rows by their squared
    standardised length brings nearly all such rows into the sample, each with its own weight.
    """
    variances = gram.diagonal() / gram[0, 0]
    thin = pilot.rows.count * variances <= _LEAST_UNUSUAL * np.square(pilot.largest_entries())
    if not thin.any():
        return None
    shares = np.maximum(1 / len(gram), thin * 2 * _LEAST_UNUSUAL / pilot.rows.count)
    return by_length(basis, shares / np.maximum(variances, 1e-200))


def by_length(basis: Basis, scales: Floats) -> Boost:
    """Favour each row by its squared length in the design, under scales of shape (q,), if that is over 1."""
    return lambda block: namespace(block.dense).maximum(basis.squared_lengths(block, scales[None])[0, :], 1.0)


def _drawn(rows: Rows, chance_of: Callable[[Block], Floats], size: int, centre: Floats | None) -> Drawn:
    def pick(block: Block) -> Drawn:
        xp, chances = namespace(block.dense), chance_of(block)
        (lucky,) = xp.nonzero(_luck(block) < chances)
        picked, chances = block.take(lucky), xp.minimum(take_rows(chances, lucky), 1.0)
        picked.weights = picked.weighted(1 / chances)
        picked = picked if centre is None else picked.in_singles(centre)
        head = [block.take(np.arange(min(len(block), _HEAD)))] if block.start < _HEAD and centre is None else []
        return [picked], float(xp.min(chances)) if len(picked) else 1.0, head

    def merge(a: Drawn, b: Drawn) -> Drawn:
        return _joined(a[0] + b[0], size), min(a[1], b[1]), a[2] + b[2]

    blocks, least, head = rows.fold(pick, merge)
    return [block for block in _joined(blocks, size, now=True) if len(block)], least, head


def _luck(block: Block) -> Floats:
    """A number from 0 to 1 for each row: its place, scrambled by rounds of multiplying and shifting."""
    xp = namespace(block.dense)
    bits = xp.arange(len(block), dtype=xp.uint32, device=block.dense.device)
    bits += (block.start + _SEED) % 2**32
    for factor, shift in ((0x9E3779B1, 16), (0x7FEB352D, 15)):
        bits *= factor
        bits ^= bits >> shift
    bits *= 0x846CA68B
    return as_doubles(bits) * 2.0**-32


def _joined(blocks: list[Block], size: int, now: bool = False) -> list[Block]:
    """Join the small pieces at the end once they fill a block, so that their memory serves the next.

    A sample of the expected size makes an even number of equal blocks, for threads to share.
    """
    first = blocks[0]
    pairs = -(-size * 8 * max(first.stored_width(), 1) // (2 * block_bytes(first.on_device)))
    enough = max(size // (pairs if first.on_device else 2 * pairs), 2 * first.width, _LEAST_JOINED)
    done = sum(1 for _ in takewhile(lambda block: len(block) >= enough, blocks))
    if done < len(blocks) and (now or sum(map(len, blocks[done:])) >= enough):
        return [*blocks[:done], stack(blocks[done:])]
    return blocks
