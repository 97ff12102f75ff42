"""Numba's compiler, with its cache on disk wherever one can be written."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles a function to run without the GIL, under these options of `njit`.

    `cache=True` would raise on import in a read-only install with no writable home. There, each process compiles anew.
    """

    def decorate(function: Function) -> Function:
        kernel = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):
            kernel.enable_caching()
        return cast(Function, kernel)

    return decorate
