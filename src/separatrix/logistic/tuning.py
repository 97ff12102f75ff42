"""Choosing a penalty: by held-out log loss, or for ridge by a criterion that needs no folds."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from separatrix.blocks.block import Block, Floats
from separatrix.blocks.rows import HeldRows, LocalRows, Rows, cut
from separatrix.logistic.likelihood import probabilities
from separatrix.logistic.minimise import Stop
from separatrix.logistic.ridge import Ridge, RidgePath, prepare_ridge

Pairs = Sequence[tuple[Rows, Rows]]  # training and held-out rows

RATIO = 10 ** (1 / 3)  # between neighbouring ridge penalties
_REACH = 15  # steps each way from the typical penalty
_GAIN = 0.01  # of one row's log-likelihood: a step that gains less is not worth taking
_LEAST_LIKELY = 1e-5  # times its class's share. Else one held-out cell coded 9999 would favour a model with no terms
_MOST_KEPT = 6_000_000  # cells
_MOST_REMEMBERED = 1 << 27  # 1 GiB, where encoding a block costs ten times a pass over it
# The share of its penalty by which a lasso that is only compared may miss. Neighbouring penalties differ by a third.
_ROUGH, _ROUGH_IF_LONG, _LONG = 0.01, 0.1, 5_000
_LASSO_STEPS_A_DECADE = 8
_LASSO_DECADES = 5
_LASSO_BATCH = 6
_LASSO_PATIENCE = 3  # steps without a gain, after which the held-out loss has turned


@dataclass(frozen=True, slots=True, eq=False)
class HeldOut:
    """The held-out log loss of L models in each of F folds."""

    sums: Floats  # over the rows, of w loss and of w loss^2: shape (F, 2, L)
    weights: Floats  # of each fold, shape (F,)

    @property
    def total(self) -> Floats:
        return self.sums[:, 0].sum(axis=0)  # type: ignore[no-any-return]

    @property
    def mean(self) -> Floats:
        return self.total / self.weights.sum()  # type: ignore[no-any-return]

    @property
    def error(self) -> Floats:
        """The mean's standard error: between folds, as in cv.glmnet, or between rows where the folds are few."""
        weight, folds = self.weights.sum(), len(self.weights)
        if folds < 3:
            variance = (self.sums[:, 1].sum(axis=0) / weight - self.mean**2).clip(0) / weight
        else:
            variance = self.weights @ (self.sums[:, 0] / self.weights[:, None] - self.mean) ** 2 / weight / (folds - 1)
        return np.sqrt(variance)  # type: ignore[no-any-return]

    def choice(self, cautious: bool) -> int:
        """The best of models in order of falling penalty, or the first within one standard error of it."""
        best = int(self.mean.argmin())
        return int((self.mean <= self.mean[best] + self.error[best]).argmax()) if cautious else best


def held_out(pairs: Pairs, models: Sequence[tuple[Floats, Floats]]) -> HeldOut:
    """Score each fold's intercepts and coefficients of the later classes, of shapes (L, K - 1) and (L, K - 1, p)."""
    sums = [_loss_sums(test, *model) for (_, test), model in zip(pairs, models, strict=True)]
    return HeldOut(np.array(sums), np.array([test.class_weights.sum() for _, test in pairs]))


