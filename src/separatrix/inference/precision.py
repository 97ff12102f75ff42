"""How precise a logistic model's coefficients are, and so which intervals and tests it gets."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.special import ndtr, ndtri

from separatrix.blocks.block import Floats, Ints
from separatrix.findings import DataError, counted, quoted
from separatrix.inference.optimum import Optimum
from separatrix.inference.sandwich import Sandwich, lone_directions, robust_covariance
from separatrix.inference.subject import Subject
from separatrix.metrics.estimate import group_count

Intervals = Literal["auto", "profile", "wald"]

_FEW_GROUPS = 30
_MOST_UNSEEN = 0.1  # the share of a variance that may lie where the sandwich cannot see it
# Each end of a profile interval takes a few Hessians. These bound rows x parameters x (parameters^2 + 1,000).
_SMALL = 5e8
_SMALL_FOR_FIRTH = 1e10
# A coefficient far from quadratic takes about a hundred Hessians and their inverses. Past a few such coefficients,
# this bounds their number x parameters^2 x (rows + 10 parameters).
_FEW_THIN, _MOST_THIN_WORK = 40, 2e9


@dataclass(frozen=True, slots=True)
class Request:
    """The user's choices. `tuned` says that a search over settings chose the model."""

    intervals: Intervals = "auto"
    robust: bool | Sandwich = False
    level: float = 0.95
    tuned: bool = False

    def __post_init__(self) -> None:
        if self.intervals not in get_args(Intervals):
            raise DataError(f"intervals is {self.intervals!r}. Choose from {quoted(get_args(Intervals))}.")
        if self.robust not in (True, False, *get_args(Sandwich)):
            raise DataError(f"robust is {self.robust!r}. Choose True, False, or one of {quoted(get_args(Sandwich))}.")
        if not (isinstance(self.level, float) and 0 < self.level < 1):
            raise DataError(f"level is {self.level!r}. Give a share between 0 and 1, such as 0.95.")

    @property
    def critical(self) -> float:
        return float(ndtri(0.5 + 0.5 * self.level))


@dataclass(frozen=True, slots=True, eq=False)
class Precision:
    optimum: Optimum
    covariance: Floats  # of flattened theta, shape (P, P)
    robust: bool
    rank: int  # the most constraints that the covariance can test at once
    profiled: Ints  # the places, among the P coefficients, that get profile intervals
    critical: float  # an interval's half-width in standard errors
    notes: list[str]
    lone: Floats | None = None  # the `lone_directions`, if there are any

    def errors(self, contrasts: Floats) -> Floats:
        """The standard error of each a'theta, from shape (m, P) to (m,). NaN where it rests on single groups."""
        errors: Floats = np.sqrt(np.maximum(np.einsum("mp,mp->m", contrasts @ self.covariance, contrasts), 0.0))
        if self.lone is not None:
            unseen, whole = (
                np.square(contrasts @ part.T).sum(axis=1) for part in (self.lone, self.optimum.information.root)
            )
            errors[unseen > _MOST_UNSEEN * whole] = np.nan
        return errors

    def can_test(self, constraints: Floats) -> bool:
        """Whether the covariance has the rank for them, and no combination of them rests on single groups."""
        if not 0 < len(constraints) <= self.rank:
            return False
        if self.lone is None:
            return True
        root = self.optimum.information.root
        cosines = np.linalg.solve(root.T, self.lone.T).T @ np.linalg.qr(root @ constraints.T)[0]
        return bool(np.linalg.norm(cosines, 2) ** 2 <= _MOST_UNSEEN)


def two_sided(statistic: Floats) -> Floats:
    return 2 * ndtr(-np.abs(statistic))  # type: ignore[no-any-return]


def wants_sandwich(subject: Subject, request: Request) -> bool:
    return bool(request.robust) or subject.data.groups is not None or not subject.counts_rows


