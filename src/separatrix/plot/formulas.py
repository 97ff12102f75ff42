"""The two curves behind logistic regression: the sigmoid, and the log loss."""

from typing import TYPE_CHECKING

import msgspec
import numpy as np

from separatrix.findings import DataError
from separatrix.plot import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Sigmoid(msgspec.Struct, frozen=True):
    log_odds: list[float]
    probability: list[float]


class Loss(msgspec.Struct, frozen=True):
    classes: list[str]  # the second is the one whose probability runs along the axis
    probability: list[float]
    losses: list[list[float]]  # of a row of each class


def sigmoid_data(reach: float = 8.0) -> Sigmoid:
    """p = 1 / (1 + e^-z), for log-odds z from -reach to reach."""
    if not 0 < reach < np.inf:
        raise DataError(f"reach is {reach!r}. Give the largest log-odds to draw, such as 8.")
    log_odds = np.linspace(-reach, reach, 201)
    return Sigmoid(log_odds.tolist(), np.exp(-np.logaddexp(0.0, -log_odds)).tolist())


def draw_sigmoid(data: Sigmoid, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax)
    ax.axhline(0.5, color=style.MUTED, linewidth=0.8, linestyle=":")
    ax.axvline(0.0, color=style.MUTED, linewidth=0.8, linestyle=":")
    ax.plot(data.log_odds, data.probability, color=style.colour(0), linewidth=2)
    ax.set_yticks([0, 0.25, 0.5, 0.75, 1])
    style.label(ax, "Log-odds z", "Probability p", "The sigmoid: p = 1 / (1 + exp(-z))")
    return ax


def sigmoid(reach: float = 8.0, ax: "Axes | None" = None) -> "Axes":
    """The curve that turns log-odds into a probability."""
    return draw_sigmoid(sigmoid_data(reach), ax)


def loss_data(classes: tuple[object, object] = (0, 1)) -> Loss:
    """A row of the second class loses -log p, and a row of the first -log(1 - p)."""
    if len(classes) != 2:
        raise DataError(f"classes is {classes!r}. Give two names: the loss has one branch for each.")
    p = np.array(sigmoid_data(5.0).probability)
    return Loss([str(name) for name in classes], p.tolist(), [(-np.log1p(-p)).tolist(), (-np.log(p)).tolist()])


def draw_loss(data: Loss, ax: "Axes | None" = None) -> "Axes":
    ax = style.axes(ax)
    lines = [
        ax.plot(data.probability, losses, color=style.colour(k), linestyle=style.dashes(k), linewidth=2)[0]
        for k, losses in enumerate(data.losses)
    ]
    ax.set(xlim=(0, 1), ylim=(0, None))
    style.label(ax, f"Predicted probability p of {data.classes[1]}", "Log loss", "A sure mistake costs most")
    names = [f"{data.classes[0]}: -log(1 - p)", f"{data.classes[1]}: -log p"]
    style.legend(ax, lines, names, "True class", inside="upper center")
    return ax


def loss(classes: tuple[object, object] = (0, 1), ax: "Axes | None" = None) -> "Axes":
    """The two branches of the log loss, against the predicted probability of the second class."""
    return draw_loss(loss_data(classes), ax)
