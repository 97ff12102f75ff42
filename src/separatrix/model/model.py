"""A fitted model: a schema, a score and the class labels."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats
from separatrix.blocks.device import as_doubles, beside, namespace, take_rows, to_host, total
from separatrix.blocks.fold import each
from separatrix.blocks.products import first_greatest, write_turned
from separatrix.blocks.rows import NotFiniteError
from separatrix.files import PathLike, write_together
from separatrix.findings import DataError, Finding, warn
from separatrix.model import file
from separatrix.model.profile import Profile
from separatrix.model.reasons import Reasons, explain
from separatrix.model.score import Score, log_softmax, softmax
from separatrix.tables.columns import label_text
from separatrix.tables.device import DeviceTable
from separatrix.tables.encode import Encoder
from separatrix.tables.frames import as_column, as_table
from separatrix.tables.labelled import row_offsets
from separatrix.tables.schema import Schema
from separatrix.tables.sparse import SparseTable
from separatrix.tables.table import Table

Finish = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier that predicts from a table's columns by name, and saves itself as JSON."""

    method: str
    target: str
    classes: NDArray[Any]  # in the order of the columns of `predict_proba`
    schema: Schema
    score: Score
    average: Floats  # of each term over the training rows, shape (p,)
    weight: float  # the sum of those rows' weights
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that the fit used, after any tuning
    probabilistic: bool = True  # false for least squares, whose scores are not log-probabilities
    positive: int | None = None  # the event's place among two classes, where one was named or chosen
    identifiers: tuple[str, ...] = ()  # columns set aside as identifiers, which `separatrix predict` keeps
    threshold: float | None = None  # the event is predicted from this probability up; None: the likelier class
    has_offset: bool = False  # whether it was fitted with an offset, which each prediction then needs
    profile: Profile | None = None  # of the training rows, against which `evaluate` measures drift

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that a table needs for prediction."""
        return self.schema.names

    @property
    def terms(self) -> tuple[str, ...]:
        return self.schema.terms

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(map(label_text, self.classes))

    @property
    def class_headings(self) -> list[str]:
        """The name of each class's column in a table of predictions."""
        return [f"{'p' if self.probabilistic else 'score'}_{name}" for name in self.class_names]

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """Each row's class, of shape (n,). No device can hold labels that are text, so those come as NumPy's."""
        places = self._warning(X, offset, self.decide, 1)[:, 0]
        places = places if self.classes.dtype.kind in "biuf" else to_host(places)
        xp = namespace(places)
        return take_rows(beside(self.classes, places), xp.astype(places, xp.int64))

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Each class's probability, of shape (n, K)."""
        self._require_probabilities()
        return self._warning(X, offset, softmax)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """Log-probabilities, of shape (n, K). They stay finite where probabilities underflow."""
        self._require_probabilities()
        return self._warning(X, offset, log_softmax)

    def scores(self, X: Any, offset: Any = None) -> Floats:
        """Each class's score, of shape (n, K). The highest wins."""
        return self._warning(X, offset, None)

    def reasons(self, X: Any, count: int = 3) -> Reasons:
        """The columns that moved each row most towards the event, or its predicted class among more than two."""
        reasons, findings = explain(self, as_table(X), count)
        warn(findings)
        return reasons

    def decide(self, scores: Floats) -> Floats:
        """The place of each row's predicted class, of shape (1, n), from scores of shape (K, n)."""
        xp = namespace(scores)
        if self.threshold is not None and self.positive is not None:
            event = softmax(xp.asarray(scores, copy=True))[self.positive, :] >= self.threshold
            return as_doubles((event if self.positive else ~event)[None, :])
        best = (scores[1, :] > scores[0, :]) if scores.shape[0] == 2 else first_greatest(scores)
        return as_doubles(best[None, :])

    def apply(
        self,
        table: Table,
        finish: Finish | None = None,
        width: int | None = None,
        offset: Floats | None = None,
        in_place: bool = False,
    ) -> tuple[Floats, list[Finding]]:
        """Score the table by blocks. `finish` maps each block's scores, (K, n), to (width, n).

        Where the model gives probabilities, those scores may each lack some amount that is the same within a row.
        With `in_place`, a table on a device is scored there, and the result stays there.
        """
        if self.has_offset != (offset is not None):
            raise DataError(
                "The model was fitted with an offset, so give each row's as offset=, or zeros to do without."
                if self.has_offset
                else "The model was fitted without an offset, so it cannot predict with one."
            )
        encoder, score = Encoder(self.schema, table, in_place), self.score
        home = table.cells if in_place and isinstance(table, DeviceTable) else score.coef
        xp, shape = namespace(home), (table.count, width or len(score.intercept))
        out = xp.empty(shape, dtype=xp.float64, device=home.device)
        scored = score.relative if finish is not None and self.probabilistic else score

        def fill(span: slice) -> None:
            scores = scored(block := encoder.block(span))
            if offset is not None:
                scores[1, :] += block.near(offset[span])
            if not math.isfinite(total(scores)) and not np.isfinite(to_host(scores)).all():
                raise NotFiniteError
            write_turned(out[span, :], beside(scores if finish is None else finish(scores), out))

        work = score.work_width(isinstance(table, SparseTable))
        encoder.run(lambda: each(encoder.pieces(work), fill, on_device=xp is not np))
        return out, encoder.findings

    def comparable_scores(self, table: Table, offset: Floats | None = None) -> tuple[Floats, list[Finding]]:
        """What a model is measured by: its log-probabilities, or for least squares its scores."""
        return self.apply(table, log_softmax if self.probabilistic else None, offset=offset)

    def to_json(self) -> bytes:
        return file.encode(self)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON. An earlier file stays whole if that fails."""
        write_together({Path(path): self.to_json()})

    def __repr__(self) -> str:
        return f"<Model: {self.method} for {self.target!r}, {len(self.classes)} classes, {len(self.terms)} terms>"

    def _warning(self, X: Any, offset: Any, finish: Finish | None, width: int | None = None) -> Floats:
        if hasattr(type(X), "predicted_by"):  # a scan, whose layer is above this one
            each_part = partial(self._warning, finish=finish, width=width)
            shape = (width or len(self.score.intercept),)
            return X.predicted_by(each_part, self.schema, offset, shape, np.float64)  # type: ignore[no-any-return]
        table = as_table(X)
        offsets = None if offset is None else row_offsets(table, as_column(offset, "offset"))
        values, findings = self.apply(table, finish, width, offsets, in_place=True)
        warn(findings)
        return values

    def _require_probabilities(self) -> None:
        if not self.probabilistic:
            raise DataError(
                "A least-squares model gives scores, not probabilities. Use scores(), or fit LDA or "
                "logistic regression."
            )


def model_of(fitted: Any) -> Model:
    """The model of a fitted estimator or of a study, or a model itself."""
    model = getattr(fitted, "model_", getattr(fitted, "model", fitted))
    if not isinstance(model, Model):
        raise DataError(
            f"This {type(fitted).__name__} is not a fitted separatrix model. Give a fitted estimator, a pipeline's "
            "last step, a study, or a model from separatrix.load."
        )
    return model


def load(path: PathLike) -> Model:
    """Read a model from its JSON file, or from the folder that `fit` wrote."""
    if not isinstance(path, str | os.PathLike):
        raise DataError(
            f"load takes a path, and not a {type(path).__name__}. Give that of a model.json, or of its folder."
        )
    source = Path(path)
    try:
        source = source / "model.json" if source.is_dir() else source
        return Model(**file.decode(source.read_bytes()))
    except OSError as error:
        raise DataError(f"Cannot read the model {str(source)!r}: {error.strerror}. Check the path.") from error
    except DataError as error:
        raise DataError(f"Cannot load {str(source)!r}: {error}") from error
