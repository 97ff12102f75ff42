"""Rows made ready for solving: a basis, the likelihood in it, and a pilot on which to do most of the work."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix.blocks.basis import Basis
from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.device import as_doubles
from separatrix.blocks.moments import Moments, class_moments
from separatrix.blocks.rank import WELL_CONDITIONED, Factor, restricted, well_conditioned
from separatrix.blocks.rows import HeldRows, Layout, NotFiniteError, Rows, first_block
from separatrix.logistic.likelihood import NEAR, Average, Likelihood
from separatrix.logistic.minimise import Metric, Objective, Point, Stop, descend, newton
from separatrix.logistic.sample import Boost, Sample, boost_for, centre_of, draw, every_row, sample_size

# Bounds on g'H^-1 g, the squared distance to the optimum in standard errors.
EXACT = 1e-8  # before a last Newton step, which squares it
FEW_ROWS = 1e-14
MANY_ROWS = 1e-6
ROUGH = 1.0

SURE_MOVE = 0.5  # a Newton step that moves some row's log-odds this far does not show that an optimum is near

_MOST_HELD = 150_000  # cells: a smaller table is copied as a design, and a larger one is read where it lies
_MOST_COPIED = 10_000_000  # cells, in single precision
_SUITS_SINGLES = 1e3  # variance inflation
_LEAST_SQUARE = 1e-18  # far above where singles lose digits
_FAR_BEHIND = 4.0  # in log-odds
_STEADY = 0.25  # a pass that leaves more than this share of g'H^-1 g is no guide to the next
_UNPROVEN = 1e3  # how far the proven bound may exceed the tolerance, when steady progress vouches for the rest


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    """The pilot is a sample where the rows are many, and otherwise all of them. A copy in singles is a `Sample` too."""

    rows: Rows
    basis: Basis
    everything: Likelihood
    pilot: Likelihood
    sample: Sample | None
    gram: Floats  # Z'WZ over the pilot, shape (q, q); only its diagonal after `prepare_diagonal`
    class_sums: Floats  # sum of w z over each class of the pilot, shape (K, q)
    single: bool = False  # whether the pilot is held in single precision. All rows are always read as doubles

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

    @property
    def staged(self) -> bool:
        """Whether to solve roughly on the pilot and then `refine`, and not by Newton's method alone."""
        return self.sample is not None or self.patience > 1

    @property
    def few_rows(self) -> bool:
        """Whether they are too few to draw from."""
        return sample_size(self.rows) is None

    @property
    def tolerance(self) -> float:
        return FEW_ROWS if self.few_rows else MANY_ROWS

    @property
    def nearly(self) -> float:
        """The g'H^-1 g at which to take the pilot's first Hessian. A pass over a sample is cheap, and one should do."""
        return ROUGH * self.pilot_unit * (0.05 if self.sample else 1.0)

    def null_theta(self) -> Floats:
        """The model with intercepts alone."""
        theta = np.zeros(self.shape)
        theta[:, 0] = np.log(self.rows.class_weights[1:] / self.rows.class_weights[0])
        return theta

    def pilot_mean(self) -> Floats:
        """The mean of the terms, for a basis that holds them all as they are."""
        return self.basis.centre + self.gram[0, 1:] / self.gram[0, 0]  # type: ignore[no-any-return]

    def moments(self) -> tuple[Floats, Floats]:
        """Likewise their mean and scatter, over all rows."""
        if self.sample is None:
            sums = self.gram[0, 1:]
            return self.pilot_mean(), self.gram[1:, 1:] - sums[:, None] * (sums / self.gram[0, 0])
        moments = class_moments(self.rows, "pooled")
        return moments.grand_mean(), moments.total()

    def gram_factor(self) -> Factor | None:
        """None unless the terms are well enough conditioned for the pilot's precision."""
        return well_conditioned(self.gram, _SUITS_SINGLES if self.single else WELL_CONDITIONED)

    def in_doubles(self) -> "Problem":
        if not self.single:
            return self
        if self.few_rows:
            return self.without_sample()
        blocks = self.pilot.fold(lambda block: [block.holding(as_doubles(block.dense))], operator.iadd)
        pilot = _of_designs(self.rows, blocks)
        return Problem(self.rows, self.basis, self.everything, pilot, self.sample, *_products(pilot))

    def without_sample(self) -> "Problem":
        return _problem(self.rows, self.basis, None)


def prepare(rows: Rows, basis: Basis | None = None, terms: Ints | None = None) -> Problem:
    """Without a basis, take the given terms, or all of them, about values that are typical of them."""
    if (size := sample_size(rows)) is None:
        return _problem(rows, basis or _about(rows.fold(_first_typical, _earlier), terms), None)

    def drawn(boost: Boost | None) -> Problem:
        sample = draw(rows, size, boost)
        return _problem(rows, basis or _about(sample.centre, terms), sample)

    return _boosted(drawn)


