"""Turn the R formula of a reference case into the rows that R fitted, and R's term names into ours."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from tests.support.tables import breast_cancer, table

INTERCEPT = "(intercept)"


@dataclass(frozen=True, eq=False)
class Design:
    """The rows of a case, without those that miss a column of its formula."""

    X: pl.DataFrame  # the formula's columns, in its order; factor(column) is text
    y: np.ndarray
    weights: np.ndarray | None
    offset: np.ndarray | None
    table: pl.DataFrame  # every column of the same rows, for clusters and splits
    rows: np.ndarray  # where each row stands in the file, from 0
    terms: dict[str, tuple[str, str | None]]  # R's name for a term: its column and level

    def at(self, rows):
        """The positions in X of the rows that a case numbers by their place in the file."""
        position = {row: i for i, row in enumerate(self.rows.tolist())}
        return [position[row] for row in rows]

    def names(self, r_terms):
        """Our names for R's terms: `factor(Pclass)2` is `Pclass=2`."""
        return [INTERCEPT if term == "(Intercept)" else _name(*self.terms[term]) for term in r_terms]

    def matrix(self, r_terms):
        """R's model matrix, shape (n, terms), built without the library."""
        return np.column_stack([self._values(term) for term in r_terms]).astype(float)

    def _values(self, term):
        if term == "(Intercept)":
            return np.ones(self.X.height)
        column, level = self.terms[term]
        return (self.X[column] if level is None else self.X[column] == level).to_numpy()


def design(case, file=None):
    """The design of a case that has `file`, `formula` and perhaps `weights`. `file` replaces its own.

    Formulas are sums of columns, `factor(column)` and `offset(number * column)`. The response is a
    column or `I(column == "level")`.
    """
    file = file or case["file"]
    frame = breast_cancer() if file == "wdbc.csv" else table(file)
    columns = {name.replace(" ", "."): name for name in frame.columns}
    left, right = case["formula"].split(" ~ ")
    parts = right.split(" + ")
    features = {part: _feature(part, columns) for part in parts if not part.startswith("offset(")}
    extras = {"response": _response(left)}
    if offset := re.search(r"offset\((\S+) \* (\w+)\)", right):
        extras["offset"] = float(offset[1]) * pl.col(offset[2])
    if case.get("weights"):
        extras["weights"] = pl.col(case["weights"])

    complete = frame.select(pl.all_horizontal(e.is_not_null() for e in [*features.values(), *extras.values()]))
    kept = frame.filter(complete.to_series())
    X = kept.select(*features.values())
    vectors = {name: kept.select(e).to_series().to_numpy() for name, e in extras.items()}
    terms = {
        f"{part}{level or ''}": (column.name, level)
        for part, column in zip(features, X.iter_columns(), strict=True)
        for level in (column.unique() if column.dtype == pl.String else [None])
    }
    rows = np.flatnonzero(complete.to_series().to_numpy())
    return Design(X, vectors["response"], vectors.get("weights"), vectors.get("offset"), kept, rows, terms)


def _feature(part, columns):
    factor = re.fullmatch(r"factor\((.+)\)", part)
    return pl.col(columns[factor[1]]).cast(pl.String) if factor else pl.col(columns[part])


def _response(text):
    test = re.fullmatch(r'I\((\S+) == "(.+)"\)', text)
    return pl.col(test[1]) == test[2] if test else pl.col(text)


def _name(column, level):
    return column if level is None else f"{column}={level}"
