"""Time adelie's lasso path in its own environment: adelie_script.py TABLE.npz ANSWER.npz TOLERANCE."""

import os
import sys
from time import perf_counter

import adelie
import numpy as np

SECONDS = 0.3  # calls repeat for this long, on each number of threads


def path(X, y, weights, tolerance, threads):
    """The weighted standardisation that glmnet makes, then 100 penalties down to 1%."""
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    mean = shares @ X
    scaled = np.subtract(X, mean, order="F")
    deviation = np.sqrt(np.einsum("i,ij,ij->j", shares, scaled, scaled))
    scaled /= deviation
    glm = adelie.glm.binomial(y, weights=shares)
    options = {"tol": tolerance, "irls_tol": tolerance, "early_exit": False, "progress_bar": False}
    return adelie.grpnet(scaled, glm, n_threads=threads, **options), mean, deviation


def main(source, target, tolerance):
    table = np.load(source)
    arguments = (table["X"], table["y"], table.get("weights"), float(tolerance))
    times = []
    for threads in {1, len(os.sched_getaffinity(0))}:
        first = perf_counter()
        while (start := perf_counter()) - first < SECONDS:
            state, mean, deviation = path(*arguments, threads)
            times.append(perf_counter() - start)
    coef = state.betas.toarray() / deviation
    np.savez(target, seconds=min(times), penalties=state.lmdas, coef=coef, intercept=state.intercepts - coef @ mean)


if __name__ == "__main__":
    main(*sys.argv[1:])
