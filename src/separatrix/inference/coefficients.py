"""The table of coefficients, with what each odds ratio compares."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from separatrix.blocks.block import Floats, Ints
from separatrix.findings import Finding
from separatrix.inference.optimum import log_odds_coefficients
from separatrix.inference.precision import Precision, two_sided
from separatrix.inference.profile import profiles
from separatrix.inference.records import Coefficient, number
from separatrix.inference.subject import INTERCEPT, Subject
from separatrix.model.score import Score
from separatrix.tables.schema import Category, Number, Schema

PER_UNIT = "per 1 unit"
PENALISED_PROFILE = "penalised profile"


def comparisons(schema: Schema) -> list[str | None]:
    """What the exponential of each term's coefficient compares. A term of a spline has no such reading."""
    found: list[str | None] = []
    for column in schema.columns:
        partners = [schema[name] for pair in schema.interactions if column.name in pair for name in pair]
        held = [f"{c.name} = {c.levels[0] if isinstance(c, Category) else 0}" for c in partners if c is not column]
        where = f", at {' and '.join(held)}" if held else ""
        found += [text and text + where for text in _compared(column)]
        if isinstance(column, Number) and column.indicator:
            found.append(f"missing vs {column.mean:.4g}")
    for first, second in schema.interactions:
        pairs = product(_compared(schema[first]), _compared(schema[second]))
        found += [a and b and f"ratio of odds ratios: {a}, {b}" for a, b in pairs]
    return found


def _compared(column: Number | Category) -> Sequence[str | None]:
    if isinstance(column, Category):
        return [f"{level} vs {column.levels[0]}" for level in column.levels[1:]]
    return [None] * len(column.factors()) if column.knots else [PER_UNIT]


def coefficient_table(
    subject: Subject, precision: Precision | None, kept: Ints | None, complete: Floats | None
) -> list[Coefficient]:
    """A row for each later class and term. `kept` lists the terms that the fit did not leave out."""
    estimates = subject.sign * log_odds_coefficients(subject)
    places = np.arange(estimates.shape[1]) if kept is None else np.append(0, 1 + kept)
    numbers = np.full((8, *estimates.shape), np.nan)
    numbers[0][:, places] = estimates[:, places]
    intervals = np.full(estimates.shape, None)
    if precision is not None:
        spread, names = _uncertainty(precision, estimates[:, places].ravel(), subject.sign)
        numbers[1:6, :, places] = spread.reshape(5, len(estimates), -1)
        intervals[:, places] = np.reshape(names, (len(estimates), -1))
    compared = ["baseline odds", *comparisons(subject.model.schema)]
    if subject.model.probabilistic:
        with np.errstate(over="ignore"):
            numbers[6] = np.where([text is None for text in compared], np.nan, np.exp(numbers[0]))
    if complete is not None:
        numbers[7] = subject.sign * complete
    cells = np.where(np.isfinite(numbers), numbers, None).transpose(1, 2, 0).tolist()  # type: ignore[call-overload]
    return [
        Coefficient(subject.tag(k), term, *row[:7], text if row[6] is not None else None, interval, row[7])  # type: ignore[call-arg]
        for k, rows, names in zip(subject.events, cells, intervals.tolist(), strict=True)
        for term, row, text, interval in zip([INTERCEPT, *subject.layout.terms], rows, compared, names, strict=True)
    ]


def _uncertainty(precision: Precision, estimates: Floats, sign: float) -> tuple[Floats, list[str]]:
    """The error, statistic, p-value and two ends of each coefficient, of shape (5, P), and each interval's name.

    Beside a penalised profile interval the statistic is the signed root of the penalised likelihood ratio, so
    that the test and the interval agree.
    """
    optimum = precision.optimum
    contrasts = sign * optimum.contrasts()
    errors = precision.errors(contrasts)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = estimates / errors
    ends = estimates + precision.critical * errors * [[-1.0], [1.0]]
    names = np.full(len(estimates), "Wald", dtype=object)
    if len(places := precision.profiled):
        found = profiles(optimum, contrasts[places], precision.critical, tested=optimum.firth)
        ends[:, places], names[places] = found[:2], PENALISED_PROFILE if optimum.firth else "profile"
        if optimum.firth:
            statistics[places] = np.copysign(np.sqrt(found[2]), estimates[places])
    return np.array([errors, statistics, two_sided(statistics), *ends]), names.tolist()


def refitted_coefficients(subject: Subject, score: Score, findings: Sequence[Finding]) -> Floats:
    """The coefficients of a fit to the complete rows, of shape (K - 1, 1 + p). NaN where they are not comparable.

    That is so of a term that those rows lack, and of a category whose reference level they lack.
    """
    stacked = np.column_stack([score.intercept, score.coef])
    coef: Floats = stacked[1:] - stacked[0]
    low, high = subject.rows.fold(lambda block: block.extremes() * [[1.0], [-1.0]], lambda a, b: np.minimum(a, b))
    lost = low == -high
    tied = {column for finding in findings if finding.kind == "collinear" for column in finding.columns}
    dropped = ~lost & ~coef[:, 1:].any(axis=0) & subject.model.score.coef.any(axis=0)
    if tied & set(subject.layout.columns(np.flatnonzero(dropped))):
        lost |= [bool(tied & set(sources)) for sources in subject.layout.sources]
        coef[:, 0] = np.nan
    coef[:, 1:][:, lost] = np.nan
    return coef


def exponential(value: float | None, scale: float = 1.0) -> float | None:
    return None if value is None or value * scale > 700 else number(math.exp(value * scale))
