"""Parquet is decoded once where there is room, and the model is the same where there is none."""

import errno
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import separatrix as sx
from separatrix.sources import chunks, decoded, stored
from tests.support.partitioned import as_files, awkward, columns_of


@pytest.fixture
def reads(monkeypatch):
    calls, real = [], stored.Part.read
    monkeypatch.setattr(stored.Part, "read", lambda part, names: calls.append(part.place) or real(part, names))
    return calls


def assert_as_in_memory(scan, frame):
    X, y, _ = columns_of(frame)
    fitted, expected = sx.LogisticRegression().fit(scan), sx.LogisticRegression().fit(X, y)
    assert fitted.terms_ == expected.terms_
    np.testing.assert_allclose(fitted.predict_proba(X), expected.predict_proba(X), rtol=0, atol=1e-8)


@pytest.mark.parametrize("cache", [True, False])
def test_parquet_is_decoded_once_and_leaves_no_file(cache, tmp_path, reads, scratch):
    (frame := awkward("long")).write_parquet(tmp_path / "t.parquet")
    scan = sx.scan(tmp_path / "t.parquet", "y", cache=cache)
    assert_as_in_memory(scan, frame)
    assert (len(reads) == 1) == cache
    assert not [file for file in scratch.rglob("*") if file.is_file()]


@pytest.mark.parametrize("fault", ["no room", "full disk"])
def test_partitions_that_cannot_be_kept_are_decoded_again(fault, tmp_path, reads, monkeypatch, small_parts):
    (frame := awkward("sorted")).write_parquet(tmp_path / "t.parquet")
    real = decoded._write

    def write(file, rows):
        place = real(file, rows)
        if len(reads) > 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return place

    monkeypatch.setattr(decoded, *(("MOST_BYTES", 10_000) if fault == "no room" else ("_write", write)))
    assert_as_in_memory(sx.scan(tmp_path / "t.parquet", "y"), frame)
    assert reads.count(reads[0]) == 1
    assert reads.count(reads[3]) > 1


@pytest.mark.parametrize(
    "types",
    [
        [pl.Float32] * 3,
        [pl.Int8] * 3,
        [pl.Int8, pl.Float64, pl.Float32],
        [pl.Int64, pl.Float64, pl.UInt64],
        [pl.Boolean, pl.String, pl.Decimal(9, 1)],
    ],
    ids=str,
)
@pytest.mark.parametrize("gaps", [False, True])
def test_columns_of_any_type_come_back_as_they_went(types, gaps, tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.integers(0, 5, 601) for name in "abc"}).cast(dict(zip("abc", types, strict=True)))
    frame = frame.with_columns(y=rng.integers(0, 2, 601))
    if gaps:
        frame = frame.with_columns(pl.when(pl.int_range(601) % 100 != 99).then(pl.col("a")))
    assert_as_in_memory(sx.scan(as_files(frame, tmp_path, "parquet"), "y"), frame)


def test_whole_numbers_too_long_for_a_double_stay_apart(tmp_path):
    codes = [Decimal(10**20 + row % 3) for row in range(300)]
    frame = pl.DataFrame({"a": pl.Series(codes, dtype=pl.Decimal(30, 0)), "y": [row % 7 > 3 for row in range(300)]})
    frame.write_parquet(tmp_path / "t.parquet")
    make = lambda: sx.LDA(terms=sx.Terms(categorical=["a"]))  # noqa: E731
    assert make().fit(sx.scan(tmp_path / "t.parquet", "y")).terms_ == make().fit(frame[["a"]], frame["y"]).terms_


@pytest.mark.parametrize(("group", "length"), [(30, 90), (100, 100), (140, 140), (400, 100)])
def test_partitions_are_whole_row_groups(group, length, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "PARTITION_CELLS", 100)
    pl.DataFrame({"a": np.arange(12 * group)}).write_parquet(tmp_path / "t.parquet", row_group_size=group)
    assert next(chunks.parquet_slices(tmp_path / "t.parquet", 12 * group))[1] == length
