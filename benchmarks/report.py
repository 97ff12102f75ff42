"""The lines printed as a run goes, and the table at its end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.race import Entry, Memory, Race

HEADINGS = (
    "#",
    "Workload",
    "Ours, s",
    "Fastest accurate peer",
    "Peer, s",
    "Ratio",
    "Goal",
    "Result",
    "Added MiB",
)
MIB = 2**20


@dataclass(frozen=True, slots=True)
class Row:
    cells: tuple[str, ...]  # under HEADINGS
    failed: bool  # separatrix gave no accurate answer


def entry_line(entry: Entry) -> str:
    return f"  {entry.name:<42}{_seconds(entry.seconds):>10}  {entry.note}"


def race_row(key: str, title: str, race: Race) -> Row:
    failed = race.ours.seconds is None
    if race.ratio is None:
        ratio, result = "-", "FAILED" if failed else "accurate"
    else:  # rounded down, so that a ratio short of its goal never prints as the goal
        ratio, result = f"{math.floor(100 * race.ratio) / 100:.2f}x", _met(race.ratio >= race.goal)
    peer = (race.leader.name, _seconds(race.leader.seconds)) if race.leader else ("-", "-")
    ours, goal = _seconds(race.ours.seconds), f"{race.goal:g}x"
    return Row((key, title, ours, *peer, ratio, goal, result, _memory(race.memory)), failed)


def study_row(key: str, title: str, met: bool) -> Row:
    return Row((key, title, "-", "-", "-", "-", "-", _met(met), "-"), failed=False)


def table(rows: Sequence[Row]) -> str:
    """A Markdown table, aligned to read well on a terminal too."""
    lines = [HEADINGS, *(row.cells for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _met(met: bool) -> str:
    return "met" if met else "short"


def _seconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.3g}"


def _memory(memory: Memory | None) -> str:
    if memory is None:
        return "-"
    added = f"{memory.added / MIB:.0f}"
    if math.isinf(memory.allowance):
        return added
    return f"{added} of {memory.allowance / MIB:.0f}" + (", OVER" if memory.added > memory.allowance else "")
