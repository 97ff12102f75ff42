"""The terminal: results go to standard output, and progress, findings and errors to standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from click.exceptions import Exit
from rich.console import Console
from rich.text import Text

from separatrix.findings import DataError, Finding

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_QUIET_SECONDS = 0.3  # work that ends sooner shows no bar


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def literal(text: object, style: str = "") -> Text:
    """Users' text as it is: markup means nothing, and a control code is spelled out."""
    return Text(_CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text)), style=style)


def prints_to_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def print_bytes(content: bytes) -> None:
    """Write all of it to standard output, or fail. A write that fills the disk takes a part, and raises nothing."""
    if sys.stdout is None:
        raise DataError("Standard output is closed. Name a file with --out.")
    stream, rest = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), memoryview(content)
    try:
        while rest:
            rest = rest[stream.write(rest) :]
    except BrokenPipeError:  # the reader has had enough, and Click ends quietly
        raise
    except OSError as error:
        raise DataError(f"The output is cut short: {error.strerror}. Make room, or write it elsewhere.") from None


def show_findings(findings: Iterable[Finding]) -> None:
    errors = console(stderr=True)
    for finding in findings:
        errors.print(Text.assemble((f"{finding.kind}: ", "yellow"), literal(finding.message)), soft_wrap=True)


def show_written(files: Sequence[Path]) -> None:
    """Name some files of one folder."""
    console().print(literal(f"Wrote {', '.join(file.name for file in files)} to {files[0].parent}"), soft_wrap=True)


@contextmanager
def mistakes(source: object = None) -> Iterator[None]:
    """End a user's mistake with its message, under the name of the file that it is about, and status 2."""
    try:
        yield
    except DataError as error:
        name = "standard input" if str(source) == "-" else str(source)
        where = "" if source is None or name in str(error) else f"{name}: "
        console(stderr=True).print(Text.assemble(("error: ", "bold red"), literal(f"{where}{error}")), soft_wrap=True)
        raise Exit(2) from None


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Give a function to report progress to. On a terminal, long work then shows a bar."""
    errors = console(stderr=True)
    if not errors.is_terminal:
        yield lambda *_: None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn(), console=errors, transient=True)
    task, started = bar.add_task("Reading", total=None), time.monotonic()

    def report(doing: str, done: int, total: int) -> None:
        bar.update(task, description=doing, completed=done, total=total)
        if time.monotonic() - started > _QUIET_SECONDS:
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
