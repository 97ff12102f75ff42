"""Where Firth's objective is far from quadratic it may have several valleys, and a search follows just one.

The determinant of the information is a sum over sets of rows, and each set that can dominate it may make a valley.
They are too many to list. So searches share the points that they pass, and on a small table scouts look for more.
Under complete separation they do not: valleys then abound, and the accepted ends are those that logistf's search finds.
"""

from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Floats, Ints, Mask
from separatrix.inference.optimum import Optimum
from separatrix.inference.searches import Found, search
from separatrix.inference.trials import Evaluate
from separatrix.logistic.minimise import newton
from separatrix.logistic.separation import classifies_all

_MOST_RESTARTS = 8
_CLEARLY = 1e-3  # standard errors past an end, or below a statistic
_LOPSIDED = 1.4  # an end's reach against Wald's, past which scouts go out
_MOST_SCOUTED = 1e5  # rows x parameters^2
_SCOUTS, _SCOUT_ROUNDS, _MOST_WAVES = 64, 100, 4


def like_walds(statistic: Floats | float, wald: Floats | float) -> Mask:
    """Whether the objective is near enough to a quadratic to have one optimum."""
    return np.asarray(np.abs(statistic - wald) < 0.5 * wald + 0.1)


@dataclass(frozen=True, slots=True, eq=False)
class Valleys:
    """For the m searches that these arguments of `search` describe."""

    optimum: Optimum
    evaluate: Evaluate
    contrasts: Floats
    is_end: Mask
    critical: float

    def best(self, found: Found) -> Floats:
        """The farthest ends and the least statistics, in any valley that comes to light."""
        wald = np.square(self.contrasts @ self.optimum.theta.ravel())
        from_zero = np.flatnonzero(~self.is_end & (found.rough | ~like_walds(found.result, wald)))
        results, rng = self._restarted(found.result, found, from_zero), np.random.default_rng(0)
        small = self.optimum.likelihood.rows.count * self.optimum.theta.size**2 <= _MOST_SCOUTED
        if small and (self._reaches(results) > _LOPSIDED * self.critical).any() and not self._wholly_separated():
            for _ in range(_MOST_WAVES):
                before, results = results, self._restarted(results, self._scouts(results, rng), from_zero[:0])
                if not (np.abs(results - before) > _CLEARLY).any():
                    break
        return results

    def _wholly_separated(self) -> bool:
        likelihood = self.optimum.likelihood
        stop = newton(likelihood, likelihood.at(self.optimum.theta, curved=True), 1e-8 * self.optimum.unit, 1, 14)
        return classifies_all(likelihood, stop.theta)

    def _reaches(self, results: Floats) -> Floats:
        """How many standard errors each end lies from the optimum."""
        return (results - self.contrasts @ self.optimum.bottom)[self.is_end]

    def _scouts(self, results: Floats, rng: np.random.Generator) -> Found:
        """Short searches for ends, from points scattered about the optimum, and for half of them beyond their end."""
        optimum, ends = self.optimum, np.flatnonzero(self.is_end)
        chosen = np.resize(rng.permutation(len(ends)), _SCOUTS)
        contrasts, reaches = self.contrasts[ends[chosen]], np.fmax(self._reaches(results)[chosen], 1.0)
        beyond = (
            optimum.information.solve(contrasts)
            * (reaches * rng.uniform(1, 4, _SCOUTS) * (rng.random(_SCOUTS) < 0.5))[:, None]
        )
        aside = rng.normal(size=contrasts.shape) @ optimum.information.root * np.geomspace(2, 10, _SCOUTS)[:, None]
        starts, is_end = optimum.bottom + beyond + aside, np.ones(_SCOUTS, dtype=bool)
        return search(optimum, self.evaluate, contrasts, is_end, self.critical, starts, False, _SCOUT_ROUNDS)

    def _restarted(self, results: Floats, found: Found, from_zero: Ints) -> Floats:
        """Search again from any point that beats a result, and from zero for those tests.

        An end that stays beaten is known to be wrong, and becomes NaN.
        """
        results = results.copy()
        beaten, starts = self._beaten(results, found)
        for _ in range(_MOST_RESTARTS):
            if not len(again := np.concatenate([beaten, from_zero])):
                break
            starts, from_zero, ends = np.pad(starts, ((0, len(from_zero)), (0, 0))), from_zero[:0], self.is_end[again]
            found = search(self.optimum, self.evaluate, self.contrasts[again], ends, self.critical, starts, near=False)
            np.fmax.at(results, again[ends], found.result[ends])
            np.fmin.at(results, again[~ends], found.result[~ends])
            beaten, starts = self._beaten(results, found)
        results[beaten[self.is_end[beaten]]] = np.nan
        return results

    def _beaten(self, results: Floats, found: Found) -> tuple[Ints, Floats]:
        """The searches whose results some point beats, and the best such point for each.

        A point within the critical rise beats an end that it lies beyond. One at or past a'theta = 0 beats a test
        whose rise is higher.
        """
        if not len(passed := found.passed):
            return np.arange(0), passed
        places, twice = self.contrasts @ passed.T, 2 * found.rises
        past_zero = places * np.sign(self.contrasts @ self.optimum.theta.ravel())[:, None] <= 1e-9
        gains = np.where(
            self.is_end[:, None],
            np.where(twice <= self.critical**2 + 1e-5, places - results[:, None], 0.0),
            np.where(past_zero & (results[:, None] > 0), results[:, None] - twice, 0.0),
        )
        beaten = np.flatnonzero(gains.max(axis=1) > _CLEARLY)
        return beaten, passed[gains[beaten].argmax(axis=1)]
