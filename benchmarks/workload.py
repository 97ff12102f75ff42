"""What a module in `benchmarks.workloads` declares. The harness knows nothing else about it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

Data = TypeVar("Data")
Call: TypeAlias = Callable[[], Any]

PLAIN = "plain"
GUISE_GOAL = 2.0  # the ratio that no guise may fall below


@dataclass(frozen=True, slots=True)
class Variant:
    """The form in which a workload's data is wanted."""

    guise: str  # PLAIN, or a key of `data.GUISES`
    scale: float  # multiplies the number of rows
    folder: Path  # for the workload's files; removed afterwards
    features: Sequence[str] = ("",)  # a sweep times those whose names hold one of these texts


@dataclass(frozen=True, slots=True)
class Contestant(Generic[Data]):
    """One way to do a workload. It runs in a process of its own, so import a peer inside its functions.

    `settings` maps a label to a function that prepares, untimed, the call to be timed. They are tried
    in order, and the first with an accurate answer counts. `answer` turns what the call returned into
    what the workload's check takes, also untimed.
    """

    name: str
    settings: Mapping[str, Callable[[Data], Call]]
    answer: Callable[[Data, Any], Any]
    needs: str | None = None  # a module without which this contestant is skipped


@dataclass(frozen=True, slots=True)
class Timed:
    """What a call returns if it keeps its own time, as a peer in another environment must."""

    seconds: float
    result: Any


@dataclass(frozen=True, slots=True)
class Check:
    """An answer is accurate when its error is at most the tolerance. NaN is not."""

    error: Callable[[Any], float]
    tolerance: float


@dataclass(frozen=True, slots=True)
class Workload(Generic[Data]):
    """A race between separatrix and its peers on the same data."""

    key: str  # the row's number, with a letter if the row has parts: "9a"
    title: str
    goal: float  # the time of the fastest accurate peer over ours
    data: Callable[[Variant], Data]
    ours: Contestant[Data]
    peers: Callable[[Data], Sequence[Contestant[Data]]]  # a dependable one first: it sets the cut-off
    check: Callable[[Data], Check]
    allowance: Callable[[Data], float] | None = None  # bytes we may add; inf: no limit; None: not measured
    skips: frozenset[str] = frozenset()  # guises that mean nothing here
    profiled: Contestant[Data] | None = None  # stands in for `ours` where that starts another process


@dataclass(frozen=True, slots=True)
class Study:
    """A measurement that is not a race. `run` gives a line of findings, and whether its goal was met."""

    key: str
    title: str
    run: Callable[[Variant], tuple[str, bool]]
    takes_guises: bool = False


def ladder(prepare: Callable[[float, Data], Call], tolerances: Iterable[float]) -> dict[str, Callable[[Data], Call]]:
    """The settings of an iterative peer, from the loosest tolerance to the tightest."""
    return {f"tol {tol:.0e}": partial(prepare, tol) for tol in sorted(tolerances, reverse=True)}
