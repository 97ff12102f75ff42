"""The methods that `fit` compares."""

from collections.abc import Sequence

from separatrix.findings import DataError, suggestion
from separatrix.fitting import Fit, Method
from separatrix.gaussian.lda import Linear
from separatrix.gaussian.least_squares import Indicators
from separatrix.gaussian.naive_bayes import Naive
from separatrix.gaussian.qda import Quadratic
from separatrix.logistic.method import Logistic

CANDIDATES: dict[str, Method[Fit]] = {
    "logistic": Logistic(),
    "ridge": Logistic(penalty="auto"),
    "lda": Linear(),
    "qda": Quadratic(),
    "naive-bayes": Naive(),
    "least-squares": Indicators(),
}


def candidates(names: Sequence[str]) -> dict[str, Method[Fit]]:
    """Those named, or by default all that give probabilities."""
    for name in names:
        if name not in CANDIDATES:
            raise DataError(f"There is no model {name!r}. {suggestion(name, list(CANDIDATES))}")
    return {name: CANDIDATES[name] for name in names} or {
        name: method for name, method in CANDIDATES.items() if method.probabilistic
    }
