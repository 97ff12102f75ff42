"""A model's tables as Polars frames, which also print in a terminal and show in a notebook."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cache, cached_property
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np
import polars as pl

from separatrix.findings import DataError, counted
from separatrix.inference import records
from separatrix.inference.analysis import Analysis
from separatrix.inference.display import Section, as_html, as_text, figure, p_text
from separatrix.inference.records import BoxM, Canonical, Goodness, Matrix, Record
from separatrix.inference.subject import INTERCEPT

Part = TypeVar("Part")

_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64}
_WHERE_NEEDED = ("class", "complete_rows")
_LOGISTIC = "logistic regression that converged without a penalty"


class Summary:
    """What `summarize` gives. Each table is computed on first use, from the rows that were given.

    Asking for a table that the model does not have raises a `DataError` that says why.
    """

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis

    @property
    def notes(self) -> list[str]:
        """Which errors and intervals these are or why there are none, and what was filled in."""
        return self.analysis.overview.notes

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """Log-odds against the baseline class, with errors, tests, intervals and odds ratios."""
        return _frame(records.Coefficient, self._has(self.analysis.coefficients, "linear models"))

    @cached_property
    def odds_ratios(self) -> pl.DataFrame:
        """Odds ratios and their intervals, in units that suit each column."""
        return _frame(records.OddsRatio, self._has(self.analysis.odds_ratios, "logistic regression and LDA"))

    @cached_property
    def tests(self) -> pl.DataFrame:
        """One test for each column, of all the terms that it is part of."""
        return _frame(records.Hypothesis, self._has(self.analysis.tests, _LOGISTIC, tested=True))

    @cached_property
    def nonlinearity(self) -> pl.DataFrame:
        """One test for each spline, against a straight line."""
        return _frame(records.Hypothesis, self._has(self.analysis.nonlinearity, _LOGISTIC, tested=True))

    @cached_property
    def interactions(self) -> pl.DataFrame:
        """One test for each interaction."""
        return _frame(records.Hypothesis, self._has(self.analysis.interactions, _LOGISTIC, tested=True))

    @property
    def goodness(self) -> Goodness:
        """Deviance, AIC, BIC, the null model, the two R², and the test of all terms together."""
        return self._has(self.analysis.goodness, "logistic regression")

    @cached_property
    def covariance(self) -> pl.DataFrame:
        """The covariance of the coefficients that have estimates, robust where their errors are."""
        precision = self._has(self.analysis.precision, _LOGISTIC, tested=True)
        subject, contrasts = self.analysis.subject, precision.optimum.contrasts()
        terms = [INTERCEPT, *subject.layout.names(precision.optimum.basis.kept)]
        names = [
            term if subject.tag(k) is None else f"{subject.tag(k)}: {term}" for k in subject.events for term in terms
        ]
        return _wide(Matrix("term", names, names, (contrasts @ precision.covariance @ contrasts.T).tolist()))

    @cached_property
    def marginal_effects(self) -> pl.DataFrame:
        """The average change in probability, per unit of a number or against a reference level."""
        return _frame(records.MarginalEffect, self._has(self.analysis.marginal_effects, "logistic regression and LDA"))

    @cached_property
    def variance_inflation(self) -> pl.DataFrame:
        return _frame(
            records.Inflation, self._has(self.analysis.variance_inflation, "tables with more rows than terms")
        )

    @cached_property
    def influence(self) -> pl.DataFrame:
        """Each row's fitted probability, leverage, residuals and Cook's distance."""
        influence = self._has(self.analysis.influence, _LOGISTIC)
        columns = {field.name: getattr(influence, field.name) for field in fields(influence)}
        return pl.DataFrame({name: values for name, values in columns.items() if values is not None}, nan_to_null=True)

    def effect(self, column: str) -> pl.DataFrame:
        """The probability along one column with its band, the others held at their medians and commonest levels."""
        curves = self._has(self.analysis.effect(column), "models of probabilities")
        parts = [
            pl.DataFrame({"class": c.label, "value": c.values, "probability": c.probability}).with_columns(
                lower=pl.lit(c.lower and pl.Series(c.lower), pl.Float64),
                upper=pl.lit(c.upper and pl.Series(c.upper), pl.Float64),
            )
            for c in curves
        ]
        return pl.concat(parts)

    @cached_property
    def classes(self) -> pl.DataFrame:
        """Each class's summed weight, its prior, and the log-determinant of its own covariance."""
        return _frame(records.ClassSize, self._has(self.analysis.classes, "LDA, QDA and naive Bayes"))

    @cached_property
    def class_means(self) -> pl.DataFrame:
        return _frame(records.ClassMean, self._has(self.analysis.class_means, "LDA, QDA and naive Bayes"))

    @property
    def functions(self) -> pl.DataFrame:
        """Each discriminant function's eigenvalue, share and canonical correlation."""
        return _frame(records.Function, self._canonical.functions)

    @property
    def wilks(self) -> pl.DataFrame:
        """Wilks' lambda for all the functions, and for those left after each one."""
        return _frame(records.Wilks, self._has(self._canonical.wilks, "LDA", tested=True))

    @property
    def raw_coefficients(self) -> pl.DataFrame:
        """The discriminant functions in the input's units: MASS's `scaling`, below an intercept."""
        return _wide(self._canonical.raw)

    @property
    def standardised_coefficients(self) -> pl.DataFrame:
        """The raw coefficients times each term's pooled standard deviation."""
        return _wide(self._canonical.standardised)

    @property
    def structure(self) -> pl.DataFrame:
        """The correlation of each term with each function, within classes."""
        return _wide(self._canonical.structure)

    @property
    def centroids(self) -> pl.DataFrame:
        return _wide(self._canonical.centroids)

    @property
    def classification_functions(self) -> pl.DataFrame:
        """Fisher's linear function for each class. The highest wins."""
        return _wide(self._canonical.classification)

    @property
    def distances(self) -> pl.DataFrame:
        """The Mahalanobis distance between each two class means, with Hotelling's test."""
        return _frame(records.Distance, self._canonical.distances)

    @property
    def box_m(self) -> BoxM:
        """Box's test that the classes share one covariance, with advice on LDA against QDA."""
        return self._has(self.analysis.box_m, "LDA and QDA where no class's covariance is singular", tested=True)

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    @property
    def _canonical(self) -> Canonical:
        return self._has(self.analysis.canonical, "LDA")

    def _has(self, part: Part | None, models: str, tested: bool = False) -> Part:
        if part is not None:
            return part
        if tested and self.analysis.untested:
            raise DataError(self.analysis.untested)
        raise DataError(f"That table is for {models}, so this {self.analysis.subject.model.method!r} model has none.")

    def _sections(self) -> list[Section]:
        analysis, overview = self.analysis, self.analysis.overview
        size = counted(overview.rows, "row")
        if overview.weight != overview.rows:
            size += f", of total weight {figure(overview.weight)}"
        sections = [Section(overview.title, lines=[f"{size}.", *overview.notes])]
        if analysis.classes is not None:
            return sections + self._discriminant_sections()
        shown = self.coefficients
        if shown["interval"].drop_nulls().n_unique() < 2:
            shown = shown.drop("interval")
        sections.append(Section("Coefficients", shown, _gap_lines(shown)))
        if analysis.precision is not None and not analysis.quick_tests:
            later = "On a table this large they take a while: ask for .tests, .nonlinearity or .interactions."
            sections.append(Section("Tests of columns", lines=[later]))
        elif analysis.precision is not None:
            tables = {"columns": self.tests, "non-linearity": self.nonlinearity, "interactions": self.interactions}
            sections += [
                Section(f"Tests of {what} ({table['test'][0]})", table.drop("test"))
                for what, table in tables.items()
                if table.height
            ]
        if analysis.goodness is not None:
            sections.append(Section("Fit to these rows", lines=_fit_lines(analysis.goodness)))
        return sections

    def _discriminant_sections(self) -> list[Section]:
        sections = [Section("Classes", self.classes)]
        if (canonical := self.analysis.canonical) is None or self.analysis.overview.filled_cells:
            sections.append(Section("Class means", self.class_means))
        if canonical is not None:
            sections.append(Section("Discriminant functions", self.functions))
            if canonical.wilks is not None:
                sections.append(Section("Wilks' lambda", self.wilks.drop("f", "df1", "df2", "f_p_value")))
            sections += [
                Section("Raw coefficients", self.raw_coefficients),
                Section("Standardised coefficients", self.standardised_coefficients),
                Section("Structure matrix", self.structure),
                Section("Centroids", self.centroids),
                Section("Classification functions", self.classification_functions),
                Section("Mahalanobis distances", self.distances),
            ]
            if self.analysis.overview.filled_cells:
                sections.append(Section(f"Log-odds against {self.analysis.subject.baseline!r}", self.coefficients))
        if (box := self.analysis.box_m) is not None:
            test = f"M {figure(box.m)}, chi-squared {figure(box.chi_squared)} on {box.df} df, p {p_text(box.p_value)}."
            sections.append(Section("Box's M", lines=[test, box.advice]))
        return sections


