"""Choosing the ridge penalty: by held-out log loss, or by a criterion that needs no folds."""

from collections.abc import Callable, Sequence

from separatrix.blocks.block import Floats
from separatrix.blocks.rows import Rows
from separatrix.logistic.likelihood import Likelihood
from separatrix.logistic.minimise import Stop
from separatrix.logistic.ridge import Ridge, prepare_ridge

_RATIO = 10 ** (1 / 3)  # between neighbouring penalties
_REACH = 15  # steps each way from the typical penalty


def by_held_out_loss(ridge: Ridge, holdouts: Sequence[tuple[Rows, Rows]], standardize: bool) -> float:
    parts = []
    for train, test in holdouts:
        part = prepare_ridge(train, standardize)
        parts.append((_Path(part), Likelihood(test, part.problem.basis, part.problem.everything.remoteness)))

    def loss(step: int) -> float:
        penalty = ridge.typical * _RATIO**step
        return sum(held_out.at(path.solve(step, penalty).theta).value for path, held_out in parts)

    return ridge.typical * _RATIO ** _walk(loss, ridge.problem.unit)


def by_evidence(ridge: Ridge) -> float:
    """The marginal likelihood treats weights exactly as repeated rows, and does not depend on their order."""
    path = _Path(ridge, rough=False)

    def criterion(step: int) -> float:
        penalty = ridge.typical * _RATIO**step
        return ridge.negative_log_evidence(penalty, path.solve(step, penalty))

    return ridge.typical * _RATIO ** _walk(criterion, 1.0)


class _Path:
    """Fits of one set of rows, each started from that at the nearest penalty so far."""

    def __init__(self, ridge: Ridge, rough: bool = True) -> None:
        self._ridge, self._rough = ridge, rough
        self._solved: dict[int, Floats] = {}

    def solve(self, step: int, penalty: float) -> Stop:
        nearest = min(self._solved, key=lambda other: abs(other - step), default=None)
        stop = self._ridge.solve(penalty, None if nearest is None else self._solved[nearest], self._rough)
        self._solved[step] = stop.theta
        return stop


def _walk(criterion: Callable[[int], float], unit: float) -> int:
    """Walk downhill from step 0, until a step gains less than a hundredth of one row's log-likelihood."""
    best, value = 0, criterion(0)
    for direction in (1, -1):
        while abs(best) < _REACH and (trial := criterion(best + direction)) < value - 0.01 * unit:
            best, value = best + direction, trial
        if best != 0:
            break
    return best
