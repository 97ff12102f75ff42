"""What the scikit-learn classes share: unwrapping their input, and predicting through the model."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import accuracy_score

from separatrix.blocks.block import Floats
from separatrix.findings import DataError, Finding, warn
from separatrix.fitting import Fit, Fitted, Method, fit_model
from separatrix.model.model import Model
from separatrix.sources.given import by_partition, is_partitioned, partitions_of
from separatrix.sources.parted import parted
from separatrix.sources.partitions import Partitions
from separatrix.tables.frames import as_column, as_table, as_target
from separatrix.tables.labelled import Labelled, labelled
from separatrix.tables.table import Table
from separatrix.tables.terms import DEFAULT_TERMS, Terms


def decision(scores: Floats) -> Floats:
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


def held_table(X: Any) -> Table:
    if is_partitioned(X):
        raise DataError("This needs rows in memory, and not a scan or a Dask collection. Give it a sample.")
    return as_table(X)


def _decisions(model: Model, X: Any, offset: Any) -> Floats:
    return decision(model.scores(X, offset))


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier around one method.

    After `fit` it has `classes_`, `terms_`, `findings_`, and `model_`, which saves and predicts alone.
    """

    terms: Terms | None
    model_: Model
    classes_: NDArray[Any]
    findings_: tuple[Finding, ...]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class."""
        return self._classes(X)

    def decision_function(self, X: Any) -> Floats:
        """Each class's score, of shape (n, K). For two classes, the second's less the first's, of shape (n,)."""
        return self._decisions(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly. A scan brings its own target and weights.

        A Dask collection's labels are computed for it.
        """
        if y is None:
            from separatrix.estimators.accuracy import scan_accuracy

            if not isinstance(X, Partitions):
                raise DataError("score needs each row's class. Give y, which only a scan can do without.")
            return scan_accuracy(self._model(), partitions_of(X, y, sample_weight))
        y, weights = (np.asarray(cells) if is_partitioned(cells) else cells for cells in (y, sample_weight))
        return float(accuracy_score(y, np.asarray(self.predict(X)), sample_weight=weights))

    @property
    def terms_(self) -> list[str]:
        """The names of the model's terms, in the order of the columns of `coef_` and `means_`."""
        return list(self._model().terms)

    @property
    def n_features_in_(self) -> int:
        return len(self._model().features)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if not self._model().schema.named:
            raise AttributeError("The estimator was fitted on an array, whose columns have no names.")
        return np.array(self.model_.features, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not isinstance(self.terms, Terms) or self.terms.missing != "raise"
        tags.input_tags.sparse = True
        return tags

    def _method(self, data: Labelled) -> Method[Fit]:
        raise NotImplementedError

    def _terms(self) -> Terms:
        if self.terms is not None and not isinstance(self.terms, Terms):
            raise DataError(f"terms is {self.terms!r}. Give a separatrix.Terms, or None.")
        return self.terms or DEFAULT_TERMS

    def _fitted(
        self, X: Any, y: Any, weights: Any, offset: Any = None, takes_offset: bool = False
    ) -> tuple[Fitted[Fit], Labelled]:
        if not is_partitioned(X):
            data = self._labelled(X, y, weights, offset=offset)
            return fit_model(self._method(data), data, self._terms(), in_place=True), data
        parts = parted(partitions_of(X, y, weights, offset), self._terms())
        if parts.head.offset is not None and not takes_offset:
            raise DataError("Only LogisticRegression takes an offset. Leave it out of the scan.")
        return fit_model(self._method(parts.head), parts, parts.terms), parts.head

    def _applied(
        self, compute: Callable[[Any, Any], Any], X: Any, offset: Any, shape: tuple[int, ...], dtype: Any = np.float64
    ) -> NDArray[Any]:
        """compute(X, offset), whose rows have this shape and type. For a Dask collection the result is lazy."""
        if is_partitioned(X):
            compute = partial(by_partition, compute, self.model_.schema, shape=shape, dtype=dtype)
        return compute(X, offset)  # type: ignore[no-any-return]

    def _classes(self, X: Any, offset: Any = None) -> NDArray[Any]:
        model = self._model()
        return self._applied(model.predict, X, offset, (), model.classes.dtype)

    def _decisions(self, X: Any, offset: Any = None) -> Floats:
        count = len(self._model().classes)
        return self._applied(partial(_decisions, self.model_), X, offset, () if count == 2 else (count,))

    def _for_each_class(self, compute: Callable[[Any, Any], Floats], X: Any, offset: Any = None) -> Floats:
        return self._applied(compute, X, offset, self.model_.classes.shape)

    def _labelled(
        self,
        X: Any,
        y: Any,
        weights: Any,
        groups: Any = None,
        labels: NDArray[Any] | None = None,
        offset: Any = None,
        time: Any = None,
    ) -> Labelled:
        table = held_table(X)
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        shape = np.shape(y[:1]) if isinstance(y, list) else getattr(y, "shape", ())
        if shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
            warnings.warn(DataConversionWarning(message), stacklevel=3)
        name = getattr(y, "name", None)
        return labelled(
            table,
            as_target(y, "y"),
            name=name if isinstance(name, str) and name else "y",
            weights=None if weights is None else as_column(weights, "sample_weight"),
            groups=None if groups is None else as_column(groups, "groups"),
            offset=None if offset is None else as_column(offset, "offset"),
            times=None if time is None else as_column(time, "time"),
            missing=self._terms().missing,
            labels=labels,
        )

    def _keep(self, fitted: Fitted[Any], data: Labelled, known: tuple[Finding, ...] = ()) -> Self:
        self._fit, self.model_, self.classes_ = fitted.fit, fitted.model, data.labels
        self.findings_ = (*data.findings, *fitted.findings)
        warn(finding for finding in self.findings_ if finding not in known)
        return self

    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None


class Probabilistic(Classifier):
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, of shape (n, K), in the order of `classes_`."""
        return self._for_each_class(self._model().predict_proba, X)

    def predict_log_proba(self, X: Any) -> Floats:
        """Log-probabilities, of shape (n, K). They stay finite where probabilities underflow."""
        return self._for_each_class(self._model().predict_log_proba, X)


class LinearScore(Classifier):
    """`decision_function` is the terms times `coef_`, plus `intercept_`."""

    @property
    def coef_(self) -> Floats:
        """In the input's units, of shape (K, p), or (1, p) for two classes."""
        return self._contrast(self._model().score.coef)

    @property
    def intercept_(self) -> Floats:
        """Of shape (K,), or (1,) for two classes."""
        return self._contrast(self._model().score.intercept)

    def _contrast(self, values: Floats) -> Floats:
        return values[1:] - values[:1] if len(values) == 2 else values.copy()
