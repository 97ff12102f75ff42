"""Users' arrays and frames in: NumPy, SciPy, CuPy, pandas, Polars and Arrow. None is imported for another's data."""

from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.device import is_foreign, namespace, to_host
from separatrix.findings import CellTypeError, DataError, quoted
from separatrix.tables.columns import LONGEST_WHOLE, Column, Levels, Numbers, booleans, from_array, from_distinct
from separatrix.tables.device import DeviceTable, device_labels
from separatrix.tables.sparse import SparseTable, canonical
from separatrix.tables.table import Table, positional_names

if TYPE_CHECKING:
    import polars as pl

_SMALL = 1 << 20  # cells: one copy of so small a frame is quicker than reading it a column at a time


def as_table(data: Any) -> Table:
    if type(data) is np.ndarray:
        return _from_matrix(data)
    if isinstance(data, Table):
        return data
    library = _library(data)
    if library == "pandas" and data.ndim == 2:
        return _from_pandas(data)
    if library in ("polars", "pyarrow") and hasattr(type(data), "columns"):
        import polars as pl

        _check_names(data.column_names if library == "pyarrow" else ())
        return _PolarsTable(data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data))
    if library == "scipy":
        return _from_sparse(data)
    if hasattr(type(data), "__dask_graph__"):
        raise DataError("This needs rows in memory. Compute the Dask collection, or give it to an estimator.")
    if is_foreign(data) and namespace(data).isdtype(data.dtype, ("bool", "integral", "real floating")):
        return DeviceTable(_positional(data), data)
    if (matrix := _as_array(data)).ndim == 0:
        raise DataError(
            f"X is a {type(data).__name__}. Give an array, a list of rows, or a pandas, Polars or Arrow table."
        )
    return _from_matrix(matrix)


def as_column(data: Any, name: str) -> Column:
    """Read labels, weights or groups: a sequence, an array or a series."""
    library = _library(data)
    if len(getattr(data, "shape", ())) == 2 and data.shape[1] == 1 and hasattr(data, "columns"):
        table = as_table(data)
        return table.column(table.names[0])
    if library == "pandas" and data.ndim == 1:
        return _pandas_column(data, name)
    if library in ("polars", "pyarrow") and hasattr(data, "__len__") and not hasattr(type(data), "columns"):
        import polars as pl

        return _polars_column(pl.Series(name, data))
    values = _as_array(data)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise DataError(f"{name} should be a 1d array with one value for each row, but has shape {values.shape}.")
    return from_array(values, name)


def as_target(data: Any, name: str) -> Column:
    """Read labels. Those on a device are told apart there, which spares moving them."""
    return (is_foreign(data) and device_labels(data)) or as_column(data, name)


def _library(data: Any) -> str:
    """The frame library that an object's class comes from, or descends from."""
    for kind in type(data).__mro__:
        if (library := kind.__module__.partition(".")[0]) in ("pandas", "polars", "pyarrow", "scipy"):
            return library
    return ""


def _as_array(data: Any) -> NDArray[Any]:
    if is_foreign(data):
        return to_host(data)
    if isinstance(data, np.ndarray) and hasattr(data, "mask"):
        return np.where(np.ma.getmaskarray(data), np.nan if data.dtype.kind == "f" else None, data)  # type: ignore[arg-type]
    try:
        values = np.asarray(data)
    except ValueError:
        raise DataError("The rows have different lengths. Give every row one cell for each column.") from None
    # In a mixed list, NumPy would turn numbers and NaNs into text, or round long whole numbers.
    rounded = isinstance(data, list | tuple) and values.dtype == float and (np.abs(values) >= LONGEST_WHOLE).any()
    return np.array(data, dtype=object) if rounded or (values.dtype.kind == "U" and values is not data) else values


