"""LDA, QDA, naive Bayes and least squares, as scikit-learn classifiers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from separatrix.blocks.block import Floats
from separatrix.estimators.base import LinearScore, Probabilistic
from separatrix.findings import DataError
from separatrix.gaussian.batches import Batches, add_batch, fit_batches
from separatrix.gaussian.lda import Linear, LinearFit
from separatrix.gaussian.least_squares import Indicators
from separatrix.gaussian.naive_bayes import Naive
from separatrix.gaussian.qda import Quadratic
from separatrix.gaussian.spec import Divisor, Gaussian, GaussianFit, Share, checked_priors
from separatrix.model.score import Score
from separatrix.tables.columns import as_levels, label_text, level_text
from separatrix.tables.frames import as_column
from separatrix.tables.labelled import Labelled, sorted_labels
from separatrix.tables.terms import Terms

Priors = Mapping[Any, float] | Sequence[float] | Floats | None


class _Gaussian(Probabilistic):
    priors: Priors
    _fit: GaussianFit
    _batches: Batches | None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to a table, forgetting any earlier batches. A weight counts copies of its row."""
        fitted, data = self._fitted(X, y, sample_weight)
        self._batches = None
        return self._keep(fitted, data)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The first batch fixes the terms, and `classes` if it lacks some of them."""
        started = hasattr(self, "model_")
        labels = None if classes is None else sorted_labels(as_levels(as_column(classes, "classes")).values, "classes")
        if started and labels is not None and labels.tolist() != self.classes_.tolist():
            raise DataError(f"classes is {labels.tolist()}, but was {self.classes_.tolist()} in the first batch.")
        data = self._labelled(X, y, sample_weight, labels=self.classes_ if started else labels)
        so_far = (self._batches or Batches(self.model_.schema, self._fit.mergeable())) if started else None
        method = self._method(data)
        batches = add_batch(method, so_far, data, self._terms())
        fitted = fit_batches(method, batches, data)
        self._batches = batches  # before the findings are raised, as a filter may turn them into errors
        return self._keep(fitted, data, self.findings_ if started else ())

    @property
    def priors_(self) -> Floats:
        return self._by_class(self._gaussian().priors, 0.0)

    @property
    def means_(self) -> Floats:
        """Each class's mean of each term, of shape (K, p)."""
        return self._by_class(self._gaussian().moments.mean)

    @property
    def covariance_(self) -> Floats:
        """The covariance in use, after any pooling and shrinkage: (p, p) for LDA, and otherwise (K, p, p)."""
        covariance = self._gaussian().covariance()
        return covariance if covariance.ndim == 2 else self._by_class(covariance)

    def _method(self, data: Labelled) -> Gaussian:
        raise NotImplementedError

    def _gaussian(self) -> GaussianFit:
        self._model()
        return self._fit

    def _by_class(self, values: Floats, unseen: float = np.nan) -> Floats:
        """Between batches, some classes may have no rows yet."""
        full = np.full((len(self.classes_), *values.shape[1:]), unseen)
        full[slice(None) if self._batches is None else self._batches.moments.weight > 0] = values
        return full

    def _priors(self, data: Labelled) -> Mapping[str, float] | None:
        if self.priors is None:
            return None
        labels = data.label_texts()
        try:
            if hasattr(self.priors, "items"):
                spelled = {level_text(label): label_text(label) for label in data.labels}
                given = {spelled.get(level_text(k), label_text(k)): float(p) for k, p in self.priors.items()}
            else:
                given = dict(zip(labels, map(float, np.asarray(self.priors).tolist()), strict=True))
        except (TypeError, ValueError):
            raise DataError(
                f"priors is {self.priors!r}. Give one number for each of the {len(labels)} classes."
            ) from None
        return checked_priors(given, labels)


