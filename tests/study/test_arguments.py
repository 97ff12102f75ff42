import numpy as np
import polars as pl
import pytest

import separatrix as sx

FRAME = pl.DataFrame({"a": np.arange(40.0) % 7, "y": np.arange(40) % 2})


@pytest.mark.parametrize("option", [{"min_count": None}, {"reference": 2.5}, {"interaction": [None]}])
def test_fit_names_an_option_of_the_wrong_type(option):
    with pytest.raises(sx.DataError, match=next(iter(option))):
        sx.fit(FRAME, "y", validate=False, **option)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ({"source": None}, "not a path"),
        ({"features": 2}, "by name"),
        ({"separator": 2}, "--separator"),
        ({"encoding": 8}, "--encoding"),
    ],
)
def test_scan_names_an_argument_of_the_wrong_type(tmp_path, option, words):
    FRAME.write_csv(path := tmp_path / "t.csv")
    with pytest.raises(sx.DataError, match=words):
        sx.scan(**{"source": path, "target": "y"} | option)


def test_splitting_by_one_column_converts_no_other(monkeypatch):
    monkeypatch.delattr(pl.DataFrame, "to_numpy")
    assert [part["y"].sum() for part in sx.split(FRAME, (0.5, 0.5), stratify="y")] == [10, 10]
