"""Whatever is done to a model's file, loading it gives a model that can be used, or a DataError."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import separatrix as sx

SAVED = Path(__file__).parent / "saved"
VALUES = [
    None,
    True,
    0,
    -1,
    2,
    1e308,
    10**30,
    "",
    "x",
    "number",
    "bool",
    "datetime64[x]",
    [],
    {},
    [[]],
    [1],
    ["a"],
    {"a": "b"},
]


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutated(content, rng):
    if rng.random() < 0.2:
        start = rng.integers(len(content))
        return content[:start] + rng.bytes(rng.integers(3)) + content[start + rng.integers(3) :]
    saved = json.loads(content)
    found = list(places(saved))
    (node, key), (other, other_key) = (found[index] for index in rng.integers(len(found), size=2))
    if (choice := rng.random()) < 0.2:
        del node[key]
    else:
        node[key] = json.loads(json.dumps(other[other_key])) if choice < 0.4 else VALUES[rng.integers(len(VALUES))]
    return json.dumps(saved).encode()


@pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")  # a coefficient of 1e308 is well formed
@pytest.mark.parametrize("path", sorted(SAVED.glob("v1/*.json")), ids=lambda path: path.stem)
def test_a_mutated_file_gives_a_model_or_a_data_error(path, tmp_path):
    rng, rows, loaded = np.random.default_rng(0), pl.read_csv(SAVED / "rows.csv"), 0
    for _ in range(300):
        (tmp_path / "model.json").write_bytes(mutated(path.read_bytes(), rng))
        with suppress(sx.DataError):
            model = sx.load(tmp_path / "model.json")
            loaded += 1
            assert model.scores(rows).shape == (len(rows), len(model.classes))
    assert 0 < loaded < 300
