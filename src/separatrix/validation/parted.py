"""Held-out predictions for rows in partitions. The splits are those that the same rows would get in memory."""

import operator
from functools import partial

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.fitting import Fit, Method, fit_fold
from separatrix.model.model import Model
from separatrix.sources.parted import Parted
from separatrix.splits.plans import Plan
from separatrix.tables.labelled import Labelled
from separatrix.validation.held_out import HeldOut, joined, predictions


def held_out_parts(method: Method[Fit], data: Parted, plan: Plan, seed: int) -> list[HeldOut]:
    """Each fold is a fit of its own, and one more pass for its test rows."""
    repeats = []
    for folds in plan.repeats:
        parts = []
        for fold in map(folds.__getitem__, range(len(folds))):
            model = fit_fold(method, data, fold, data.terms, seed)
            scores = data.take(fold.test, fold.test_weights).fold(partial(_scores, model), operator.iadd)
            classes = data.outline.classes[fold.test]
            parts.append(HeldOut(fold.test, classes, fold.test_weights, None, np.concatenate(scores)))
        repeats.append(joined(parts))
    return repeats


def _scores(model: Model, part: Labelled, _: int) -> list[Floats]:
    return [predictions(model, part, np.zeros(0, dtype=np.intp)).scores]
