from types import SimpleNamespace

import numpy as np

from separatrix.logistic.convergence import fell_short
from separatrix.logistic.minimise import Point, Stop


def test_heavy_weights_do_not_excuse_a_firth_fit_that_stopped_short():
    tenth = np.full((1, 1), 0.1)
    stop, heavy = Stop(Point(tenth, 0.0, tenth), tenth, converged=False), SimpleNamespace(unit=1e6)
    assert fell_short(heavy, stop, firth=True)
    assert not fell_short(heavy, stop)
