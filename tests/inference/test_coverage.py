"""Seeded simulations: 95% intervals hold the true coefficients about 95% of the time."""

import numpy as np
from scipy.special import expit, ndtr

import separatrix as sx

TRUTH = np.array([-0.5, 1.0, 0.0])


def covers(summary, truth=TRUTH):
    table = summary.coefficients
    return (table["lower"].to_numpy() <= truth) & (truth <= table["upper"].to_numpy())


def test_profile_and_wald_intervals():
    rng, hits = np.random.default_rng(1), []
    for _ in range(400):
        X = rng.normal(size=(200, 2))
        y = rng.random(200) < expit(TRUTH[0] + X @ TRUTH[1:])
        fitted = sx.LogisticRegression().fit(X, y)
        hits.append([covers(sx.summarize(fitted, X, y, intervals=kind)) for kind in ("profile", "wald")])
    assert (np.abs(np.mean(hits, axis=(0, 2)) - 0.95) < 0.02).all()


def test_cluster_robust_intervals_where_plain_ones_fail():
    """Rows of a group share most of their luck, which leaves each row's own probability as it is."""
    rng, hits, groups = np.random.default_rng(2), [], np.repeat(np.arange(120), 8)
    for _ in range(400):
        X = rng.normal(size=(120, 2))[groups]
        luck = ndtr(0.8 * rng.normal(size=120)[groups] + 0.6 * rng.normal(size=len(groups)))
        y = luck < expit(TRUTH[0] + X @ TRUTH[1:])
        fitted = sx.LogisticRegression().fit(X, y)
        hits.append([covers(sx.summarize(fitted, X, y, intervals="wald", groups=by)) for by in (groups, None)])
    clustered, plain = np.mean(hits, axis=(0, 2))
    assert abs(clustered - 0.95) < 0.02
    assert plain < 0.8


def test_firths_intervals_on_small_tables_that_are_often_separated():
    rng, hits, separated, truth = np.random.default_rng(3), [], 0, np.array([-0.5, 1.0, 2.5])
    for _ in range(300):
        X = np.column_stack([rng.normal(size=40), np.arange(40) < 8])
        y = rng.random(40) < expit(truth[0] + X @ truth[1:])
        separated += y[:8].all()
        hits.append(covers(sx.summarize(sx.LogisticRegression(firth=True).fit(X, y), X, y), truth))
    assert separated > 50
    assert abs(np.mean(hits) - 0.95) < 0.025