def _positional(matrix: Any) -> tuple[str, ...]:
    if matrix.ndim != 2:
        raise DataError(
            f"X must be a table of rows and columns, but has shape {matrix.shape}. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    return positional_names(matrix.shape[1])


def _from_sparse(matrix: Any) -> Table:
    names = _positional(matrix)
    if matrix.dtype.kind not in "fiub":
        raise CellTypeError(f"Complex data not supported: X holds {matrix.dtype}. Give real numbers.")
    return SparseTable(names, canonical(matrix))


def _from_matrix(matrix: NDArray[Any]) -> Table:
    names = _positional(matrix)
    if matrix.dtype.kind in "fiub":
        return Table(names, len(matrix), None, matrix, named=False)

    def load(name: str) -> Column:
        cells = matrix[:, int(name[1:])]
        if cells.dtype.kind in "US":  # an array of text cannot say which of its columns were numbers
            with suppress(ValueError):
                return Numbers(cells.astype(np.float64), text=cells)
        return from_array(cells, name)

    return Table(names, len(matrix), load, named=False)


def _check_names(names: Any) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"More than one column is named {quoted(repeated)}. Give each its own name.")


def _from_pandas(frame: Any) -> Table:
    names = tuple(map(str, frame.columns.tolist()))
    _check_names(names)
    place = {name: index for index, name in enumerate(names)}
    matrix = None
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in set(frame.dtypes.tolist())) and (
        frame.size <= _SMALL or np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:1].to_numpy())
    ):
        matrix = frame.to_numpy()
    return Table(names, len(frame), lambda name: _pandas_column(frame.iloc[:, place[name]], name), matrix)


def _pandas_column(series: Any, name: str) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(series.to_numpy(), name)
    if dtype.name == "category":
        return Levels(getattr(series, "array", series).codes, dtype.categories.to_numpy())
    if dtype.name.startswith("Sparse"):
        return from_array(np.asarray(series), name)
    if dtype.kind in "iufb":
        values = series.to_numpy(dtype=dtype.numpy_dtype, na_value=False if dtype.kind == "b" else 0)
        gaps = np.asarray(series.isna())
        if dtype.kind == "f":
            return Numbers(np.where(gaps, np.nan, values))
        return booleans(values, gaps) if dtype.kind == "b" else Numbers(values, gaps)
    if isinstance(dtype, np.dtype):
        return from_array(series.to_numpy(), name)
    if dtype.type in (list, dict):
        return from_array(np.fromiter(series.tolist(), object, len(series)), name)
    codes, distinct = series.factorize()
    return from_distinct(codes, distinct.tolist(), name)


class _PolarsTable(Table):
    """A frame whose types are looked over only when it is wanted as a matrix: reading one column touches no other."""

    def __init__(self, frame: "pl.DataFrame") -> None:
        super().__init__(tuple(frame.columns), frame.height, lambda name: _polars_column(frame[name]))
        self._frame = frame
        del self._matrix

    @cached_property
    def _matrix(self) -> NDArray[Any] | None:  # type: ignore[override]
        import polars as pl

        frame = self._frame
        plain = 0 < frame.height * frame.width <= _SMALL and all(
            kind.is_float() or (kind.is_integer() and kind not in (pl.Int128, pl.UInt128)) for kind in set(frame.dtypes)
        )
        return frame.to_numpy() if plain else None


def _polars_column(series: "pl.Series") -> Column:
    import polars as pl

    dtype = series.dtype
    wide = dtype.is_decimal() or dtype in (pl.Null, pl.Int128, pl.UInt128)
    if wide and not (np.abs(doubles := series.cast(pl.Float64).to_numpy()) >= LONGEST_WHOLE).any():
        return Numbers(doubles)
    if wide or dtype.is_nested() or dtype == pl.Object:
        return from_array(np.fromiter(series.to_list(), object, len(series)), series.name)
    if dtype.is_float() or (dtype.is_integer() and not series.has_nulls()):
        if series.n_chunks() <= 1:
            return Numbers(series.to_numpy())
        return Numbers(np.concatenate([chunk.to_numpy() for chunk in series.get_chunks()]))
    if dtype.is_integer():
        return Numbers(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if dtype == pl.Boolean:
        return booleans(series.fill_null(False).to_numpy(), series.is_null().to_numpy())
    if dtype in (pl.String, pl.Categorical):
        series = series.cast(pl.Enum(series.drop_nulls().unique().cast(pl.String).sort()))
    if isinstance(series.dtype, pl.Enum):
        codes, levels = series.to_physical(), series.dtype.categories
    else:
        codes, levels = series.rank("dense") - 1, series.drop_nulls().unique().sort()
    values = np.fromiter(levels.to_list(), object, len(levels))
    return Levels(codes.cast(pl.Int32).fill_null(-1).to_numpy(), values)
