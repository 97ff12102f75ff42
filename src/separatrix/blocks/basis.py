"""The coordinates that a method works in, and the way back to the user's terms."""

from dataclasses import dataclass

import numpy as np

from separatrix.blocks.block import Block, Floats, Ints


@dataclass(frozen=True, slots=True, eq=False)
class Basis:
    """z = A (x - c), over the kept terms among all p. Without a whitener, A only picks them."""

    kept: Ints  # rising
    centre: Floats  # c, shape (p,); zero at sparse terms, unless there is a whitener
    whitener: Floats | None = None  # shape (r, kept); only where it is needed, as it costs a product

    def design(self, block: Block) -> Block:
        """A copy of the block as [1, z]."""
        block = block.select(self.kept)
        if self.whitener is None:
            return block.with_intercept(self.centre[self.kept])
        return self._whitened(block).with_intercept()

    def coordinates(self, block: Block) -> Block:
        """A copy of the block as z, for a basis with a whitener."""
        return self._whitened(block.select(self.kept))

    def _whitened(self, kept: Block) -> Block:
        assert self.whitener is not None
        centred = kept.to_dense() - kept.near(self.centre[self.kept])
        return kept.holding((kept.near(self.whitener) @ centred.T).T)

    def squared_lengths(self, block: Block, scales: Floats) -> Floats:
        """sum_j s_j z_j^2 for each row of the design, from shape (1, q) to (1, n)."""
        if self.whitener is not None or block.sparse is not None:
            return self.design(block).squared().scores(scales)
        if self.centre.any():
            gaps = block.dense - block.near(self.centre)  # in the block's own order, which spares turning it
            gaps *= gaps
        else:
            gaps = block.squared().dense
        on_terms = np.zeros((1, len(self.centre)))
        on_terms[:, self.kept] = scales[:, 1:]
        return block.holding(gaps).scores(on_terms) + float(scales[0, 0])

    def to_terms(self, coef: Floats) -> Floats:
        """Turn coefficients of z, shape (..., r), into those of x, shape (..., p)."""
        if self.whitener is not None:
            coef = coef @ self.whitener
        if len(self.kept) == len(self.centre):
            return coef
        full = np.zeros((*coef.shape[:-1], len(self.centre)))
        full[..., self.kept] = coef
        return full

    def unfold(self, theta: Floats) -> tuple[Floats, Floats]:
        """Turn coefficients of [1, z], shape (m, 1 + r), into intercepts and coefficients of x."""
        coef = self.to_terms(theta[:, 1:])
        return theta[:, 0] - coef @ self.centre, coef

    def design_sums(self, sums: Floats) -> Floats:
        """Turn sums of v [1, x]', shape (..., 1 + p), into sums of v [1, z]'."""
        centred = sums[..., 1:] - sums[..., :1] * self.centre
        if len(self.kept) < len(self.centre):
            centred = centred[..., self.kept]
        return np.concatenate([sums[..., :1], centred if self.whitener is None else centred @ self.whitener.T], -1)

    def design_grams(self, sums: Floats, grams: Floats) -> Floats:
        """Turn sums of v [1, x]' and of v x x', shapes (m, 1 + p) and (m, p, p), into sums of v [1, z] [1, z]'."""
        bordered = np.concatenate([sums[:, None], np.concatenate([sums[:, 1:, None], grams], axis=2)], axis=1)
        return self.design_sums(self.design_sums(bordered).transpose(0, 2, 1))
