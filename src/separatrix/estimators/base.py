"""What the scikit-learn classes share: unwrapping their input, and predicting through the model."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from separatrix.blocks.block import Floats
from separatrix.findings import DataError, Finding, warn
from separatrix.fitting import Fit, Fitted, Method, fit_model
from separatrix.model.model import Model
from separatrix.tables.frames import as_column, as_table
from separatrix.tables.labelled import Labelled, labelled
from separatrix.tables.terms import DEFAULT_TERMS, Terms


def decision(scores: Floats) -> Floats:
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier around one method.

    After `fit` it has `classes_`, `terms_`, `findings_`, and `model_`, which saves and predicts alone.
    """

    terms: Terms | None
    model_: Model
    classes_: NDArray[Any]
    findings_: tuple[Finding, ...]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table. A weight counts copies of its row."""
        data = self._labelled(X, y, sample_weight)
        return self._keep(fit_model(self._method(data), data, self._terms()), data)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class."""
        return self._model().predict(X)

    def decision_function(self, X: Any) -> Floats:
        """Each class's score, of shape (n, K). For two classes, the second's less the first's, of shape (n,)."""
        return decision(self._model().scores(X))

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
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        shape = np.shape(y[:1]) if isinstance(y, list) else getattr(y, "shape", ())
        if shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
            warnings.warn(DataConversionWarning(message), stacklevel=3)
        name = getattr(y, "name", None)
        return labelled(
            as_table(X),
            as_column(y, "y"),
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
        return self._model().predict_proba(X)

    def predict_log_proba(self, X: Any) -> Floats:
        """Log-probabilities, of shape (n, K). They stay finite where probabilities underflow."""
        return self._model().predict_log_proba(X)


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
