"""The sweep: every feature on shapes that nothing was tuned to, ranked from the worst.

It is a search for slow paths, and so quick and rough. All calls share one process, and the peer is scikit-learn.
The numbered rows check the answers.
"""

import math
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from time import perf_counter

from benchmarks.data import GUISES, Recipe, generate
from benchmarks.features import Case, Feature, features
from benchmarks.workload import GUISE_GOAL, Call, Study, Variant

WIDTHS = {100: (4, 300), 10_000: (7, 150), 1_000_000: (7, 60)}  # narrow and wide, by rows
CLASSES = (2, 20)
MOST_SECONDS = 60.0
FAR_BEHIND = 5.0  # a peer is stopped at this many times our time
REPEAT_SECONDS = 0.3


@dataclass(frozen=True, slots=True)
class Timing:
    title: str
    seconds: float
    peer: float | None  # the fastest peer's seconds; infinite if each was stopped
    reading: float  # the seconds of one sum over the table

    @property
    def ratio(self) -> float:
        return math.inf if self.peer is None else self.peer / self.seconds

    def __str__(self) -> str:
        beside = f"{self.ratio:.2f}x" if self.ratio < math.inf else f"over {FAR_BEHIND:g}x"
        return f"{self.title:<68}{self.seconds:>10.3g} s  " + (
            f"{self.seconds / self.reading:,.0f} reads" if self.peer is None else beside
        )


class _Overdue(BaseException):
    """Not an `Exception`, which `sx.fit` would take for the failure of one candidate."""


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _Overdue

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def best_seconds(prepare: Callable[[], Call], limit: float) -> float:
    """The best of the calls that fit in a moment, after one that may load code. Infinite if that passes `limit`."""
    times: list[float] = []
    try:
        with _deadline(MOST_SECONDS):
            call = prepare()
        while sum(times[1:]) < REPEAT_SECONDS and len(times) < 20 and min(times, default=0.0) < 10 * REPEAT_SECONDS:
            with _deadline(limit):
                start = perf_counter()
                call()
                times.append(perf_counter() - start)
    except _Overdue:
        pass
    return min(times, default=math.inf)


def _peer_seconds(feature: Feature, ours: float) -> float | None:
    """None if there is no peer, or each refuses the table."""
    times = []
    for peer in feature.peers:
        try:
            times.append(best_seconds(peer, min(FAR_BEHIND * ours + REPEAT_SECONDS, MOST_SECONDS)))
        except ValueError:
            continue
    return min(times, default=None)


def _timings(rows: int, variant: Variant) -> Iterator[Timing]:
    from matplotlib import pyplot

    from separatrix import DataError

    for columns, classes in product(WIDTHS[rows], CLASSES):
        recipe = Recipe(max(round(rows * variant.scale), 100), columns, classes, signal=0.8)
        case = Case(generate(replace(recipe, **GUISES[variant.guise])), variant.folder)
        reading = best_seconds(lambda X=case.table.X: X.sum, MOST_SECONDS)
        for feature in (f for f in features(case) if any(word in f.name for word in variant.features)):
            title = f"{feature.name}, {recipe.rows:,} x {columns}, {classes} classes"
            try:
                ours = best_seconds(feature.ours, MOST_SECONDS)
            except DataError as refusal:
                print(f"  {title}: refused. {refusal}", file=sys.stderr)
                continue
            yield (timing := Timing(title, ours, _peer_seconds(feature, ours), reading))
            print(f"  {timing}", file=sys.stderr)
            pyplot.close("all")


def _run(rows: int, variant: Variant) -> tuple[str, bool]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        timings = sorted(_timings(rows, variant), key=lambda timing: (timing.ratio, -timing.seconds / timing.reading))
    raced = [timing for timing in timings if timing.peer is not None]
    alone = [timing for timing in timings if timing.peer is None]
    lines = ["Beside the fastest peer:", *map(str, raced), "Beside one sum over the table:", *map(str, alone)]
    return "\n  ".join(lines), all(timing.ratio >= GUISE_GOAL for timing in raced)


WORKLOADS = tuple(
    Study(f"sweep-{key}", f"Every feature, on {rows:,} rows", partial(_run, rows), takes_guises=True)
    for key, rows in zip("abc", WIDTHS, strict=True)
)