class LDA(TransformerMixin, _Gaussian, LinearScore):  # type: ignore[misc]
    """Linear discriminant analysis: Gaussian classes that share one covariance.

    priors: a mapping from label to prior, or a sequence in `classes_` order. Default: the classes' shares.
    shrinkage: how far to move the covariance towards its diagonal, from 0 to 1, or "auto".
    divisor: "ml" divides the pooled scatter by n, as scikit-learn does; "unbiased" by n - K, as R does.
    terms: a `Terms`, to say how columns enter.
    """

    _fit: LinearFit

    def __init__(
        self,
        priors: Priors = None,
        shrinkage: Share = 0.0,
        divisor: Divisor = "ml",
        terms: Terms | None = None,
    ) -> None:
        self.priors, self.shrinkage, self.divisor, self.terms = priors, shrinkage, divisor, terms

    def transform(self, X: Any) -> Floats:
        """Each row's place on the discriminant axes, of shape (n, min(K - 1, p)).

        The axes have unit variance within classes, and their origin is the prior-weighted mean.
        """
        model = self._model()
        axes, origin, _ = self._fit.axes()
        return self._applied(replace(model, score=Score(-(axes @ origin), axes)).scores, X, None, (len(axes),))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        return np.array([f"LD{axis + 1}" for axis in range(self.scalings_.shape[1])], dtype=object)

    @property
    def scalings_(self) -> Floats:
        """The discriminant axes as columns, of shape (p, min(K - 1, p))."""
        self._model()
        return self._fit.axes()[0].T

    @property
    def explained_variance_ratio_(self) -> Floats:
        """Each axis's share of the variance between classes."""
        self._model()
        variances = self._fit.axes()[2]
        return variances / (variances.sum() or 1.0)

    @property
    def shrinkage_(self) -> float:
        """The shrinkage that was used."""
        return float(self._model().settings["shrinkage"])

    def _method(self, data: Labelled) -> Linear:
        return Linear(priors=self._priors(data), divisor=self.divisor, shrinkage=self.shrinkage)


class QDA(_Gaussian):
    """Quadratic discriminant analysis: Gaussian classes, each with its own covariance.

    priors: a mapping from label to prior, or a sequence in `classes_` order. Default: the classes' shares.
    shrinkage: how far to move each covariance towards the pooled diagonal, from 0 to 1, or "auto".
    pooling: how far to move each covariance towards the pooled one first, from 0 to 1, or "auto".
    divisor: "ml" divides each scatter by n_k, as scikit-learn does; "unbiased" by n_k - 1, as R does.
    terms: a `Terms`, to say how columns enter.
    """

    def __init__(
        self,
        priors: Priors = None,
        shrinkage: Share = 0.0,
        pooling: Share = 0.0,
        divisor: Divisor = "ml",
        terms: Terms | None = None,
    ) -> None:
        self.priors, self.shrinkage, self.pooling = priors, shrinkage, pooling
        self.divisor, self.terms = divisor, terms

    @property
    def shrinkage_(self) -> Floats:
        """The shrinkage that was used for each class."""
        return self._by_class(np.array(self._model().settings["shrinkage"]))

    @property
    def pooling_(self) -> float:
        """The pooling that was used."""
        return float(self._model().settings["pooling"])

    def _method(self, data: Labelled) -> Quadratic:
        return Quadratic(
            priors=self._priors(data), divisor=self.divisor, shrinkage=self.shrinkage, pooling=self.pooling
        )


class NaiveBayes(_Gaussian):
    """Naive Bayes: Gaussian for numbers, and counts with add-one smoothing for categories.

    priors: a mapping from label to prior, or a sequence in `classes_` order. Default: the classes' shares.
    divisor: "ml" divides each sum of squares by n_k, as scikit-learn does; "unbiased" by n_k - 1, as R does.
    terms: a `Terms`, to say how columns enter.
    """

    def __init__(self, priors: Priors = None, divisor: Divisor = "ml", terms: Terms | None = None) -> None:
        self.priors, self.divisor, self.terms = priors, divisor, terms

    def _method(self, data: Labelled) -> Naive:
        return Naive(priors=self._priors(data), divisor=self.divisor)


class LeastSquares(LinearScore):
    """The least-squares classifier: each class's 0/1 indicator is regressed on the terms.

    It gives scores, never probabilities. For two classes, `decision_function` is the second class's fit
    less the cut at 0.5, so `intercept_` is 0.5 below the regression's own, in `indicator_intercept_`.
    """

    def __init__(self, terms: Terms | None = None) -> None:
        self.terms = terms

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to a table. A weight counts copies of its row."""
        return self._keep(*self._fitted(X, y, sample_weight))

    def scores(self, X: Any) -> Floats:
        """Each class's fitted indicator, of shape (n, K). They add up to 1, but may lie outside 0 to 1."""
        return self._for_each_class(self._model().scores, X)

    def decision_function(self, X: Any) -> Floats:
        scores = self.scores(X)
        return scores[:, 1] - 0.5 if scores.shape[1] == 2 else scores

    @property
    def indicator_coef_(self) -> Floats:
        """The slopes of each class's regression, of shape (K, p)."""
        return self._model().score.coef.copy()

    @property
    def indicator_intercept_(self) -> Floats:
        """The intercept of each class's regression, of shape (K,)."""
        return self._model().score.intercept.copy()

    def _contrast(self, values: Floats) -> Floats:
        return super()._contrast(values) / (2 if len(values) == 2 else 1)

    def _method(self, data: Labelled) -> Indicators:
        return Indicators()
