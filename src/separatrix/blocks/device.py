"""Arrays that live on a device, such as CuPy's, reached through the array API standard.

Whatever has a value for each row lives where the rows do. Coefficients and sums are NumPy's.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array")


def is_foreign(data: Any) -> bool:
    """Whether a user's argument is an array to be worked on where it lies, and not through NumPy."""
    if isinstance(data, np.ndarray | np.generic):
        return False
    # JAX's arrays cannot be written to, which work on blocks needs.
    library = type(data).__module__.partition(".")[0]
    return library == "cupy" or (hasattr(type(data), "__array_namespace__") and not library.startswith("jax"))


def namespace(array: Any) -> Any:
    """The functions that work on this array."""
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def to_host(array: Any) -> NDArray[Any]:
    if isinstance(array, np.ndarray):
        return array
    return np.require(np.from_dlpack(array, device="cpu", copy=True), requirements="W")  # read-only in older NumPy


def beside(values: Array, array: Any) -> Array:
    """The values, on the same device as the array."""
    if isinstance(array, np.ndarray):
        return values
    return namespace(array).asarray(values, device=array.device)  # type: ignore[no-any-return]


def as_doubles(array: Any) -> NDArray[np.float64]:
    if isinstance(array, np.ndarray):
        return array.astype(np.float64, copy=False)
    xp = namespace(array)
    return xp.astype(array, xp.float64, copy=False)  # type: ignore[no-any-return]


def into(out: NDArray[Any], function: Callable[..., Any], *arguments: Any) -> NDArray[Any]:
    """Write an elementwise function's result into `out`. NumPy needs no temporary array for that."""
    if isinstance(out, np.ndarray):
        return function(*arguments, out=out)  # type: ignore[no-any-return]
    out[...] = function(*arguments)
    return out


def take_rows(array: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """array[rows], by the route that is quickest for the array's memory order."""
    if not isinstance(array, np.ndarray):
        return namespace(array).take(array, beside(rows, array), axis=0)
    if array.flags.c_contiguous:
        return array.take(rows, axis=0)
    if array.ndim == 2 and (array.flags.f_contiguous or 4 * len(rows) > len(array)):
        return array.T.take(rows, axis=1).T
    return array[rows]  # type: ignore[no-any-return]


def take_columns(matrix: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
    if isinstance(matrix, np.ndarray):
        return matrix[:, columns]
    return take_rows(matrix.T, columns).T


def total(values: NDArray[Any]) -> float:
    """The sum of all the values."""
    return float(np.add.reduce(values, None) if isinstance(values, np.ndarray) else namespace(values).sum(values))


def totals(values: NDArray[Any]) -> NDArray[Any]:
    """The sums over the rows, from shape (m, n) to (m,). A GPU is far quicker at whole sums than at a few long ones."""
    if isinstance(values, np.ndarray):
        return np.add.reduce(values, 1)  # type: ignore[no-any-return]
    xp = namespace(values)
    return to_host(xp.stack([xp.sum(values[k, :]) for k in range(values.shape[0])]))
