"""One pool of threads for the process, and BLAS held to one thread while it works."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """Finding the libraries takes a millisecond. SciPy brings its own, so look again once it is loaded."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def has_small_kernels() -> bool:
    """Whether BLAS multiplies small matrices without first copying them. OpenBLAS does, given AVX-512."""
    kinds = {getattr(library, "architecture", None) for library in _blas_libraries("scipy.linalg" in sys.modules)}
    return bool(kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"})


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Threads:
    """A context in which BLAS uses one thread. It gives the number of threads that the caller allows.

    That number is BLAS's own on entry, so OMP_NUM_THREADS, threadpoolctl and joblib's limits all
    apply. BLAS's setting belongs to the whole process: the first of several concurrent fits lowers
    it, and the last to leave restores it.
    """

    def __init__(self) -> None:
        self._saved: list[tuple[Any, int]] = []
        self._begin()

    def _begin(self) -> None:
        """Also runs in a forked child, which inherits the settings and locks but none of the threads."""
        self._restore()
        self._lock = threading.Lock()
        self._users = 0
        self._allowed = 1
        self._pool: ThreadPoolExecutor | None = None
        self._local = threading.local()

    def _restore(self) -> None:
        while self._saved:
            library, count = self._saved.pop()
            library.set_num_threads(count)

    def __enter__(self) -> int:
        with self._lock:
            if self._users == 0:
                libraries = _blas_libraries("scipy.linalg" in sys.modules)
                counts = [library.get_num_threads() for library in libraries]
                self._allowed = min(counts) if counts else _cores()
                for library, count in zip(libraries, counts, strict=True):
                    if count > 1:
                        self._saved.append((library, count))
                        library.set_num_threads(1)
            self._users += 1
        # A task that waited for the pool it runs on could wait for ever.
        return 1 if getattr(self._local, "in_pool", False) else self._allowed

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users = max(self._users - 1, 0)
            if self._users == 0:
                self._restore()

    def pool(self) -> ThreadPoolExecutor:
        with self._lock:
            if self._pool is None:
                # The caller works too. A spare thread would take turns with the others, and wake on a busy core.
                self._pool = ThreadPoolExecutor(max(_cores() - 1, 1), "separatrix", self._mark_worker)
            return self._pool

    def _mark_worker(self) -> None:
        self._local.in_pool = True


threads = _Threads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=threads._begin)
