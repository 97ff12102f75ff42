"""From a method and a labelled table to a model. The one place where schemas meet methods."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from separatrix.blocks.block import Floats
from separatrix.blocks.rows import NotFiniteError, Rows
from separatrix.blocks.threads import threads
from separatrix.findings import DataError, Finding, counted
from separatrix.model.model import Model
from separatrix.model.score import Score
from separatrix.sources.parted import Parted
from separatrix.splits.folds import Fold
from separatrix.splits.plans import ENOUGH_HELD_OUT, tuning_folds
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled
from separatrix.tables.learn import learn, presume_complete, schema_from
from separatrix.tables.schema import Schema
from separatrix.tables.survey import refuse_minute
from separatrix.tables.terms import Terms

# Pairs of training and held-out rows, made only if a method asks for them to tune itself.
Holdouts = Callable[[], Sequence[tuple[Rows, Rows]]]


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    """What a method gives back."""

    score: Score
    mean: Floats  # of each term over the training rows, shape (p,)
    settings: Mapping[str, Any]
    findings: Sequence[Finding]


FitT = TypeVar("FitT", bound=Fit, covariant=True)
AnyFit = TypeVar("AnyFit", bound=Fit)


class Method(Protocol[FitT]):
    """A frozen specification that turns rows into a score."""

    @property
    def name(self) -> str: ...

    @property
    def probabilistic(self) -> bool: ...

    def fit(self, rows: Rows, holdouts: Holdouts) -> FitT: ...


@dataclass(frozen=True, slots=True, eq=False)
class Fitted(Generic[FitT]):
    model: Model
    fit: FitT
    findings: tuple[Finding, ...]  # about the columns and the fit; `data.findings` has those about the rows


def fit_model(
    method: Method[FitT],
    data: Labelled | Parted,
    terms: Terms,
    seed: int = 0,
    in_place: bool = False,
    tuning_rows: int = ENOUGH_HELD_OUT,
) -> Fitted[FitT]:
    """Learn the schema and fit the method. Every class of `data` must have rows.

    A numeric table is first taken to be complete: a missing cell shows in the method's sums, and only
    then is the table searched. `in_place` says that the method can work on a device, if the table is on one.
    """
    if isinstance(data, Parted):
        return fit_parted(method, data, partial(data.holdouts, seed))
    holdouts = partial(holdouts_of, data, terms, seed, tuning_rows)
    with threads:
        if (schema := presume_complete(data.table, terms)) is not None:
            try:
                fit = method.fit(Encoder(schema, data.table, in_place).rows(data), holdouts)
                return as_fitted(method, data, schema.with_means(fit.mean), fit, ())
            except NotFiniteError:
                pass
        schema, findings = learn(data.table, data.weights, terms)
        encoder = Encoder(schema, data.table)
        fit = encoder.run(lambda: method.fit(encoder.rows(data), holdouts))
    return as_fitted(method, data, schema, fit, findings)


def fit_parted(method: Method[FitT], data: Parted, holdouts: Holdouts) -> Fitted[FitT]:
    """Partitions were surveyed when they were counted, under the terms that they keep."""
    with threads:
        schema, findings = schema_from(data.summary, data.terms)
        try:
            fit = method.fit(data.rows(schema), holdouts)
        except NotFiniteError:
            raise DataError("The sums over the rows overflow, or a cell changed. Check the columns' units.") from None
        data.refuse_minute(schema.terms, fit.mean)
    return as_fitted(method, data.head, schema, fit, findings)


def as_fitted(
    method: Method[Fit], data: Labelled, schema: Schema, fit: AnyFit, findings: Sequence[Finding]
) -> Fitted[AnyFit]:
    refuse_minute(data.table, schema.terms, fit.mean)
    model = Model(
        method.name,
        data.target,
        data.labels,
        schema,
        fit.score,
        fit.mean,
        float(data.class_weights.sum()),
        fit.settings,
        method.probabilistic,
        has_offset=data.offset is not None,
    )
    return Fitted(model, fit, (*findings, *fit.findings))


def fit_fold(
    method: Method[Fit],
    data: Labelled | Parted,
    fold: Fold,
    terms: Terms,
    seed: int,
    tuning_rows: int = ENOUGH_HELD_OUT,
) -> Model:
    """Fit a fold's training rows. The model has all of `data`'s classes, and never predicts one that it lacked.

    No one reads a fold's findings, so a method whose findings take work may offer itself `without_findings`.
    """
    train = data.take(fold.train, fold.train_weights)
    present = train.class_weights > 0
    if present.sum() < 2:
        raise DataError(
            f"One fold's training rows have {counted(present.sum(), 'class', 'classes')}, so the model cannot "
            "be validated. Each class needs at least two rows, in different groups."
        )
    quiet = getattr(method, "without_findings", method)
    model = fit_model(quiet, train.compact(), terms, seed, tuning_rows=tuning_rows).model
    return model if present.all() else replace(model, classes=data.labels, score=model.score.among(present))


def holdouts_of(data: Labelled, terms: Terms, seed: int, enough: int = ENOUGH_HELD_OUT) -> list[tuple[Rows, Rows]]:
    """Each training part learns its own schema. Parts that lack a class are left out."""
    pairs: list[tuple[Rows, Rows]] = []
    for fold in tuning_folds(data, seed, enough):
        train, test = data.take(fold.train, fold.train_weights), data.take(fold.test, fold.test_weights)
        if train.class_weights.all() and len(test):
            schema, _ = learn(train.table, train.weights, terms)
            held_out = Encoder(schema, test.table)
            held_out.look()
            pairs.append((Encoder(schema, train.table).rows(train), held_out.rows(test)))
    return pairs
