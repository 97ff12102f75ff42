"""What to say of a fit that did not reach its optimum."""

import numpy as np

from separatrix.findings import Finding
from separatrix.logistic.minimise import Stop
from separatrix.logistic.problem import Problem

STOPPED_SHORT = Finding(
    "not_converged",
    "The fit stopped short of its optimum, so its coefficients may be inexact. Check for extreme "
    "outliers and nearly identical columns, or set a larger penalty.",
)


def fell_short(problem: Problem, stop: Stop, firth: bool = False) -> bool:
    """Firth's penalty does not grow with the weights, so heavy ones do not widen its tolerance."""
    unit = min(problem.unit, 1.0) if firth else problem.unit
    return not stop.converged and not np.vdot(stop.point.gradient, stop.step) < 1e-6 * unit
