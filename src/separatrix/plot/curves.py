"""The loss along a descent, alone or for several step sizes."""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from separatrix.findings import DataError
from separatrix.plot import style
from separatrix.plot.points import draw_heading
from separatrix.plot.reading import table_and_labels
from separatrix.plot.thinning import thin_steps
from separatrix.tables.columns import as_levels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LONG = 10_000  # steps: a longer descent gets a logarithmic axis
_WIDE = 50  # and so does a loss that varies by more than this factor
_FEW = 30  # records: each gets a dot, as the lines between them are not the loss


class Curve(msgspec.Struct, frozen=True):
    name: str
    step: list[int]
    loss: list[float]


class Descent(msgspec.Struct, frozen=True):
    step_size: float
    safe_step_size: float
    diverged: bool
    curves: list[Curve]


def history_of(fitted: Any) -> Any:
    if not hasattr(fitted, "history_"):
        raise DataError(f"This {type(fitted).__name__} has no record of a descent. Give a fitted LogisticGD.")
    return fitted.history_


def descent_data(fitted: Any) -> Descent:
    history, curves = history_of(fitted), []
    for name, loss in (("Training", history.train), ("Validation", history.validation)):
        if loss is not None:
            kept = thin_steps(loss)
            curves.append(Curve(name, history.step[kept].tolist(), loss[kept].tolist()))
    diverged = any(finding.kind == "diverged" for finding in fitted.findings_)
    return Descent(fitted.step_size_, fitted.safe_step_size_, diverged, curves)


def draw_descent(data: Descent, ax: "Axes | None" = None, log_steps: bool | None = None) -> "Axes":
    ax, last = style.axes(ax, (6.4, 4.2)), data.curves[0].step[-1]
    width, dot = 0.9 if data.diverged else 1.8, "." if len(data.curves[0].step) <= _FEW else None
    lines = [
        ax.plot(curve.step, curve.loss, color=style.colour(j), linestyle=style.dashes(j), lw=width, marker=dot)[0]
        for j, curve in enumerate(data.curves)
    ]
    lines[0].set_zorder(2.5)  # where both oscillate, the training loss stays in view
    if last > _LONG if log_steps is None else log_steps:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.set_xlim(-0.01 * last * (ax.get_xscale() == "linear"), max(last, 1))
    losses = [loss for curve in data.curves for loss in curve.loss]
    if max(losses) > _WIDE * min(losses) > 1e-100:
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
    ax.grid(color=style.FAINT, linewidth=0.6)
    style.label(ax, "Step", "Mean log loss")
    verdict = "The training loss rose at some steps" if data.diverged else "The training loss never rose"
    draw_heading(ax, f"Step size {data.step_size:.3g}", [f"{verdict}. Safe to about {data.safe_step_size:.3g}"])
    style.legend(ax, lines, [f"{curve.name}: {curve.loss[-1]:.3g}" for curve in data.curves], inside="best")
    return ax


def descent(fitted: Any, log_steps: bool | None = None, ax: "Axes | None" = None) -> "Axes":
    """The training and validation loss of a `LogisticGD`. By default a long run has a logarithmic axis of steps."""
    return draw_descent(descent_data(fitted), ax, log_steps)


def step_sizes_data(
    estimator: Any, X: Any, y: Any, sizes: Sequence[float], sample_weight: Any = None, validation: Any = None
) -> list[Descent]:
    if not hasattr(estimator, "step_size") or isinstance(sizes, int | float | str) or len(sizes) == 0:
        raise DataError("A sweep needs a LogisticGD and a list of step sizes, such as sizes=(0.1, 0.01).")
    if isinstance(y, str):
        X, y = _by_name(X, y)
    if isinstance(validation, tuple | list) and len(validation) > 1 and isinstance(validation[1], str):
        validation = (*_by_name(*validation[:2]), *validation[2:])
    return [
        descent_data(copy(estimator).set_params(step_size=size).fit(X, y, sample_weight, validation)) for size in sizes
    ]


def _by_name(X: Any, target: str) -> tuple[Any, Any]:
    """A table and its labels, as `fit` takes them."""
    table, column = table_and_labels(X, target)
    labels = as_levels(column)
    return table, np.array([*labels.values, None])[labels.codes]


def draw_step_sizes(data: Sequence[Descent]) -> "Figure":
    rows, columns = style.arranged(len(data))
    figure, axes = style.panel(rows, columns, (4.3 * columns, 3.1 * rows))
    for run, ax in zip(data, axes, strict=False):
        draw_descent(run, ax)
    for ax in axes[len(data) :]:
        ax.remove()
    return figure


def step_sizes(
    estimator: Any,
    X: Any,
    y: Any,
    sizes: Sequence[float] = (1.0, 0.1, 0.01, 0.001),
    sample_weight: Any = None,
    validation: Any = None,
) -> "Figure":
    """Fit a copy of a `LogisticGD` at each step size, and draw each one's losses."""
    return draw_step_sizes(step_sizes_data(estimator, X, y, sizes, sample_weight, validation))
