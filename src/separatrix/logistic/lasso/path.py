"""Lasso and elastic net: mean log loss + lambda (alpha |b|_1 + (1 - alpha) |b|^2 / 2), as in glmnet."""

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.limits import is_wide_sparse
from separatrix.blocks.rank import constant_findings
from separatrix.blocks.rows import Rows
from separatrix.findings import Finding
from separatrix.logistic.convergence import STOPPED_SHORT
from separatrix.logistic.lasso.by_class import ByClass
from separatrix.logistic.lasso.coordinates import Coordinates
from separatrix.logistic.lasso.held import Held
from separatrix.logistic.lasso.streamed import Streamed
from separatrix.logistic.lasso.terms import standardised

LEAST_L1_RATIO = 1e-3  # as in glmnet: with a smaller L1 part, a path starts where it would with this one
_MOST_HELD_ROWS = 5_000
_MOST_TALL_CELLS = 400_000
_MANY_CLASSES = 4  # from which a large Hessian is taken by class
_MOST_WHOLE, _MOST_WHOLE_HELD = 700, 2_000  # coefficients
_ROWS_TO_REPAY = 500  # for each coefficient: from so many, a whole Hessian saves more in passes than its steps cost
_FEW_ROWS = 1_500  # so few let in too few coefficients to make a large Hessian
_LONGEST_STRIDE = 3.0  # between two penalties: a longer one is taken in stages


class Lasso:
    """Rows that are being fitted at falling penalties, each from the solution before."""

    def __init__(self, rows: Rows, l1_ratio: float, standardize: bool) -> None:
        self.terms = standardised(rows, l1_ratio, standardize)
        width = len(self.terms.mean)
        tall = rows.count > _MOST_HELD_ROWS or (rows.count >= 10 * width and rows.count * width > _MOST_TALL_CELLS)
        repaid = min(rows.count // _ROWS_TO_REPAY, _MOST_WHOLE_HELD)
        most = max(_MOST_WHOLE, repaid) if tall else _MOST_WHOLE_HELD
        self._solver: Held | Streamed | Coordinates
        if is_wide_sparse(rows.layout):
            self._solver = Coordinates(self.terms)
        elif self.terms.sides >= _MANY_CLASSES and self.terms.sides * width > most and (tall or rows.count > _FEW_ROWS):
            self._solver = ByClass(self.terms)
        else:
            self._solver = (Streamed if tall else Held)(self.terms)
        slope = self._solver.null_slope
        self._steepest = max(float(np.abs(slope).max()), 1e-9)
        # The least penalty at which every coefficient is zero, or 1 if they are at any.
        self._top = float(self.terms.urges(slope).max(initial=0.0)) if self._steepest > 1e-9 else 1.0
        self._reached = self._top
        self.first = self._top * min(1.0, l1_ratio / LEAST_L1_RATIO)  # the penalty at which a path starts

    def findings(self) -> list[Finding]:
        short = [STOPPED_SHORT] if self._solver.short else []
        return [*constant_findings(self.terms.rows.layout, self.terms.constant), *short]

    def advance(self, penalties: Floats, accuracy: float) -> tuple[Floats, Floats]:
        """Intercepts (L, K) and coefficients (L, K, p) at the next penalties, with K = 1 for two classes.

        On the standardised scale, no optimality condition is missed by more than `accuracy` times
        the L1 penalty, or times a tenth of the largest one if that is less.
        """
        stages, wanted = [], []
        for penalty in np.minimum(penalties, 2 * self._top).tolist():
            while self._reached > penalty * _LONGEST_STRIDE:
                self._reached /= _LONGEST_STRIDE
                stages.append(self._reached)
            wanted.append(len(stages))
            stages.append(penalty)
            self._reached = min(self._reached, penalty)
        path, accuracies = np.array(stages), np.full(len(stages), 0.1)
        accuracies[wanted] = accuracy
        tolerances = np.maximum(accuracies * self._steepest * np.minimum(path / self._top, 0.1), 1e-12)
        thetas = self._solver.advance(path, tolerances)
        intercept, coef = self.terms.unfold(thetas if len(wanted) == len(stages) else thetas[wanted])
        return intercept - intercept.mean(axis=1, keepdims=True) * (self.terms.sides > 1), coef
