"""Each column's effect in the user's own units, through any spline and interaction that it is part of."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp

from separatrix.blocks.block import Block, Floats
from separatrix.inference.coefficients import PER_UNIT, comparisons, exponential
from separatrix.inference.optimum import log_odds_coefficients, mean_offset
from separatrix.inference.precision import Precision
from separatrix.inference.records import Coefficient, EffectCurve, OddsRatio
from separatrix.inference.subject import Subject
from separatrix.model.score import softmax
from separatrix.tables.columns import Column, Levels, Numbers
from separatrix.tables.encode import Encoder
from separatrix.tables.schema import Category, Number
from separatrix.tables.table import Table

_POINTS = 60  # along a curve
_MOST_LISTED = 7  # a number with no more values than this is shown at those values


def repeated(value: float | str, count: int) -> Column:
    if isinstance(value, str):
        return Levels(np.zeros(count, dtype=np.int8), np.array([value], dtype=object))
    return Numbers(np.full(count, value))


def cells_of(subject: Subject, name: str) -> Floats:
    return subject.data.table.numbers((name,))(slice(0, len(subject.data)))[:, 0]


def present_cells(subject: Subject, cells: Floats) -> tuple[Floats, Floats]:
    present = ~np.isnan(cells)
    return cells[present], np.ones(present.sum()) if subject.data.weights is None else subject.data.weights[present]


def _quantiles(subject: Subject, name: str, shares: Sequence[float]) -> Floats:
    values, weights = present_cells(subject, cells_of(subject, name))
    if not len(values):
        return np.zeros(len(shares))
    return np.quantile(values, shares, method="inverted_cdf", weights=None if subject.data.weights is None else weights)


def typical_row(subject: Subject) -> dict[str, float | str]:
    """Each number's median, and each category's commonest level."""
    return {
        column.name: column.levels[int(np.argmax(column.shares))]
        if isinstance(column, Category)
        else float(_quantiles(subject, column.name, [0.5])[0])
        for column in subject.model.schema.columns
    }


def _along(subject: Subject, typical: dict[str, float | str], name: str, values: Sequence[Any]) -> Block:
    """The terms of the typical row, with one column set to each of the values in turn."""
    count = len(values)
    cells = {other: repeated(value, count) for other, value in typical.items()}
    coded = isinstance(typical[name], str)
    cells[name] = Levels(np.arange(count), np.array(values, dtype=object)) if coded else Numbers(np.array(values))
    return Encoder(subject.model.schema, Table(tuple(cells), count, cells.__getitem__)).block(slice(0, count))


def effect_curves(
    subject: Subject, precision: Precision | None, typical: dict[str, float | str], name: str
) -> list[EffectCurve]:
    """The event's probability along a column, or each class's. A number runs from its 1st to its 99th percentile.

    The band is Wald's for the logit of that probability, whose gradient in class l's log-odds is
    1[k = l] less l's share among the other classes.
    """
    column = subject.model.schema[name]
    values: list[Any]
    if isinstance(column, Category):
        values = list(column.levels)
    elif not 0 < len(values := np.unique(present_cells(subject, cells_of(subject, name))[0]).tolist()) <= _MOST_LISTED:
        low, high = _quantiles(subject, name, [0.01, 0.99])
        values = np.linspace(*((low, high) if low < high or not values else (values[0], values[-1])), _POINTS).tolist()
    block = _along(subject, typical, name, values)
    scores = subject.model.score(block)
    scores[1] += mean_offset(subject)
    curves = []
    for k in subject.events if len(scores) == 2 else range(len(scores)):
        others = np.where(np.arange(len(scores))[:, None] == k, -np.inf, scores)
        logit = scores[k] - logsumexp(others, axis=0)
        lower = upper = None
        if precision is not None:
            slopes = (np.eye(len(scores))[:, [k]] - softmax(others))[1:]
            design = precision.optimum.basis.design(block).to_dense()
            reach = precision.critical * precision.errors(
                (slopes.T[:, :, None] * design[:, None]).reshape(len(block), -1)
            )
            if not np.isnan(reach).any():
                lower, upper = expit(logit - reach).tolist(), expit(logit + reach).tolist()
        curves.append(EffectCurve(subject.layout.labels[k], name, values, expit(logit).tolist(), lower, upper))
    return curves


def odds_ratios(subject: Subject, precision: Precision | None, coefficients: Sequence[Coefficient]) -> list[OddsRatio]:
    """Odds ratios that can be read side by side.

    A number's is per the power of ten next below its interquartile range, or 1 for a range from 0.5, in products too.
    A spline's compares its quartiles, with a Wald interval.
    """
    schema, layout = subject.model.schema, subject.layout
    width, compared = 1 + len(layout.terms), comparisons(schema)
    typical = typical_row(subject) if layout.curves else {}
    quartiles = cache(lambda name: _quantiles(subject, name, [0.25, 0.75]).tolist())
    found = []
    for term, sources in enumerate(layout.sources):
        column, rows = schema[sources[0]], coefficients[1 + term :: width]
        own = isinstance(column, Number) and layout.terms[term] == column.name
        if isinstance(column, Number) and own and column.knots:
            low, high = quartiles(column.name)
            ends = (low, high) if low < high else (column.knots[0], column.knots[-1])
            found += _between(subject, precision, typical, column.name, *ends)
        elif (text := compared[term]) is not None and rows[0].estimate is not None:
            scale, parts = 1.0, []
            for name in sources if own or len(sources) > 1 else ():
                if isinstance(schema[name], Number):
                    scale *= (unit := _unit(subject, name, *quartiles(name)))
                    before, _, text = text.partition(PER_UNIT)
                    parts += [before, PER_UNIT if unit == 1 else f"per {unit:,g} units"]
            for row in rows:
                ratios = (exponential(value, scale) for value in (row.estimate, row.lower, row.upper))
                found.append(OddsRatio(row.label, ":".join(sources), row.term, "".join([*parts, text]), *ratios))
    return found


def _unit(subject: Subject, name: str, low: float, high: float) -> float:
    if low == high:
        low, high = _quantiles(subject, name, [0.0, 1.0]).tolist()
    return 1.0 if low == high or 0.5 <= high - low < 10 else 10.0 ** math.floor(math.log10(high - low))


def _between(
    subject: Subject, precision: Precision | None, typical: dict[str, float | str], name: str, low: float, high: float
) -> list[OddsRatio]:
    block = _along(subject, typical, name, [low, high])
    estimates = subject.sign * np.diff(block.scores(log_odds_coefficients(subject)[:, 1:]))[:, 0]
    reach = np.full(len(estimates), np.nan)
    if precision is not None:
        change = np.diff(precision.optimum.basis.design(block).to_dense(), axis=0)
        reach = precision.critical * precision.errors(precision.optimum.by_class(change))
    partners = [other for pair in subject.model.schema.interactions if name in pair for other in pair if other != name]
    held = " and ".join(
        f"{other} = {format(typical[other], '' if isinstance(typical[other], str) else '.7g')}" for other in partners
    )
    digits = 4 + max(math.floor(math.log10(max(abs(low), abs(high)) / (high - low))), 0)  # enough to tell them apart
    text = f"{high:.{digits}g} vs {low:.{digits}g}" + (f", at {held}" if held else "")
    return [
        OddsRatio(subject.tag(k), name, name, text, exponential(b), exponential(b - half), exponential(b + half))
        for k, b, half in zip(subject.events, estimates.tolist(), reach.tolist(), strict=True)
    ]
