"""Seeded tables on which every method is well posed."""

import numpy as np
import polars as pl

COLOURS = np.array(["red", "blue", "green"])


def random_table(seed, rows=600, classes=2, numbers=4, *, mixed=False, missing=0.0):
    """Features as a Polars frame, and class numbers from 0.

    The classes overlap, and differ in size, mean and covariance. The numbers `x0`, `x1`, ... are
    correlated. `mixed` adds `colour` (text), `member` (boolean) and `visits` (0 to 3), whose shares
    depend on the class. `missing` is the share of empty cells in `x1` and in `colour`.
    """
    rng = np.random.default_rng(seed)
    shares = np.linspace(2, 1, classes)
    y = rng.choice(classes, rows, p=shares / shares.sum())
    noise = rng.normal(size=(rows, numbers)) * rng.uniform(0.7, 1.4, (classes, numbers))[y]
    noise[:, 1:] += 0.5 * noise[:, :-1]
    values = noise + rng.normal(scale=0.6, size=(classes, numbers))[y]
    columns = {f"x{j}": values[:, j] for j in range(numbers)}
    if mixed:
        lean = rng.normal(scale=0.3, size=(classes, len(COLOURS)))[y]
        columns["colour"] = COLOURS[np.argmax(lean + rng.gumbel(size=lean.shape), axis=1)]
        columns["member"] = rng.random(rows) < np.linspace(0.35, 0.65, classes)[y]
        columns["visits"] = rng.binomial(3, np.linspace(0.6, 0.4, classes)[y])
    X = pl.DataFrame(columns)
    for name in ("x1", "colour"):
        if name in columns:
            X = with_missing(X, name, rng.random(rows) < missing)
    return X, y


def with_missing(frame, column, where):
    """The frame with this column's cells emptied in the rows where the mask is true."""
    return frame.with_columns(pl.when(pl.Series(~where)).then(pl.col(column)).alias(column))
