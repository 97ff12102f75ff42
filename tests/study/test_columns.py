import numpy as np
import polars as pl
import pytest

import separatrix as sx

RNG = np.random.default_rng(0)
BASE = pl.DataFrame({"x": RNG.normal(size=200), "y": np.arange(200) % 2})


@pytest.mark.parametrize(
    ("name", "values", "set_aside"),
    [
        ("id", RNG.choice(10**8, 200, replace=False), True),
        ("PassengerId", np.arange(200), True),
        ("case", RNG.permutation(200) + 1, True),
        ("account_no", RNG.choice(10**8, 200, replace=False), True),
        ("name", [f"person {row}" for row in range(200)], True),
        ("revenue", RNG.choice(10**8, 200, replace=False), False),
        ("lipid", RNG.integers(100, 300, 200), False),
        ("lípid", np.arange(200) % 90, False),
        ("region_id", RNG.integers(4, size=200), False),
        ("index", RNG.normal(size=200), False),
    ],
)
def test_identifiers_are_set_aside_unless_allowed(name, values, set_aside):
    frame = BASE.with_columns(pl.Series(name, values))
    study = sx.fit(frame, target="y", model="lda", validate=False)
    assert (study.model.identifiers == (name,)) == set_aside == (name not in study.model.features)
    assert name in sx.fit(frame, target="y", model="lda", validate=False, allow=name).model.features


@pytest.mark.parametrize(
    ("common", "rare", "event"),
    [(1, 0, 1), (True, False, True), ("Yes", "No", "Yes"), ("well", "ill", "ill"), (1, 2, 2)],
)
def test_the_default_event(common, rare, event):
    frame = BASE.with_columns(y=pl.Series([common] * 150 + [rare] * 50))
    assert sx.fit(frame, target="y", validate=False).results["positive"] == event


@pytest.mark.parametrize("name", ["target", "weights", "groups", "time", "by", "ignore", "model"])
@pytest.mark.parametrize("value", [np.ones(200), 0, sx.LDA()])
def test_cells_or_objects_in_place_of_a_name_are_refused(name, value):
    with pytest.raises(sx.DataError, match=f"{name} takes the name of"):
        sx.fit(BASE, **{"target": "y", name: value})


def test_a_numpy_seed_is_a_seed():
    first, second = (sx.fit(BASE, "y", model="lda", seed=seed, report=False) for seed in (3, np.int64(3)))
    assert first.results == second.results
