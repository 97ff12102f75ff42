"""Tables with far outliers, such as missing cells coded 9999: a start for them, and a limit.

A far row's loss is nearly a kink, and among many kinks Newton's method jams. Dividing such a row by s and
multiplying its weight by s keeps its loss far from the kink, and rounds the kink off. So solve with the far
rows pulled in, and let them out by stages.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.device import to_host
from separatrix.blocks.rows import MappedRows, Rows
from separatrix.findings import DataError, quoted
from separatrix.logistic.likelihood import Likelihood
from separatrix.logistic.minimise import Point, newton
from separatrix.logistic.problem import ROUGH, Problem
from separatrix.logistic.separation import row_lengths, typical_sizes

_FAR = 30.0  # times the length of a typical row
_STAGE = 4.0
_MOST_STAGES = 12
_VAST = 1e9  # times the size of most cells
_UNFELT = 1e-5  # a cell so near its median may be rounding, and a penalty leaves it no effect
_VOTERS = 512  # rows of each block


def tempered_start(problem: Problem) -> Floats | None:
    """Coefficients near the optimum, or None if no row is far out."""
    scale = typical_sizes(problem.pilot)
    typical = np.sqrt(len(scale))
    longest = problem.pilot.fold(lambda block: float(row_lengths(block, scale).max()), max) / typical
    if longest < _FAR:
        return None
    theta = problem.null_theta()
    stages = min(int(np.log(longest) / np.log(_STAGE)), _MOST_STAGES)
    for cap in typical * np.geomspace(_STAGE, longest, stages + 1):
        objective = _Guided(_pulled_in(problem.everything, scale, cap), _pulled_in(problem.pilot, scale, cap))
        theta = newton(objective, objective.at(theta), ROUGH * problem.unit, 1, 12).point.theta
    return theta


def refuse_vast_cells(rows: Rows, variance: Floats) -> None:
    """Under a penalty in the terms' own units, such a cell's curvature hides the other rows' pull from every solver."""
    reach = np.sqrt(variance * rows.count) / _VAST
    if not len(terms := np.flatnonzero(reach > _UNFELT)):
        return

    def votes(block: Block) -> Ints:
        """Of the cells that leave their column's median, those that are dwarfed less those that are not."""
        cells = to_host(block.take(np.arange(0, len(block), len(block) // _VOTERS + 1)).select(terms).to_dense())
        gaps = np.abs(cells - np.sort(cells, axis=0)[len(cells) // 2])
        return np.where(gaps < reach[terms], 1, -1).sum(axis=0, where=gaps > _UNFELT)  # type: ignore[no-any-return]

    if len(vast := terms[rows.fold(votes, operator.add) > 0]):
        raise DataError(
            f"Some cells of {quoted(rows.layout.columns(vast))} are about a billion times as far out as the others, or "
            "more, which a penalty with standardize=False cannot fit. Correct them, or leave them empty."
        )


def _pulled_in(likelihood: Likelihood, scale: Floats, cap: float) -> Likelihood:
    rows = likelihood.rows if likelihood.basis is None else MappedRows(likelihood.rows, likelihood.basis.design)
    return Likelihood(MappedRows(rows, partial(_pull_in, scale, cap)))


def _pull_in(scale: Floats, cap: float, block: Block) -> Block:
    factors = np.maximum(row_lengths(block, scale) / cap, 1.0)
    offset = None if block.offset is None else block.offset / factors
    return replace(block.scaled(1 / factors), weights=block.weighted(factors), offset=offset)


@dataclass(frozen=True, slots=True, eq=False)
class _Guided:
    """The loss of all rows with the pilot's Hessian. A sample holds the far rows, so it sees every kink."""

    everything: Likelihood
    pilot: Likelihood

    def at(self, theta: Floats, curved: bool = False) -> Point:
        point = self.everything.at(theta)
        return replace(point, metric=self.pilot.at(theta, curved=True).metric) if curved else point
