"""Bad input to the library is a DataError that names the cause. Labels of any type are good input."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import separatrix as sx
from tests.support.checks import ESTIMATORS
from tests.support.random_tables import random_table

X, Y = random_table(0, rows=120)
CONTAINERS = {"array": pl.DataFrame.to_numpy, "polars": pl.DataFrame.clone, "pandas": pl.DataFrame.to_pandas}
ONE_CLASS = r"(?i)\b(one|1|single) class"

DAYS = [date(2024, 3, 1), date(2023, 12, 31), date(2024, 2, 29)]

# The labels of classes 0, 1 and 2, never in sorted order, and what holds them.
LABELS = {
    "str": (["yes", "no", "peut-être"], np.array),
    "str-list": (["yes", "no", "maybe"], list),
    "digits-as-str": (["10", "9", "007"], np.array),
    "int8": ([5, -3, 100], lambda labels: np.array(labels, np.int8)),
    "large-int": ([2**62 + 1, 2**62, -1], np.array),
    "bool": ([True, False], np.array),
    "float": ([2.0, -1.0, 10.0], np.array),
    "float32": ([2.0, -1.0, 10.0], lambda labels: np.array(labels, np.float32)),
    "datetime64": (DAYS, lambda labels: np.array(labels, "datetime64[D]")),
    "date-list": (DAYS, list),
    "polars-date": (DAYS, pl.Series),
    "polars-str": (["yes", "no", "maybe"], pl.Series),
    "polars-bool": ([True, False], pl.Series),
    "pandas-str": (["yes", "no", "maybe"], pd.Series),
    "pandas-category": (["yes", "no", "maybe"], lambda labels: pd.Series(labels, dtype="category")),
    "pandas-int-category": ([30, 10, 20], lambda labels: pd.Series(labels, dtype="category")),
    "pandas-unused-category": (["yes", "no"], lambda labels: pd.Categorical(labels, ["yes", "never", "no"])),
}


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return getattr(sx, request.param)()


@pytest.fixture(params=CONTAINERS)
def container(request):
    return CONTAINERS[request.param]


def with_cell(value):
    return X.with_columns(X["x2"].clone().scatter(17, value))


def test_a_data_error_is_a_value_error():
    assert issubclass(sx.DataError, ValueError)


def test_one_class(estimator, container):
    with pytest.raises(sx.DataError, match=ONE_CLASS) as error:
        estimator.fit(container(X), np.full(len(Y), "benign"))
    assert "benign" in str(error.value)


def test_one_class_of_positive_weight(estimator, container):
    with pytest.raises(sx.DataError, match=ONE_CLASS):
        estimator.fit(container(X), Y, sample_weight=(Y == 1).astype(float))


def test_no_rows(estimator, container):
    with pytest.raises(sx.DataError, match=r"(?i)\b(no|0) (rows|sample)"):
        estimator.fit(container(X[:0]), Y[:0])


def test_continuous_target(estimator, container):
    with pytest.raises(sx.DataError, match=r"(?i)continuous"):
        estimator.fit(container(X), np.random.default_rng(0).normal(size=len(Y)))


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinite_cell(estimator, container, value):
    with pytest.raises(sx.DataError, match=r"(?i)infinit") as error:
        estimator.fit(container(with_cell(value)), Y)
    assert container is CONTAINERS["array"] or "x2" in str(error.value)


def test_infinite_cell_at_prediction(estimator, container):
    estimator.fit(container(X), Y)
    with pytest.raises(sx.DataError, match=r"(?i)infinit") as error:
        estimator.predict(container(with_cell(np.inf)))
    assert container is CONTAINERS["array"] or "x2" in str(error.value)


@pytest.mark.parametrize(("value", "cause"), [(-1.0, "negative"), (np.nan, "missing|nan|finite"), (np.inf, "finit")])
def test_bad_weight(estimator, container, value, cause):
    weights = np.ones(len(Y))
    weights[17] = value
    with pytest.raises(sx.DataError, match=r"(?i)weight") as error:
        estimator.fit(container(X), Y, sample_weight=weights)
    error.match(f"(?i){cause}")


@pytest.mark.parametrize("length", [113, 127])
@pytest.mark.parametrize("argument", ["y", "sample_weight"])
def test_mismatched_lengths(estimator, container, argument, length):
    arguments = {"y": Y, "sample_weight": np.ones(len(Y))}
    arguments[argument] = np.resize(arguments[argument], length)
    with pytest.raises(sx.DataError, match=rf"\b{length}\b") as error:
        estimator.fit(container(X), **arguments)
    error.match(rf"\b{len(Y)}\b")


@pytest.mark.parametrize("container", ["polars", "pandas"], indirect=True)
def test_missing_column_at_prediction(estimator, container):
    estimator.fit(container(X), Y)
    for new in (X.drop("x2"), X.rename({"x2": "other"})):
        with pytest.raises(sx.DataError, match="x2"):
            estimator.predict(container(new))


def test_array_too_narrow_at_prediction(estimator):
    estimator.fit(X.to_numpy(), Y)
    with pytest.raises(sx.DataError, match=r"\b3\b") as error:
        estimator.predict(X.drop("x2").to_numpy())
    error.match(r"\b4\b")


@pytest.mark.parametrize("kind", LABELS)
def test_labels_come_back_as_they_went_in(estimator, kind, tmp_path):
    labels, holder = LABELS[kind]
    features, codes = random_table(1, rows=200, classes=len(labels))
    expected = [labels[k] for k in estimator.fit(features, codes).predict(features)]
    y = holder([labels[k] for k in codes])
    estimator.fit(features, y).model_.save(tmp_path / "model.json")

    assert set(expected) == set(labels)
    assert set(estimator.classes_.tolist()) == set(labels)
    for model in (estimator, sx.load(tmp_path / "model.json")):
        predicted = model.predict(features)
        assert predicted.tolist() == expected
        assert {type(label) for label in predicted.tolist()} == {type(labels[0])}
        if isinstance(y, np.ndarray) and y.dtype.kind != "U":
            assert_array_equal(predicted, holder(expected), strict=True)
