"""Fitting a Gaussian method one batch at a time: moments merge, so no row needs to be kept."""

from dataclasses import dataclass, replace

import numpy as np

from separatrix.blocks.moments import Moments, class_moments, merge
from separatrix.blocks.threads import threads
from separatrix.findings import DataError, Finding, quoted
from separatrix.fitting import Fitted, as_fitted
from separatrix.gaussian.spec import Gaussian, GaussianFit
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled
from separatrix.tables.learn import learn
from separatrix.tables.schema import Number, Schema
from separatrix.tables.terms import Terms


@dataclass(frozen=True, slots=True, eq=False)
class Batches:
    """All that is kept of the batches so far. The first one fixes the terms."""

    schema: Schema
    moments: Moments
    findings: tuple[Finding, ...] = ()


def add_batch(method: Gaussian, so_far: Batches | None, data: Labelled, terms: Terms) -> Batches:
    if so_far is None:
        schema, learned = learn(data.table, data.weights, terms, keep_unused=True)
        findings = tuple(learned)
    else:
        schema, findings = so_far.schema, so_far.findings
    encoder = Encoder(schema, data.table)
    with threads:
        moments = encoder.run(lambda: class_moments(encoder.rows(data), method.form))
    if encoder.findings:
        columns = [column for finding in encoder.findings for column in finding.columns]
        raise DataError(
            f"This batch has a level or a missing cell in {quoted(columns)} that the first batch lacked, and the "
            "first batch fixes the terms. Declare every level, or start with a batch that has them all.",
            encoder.findings,
        )
    return Batches(schema, moments if so_far is None else merge(so_far.moments, moments), findings)


def fit_batches(method: Gaussian, batches: Batches, data: Labelled) -> Fitted[GaussianFit]:
    """The model so far. It never predicts a class that has no rows yet."""
    moments = batches.moments
    present = moments.weight > 0
    scatter = moments.scatter if moments.form == "pooled" else moments.scatter[present]
    seen = Moments(moments.form, moments.weight[present], moments.mean[present], scatter)
    schema, seen = _refilled(batches.schema, seen)
    labels = tuple(np.array(data.label_texts(), dtype=object)[present])
    with threads:
        fit = method.from_moments(seen, schema.layout(labels), None)
    fitted = as_fitted(method, data, schema.with_means(fit.mean), fit, batches.findings)
    return replace(fitted, model=replace(fitted.model, score=fit.score.among(present), weight=float(seen.weight.sum())))


def _refilled(schema: Schema, moments: Moments) -> tuple[Schema, Moments]:
    """Missing cells were filled with the first batch's means. Move them to the means so far: x += d * indicator."""
    columns, grand = list(schema.columns), moments.grand_mean()
    mean, scatter = moments.mean.copy(), moments.scatter.copy()
    for place, (column, terms) in enumerate(zip(columns, schema.places, strict=True)):
        linear = len(terms) == 2 and not any(column.name in pair for pair in schema.interactions)
        if isinstance(column, Number) and column.indicator and linear and grand[terms[1]] < 1:
            value, flag = terms
            move = (grand[value] - column.mean) / (1 - grand[flag])
            if moments.form == "diagonal":
                cross = moments.weight * mean[:, flag] * (column.mean - mean[:, value])
                scatter[:, value] += 2 * move * cross + move**2 * scatter[:, flag]
            else:
                scatter[..., value, :] += move * scatter[..., flag, :]
                scatter[..., value] += move * scatter[..., flag]
            mean[:, value] += move * mean[:, flag]
            columns[place] = Number(column.name, column.mean + float(move), indicator=True)
    return Schema(tuple(columns), schema.missing, schema.named, schema.interactions), replace(
        moments, mean=mean, scatter=scatter
    )
