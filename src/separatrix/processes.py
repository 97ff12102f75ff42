"""Working ahead in forked processes, on small tasks that hold the interpreter's lock and so gain nothing by threads.

The caller asks for the results in order, and computes each that no one has begun. The copies work from the other end.
A copy hands back only what succeeded, so errors arise in the caller, just as they do without copies.
"""

import gc
import mmap
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO, Generic, NoReturn, TypeVar

Result = TypeVar("Result")

_MOST_COPIES = 7
_MOST_CELLS = 4_000_000  # among all copies: a larger table has blocks enough for threads, which share their memory
_allowed = False


def allow_forks() -> None:
    """For the command. A library cannot know what else its process is doing, and only on Linux does BLAS bear forks."""
    global _allowed
    _allowed = sys.platform == "linux"


def spare_cores() -> int:
    """How many copies of this process may work beside it. Limits on BLAS's threads apply to them too."""
    if not (_allowed and all(map(_harmless, threading.enumerate()))):
        return 0
    from separatrix.blocks.threads import threads

    with threads as cores:
        return min(cores - 1, _MOST_COPIES)


def _harmless(thread: threading.Thread) -> bool:
    """A copy inherits every lock as it stands. Our pool is idle, and no task needs the progress bar's locks."""
    ours = thread is threading.current_thread() or thread.name.startswith("separatrix_")
    return ours or type(thread).__module__ == "rich.live"


@contextmanager
def ahead(tasks: Sequence[Callable[[], Result]], cells: int = 1) -> Iterator[list[Callable[[], Result]]]:
    """The same tasks, to be called in order. Their results must pickle, and they must not use Polars or print.

    `cells` is the size of the table that each works on.
    """
    if (copies := min(spare_cores(), len(tasks) - 1, _MOST_CELLS // max(cells, 1))) < 1:
        yield list(tasks)
        return
    work = _Work(tasks)
    gc.freeze()  # else each process searches the same objects for cycles, and copies their pages to do so
    try:
        with _signals_held(), suppress(OSError):  # the system has no room for another process
            for _ in range(copies):
                work.fork()
        yield [partial(work.result, place) for place in range(len(tasks))]
    finally:
        work.end()


@contextmanager
def _signals_held() -> Iterator[None]:
    """Python drops what a handler raises during a fork's hooks. A copy never leaves this block: its parent ends it.

    A mask would not do, as another thread then takes the signal and this one still runs the handler.
    """
    held: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {stop: signal.signal(stop, lambda number, _: held.append(number)) for stop in stops}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in held:
            signal.raise_signal(number)


class _Work(Generic[Result]):
    def __init__(self, tasks: Sequence[Callable[[], Result]]) -> None:
        self._tasks, self._parent = tasks, os.getpid()
        self._begun = mmap.mmap(-1, len(tasks))  # shared. It has no lock: at worst a task is done twice
        self._copies: dict[int, BinaryIO] = {}
        self._received: dict[int, Result] = {}

    def fork(self) -> None:
        reading, writing = os.pipe()
        with os.fdopen(writing, "wb") as sent:
            received = os.fdopen(reading, "rb")
            if (copy := os.fork()) == 0:
                self._serve(sent, received)
            self._copies[copy] = received

    def _serve(self, sent: BinaryIO, received: BinaryIO) -> NoReturn:
        try:
            from threadpoolctl import threadpool_limits

            received.close()
            threadpool_limits(1)
            done = {}
            for place in reversed(range(len(self._tasks))):
                if not self._begun[place] and os.getppid() == self._parent:
                    self._begun[place] = 1
                    with suppress(Exception):
                        done[place] = self._tasks[place]()
            pickle.dump(done, sent)
            sent.close()
        finally:
            os._exit(0)

    def result(self, place: int) -> Result:
        elsewhere = self._begun[place]
        self._begun[: place + 1] = b"\1" * (place + 1)
        for received in self._copies.values() if elsewhere else ():
            with suppress(EOFError, pickle.UnpicklingError):  # it was read before, or the copy was killed
                self._received |= pickle.load(received)
        return self._received.pop(place) if place in self._received else self._tasks[place]()

    def end(self) -> None:
        for copy, received in self._copies.items():
            received.close()
            with suppress(ProcessLookupError, ChildProcessError):  # where children are reaped unasked
                if os.waitpid(copy, os.WNOHANG)[0] == 0:
                    os.kill(copy, signal.SIGKILL)
                    os.waitpid(copy, 0)
        self._begun.close()
