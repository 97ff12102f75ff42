"""Average marginal effects, through any spline and interaction, with errors by the delta method."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.rows import Rows, cut
from separatrix.inference.coefficients import PER_UNIT
from separatrix.inference.effects import cells_of, present_cells, repeated
from separatrix.inference.optimum import log_odds_coefficients
from separatrix.inference.precision import Precision, two_sided
from separatrix.inference.records import MarginalEffect, number
from separatrix.inference.subject import Subject
from separatrix.logistic.likelihood import probabilities
from separatrix.tables.columns import Column, Numbers
from separatrix.tables.encode import Encoder
from separatrix.tables.schema import Category, Number
from separatrix.tables.table import Table

_MOST_TOGETHER = 256  # doubles for each row, in a pass that several straight lines share


def marginal_effects(subject: Subject, precision: Precision | None, kept: Ints | None) -> list[MarginalEffect]:
    """A level, or a 0/1 column's 1, is set in every row and compared with the reference. Any other number gets the
    derivative, averaged over the rows that have it. What moves none of the `kept` terms gets no row.
    """
    if precision is None:
        terms = len(subject.layout.terms)
        kept = np.arange(terms) if kept is None else kept
        theta = log_odds_coefficients(subject)[:, np.append(0, 1 + kept)]
        averages = _Averages(subject, Basis(kept, np.zeros(terms)), theta, derived=False)
    else:
        averages = _Averages(subject, precision.optimum.basis, precision.optimum.theta, derived=True)
    classes = list(subject.events if len(subject.model.classes) == 2 else range(len(subject.model.classes)))
    found, lines = [], _straight_lines(averages)
    for column in subject.model.schema.columns:
        for comparison, every in lines[column.name] if column.name in lines else _changes(averages, column):
            if not (change := every[classes]).any():
                continue
            numbers = np.full((5, len(classes)), np.nan)
            if precision is not None:
                errors = precision.errors(change[:, 1:])
                statistic, reach = change[:, 0] / errors, precision.critical * errors
                numbers[:] = errors, statistic, two_sided(statistic), change[:, 0] - reach, change[:, 0] + reach
            found += [
                MarginalEffect(subject.tag(k), column.name, comparison, float(estimate), *map(number, row))
                for k, estimate, row in zip(classes, change[:, 0], numbers.T, strict=True)
            ]
    return found


@dataclass(frozen=True, slots=True, eq=False)
class _Averages:
    """Each gives a mean over the rows for each class, and then its derivatives in theta: shape (K, 1 + P).

    Unless `derived`, those of one class's log-odds stand in for them, to show whether any kept term moves.
    """

    subject: Subject
    basis: Basis
    theta: Floats
    derived: bool

    @property
    def width(self) -> int:
        """The doubles that one row takes for one effect."""
        return (len(self.theta) + 1) * (len(self.theta) if self.derived else 1)

    def probability(self, name: str, cells: Column) -> Floats:
        """With one column's cells replaced."""

        def sums(block: Block) -> Floats:
            design = self.basis.design(block)
            shares, slopes = self._shares(design)
            return self._joined(design, shares, _by_theta(design, slopes))

        return self._summed(self.subject.rows_of(self._with(name, cells)), sums) / self.subject.weight

    def slope(self, name: str, cells: Floats, step: float) -> Floats:
        """Along any number. Only the terms are differenced, never the probabilities, so no step is too long for a
        straight line.
        """
        ends = [Encoder(self.subject.model.schema, self._with(name, Numbers(cells + by))) for by in (step, -step)]

        def sums(block: Block) -> Floats:
            design = self.basis.design(block)
            high, low = (self.basis.design(end.block(slice(block.start, block.start + len(block)))) for end in ends)
            shares, slopes = self._shares(design)
            moves, bends = self._moves(
                design, shares, slopes, (high.log_odds(self.theta) - low.log_odds(self.theta))[None]
            )
            return self._joined(design, moves[0], bends[0] + (_by_theta(high, slopes) - _by_theta(low, slopes)))

        weight = float(present_cells(self.subject, cells)[1].sum())
        return self._summed(self.subject.rows, sums) / (2 * step * weight)

    def term_slopes(self, places: Ints) -> Floats:
        """Along each of m kept terms by itself, in one pass: shape (m, K, 1 + P)."""
        units = np.zeros((len(places), self.theta.shape[1]))  # what a unit of each adds to the design
        if self.basis.whitener is None:
            units[np.arange(len(places)), 1 + places] = 1.0
        else:
            units[:, 1:] = self.basis.whitener.T[places]
        gaps = (units @ self.theta.T)[:, :, None]
        units = units if self.derived else np.ones((len(places), 1))

        def sums(block: Block) -> Floats:
            design = self.basis.design(block)
            shares, slopes = self._shares(design)
            moves, bends = self._moves(design, shares, slopes, gaps)
            direct = slopes.sum(axis=2)[:, :, None] * units[:, None, None]
            return self._joined(design, moves, bends + direct.reshape(bends.shape))

        return self._summed(self.subject.rows, sums, len(places)) / self.subject.weight

    def _summed(self, rows: Rows, sums: Callable[[Block], Floats], together: int = 1) -> Floats:
        width = together * self.width
        return rows.fold(lambda block: reduce(operator.iadd, map(sums, cut(block, width))), operator.iadd)

    def _shares(self, design: Block) -> tuple[Floats, Floats]:
        """p of shape (K, n), and its weighted derivatives w p_k (1[k = l] - p_l) in the log-odds, (K, K - 1, n)."""
        normaliser, later = probabilities(design.log_odds(self.theta))
        shares = np.vstack([np.exp(-normaliser), later])
        if not self.derived:
            return shares, np.ones((1, 1, len(design)))
        return shares, design.weighted(shares)[:, None] * (np.eye(len(shares))[:, 1:, None] - later)

    def _moves(self, design: Block, shares: Floats, slopes: Floats, gaps: Floats) -> tuple[Floats, Floats]:
        """p_k (d_k - p'd) of shape (m, K, n), for m sets d of slopes of the later log-odds. Also its summed
        derivatives in theta, with d held fixed.
        """
        gaps = np.pad(gaps, ((0, 0), (1, 0), (0, 0)))
        gaps = gaps - (shares * gaps).sum(axis=1, keepdims=True)
        moves = shares * gaps
        if not self.derived:
            return moves, np.zeros((len(gaps), 1, 1))
        return moves, _by_theta(
            design, slopes * gaps[:, :, None] - design.weighted(shares)[:, None] * moves[:, None, 1:]
        )

    def _joined(self, design: Block, values: Floats, derivatives: Floats) -> Floats:
        sums = design.weighted(values).sum(axis=-1, keepdims=True)
        return np.concatenate([sums, np.broadcast_to(derivatives, (*sums.shape[:-1], derivatives.shape[-1]))], axis=-1)

    def _with(self, name: str, cells: Column) -> Table:
        table = self.subject.data.table
        return Table(table.names, table.count, lambda other: cells if other == name else table.column(other))