def _about(centre: Floats, terms: Ints | None = None) -> Basis:
    return Basis(np.arange(len(centre)) if terms is None else terms, centre)


def _boosted(drawn: Callable[[Boost | None], Problem]) -> Problem:
    """From the first draw, or from a second if that shows the need."""
    problem = drawn(None)
    if (boost := boost_for(problem.pilot, problem.gram, problem.basis)) is None:
        return problem
    del problem  # its sample's memory
    return drawn(boost)


def prepare_in_singles(rows: Rows) -> Problem | None:
    """As `prepare`, with a pilot of half the bytes. None unless many dense rows are in memory, and in range.

    Where the rows are too few to sample, it is a copy of them all.
    """
    size = sample_size(rows)
    if size is None and not _MOST_HELD < rows.count * len(rows.layout.terms) <= _MOST_COPIED:
        return None
    if (first := first_block(rows)) is None or first.sparse is not None or first.on_device:
        return None
    basis = _about(centre_of(first))

    def drawn(boost: Boost | None) -> Problem:
        sample = every_row(rows, basis.centre) if size is None else draw(rows, size, boost, basis.centre)
        pilot = _of_designs(rows, sample.blocks)
        gram, class_sums = _products(pilot)
        squares = gram.diagonal()
        if min(squares[0], squares[squares > 0].min(initial=1.0) / max(squares[0], 1.0)) < _LEAST_SQUARE:
            raise NotFiniteError
        everything = Likelihood(rows, basis, _remoteness(basis, gram), Average(rows))
        return Problem(rows, basis, everything, pilot, sample, gram, class_sums, single=True)

    try:
        return drawn(None) if size is None else _boosted(drawn)
    except NotFiniteError:
        return None


def prepare_diagonal(rows: Rows, terms: Ints, moments: Moments) -> Problem:
    """A problem with no q x q matrix, from moments of the diagonal form. Its rows are read where they lie."""
    basis = Basis(terms, rows.fold(_first_typical, _earlier))
    total, gaps = moments.weight.sum(), (moments.mean - basis.centre)[:, terms]
    squares = moments.scatter.sum(axis=0)[terms] + moments.weight @ np.square(gaps)
    remoteness = float((np.abs(basis.centre[terms]) / np.sqrt(squares / total)).max(initial=0.0))
    everything = Likelihood(rows, basis, remoteness)
    class_sums = np.column_stack([moments.weight, moments.weight[:, None] * gaps])
    return Problem(rows, basis, everything, everything, None, np.append(total, squares), class_sums)


def _first_typical(block: Block) -> Floats:
    return block.typical(15) if block.start == 0 else np.zeros(0)


def _earlier(first: Floats, _: Floats) -> Floats:
    return first


def _problem(rows: Rows, basis: Basis, sample: Sample | None) -> Problem:
    if sample is not None:
        return _sampled_problem(rows, basis, sample)
    if rows.count * len(rows.layout.terms) <= _MOST_HELD or len(basis.kept) > rows.count:
        held = _held(rows, basis)
        return Problem(rows, basis, held, held, None, *_products(held))
    gram, class_sums = _products_in_place(rows, basis)
    everything = Likelihood(rows, basis, _remoteness(basis, gram))
    return Problem(rows, basis, everything, everything, None, gram, class_sums)


def _sampled_problem(rows: Rows, basis: Basis, sample: Sample) -> Problem:
    """The sample is read as it was drawn, unless each Hessian would have to centre it anew."""
    drawn = HeldRows(rows.layout, rows.class_weights, sample.blocks)
    gram, class_sums = _products_in_place(drawn, basis)
    remoteness = _remoteness(basis, gram)
    pilot = Likelihood(drawn, basis, remoteness)
    if remoteness > NEAR:
        with np.errstate(all="ignore"):
            designs = [basis.design(sample.blocks.pop(0)) for _ in range(len(sample.blocks))]
        pilot = _of_designs(rows, designs)
    return Problem(rows, basis, Likelihood(rows, basis, remoteness, Average(rows)), pilot, sample, gram, class_sums)


def _held(rows: Rows, basis: Basis) -> Likelihood:
    return _of_designs(rows, rows.fold(lambda block: [basis.design(block)], operator.iadd))


def _of_designs(rows: Rows, designs: list[Block]) -> Likelihood:
    """Over blocks in memory that stand for the rows, and are already designs."""
    return Likelihood(HeldRows(rows.layout, rows.class_weights, designs))


def _products(likelihood: Likelihood) -> tuple[Floats, Floats]:
    n_classes = len(likelihood.rows.layout.labels)

    def products(block: Block) -> Floats:
        return np.concatenate([block.sums(block.weighted(block.members(0, n_classes))), block.gram(block.weights)])

    sums = likelihood.fold(products, operator.iadd)
    if not math.isfinite(sums[n_classes:].trace()):
        raise NotFiniteError
    return sums[n_classes:], sums[:n_classes]


