"""Where to start along each profile: its Taylor series, from two cheap passes and no Hessian.

Take a contrast a with a standard error of 1, and u = H^-1 a. With two classes, let v_i = w_i p_i (1 - p_i), with
derivatives v' and v'' in the log-odds. Where a'theta has moved by t, the best theta has moved by t u + t^2 b + t^3 c:

    b = -(H^-1 - u u') G2,   G2 = sum_i v'_i (z_i'u)^2 z_i / 2
    c = -(H^-1 - u u') G3,   G3 = sum_i (v'_i (z_i'u) (z_i'b) + v''_i (z_i'u)^3 / 6) z_i

and the loss has risen by t^2 / 2 + t^3 u'G2 / 3 + t^4 u'G3 / 4. On a table of thousands of rows that is so near the
answer that one Hessian finishes the search. Firth's penalty, which is then all but linear, is left out.
"""

import operator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from separatrix.blocks.block import Block, Floats
from separatrix.blocks.rows import cut
from separatrix.inference.optimum import Optimum

_MOST_BEND = 0.5  # the later terms' size against the first's, past which the series is no guide


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """For m contrasts. With more than two classes, only the first term is known."""

    moves: Floats  # u, b and c, shape (3, m, P)
    slopes: Floats  # u'G2 and u'G3, shape (2, m)
    reach: Floats  # the largest |t| at which to trust the later terms, shape (m,)

    def end(self, root: float) -> Floats:
        """The t at which twice the rise is root^2, of root's sign."""
        skew, tail = np.where(abs(root) < self.reach, self.slopes, 0.0)
        return root * (1 - root * skew / 3 + root**2 * (5 * skew**2 / 18 - tail / 4))  # type: ignore[no-any-return]

    def move(self, t: Floats) -> Floats:
        """From shape (m,) to (m, P)."""
        u, b, c = self.moves
        t, trusted = t[:, None], (np.abs(t) < self.reach)[:, None]
        return t * (u + np.where(trusted, t * (b + t * c), 0.0))  # type: ignore[no-any-return]


def series_of(optimum: Optimum, contrasts: Floats) -> Series:
    information, theta = optimum.information, optimum.theta
    u = information.solve(contrasts)
    if len(theta) > 1:
        return Series(np.array([u, 0 * u, 0 * u]), np.zeros((2, len(u))), np.zeros(len(u)))

    def term(b: Floats | None) -> tuple[Floats, Floats, Floats]:
        """b or c, u'G, and the length of G in standard errors."""

        def of_block(block: Block) -> Floats:
            return sum(_pull(piece, theta, u, b) for piece in cut(block, 4 * len(u)))  # type: ignore[return-value]

        pull = optimum.likelihood.fold(of_block, operator.iadd)
        slope, solved = np.vecdot(u, pull), information.solve(pull)
        return slope[:, None] * u - solved, slope, np.sqrt(np.vecdot(pull, solved))

    with np.errstate(all="ignore"):
        b, skew, second = term(None)
        c, tail, third = term(b)
        reach = np.minimum(_MOST_BEND / second, np.sqrt(_MOST_BEND / third))
    return Series(np.array([u, b, c]), np.array([skew, tail]), reach)


def _pull(block: Block, theta: Floats, u: Floats, b: Floats | None) -> Floats:
    """G2, or with b, G3."""
    p = expit(block.log_odds(theta))
    variance, along = p * (1 - p), block.scores(u)
    first = block.weighted(variance * (1 - 2 * p))
    if b is None:
        return block.sums(along * along * (0.5 * first))
    second = block.weighted(variance * (1 / 6 - variance))
    return block.sums((along * along * second + block.scores(b) * first) * along)
