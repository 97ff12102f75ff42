"""The hard cases of tests/cases, each with its right answer. None may be refused."""

import json

import numpy as np
import polars as pl
import pytest

import separatrix as sx
from tests.support.checks import (
    assert_close,
    assert_probabilities,
    coefficients,
    kinds,
    texts,
    warned_findings,
)
from tests.support.tables import TESTS, read_csv

FOLDER = TESTS / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))
MODELS = {"lda": "LDA", "qda": "QDA", "logistic": "LogisticRegression"}
FRAMES = {"polars": lambda frame: frame, "pandas": pl.DataFrame.to_pandas}
CHECKED = {"proba", "log_proba", "coef", "labels", "must_report", "must_not_report"}
UNCHECKED = {"estimate", "may_refuse", "std_err"}


def load(case):
    """Features, labels as text, weights or None, and the table to predict."""
    frame = read_csv(FOLDER / case["file"], schema_overrides={"y": pl.String})
    X = frame.drop("y", "w", strict=False)
    new = pl.DataFrame(case["predict"]["rows"], schema=case["predict"]["columns"], orient="row")
    if "dtype" in case["options"]:
        dtype = {"float32": pl.Float32}[case["options"]["dtype"]]
        X, new = X.cast(dtype), new.cast(dtype)
    weights = frame["w"].to_numpy() if "w" in frame.columns else None
    return X, frame["y"].to_numpy(), weights, new


def estimator(case):
    priors = {"priors": case["options"]["priors"]} if "priors" in case["options"] else {}
    return getattr(sx, MODELS[case["model"]])(**priors)


def gives(finding, wanted):
    """Whether a finding is of the wanted kind and gives every wanted name."""
    fields = ("columns", "classes", "levels")
    return (
        finding.kind == wanted["kind"]
        and all(set(wanted.get(field, ())) <= set(texts(getattr(finding, field))) for field in fields)
        and ("one_of_columns" not in wanted or bool(set(wanted["one_of_columns"]) & set(finding.columns)))
    )


def assert_reported(findings, expect):
    for wanted in expect["must_report"]:
        assert any(gives(finding, wanted) for finding in findings), f"{wanted} is not in {findings}"
    assert not kinds(findings) & set(expect["must_not_report"])


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def test_no_case_is_left_out_or_asks_for_something_unknown():
    assert sorted(case["file"] for case in CASES) == sorted(path.name for path in FOLDER.glob("*.csv"))
    assert {key for case in CASES for key in case["expect"]} == CHECKED | UNCHECKED
    assert {key for case in CASES for key in case["options"]} == {"priors", "dtype", "cv_folds"}


@each(CASES)
@pytest.mark.parametrize("library", FRAMES)
def test_numbers(case, library):
    X, y, weights, new = load(case)
    X, new = FRAMES[library](X), FRAMES[library](new)
    expect = case["expect"]
    fitted = estimator(case).fit(X, y, sample_weight=weights)
    proba = fitted.predict_proba(new)

    assert list(fitted.classes_) == case["classes"]
    assert_probabilities(proba, (len(new), len(case["classes"])))
    assert list(fitted.predict(new)) == expect.get("labels", list(fitted.classes_[proba.argmax(axis=1)]))
    if want := expect.get("proba"):
        assert_close(proba, want["values"], atol=want["atol"])
    if want := expect.get("log_proba"):
        assert_close(fitted.predict_log_proba(new), want["values"], rtol=want["rtol"], atol=want["atol"])
    if want := expect.get("coef"):
        values = want["values"]
        assert_close(coefficients(fitted, list(values)), [list(values.values())], rtol=want["rtol"])


@each(CASES)
def test_findings(case):
    X, y, weights, new = load(case)
    with warned_findings() as at_fit:
        fitted = estimator(case).fit(X, y, sample_weight=weights)
    with warned_findings() as later:
        fitted.predict_proba(new)
        if folds := case["options"].get("cv_folds"):
            sx.validate(estimator(case), X, y, cv=folds, sample_weight=weights)

    assert_reported(at_fit + later, case["expect"])
    assert sorted(f.message for f in at_fit) == sorted(f.message for f in fitted.findings_)


@each([case for case in CASES if "cv_folds" in case["options"]])
def test_validation_answers_and_lists_its_findings(case):
    X, y, weights, _ = load(case)
    result = sx.validate(estimator(case), X, y, cv=case["options"]["cv_folds"], sample_weight=weights)

    assert_reported(result.findings, case["expect"])
    assert_probabilities(np.asarray(result.proba), (len(y), len(case["classes"])))