def _products_in_place(rows: Rows, basis: Basis) -> tuple[Floats, Floats]:
    if basis.whitener is not None:
        return _products(Likelihood(rows, basis))
    moments = class_moments(rows, "pooled")
    means = np.column_stack([np.ones(len(moments.weight)), (moments.mean - basis.centre)[:, basis.kept]])
    class_sums = moments.weight[:, None] * means
    gram = class_sums.T @ means
    gram[1:, 1:] += restricted(moments.scatter, basis.kept)
    return gram, class_sums


def _remoteness(basis: Basis, gram: Floats) -> float:
    """The factor by which z = A x - A c loses precision, against centring first."""
    size, spread = np.abs(basis.centre[basis.kept]), np.sqrt(gram.diagonal()[1:] / gram[0, 0])
    if basis.whitener is not None:  # it also cancels digits of the spread itself: up to seven, but never a Hessian's
        return max(float((np.abs(basis.whitener) @ size / np.maximum(spread, 1e-150)).max(initial=0.0)), 1e5)
    return float((size / np.maximum(spread, 1e-150)).max(initial=0.0))


def refine(
    problem: Problem,
    penalised: Callable[[Likelihood], Objective],
    start: Stop,
    tolerance: float,
    metric: Metric | None = None,
) -> Stop:
    """Go from near the pilot's optimum to that of all rows, by L-BFGS from `metric` or the pilot's Hessian.

    Where progress is slow, take the Hessian of all rows.
    """
    objective, tolerance = penalised(problem.everything), tolerance * problem.unit
    last_step, point, share = max(tolerance, EXACT * problem.unit), start.point, 1.0
    if problem.sample:
        point, share = objective.at(start.point.theta - start.step), problem.sample.least_chance
        # If the sample has missed a vast row, any wild step that suits that row would count as a gain.
        if not point.value < 2 * start.point.value and (null := objective.at(problem.null_theta())).value < point.value:
            return _unless_hidden(problem, newton(objective, null, last_step, 1, 100))
    bound = _Bound(
        penalised, problem.pilot, share, start.point, tolerance, 0.0 if problem.few_rows else ROUGH * problem.unit
    )
    for _ in range(25):
        point, steps = replace(point, metric=None), max(8, problem.patience)
        if (stop := descend(objective, point, metric or bound, 0.0, steps, bound.ends)).converged:
            break
        point, metric = stop.point, None
        bound = _Bound(penalised, problem.everything, 1.0, objective.at(point.theta, curved=True), tolerance)
        stop = Stop(point, bound.solve(point.gradient), converged=True)
        if np.vdot(point.gradient, stop.step) < last_step:
            break
    else:
        stop = newton(objective, point, last_step, 1, 100)
    return _unless_hidden(problem, stop) if problem.sample and bound.witness is problem.everything else stop


def _unless_hidden(problem: Problem, stop: Stop) -> Stop:
    """The curvature of a far row that the sample missed can hide the others' pull. A step then still moves that row."""
    return stop if problem.everything.largest_move(stop.step) < SURE_MOVE else replace(stop, converged=False)


@dataclass(slots=True, eq=False)
class _Bound:
    """Decides when L-BFGS may stop, as its own estimate of g'H^-1 g can be too small.

    H over all rows is at least `share` times that of the witness's rows, and a move of d in every row's
    log-odds lowers a Hessian by at most a factor e^d. That bound is far too cautious where each pass
    cuts the estimate by a steady factor, so there it gets some slack.
    """

    penalised: Callable[[Likelihood], Objective]
    witness: Likelihood
    share: float
    anchor: Point  # where the witness's Hessian was taken
    tolerance: float
    near: float = 0.0  # an estimate at which to check the anchor early, as a far row's old curvature slows the steps

    def solve(self, gradient: Floats) -> Floats:
        assert self.anchor.metric is not None
        return self.anchor.metric.solve(gradient)

    def ends(self, point: Point, estimates: Sequence[float]) -> bool:
        allowed = self.share * self.tolerance
        if len(estimates) >= 3:
            ratio = max(estimates[-1] / estimates[-2], estimates[-2] / estimates[-3])
            if ratio < _STEADY and 4 * ratio * estimates[-1] < self.tolerance:
                allowed *= _UNPROVEN
        if estimates[-1] < allowed:
            drift = self._catch_up(point)
            return bool(np.vdot(point.gradient, self.solve(point.gradient)) * drift < allowed)
        if estimates[-1] < self.near:
            self.near = 0.0
            self._catch_up(point)
        return False

    def _catch_up(self, point: Point) -> float:
        """Move the anchor up if it is far behind. Gives the most by which the Hessian can have fallen since."""
        if (move := self.witness.largest_move(point.theta - self.anchor.theta)) <= _FAR_BEHIND:
            return math.exp(move)
        self.anchor = self.penalised(self.witness).at(point.theta, curved=True)
        return 1.0
