import sys

import numpy as np
import polars as pl
import pytest

import separatrix as sx
from tests.export import models
from tests.export.engines import module
from tests.export.models import assert_agrees, new_rows


def run(model, frame):
    onnx, runtime = module("onnx"), module("onnxruntime")
    graph = sx.to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = runtime.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])
    assert [out.name for out in session.get_outputs()] == [
        "label",
        "probabilities" if model.probabilistic else "scores",
    ]
    feed = {}
    for name, given in zip(model.features, session.get_inputs(), strict=True):
        assert given.name == {"label": "label_"}.get(name, name)
        cells = frame[name].cast(pl.Float64) if "double" in given.type else frame[name].cast(pl.String).fill_null("")
        feed[given.name] = cells.to_numpy()[:, None]
    return session.run(None, feed)


@pytest.mark.parametrize("name", models.NAMES)
def test_every_form_agrees_with_predict(name):
    model = models.model(name)
    assert_agrees(model, new_rows(), *run(model, new_rows()))


def test_a_thousand_columns():
    assert_agrees(*models.wide(), *run(*models.wide()))


def test_no_rows():
    assert [part.shape for part in run(models.model("qda"), new_rows()[:0])] == [(0,), (0, 2)]


@pytest.mark.parametrize("labels", [[False, True], [-1, 7], [0.0, 2.0]])
def test_labels_keep_their_type(labels):
    frame = pl.DataFrame({"x": np.arange(20), "same": ["a"] * 20, "code": [2**60, 2**60 + 1] * 10})
    model = sx.LDA(terms=sx.Terms(categorical=["code"])).fit(frame, np.repeat(labels, 10)).model_
    found, values = run(model, frame)
    assert found.dtype == model.classes.dtype
    assert_agrees(model, frame, found, values)


@pytest.mark.parametrize("method", [sx.LDA, sx.QDA, sx.NaiveBayes])
@pytest.mark.parametrize("unit", [1e-60, 1 + 2e-8, 1e60])
def test_one_column_keeps_double_precision(method, unit):
    """The runtime's optimiser judges a lone constant in single precision, and drops what looks like * 1 or - 0."""
    frame = pl.DataFrame({"x": np.array([-1, 1, -1, 1, 1, 3, 1, 3]) * unit})
    model = method().fit(frame, np.arange(8) // 4).model_
    frame = pl.DataFrame({"x": np.array([-1, 0.5, 1.5, 3]) * unit})
    assert_agrees(model, frame, *run(model, frame))


@pytest.mark.parametrize("row", [(np.inf, "a"), (None, "a"), (1.0, None)])
def test_a_row_that_predict_refuses_stops_the_run(row):
    frame = pl.DataFrame({"x": np.arange(20.0), "g": ["a", "b"] * 10})
    model = sx.LDA(terms=sx.Terms(missing="raise")).fit(frame, np.arange(20) // 10).model_
    assert_agrees(model, frame, *run(model, frame))
    with pytest.raises(Exception, match="infinite or enormous cell, or a missing cell"):
        run(model, pl.DataFrame([row], schema=frame.schema, orient="row"))


def test_the_absent_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(sx.DataError, match=r'pip install "\.\[onnx\]"'):
        sx.to_onnx(models.model("lda"))
