"""Sparing the command's process the waste of starting and ending."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

from separatrix.processes import allow_forks


@contextmanager
def brief_process() -> Iterator[None]:
    """Settings that suit a process of our own, which a library could not impose."""
    # OpenBLAS's idle threads spin for some 0.1 s after each copy of it loads, on cores that have work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # the base-2 logarithm of the cycles that they wait
    # Imports make many objects that all live on. Searching them for cycles, as they load and at exit, is wasted.
    gc.set_threshold(200_000)
    # A thread that only hands arrays to a library would otherwise wait 5 ms, each time, for one that is importing.
    sys.setswitchinterval(2e-4)
    # A batch queue or a closing terminal ends a job with these. Unwinding removes a long file's temporary copies.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    # Messages spell out what the locale cannot encode. CSV and SQL go to the buffer, as UTF-8, and so stay exact.
    if isinstance(sys.stdout, io.TextIOWrapper):  # it is None if closed
        sys.stdout.reconfigure(errors="backslashreplace")
    allow_forks()
    statuses: list[object] = []
    atexit.register(_leave, statuses)  # before the libraries register theirs, so that it runs after them
    try:
        yield
    except SystemExit as end:
        statuses.append(end.code)
        raise
    finally:
        gc.freeze()


def _leave(statuses: list[object]) -> None:
    """After a success, skip taking a thousand modules apart. Threads have ended, and temporary files are gone."""
    if statuses == [0]:
        with suppress(OSError):  # Python's own ending will report it
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(0)


def load_reader() -> None:
    """Polars, as it loads, has system calls resume after Ctrl-C, which then would not end a wait for standard input."""
    import_module("separatrix.tables.read")
    if sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, True)


@contextmanager
def importing_while_reading(module: str) -> Iterator[None]:
    """Import a module in another thread, as Polars parses without the interpreter's lock.

    An import that fails here fails again where the module is needed. The block must not enter `blocks.threads`,
    which lists the BLAS libraries that are loaded, and would miss one that is on its way.
    """
    from concurrent.futures import ThreadPoolExecutor

    load_reader()  # first, so that parsing starts as soon as it can
    with ThreadPoolExecutor(1) as pool:
        pool.submit(import_module, module)
        yield