def held_out_ridges(pairs: Pairs, fits: Sequence[tuple[Ridge, Sequence[Stop]]]) -> HeldOut:
    """Score each fold's L fits."""

    def unfolded(ridge: Ridge, stops: Sequence[Stop]) -> tuple[Floats, Floats]:
        intercept, coef = ridge.problem.basis.unfold(np.concatenate([stop.theta for stop in stops]))
        return intercept.reshape(len(stops), -1), coef.reshape(len(stops), len(coef) // len(stops), -1)

    return held_out(pairs, [unfolded(*fit) for fit in fits])


def in_memory(pairs: Pairs) -> Pairs:
    """Keep the folds' blocks if they are small, as a fold's rows are picked out and encoded anew at each pass."""
    if sum((train.count + test.count) * len(train.layout.terms) for train, test in pairs) > _MOST_KEPT:
        return pairs

    def kept(rows: Rows) -> Rows:
        return HeldRows(rows.layout, rows.class_weights, rows.fold(lambda block: [block], operator.iadd))

    return [(kept(train), kept(test)) for train, test in pairs]


def remembering(rows: Rows, count: int) -> Rows:
    """Keep the blocks once they are encoded, or the share of them that memory allows if `count` rows do likewise."""
    if not isinstance(rows, LocalRows):
        return rows
    kept = len(rows.readers) * _MOST_REMEMBERED // (count * len(rows.layout.terms))
    return replace(rows, readers=[*map(cache, rows.readers[:kept]), *rows.readers[kept:]])


def _loss_sums(rows: Rows, intercept: Floats, coef: Floats) -> Floats:
    count, later = intercept.shape
    stacked = coef.transpose(1, 0, 2).reshape(count * later, -1)
    most = -np.log(_LEAST_LIKELY * np.maximum(rows.class_weights / rows.class_weights.sum(), 1e-300))

    def sums(block: Block) -> Floats:
        log_odds = block.log_odds(stacked).reshape(later, count, -1) + intercept.T[:, :, None]
        own = np.einsum("kln,kn->ln", log_odds, block.classes == np.arange(1, later + 1)[:, None])
        losses = np.minimum(probabilities(log_odds)[0] - own, most[block.classes])
        weighted = block.weighted(losses)
        return np.array([weighted.sum(axis=1), np.einsum("ln,ln->l", weighted, losses)])

    return rows.fold(lambda block: sum(map(sums, cut(block, 2 * len(stacked))), np.zeros((2, count))), operator.iadd)


def against_first(values: Floats) -> Floats:
    """Turn a path's intercepts or coefficients, with classes on axis 1, into those of log-odds against the first."""
    return values if values.shape[1] == 1 else values[:, 1:] - values[:, :1]


def tune_lasso(pairs: Pairs, first: float, l1_ratio: float, standardize: bool, cautious: bool) -> float:
    """All folds go down the path together, and stop once the held-out loss has turned."""
    from separatrix.logistic.lasso.path import LEAST_L1_RATIO, Lasso

    pairs = in_memory(pairs)
    paths = [Lasso(train, l1_ratio, standardize) for train, _ in pairs]
    # Unstandardised terms enter decades apart, with lulls between. A small L1 part only lengthens the path.
    inverse = paths[0].terms.inverse[~paths[0].terms.constant]
    lull = 0.0 if standardize or not len(inverse) else math.log10(inverse.max() / inverse.min())
    longer = -math.log10(max(l1_ratio, LEAST_L1_RATIO))
    patience = _LASSO_PATIENCE + int(_LASSO_STEPS_A_DECADE * (lull + longer / 2))
    steps = np.arange(_LASSO_STEPS_A_DECADE * (_LASSO_DECADES + 2 * lull + longer) + 1)
    unit = pairs[0][0].class_weights.sum() / pairs[0][0].count
    accuracy = _ROUGH if pairs[0][0].count <= _LONG else _ROUGH_IF_LONG
    penalties, sums = first * 10 ** (-steps / _LASSO_STEPS_A_DECADE), []
    for start in range(0, len(penalties), _LASSO_BATCH):
        fits = [path.advance(penalties[start : start + _LASSO_BATCH], accuracy) for path in paths]
        batch = held_out(pairs, [(against_first(intercept), against_first(coef)) for intercept, coef in fits])
        sums.append(batch.sums)
        losses = HeldOut(np.concatenate(sums, axis=2), batch.weights)
        if losses.total[-patience:].min() > losses.total[:-patience].min(initial=np.inf) - _GAIN * unit:
            break
    return float(penalties[losses.choice(cautious)])


def tune_ridge(whole: RidgePath, pairs: Pairs, standardize: bool, cautious: bool) -> float:
    """Each fold starts from the fit of all rows, and goes on to its own optimum."""
    ridge, pairs, paths = whole.ridge, in_memory(pairs), []
    start = ridge.problem.basis.unfold(whole.solve(ridge.typical).theta)
    for train, _ in pairs:
        part = prepare_ridge(train, standardize)
        paths.append(RidgePath(part, start=part.adopt(*start) if train.layout == ridge.problem.layout else None))

    @cache
    def at(step: int) -> HeldOut:
        penalty = ridge.typical * RATIO**step
        return held_out_ridges(pairs, [(path.ridge, [path.solve(penalty)]) for path in paths])

    step = walk(lambda step: float(at(step).total[0]), ridge.problem.unit)
    limit = at(step).mean + at(step).error
    while cautious and step < 2 * _REACH and at(step + 1).mean <= limit:
        step += 1
    return float(ridge.typical * RATIO**step)


def by_evidence(ridge: Ridge) -> float:
    """The marginal likelihood treats weights exactly as repeated rows, and does not depend on their order."""
    path = RidgePath(ridge, rough=False)

    def criterion(step: int) -> float:
        penalty = ridge.typical * RATIO**step
        return ridge.negative_log_evidence(penalty, path.solve(penalty))

    return float(ridge.typical * RATIO ** walk(criterion, 1.0))


def walk(criterion: Callable[[int], float], unit: float) -> int:
    """Walk downhill from step 0, until a step gains too little."""
    best, value = 0, criterion(0)
    for direction in (1, -1):
        while abs(best) < _REACH and (trial := criterion(best + direction)) < value - _GAIN * unit:
            best, value = best + direction, trial
        if best != 0:
            break
    return best
