"""Inference and validation give on partitions what they give in memory."""

import msgspec
import numpy as np
import pytest

import separatrix as sx
from separatrix.inference import parted
from tests.support.partitioned import as_dask, as_files, awkward, columns_of

TABLES = ("overview", "coefficients", "odds_ratios", "goodness", "tests", "marginal_effects", "canonical", "box_m")


def arguments(source, frame, folder):
    if source == "scan":
        return (
            sx.scan(as_files(frame, folder, "parquet"), "y", weights="w" if "w" in frame.columns else None),
            None,
            None,
        )
    pytest.importorskip("dask.dataframe")
    return as_dask(frame, "frame")


def leaves(value):
    value = list(value.values()) if isinstance(value, dict) else value
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list | tuple) else [value]


@pytest.mark.parametrize(("source", "kind"), [("scan", "missing"), ("scan", "weights"), ("dask", "sorted")])
@pytest.mark.parametrize("make", [sx.LDA, sx.LogisticRegression])
def test_summarize(source, kind, make, tmp_path):
    frame = awkward(kind)
    given, held = arguments(source, frame, tmp_path), columns_of(frame)
    options = {"intervals": "wald", "robust": kind == "weights" and make is sx.LogisticRegression}
    found, expected = (sx.summarize(make().fit(*rows), *rows, **options).analysis for rows in (given, held))
    for table in TABLES:
        ours, theirs = (leaves(msgspec.to_builtins(getattr(analysis, table))) for analysis in (found, expected))
        assert ours == [pytest.approx(x, rel=1e-6, abs=1e-8) if isinstance(x, float) else x for x in theirs], table


def test_summarize_refuses_other_rows_and_says_when_it_samples(tmp_path, monkeypatch):
    frame = awkward("categories")
    scan = arguments("scan", frame, tmp_path)[0]
    with pytest.raises(sx.DataError, match="not the rows"):
        sx.summarize(sx.LDA().fit(*columns_of(frame[1:])), scan)
    monkeypatch.setattr(parted, "SAMPLE_CELLS", 0)
    monkeypatch.setattr(parted, "_LEAST_ROWS", 300)
    fitted = sx.LogisticRegression().fit(scan)
    sampled, exact = (sx.summarize(fitted, *rows, intervals="wald").analysis for rows in ([scan], columns_of(frame)))
    assert "sample of 300 rows" in " ".join(sampled.overview.notes)
    assert sampled.marginal_effects[0].estimate == pytest.approx(exact.marginal_effects[0].estimate, rel=0.1)


@pytest.mark.parametrize(
    ("source", "kind", "cv"), [("scan", "missing", 0.25), ("scan", "weights", 0.25), ("dask", "sorted", 3)]
)
def test_validate(source, kind, cv, tmp_path):
    frame = awkward(kind)
    found, expected = (
        sx.validate(sx.LDA(), X, y, cv=cv, sample_weight=weights)
        for X, y, weights in (arguments(source, frame, tmp_path), columns_of(frame))
    )
    np.testing.assert_allclose(found.proba, expected.proba, rtol=0, atol=1e-8)
    assert found.findings == expected.findings
    assert found.metrics["auc"].estimate == pytest.approx(expected.metrics["auc"].estimate)


def test_a_class_that_only_the_held_out_rows_have(tmp_path):
    frame = awkward("categories")
    frame[599, "y"] = -1
    found, expected = (
        sx.validate(sx.LDA(), *rows[:2], cv=2) for rows in (arguments("scan", frame, tmp_path), columns_of(frame))
    )
    np.testing.assert_allclose(found.proba, expected.proba, rtol=0, atol=1e-8)
    assert found.proba[599, 0] == 0
