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
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any, BinaryIO, Generic, TypeVar

Result = TypeVar("Result")

_MOST_COPIES = 7
_MOST_CELLS = 4_000_000  # among all copies: a larger table has blocks enough for threads, which share their memory
_allowed = False
_standing_by: dict[str, tuple[BinaryIO, "_Copy"]] = {}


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


class _Copy:
    """A forked process that does some work and sends back the result."""

    def __init__(self, work: Callable[[], object]) -> None:
        reading, writing = os.pipe()
        with os.fdopen(writing, "wb") as sent:
            self._received = os.fdopen(reading, "rb")
            if (number := os.fork()) == 0:
                try:
                    self._received.close()
                    pickle.dump(work(), sent)
                    sent.close()
                finally:
                    os._exit(0)
        self._number = number

    def result(self) -> Any:
        """None if it was read before, or the copy failed."""
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(self._received)

    def end(self) -> None:
        self._received.close()
        with suppress(ProcessLookupError, ChildProcessError):  # where children are reaped unasked
            if os.waitpid(self._number, os.WNOHANG)[0] == 0:
                os.kill(self._number, signal.SIGKILL)
                os.waitpid(self._number, 0)


class _Work(Generic[Result]):
    def __init__(self, tasks: Sequence[Callable[[], Result]]) -> None:
        self._tasks, self._parent = tasks, os.getpid()
        self._begun = mmap.mmap(-1, len(tasks))  # shared. It has no lock: at worst a task is done twice
        self._copies: list[_Copy] = []
        self._received: dict[int, Result] = {}

    def fork(self) -> None:
        self._copies.append(_Copy(self._from_the_end))

    def _from_the_end(self) -> dict[int, Result]:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)
        done = {}
        for place in reversed(range(len(self._tasks))):
            if not self._begun[place] and os.getppid() == self._parent:
                self._begun[place] = 1
                with suppress(Exception):
                    done[place] = self._tasks[place]()
        return done

    def result(self, place: int) -> Result:
        elsewhere = self._begun[place]
        self._begun[: place + 1] = b"\1" * (place + 1)
        for copy in self._copies if elsewhere else ():
            self._received |= copy.result() or {}
        return self._received.pop(place) if place in self._received else self._tasks[place]()

    def end(self) -> None:
        for copy in self._copies:
            copy.end()
        self._begun.close()


@contextmanager
def standing_by(function: str) -> Iterator[None]:
    """Have a copy import a function, named as "module:name", while this process has work for only one core."""
    with ExitStack() as stack:
        if spare_cores():
            with _signals_held(), suppress(OSError):
                reading, writing = os.pipe()
                with os.fdopen(reading, "rb") as asked:
                    asking = stack.enter_context(os.fdopen(writing, "wb"))
                    copy = _Copy(partial(_when_asked, function, asked, asking))
                stack.callback(copy.end)
                stack.callback(_standing_by.pop, function, None)
                _standing_by[function] = asking, copy
        yield


def _when_asked(function: str, asked: BinaryIO, asking: BinaryIO) -> Any:
    asking.close()  # so that the wait ends if the parent does
    return resolve_name(function)(pickle.load(asked))


def called(function: str, argument: object) -> Any:
    """The function's value, from a copy that is standing by, or else from this process."""
    if function in _standing_by:
        asking, copy = _standing_by.pop(function)
        with suppress(BrokenPipeError), asking:
            pickle.dump(argument, asking)
        if (result := copy.result()) is not None:
            return result
    return resolve_name(function)(argument)
