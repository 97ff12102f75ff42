"""The command: choose workloads and guises, run them, and print the table."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks import report
from benchmarks.data import GUISES
from benchmarks.race import profile, race
from benchmarks.workload import PLAIN, Study, Variant, Workload
from benchmarks.workloads import discover


@click.command()
@click.argument("only", nargs=-1)
@click.option("--guise", multiple=True, help=f"Repeatable: all, or one of {', '.join(GUISES)}.")
@click.option("--scale", default=1.0, help="Multiply the number of rows by this.")
@click.option(
    "--budget",
    default=30.0,
    type=click.FloatRange(min=0),
    help="Seconds for a contestant to answer accurately; grows with --scale.",
)
@click.option("--ours-only", is_flag=True, help="Skip the peers.")
@click.option("--peer", multiple=True, help="Repeatable: time only the peers whose names hold this text.")
@click.option("--feature", multiple=True, help="Repeatable: sweep only the features whose names hold this text.")
@click.option("--profile", "profiled", is_flag=True, help="Add cProfile's account of our call.")
def main(
    only: Sequence[str],
    guise: Sequence[str],
    scale: float,
    budget: float,
    ours_only: bool,
    peer: Sequence[str],
    feature: Sequence[str],
    profiled: bool,
) -> None:
    """Time separatrix beside its peers. The exit status is 1 if separatrix fails or answers wrongly.

    ONLY names rows, by number (9, 9a) or by a word of the title (lda).
    """
    if not 0 < scale < math.inf:
        raise click.BadParameter("Give a positive number.", param_hint="--scale")
    jobs = [(job, name) for job in _chosen(only) for name in _guises(guise or [PLAIN])]
    rows = []
    for job, name in jobs:
        title = job.title + ("" if name == PLAIN else f" [{name}]")
        title += "" if scale == 1 else f" [rows x {scale:g}]"
        click.echo(f"{job.key}. {title}")
        if name != PLAIN and (not job.takes_guises if isinstance(job, Study) else name in job.skips):
            click.echo("  skipped: the guise does not apply")
            continue
        with TemporaryDirectory(prefix="separatrix-bench-") as folder:
            variant = Variant(name, scale, Path(folder), feature or [""])
            if isinstance(job, Study):
                findings, met = job.run(variant)
                click.echo(f"  {findings}")
                rows.append(report.study_row(job.key, title, met))
                continue
            seconds = budget * max(1.0, scale)
            result = race(
                job, variant, seconds, [] if ours_only else peer or [""], lambda e: click.echo(report.entry_line(e))
            )
            rows.append(report.race_row(job.key, title, result))
            if profiled and not rows[-1].failed:
                click.echo(profile(job, variant))
    click.echo(f"\n{report.table(rows)}")
    sys.exit(any(row.failed for row in rows))


def _chosen(words: Sequence[str]) -> list[Workload[Any] | Study]:
    jobs = discover()
    for word in words:
        if not any(_matches(job, word) for job in jobs):
            keys = " ".join(job.key for job in jobs)
            raise click.BadParameter(f"No workload matches {word!r}. The rows are: {keys}.")
    return [job for job in jobs if not words or any(_matches(job, word) for word in words)]


def _matches(job: Workload[Any] | Study, word: str) -> bool:
    if word[:1].isdigit():
        return word in (job.key, job.key.rstrip(ascii_lowercase))
    return word.lower() in f"{job.key} {job.title}".lower()


def _guises(names: Sequence[str]) -> list[str]:
    for name in names:
        if name != "all" and name not in GUISES:
            choices = ", ".join(GUISES)
            raise click.BadParameter(f"No guise is called {name!r}. Choose from: all, {choices}.")
    return list(GUISES if "all" in names else dict.fromkeys(names))


if __name__ == "__main__":
    main()
