"""Logistic regression as a scikit-learn classifier."""

from typing import Any, Self

from numpy.typing import NDArray

from separatrix.blocks.block import Floats
from separatrix.estimators.base import LinearScore, Probabilistic
from separatrix.logistic.method import Firth, Logistic, Penalty
from separatrix.tables.labelled import Labelled
from separatrix.tables.terms import Terms


class LogisticRegression(Probabilistic, LinearScore):
    """Logistic regression for two or more classes. With no penalty it is R's `glm`.

    penalty: glmnet's lambda: the fit minimises the mean log loss + lambda (alpha |b|_1 +
        (1 - alpha) |b|^2 / 2), with a free intercept. "auto" chooses it by held-out log loss, and "1se"
        takes the largest whose loss is within one standard error of that.
    l1_ratio: glmnet's alpha: 0 for ridge, 1 for the lasso, and between them the elastic net.
    standardize: whether the penalty applies to coefficients of standardised terms. `coef_` is in the
        input's units either way.
    firth: "auto" uses Firth's estimate when the maximum-likelihood estimate does not exist. True
        always uses it, and False raises an error there.
    terms: a `Terms`, to say how columns enter.

    With more than two classes, the rows of `coef_` add up to zero, unless the penalty has an L1 part.
    """

    def __init__(
        self,
        penalty: Penalty = 0.0,
        l1_ratio: float = 0.0,
        standardize: bool = True,
        firth: Firth = "auto",
        terms: Terms | None = None,
    ) -> None:
        self.penalty, self.l1_ratio, self.standardize = penalty, l1_ratio, standardize
        self.firth, self.terms = firth, terms

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit to a table. A weight counts copies of its row. An offset is added to the log-odds of two classes."""
        return self._keep(*self._fitted(X, y, sample_weight, offset, takes_offset=True))

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        return self._classes(X, offset)

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        return self._for_each_class(self._model().predict_proba, X, offset)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        return self._for_each_class(self._model().predict_log_proba, X, offset)

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        return self._decisions(X, offset)

    @property
    def penalty_(self) -> float:
        """The penalty that was used."""
        return float(self._model().settings["penalty"])

    @property
    def firth_(self) -> bool:
        """Whether the coefficients are Firth's estimate."""
        return bool(self._model().settings["firth"])

    def _method(self, data: Labelled) -> Logistic:
        return Logistic(self.penalty, self.l1_ratio, self.standardize, self.firth)
