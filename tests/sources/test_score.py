import numpy as np
import polars as pl
import pytest

import separatrix as sx


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_scan_is_scored_by_its_own_target_and_weights(tmp_path, small_parts, form):
    rng = np.random.default_rng(0)
    a = rng.normal(size=900)
    frame = pl.DataFrame({"a": a, "y": np.where(a > rng.normal(size=900), "yes", "no"), "w": rng.integers(0, 4, 900)})
    fitted = sx.LDA().fit(frame[["a"]], frame["y"])
    frame[5, "y"] = None
    getattr(frame, f"write_{form}")(path := tmp_path / f"t.{form}")
    held = frame.drop_nulls()
    with sx.scan(path, "y", weights="w") as rows:
        assert fitted.score(rows, None) == pytest.approx(fitted.score(held[["a"]], held["y"], held["w"]))
        with pytest.raises(sx.DataError, match="its own target"):
            fitted.score(rows, sample_weight=np.ones(900))
    with sx.scan(path, features=["a"]) as rows, pytest.raises(sx.DataError, match="no target"):
        fitted.score(rows)
    with pytest.raises(sx.DataError, match="Give y"):
        fitted.score(held[["a"]], None)
