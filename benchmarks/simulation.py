"""Simulated tables whose truth is known, and how far `sx.fit`'s `performance` is from it."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import separatrix as sx

NEW_ROWS = 20_000
METRICS = ("log_loss", "auc", "error")


@dataclass(frozen=True, slots=True)
class World:
    """A way that rows come about."""

    seed: int
    rows: int
    columns: int
    signal: float  # the standard deviation of the log-odds
    shift: float = 0.0  # their mean
    shape: str = "line"  # "line", "sparse" or "curve"
    per_subject: int = 1  # rows that share a label and most of their features

    def draw(self, rows: int, stream: int) -> Any:
        import polars as pl

        slopes = np.random.default_rng(self.seed).normal(size=self.columns)
        if self.shape == "sparse":
            slopes[2:] = 0.0
        rng, subjects = np.random.default_rng([self.seed, stream]), rows // self.per_subject
        X = rng.normal(size=(subjects, self.columns))
        seen = np.column_stack([np.abs(X[:, 0]) * 1.66 - 1.32, X[:, 1:]]) if self.shape == "curve" else X
        y = self.signal * seen @ slopes / np.linalg.norm(slopes) + self.shift + rng.logistic(size=subjects) > 0
        subject = np.repeat(np.arange(subjects), self.per_subject)
        X = X[subject] + (self.per_subject > 1) * 0.2 * rng.normal(size=(len(subject), self.columns))
        return pl.from_numpy(X, orient="row").with_columns(y=y[subject].astype(int), unit=subject)


def random_world(seed: int) -> World:
    rng = np.random.default_rng([seed, 9])
    rows, columns = int(rng.choice([80, 150, 300, 600])), int(rng.choice([3, 6, 12, 25]))
    shape = str(rng.choice(["line", "sparse", "curve"]))
    return World(seed, rows, columns, float(rng.choice([0, 0.7, 1.5, 3])), float(rng.choice([0, -1])), shape)


def fitted(world: World, **options: Any) -> Any:
    role = {"groups" if world.per_subject > 1 else "ignore": "unit"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sx.FindingWarning)
        return sx.fit(world.draw(world.rows, 0), target="y", report=False, **role, **options)


def trial(world: World, **options: Any) -> list[tuple[float, bool]]:
    """For each of METRICS: the estimate less the shipped model's true score, and whether the interval holds that."""
    study, new = fitted(world, **options), world.draw(NEW_ROWS, 1)
    logs, y = study.model.predict_log_proba(new), new["y"].to_numpy()
    truths = -logs[np.arange(len(y)), y].mean(), roc_auc_score(y, logs[:, 1]), (logs.argmax(axis=1) != y).mean()
    figures = (study.results["performance"][name] for name in METRICS)
    return [(f["estimate"] - true, f["lower"] <= true <= f["upper"]) for f, true in zip(figures, truths, strict=True)]
