"""Run one workload: each contestant in turn, alone on the machine, at its fastest accurate setting."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from time import sleep
from typing import Any

import joblib

from benchmarks.worker import ContestantError, Stage, Worker, started
from benchmarks.workload import GUISE_GOAL, PLAIN, Check, Contestant, Variant, Workload

HOPELESS = 3.0  # a peer is dropped once a call takes this many times the leading peer's time...
GRACE_SECONDS = 2.0  # ...and this much more, for what a first call loads or compiles
CONTENDING = 1.3  # a peer within this factor of the leader is given repeats
SETTLE_SECONDS = 0.2  # BLAS threads spin for a moment after the check has used them
WARM_UP_SCALE = 0.01


@dataclass(frozen=True, slots=True)
class Entry:
    """How one contestant did. Only an accurate answer has a time."""

    name: str
    note: str  # the setting and its error, or why there is no time
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Memory:
    added: int
    allowance: float


@dataclass(frozen=True, slots=True)
class Race:
    ours: Entry
    leader: Entry | None  # the fastest accurate peer
    goal: float
    memory: Memory | None

    @property
    def ratio(self) -> float | None:
        if self.ours.seconds is None or self.leader is None or self.leader.seconds is None:
            return None
        return self.leader.seconds / self.ours.seconds


def race(
    workload: Workload[Any], variant: Variant, budget: float, peers: Sequence[str], show: Callable[[Entry], None]
) -> Race:
    """Time separatrix, then each peer whose name holds one of `peers`. `show` gets each entry as it is known."""
    data = workload.data(variant)
    file = _saved(data, variant)
    check = workload.check(data)
    ours = _enter(workload.ours, file, check, budget, math.inf, tuned=False)
    memory = None
    if workload.allowance and ours.seconds is not None and sys.platform == "linux":
        try:
            memory = Memory(_added_bytes(workload, variant, file), workload.allowance(data))
        except ContestantError as failure:
            ours = Entry(ours.name, f"failed while its memory was measured: {failure}")
    show(ours)

    leader, lead = None, math.inf
    for peer in (p for p in (workload.peers(data) if peers else ()) if any(text in p.name for text in peers)):
        entry = _enter(peer, file, check, budget, lead, tuned=True)
        show(entry)
        if entry.seconds is not None and entry.seconds < lead:
            leader, lead = entry, entry.seconds
    return Race(ours, leader, workload.goal if variant.guise == PLAIN else GUISE_GOAL, memory)


def profile(workload: Workload[Any], variant: Variant) -> str:
    """cProfile's account of our call."""
    with started() as worker:
        _ready(worker, workload.profiled or workload.ours, _saved(workload.data(variant), variant))
        return worker.ask(None, Stage.profile)


def _enter(contestant: Contestant[Any], file: Path, check: Check, budget: float, lead: float, tuned: bool) -> Entry:
    """Time a contestant in a process of its own. `lead` is the time to beat.

    A peer's threads can fight those of BLAS, so a `tuned` one is also tried with BLAS held to one.
    """
    if contestant.needs and find_spec(contestant.needs) is None:
        reason = f"{contestant.needs} is not installed, or has no build for this platform"
        return Entry(contestant.name, f"skipped: {reason}")
    try:
        with started() as worker:
            worker.ask(None, Stage.load, file)
            entry = _first_accurate(worker, contestant, check, budget, lead)
            return _on_one_thread(worker, entry, check, lead) if tuned else entry
    except ContestantError as failure:
        return Entry(contestant.name, f"failed: {failure}")


def _first_accurate(worker: Worker, contestant: Contestant[Any], check: Check, budget: float, lead: float) -> Entry:
    """Time the first setting whose answer passes, if the calls that find it fit in `budget` seconds."""
    patience, miss = HOPELESS * lead + GRACE_SECONDS, ""
    for setting in contestant.settings:
        worker.ask(None, Stage.prepare, contestant, setting)
        at, limit = f" at {setting}" if setting else "", max(0.0, min(patience, budget))
        try:
            seconds, answer = worker.ask(limit, Stage.attempt, None)
        except TimeoutError:
            cause = "too slow to lead" if patience <= budget else "out of budget"
            return Entry(contestant.name, _joined(f"cut off after {limit:.1f} s{at}", cause, miss))
        error = check.error(answer)
        if error <= check.tolerance:
            note = _joined(setting, f"error {error:.0e}")
            return Entry(contestant.name, note, _best(worker, None, seconds, lead))
        budget -= seconds
        miss = f"error {error:.1e} > {check.tolerance:.0e}{at}"
    return Entry(contestant.name, f"inaccurate: {miss}")


def _on_one_thread(worker: Worker, entry: Entry, check: Check, lead: float) -> Entry:
    """The entry with BLAS held to one thread, if that is faster and still accurate."""
    if entry.seconds is None:
        return entry
    first, answer = worker.ask(None, Stage.attempt, 1)
    seconds = _best(worker, 1, first, min(lead, entry.seconds))
    if seconds < entry.seconds and check.error(answer) <= check.tolerance:
        return Entry(entry.name, f"{entry.note}, one BLAS thread ({entry.seconds:.3g} s on all)", seconds)
    return entry


def _best(worker: Worker, blas_threads: int | None, first: float, lead: float) -> float:
    """The best of several calls, unless the first was too far behind `lead` for repeats to matter."""
    if first > CONTENDING * lead + SETTLE_SECONDS:
        return first
    sleep(SETTLE_SECONDS)
    return min(first, worker.ask(None, Stage.best_seconds, blas_threads))


def _added_bytes(workload: Workload[Any], variant: Variant, file: Path) -> int:
    """The peak that our first full-sized call adds, after a small one has loaded the code."""
    small = replace(variant, scale=variant.scale * WARM_UP_SCALE, folder=variant.folder / "warm-up")
    small.folder.mkdir()
    small_file = _saved(workload.data(small), small)
    with started() as worker:
        _ready(worker, workload.ours, small_file)
        worker.ask(None, Stage.attempt, None)
        _ready(worker, workload.ours, file)
        return worker.ask(None, Stage.added_bytes)


def _ready(worker: Worker, ours: Contestant[Any], file: Path) -> None:
    worker.ask(None, Stage.load, file)
    worker.ask(None, Stage.prepare, ours, next(iter(ours.settings)))


def _saved(data: object, variant: Variant) -> Path:
    file = variant.folder / "data.joblib"
    joblib.dump(data, file)
    return file


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
