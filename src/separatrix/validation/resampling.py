"""The optimism bootstrap, and the permutation test."""

from dataclasses import replace

import msgspec
import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError, counted, whole_number
from separatrix.fitting import Fit, Method, fit_fold, fit_model
from separatrix.model.model import Model
from separatrix.splits.folds import Fold, as_counts
from separatrix.splits.plans import k_folds
from separatrix.tables.labelled import Labelled, fractional
from separatrix.tables.terms import Terms
from separatrix.validation.held_out import held_out, predictions
from separatrix.validation.validate import mean_metrics

_MOST_COPIES = 10_000_000  # rows that whole-number weights may stand for


class Optimism(msgspec.Struct, frozen=True):
    """By metric: its value on the training rows, how far that flatters the model, and the difference."""

    apparent: dict[str, float]
    optimism: dict[str, float]
    corrected: dict[str, float]
    resamples: int


class PermutationTest(msgspec.Struct, frozen=True):
    metric: str
    observed: float
    permuted: list[float]
    p_value: float
    moved: str  # "rows", "groups", or "rows within groups"

    def __repr__(self) -> str:
        return (
            f"<PermutationTest: {self.metric} {self.observed:.4g}, p_value {self.p_value:.3g}, "
            f"from {counted(len(self.permuted), 'permutation')} of {self.moved}>"
        )


def optimism_bootstrap(method: Method[Fit], data: Labelled, terms: Terms, resamples: int, seed: int) -> Optimism:
    """Efron's: each resample's model scores better on it than on all rows, by about what the full model does."""
    whole_number("resamples", resamples, 1)
    rng = np.random.default_rng(seed)
    apparent, gaps = _figures(fit_model(method, data, terms, seed).model, data), []
    # Copies of a row must share a tuning fold, or the tuning would reward memorising them.
    tied = data if data.groups is not None or data.weights is not None else replace(data, groups=np.arange(len(data)))
    for _ in range(resamples):
        weights = _resampled(data, rng)
        rows = np.flatnonzero(weights)
        if np.count_nonzero(np.bincount(data.classes[rows])) > 1:
            model = fit_fold(method, tied, Fold(rows, weights[rows], rows, None), terms, seed)
            own, everyone = _figures(model, data.take(rows, weights[rows])), _figures(model, data)
            gaps.append([own[name] - everyone[name] for name in apparent])
    if not gaps:
        raise DataError("No resample held two classes. The bootstrap needs more rows or groups.")
    optimism = dict(zip(apparent, np.mean(gaps, axis=0).tolist(), strict=True))
    return Optimism(apparent, optimism, {name: apparent[name] - optimism[name] for name in apparent}, len(gaps))


def _figures(model: Model, data: Labelled) -> dict[str, float]:
    metrics = mean_metrics([predictions(model, data, np.arange(len(data)))], model.probabilistic)
    return {name: figure.estimate for name, figure in metrics.items()}


def _resampled(data: Labelled, rng: np.random.Generator) -> Floats:
    """Each row's weight in a resample of the groups, or of the rows that the weights count."""
    weights = np.ones(len(data)) if data.weights is None else data.weights
    if data.groups is None and not fractional(data.weights):
        return rng.multinomial(as_counts(weights).sum(), weights / weights.sum()).astype(np.float64)
    unit = np.arange(len(data)) if data.groups is None else np.unique(data.groups, return_inverse=True)[1]
    count = int(unit.max()) + 1
    return np.bincount(rng.integers(count, size=count), minlength=count)[unit] * weights


def permutation_test(
    method: Method[Fit], data: Labelled, terms: Terms, folds: int, permutations: int, seed: int
) -> PermutationTest:
    """How often shuffled labels cross-validate as well as the true ones."""
    whole_number("permutations", permutations, 1)
    if data.weights is not None:
        if fractional(data.weights):
            raise DataError("A permutation test shuffles single rows, so its weights must be whole numbers.")
        if (total := data.weights.sum()) > max(_MOST_COPIES, len(data)):
            raise DataError(
                f"The weights stand for {total:,.0f} rows, and a permutation test shuffles at most {_MOST_COPIES:,}. "
                "With so many, the interval of validate answers the same question."
            )
        data = data.take(np.repeat(np.arange(len(data)), data.weights.astype(np.intp)), None)
    metric = "log_loss" if method.probabilistic else "error"

    def figure(these: Labelled) -> float:
        repeats = held_out(method, these, terms, k_folds(these, folds, 1, seed), seed)
        return mean_metrics(repeats, method.probabilistic, ranked=False)[metric].estimate

    rng = np.random.default_rng([seed, 3])
    groups = np.zeros(len(data), dtype=np.intp) if data.groups is None else data.groups
    _, first, unit = np.unique(groups, return_index=True, return_inverse=True)
    whole = bool((data.classes[first][unit] == data.classes).all())
    in_order, permuted = np.argsort(unit, kind="stable"), []
    for _ in range(permutations):
        classes = np.empty_like(data.classes)
        if whole:
            classes[:] = rng.permutation(data.classes[first])[unit]
        else:
            classes[in_order] = data.classes[np.lexsort([rng.random(len(data)), unit])]
        permuted.append(figure(replace(data, classes=classes, class_weights=np.bincount(classes).astype(np.float64))))
    observed = figure(data)
    p_value = (1 + sum(value <= observed for value in permuted)) / (1 + permutations)
    moved = "rows" if data.groups is None else "groups" if whole else "rows within groups"
    return PermutationTest(metric, observed, permuted, p_value, moved)
