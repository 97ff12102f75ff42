"""Whether `performance` tells the truth about the model that `fit` ships."""

from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from benchmarks.simulation import METRICS, World, fitted, random_world, trial
from benchmarks.workload import Study, Variant

TABLES, NOISE_TABLES = 200, 8
MOST_BIAS, LEAST_COVERAGE, NEAR_HALF = 0.015, 0.9, 0.06

NOISE = {
    "200 x 10": World(0, 200, 10, 0.0),
    "100 x 2,000": World(0, 100, 2_000, 0.0),
    "grouped 600 x 20": World(0, 600, 20, 0.0, per_subject=6),
}


def _coverage(variant: Variant) -> tuple[str, bool]:
    count = max(round(TABLES * variant.scale), 2)
    bias, covered = np.mean(Parallel(-1)(delayed(trial)(random_world(seed)) for seed in range(count)), axis=0).T
    parts = (f"{name} bias {b:+.4f}, covered {c:.1%}" for name, b, c in zip(METRICS, bias, covered, strict=True))
    return f"{count} tables: {'; '.join(parts)}", bool(
        np.abs(bias).max() < MOST_BIAS and covered.min() >= LEAST_COVERAGE
    )


def _auc(world: World) -> float:
    return float(fitted(world).results["performance"]["auc"]["estimate"])


def _noise(variant: Variant) -> tuple[str, bool]:
    seeds = range(max(round(NOISE_TABLES * variant.scale), 1))
    means = {
        name: float(np.mean(Parallel(-1)(delayed(_auc)(replace(world, seed=seed)) for seed in seeds)))
        for name, world in NOISE.items()
    }
    found = "; ".join(f"{name} {auc:.3f}" for name, auc in means.items())
    return f"mean AUC of {len(seeds)} tables: {found}", all(abs(auc - 0.5) < NEAR_HALF for auc in means.values())


WORKLOADS = (
    Study("30a", "Honesty: bias and coverage of performance", _coverage),
    Study("30b", "Honesty: pure noise", _noise),
)
