"""The table of `separatrix demo`."""

import polars as pl
from sklearn.datasets import load_breast_cancer


def breast_cancer() -> pl.DataFrame:
    """The Wisconsin diagnostic table of Wolberg, Street and Mangasarian (1995), as scikit-learn ships it."""
    data = load_breast_cancer()
    features = pl.DataFrame(data.data, schema=[_column_name(name) for name in data.feature_names])
    return features.insert_column(0, pl.Series("diagnosis", ["MB"[code] for code in data.target]))


def _column_name(name: str) -> str:
    """'mean radius' as the UCI file's users know it: 'radius_mean'."""
    first, _, rest = name.partition(" ")
    measure, kind = (rest, first) if first in ("mean", "worst") else (name.removesuffix(" error"), "se")
    return f"{measure.replace('fractal ', 'fractal_')}_{kind}"
