"""Logistic regression by plain gradient descent, with a record of its way.

From zero, theta <- theta - step_size * gradient of the mean log loss. Two classes have one row of coefficients.
More have one row each, so that no class is special: in log-odds against the first class, that step is
step_size (I + 1 1') times the gradient.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context
from functools import partial
from time import monotonic
from typing import ClassVar, Literal

import numpy as np
from rich.console import Console
from rich.progress import Progress

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.fold import each
from separatrix.blocks.rank import constant_findings
from separatrix.blocks.rows import Rows
from separatrix.findings import DataError, Finding, counted, whole_number
from separatrix.fitting import Fit, Holdouts
from separatrix.logistic.descent_design import Design, design_of, lipschitz_bound, loop_for
from separatrix.logistic.method import MOST_PARAMETERS, extended, separation_finding, too_wide
from separatrix.logistic.paths import linear_score
from separatrix.logistic.plain import Separated, identify, maximise
from separatrix.logistic.separation import classifies_all

StepSize = float | Literal["auto"]

QUIET_SECONDS = 0.5  # a shorter run shows no progress bar
_BURST = 200_000_000  # products between two looks at the clock and at Ctrl-C
_MOST_RECORDED = 500_000_000  # numbers in a history: 4 GB
_ROUNDING = 1e-12  # of the loss


@dataclass(frozen=True, slots=True, eq=False)
class History:
    """The descent at R recorded steps: step 0, every `every` steps, and the last."""

    step: Ints  # shape (R,)
    train: Floats  # the mean log loss, shape (R,)
    validation: Floats | None
    coef: Floats  # in the input's units, shape (R, 1, p) for two classes and otherwise (R, K, p)
    intercept: Floats  # shape (R, 1) or (R, K)
    centre: Floats  # the descent moved the coefficients of (x - centre) / scale; shape (p,)
    scale: Floats


@dataclass(frozen=True, slots=True, eq=False)
class DescentFit(Fit):
    history: History
    safe_step_size: float


@dataclass(frozen=True)
class Descent:
    step_size: StepSize = "auto"
    n_steps: int = 1000
    every: int = 1
    standardize: bool = True
    validation: Rows | None = None  # with the training rows' terms and classes

    name: ClassVar[str] = "logistic-gd"
    probabilistic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        size = self.step_size
        if size != "auto" and not (isinstance(size, int | float | np.number) and 0 < size < math.inf):
            raise DataError(f"step_size is {size!r}. Give a positive number, or 'auto'.")
        whole_number("n_steps", self.n_steps, 0)
        whole_number("every", self.every, 1)

    def fit(self, rows: Rows, holdouts: Holdouts) -> DescentFit:
        design = design_of(rows, self.standardize)
        bound = lipschitz_bound(design)
        size = 1 / bound if self.step_size == "auto" else float(self.step_size)
        history, theta, rises = self._descend(design, size, 2 / bound)
        constant = np.isin(np.arange(len(design.mean)), design.kept, invert=True)
        findings = [*constant_findings(rows.layout, constant), *_no_optimum(design, theta)]
        if rises:
            seen = f"The loss rose in {rises:,} of {counted(self.n_steps, 'step')} of size {size:g}"
            findings.append(_diverged(f"{seen}, and the coefficients are those of the last step", 2 / bound))
        score = linear_score(history.intercept[-1].copy(), history.coef[-1].copy())
        settings = {"step_size": size, "n_steps": int(self.n_steps), "standardize": bool(self.standardize)}
        return DescentFit(score, design.mean, settings, findings, history, 2 / bound)

    def _descend(self, design: Design, size: float, safe: float) -> tuple[History, Floats, int]:
        """The history, the last theta, and the number of steps that raised the loss, recorded or not.

        Steps are taken in short bursts, between which Ctrl-C is heard. A second thread records each burst
        during the next, unless the passes themselves use the threads.
        """
        rows = design.likelihood.rows
        later, train = len(rows.class_weights) - 1, loop_for(design, rows)
        history = self._blank(design, later)
        held_out = None if self.validation is None else loop_for(design, self.validation)
        theta, rates = np.zeros((later, len(design.kept) + 1)), np.full((later, later), size * (later > 1))
        np.fill_diagonal(rates, size * min(later, 2))
        burst = 1 + _BURST // (train.products + (held_out.products if held_out else 0))

        def record(start: int, path: Floats, losses: Floats) -> None:
            span = slice(*history.step.searchsorted([start, start + len(losses)]))
            recorded = history.step[span] - start
            path, history.train[span] = path[recorded], losses[recorded]
            history.intercept[span], history.coef[span] = design.unfold(path)
            _require_finite(history.intercept[span], size, safe)
            if held_out is not None and history.validation is not None:
                history.validation[span] = held_out.losses_along(path)
                _require_finite(history.validation[span], size, safe)

        rises, previous, waiting = 0, math.inf, list[Callable[[], None]]()
        with _progress(self.n_steps) as show, np.errstate(all="ignore"):
            for start in range(0, self.n_steps + 1, burst):
                losses = np.empty(min(burst, self.n_steps + 1 - start))
                path = np.empty((len(losses), *theta.shape))
                tasks: list[Callable[[], None]] = [partial(train.advance, theta, rates, path, losses), *waiting]
                for together in [tasks] if train.compiled else [[task] for task in tasks]:
                    each(together, lambda task: task())
                _require_finite(losses, size, safe)
                rises += int(np.count_nonzero(np.diff(losses, prepend=previous) > _ROUNDING * (1 + losses)))
                previous, waiting = losses[-1], [partial(record, start, path, losses)]
                show(start + len(losses) - 1, previous)
            each(waiting, lambda task: task())
        return history, path[-1], rises

    def _blank(self, design: Design, later: int) -> History:
        count, shape = 1 + -(-self.n_steps // self.every), (later + (later > 1), len(design.mean))
        if (numbers := int(count) * (math.prod(shape) + shape[0] + 3)) > _MOST_RECORDED:
            raise DataError(
                f"Recording {count:,} steps would take {8e-9 * numbers:,.0f} GB. "
                f"Set every to {10 ** len(str(self.every * numbers // _MOST_RECORDED)):,} or more."
            )
        step = np.minimum(np.arange(count) * self.every, self.n_steps)
        validation = None if self.validation is None else np.empty(count)
        coef, intercept = np.empty((count, *shape)), np.empty((count, shape[0]))
        return History(step, np.empty(count), validation, coef, intercept, design.centre, design.scale)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int, float], None]]:
    """Give a function of the step and the loss. A long run gets a bar, if standard error is a terminal."""
    shown_from, bar = monotonic() + QUIET_SECONDS, None

    def show(step: int, loss: float) -> None:
        nonlocal bar
        if monotonic() < shown_from:
            return
        if bar is None:
            console = Console(stderr=True, force_jupyter=False)
            bar = Progress(console=console, disable=not console.is_terminal, redirect_stdout=False)
            bar.add_task("", total=total)
            bar.start()
        bar.update(bar.task_ids[0], completed=step, description=f"Step {step:,}, loss {loss:.6f}")

    try:
        yield show
    finally:
        if bar is not None and not bar.disable:
            bar.stop()


def _require_finite(values: Floats, size: float, safe: float) -> None:
    if not np.isfinite(values).all():
        finding = _diverged(f"Steps of size {size:g} take the log-odds past the largest floating-point number", safe)
        raise DataError(finding.message, [finding])


def _diverged(seen: str, safe: float) -> Finding:
    """A step of size s lowers the loss by at least s (1 - s L / 2) |gradient|^2, so 2 / L is safe."""
    rounded = float(Context(prec=3, rounding=ROUND_DOWN).create_decimal(safe))
    return Finding("diverged", f"{seen}. The largest safe step size is {rounded:g}. Set step_size below it, or 'auto'.")


def _no_optimum(design: Design, theta: Floats) -> list[Finding]:
    """Whether the loss has no least value. Past the size that the exact test takes, only theta itself can show it."""
    rows = design.likelihood.rows
    done = (
        " The coefficients grow for as long as the descent runs, so they depend on n_steps. "
        "For a finite estimate, use LogisticRegression."
    )
    if theta.size > MOST_PARAMETERS or too_wide(rows) or (identified := identify(rows)) is None:
        if classifies_all(design.likelihood, design.to_basis(theta)):
            seen = "A combination of the terms separates the classes, so there is no optimum to reach."
            return [Finding("separation", seen + done, rows.layout.columns(design.kept), rows.layout.labels)]
        message = (
            f"With {counted(len(design.kept), 'term')} for {counted(rows.count, 'row')}, there may be no optimum to "
            "reach, and the coefficients may depend on n_steps. Use fewer columns, or a penalised LogisticRegression."
        )
        return [Finding("too_many_terms", message)]
    if isinstance(outcome := maximise(identified), Separated):
        return [extended(separation_finding(rows.layout, outcome.separation), ": there is no optimum to reach." + done)]
    return []
