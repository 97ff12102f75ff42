"""Turning probabilities into decisions: the threshold, and the event's true share. Rows are never reweighted."""

import math
from dataclasses import replace

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError
from separatrix.metrics.decisions import confusion, decide
from separatrix.metrics.estimate import Estimate
from separatrix.metrics.threshold import for_cost_ratio, for_sensitivity
from separatrix.model.model import Model
from separatrix.model.score import log_softmax
from separatrix.study.options import Options
from separatrix.study.prepare import Prepared
from separatrix.tables.labelled import Labelled
from separatrix.validation.held_out import HeldOut, joined
from separatrix.validation.validate import mean_estimate

_SHORTFALL = 0.01  # of the events to catch: the final model may miss so many more by chance
_ROUNDING = 1e-12


def check_decision(prepared: Prepared, options: Options) -> None:
    """Refuse what cannot be done before any time is spent."""
    asked = (options.threshold, options.cost_ratio, options.sensitivity, options.prevalence)
    if any(value is not None for value in asked) and (prepared.positive is None or "least-squares" in options.model):
        raise DataError(
            "A threshold or a prevalence needs a target with two classes, and a model that gives probabilities. "
            "Leave that option out."
        )
    if options.cost_ratio is not None:
        for_cost_ratio(options.cost_ratio)
    if options.sensitivity is not None:
        for_sensitivity(np.array([True]), np.ones(1), None, options.sensitivity)


def prevalence_shift(prepared: Prepared, options: Options, weights: Floats) -> float:
    """What to add to the event's log-odds so that it has its true share, where the rows were sampled by class."""
    if options.prevalence is None or prepared.positive is None:
        return 0.0
    sampled = weights[prepared.positive] / weights[1 - prepared.positive]
    return math.log(options.prevalence / (1 - options.prevalence) / sampled)


def with_decision(model: Model, shift: float, options: Options, out_of_fold: list[HeldOut], data: Labelled) -> Model:
    """The model with its intercept shifted, and its threshold on that scale."""
    if model.positive is None:
        return model
    threshold = options.threshold if options.cost_ratio is None else for_cost_ratio(options.cost_ratio)
    if options.sensitivity is not None:
        threshold = shifted(_catching(model, model.positive, joined(out_of_fold), data, options.sensitivity), shift)
    intercept = model.score.intercept + shift * (np.arange(2) == model.positive)
    settings = model.settings if options.prevalence is None else {**model.settings, "prevalence": options.prevalence}
    return replace(model, score=replace(model.score, intercept=intercept), threshold=threshold, settings=settings)


def _catching(model: Model, event: int, held: HeldOut, data: Labelled, sensitivity: float) -> float:
    """The out-of-fold threshold, unless the final model then misses its own training events.

    Where many rows share a risk, as in a table of categories, the folds scatter it, and a threshold among the
    scattered values can lie just above the final model's. It then goes halfway down to the next risk.
    """
    threshold = for_sensitivity(held.classes == event, np.exp(held.scores[:, event]), held.weights, sensitivity)
    risks, events = np.exp(model.apply(data.table, log_softmax)[0][:, event]), data.classes == event
    if for_sensitivity(events, risks, data.weights, sensitivity * (1 - _SHORTFALL)) >= threshold:
        return threshold
    needed = for_sensitivity(events, risks, data.weights, sensitivity)
    return float(needed + risks[risks < needed * (1 - _ROUNDING)].max(initial=0.0)) / 2


def shifted(probability: float, shift: float) -> float:
    odds = probability * math.exp(shift)
    return probability if shift == 0 else odds / (odds + 1 - probability)


def at_threshold(model: Model, shift: float, repeats: list[HeldOut]) -> dict[str, Estimate]:
    """The rates of the model's own rule, where that is not simply the likelier class. `repeats` are unshifted."""
    if model.positive is None or (model.threshold is None and shift == 0):
        return {}
    threshold, each = shifted(0.5 if model.threshold is None else model.threshold, -shift), []
    threshold *= 1 - _ROUNDING * (shift != 0)  # shifting there and back must not lose the row that set it
    for held in repeats:
        predicted = decide(np.exp(held.scores), model.positive, threshold)
        table = confusion(held.classes, predicted, model.class_names, held.weights, held.units)
        rates = table.rates[model.positive]
        each.append({"error": table.error, "sensitivity": rates.sensitivity, "specificity": rates.specificity})
    found = {name: [figure for figures in each if (figure := figures[name]) is not None] for name in each[0]}
    return {name: mean_estimate(figures) for name, figures in found.items() if figures}
