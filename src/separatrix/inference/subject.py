"""A model together with its training rows, and the checks that they belong together."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit

from separatrix.blocks.block import Block, Floats, Mask
from separatrix.blocks.rows import Layout, Rows
from separatrix.findings import DataError, Finding, quoted
from separatrix.fitting import Fit
from separatrix.model.model import Model
from separatrix.model.score import Score
from separatrix.tables.encode import Encoder
from separatrix.tables.frames import as_column, as_table
from separatrix.tables.labelled import Labelled, fractional, labelled
from separatrix.tables.schema import MISSING, Category, Schema
from separatrix.tables.table import Table

INTERCEPT = "(intercept)"
_SAME_MEAN = 1e-8  # of a term's size


@dataclass(frozen=True, slots=True, eq=False)
class Subject:
    model: Model
    data: Labelled  # with the model's columns, under the model's names
    rows: Rows

    @property
    def layout(self) -> Layout:
        return self.rows.layout

    @property
    def weight(self) -> float:
        return float(self.data.class_weights.sum())

    @property
    def unit(self) -> float:
        """The mean weight, of which the solvers' tolerances are multiples."""
        return self.weight / self.rows.count

    @property
    def counts_rows(self) -> bool:
        """Whether the weights are whole numbers. Others cannot be counts, and are read as sampling weights."""
        return not fractional(self.data.weights)

    @property
    def sign(self) -> float:
        """-1 where the event is the first of two classes, and so the second is the baseline."""
        return -1.0 if self.model.positive == 0 and len(self.model.classes) == 2 else 1.0

    @property
    def events(self) -> range:
        """The classes that get coefficients: all but the baseline."""
        return range(1) if self.sign < 0 else range(1, len(self.model.classes))

    @property
    def baseline(self) -> str:
        return self.layout.labels[self.sign < 0]

    def tag(self, k: int) -> str | None:
        """A class's label for a table, which needs none with two classes."""
        return self.layout.labels[k] if len(self.layout.labels) > 2 else None

    @property
    def held_rows(self) -> int:
        return len(self.data)

    @property
    def held(self) -> "Subject":
        """The `held_rows` whose cells are in memory, for quantiles and for effects."""
        return self

    def rows_of(self, table: Table) -> Rows:
        """The same labels and weights over other cells."""
        return Encoder(self.model.schema, table).rows(self.data)

    def filled(self) -> tuple[int, "Subject | None"]:
        """How many cells were filled in, and then the complete rows, unless they lack a class."""
        incomplete, cells = filled_cells(self.model.schema, self.data.table)
        if not cells:
            return 0, None
        whole = np.flatnonzero(~incomplete)
        data = self.data.take(whole, None if self.data.weights is None else self.data.weights[whole])
        if not data.class_weights.all():
            return cells, None
        return cells, Subject(self.model, data, Encoder(self.model.schema, data.table).rows(data))


def filled_cells(schema: Schema, table: Table) -> tuple[Mask, int]:
    """The rows in which the schema fills a cell, and the number of such cells."""
    incomplete, cells = np.zeros(table.count, dtype=bool), 0
    for column in schema.columns:
        if MISSING in column.levels if isinstance(column, Category) else column.indicator:
            missing = table.column(column.name).missing()
            incomplete |= missing
            cells += int(missing.sum())
    return incomplete, cells


def training_rows(
    model: Model, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
) -> Labelled:
    """A user's table and labels, with the columns and the rows that the model's fit took from them."""
    if X is None or y is None:
        raise DataError("Errors and tests need X and y, the rows that the model was fitted on. Give both.")
    optional = {"sample_weight": sample_weight, "groups": groups, "offset": offset}
    weights, clusters, offsets = (None if cells is None else as_column(cells, name) for name, cells in optional.items())
    return labelled(
        Encoder(model.schema, as_table(X)).table,
        as_column(y, "y"),
        name=model.target,
        weights=weights,
        groups=clusters,
        offset=offsets,
        missing=model.schema.missing,
        labels=model.classes,
    )


def subject_of(model: Model, fit: Fit | None, data: Labelled) -> Subject:
    encoder = Encoder(model.schema, data.table)
    return checked(Subject(model, replace(data, table=encoder.table), encoder.rows(data)), fit, encoder.findings)


def checked(subject: Subject, fit: Fit | None, unseen: Sequence[Finding] = ()) -> Subject:
    """Refuse the rows for what shows without a pass over them. `require_same_sums` must follow.

    The fit's own score stands in for the model's, whose intercepts may have been moved since.
    """
    model, data = subject.model, subject.data
    if model.has_offset != (data.offset is not None):
        raise other_rows(f"the model was fitted {'with' if model.has_offset else 'without'} an offset")
    if data.label_texts() != model.class_names or not data.class_weights.all():
        raise other_rows(f"the model's classes are {quoted(model.class_names, 12)}")
    if unseen:
        raise other_rows(f"{quoted(unseen[0].columns)} has a level that training did not see")
    score = _before_prevalence(model, data) if fit is None else fit.score
    return replace(subject, model=replace(model, score=score))


def require_same_sums(subject: Subject, means_and_sizes: Floats | None = None) -> None:
    """Refuse the rows unless their weight and each term's mean are those of training.

    This takes a pass, unless another has found the terms' means and typical sizes, of shape (2, p).
    """
    model, rows = subject.model, subject.rows
    if means_and_sizes is None:
        means_and_sizes = rows.fold(_sums_and_sizes, operator.iadd) / subject.weight
    means, sizes = means_and_sizes
    if not (same := np.abs(means - model.average) <= _SAME_MEAN * (np.abs(model.average) + sizes)).all():
        raise other_rows(f"the mean of {quoted(rows.layout.names(np.flatnonzero(~same)), 3)} is not what it was")
    if not abs(subject.weight - model.weight) <= 1e-9 * model.weight:
        raise other_rows(f"the rows count as {subject.weight:g}, and the training rows as {model.weight:g}")


def _before_prevalence(model: Model, data: Labelled) -> Score:
    """The score as it was fitted, if the event's log-odds were then moved from its share of the rows."""
    if (prevalence := model.settings.get("prevalence")) is None or model.positive is None:
        return model.score
    shift = logit(prevalence) - logit(data.class_weights[model.positive] / data.class_weights.sum())
    return replace(model.score, intercept=model.score.intercept - shift * (np.arange(2) == model.positive))


def _sums_and_sizes(block: Block) -> Floats:
    weights = block.weighted(np.ones((1, len(block))))
    sizes = np.nan_to_num(np.abs(block.take(slice(0, 16)).extremes()).max(axis=0), posinf=0.0)
    return np.array([block.sums(weights)[0], sizes * weights.sum()])


def other_rows(sign: str) -> DataError:
    return DataError(
        f"These are not the rows that the model was fitted on: {sign}. Errors and tests hold only for those. "
        "Give the same X, y, sample_weight and offset as to fit, or fit again on these."
    )


def require_same(now: Any, then: Any, scale: Any, what: str) -> None:
    """Refuse rows from which something comes out otherwise than it did in training."""
    if np.shape(now) != np.shape(then) or not (np.abs(now - then) <= 1e-6 * scale).all():
        raise other_rows(f"they give other {what}")
