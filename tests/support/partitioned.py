"""Awkward tables, and the same rows as files and as Dask collections."""

from itertools import pairwise

import numpy as np
import polars as pl


def awkward(kind, seed=0):
    """A frame with the target `y`, and weights `w` if it has any."""
    rng = np.random.default_rng(seed)
    count = 40_000 if kind in ("long", "many levels") else 600
    x = rng.normal(size=(count, 3)) * [1, 10, 0.1] + [0, 1e4, 0]
    signal = x[:, 0] + 5 * x[:, 2] + rng.logistic(size=count)
    frame = pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": (signal > 0).astype(int)})
    row = pl.int_range(count)
    if kind in ("categories", "missing", "many levels"):
        levels = [f"k{code:02}" for code in range(30 if kind == "many levels" else 3)]
        frame = frame.with_columns(kind=pl.Series(rng.choice(levels, count)), flag=pl.Series(rng.random(count) < 0.4))
        frame = frame.with_columns(kind=pl.when(row >= count - 30).then(pl.lit("early")).otherwise("kind"))
    if kind in ("missing", "weights"):
        holes = pl.Series(rng.random(count) < 0.1)
        frame = frame.with_columns(
            a=pl.when(~holes).then("a"), b=pl.when(row >= 60).then("b"), y=pl.when(row % 250 != 249).then("y")
        )
    if kind == "missing":
        frame = frame.with_columns(kind=pl.when(row >= 60).then("kind"))
    if kind == "weights":
        frame = frame.with_columns(w=pl.Series(rng.integers(0, 4, count)) * (row >= 7))
    if kind == "sorted":
        frame = frame.with_columns(y=pl.Series(np.digitize(signal, [-0.5, 2.0]))).sort("y", descending=True)
    if kind == "separated":
        frame = frame.with_columns(c=((pl.col("y") == 1) & (row % 20 == 0)).cast(float), copy=2 * pl.col("a"))
    return frame


def pieces(frame):
    """Uneven partitions, of which the first and one other are empty."""
    cuts = [0, 0, 7, 50, 50, frame.height // 2, frame.height - 30, frame.height]
    return [frame[start:end] for start, end in pairwise(cuts)]


def as_files(frame, folder, form):
    folder.mkdir(exist_ok=True)
    for number, piece in enumerate(pieces(frame)):
        getattr(piece, f"write_{form}")(folder / f"part-{number}.{form}")
    return folder


def columns_of(frame):
    """X, y and the weights."""
    return frame.drop("y", "w", strict=False), frame["y"], frame.get_column("w", default=None)


def as_dask(frame, form):
    import dask.array as da
    import dask.dataframe as dd

    if form == "array":
        rows = tuple(piece.height for piece in pieces(frame))
        X, y, w = columns_of(frame)
        weights = None if w is None else w.to_numpy()
        return da.from_array(X.to_numpy(), (rows, 2)), da.from_array(y.to_numpy(), 100), weights
    whole = pieces(frame)
    table = dd.from_map(pl.DataFrame.to_pandas, whole, meta=whole[-1].to_pandas().iloc[:0], enforce_metadata=False)
    return table[columns_of(frame)[0].columns], table["y"], table["w"] if "w" in frame.columns else None
