"""Labels and predictions as users have them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from separatrix import DataError, metrics

Y = np.array([0, 1, 0, 1, 1, 0])
P = np.array([0.125, 0.75, 0.625, 0.375, 0.875, 0.25])
BOTH = np.column_stack([1 - P, P])
TEXT = ["yes" if value else "no" for value in Y]
THREE = np.array([[0.5, 0.3, 0.2], [0.2, 0.5, 0.3], [0.3, 0.4, 0.3], [0.1, 0.2, 0.7]])

SAME = {
    "text": (TEXT, P.tolist(), {}),
    "booleans": (Y == 1, BOTH, {"positive": True}),
    "floats": (Y * 2.0 - 1, P[:, None], {"positive": 1}),
    "float32": (Y, BOTH.astype(np.float32), {}),
    "first class": (1 - Y, P, {"positive": 0}),
    "first column": (1 - Y, BOTH[:, ::-1], {"positive": 0}),
    "declared order": (pd.Categorical(TEXT, ["yes", "maybe", "no"]), pd.Series(P), {}),
    "named columns": (pl.Series(TEXT), pl.DataFrame({"p_yes": P, "p_no": 1 - P}), {}),
    "unnamed columns": (Y, pd.DataFrame(BOTH[:, ::-1]), {"classes": [1, 0]}),
    "classes": (TEXT, BOTH[:, ::-1].tolist(), {"classes": ["yes", "no"]}),
    "one against the rest": (["a", "b", "c", "b", "b", "a"], P, {"positive": "b"}),
    "no weight": ([*Y, 2, None], [*P, np.nan, 7], {"sample_weight": [1] * 6 + [0, 0]}),
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("name", ["auc", "log_loss", "sensitivity", "average_precision", "calibration_slope"])
def test_every_form_gives_the_same_figure(name, form):
    y, p, options = SAME[form]
    found, expected = getattr(metrics, name)(y, p, **options), getattr(metrics, name)(Y, P)
    assert (float(found), found.lower) == pytest.approx((float(expected), expected.lower), rel=1e-12)


def test_classes_may_be_absent_from_the_rows():
    assert float(metrics.log_loss(["a"] * 4, THREE, classes=["c", "a", "b"])) == pytest.approx(
        -np.log(THREE[:, 1]).mean()
    )
    assert float(metrics.auc([0, 2, 0, 2], THREE, classes=range(3))) == (1 + 0.875) / 2


def test_an_estimate_formats_with_its_interval():
    assert f"{metrics.Estimate(0.5, 0.25, 0.75):.0%}" == "50% (25% to 75%)"


@pytest.mark.parametrize(
    ("name", "y", "p", "options", "message"),
    [
        ("auc", Y, P[:5], {}, "p has 5 rows, but y has 6"),
        ("auc", [], [], {}, "no rows"),
        ("auc", P, Y, {}, "continuous"),
        ("auc", Y, TEXT, {}, "holds labels"),
        ("auc", Y, 0.5, {}, "shape"),
        ("auc", [0, 1], [[0.5, 0.5], [1.0]], {}, "different lengths"),
        ("auc", [0, None, 1], P[:3], {}, "y is missing in 1 row"),
        ("auc", Y, [*P[:5], None], {}, "missing or infinite"),
        ("auc", Y, np.ma.masked_less(BOTH, 0.2), {}, "missing or infinite"),
        ("auc", [1] * 6, P, {}, "only one class"),
        ("auc", [1] * 6, P, {"classes": [0, 1]}, "Every row is of the event"),
        ("auc", TEXT, P, {"positive": "Yes"}, "Did you mean 'yes'"),
        ("auc", [0, 1, 2, 2], P[:4], {}, "positive="),
        ("auc", [0, 1, 1, 0], THREE, {}, "3 columns, but there are 2 classes"),
        ("auc", Y, P, {"classes": [0, 0]}, "different labels"),
        ("auc", Y, P, {"classes": [0, 2]}, "holds '1'"),
        ("auc", Y, P, {"sample_weight": -P}, "negative"),
        ("auc", Y, P, {"groups": ["a"] * 6}, "one group"),
        ("auc", Y, P, {"groups": ["a", "b"]}, "groups has 2"),
        ("auc", Y, P, {"interval": "exact"}, "'delong' or 'wilson'"),
        ("log_loss", Y, 100 * P, {}, "needs probabilities"),
        ("brier", Y, BOTH / 2, {}, "sum to 0.5"),
        ("error", Y, P - 0.5, {}, "Give threshold="),
        ("error", Y, P, {"threshold": 30}, "from 0 to 1"),
        ("error", Y, P, {"threshold": np.nan}, "finite number"),
        ("error", [0, 1, 2, 2], THREE, {"threshold": 0.3}, "positive="),
        ("roc", [0, 1, 2, 2], THREE, {}, "positive="),
        ("net_benefit", Y, P, {"threshold": 1}, "below 1"),
    ],
)
def test_bad_input_is_refused(name, y, p, options, message):
    with pytest.raises(DataError, match=message):
        getattr(metrics, name)(y, p, **options)


def test_a_mistyped_keyword_is_refused():
    with pytest.raises(TypeError, match="Did you mean 'sample_weight'"):
        metrics.auc(Y, P, weights=P)
