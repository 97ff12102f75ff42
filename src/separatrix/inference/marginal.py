"""Average marginal effects, through any spline and interaction, with errors by the delta method."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, Ints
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


def marginal_effects(subject: Subject, precision: Precision | None, kept: Ints | None) -> list[MarginalEffect]:
    """A level, or a 0/1 column's 1, is set in every row and compared with the reference. Any other number gets the
    derivative, averaged over the rows that have it. What moves none of the `kept` terms gets no row.
    """
    if precision is None:
        terms = len(subject.layout.terms)
        kept = np.arange(terms) if kept is None else kept
        theta = log_odds_coefficients(subject)[:, np.append(0, 1 + kept)]
        averages = _Averages(subject, Basis(kept, np.zeros(terms)), theta)
    else:
        averages = _Averages(subject, precision.optimum.basis, precision.optimum.theta)
    classes = list(subject.events if len(subject.model.classes) == 2 else range(len(subject.model.classes)))
    found = []
    for column in subject.model.schema.columns:
        for comparison, every in _changes(averages, column):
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
    """Each gives a mean over the rows for each class, and then its derivatives in theta: shape (K, 1 + P)."""

    subject: Subject
    basis: Basis
    theta: Floats

    def probability(self, name: str, cells: Column) -> Floats:
        """With one column's cells replaced."""

        def sums(block: Block) -> Floats:
            design = self.basis.design(block)
            shares, slopes = self._shares(design)
            return np.column_stack([design.weighted(shares).sum(axis=1), _by_theta(design, design.weighted(slopes))])

        return np.asarray(self.subject.rows_of(self._with(name, cells)).fold(sums, operator.iadd) / self.subject.weight)

    def slope(self, name: str, cells: Floats, step: float) -> Floats:
        """p_k (d_k - p'd), where d holds the slopes of the log-odds along a number.

        Only the terms are differenced, never the probabilities, so no step is too long for a straight line.
        """
        ends = [Encoder(self.subject.model.schema, self._with(name, Numbers(cells + by))) for by in (step, -step)]

        def sums(block: Block) -> Floats:
            design = self.basis.design(block)
            high, low = (self.basis.design(end.block(slice(block.start, block.start + len(block)))) for end in ends)
            shares, slopes = self._shares(design)
            slopes = design.weighted(slopes)
            gaps = np.vstack([np.zeros(len(block)), high.log_odds(self.theta) - low.log_odds(self.theta)])
            gaps -= (shares * gaps).sum(axis=0)
            moves = shares * gaps
            bends = slopes * gaps[:, None] - design.weighted(shares)[:, None] * moves[1:]
            gradient = _by_theta(design, bends) + (_by_theta(high, slopes) - _by_theta(low, slopes))
            return np.column_stack([design.weighted(moves).sum(axis=1), gradient])

        weight = present_cells(self.subject, cells)[1].sum()
        return np.asarray(self.subject.rows.fold(sums, operator.iadd) / (2 * step * weight))

    def _shares(self, design: Block) -> tuple[Floats, Floats]:
        """p of shape (K, n), and its derivatives p_k (1[k = l] - p_l) in the log-odds, of shape (K, K - 1, n)."""
        normaliser, later = probabilities(design.log_odds(self.theta))
        shares = np.vstack([np.exp(-normaliser), later])
        return shares, shares[:, None] * (np.eye(len(shares))[:, 1:, None] - later)

    def _with(self, name: str, cells: Column) -> Table:
        table = self.subject.data.table
        return Table(table.names, table.count, lambda other: cells if other == name else table.column(other))


def _by_theta(design: Block, slopes: Floats) -> Floats:
    """Sum derivatives in the log-odds, of shape (K, K - 1, n), to those in theta, of shape (K, P)."""
    return np.array([design.sums(part).ravel() for part in slopes])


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
    if ((values == 0) | (values == 1)).all():
        high, low = (averages.probability(name, Numbers(np.where(np.isnan(cells), np.nan, to))) for to in (1.0, 0.0))
        yield "1 vs 0", (high - low) * averages.subject.weight / weights.sum()
        return
    size = float(np.abs(values).max())
    if column.knots:
        size = max(1e-5 * float(np.diff(column.knots).min()), 1e-15 * size)
    yield PER_UNIT, averages.slope(name, cells, 2.0 ** math.ceil(math.log2(size)))  # adding a power of 2 rounds least
