"""The stand-ins for the public tables equal their files, and formulas give R's own model matrix."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.special import expit

from tests.support.formulas import design
from tests.support.random_tables import random_table
from tests.support.tables import R_DATASETS, breast_cancer, read_csv, reference, shared_file, table

GLM = reference("r_glm")["cases"]


@pytest.mark.parametrize("name", R_DATASETS)
def test_table_equals_its_file_cell_for_cell(name):
    assert_frame_equal(table(name), read_csv(shared_file(name)), check_exact=True)


def test_breast_cancer_equals_its_file_up_to_the_last_digit():
    assert_frame_equal(breast_cancer(), table("wdbc").drop("id"), rel_tol=3e-16, abs_tol=0)


@pytest.mark.parametrize("name", GLM)
def test_design_with_r_coefficients_gives_r_fitted_values(name):
    case = GLM[name]
    rows = design(case)
    log_odds = rows.matrix(case["terms"]) @ case["coef"] + (0 if rows.offset is None else rows.offset)
    assert rows.X.height == case["n"]
    assert_allclose(expit(log_odds)[rows.at(case["rows"])], case["fitted"], rtol=1e-10)


def test_r_terms_get_our_names():
    formula = "low ~ factor(ftv) + race + age"
    birthwt = design({"file": "birthwt.csv", "formula": formula})
    names = birthwt.names(["(Intercept)", "factor(ftv)2", "racewhite", "age"])
    assert names == ["(intercept)", "ftv=2", "race=white", "age"]
    wdbc = design({"file": "wdbc.csv", "formula": "diagnosis ~ concave.points_mean"})
    assert wdbc.names(["concave.points_mean"]) == ["concave points_mean"]


def test_random_table_follows_its_seed():
    X, y = random_table(1, classes=4, mixed=True, missing=0.15)
    again, labels = random_table(1, classes=4, mixed=True, missing=0.15)
    assert_frame_equal(X, again, check_exact=True)
    assert np.array_equal(y, labels)
    assert not X.equals(random_table(2, classes=4, mixed=True, missing=0.15)[0])
    assert [column.name for column in X if column.has_nulls()] == ["x1", "colour"]
    assert X.dtypes[-3:] == [pl.String, pl.Boolean, pl.Int64]
