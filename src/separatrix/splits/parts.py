"""Seeded training, validation and test parts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.findings import DataError, counted, whole_number
from separatrix.tables.columns import as_levels
from separatrix.tables.frames import as_column, as_table


def split(
    table: Any, shares: Sequence[float] = (0.6, 0.2, 0.2), stratify: Any = None, seed: int = 0
) -> tuple[Any, ...]:
    """Shuffle a table's rows and cut them into one part for each share. The parts have the table's own type.

    `stratify` is a column's name, or a label for each row: each part then gets its share of every class.
    To divide X and y alike, split each with the same arguments, or split `np.arange(n)`.
    """
    if isinstance(table, list | tuple | range):
        return tuple([table[row] for row in rows] for rows in split(np.arange(len(table)), shares, stratify, seed))
    if not getattr(table, "shape", None) and not hasattr(table, "take"):
        raise DataError(f"Cannot split a {type(table).__name__}. Read the rows into a frame or an array first.")
    if hasattr(table, "tocsr"):  # most sparse formats cannot take rows
        table = table.tocsr()
    count = table.shape[0] if hasattr(table, "shape") else len(table)
    strata = None if stratify is None else _strata(table, stratify, count)
    return tuple(_take(table, rows) for rows in part_rows(count, shares, strata, seed))


def part_rows(count: int, shares: Sequence[float], strata: Ints | None, seed: int) -> list[Ints]:
    """Each part's rows, in shuffled order. No part is empty."""
    checked = _checked(shares)
    order, part_of = shuffled_parts(count, checked, strata, checked_seed(seed))
    parts = [order[part_of == part] for part in range(len(checked))]
    if not all(map(len, parts)):
        raise DataError(
            f"Shares of {checked.tolist()} leave a part of the {counted(count, 'row')} empty. "
            "Use more rows, or more even shares."
        )
    return parts


def checked_seed(seed: Any) -> int:
    return whole_number("seed", seed, 0)


def shuffled_parts(count: int, shares: Floats, strata: Ints | None, seed: int) -> tuple[Ints, Ints]:
    """The rows in shuffled order, and the part of each. `RandomState` shuffles, as NumPy never changes its stream.

    Without strata, each part but the last has floor(share * count) rows. With them, each part has its share
    of each stratum, rounded up or down. The strata's codes make no difference.
    """
    words = seed if seed < 2**32 else np.random.SeedSequence(seed).generate_state(4)
    order, numbers = np.random.RandomState(words).permutation(count), np.arange(len(shares))
    if strata is None:
        sizes = _floor(shares[:-1] * count)
        return order, numbers.repeat([*sizes, count - sizes.sum()])
    sizes, places = np.bincount(strata), strata[order].argsort(kind="stable")
    present = np.flatnonzero(sizes)
    as_met = present[places[(sizes.cumsum() - sizes)[present]].argsort()]
    quotas = np.zeros((len(sizes), len(shares)), dtype=np.intp)
    quotas[as_met] = _quotas(sizes[as_met], shares)
    part_of = np.empty(count, dtype=np.min_scalar_type(len(shares)))
    part_of[places] = np.tile(numbers.astype(part_of.dtype), len(quotas)).repeat(quotas.ravel())
    return order, part_of


def _floor(amounts: Floats) -> Ints:
    return np.floor(amounts * (1 + 1e-14)).astype(np.intp)  # 0.29 * 100 is just under 29


def _quotas(sizes: Ints, shares: Floats) -> Ints:
    """Rows of each stratum for each part. A stratum's spare rows go to the parts that are owed most so far.

    But the first part, which trains, comes first if it would otherwise lack a stratum that is chiefly its own.
    """
    exact = sizes[:, None] * shares
    floors, parts, chiefly = _floor(exact), range(len(shares)), shares[0] >= 0.5
    quotas, owed = floors.tolist(), [0.0] * len(shares)
    for size, quota, fractions in zip(sizes.tolist(), quotas, (exact - floors).tolist(), strict=True):
        owed = [debt + fraction for debt, fraction in zip(owed, fractions, strict=True)]
        claims = [(fractions[k] < 1e-9, not (chiefly and k == 0 == quota[0]), -owed[k], k) for k in parts]
        for *_, part in sorted(claims)[: size - sum(quota)]:
            quota[part] += 1
            owed[part] -= 1
    return np.array(quotas, dtype=np.intp).reshape(floors.shape)


def _checked(shares: Sequence[float]) -> Floats:
    values = np.asarray(shares)
    numbers = values.ndim == 1 and values.dtype.kind in "fiu"
    if not (numbers and len(values) > 1 and values.min() > 0 and math.isclose(values.sum(), 1, abs_tol=1e-6)):
        raise DataError(f"shares is {shares!r}. Give two or more positive numbers that add up to 1, as (0.8, 0.2).")
    return np.asarray(values / math.fsum(values), dtype=np.float64)


def _strata(table: Any, stratify: Any, count: int) -> Ints:
    """Each row's stratum. Rows with no label make one of their own."""
    if isinstance(stratify, bool):
        raise DataError(f"stratify is {stratify}. Give the name of a column, a label for each row, or None.")
    if isinstance(stratify, int | np.integer):
        raise DataError(f"stratify is {stratify}. For a column with no name, give the column itself.")
    if isinstance(stratify, str):
        columns = as_table(table)
        column = columns.column(columns.require(stratify))
    else:
        column = as_column(stratify, "stratify")
    if len(column) != count:
        raise DataError(
            f"The table has {counted(count, 'row')}, but stratify has {len(column):,}. Give one label a row."
        )
    strata = as_levels(column).codes.astype(np.intp) + 1
    if (distinct := np.count_nonzero(np.bincount(strata))) > max(20, count / 2):
        raise DataError(
            f"stratify has {distinct:,} different values in {counted(count, 'row')}. "
            "Give class labels, or group these values into a few classes."
        )
    return strata


def _take(table: Any, rows: Ints) -> Any:
    """pandas and Arrow take rows by position with `take`; NumPy, SciPy and Polars by indexing."""
    return table.take(rows) if hasattr(table, "take") and not isinstance(table, np.ndarray) else table[rows]
