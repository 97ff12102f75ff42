"""The methods that `fit` compares, and which of them suit a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix.findings import DataError, suggestion
from separatrix.fitting import Fit, Method
from separatrix.gaussian.lda import Linear
from separatrix.gaussian.least_squares import Indicators
from separatrix.gaussian.naive_bayes import Naive
from separatrix.gaussian.qda import Quadratic
from separatrix.gaussian.tuned import Tuned
from separatrix.logistic.method import Logistic
from separatrix.logistic.splines import Splines
from separatrix.tables.labelled import Labelled
from separatrix.tables.schema import Number, Schema
from separatrix.tables.terms import Terms

# The simplest first: in a near tie, the earlier wins.
METHODS: dict[str, Method[Fit]] = {
    "logistic": Logistic(),
    "ridge": Logistic(penalty="auto"),
    "lasso": Logistic(penalty="auto", l1_ratio=1.0),
    "lda": Tuned(Linear()),
    "least-squares": Indicators(),
    "naive-bayes": Naive(),
    "splines": Splines(),
    "qda": Tuned(Quadratic()),
}
LINEAR = ("logistic", "ridge", "lasso", "lda", "least-squares", "splines")  # in their terms

_MOST_PLAIN = 1_500  # parameters of an unpenalised logistic model
_MOST_CURVED = 1_500  # and of one with splines
_MOST_FINE = 20  # columns whose splines get five knots
_MOST_QUADRATIC = 200  # terms
_LEAST_ALIKE = 5  # rows for each class, from which a pattern of missing cells can be learned
_LEAST_FOR_CURVES = 10  # distinct values of a column


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    name: str
    method: Method[Fit]
    terms: Terms


def check_names(names: Sequence[str]) -> None:
    for name in names:
        if name not in METHODS:
            raise DataError(f"There is no model {name!r}. {suggestion(name, list(METHODS))}")


def entry(name: str, data: Labelled, terms: Terms, knots: int | None, tuned: bool = True) -> Entry:
    """`knots` is the user's choice, if any. Untuned, LDA and QDA are the textbook ones."""
    method = METHODS[name]
    if name == "splines":
        curved = tuple(dict.fromkeys([*terms.splines, *_curvable(data, terms)]))
        # The penalty keeps a fifth knot from overfitting, so only its cost speaks against it.
        terms = replace(terms, splines=curved, knots=knots or (5 if len(curved) <= _MOST_FINE else terms.knots))
    return Entry(name, method.method if isinstance(method, Tuned) and not tuned else method, terms)


def default_names(data: Labelled, terms: Terms, schema: Schema) -> tuple[list[str], dict[str, str]]:
    """The candidates that suit the table, and the reason against each of the others."""
    width, later = len(schema.terms) + 1, len(data.labels) - 1
    rows = max(float(data.class_weights.sum()), len(data))
    smallest = np.maximum(data.class_weights, np.bincount(data.classes, minlength=later + 1)).min()
    against = {}
    if width > len(data):
        against["logistic"] = "there are more terms than rows"
    elif width * later > _MOST_PLAIN:
        against["logistic"] = f"it would have over {_MOST_PLAIN:,} parameters and no penalty"
    if not any(isinstance(column, Number) for column in schema.columns):
        against["qda"] = "no column is numeric"
    elif width > _MOST_QUADRATIC:
        against["qda"] = f"there are over {_MOST_QUADRATIC} terms"
    elif smallest < 10:
        against["qda"] = "a class has under 10 rows to estimate its covariance from"
    if 0 < _sparse_rows(data, schema) < _LEAST_ALIKE * len(data.labels):
        # A Gaussian score takes filled cells as measured, and is then sure and wrong. Folds seldom show that.
        against["lda"] = against["qda"] = "a few rows lack many measurements, too few to learn from"
    curves = len(_curvable(data, terms)) * (terms.knots - 2) if width <= rows else 1
    if curves == 0:
        against["splines"] = f"no numeric column has {_LEAST_FOR_CURVES} different values"
    elif width + curves > rows / 2:
        against["splines"] = "the rows are too few for the terms that curves would add"
    elif (width + curves) * later > _MOST_CURVED:
        against["splines"] = f"it would have over {_MOST_CURVED:,} parameters"
    return [name for name, method in METHODS.items() if method.probabilistic and name not in against], against


def _sparse_rows(data: Labelled, schema: Schema) -> int:
    """The number of rows that lack a quarter or more of the numeric columns."""
    numbers = [column for column in schema.columns if isinstance(column, Number)]
    gaps = [column.name for column in numbers if column.indicator]
    lacking = sum((data.table.column(name).missing() for name in gaps), np.zeros(len(data), dtype=np.intp))
    return int(np.count_nonzero(lacking >= max(len(numbers) / 4, 1)))


def _curvable(data: Labelled, terms: Terms) -> list[str]:
    glimpse = data.table.take(np.arange(0, len(data), len(data) // 2_000 + 1))
    numeric = tuple(name for name in glimpse.names if name not in terms.categorical and glimpse.is_numeric(name))
    cells = np.sort(glimpse.numbers(numeric)(slice(0, glimpse.count)), axis=0)
    distinct = 1 + (cells[1:] > cells[:-1]).sum(axis=0)
    return [name for name, count in zip(numeric, distinct, strict=True) if count >= _LEAST_FOR_CURVES]
