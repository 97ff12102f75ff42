"""A path over few rows: the terms that may enter are held in memory, and one compiled loop does the rest."""

import operator

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints
from separatrix.logistic.lasso.kernels import trace
from separatrix.logistic.lasso.terms import Standardised

_ALL_CELLS = 400_000  # a smaller table is held whole
_BATCH = 24  # penalties that are checked against the other terms in one product
_SPARE_TERMS = 200


class Held:
    """Of many terms, only the keenest are held. A solution counts once the others are seen to stay at zero."""

    def __init__(self, terms: Standardised) -> None:
        self._terms, self._count = terms, len(terms.mean)
        self._rows = np.concatenate(terms.rows.fold(lambda block: [terms.row_values(block)], operator.iadd), axis=1)
        small = terms.rows.count * self._count <= _ALL_CELLS or self._count <= _SPARE_TERMS
        self._whole = self._design(np.arange(self._count)) if small else None
        self._theta, self.short = terms.null_theta(), 0
        design = np.ones((1, terms.rows.count))
        thetas, residuals = self._trace(design, np.zeros(1, int), np.ones(1), np.full(1, 1e-13), 1)
        self._theta[:, :1] = thetas[0]
        self.null_slope = self._slopes(residuals)[0] if self._whole is None else residuals[0] @ self._whole.T
        self._urges = terms.urges(self.null_slope)

    def advance(self, penalties: Floats, tolerances: Floats) -> Floats:
        """The solutions at the next penalties, of shape (L, K, q)."""
        if self._whole is not None:
            thetas = self._trace(self._whole, np.arange(1 + self._count), penalties, tolerances, 1)[0]
            self._theta = thetas[-1]
            return thetas
        thetas, done = np.zeros((len(penalties), *self._theta.shape)), 0
        held = np.zeros(self._count, dtype=bool)
        while done < len(penalties):
            held |= self._theta[:, 1:].any(axis=0)
            spare = min(_SPARE_TERMS + int(held.sum()), self._count)
            held[np.argpartition(np.where(held, 0.0, -self._urges), spare - 1)[:spare]] = True
            chosen, batch = np.flatnonzero(held), slice(done, done + _BATCH)
            places, some = np.append(0, 1 + chosen), penalties[batch]
            solved, residuals = self._trace(self._design(chosen), places, some, tolerances[batch], len(some))
            urges = self._terms.urges(self._slopes(residuals)) / some[:, None]
            missed = ((urges > 1) & ~held).any(axis=1)
            good = int(missed.argmax()) if missed.any() else len(some)
            thetas[done : done + good, :, places] = solved[:good]
            self._urges = urges[max(good - 1, 0) :].max(axis=0)
            if good:
                done += good
                self._theta, held = thetas[done - 1], np.zeros_like(held)
        return thetas

    def _trace(
        self, design: Floats, places: Ints, penalties: Floats, tolerances: Floats, kept: int
    ) -> tuple[Floats, Floats]:
        thetas = np.zeros((1 + len(penalties), len(self._theta), len(places)))
        thetas[0] = self._theta[:, places]
        residuals = np.empty((kept, len(self._theta), design.shape[1]))
        factors = self._terms.factors.take(places, axis=1)
        self.short += trace(design, self._rows, factors, penalties, tolerances, thetas, residuals)
        return thetas[1:], residuals

    def _design(self, chosen: Ints) -> Floats:
        parts = self._terms.rows.fold(lambda block: [self._terms.columns(block, chosen)], operator.iadd)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def _slopes(self, residuals: Floats) -> Floats:
        """The gradients over all terms."""
        terms, values = self._terms, residuals.reshape(-1, residuals.shape[-1])

        def sums(block: Block) -> tuple[Floats, Floats]:
            near, mean = terms.near(block)
            return near.sums(values[:, block.start : block.start + len(block)]), mean

        raw, mean = terms.rows.fold(sums, lambda a, b: (np.add(a[0], b[0], out=a[0]), a[1]))
        return terms.of_sums(values.sum(axis=1), raw, mean).reshape(*residuals.shape[:2], -1)
