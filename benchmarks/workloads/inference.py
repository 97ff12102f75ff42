"""Row 16 and its kin: logistic fits with standard errors, and Firth's with profile intervals."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.checks import derivatives, log_loss_check
from benchmarks.data import Floats, Recipe, Table, allowance, repeated, tables
from benchmarks.estimators import either_precision
from benchmarks.workload import Call, Check, Contestant, Workload, ladder
from benchmarks.workloads.logistic import GRADIENT_TOLERANCES, MAX_ITER, STEP_TOLERANCES, class_codes

ERROR_TOLERANCE = 1e-4  # of a standard error, as a share of it
END_TOLERANCE = 1e-4  # of a coefficient and the ends of its interval, in standard errors

Answer = tuple[Floats, Floats]  # coefficients and their errors, each (K - 1, 1 + p)


def _ours(firth: bool | str, intervals: str, table: Table) -> Call:
    import separatrix as sx

    estimator, summarize = sx.LogisticRegression, sx.summarize
    X, y, weights = table.features(), table.labels(), table.weights
    return lambda: summarize(estimator(firth=firth).fit(X, y, weights), X, y, weights, intervals=intervals).coefficients


def _our_errors(table: Table, frame: Any) -> Answer:
    estimates, errors = frame.select("estimate", "std_error").to_numpy().T.reshape(2, table.recipe.classes - 1, -1)
    return estimates, errors


def _glum(solver: str, tol: float, table: Table) -> Call:
    """Its errors read weights as sampling weights, so rows are repeated."""
    from glum import GeneralizedLinearRegressor

    features, labels = table.features(), table.labels()
    options = {"family": "binomial", "alpha": 0, "solver": solver, "gradient_tol": tol, "max_iter": MAX_ITER}

    def call() -> Answer:
        X, y = repeated(features, class_codes(labels), table.weights)
        fitted = GeneralizedLinearRegressor(**options).fit(X, y)
        errors = fitted.std_errors(X, y, dispersion=1.0, robust=False, expected_information=True)
        unadjusted = errors * np.sqrt(1 - len(errors) / len(y))  # it multiplies the covariance by n / (n - k)
        return np.append(fitted.intercept_, fitted.coef_)[None], unadjusted[None]

    return call


def _statsmodels(method: str, tol: float, table: Table) -> Call:
    from statsmodels.discrete.discrete_model import Logit, MNLogit

    model = Logit if table.recipe.classes == 2 else MNLogit
    stop = {"newton": {"tol": tol}, "lbfgs": {"pgtol": tol, "factr": 10}, "bfgs": {"gtol": tol}}[method]
    features, labels = table.features(), table.labels()

    def call() -> Answer:
        X, y = repeated(features, class_codes(labels), table.weights)
        unfitted = model(y, np.column_stack([np.ones(len(y)), X]), check_rank=False, hasconst=True)
        fitted = unfitted.fit(method=method, maxiter=MAX_ITER, disp=False, **stop)
        return np.atleast_2d(np.transpose(fitted.params)), np.atleast_2d(np.transpose(fitted.bse))

    return call


def _as_given(table: Table, answer: Any) -> Any:
    return answer


def _error_peers(table: Table) -> list[Contestant[Table]]:
    peers = []
    for method in ("newton", "lbfgs", "bfgs"):
        tolerances = STEP_TOLERANCES if method == "newton" else GRADIENT_TOLERANCES
        settings = ladder(partial(_statsmodels, method), tolerances)
        peers.append(Contestant(f"statsmodels {method}", settings, _as_given, "statsmodels"))
    for solver in ("irls-ls", "lbfgs") if table.recipe.classes == 2 else ():
        settings = ladder(partial(_glum, solver), (1e-2, *GRADIENT_TOLERANCES))
        peers.append(Contestant(f"glum {solver}", settings, _as_given, "glum"))
    return either_precision(table, peers)


def _errors_check(table: Table) -> Check:
    """The fit must be accurate, and the errors those of the information at its coefficients. In tolerances."""
    loss = log_loss_check(table)

    def error(answer: Answer) -> float:
        theta, errors = answer
        information = derivatives(table, np.asarray(theta, dtype=np.float64))[1] * table.row_weights().sum()
        gap = np.abs(errors.ravel() / np.sqrt(np.linalg.inv(information).diagonal()) - 1).max()
        return float(np.max([loss.error(theta) / loss.tolerance, gap / ERROR_TOLERANCE]))

    return Check(error, 1.0)


def _firthmodels(backend: str, tol: float, table: Table) -> Call:
    """It is spared the penalised likelihood-ratio tests, which our table holds too."""
    from firthmodels import FirthLogisticRegression

    X, y = table.features(), table.labels()

    def call() -> Floats:
        fitted = FirthLogisticRegression(backend=backend, max_iter=MAX_ITER, gtol=tol, xtol=tol)
        ends = fitted.fit(X, y, table.weights).conf_int(method="pl", max_iter=200, tol=tol)
        return np.roll(np.column_stack([np.append(fitted.coef_, fitted.intercept_), ends]), 1, axis=0)

    return call


def _firth_peers(table: Table) -> list[Contestant[Table]]:
    return [
        Contestant(
            f"firthmodels {name}", ladder(partial(_firthmodels, name), STEP_TOLERANCES), _as_given, "firthmodels"
        )
        for name in ("numpy", "numba")
    ]


def _penalised(table: Table) -> Callable[[Floats], tuple[float, Floats, Floats]]:
    """log L + log det(X'WX) / 2, with its gradient and X'WX."""
    X, y, w = np.column_stack([np.ones(len(table.X)), table.X]).astype(np.float64), table.codes, table.row_weights()

    def at(b: Floats) -> tuple[float, Floats, Floats]:
        p = expit(log_odds := X @ b)
        rooted = X * np.sqrt(w * p * (1 - p))[:, None]
        information = rooted.T @ rooted
        leverage = np.einsum("nj,nj->n", rooted @ np.linalg.inv(information), rooted)
        value = w @ (y * log_odds - np.logaddexp(0, log_odds)) + np.linalg.slogdet(information)[1] / 2
        return value, (w * (y - p) + leverage * (0.5 - p)) @ X, information

    return at


def _climb(at: Callable[[Floats], tuple[float, Floats, Floats]], b: Floats, free: Any) -> tuple[Floats, float, Floats]:
    """Damped scoring over the free coefficients. Gives them all, the value and the gradient."""
    value, gradient, information = at(b)
    for _ in range(2_000):
        step = np.zeros(len(b))
        step[free] = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
        if gradient @ step < 1e-11:
            return b, value, gradient
        while not (trial := at(b + step))[0] >= value + 0.25 * gradient @ step - 1e-12:
            step /= 2
        b, (value, gradient, information) = b + step, trial
    raise ArithmeticError("The reference fit did not converge.")


def _ends_check(table: Table) -> Check:
    """The answer has a row for each term: its coefficient and its interval. The right ends come by Newton's method."""
    at, size = _penalised(table), table.X.shape[1] + 1
    best, top, _ = _climb(at, np.zeros(size), np.arange(size))
    covariance, critical = np.linalg.inv(at(best)[2]), ndtri(0.975)
    errors, right = np.sqrt(covariance.diagonal()), np.tile(best[:, None], 3)
    for j, side in np.ndindex(size, 2):
        path, free = covariance[j] / covariance[j, j], np.delete(np.arange(size), j)
        b, move = best, (side - 0.5) * critical * errors[j]
        while abs(move) > 1e-6 * errors[j]:
            b, value, gradient = _climb(at, b + move * path, free)
            root = np.sqrt(2 * (top - value))
            move = (root - critical) * root / gradient[j]
        right[j, 1 + side] = b[j] + move
    return Check(lambda answer: float((np.abs(answer - right) / errors[:, None]).max()), END_TOLERANCE)


def _errors_row(key: str, title: str, goal: float, recipe: Recipe) -> Workload[Table]:
    ours = Contestant("separatrix", {"": partial(_ours, "auto", "wald")}, _our_errors)
    return Workload(key, title, goal, tables(recipe), ours, _error_peers, _errors_check, allowance)


_OUR_FIRTH = Contestant(
    "separatrix",
    {"": partial(_ours, True, "profile")},
    lambda table, frame: frame.select("estimate", "lower", "upper").to_numpy(),
)
_FIRTH_TABLES = tables(Recipe(5_000, 20))

WORKLOADS = (
    _errors_row("16", "Logistic with standard errors, 200k x 50", 8, Recipe(200_000, 50)),
    _errors_row("16b", "Multinomial with standard errors, 50k x 20, 5 classes", 3, Recipe(50_000, 20, classes=5)),
    Workload("16c", "Firth with profile intervals, 5k x 20", 3, _FIRTH_TABLES, _OUR_FIRTH, _firth_peers, _ends_check),
)