def precision_of(subject: Subject, optimum: Optimum, request: Request) -> Precision:
    if wants_sandwich(subject, request):
        return _robust(subject, optimum, request)
    size, level = optimum.theta.size, f"{100 * request.level:g}%"
    work = subject.rows.count * size * (size**2 + 1_000)
    profiled: Ints = np.arange(size)
    thin = _thin(subject, optimum) if optimum.firth and request.intervals != "wald" else profiled[:0]
    thin_work = len(thin) * size**2 * (subject.rows.count + 10 * size)
    too_thin = request.intervals == "auto" and len(thin) > _FEW_THIN and thin_work > _MOST_THIN_WORK
    if request.intervals == "wald":
        profiled, note = profiled[:0], f"Intervals are {level} Wald intervals."
    elif request.intervals == "auto" and work > (_SMALL_FOR_FIRTH if optimum.firth else _SMALL):
        profiled = profiled[:0]
        note = f"Intervals are {level} Wald intervals, as the table is large. intervals='profile' takes longer."
    elif too_thin:
        profiled = profiled[:0]
        note = f"Intervals are {level} Wald intervals, as so many terms separate. intervals='profile' takes longer."
    elif optimum.firth:
        note = f"Intervals are {level} penalised profile intervals, and p-values penalised likelihood-ratio tests."
        if len(thin):
            note += " Where few rows determine a term, its profile may have a further valley, beyond the interval."
    else:
        note = f"Intervals are {level} profile-likelihood intervals, and the coefficients' p-values Wald tests."
    if optimum.firth and not len(profiled):
        if not too_thin and 0 < len(thin) * work / size < 10 * _SMALL_FOR_FIRTH:
            profiled = thin
            note += " Terms that few rows determine get penalised profile intervals and tests all the same."
        else:
            note += " Wald intervals and tests are poor for a term that separates the classes."
    return Precision(
        optimum, optimum.covariance(), False, size, profiled, request.critical, [note, *_weight_notes(subject)]
    )


def _weight_notes(subject: Subject) -> list[str]:
    if not subject.counts_rows:
        return ["The weights are not whole numbers, so they are read as sampling weights."]
    if subject.unit == 1:
        return []
    return [
        "The weights are whole numbers, so each counts copies of its row. If they are sampling or class weights, "
        "fit with them divided by their total."
    ]


def _thin(subject: Subject, optimum: Optimum) -> Ints:
    """The coefficients of which one standard error moves some row's log-odds by 1: no quadratic holds that far."""
    ranges = subject.rows.fold(lambda block: block.extremes() * [[-1.0], [1.0]], lambda a, b: np.maximum(a, b)).sum(
        axis=0
    )
    errors = np.linalg.norm(optimum.contrasts() @ optimum.information.root.T, axis=1).reshape(optimum.theta.shape)
    return np.flatnonzero(errors * np.append(0.0, ranges[optimum.basis.kept]) > 1)


def _robust(subject: Subject, optimum: Optimum, request: Request) -> Precision:
    if request.intervals == "profile":
        raise DataError(
            "Profile intervals trust the likelihood, which robust errors, groups and fractional weights do not. "
            "Set intervals to 'wald' or 'auto'."
        )
    kind: Sandwich = request.robust if isinstance(request.robust, str) else "HC0"
    covariance, rank = robust_covariance(subject, optimum, kind), optimum.theta.size
    errors, notes, lone = f"robust ({kind})", [], None
    if subject.data.groups is not None:
        count = group_count(subject.data.groups)
        errors, rank = f"cluster-robust ({kind}, {counted(count, 'group')})", min(rank, count - 1)
        if count < _FEW_GROUPS:
            notes.append(f"With fewer than {_FEW_GROUPS} groups such errors tend to be too small.")
        if len(found := lone_directions(optimum, subject.data.groups, covariance)):
            lone = found
            notes.append(
                "Some term or level varies in one group alone, so no variation between groups measures it. "
                "What rests on it has no error or test."
            )
    note = f"Standard errors are {errors}. The {100 * request.level:g}% intervals and all tests are Wald's."
    return Precision(
        optimum, covariance, True, rank, np.arange(0), request.critical, [note, *notes, *_weight_notes(subject)], lone
    )
