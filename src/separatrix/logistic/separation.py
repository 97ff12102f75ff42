"""Whether the maximum-likelihood estimate exists, and if not, which terms and classes are to blame.

It fails to exist when some direction d gives every row a margin (d_y - d_k)'z >= 0 against every other
class k, and some row a positive one.
"""

import operator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf

from separatrix.blocks.block import Block, Floats, Ints
from separatrix.blocks.rows import Rows
from separatrix.logistic.likelihood import Likelihood
from separatrix.logistic.minimise import Cholesky, Stop
from separatrix.logistic.problem import SURE_MOVE, Problem

_QUICK_PROGRAMME = 150  # parameters: up to here a linear programme is worth solving just to name few columns


@dataclass(frozen=True, slots=True, eq=False)
class Separation:
    terms: Ints
    classes: Ints
    alone: bool  # whether each of the terms separates by itself


def proves_existence(problem: Problem, stop: Stop) -> bool:
    """Whether the Newton step at `stop` shows that the estimate exists. Convergence alone proves nothing.

    If the exact step moves no row's log-odds by as much as 1, it yields positive row weights under which
    the margins sum to zero, and by Stiemke's lemma no direction separates. The step can be trusted only
    while the Hessian is above 1e-8 Z'WZ. What holds for some rows of full rank holds for all.
    """
    metric, gram = stop.point.metric, problem.gram
    if not isinstance(metric, Cholesky) or not metric.exact or problem.pilot.largest_move(stop.step) >= SURE_MOVE:
        return False
    lowered = metric.matrix.copy()
    for start in range(0, len(lowered), len(gram)):
        lowered[start : start + len(gram), start : start + len(gram)] -= 1e-8 * gram
    if problem.single:  # it must also be well above its own rounding
        lowered[np.diag_indices_from(lowered)] -= 1e-4 * metric.matrix.diagonal()
    return not dpotrf(lowered.T, lower=1, overwrite_a=1, clean=0)[1]


def lone_separators(rows: Rows, terms: Ints) -> Separation | None:
    """The terms that by themselves put one class at or beyond all the others, such as a level that it lacks."""
    n_classes = len(rows.layout.labels)

    def ranges(block: Block) -> Floats:
        """Each class's least value and, negated, its greatest."""
        found = np.full((n_classes, 2, block.width), np.inf)
        for k in np.unique(block.classes):
            found[k] = block.take(np.flatnonzero(block.classes == k)).extremes() * [[1.0], [-1.0]]
        return found

    own = rows.fold(ranges, lambda a, b: np.minimum(a, b))[:, :, terms]
    least, second = np.partition(own, 1, axis=0)[:2]
    others = np.where(own == least, second, least)
    apart = (-own[:, 1] <= others[:, 0]) | (own[:, 0] >= -others[:, 1])
    if not apart.any():
        return None
    return Separation(terms[apart.any(axis=0)], np.flatnonzero(apart.any(axis=1)), alone=True)


def classifies_all(likelihood: Likelihood, theta: Floats) -> bool:
    """Whether theta puts every row well on its own class's side, which is complete separation."""
    direction = np.vstack([np.zeros(theta.shape[1]), theta])
    return likelihood.fold(lambda block: float(_margins(block, direction).min()), min) > 1e-3


def find_separation(problem: Problem, theta: Floats, complete: bool, blames: bool) -> Separation | None:
    """Decide by a linear programme. `theta`, where the search for the estimate ended, suggests the hard rows."""
    scale = typical_sizes(problem.everything)
    direction: Floats | None = np.vstack([np.zeros(theta.shape[1]), theta]) * scale
    assert direction is not None
    if not complete or (blames and theta.size <= _QUICK_PROGRAMME):
        found = _sparse_direction(problem.everything, scale, direction)
        direction = direction if complete and found is None else found
    if direction is None:
        return None
    spread = np.sqrt(problem.moments()[1].diagonal()) if problem.basis.whitener is not None else 1.0
    sizes = np.abs(problem.basis.to_terms(direction[:, 1:] / (1.0 if problem.basis.whitener is None else scale[1:])))
    used = (sizes := sizes * spread) > 1e-7 * sizes.max()
    classes = np.flatnonzero(used.any(axis=1)) if len(direction) > 2 else np.arange(2)
    return Separation(np.flatnonzero(used.any(axis=0)), classes, alone=False)


def typical_sizes(likelihood: Likelihood) -> Floats:
    """The median size of each column's entries that are not 0, in a few rows. Outliers do not move it."""
    sizes = likelihood.fold(_typical_sizes, lambda a, b: np.where(a > 0, a, b))
    return np.where(sizes > 0, sizes, 1.0)


