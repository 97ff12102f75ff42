"""The ways in: what the functions take, and the command."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.exceptions import Exit

import separatrix as sx
from separatrix.cli.export import run_export
from tests.export import models
from tests.export.engines import module


@pytest.fixture
def folder(tmp_path):
    models.model("lda").save(tmp_path / "model.json")
    return tmp_path


def test_an_estimator_or_a_study_exports_its_model():
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=60), "y": np.arange(60) % 2})
    estimator, study = sx.LDA().fit(frame[["x"]], frame["y"]), sx.fit(frame, target="y", model=["lda"])
    assert sx.to_sql(estimator, "sqlite") == sx.to_sql(estimator.model_, "sqlite")
    assert sx.to_sql(study, "sqlite") == sx.to_sql(study.model, "sqlite")


@pytest.mark.parametrize("export", [sx.to_onnx, lambda model: sx.to_sql(model, "duckdb")])
def test_what_cannot_be_exported(export):
    with pytest.raises(sx.DataError, match="LDA is not a fitted"):
        export(sx.LDA())
    with pytest.raises(sx.DataError, match="fitted with an offset"):
        export(replace(models.model("logistic"), has_offset=True))


def test_the_command_prints_sql_or_writes_it(folder, capsysbinary):
    expected = sx.to_sql(sx.load(folder), "mysql", "visits", ["id"], 2).encode() + b"\n"
    run_export(folder, "mysql", "visits", ["id"], 2, None)
    run_export(folder, "mysql", "visits", ["id"], 2, folder / "model.sql")
    assert capsysbinary.readouterr().out == (folder / "model.sql").read_bytes() == expected


def test_the_command_writes_onnx(folder):
    onnx = module("onnx")
    run_export(folder, "onnx", "data", None, 0, folder / "model.onnx")
    assert onnx.load(folder / "model.onnx") == sx.to_onnx(sx.load(folder))


@pytest.mark.parametrize(
    ("to", "keep", "out", "message"),
    [
        ("sqlit", None, "out", "Did you mean 'sqlite'?"),
        ("onnx", ["id"], "out", "are for SQL"),
        ("sqlite", None, "model.json", "would overwrite the model"),
    ],
)
def test_a_mistake_ends_with_status_2(folder, capsys, to, keep, out, message):
    with pytest.raises(Exit) as ended:
        run_export(folder, to, "data", keep, 0, folder / out)
    assert ended.value.exit_code == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in folder.iterdir()] == ["model.json"]
