"""The rows of a summary's tables. None stands for a number that does not exist, or that would mislead."""

import math

from msgspec import Struct


def number(value: float) -> float | None:
    """A plain float, or None for what JSON cannot hold."""
    return float(value) if math.isfinite(value) else None


class Record(Struct, frozen=True, rename={"label": "class"}):
    """A row of a table. A `label` is a class, and is None where two classes make it needless."""


class Coefficient(Record, frozen=True):
    """`estimate`, `lower` and `upper` are log-odds. A term that the fit left out has no numbers."""

    label: str | None
    term: str
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    lower: float | None
    upper: float | None
    odds_ratio: float | None
    comparison: str | None  # what the odds ratio compares: "per 1 unit", "black vs white"
    interval: str | None  # "profile", "penalised profile" or "Wald"
    complete_rows: float | None  # the estimate from the rows with no missing cell


class OddsRatio(Record, frozen=True):
    label: str | None
    column: str
    term: str
    comparison: str
    odds_ratio: float | None
    lower: float | None
    upper: float | None


class Hypothesis(Record, frozen=True):
    """A chi-squared test that some coefficients are all zero."""

    column: str
    df: int
    statistic: float | None
    p_value: float | None
    test: str


class Goodness(Record, frozen=True):
    """How well the model fits its own rows, beside the model with intercepts and any offset alone."""

    parameters: int
    df_residual: float | None
    log_likelihood: float
    penalised_log_likelihood: float | None
    deviance: float
    null_deviance: float
    aic: float | None
    bic: float | None
    mcfadden: float
    nagelkerke: float
    overall: Hypothesis | None  # of all the terms together


class MarginalEffect(Record, frozen=True):
    """The change in a class's probability, averaged over the rows."""

    label: str | None
    column: str
    comparison: str
    estimate: float
    std_error: float | None
    statistic: float | None
    p_value: float | None
    lower: float | None
    upper: float | None


class Inflation(Record, frozen=True):
    term: str
    column: str
    vif: float
    gvif: float  # Fox and Monette's, of the column's terms together: no reference level changes it


class RowInfluence(Record, frozen=True):
    row: int  # the place in the user's table, from 0
    leverage: float | None
    pearson_residual: float | None
    deviance_residual: float | None
    cooks_distance: float | None


class EffectCurve(Record, frozen=True):
    """A class's probability along one column, with the others at their typical values."""

    label: str
    column: str
    values: list[float | str]
    probability: list[float]
    lower: list[float] | None
    upper: list[float] | None


class ClassMean(Record, frozen=True):
    label: str
    term: str
    mean: float
    std_dev: float | None
    complete_rows: float | None  # the mean of the rows with no missing cell


class ClassSize(Record, frozen=True):
    label: str
    weight: float
    prior: float
    log_det: float | None  # of the class's own covariance


class Function(Record, frozen=True):
    """A discriminant function."""

    function: str
    eigenvalue: float
    share: float  # MASS's proportion of trace
    canonical_correlation: float
    singular_value: float  # MASS's svd


class Wilks(Record, frozen=True):
    """A test that the class means do not differ on a function and all the later ones."""

    functions: str
    wilks_lambda: float
    chi_squared: float | None  # Bartlett's
    df: int
    p_value: float | None
    f: float | None  # Rao's
    df1: int
    df2: float | None
    f_p_value: float | None


class Distance(Record, frozen=True):
    first: str
    second: str
    distance: float  # Mahalanobis's
    squared: float
    f: float | None  # of Hotelling's test
    df1: int | None
    df2: float | None
    p_value: float | None


class BoxM(Record, frozen=True):
    m: float
    chi_squared: float
    df: int
    p_value: float
    advice: str


class Matrix(Struct, frozen=True):
    """Numbers with named rows and columns. `index` says what the rows are."""

    index: str
    rows: list[str]
    columns: list[str]
    values: list[list[float]]


class Canonical(Struct, frozen=True):
    """The discriminant functions of an LDA model."""

    functions: list[Function]
    raw: Matrix
    standardised: Matrix
    structure: Matrix
    centroids: Matrix
    classification: Matrix
    distances: list[Distance]
    wilks: list[Wilks] | None


class Overview(Struct, frozen=True):
    """What was fitted, and what a reader must know before the numbers."""

    title: str
    rows: int
    weight: float
    filled_cells: int
    complete_rows: int
    notes: list[str]