def row_lengths(block: Block, scale: Floats) -> Floats:
    return np.sqrt(block.squared().scores(scale[None] ** -2.0)[0])  # type: ignore[no-any-return]


def _typical_sizes(block: Block) -> Floats:
    sizes = np.sort(np.abs(block.take(np.arange(0, len(block), len(block) // 64 + 1)).to_dense()), axis=0)
    return sizes[len(sizes) - 1 - np.count_nonzero(sizes, axis=0) // 2, np.arange(block.width)]  # type: ignore[no-any-return]


def _margins(block: Block, direction: Floats) -> Floats:
    """Each row's margin against each class, of shape (K, n), and infinity against its own."""
    scores, own = block.scores(direction), (block.classes, np.arange(len(block)))
    margins = scores[own] - scores
    margins[own] = np.inf
    return margins


@dataclass(frozen=True, slots=True, eq=False)
class _Constraints:
    """Pairs of a row and a rival class."""

    margins: Floats
    keys: Ints  # one number for each pair
    rows: Floats  # the designs, scaled to length 1
    own: Ints
    rival: Ints

    def joined(self, other: "_Constraints") -> "_Constraints":
        return _Constraints(*(np.concatenate([getattr(self, f), getattr(other, f)]) for f in self.__slots__))

    def take(self, chosen: Ints) -> "_Constraints":
        return _Constraints(*(getattr(self, field)[chosen] for field in self.__slots__))

    def worst(self, count: int) -> "_Constraints":
        return self.take(np.argsort(self.margins, kind="stable")[:count])


def _sparse_direction(likelihood: Likelihood, scale: Floats, guess: Floats) -> Floats | None:
    """The separating direction of least L1 norm, in columns divided by `scale`, or None if there is none.

    The programme holds only a working set of constraints, to which each pass adds those broken most.
    If the working set admits no direction, neither do all the rows.
    """
    n_classes = len(guess)
    count = 4 * guess.size + 200

    def summed_margins(block: Block) -> Floats:
        members = block.classes == np.arange(n_classes)[:, None]
        return block.sums((n_classes * members - 1.0) / row_lengths(block, scale)) / scale

    def hardest(direction: Floats, known: Ints) -> _Constraints:
        def of_block(block: Block) -> _Constraints:
            length = row_lengths(block, scale)
            margins = (_margins(block, direction / scale) / length).T.ravel()
            offset = block.start * n_classes
            margins[known[(known >= offset) & (known < offset + len(margins))] - offset] = np.inf
            chosen = np.sort(np.argpartition(margins, min(count, len(margins) - 1))[:count])
            chosen = chosen[margins[chosen] < (0.0 if len(known) else np.inf)]
            row, rival = np.divmod(chosen, n_classes)
            designs = block.take(row).to_dense() / scale / length[row, None]
            return _Constraints(margins[chosen], offset + chosen, designs, block.classes[row], rival)

        return likelihood.fold(of_block, lambda a, b: a.joined(b).worst(count))

    total = likelihood.fold(summed_margins, operator.iadd)
    if not total.any():
        return None
    working = hardest(guess, np.zeros(0, dtype=np.intp))
    while (direction := _solve(working, total / np.abs(total).max())) is not None:
        broken = hardest(direction, working.keys)
        if broken.margins.min(initial=0.0) >= -1e-10 * np.abs(direction).max():
            break
        working = working.joined(broken)
    return direction


def _solve(constraints: _Constraints, total: Floats) -> Floats | None:
    """Minimise |d|_1, intercepts aside, with every margin at least 0 and their total at least 1."""
    from scipy.optimize import linprog
    from scipy.sparse import csr_array, hstack, vstack

    free = range(1, 2) if len(total) == 2 else range(len(total))  # with two classes, one direction is enough
    sides = [(constraints.own == k).astype(float) - (constraints.rival == k) for k in free]
    rows = csr_array(constraints.rows)
    margins = vstack([hstack([rows.multiply(side[:, None]) for side in sides]), total[free].reshape(1, -1)])
    cost = np.tile(np.append(0.0, np.ones(total.shape[1] - 1)), 2 * len(free))
    floor = np.append(np.zeros(len(constraints.own)), 1.0)
    options = {"presolve": False, "primal_feasibility_tolerance": 1e-10}
    for method in ("highs-ds", "highs-ipm"):
        result = linprog(cost, A_ub=hstack([-margins, margins]), b_ub=-floor, method=method, options=options)
        if result.status in (0, 2):
            break
    if result.status != 0:
        return None
    direction = np.zeros(total.shape)
    direction[free] = np.subtract(*result.x.reshape(2, len(free), -1))
    return direction
