"""Seeded tables: Gaussian features correlated between neighbours, and labels from a softmax of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from benchmarks.workload import PLAIN, Variant

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.intp]

SEED = 0
BLOCK_ROWS = 16_384
ROWS_PER_TERM = 10  # scaling down stops here, before the classes become separable


@dataclass(frozen=True, slots=True)
class Recipe:
    rows: int
    columns: int
    classes: int = 2
    correlation: float = 0.5  # between neighbours
    signal: float = 1.5  # the standard deviation of the log-odds between two classes
    raw_units: bool = False  # scales from 0.01 to 1,000, and offsets
    heavy_tails: bool = False  # multivariate t with 3 degrees of freedom
    outliers: bool = False  # a cell of one row in 1,000 is 9999
    rare_events: bool = False  # the last class is 1% of the rows, or two rows a column if that is more
    rare_indicator: bool = False  # the last column is 1 in one row of 10,000, or four of each class
    sorted_rows: bool = False
    weights: bool = False  # whole numbers from 1 to 3
    text_labels: bool = False
    dtype: type[np.floating[Any]] = np.float64
    order: Literal["C", "F"] = "C"
    container: Literal["array", "pandas", "polars"] = "array"


GUISES: dict[str, dict[str, Any]] = {
    PLAIN: {},
    "float32": {"dtype": np.float32},
    "column-major": {"order": "F"},
    "pandas": {"container": "pandas"},
    "polars": {"container": "polars"},
    "text-labels": {"text_labels": True},
    "weights": {"weights": True},
    "sorted": {"sorted_rows": True},
    "rare-events": {"rare_events": True},
    "correlated": {"correlation": 0.95},
    "heavy-tails": {"heavy_tails": True},
    "outliers": {"outliers": True},
    "strong-signal": {"signal": 10.0},
    "rare-indicator": {"rare_indicator": True},
}


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """Rows as the checks read them. `features` and `labels` give them as a contestant gets them."""

    recipe: Recipe
    X: NDArray[np.floating[Any]]  # (n, p)
    codes: Codes  # (n,), from 0, in the order of the sorted labels
    weights: Floats | None  # (n,)

    @property
    def names(self) -> list[str]:
        return [f"x{j}" for j in range(self.X.shape[1])]

    def features(self, rows: slice | Codes = slice(None)) -> Any:
        X = self.X[rows]
        if self.recipe.container == "pandas":
            import pandas as pd

            return pd.DataFrame(X, columns=self.names)
        if self.recipe.container == "polars":
            import polars as pl

            return pl.from_numpy(np.asfortranarray(X), schema=self.names, orient="row")
        return X

    def labels(self) -> NDArray[Any]:
        if self.recipe.text_labels:
            return np.array([f"class {k:02}" for k in range(self.recipe.classes)])[self.codes]
        return self.codes

    def as_float64(self) -> "Table":
        return replace(self, X=self.X.astype(np.float64))

    def row_weights(self) -> Floats:
        return np.ones(len(self.codes)) if self.weights is None else self.weights


def tables(recipe: Recipe) -> Callable[[Variant], Table]:
    """A workload's `data`: the recipe's table in the guise and at the scale that are asked for."""

    def table(variant: Variant) -> Table:
        least = min(recipe.rows, ROWS_PER_TERM * recipe.columns * recipe.classes)
        rows = max(least, round(recipe.rows * variant.scale))
        return generate(replace(recipe, rows=rows, **GUISES[variant.guise]))

    return table


def generate(recipe: Recipe) -> Table:
    rng = np.random.default_rng(SEED)
    X, codes = _draw(recipe, rng)
    n, p = X.shape
    if recipe.raw_units:
        X += rng.uniform(-10, 10, p)
        X *= rng.permutation(np.geomspace(0.01, 1000, p))
    if recipe.outliers:
        rows = rng.choice(n, math.ceil(n / 1000), replace=False)
        X[rows, rng.integers(p, size=len(rows))] = 9999
    if recipe.rare_indicator:  # every class holds it, so that the estimate exists
        X[:, -1] = 0
        for k in range(recipe.classes):
            members = np.flatnonzero(codes == k)
            X[rng.choice(members, max(4, len(members) // 10_000), replace=False), -1] = 1
    if recipe.sorted_rows:
        order = np.argsort(codes, kind="stable")
        X, codes = X[order], codes[order]
    weights = rng.choice(np.array([1.0, 2.0, 3.0]), n) if recipe.weights else None
    return Table(recipe, np.asarray(X, dtype=recipe.dtype, order=recipe.order), codes, weights)


def blocks(rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS)]


def allowance(table: Table) -> float:
    """The bytes that a fit may add: 10% of a float64 array or 64 MiB, plus its square matrices.

    Those are taken as eight of the side of the multinomial Hessian, which covers the Gaussian models.
    """
    recipe = table.recipe
    if recipe.container != "array" or recipe.dtype is not np.float64:
        return math.inf
    side = (recipe.classes - 1) * (recipe.columns + 1)
    return max(table.X.nbytes / 10, 64 * 2**20) + 8 * side**2 * table.X.itemsize


def repeated(X: Any, y: NDArray[Any], weights: Floats | None) -> tuple[Any, NDArray[Any]]:
    """Each row as often as its weight says, for a peer that takes no weights."""
    if weights is None:
        return X, y
    counts = weights.astype(np.intp)
    return np.repeat(X, counts, axis=0), np.repeat(y, counts)


def slopes_and_root(recipe: Recipe, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """B and R, where x = R'z for a standard normal z, and the classes' scores are B'z."""
    places = np.arange(recipe.columns)
    root = np.linalg.cholesky(recipe.correlation ** np.abs(np.subtract.outer(places, places))).T
    slopes = root @ rng.standard_normal((recipe.columns, recipe.classes))
    return slopes * (recipe.signal / math.sqrt(2 * slopes.var(axis=1, ddof=1).sum())), root


def _draw(recipe: Recipe, rng: np.random.Generator) -> tuple[Floats, Codes]:
    """The class is the argmax of the scores plus Gumbel noise: a softmax draw."""
    n, p = recipe.rows, recipe.columns
    slopes, root = slopes_and_root(recipe, rng)
    X, scores = np.empty((n, p)), rng.gumbel(size=(n, recipe.classes))
    for rows in blocks(n):
        z = rng.standard_normal(X[rows].shape)
        if recipe.heavy_tails:
            z /= np.sqrt(rng.chisquare(3, (len(z), 1)))
        X[rows] = z @ root
        scores[rows] += z @ slopes
    if recipe.rare_events:
        margin = scores[:, -1] - scores[:, :-1].max(axis=1)
        scores[:, -1] -= np.quantile(margin, 1 - max(0.01, 2 * p / n))
    return X, scores.argmax(axis=1)
