"""Every public feature as a call on one table, beside the peers that do the same job."""

import math
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.checks import LOSS_TOLERANCE, contrasts, log_loss
from benchmarks.data import Table
from benchmarks.estimators import fitting
from benchmarks.workload import Call
from benchmarks.workloads.gaussian import SCIKIT_FITS
from benchmarks.workloads.logistic import GRADIENT_TOLERANCES, MAX_ITER

PENALTY = 0.01
MOST_CELLS_IN_A_FILE = 20_000_000
_SCIKIT = "sklearn.linear_model:LogisticRegression"


@dataclass(frozen=True)
class Case:
    """A table, and what the features need of it, each made when first asked for."""

    table: Table
    folder: Path

    @cached_property
    def data(self) -> tuple[Any, Any]:
        return self.table.features(), self.table.labels()

    @cached_property
    def weighted(self) -> dict[str, Any]:
        return {"sample_weight": self.table.weights}

    @cached_property
    def frame(self) -> Any:
        import polars as pl

        frame = pl.from_numpy(self.table.X, schema=self.table.names, orient="row")
        return frame.with_columns(y=self.table.labels())

    @cached_property
    def file(self) -> Path:
        self.frame.write_csv(self.folder / "data.csv", float_precision=6)
        return self.folder / "data.csv"

    def fitted(self, name: str) -> Any:
        import separatrix as sx

        return getattr(sx, name)().fit(*self.data, **self.weighted)

    @cached_property
    def logistic(self) -> Any:
        return self.fitted("LogisticRegression")

    @cached_property
    def proba(self) -> Any:
        proba = self.fitted("NaiveBayes").predict_proba(self.data[0]).clip(1e-12)
        proba /= proba.sum(axis=1, keepdims=True)
        return proba[:, 1].copy() if proba.shape[1] == 2 else proba

    @cached_property
    def saved(self) -> Path:
        import separatrix as sx

        sx.LDA().fit(self.frame.drop("y"), self.frame["y"]).model_.save(self.folder / "model.json")
        return self.folder / "model.json"


@dataclass(frozen=True, slots=True)
class Feature:
    """`ours` and each peer prepare, untimed, the call to be timed."""

    name: str
    ours: Callable[[], Call]
    peers: Sequence[Callable[[], Call]] = ()


def features(case: Case) -> Iterator[Feature]:
    yield from _fits(case)
    yield from _predictions(case)
    yield from _statistics(case)
    yield from _metrics(case)
    yield from _figures(case)
    yield from _whole_jobs(case)


def _lasso_peers(table: Table) -> list[Callable[[], Call]]:
    """At their default tolerance, as liblinear's intercept is penalised and so never reaches the optimum."""
    options = {"C": 1 / (PENALTY * table.row_weights().sum()), "l1_ratio": 1.0}
    return [partial(fitting, _SCIKIT, table, solver=solver, **options) for solver in ("saga", "liblinear")]


def _ridge_peers(table: Table, penalty: float) -> list[Callable[[], Call]]:
    """Each at the loosest tolerance that comes as near to our objective as the numbered rows ask."""

    def objective(call: Call) -> float:
        fitted = call()
        return (
            log_loss(table, contrasts(fitted.intercept_, fitted.coef_)) + penalty * float((fitted.coef_**2).sum()) / 2
        )

    def accurate(solver: str) -> Call:
        least = objective(fitting("separatrix:LogisticRegression", table, penalty=penalty, standardize=False))
        C = 1 / (penalty * table.row_weights().sum()) if penalty else math.inf
        for tol in GRADIENT_TOLERANCES:
            call = fitting(_SCIKIT, table, solver=solver, C=C, tol=tol, max_iter=MAX_ITER)
            if objective(call) <= least + LOSS_TOLERANCE:
                return call
        raise ValueError(f"{solver} does not reach the optimum")

    return [partial(accurate, solver) for solver in ("lbfgs", "newton-cholesky")]


def _fits(case: Case) -> Iterator[Feature]:
    table = case.table
    rows, columns = table.X.shape

    def ours(name: str, **options: Any) -> Callable[[], Call]:
        return partial(fitting, f"separatrix:{name}", table, **options)

    for name, peers in SCIKIT_FITS.items():
        yield Feature(f"{name}.fit", ours(name), [partial(peer, table) for peer in peers.values()])
    least_squares = partial(fitting, "sklearn.linear_model:RidgeClassifier", table, alpha=1e-9)
    yield Feature("LeastSquares.fit", ours("LeastSquares"), [least_squares])
    logistic = partial(ours, "LogisticRegression")
    plain = _ridge_peers(table, 0.0) if rows >= 10 * columns * table.recipe.classes else []
    yield Feature("logistic fit, with its separation check", logistic(), plain)
    yield Feature("ridge fit", logistic(penalty=PENALTY, standardize=False), _ridge_peers(table, PENALTY))
    lasso = logistic(penalty=PENALTY, l1_ratio=1.0, standardize=False)
    yield Feature("lasso fit", lasso, _lasso_peers(table))
    tuned = partial(fitting, "sklearn.linear_model:LogisticRegressionCV", table, scoring="neg_log_loss")
    yield Feature("tuned ridge fit", logistic(penalty="auto"), [tuned])
    if columns * table.recipe.classes <= 200:
        yield Feature("Firth fit", logistic(firth=True))
    yield Feature("100 descent steps", ours("LogisticGD", n_steps=100))


