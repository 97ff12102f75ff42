"""Rows made ready for solving: a basis, the likelihood in it, and a pilot on which to do most of the work."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.moments import class_moments
from separatrix.blocks.rows import HeldRows, Layout, NotFiniteError, Rows
from separatrix.logistic.likelihood import Likelihood
from separatrix.logistic.minimise import Objective, Stop, descend, newton
from separatrix.logistic.sample import Sample, draw, sample_size

# Bounds on g'H^-1 g, the squared distance to the optimum in standard errors. The last step squares the first again.
EXACT = 1e-8
MANY_ROWS = 1e-6
ROUGH = 1e-1

_MOST_HELD = 4_500_000  # cells: a larger design is made anew from the rows in each pass that needs it
_PASSES_PER_HESSIAN = 8


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    """The pilot is a sample where the rows are many, and otherwise all of them."""

    rows: Rows
    basis: Basis
    everything: Likelihood
    pilot: Likelihood
    sample: Sample | None
    gram: Floats  # Z'WZ over the pilot, shape (q, q)
    class_sums: Floats  # sum of w z over each class of the pilot, shape (K, q)

    @property
    def layout(self) -> Layout:
        return self.rows.layout

    @property
    def shape(self) -> tuple[int, int]:
        """That of theta."""
        return len(self.class_sums) - 1, len(self.gram)

    @property
    def unit(self) -> float:
        """The mean weight. Tolerances are multiples of it, so that the weights' scale does not change the digits."""
        return float(self.rows.class_weights.sum()) / self.rows.count

    @property
    def pilot_unit(self) -> float:
        return float(self.gram[0, 0]) / self.pilot.rows.count

    @property
    def patience(self) -> int:
        """How many steps one Hessian of the pilot should serve: about as many as it costs."""
        parameters = math.prod(self.shape)
        return 1 if self.pilot.rows.count * parameters**2 < 3e6 else min(4 + parameters // 16, 30)

    def null_theta(self) -> Floats:
        """The model with intercepts alone."""
        theta = np.zeros(self.shape)
        theta[:, 0] = np.log(self.rows.class_weights[1:] / self.rows.class_weights[0])
        return theta

    def pilot_moments(self) -> tuple[Floats, Floats]:
        """The mean and scatter of the terms, for a basis that holds them all as they are."""
        weight, sums = self.gram[0, 0], self.gram[0, 1:]
        return self.basis.centre + sums / weight, self.gram[1:, 1:] - sums[:, None] * (sums / weight)

    def moments(self) -> tuple[Floats, Floats]:
        """Likewise over all rows."""
        if self.sample is None:
            return self.pilot_moments()
        moments = class_moments(self.rows, "pooled")
        return moments.grand_mean(), moments.total()

    def without_sample(self) -> "Problem":
        return _problem(self.rows, self.basis, None)


def prepare(rows: Rows, basis: Basis | None = None, terms: Ints | None = None) -> Problem:
    """Without a basis, take the given terms, or all of them, about values that are typical of them."""
    size = sample_size(rows)
    sample = None if size is None else draw(rows, size)
    if basis is None:
        centre = sample.blocks[0].typical(15) if sample else rows.fold(_first_typical, _earlier)
        basis = Basis(np.arange(len(centre)) if terms is None else terms, centre)
    return _problem(rows, basis, sample)


def _first_typical(block: Block) -> Floats:
    return block.typical(15) if block.start == 0 else np.zeros(0)


def _earlier(first: Floats, _: Floats) -> Floats:
    return first


def _problem(rows: Rows, basis: Basis, sample: Sample | None) -> Problem:
    layout = rows.layout
    labels = np.arange(len(layout.labels))[:, None]
    if sample is not None:
        with np.errstate(all="ignore"):
            designs = [basis.design(sample.blocks.pop(0)) for _ in range(len(sample.blocks))]
        pilot = Likelihood(HeldRows(layout, rows.class_weights, designs))
    elif rows.count * len(layout.terms) <= _MOST_HELD:
        designs = rows.fold(lambda block: [basis.design(block)], operator.iadd)
        pilot = Likelihood(HeldRows(layout, rows.class_weights, designs))
    else:
        pilot = Likelihood(rows, basis)

    def products(block: Block) -> Floats:
        members = block.weighted((block.classes == labels).astype(np.float64))
        return np.concatenate([block.sums(members), block.gram(block.weights)])

    sums = pilot.fold(products, operator.iadd)
    class_sums, gram = sums[: len(labels)], sums[len(labels) :]
    if not math.isfinite(gram.trace()):
        raise NotFiniteError
    everything = pilot
    if sample is not None or pilot.basis is not None:
        everything = Likelihood(rows, basis, _foldable(basis, gram))
    return Problem(rows, basis, everything, pilot if sample else everything, sample, gram, class_sums)


def _foldable(basis: Basis, gram: Floats) -> bool:
    """Whether z = A x - A c keeps ten digits, so that the centre can move into the intercept."""
    size = np.abs(basis.centre[basis.kept])
    if basis.whitener is not None:
        size = np.abs(basis.whitener) @ size
    return bool((size <= 1e6 * np.sqrt(gram.diagonal()[1:] / gram[0, 0])).all())


def refine(problem: Problem, penalised: Callable[[Likelihood], Objective], start: Stop, tolerance: float) -> Stop:
    """Go from the sample's optimum to that of all rows, by L-BFGS from the sample's Hessian.

    L-BFGS's own estimate of g'H^-1 g stops too early, so it is checked against a bound. H over all rows
    is at least the sample's times the least chance, and a move of d in every row's log-odds
    lowers a Hessian by at most a factor e^d. Where progress is slow, take the Hessian of all rows.
    """
    assert problem.sample is not None
    objective, tolerance = penalised(problem.everything), tolerance * problem.unit
    witness, share, anchor = problem.pilot, problem.sample.least_chance, start.point
    point, target = objective.at(start.theta), tolerance / 2
    for _ in range(25):
        assert anchor.metric is not None
        stop = descend(objective, replace(point, metric=None), anchor.metric, share * target, _PASSES_PER_HESSIAN)
        point = stop.point
        if not stop.converged:
            witness, share = problem.everything, 1.0
        else:
            bound = float(np.vdot(point.gradient, anchor.metric.solve(point.gradient))) / share
            if bound * math.exp(min(witness.largest_move(point.theta - anchor.theta), 700.0)) < tolerance:
                return stop
            target /= 2
        anchor = penalised(witness).at(point.theta, curved=True)
        assert anchor.metric is not None
        if np.vdot(point.gradient, anchor.metric.solve(point.gradient)) < share * tolerance:
            return stop if stop.converged else Stop(point, anchor.metric.solve(point.gradient), True)
    return newton(objective, point, tolerance, 1, 100)
