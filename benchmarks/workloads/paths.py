"""Rows 17 and 18: a tuned ridge, and lasso paths."""

import math
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.data import GUISES, SEED, Floats, Recipe, Table, blocks, tables
from benchmarks.estimators import either_precision, fitting
from benchmarks.workload import Call, Check, Contestant, Timed, Variant, Workload, ladder

Solutions: TypeAlias = tuple[Floats, Floats, Floats]  # penalties (L,), intercepts (L,) and coefficients (L, p)

ROOT = Path(__file__).resolve().parents[2]
ADELIE = ROOT / ".venv-adelie"
ADELIE_TOLERANCE = 1e-7  # its default
WITHOUT_ADELIE = 1e-4  # the violation allowed where there is no peer to match
TRUE_TERMS = 20  # of the wide table
# Guises that change how values are drawn, which the wide and the real table do their own way.
DRAWN = frozenset({"rare-events", "correlated", "heavy-tails", "outliers", "strong-signal", "rare-indicator"})


def _dressed(X: Floats, codes: Any, variant: Variant) -> Table:
    recipe = replace(Recipe(*X.shape), **GUISES[variant.guise])
    order = np.argsort(codes, kind="stable") if recipe.sorted_rows else slice(None)
    weights = np.random.default_rng(SEED).choice([1.0, 2.0, 3.0], len(X)) if recipe.weights else None
    return Table(recipe, np.asarray(X[order], dtype=recipe.dtype, order=recipe.order), codes[order], weights)


def _wide(variant: Variant) -> Table:
    """Neighbours correlate at 0.5, and a few columns carry the signal. The scale multiplies the columns."""
    rng = np.random.default_rng(SEED)
    X = lfilter([math.sqrt(0.75)], [1, -0.5], rng.standard_normal((500, max(1_000, round(20_000 * variant.scale)))))
    log_odds = X[:, rng.choice(X.shape[1], TRUE_TERMS, replace=False)] @ rng.standard_normal(TRUE_TERMS)
    log_odds *= Recipe(*X.shape).signal / log_odds.std()
    return _dressed(X, (rng.random(len(X)) < expit(log_odds)).astype(np.intp), variant)


def _breast_cancer(variant: Variant) -> Table:
    from sklearn.datasets import load_breast_cancer

    return _dressed(*load_breast_cancer(return_X_y=True), variant)


def _standard(table: Table) -> tuple[Floats, Floats, Floats]:
    """Each row's share of the weight, and the columns' means and deviations."""
    shares = table.row_weights() / table.row_weights().sum()
    mean = shares @ table.X
    return shares, mean, np.sqrt(sum(shares[rows] @ (table.X[rows] - mean) ** 2 for rows in blocks(len(shares))))


def _violation(table: Table, answer: Solutions) -> float:
    """The most by which the path misses an optimality condition, on the standardised scale and the right grid."""
    (penalties, intercept, coef), (shares, mean, deviation) = answer, _standard(table)
    top = np.abs((shares * (table.codes - shares @ table.codes)) @ table.X / deviation).max()
    if len(penalties) != 100 or not np.allclose(penalties, top * np.geomspace(1, 0.01, 100), rtol=1e-4, atol=0):
        return math.inf
    slopes, totals = np.zeros(coef.shape), np.zeros(len(coef))
    for rows in blocks(len(shares)):
        residuals = shares[rows] * (expit(coef @ table.X[rows].T + intercept[:, None]) - table.codes[rows])
        slopes += residuals @ (table.X[rows] - mean) / deviation
        totals += residuals.sum(axis=1)
    missed = np.abs(slopes + penalties[:, None] * np.sign(coef)) - penalties[:, None] * (coef == 0)
    return float(max(missed.max(), np.abs(totals).max()))


@cache
def _adelie_obstacle() -> str | None:
    """Build adelie's environment, as it needs NumPy 1. Gives the reason if that cannot be done."""
    python = ADELIE / "bin" / "python"
    probe = [python, "-c", "import adelie"]
    if python.exists() and subprocess.run(probe, capture_output=True).returncode == 0:
        return None
    install = [python, "-m", "pip", "install", "--only-binary", "adelie", "numpy<2", "adelie"]
    for command in ([sys.executable, "-m", "venv", ADELIE], install, probe):
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            return done.stderr.strip().rpartition("\n")[2]
    return None


def _adelie(tolerance: float, table: Table) -> Call:
    def call() -> Timed:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "table.npz"), Path(folder, "answer.npz")
            weights: dict[str, Any] = {} if table.weights is None else {"weights": table.weights}
            np.savez(source, X=table.X, y=table.codes.astype(np.float64), **weights)
            script = ROOT / "benchmarks" / "adelie_script.py"
            subprocess.run([ADELIE / "bin" / "python", script, source, target, str(tolerance)], check=True)
            with np.load(target) as answer:
                return Timed(float(answer["seconds"]), (answer["penalties"], answer["intercept"], answer["coef"]))

    return call


