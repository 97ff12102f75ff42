"""A fresh process for each contestant.

Its spinning threads and patched modules end with it, and a hopeless call can be stopped midway.
"""

import cProfile
import ctypes
import io
import multiprocessing
import os
import pstats
import re
import signal
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter
from typing import Any, Concatenate, ParamSpec, TypeVar
from unittest.mock import patch

import cloudpickle
import joblib
from threadpoolctl import threadpool_limits

from benchmarks.workload import Call, Contestant, Timed

Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")

REPEATS = 5
LEAST_SECONDS = 2.0  # short calls repeat for this long, as a busy moment of the host would otherwise hit them alone
MOST_SECONDS = 3.0  # long calls stop repeating after this long


class ContestantError(Exception):
    """A contestant raised, and this holds its traceback, or its process died."""


class Stage:
    """What lives in the contestant's process: the data, and the call that is ready to run."""

    data: Any
    contestant: Contestant[Any]
    call: Call

    def prepare(self, contestant: Contestant[Any], setting: str) -> None:
        self.contestant = contestant
        self.call = contestant.settings[setting](self.data)

    def load(self, file: Path) -> None:
        self.data = joblib.load(file)

    def run(self) -> Timed:
        start = perf_counter()
        result = self.call()
        seconds = perf_counter() - start
        return result if isinstance(result, Timed) else Timed(seconds, result)

    def attempt(self, blas_threads: int | None) -> tuple[float, Any]:
        """The seconds of one call, and its answer."""
        with _blas_held_to(blas_threads):
            timed = self.run()
        return timed.seconds, self.contestant.answer(self.data, timed.result)

    def best_seconds(self, blas_threads: int | None) -> float:
        times: list[float] = []
        with _blas_held_to(blas_threads):
            start = perf_counter()
            while perf_counter() - start < (MOST_SECONDS if len(times) < REPEATS else LEAST_SECONDS):
                times.append(self.run().seconds)
        return min(times)

    def added_bytes(self) -> int:
        """How far one call lifts the resident size, by Linux's count, which sees native allocations too."""
        ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse freed pages unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak to the present size
        before = _peak_bytes()
        self.call()
        return _peak_bytes() - before

    def profile(self) -> str:
        """The costliest functions, on one thread because cProfile would miss the work of the others."""
        profiler, text = cProfile.Profile(), io.StringIO()
        with threadpool_limits(1):
            self.call()
            calls, start = 0, perf_counter()
            while perf_counter() - start < LEAST_SECONDS:
                profiler.runcall(self.call)
                calls += 1
        stats = pstats.Stats(profiler, stream=text).strip_dirs()
        stats.sort_stats("cumulative").print_stats(30).sort_stats("tottime").print_stats(15)
        return f"Totals of {calls} calls, on one thread:\n{text.getvalue()}"


@dataclass(frozen=True, slots=True)
class Worker:
    """The harness's end of the pipe to a `Stage`."""

    pipe: Connection

    def ask(
        self,
        seconds: float | None,
        method: Callable[Concatenate[Stage, Arguments], Reply],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Reply:
        """Run a method of the stage. Raise `TimeoutError` if it takes more than `seconds`."""
        try:
            self.pipe.send_bytes(cloudpickle.dumps((method, args, kwargs)))
            if not self.pipe.poll(seconds):
                raise TimeoutError
            reply: Reply = self.pipe.recv()
        except (EOFError, ConnectionError) as error:
            raise ContestantError("its process died") from error
        if isinstance(reply, ContestantError):
            raise reply
        return reply


@contextmanager
def started() -> Iterator[Worker]:
    """Start a worker, and end it afterwards together with any process that it started."""
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    process = context.Process(target=_serve, args=(far,))
    process.start()
    far.close()
    try:
        yield Worker(near)
    finally:
        assert process.pid is not None
        with suppress(ProcessLookupError):  # it has not formed its group yet
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
        near.close()


def _serve(pipe: Connection) -> None:
    os.setsid()
    stage = Stage()
    while True:
        request = pipe.recv_bytes()
        warnings.simplefilter("ignore")  # each time, as peers add filters; the check judges convergence
        try:
            method, args, kwargs = cloudpickle.loads(request)
            pipe.send(method(stage, *args, **kwargs))
        except Exception:
            pipe.send(ContestantError(traceback.format_exc().strip()))


@contextmanager
def _blas_held_to(threads: int | None) -> Iterator[None]:
    """Limit BLAS here, and in any process that the call starts. None leaves it alone."""
    environment = {} if threads is None else {"OPENBLAS_NUM_THREADS": str(threads)}
    with threadpool_limits(threads, user_api="blas"), patch.dict(os.environ, environment):
        yield


def _peak_bytes() -> int:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)
