"""The right answers, from the textbook formulas in float64. No contestant's code decides one."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.special import log_softmax, softmax

from benchmarks.data import Codes, Floats, Table, blocks
from benchmarks.workload import Check

Gaussian: TypeAlias = Literal["LDA", "QDA", "NaiveBayes"]

LOSS_TOLERANCE = 1e-9
AGREEMENT = {"float64": 1e-6, "float32": 1e-4}  # of probabilities and scores, by the table's type
PROBE_ROWS = 5_000
NEWTON_STEPS = 200


def probe(table: Table) -> Codes:
    """The rows on which predictions are compared: spread through the table, and starting with the first."""
    n = len(table.codes)
    return np.linspace(0, n - 1, min(n, PROBE_ROWS)).astype(np.intp)


def contrasts(intercept: Any, coef: Any) -> Floats:
    """From scikit-learn's shapes to the log-odds against the first class: (K - 1, 1 + p), intercept first."""
    theta = np.column_stack([intercept, coef]).astype(np.float64)
    return theta if len(theta) == 1 else theta[1:] - theta[0]


def log_loss_check(table: Table) -> Check:
    """The answer is `contrasts`. Its error is the gap between its mean log loss and the least possible."""
    least = _least_log_loss(table)
    return Check(lambda theta: abs(log_loss(table, theta) - least), LOSS_TOLERANCE)


def gaussian_check(model: Gaussian, table: Table, rows: Codes | None = None) -> Check:
    """The answer is the probabilities of `rows`, by default the probe, under the "ml" divisor."""
    weights, means, covariances = _class_moments(table)
    if model == "LDA":
        covariances[:] = np.average(covariances, axis=0, weights=weights)
    elif model == "NaiveBayes":
        covariances *= np.eye(table.recipe.columns)
    X = table.X[probe(table) if rows is None else rows]
    scores = []
    for weight, mean, root in zip(weights, means, np.linalg.cholesky(covariances), strict=True):
        distances = np.square(np.linalg.solve(root, (X - mean).T)).sum(axis=0)
        scores.append(np.log(weight) - np.log(np.diag(root)).sum() - distances / 2)
    right = softmax(np.column_stack(scores), axis=1)
    return Check(lambda proba: _gap(proba, right), AGREEMENT[table.X.dtype.name])


def least_squares_check(table: Table) -> Check:
    """The answer is the probe's scores, (rows, K), whether the classes were coded 0/1 or -1/1."""
    weights, means, covariances = _class_moments(table)
    shares = weights / weights.sum()
    centre = shares @ means
    cross = (means - centre).T * shares  # cov(x, class indicators), (p, K)
    total = np.tensordot(shares, covariances, 1) + cross @ (means - centre)
    right = _free_of_coding(shares + (table.X[probe(table)] - centre) @ np.linalg.solve(total, cross))
    return Check(lambda scores: _gap(_free_of_coding(scores), right), AGREEMENT[table.X.dtype.name])


def _gap(answer: Floats, right: Floats) -> float:
    return float(np.abs(answer - right).max()) if answer.shape == right.shape else np.inf


def _free_of_coding(scores: Floats) -> Floats:
    centred = scores - scores.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.linalg.norm(centred, axis=1).mean())


def _class_moments(table: Table) -> tuple[Floats, Floats, Floats]:
    """Each class's weight (K,), mean (K, p) and covariance (K, p, p)."""
    weights, means, covariances = [], [], []
    for k in range(table.recipe.classes):
        members = table.codes == k
        X, w = table.X[members].astype(np.float64, copy=False), table.row_weights()[members]
        weights.append(w.sum())
        means.append(w @ X / w.sum())
        covariances.append(np.cov(X, rowvar=False, aweights=w, bias=True))
    return np.array(weights), np.array(means), np.array(covariances)


def _scored(table: Table, theta: Floats) -> Iterator[tuple[Floats, Floats, Codes, Floats]]:
    """For each block: its rows (m, p), their shares of the weight, their classes, and log p, (K, m)."""
    shares = table.row_weights() / table.row_weights().sum()
    for rows in blocks(len(shares)):
        X = table.X[rows].astype(np.float64, copy=False)
        scores = np.vstack([np.zeros(len(X)), theta[:, :1] + theta[:, 1:] @ X.T])
        yield X, shares[rows], table.codes[rows], log_softmax(scores, axis=0)


def log_loss(table: Table, theta: Floats) -> float:
    return -sum(float(w @ log_p[y, np.arange(len(y))]) for _, w, y, log_p in _scored(table, theta))


def derivatives(table: Table, theta: Floats) -> tuple[Floats, Floats]:
    """g_k = sum w (p_k - y_k) x and H_kl = sum w p_k (1[k = l] - p_l) x x', flattened like theta."""
    classes, terms = theta.shape
    gradient, hessian = np.zeros(theta.shape), np.zeros((classes, terms, classes, terms))
    for X, w, y, log_p in _scored(table, theta):
        design, p = np.column_stack([np.ones(len(X)), X]), np.exp(log_p[1:])
        gradient += (w * (p - (y == np.arange(1, classes + 1)[:, None]))) @ design
        for k, j in zip(*np.triu_indices(classes), strict=True):
            rooted = design * np.sqrt(w * p[k] * (1 - p[k] if k == j else p[j]))[:, None]
            hessian[k, :, j] += (1 if k == j else -1) * (rooted.T @ rooted)
            hessian[j, :, k] = hessian[k, :, j]
    return gradient.ravel(), hessian.reshape(theta.size, theta.size)


def _least_log_loss(table: Table) -> float:
    """Damped Newton, until g'H^-1 g, twice the gain still to be had, is negligible."""
    theta = np.zeros((table.recipe.classes - 1, table.recipe.columns + 1))
    if table.recipe.outliers:  # from zero that can take a hundred steps. The loss is convex, so any start serves
        fitted = resolve_name("separatrix:LogisticRegression")().fit(table.X, table.codes, table.weights)
        theta = contrasts(fitted.intercept_, fitted.coef_)
    loss = log_loss(table, theta)
    for _ in range(NEWTON_STEPS):
        gradient, hessian = derivatives(table, theta)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < LOSS_TOLERANCE * 1e-4:
            return loss
        while not (trial := log_loss(table, theta - step.reshape(theta.shape))) <= loss:
            step /= 2
        theta, loss = theta - step.reshape(theta.shape), trial
    raise ArithmeticError("The reference fit did not converge. Use more rows: the classes may be separable.")