def _by_theta(design: Block, slopes: Floats) -> Floats:
    """Sum derivatives in the log-odds, of shape (..., K - 1, n), to those in theta, of shape (..., P)."""
    return design.sums(slopes.reshape(-1, len(design))).reshape(*slopes.shape[:-2], -1)


def _straight_lines(averages: _Averages) -> dict[str, list[tuple[str, Floats]]]:
    """The `_changes` of the numbers that are just one term, which share their passes."""
    subject, kept = averages.subject, {term: place for place, term in enumerate(averages.basis.kept.tolist())}
    schema = subject.model.schema
    multiplied = {name for pair in schema.interactions for name in pair}
    places = {
        column.name: kept[terms[0]]
        for column, terms in zip(schema.columns, schema.places, strict=True)
        if isinstance(column, Number) and len(terms) == 1 and terms[0] in kept and column.name not in multiplied
        if (cells := cells_of(subject, column.name)).min() < cells.max() and not _is_flag(cells)
    }
    every, most = np.array([*places.values()]), max(_MOST_TOGETHER // averages.width, 1)
    slopes = (slope for at in range(0, len(every), most) for slope in averages.term_slopes(every[at : at + most]))
    return {name: [(PER_UNIT, slope)] for name, slope in zip(places, slopes, strict=True)}


def _is_flag(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _changes(averages: _Averages, column: Number | Category) -> Iterator[tuple[str, Floats]]:
    name, count = column.name, len(averages.subject.data)
    if isinstance(column, Category):
        reference = averages.probability(name, repeated(column.levels[0], count))
        for level in column.levels[1:]:
            yield f"{level} vs {column.levels[0]}", averages.probability(name, repeated(level, count)) - reference
        return
    cells = cells_of(averages.subject, name)
    values, weights = present_cells(averages.subject, cells)
    if not len(values) or values.min() == values.max():
        return
    if _is_flag(values):
        high, low = (averages.probability(name, Numbers(np.where(np.isnan(cells), np.nan, to))) for to in (1.0, 0.0))
        yield "1 vs 0", (high - low) * averages.subject.weight / weights.sum()
        return
    size = float(np.abs(values).max())
    if column.knots:
        size = max(1e-5 * float(np.diff(column.knots).min()), 1e-15 * size)
    yield PER_UNIT, averages.slope(name, cells, 2.0 ** math.ceil(math.log2(size)))  # adding a power of 2 rounds least
