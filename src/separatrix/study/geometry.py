"""The data of the figures that show the classes and the model on a plane. They outline rows, and mark none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError
from separatrix.gaussian.lda import Linear
from separatrix.metrics.learning import LearningCurve
from separatrix.model.model import Model
from separatrix.plot.gaussians import Discriminants, Ellipses, Gaussians, frame
from separatrix.plot.maps import regions_data
from separatrix.plot.points import padded
from separatrix.plot.reading import cells, numeric_features
from separatrix.plot.rows import histograms
from separatrix.report.record import Effects, Geometry, Learning
from separatrix.splits.plans import BRIEFLY_HELD_OUT, Plan, holdout, k_folds
from separatrix.study.outcome import Outcome
from separatrix.study.packing import packed
from separatrix.study.privacy import LEAST_ROWS
from separatrix.study.sample import sampled
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled
from separatrix.validation.curves import SHARES, curve_under_way

_MOST_CLASSES, _MOST_TERMS = 20, 200
_LEAST_VALUES = 8  # of a column that makes a good axis
_HELD = [0.5, 0.95]
_LEARNING_ROWS, _LEARNING_FOLDS, _ONE_HOLDOUT = 40_000, 3, 20_000


def geometry(model: Model, sample: Labelled, effects: Effects) -> Geometry | None:
    if len(model.classes) > _MOST_CLASSES:
        return None
    numeric = numeric_features(model)
    ranked = [effect.column for effect in effects.columns if effect.column in numeric]
    pair = sorted(ranked, key=lambda name: len(np.unique(cells(sample.table, [name]))) < _LEAST_VALUES)[:2]
    regions = gaussians = None
    if len(pair) == 2:
        # Two classes of a linear model would project to one upright line, so they get a slice.
        projected = len(model.classes) > 2 and 2 < len(numeric) == len(model.features) <= _MOST_TERMS
        with suppress(DataError):  # the rows lie on one line
            labels = sample.labels[sample.classes]
            regions = regions_data(model, sample.table, labels, None if projected else pair, show_rows=False)
        gaussians = _ellipses("The classes on two columns", pair, cells(sample.table, pair), sample)
    found = Geometry(len(sample), regions, gaussians, *_on_discriminants(model, sample))
    return found if found.regions or found.gaussians or found.axes or found.axis else None


@contextmanager
def learning(outcome: Outcome) -> Iterator[Callable[[], Learning | None]]:
    """The chosen method on shares of the rows that chose it, with fewer folds, and on a sample of a large table.

    It gives a function that finishes the work, so that other work can be done meanwhile.
    """
    assert outcome.contest is not None
    seed, chosen = outcome.options.seed, outcome.chosen
    data = packed(sampled(outcome.contest.data, _LEARNING_ROWS, seed), chosen.terms)
    try:
        plan = holdout(data, 0.2, seed) if len(data) >= _ONE_HOLDOUT else k_folds(data, _LEARNING_FOLDS, 1, seed)
    except DataError:  # too few rows or groups to divide further
        plan = Plan("folds", [[]])

    def finished(finish: Callable[[], LearningCurve]) -> Learning | None:
        with suppress(DataError):
            curve = finish()
            if len(curve.sizes) > 1 and np.isfinite([*curve.train, *map(float, curve.held_out)]).all():
                return Learning(len(data), len(plan.repeats[0]), curve)
        return None

    shares = SHARES if plan.steps else ()
    with curve_under_way(chosen.method, data, chosen.terms, plan, seed, shares, BRIEFLY_HELD_OUT) as finish:
        yield partial(finished, finish)


def _ellipses(title: str, axes: list[str], places: Floats, sample: Labelled) -> Ellipses | None:
    """Each class's own mean and covariance, from places of shape (2, n)."""
    means, covariances = [], []
    for k in range(len(sample.labels)):
        rows = (sample.classes == k) & ~np.isnan(places).any(axis=0)
        if np.count_nonzero(rows) < LEAST_ROWS:
            return None
        weights = None if sample.weights is None else sample.weights[rows]
        means.append(np.average(places[:, rows], axis=1, weights=weights).tolist())
        covariances.append(np.cov(places[:, rows], aweights=weights, bias=True).tolist())
    found = Gaussians(means, covariances, _HELD if len(means) <= 4 else _HELD[:1])
    return Ellipses(title, "", axes, sample.target, list(sample.label_texts()), frame(None, found, None), found, None)


def _on_discriminants(model: Model, sample: Labelled) -> tuple[Ellipses | None, Discriminants | None]:
    """Plain LDA's axes. With few rows to a term they would part any classes, so then there are none."""
    if not 1 < len(model.terms) <= min(_MOST_TERMS, len(sample) / 5) or np.bincount(sample.classes).min() < LEAST_ROWS:
        return None, None
    encoder = Encoder(model.schema, sample.table)
    try:
        axes, origin, variances = Linear().fit(encoder.rows(sample)).axes()
    except DataError:
        return None, None
    axes = axes[variances > 0][:2]
    places = encoder.block(slice(0, len(sample))).scores(axes) - (axes @ origin)[:, None]
    if len(axes) == 2:
        names = [f"LD{j + 1} ({variances[j] / variances.sum():.0%} of the variance between classes)" for j in (0, 1)]
        return _ellipses("The classes on the discriminant axes", names, places, sample), None
    if len(axes) == 0 or sample.weights is not None:  # the histograms count each row once
        return None, None
    means = (np.bincount(sample.classes, places[0]) / np.bincount(sample.classes))[:, None].tolist()
    bars = histograms(places[0], sample.classes, len(means), padded(places[0]))
    name = "LD1, in standard deviations within classes"
    return None, Discriminants([name], sample.target, list(sample.label_texts()), means, None, bars)