def _gap_lines(coefficients: pl.DataFrame) -> list[str]:
    lines = []
    if coefficients["estimate"].has_nulls():
        lines.append("A term with no estimate is constant or collinear, so the fit left it out.")
    if any(column.has_nulls() for column in coefficients.drop_nulls("std_error").select("p_value", "lower", "upper")):
        lines.append(
            "The search for some test or interval failed, or found a better optimum than the fit's. Where many "
            "columns separate the classes there can be several: trust no single coefficient, and prefer ridge."
        )
    return lines


def _fit_lines(fit: Goodness) -> list[str]:
    lines = [f"Deviance {fit.deviance:,.2f}, against the null model's {fit.null_deviance:,.2f}."]
    if fit.aic is not None:
        lines[0] += f" AIC {fit.aic:,.2f}, BIC {fit.bic:,.2f}."
    lines.append(f"R-squared: McFadden's {fit.mcfadden:.3f}, Nagelkerke's {fit.nagelkerke:.3f}.")
    if (test := fit.overall) is not None and test.statistic is not None and test.p_value is not None:
        lines.append(f"All terms ({test.test}): {figure(test.statistic)} on {test.df} df, p {p_text(test.p_value)}.")
    return lines


@cache
def _schema(kind: type[Record]) -> dict[str, Any]:
    return {f.encode_name: _TYPES[(*get_args(f.type), f.type)[0]] for f in msgspec.structs.fields(kind)}


def _frame(kind: type[Record], rows: Sequence[Record]) -> pl.DataFrame:
    schema = _schema(kind)
    cells = [*zip(*map(msgspec.structs.astuple, rows), strict=True)] or [()] * len(schema)
    return pl.DataFrame(
        [
            pl.Series(name, column, dtype, strict=False)
            for (name, dtype), column in zip(schema.items(), cells, strict=True)
            if name not in _WHERE_NEEDED or any(cell is not None for cell in column)
        ]
    )


def _wide(matrix: Matrix) -> pl.DataFrame:
    index = matrix.index
    while index in matrix.columns:  # a class or a term may be called "term"
        index += "_"
    values = np.reshape(matrix.values, (len(matrix.rows), len(matrix.columns)))
    return pl.DataFrame({index: matrix.rows, **dict(zip(matrix.columns, values.T, strict=True))})
