"""What the Gaussian methods share: their settings, and the form of their result."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, Literal

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.blocks.moments import Form, Moments, class_moments
from separatrix.blocks.rank import well_conditioned
from separatrix.blocks.rows import Layout, Rows
from separatrix.findings import DataError, quoted
from separatrix.fitting import Fit, Holdouts
from separatrix.gaussian.covariance import Spread

Divisor = Literal["ml", "unbiased"]
Share = float | Literal["auto"]


@dataclass(frozen=True, slots=True, eq=False)
class GaussianFit(Fit):
    moments: Moments
    priors: Floats  # shape (K,)

    def covariance(self) -> Floats:
        """The covariance that the score uses, after any pooling and shrinkage, over all p terms."""
        raise NotImplementedError

    def mergeable(self) -> Moments:
        """The moments in the form that those of further rows can be merged with."""
        return self.moments


@dataclass(frozen=True, kw_only=True)
class Gaussian:
    """A method that needs only each class's moments."""

    name: ClassVar[str]
    form: ClassVar[Form]
    probabilistic: ClassVar[bool] = True

    priors: Mapping[str, float] | None = None  # by label; None stands for the classes' shares of the rows
    divisor: Divisor = "ml"

    def __post_init__(self) -> None:
        if self.divisor not in ("ml", "unbiased"):
            raise DataError(f"divisor is {self.divisor!r}. Choose 'ml' or 'unbiased'.")

    def fit(self, rows: Rows, holdouts: Holdouts | None = None) -> GaussianFit:
        return self.from_moments(class_moments(rows, self.form), rows.layout, rows)

    def from_moments(self, moments: Moments, layout: Layout, rows: Rows | None) -> GaussianFit:
        """`rows`, if given, are read again where nearly collinear terms need more digits."""
        raise NotImplementedError

    def needs_no_rows(self, moments: Moments) -> bool:
        """Whether `from_moments` has all its digits without reading the rows again."""
        if moments.form == "diagonal":
            return True
        scatters = moments.scatter if moments.form == "each" else [moments.scatter]
        return all(well_conditioned(scatter) is not None for scatter in scatters)

    def class_priors(self, moments: Moments, layout: Layout) -> Floats:
        given = moments.weight if self.priors is None else np.array([self.priors[k] for k in layout.labels])
        return given / given.sum()  # type: ignore[no-any-return]

    def pooled_divisor(self, moments: Moments) -> float:
        """n, or n - K. Where that is 0 each class has one row, so the scatter is 0 and any divisor serves."""
        if self.divisor == "ml":
            return float(moments.weight.sum())
        return float(self._unbiased(moments.weight).sum()) or 1.0

    def target(self, moments: Moments, spread: Spread) -> Floats:
        """The variances to shrink towards, of shape (p,)."""
        return spread.target(moments.diagonals().sum(axis=0) / self.pooled_divisor(moments))

    def class_divisors(self, moments: Moments) -> Floats:
        """n_k, or n_k - 1."""
        if self.divisor == "ml":
            return moments.weight
        divisors = self._unbiased(moments.weight)
        return np.where(divisors > 0, divisors, 1.0)

    def _unbiased(self, weight: Floats) -> Floats:
        if weight.min() < 1:
            raise DataError(
                "divisor='unbiased' reads weights as counts of rows, but one class's weights add up to "
                f"{weight.min():g}. Scale the weights up to counts, or use divisor='ml'."
            )
        return weight - 1


def check_share(name: str, value: object) -> None:
    if not (0 <= float(value) <= 1 if isinstance(value, Real) else isinstance(value, str) and value == "auto"):
        raise DataError(f"{name} is {value!r}. Give a number from 0 to 1, or 'auto'.")


def checked_priors(priors: Mapping[str, float], labels: tuple[str, ...]) -> Mapping[str, float]:
    if set(priors) != set(labels):
        raise DataError(
            f"priors are given for {quoted(list(priors), 12)}, but the classes are {quoted(labels, 12)}. "
            "Give one prior for each class."
        )
    if not (all(prior > 0 for prior in priors.values()) and abs(sum(priors.values()) - 1) <= 0.011):
        raise DataError(f"priors are {list(priors.values())}. Give positive numbers that add up to 1.")
    return priors
