"""Row 24: logistic regression on rows that are already on a GPU. It is listed only where CuPy is installed.

Each process makes the same seeded table on the device, as saving and loading 8 GB would take longer than the race.
"""

import math
import os
from dataclasses import replace
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks.checks import LOSS_TOLERANCE, NEWTON_STEPS, contrasts
from benchmarks.data import GUISES, SEED, Floats, Recipe, slopes_and_root
from benchmarks.workload import PLAIN, Call, Check, Contestant, Variant, Workload, ladder
from benchmarks.workloads.logistic import GRADIENT_TOLERANCES, MAX_ITER

RECIPE = Recipe(10_000_000, 100)
MADE_HERE = {PLAIN, "float32", "column-major", "correlated", "strong-signal"}


def _recipe(variant: Variant) -> Recipe:
    os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn's processes need it before they import SciPy
    return replace(RECIPE, rows=round(RECIPE.rows * variant.scale), **GUISES[variant.guise])


@lru_cache(maxsize=1)
def on_device(recipe: Recipe) -> tuple[Any, Any]:
    import cupy as cp

    slopes, root = map(cp.asarray, slopes_and_root(recipe, np.random.default_rng(SEED)))
    rng = cp.random.default_rng(SEED)
    z = rng.standard_normal((recipe.rows, recipe.columns))
    y = rng.random(recipe.rows) * (1 + cp.exp(z @ (slopes[:, 0] - slopes[:, 1]))) < 1
    return cp.asarray(z @ root, dtype=recipe.dtype, order=recipe.order), y.astype(cp.int64)


def _ours(recipe: Recipe) -> Call:
    import separatrix as sx

    X, y = on_device(recipe)

    def call() -> Floats:
        fitted = sx.LogisticRegression().fit(X, y)
        return contrasts(fitted.intercept_, fitted.coef_)

    return call


def _torch(line_search: str | None, tol: float, recipe: Recipe) -> Call:
    import torch

    X, y = map(torch.from_dlpack, on_device(recipe))

    def call() -> Floats:
        theta, target = torch.zeros(1 + X.shape[1], dtype=X.dtype, device=X.device, requires_grad=True), y.to(X.dtype)
        stop = {"max_iter": MAX_ITER, "tolerance_grad": tol, "tolerance_change": 1e-15}
        search = torch.optim.LBFGS([theta], line_search_fn=line_search, **stop)

        def loss() -> Any:
            search.zero_grad()
            value = torch.nn.functional.binary_cross_entropy_with_logits(X @ theta[1:] + theta[0], target)
            value.backward()
            return value

        search.step(loss)
        return np.asarray(theta.detach().cpu(), dtype=np.float64)[None]

    return call


def _scikit(tol: float, recipe: Recipe) -> Call:
    import cupy as cp
    from sklearn import config_context
    from sklearn.linear_model import LogisticRegression

    X, y = on_device(recipe)

    def call() -> Floats:
        with config_context(array_api_dispatch=True):
            fitted = LogisticRegression(C=math.inf, tol=tol, max_iter=MAX_ITER).fit(X, y)
        return contrasts(cp.asnumpy(fitted.intercept_), cp.asnumpy(fitted.coef_))

    return call


def _as_given(recipe: Recipe, theta: Floats) -> Floats:
    return theta


def _peers(recipe: Recipe) -> list[Contestant[Recipe]]:
    ways = {
        "PyTorch L-BFGS, strong Wolfe": (partial(_torch, "strong_wolfe"), "torch"),
        "PyTorch L-BFGS, whole steps": (partial(_torch, None), "torch"),
        "scikit-learn on CuPy": (_scikit, None),
    }
    return [Contestant(name, ladder(way, GRADIENT_TOLERANCES), _as_given, needs) for name, (way, needs) in ways.items()]


def _check(recipe: Recipe) -> Check:
    """The gap to the least mean log loss, which Newton's method finds from the textbook formulas."""
    import cupy as cp

    X, y = on_device(recipe)
    design = cp.column_stack([cp.ones(len(y)), X])

    def loss(theta: Any) -> float:
        return float(cp.logaddexp(0, (1 - 2 * y) * (design @ cp.asarray(theta))).mean())

    theta = cp.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        p = 1 / (1 + cp.exp(-(design @ theta)))
        gradient = (p - y) @ design
        step = cp.linalg.solve(design.T @ (design * (p * (1 - p))[:, None]), gradient)
        theta -= step
        if gradient @ step < LOSS_TOLERANCE * 1e-4 * len(y):
            break
    least = loss(theta)
    cp.get_default_memory_pool().free_all_blocks()
    return Check(lambda found: abs(loss(found[0]) - least), LOSS_TOLERANCE)


ROW = Workload(
    "24",
    "Logistic on a GPU, 10M x 100",
    3,
    _recipe,
    Contestant("separatrix", {"": _ours}, _as_given),
    _peers,
    _check,
    skips=frozenset(GUISES) - MADE_HERE,
)
WORKLOADS = (ROW,) if find_spec("cupy") else ()
