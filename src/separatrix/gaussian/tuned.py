"""LDA and QDA with their shrinkage and pooling chosen by held-out log loss."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import ClassVar

import numpy as np

from separatrix.blocks.block import Block
from separatrix.blocks.moments import class_moments
from separatrix.blocks.rows import Rows, cut
from separatrix.fitting import Holdouts
from separatrix.gaussian.lda import Linear
from separatrix.gaussian.qda import Quadratic
from separatrix.gaussian.spec import Gaussian, GaussianFit
from separatrix.model.score import Score, log_softmax

_SHRINKAGES = (0.0, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 1.0)
_POOLINGS = (0.0, 0.1, 0.3, 0.6, 0.8, 0.9)  # short of 1, which is LDA

Setting = tuple[int, int]  # places among those values


@dataclass(frozen=True)
class Tuned:
    """Walks downhill on the grid. Each fold's moments are taken once, and serve every setting."""

    method: Linear | Quadratic

    probabilistic: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return self.method.name

    def fit(self, rows: Rows, holdouts: Holdouts) -> GaussianFit:
        parts = [(self._fitter(train), test) for train, test in holdouts()]
        if not parts:
            return replace(self.method, shrinkage="auto").fit(rows)

        @cache
        def loss(setting: Setting) -> float:
            scores = ((fit(self._at(setting)).score, test) for fit, test in parts)
            return sum(test.fold(partial(_log_loss, score), operator.add) for score, test in scores)

        poolings = range(len(_POOLINGS) if isinstance(self.method, Quadratic) else 1)
        best = (2, len(poolings) // 2)
        while True:
            near = [(best[0] + s, best[1] + p) for s, p in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))]
            found = min(((s, p) for s, p in near if s in range(len(_SHRINKAGES)) and p in poolings), key=loss)
            if found == best:
                return self._at(best).fit(rows)
            best = found

    def _at(self, setting: Setting) -> Gaussian:
        method = replace(self.method, shrinkage=_SHRINKAGES[setting[0]])
        return replace(method, pooling=_POOLINGS[setting[1]]) if isinstance(method, Quadratic) else method

    def _fitter(self, rows: Rows) -> Callable[[Gaussian], GaussianFit]:
        if rows.count <= len(rows.layout.terms):  # LDA may then avoid the p x p moments altogether
            return lambda method: method.fit(rows)
        moments = class_moments(rows, self.method.form)
        return lambda method: method.from_moments(moments, rows.layout, rows)


def _log_loss(score: Score, block: Block) -> float:
    return -sum(
        float(piece.weighted(log_softmax(score(piece))[piece.classes, np.arange(len(piece))]).sum())
        for piece in cut(block, score.work_width())
    )
