"""The command: choose workloads and guises, run them, and print the table."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from benchmarks import report
from benchmarks.data import GUISES
from benchmarks.race import profile, race
from benchmarks.workload import PLAIN, Study, Variant, Workload
from benchmarks.workloads import discover


def main(
    only: Annotated[
        list[str] | None, typer.Argument(help="Rows, by number (9, 9a) or by a word of the title (lda).")
    ] = None,
    guise: Annotated[list[str] | None, typer.Option(help=f"Repeatable: all, or one of {', '.join(GUISES)}.")] = None,
    scale: Annotated[float, typer.Option(help="Multiply the number of rows by this.")] = 1.0,
    budget: Annotated[
        float, typer.Option(min=0, help="Seconds for a contestant to answer accurately; grows with --scale.")
    ] = 30.0,
    ours_only: Annotated[bool, typer.Option("--ours-only", help="Skip the peers.")] = False,
    peer: Annotated[
        list[str] | None, typer.Option(help="Repeatable: time only the peers whose names hold this text.")
    ] = None,
    feature: Annotated[
        list[str] | None, typer.Option(help="Repeatable: sweep only the features whose names hold this text.")
    ] = None,
    profiled: Annotated[bool, typer.Option("--profile", help="Add cProfile's account of our call.")] = False,
) -> None:
    """Time separatrix beside its peers. The exit status is 1 if separatrix fails or answers wrongly."""
    if not 0 < scale < math.inf:
        raise typer.BadParameter("Give a positive number.", param_hint="--scale")
    jobs = [(job, name) for job in _chosen(only or []) for name in _guises(guise or [PLAIN])]
    rows = []
    for job, name in jobs:
        title = job.title + ("" if name == PLAIN else f" [{name}]")
        title += "" if scale == 1 else f" [rows x {scale:g}]"
        typer.echo(f"{job.key}. {title}")
        if name != PLAIN and (not job.takes_guises if isinstance(job, Study) else name in job.skips):
            typer.echo("  skipped: the guise does not apply")
            continue
        with TemporaryDirectory(prefix="separatrix-bench-") as folder:
            variant = Variant(name, scale, Path(folder), feature or [""])
            if isinstance(job, Study):
                findings, met = job.run(variant)
                typer.echo(f"  {findings}")
                rows.append(report.study_row(job.key, title, met))
                continue
            seconds = budget * max(1.0, scale)
            result = race(
                job, variant, seconds, [] if ours_only else peer or [""], lambda e: typer.echo(report.entry_line(e))
            )
            rows.append(report.race_row(job.key, title, result))
            if profiled and not rows[-1].failed:
                typer.echo(profile(job, variant))
    typer.echo(f"\n{report.table(rows)}")
    sys.exit(any(row.failed for row in rows))


def _chosen(words: Sequence[str]) -> list[Workload[Any] | Study]:
    jobs = discover()
    for word in words:
        if not any(_matches(job, word) for job in jobs):
            keys = " ".join(job.key for job in jobs)
            raise typer.BadParameter(f"No workload matches {word!r}. The rows are: {keys}.")
    return [job for job in jobs if not words or any(_matches(job, word) for word in words)]


def _matches(job: Workload[Any] | Study, word: str) -> bool:
    if word[:1].isdigit():
        return word in (job.key, job.key.rstrip(ascii_lowercase))
    return word.lower() in f"{job.key} {job.title}".lower()


def _guises(names: Sequence[str]) -> list[str]:
    for name in names:
        if name != "all" and name not in GUISES:
            choices = ", ".join(GUISES)
            raise typer.BadParameter(f"No guise is called {name!r}. Choose from: all, {choices}.")
    return list(GUISES if "all" in names else dict.fromkeys(names))


if __name__ == "__main__":
    typer.run(main)