def _predictions(case: Case) -> Iterator[Feature]:
    import separatrix as sx

    X = case.data[0]

    def predicting(fit: Callable[[], Any], method: str) -> Call:
        return partial(getattr(fit(), method), X)

    for name, peers in SCIKIT_FITS.items():
        peer = next(iter(peers.values()))(case.table)
        for method in ("predict", "predict_proba"):
            ours = partial(predicting, partial(case.fitted, name), method)
            yield Feature(f"{name}.{method}", ours, [partial(predicting, peer, method)])
    yield Feature("load and predict", lambda: partial(lambda path: sx.load(path).predict(X), case.saved))
    yield Feature("reasons", lambda: partial(case.fitted("LDA").model_.reasons, X))
    yield Feature("to_sql", lambda: partial(sx.to_sql, case.fitted("LDA"), "postgres"))
    yield Feature("to_onnx", lambda: partial(sx.to_onnx, case.fitted("LDA")))


def _statistics(case: Case) -> Iterator[Feature]:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import cross_val_predict, train_test_split

    import separatrix as sx

    X, y = case.data

    def summary(fitted: Any) -> Call:
        return lambda: str(sx.summarize(fitted, X, y, **case.weighted))

    yield Feature("logistic summary", lambda: summary(case.logistic))
    yield Feature("LDA summary", lambda: summary(case.fitted("LDA")))
    peer = partial(cross_val_predict, LinearDiscriminantAnalysis(solver="lsqr"), X, y, cv=5, method="predict_proba")
    yield Feature("validate LDA", lambda: partial(sx.validate, sx.LDA(), X, y, cv=5, repeats=1), [lambda: peer])
    yield Feature("learning curve", lambda: partial(sx.learning_curve, sx.LDA(), X, y))
    yield Feature("penalty_path", lambda: partial(sx.penalty_path, X, y, **case.weighted))
    peer = partial(train_test_split, case.frame, test_size=0.4, stratify=y)
    yield Feature("split", lambda: partial(sx.split, case.frame, stratify="y"), [lambda: peer])


def _metrics(case: Case) -> Iterator[Feature]:
    from sklearn import metrics

    import separatrix as sx

    y, two = case.data[1], case.table.recipe.classes == 2

    def scoring(function: Callable[..., Any], **options: Any) -> Callable[[], Call]:
        return lambda: partial(function, y, case.proba, **case.weighted, **options)

    def deciding(function: Callable[..., Any]) -> Callable[[], Call]:
        labels, proba = np.unique(y), case.proba
        return lambda: lambda: function(y, labels[(proba > 0.5) * 1 if two else proba.argmax(axis=1)], **case.weighted)

    event = {"pos_label": np.unique(y)[-1]}
    peers = {
        "log_loss": [scoring(metrics.log_loss)],
        "brier": [scoring(metrics.brier_score_loss, **(event if two else {}))],
        "auc": [scoring(metrics.roc_auc_score, multi_class="ovr")],
        "error": [deciding(metrics.accuracy_score)],
        "confusion": [deciding(metrics.confusion_matrix)],
    }
    if two:
        peers["average_precision"] = [scoring(metrics.average_precision_score, **event)]
        peers["roc"] = [scoring(metrics.roc_curve, **event)]
        peers |= {"calibration": [], "gains": [], "decision_curve": []}
    for name, theirs in peers.items():
        yield Feature(f"metrics.{name}", scoring(getattr(sx.metrics, name)), theirs)


def _figures(case: Case) -> Iterator[Feature]:
    import separatrix as sx

    def drawing(name: str, *arguments: Callable[[], Any], **options: Any) -> Feature:
        def prepare() -> Call:
            plot = partial(getattr(sx.plot, name), *(argument() for argument in arguments), **options)
            return lambda: plot().figure.canvas.draw()

        return Feature(f"plot.{name}", prepare)

    rows = (lambda: case.data[0], lambda: case.data[1])
    yield drawing("scatter", *rows, features=[0, 1])
    yield drawing("regions", partial(case.fitted, "QDA"), *rows, features=[0, 1])
    yield drawing("discriminants", partial(case.fitted, "LDA"), *rows)
    if case.table.recipe.classes == 2:
        yield drawing("roc", rows[1], lambda: case.proba)
        yield drawing("forest", lambda: case.logistic, *rows)


def _whole_jobs(case: Case) -> Iterator[Feature]:
    import separatrix as sx

    yield Feature("sx.fit with its report", lambda: lambda: sx.fit(case.frame, "y").report)
    yield Feature("sx.evaluate", lambda: partial(sx.evaluate, sx.load(case.saved), case.frame))
    if case.table.X.size > MOST_CELLS_IN_A_FILE:
        return

    def process(*words: object) -> Call:
        return partial(subprocess.run, list(map(str, words)), capture_output=True, check=True)

    program, out = Path(sysconfig.get_path("scripts")) / "separatrix", case.folder / "out"
    script = (
        "import sys, pandas, sklearn.discriminant_analysis as da; X = pandas.read_csv(sys.argv[1], engine='pyarrow');"
        "y = X.pop('y'); da.LinearDiscriminantAnalysis(solver='lsqr').fit(X, y)"
    )
    plain = ("--target", "y", "--model", "lda", "--no-validate", "--out", out)
    yield Feature(
        "command: fit one model",
        lambda: process(program, "fit", case.file, *plain),
        [lambda: process(sys.executable, "-c", script, case.file)],
    )
    predictions = ("--out", case.folder / "predictions.csv")
    yield Feature("command: predict", lambda: process(program, "predict", case.saved, case.file, *predictions))