def _path_peers(table: Table) -> list[Contestant[Table]]:
    if obstacle := _adelie_obstacle():
        print(f"adelie is skipped, as its environment could not be built: {obstacle}", file=sys.stderr)
        return []
    return [Contestant("adelie", ladder(_adelie, [ADELIE_TOLERANCE]), lambda _, answer: answer)]


def _path_check(table: Table) -> Check:
    """We must meet the optimality conditions as closely as adelie does at its defaults."""
    reached = math.inf if _adelie_obstacle() else _violation(table, _adelie(ADELIE_TOLERANCE, table)().result)
    return Check(partial(_violation, table), 1.001 * reached if math.isfinite(reached) else WITHOUT_ADELIE)


def _our_path(table: Table) -> Call:
    from separatrix import penalty_path

    return partial(penalty_path, table.features(), table.labels(), sample_weight=table.weights)


def _path_row(key: str, shape: str, goal: float, data: Any, skips: frozenset[str]) -> Workload[Table]:
    ours = Contestant("separatrix", {"": _our_path}, lambda _, p: (p.penalties, p.intercept[:, 0], p.coef[:, 0]))
    return Workload(key, f"Lasso path, {shape}", goal, data, ours, _path_peers, _path_check, skips=skips)


def _scikit_tuned(solver: str, tol: float, table: Table) -> Call:
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.preprocessing import StandardScaler

    X, y, weights = table.features(), table.labels(), table.weights
    options = {"l1_ratios": (0,), "scoring": "neg_log_loss", "max_iter": 10_000, "use_legacy_attributes": False}

    def call() -> Any:
        scaler = StandardScaler()
        scaled = scaler.fit_transform(X, sample_weight=weights)
        fitted = LogisticRegressionCV(Cs=20, cv=5, solver=solver, tol=tol, **options).fit(scaled, y, weights)
        coef = fitted.coef_[0] / scaler.scale_
        return 1 / (fitted.C_ * table.row_weights().sum()), fitted.intercept_[0] - coef @ scaler.mean_, coef

    return call


def _tuned_peers(table: Table) -> list[Contestant[Table]]:
    def peer(solver: str) -> Contestant[Table]:
        settings = ladder(partial(_scikit_tuned, solver), (1e-3, 1e-4, 1e-5, 1e-6, 1e-8))
        return Contestant(f"LogisticRegressionCV {solver}", settings, lambda _, answer: answer)

    return either_precision(table, [peer(solver) for solver in ("lbfgs", "newton-cholesky", "newton-cg")])


def _tuned_check(table: Table) -> Check:
    """The fit must be within 1e-9 of the optimum at its own penalty, and that penalty well tuned.

    The contestants' folds differ, so tuning is judged by approximate leave-one-out loss, which must be
    within two rows' log-likelihood of the least over a wide grid.
    """
    shares, mean, deviation = _standard(table)
    design, total = np.column_stack([np.ones(len(shares)), (table.X - mean) / deviation]), table.row_weights().sum()

    def newton(penalty: float, theta: Floats) -> tuple[Floats, float, float]:
        """The next point, and at this one the gain still to be had and the summed leave-one-out loss."""
        log_odds, ridge = design @ theta, np.append(0.0, np.full(len(mean), penalty))
        residuals, curvatures = expit(log_odds) - table.codes, expit(log_odds) * expit(-log_odds)
        inverse = np.linalg.inv((design.T * (shares * curvatures)) @ design + np.diag(ridge))
        gradient = (shares * residuals) @ design + ridge * theta
        reach = np.einsum("ij,ij->i", design @ inverse, design) / total
        left_out = log_odds + residuals * reach / (1 - reach * curvatures)
        loss = total * shares @ (np.logaddexp(0, left_out) - table.codes * left_out)
        return theta - inverse @ gradient, gradient @ inverse @ gradient / 2, loss

    theta, least = np.zeros(design.shape[1]), math.inf
    for penalty in np.geomspace(1, 1e-7, 22):
        for _ in range(4):
            theta, _, loss = newton(penalty, theta)
        least = min(least, loss)

    def error(answer: tuple[float, float, Floats]) -> float:
        penalty, intercept, coef = answer
        _, gain, loss = newton(penalty, np.append(intercept + coef @ mean, coef * deviation))
        return gain if loss < least + 2 else math.inf

    return Check(error, 1e-9)


_OUR_TUNED: Contestant[Table] = Contestant(
    "separatrix",
    {"": partial(fitting, "separatrix:LogisticRegression", penalty="auto")},
    lambda _, fitted: (fitted.penalty_, fitted.intercept_[0], fitted.coef_[0]),
)

WORKLOADS = (
    Workload("17", "Tuned ridge, 20k x 50", 5, tables(Recipe(20_000, 50)), _OUR_TUNED, _tuned_peers, _tuned_check),
    _path_row("18a", "100k x 200", 3, tables(Recipe(100_000, 200)), frozenset()),
    _path_row("18b", "500 x 20k", 2, _wide, DRAWN),
    _path_row("18c", "569 x 30", 2, _breast_cancer, DRAWN),
)
