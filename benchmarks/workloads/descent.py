"""Row 14: a million steps of gradient descent, with the training and validation loss at every step."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import GUISES, Floats, Recipe, Table, generate
from benchmarks.workload import Call, Check, Contestant, Variant, Workload

STEPS, STEP_SIZE, TOLERANCE = 1_000_000, 0.01, 1e-9
CHECKED = 20_000  # steps that the check repeats; the last loss is checked against the last coefficients
TRAIN, VALIDATION = slice(341), slice(341, None)

Run = tuple[Table, int]  # the rows, and the number of steps
Answer = tuple[Floats, Floats]  # the two losses at each step, and the last coefficients with the intercept first


def _data(variant: Variant) -> Run:
    """The table keeps its size: `scale` multiplies the steps."""
    return generate(Recipe(454, 30, **GUISES[variant.guise])), max(round(STEPS * variant.scale), 10)


def _parts(table: Table) -> list[tuple[Floats, Floats, Floats]]:
    """Each part's design, labels and shares of the weight. Both are standardised by the training rows."""
    X, weights = table.X.astype(np.float64), table.row_weights()
    mean = np.average(X[TRAIN], axis=0, weights=weights[TRAIN])
    scale = np.sqrt(np.average((X[TRAIN] - mean) ** 2, axis=0, weights=weights[TRAIN]))
    design = np.column_stack([np.ones(len(X)), (X - mean) / scale])
    return [
        (design[rows], 1.0 * table.codes[rows], weights[rows] / weights[rows].sum()) for rows in (TRAIN, VALIDATION)
    ]


def _ours(run: Run) -> Call:
    from separatrix import LogisticGD

    table, steps = run
    labels, weights = table.labels(), table.weights
    train, validation = (
        (table.features(rows), labels[rows], None if weights is None else weights[rows]) for rows in (TRAIN, VALIDATION)
    )
    return lambda: LogisticGD(STEP_SIZE, steps).fit(*train, validation=validation)


def _our_answer(run: Run, fitted: Any) -> Answer:
    history, slopes = fitted.history_, fitted.coef_[0]
    theta = np.append(fitted.intercept_[0] + slopes @ history.centre, slopes * history.scale)
    return np.array([history.train, history.validation]), theta


def _numpy_loop(table: Table, steps: int) -> Answer:
    """The tutorial's method: at each step, the coefficients are kept and both losses are computed afresh."""
    parts = _parts(table)
    Z, y, shares = parts[0]
    path, losses = np.zeros((steps + 2, Z.shape[1])), np.empty((2, steps + 1))
    for step in range(steps + 1):
        theta = path[step]
        for curve, part in zip(losses, parts, strict=True):
            curve[step] = _loss(theta, *part)
        path[step + 1] = theta - STEP_SIZE * ((shares * (1 / (1 + np.exp(-(Z @ theta))) - y)) @ Z)
    return losses, path[steps]


def _loss(theta: Floats, Z: Floats, y: Floats, shares: Floats) -> float:
    log_odds = Z @ theta
    return float(shares @ (np.logaddexp(0.0, log_odds) - y * log_odds))


def _check(run: Run) -> Check:
    table, steps = run
    early = _numpy_loop(table, min(steps, CHECKED))[0]

    def error(answer: Answer) -> float:
        losses, theta = answer
        if losses.shape != (2, steps + 1):
            return np.inf
        last = [_loss(theta, *part) for part in _parts(table)]
        return float(np.abs(np.append(losses[:, : early.shape[1]] - early, losses[:, -1] - last)).max())

    return Check(error, TOLERANCE)


_PEER: Contestant[Run] = Contestant("NumPy loop", {"": lambda run: partial(_numpy_loop, *run)}, lambda _, found: found)

WORKLOADS = (
    Workload(
        "14",
        "Gradient descent, 1M steps on 341 x 30, both losses at every step",
        8,
        _data,
        Contestant("separatrix", {"": _ours}, _our_answer),
        lambda _: [_PEER],
        _check,
    ),
)
