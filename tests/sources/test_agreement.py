"""The same rows give the same model, wherever they live."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import separatrix as sx
from tests.support.partitioned import as_dask, as_files, awkward, columns_of

NUMERIC = ("weights", "sorted", "separated", "long")
KINDS = ("categories", "missing", "many levels", *NUMERIC)
SOURCES = [
    (source, kind)
    for source in ("parquet", "csv", "frame", "array", "sparse")
    for kind in (NUMERIC if source in ("array", "sparse") else KINDS)
]


def arguments(source, frame, folder):
    if source in ("parquet", "csv"):
        return (sx.scan(as_files(frame, folder, source), "y", weights="w" if "w" in frame.columns else None),)
    if source == "sparse":
        X, y, weights = columns_of(frame)
        return scipy.sparse.csr_array(X.to_numpy()), y, weights
    pytest.importorskip("dask.dataframe")
    return as_dask(frame, source)


@pytest.mark.parametrize(("source", "kind"), SOURCES)
def test_every_source_gives_the_model_and_findings_of_memory(source, kind, tmp_path):
    frame = awkward(kind).cast({pl.Boolean: pl.String} if source == "csv" else {})
    given, (X, y, weights) = arguments(source, frame, tmp_path), columns_of(frame)
    X = X.to_numpy() if source in ("array", "sparse") else X
    for make in (sx.LDA, sx.QDA, sx.NaiveBayes, sx.LeastSquares, sx.LogisticRegression):
        expected, fitted = make().fit(X, y, weights), make().fit(*given)
        assert fitted.terms_ == expected.terms_
        assert fitted.classes_.tolist() == expected.classes_.tolist()
        assert fitted.findings_ == expected.findings_
        answer = "scores" if make is sx.LeastSquares else "predict_proba"
        np.testing.assert_allclose(getattr(fitted, answer)(X), getattr(expected, answer)(X), rtol=0, atol=1e-8)
    assert ("separation" in {finding.kind for finding in fitted.findings_}) == (kind == "separated")


@pytest.mark.parametrize("source", ["parquet", "frame"])
@pytest.mark.parametrize(
    "estimator",
    [
        sx.LogisticRegression(penalty="auto"),
        sx.LogisticRegression(penalty=0.01, l1_ratio=1.0),
        sx.QDA(shrinkage="auto"),
        sx.LogisticRegression(terms=sx.Terms(splines=["a"], interactions=["c:flag"], reference={"kind": "k01"})),
        sx.LDA(terms=sx.Terms(missing="drop")),
        sx.LDA(terms=sx.Terms(min_count=170)),
    ],
    ids=repr,
)
def test_tuning_and_terms_agree_too(source, estimator, tmp_path):
    frame = awkward("missing")
    X, y, _ = columns_of(frame)
    expected, findings = estimator.fit(X, y).predict_proba(X), estimator.findings_
    estimator.fit(*arguments(source, frame, tmp_path))
    assert estimator.findings_ == findings
    np.testing.assert_allclose(estimator.predict_proba(X), expected, rtol=0, atol=1e-8)
