"""Logistic regression by gradient descent, as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

from separatrix.blocks.rows import Rows
from separatrix.estimators.base import LinearScore, Probabilistic
from separatrix.findings import DataError, Finding
from separatrix.fitting import fit_model
from separatrix.logistic.descent import Descent, DescentFit, History, StepSize
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled
from separatrix.tables.learn import learn
from separatrix.tables.terms import Terms


class LogisticGD(Probabilistic, LinearScore):
    """Logistic regression by plain gradient descent from zero, for watching a model learn.

    It stops after `n_steps`, wherever that is. For the optimum itself, use `LogisticRegression`.

    step_size: what multiplies the gradient of the mean log loss. "auto" is 1 / the Lipschitz bound.
    n_steps: how many steps to take.
    every: how many steps pass between two records of `history_`.
    standardize: whether to descend on terms of mean 0 and deviation 1 in the training rows. `coef_` is in
        the input's units either way.
    terms: a `Terms`, to say how columns enter.
    """

    _fit: DescentFit

    def __init__(
        self,
        step_size: StepSize = "auto",
        n_steps: int = 1000,
        every: int = 1,
        standardize: bool = True,
        terms: Terms | None = None,
    ) -> None:
        self.step_size, self.n_steps, self.every = step_size, n_steps, every
        self.standardize, self.terms = standardize, terms

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Any = None) -> Self:
        """Descend. `validation` is (X, y) or (X, y, weights): rows whose loss is recorded, and that steer nothing."""
        data = self._labelled(X, y, sample_weight)
        method = self._method(data)
        held_out, findings = (None, []) if validation is None else self._held_out(validation, data)
        fitted = fit_model(replace(method, validation=held_out), data, self._terms())
        return self._keep(replace(fitted, findings=(*fitted.findings, *findings)), data)

    @property
    def history_(self) -> History:
        """`step`, `train`, `validation`, `coef` and `intercept`, each with one entry for each recorded step."""
        self._model()
        return self._fit.history

    @property
    def step_size_(self) -> float:
        """The step size that was used."""
        return float(self._model().settings["step_size"])

    @property
    def safe_step_size_(self) -> float:
        """2 / the Lipschitz bound. No step up to this size can raise the training loss."""
        self._model()
        return self._fit.safe_step_size

    def _method(self, data: Labelled) -> Descent:
        return Descent(self.step_size, self.n_steps, self.every, self.standardize)

    def _held_out(self, validation: Any, data: Labelled) -> tuple[Rows, list[Finding]]:
        """The validation rows, encoded as training encodes its own."""
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise DataError("validation must be a pair of a table and its labels: validation=(X, y).")
        X, y, weights = (*validation, None)[:3]
        schema, _ = learn(data.table, data.weights, self._terms())
        try:
            rows = self._labelled(X, y, weights, labels=data.labels)
            encoder = Encoder(schema, rows.table)
            encoder.run(encoder.look)
        except DataError as error:
            raise DataError(f"In the validation rows: {error}", error.findings) from None
        findings = [f.reworded(f"In the validation rows: {f}") for f in (*rows.findings, *encoder.findings)]
        return encoder.rows(rows), findings
