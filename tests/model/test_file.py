import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import separatrix as sx

SAVED = Path(__file__).parent / "saved"
FILES = sorted(SAVED.glob("v*/*.json"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_file_of_each_form_and_version_predicts_as_it_did(path):
    expected = pl.read_csv(path.with_suffix(".csv")).to_numpy()
    np.testing.assert_allclose(sx.load(path).scores(pl.read_csv(SAVED / "rows.csv")), expected, rtol=1e-11, atol=1e-12)


def test_every_form_has_a_saved_file():
    assert {path.stem for path in FILES} >= {"linear", "diagonal", "quadratic", "scores", "curves"}


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda saved: saved.update(version=99), "newer separatrix"),
        (lambda saved: saved.pop("format"), "not a separatrix model"),
        (lambda saved: saved["score"]["coef"][0].pop(), "damaged"),
        (lambda saved: saved["score"]["intercept"].append(0.0), "score.intercept"),
        (lambda saved: saved["score"].pop("centre"), "score.centre"),
        (lambda saved: saved["schema"]["columns"].reverse(), "terms"),
        (lambda saved: saved["schema"]["columns"][1]["shares"].pop(), "one share for each"),
        (lambda saved: saved.update(classes=["a", "a", "b"]), "different labels"),
        (lambda saved: saved.update(class_type="int64"), "damaged"),
        (lambda saved: saved.update(extra=1), "unknown field"),
    ],
)
def test_a_malformed_file_is_refused(damage, words, tmp_path):
    saved = json.loads((SAVED / "v1" / "quadratic.json").read_text())
    damage(saved)
    (tmp_path / "model.json").write_text(json.dumps(saved))
    with pytest.raises(sx.DataError, match=rf"model\.json.*{words}"):
        sx.load(tmp_path / "model.json")


@pytest.mark.parametrize("length", [0, 1, 200, -10])
def test_a_truncated_file_is_refused(length, tmp_path):
    (tmp_path / "model.json").write_bytes((SAVED / "v1" / "linear.json").read_bytes()[:length])
    with pytest.raises(sx.DataError, match="truncated"):
        sx.load(tmp_path / "model.json")


@pytest.mark.parametrize("path", [None, 3, b"model.json", {"method": "lda"}, "x" * 5000], ids=range(5))
def test_what_is_not_a_path_is_refused(path):
    with pytest.raises(sx.DataError, match=r"Give that of a model\.json|Check the path"):
        sx.load(path)
