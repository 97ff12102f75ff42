import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import coo_matrix, csr_array

import separatrix as sx
from separatrix.splits.plans import in_parts
from separatrix.tables.frames import as_column, as_table
from separatrix.tables.labelled import labelled
from tests.support.tables import reference


def test_seed_1_gives_the_tutorials_rows():
    rows = reference("tutorial_wdbc")["split"]
    assert [part.tolist() for part in sx.split(np.arange(569), seed=1)] == [
        rows[name] for name in ("train", "validation", "test")
    ]


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (lambda v: np.column_stack([v, v]), lambda t: t[:, 0]),
        (lambda v: pd.DataFrame({"a": v}, index=v[::-1]), lambda t: t["a"]),
        (lambda v: pd.Series(v, index=v[::-1]), list),
        (lambda v: pl.DataFrame({"a": v}), lambda t: t["a"]),
        (pl.Series, list),
        (lambda v: pa.table({"a": v}), lambda t: t["a"].to_pylist()),
        (pa.array, lambda t: t.to_pylist()),
        (lambda v: csr_array(v[:, None]), lambda t: t.toarray()[:, 0]),
        (list, list),
    ],
)
def test_parts_keep_the_tables_type_and_take_the_same_rows(make, read):
    rows = np.arange(50)
    for part, expected in zip(sx.split(make(rows), seed=3), sx.split(rows, seed=3), strict=True):
        assert type(part) is type(make(rows))
        assert list(read(part)) == list(expected)


@pytest.mark.parametrize("seed", range(20))
def test_each_part_has_its_share_of_each_class(seed):
    rng = np.random.default_rng(seed)
    shares, labels = rng.dirichlet([8] * rng.integers(2, 5)), rng.geometric(0.15, 300)
    parts = sx.split(np.arange(300), shares, labels, seed)
    assert sorted(np.concatenate(parts)) == list(range(300))
    for part, share in zip(parts, shares, strict=True):
        assert np.abs(np.bincount(labels[part], minlength=labels.max() + 1) - share * np.bincount(labels)).max() < 1
        assert abs(len(part) - 300 * share) < 2


def test_stratifies_by_a_column_and_keeps_rows_with_no_label():
    table = pl.DataFrame({"kind": ["a"] * 80 + ["b"] * 10 + [None] * 10})
    for part, tens in zip(sx.split(table, stratify="kind"), (6, 2, 2), strict=True):
        assert dict(part["kind"].value_counts().rows()) == {"a": 8 * tens, "b": tens, None: tens}


def test_a_sparse_format_that_cannot_take_rows_is_split_too():
    for sparse, dense in zip(sx.split(coo_matrix(np.eye(10))), sx.split(np.eye(10)), strict=True):
        assert (sparse.toarray() == dense).all()


def test_sizes_do_not_suffer_from_rounding():
    assert list(map(len, sx.split(range(100), (0.29, 0.57, 0.14)))) == [29, 57, 14]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shares": (60, 20, 20)}, "add up to 1"),
        ({"shares": 0.8}, "two or more"),
        ({"shares": (0.001, 0.999)}, "empty"),
        ({"seed": None}, "whole number"),
        ({"stratify": "knd"}, "Did you mean 'kind'"),
        ({"stratify": True}, "name of a column"),
        ({"stratify": 0}, "the column itself"),
        ({"stratify": [0, 1]}, "one label a row"),
        ({"stratify": "kind"}, "100 different values"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(sx.DataError, match=words):
        sx.split(pl.DataFrame({"kind": range(100)}), **options)


@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.6, 0.2, 0.2)])
@pytest.mark.parametrize("seed", range(5))
def test_a_plan_cuts_the_rows_that_split_cuts(shares, seed):
    labels = np.random.default_rng(seed).choice(["c", "a", "d", "b"], 103)
    data = labelled(as_table(np.zeros((103, 1))), as_column(labels, "y"))
    parts = sx.split(np.arange(103), shares, pl.Series(labels, dtype=pl.Enum(["d", "c", "b", "a"])), seed)
    rows = np.arange(103)
    for fold, part in zip(in_parts(data, shares, seed)[::-1], parts[:0:-1], strict=True):
        assert rows[fold.test].tolist() == sorted(part)
        rows = rows[fold.train]
    assert rows.tolist() == sorted(parts[0])


def test_validates_holdout_is_splits_last_part():
    X, y = np.random.default_rng(0).normal(size=(101, 2)), np.arange(101) % 3
    held = np.flatnonzero(np.isfinite(sx.validate(sx.LDA(), X, y, cv=0.3, seed=4).proba[:, 0]))
    assert held.tolist() == sorted(sx.split(np.arange(101), (0.7, 0.3), y, 4)[1])


@pytest.mark.parametrize("seed", range(5))
def test_a_class_of_one_row_goes_to_training(seed):
    labels = np.append(np.arange(10), np.full(41, 10))
    assert set(labels[sx.split(np.arange(51), stratify=labels, seed=seed)[0]]) == set(range(11))
