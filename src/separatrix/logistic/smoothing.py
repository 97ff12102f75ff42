"""A sample's Hessian H for two classes, drawn towards what it would be if the terms were Gaussian.

Curvature depends on a row only through its log-odds. So for Gaussian terms H is a multiple of Z'WZ, apart from the
plane of the intercept and theta. Z'WZ rests on all the sample, and H on only its doubtful rows, which are few if
events are rare or the signal is strong. This guides the steps. The bound that must hold at the end uses H itself.
"""

import operator

import numpy as np
from scipy.linalg.lapack import dpotrs

from separatrix.blocks.block import Block, Floats
from separatrix.blocks.device import total
from separatrix.logistic.diagonal import row_variances
from separatrix.logistic.minimise import Cholesky, Point
from separatrix.logistic.problem import Problem

_MOST_SHARE = 0.7  # so that no direction's curvature falls below 0.3 of H's
_LEAST_NOISE = 0.003  # less would save no pass
_PROBES = 32


def smoothed(problem: Problem, point: Point) -> Cholesky | None:
    """The Gaussian form's share is that of their squared difference which H's noise can explain."""
    gram, metric = problem.gram, point.metric
    if problem.sample is None or not problem.sample.even or len(point.theta) > 1 or not isinstance(metric, Cholesky):
        return None
    hessian = metric.matrix
    mean = hessian[0, 0] / gram[0, 0]

    def covariance(block: Block) -> float:
        """Of H's error with the difference, in one direction."""
        curvatures = 0.5 * row_variances(block.log_odds(point.theta), block)
        return total(curvatures * (curvatures - mean * block.weighted(block.ones())))

    # No row's curvature is over 1/4, which gives a bound that needs no pass.
    if not len(gram) / problem.pilot.rows.count * (1 / (4 * mean) - 1) > _LEAST_NOISE:
        return None
    if not (noise := len(gram) * problem.pilot.fold(covariance, operator.add) / hessian[0, 0] ** 2) > _LEAST_NOISE:
        return None
    gap = _gaussian_form(hessian, gram, point.theta[0]) - hessian
    every = slice(None, None, len(gram) // _PROBES + 1)
    squared = dpotrs(metric.lower, gap @ dpotrs(metric.lower, gap[:, every], lower=1)[0], lower=1)[0]  # (H^-1 gap)^2
    return Cholesky(hessian + _MOST_SHARE * noise / max(squared[every].diagonal().mean(), noise) * gap)


def _gaussian_form(hessian: Floats, gram: Floats, theta: Floats) -> Floats:
    """H within the plane. Outside it Z'WZ, with each term rescaled to H's diagonal."""
    plane = np.array([np.arange(len(gram)) == 0, theta])
    across = plane @ gram
    dual = np.linalg.lstsq(across @ plane.T, across)[0]
    pulled = plane @ hessian
    within, rest = dual.T @ (pulled @ plane.T) @ dual, gram - across.T @ dual
    left = (hessian.diagonal() - 2 * (pulled * dual).sum(axis=0) + within.diagonal()).clip(0)
    scales = np.sqrt(left / np.maximum(rest.diagonal(), 1e-6 * gram.diagonal()))
    return within + rest * scales * scales[:, None]  # type: ignore[no-any-return]
