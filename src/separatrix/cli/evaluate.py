"""What `evaluate` writes and prints."""

from dataclasses import asdict
from pathlib import Path

from separatrix.cli.options import check_folder, default_folder
from separatrix.cli.terminal import console, literal, mistakes, show_findings, show_written
from separatrix.cli.verdict import show_performance
from separatrix.files import PathLike
from separatrix.findings import counted
from separatrix.metrics.reliability import Calibration
from separatrix.model.model import load
from separatrix.report.prose import on_drift, on_subgroups
from separatrix.report.record import Results
from separatrix.study.evaluate import examine
from separatrix.study.options import Options
from separatrix.tables.read import Reading


def run_evaluate(
    model_path: PathLike,
    data: PathLike,
    reading: Reading,
    out: Path | None,
    weights: str | None,
    by: str | None,
    allow: tuple[str, ...],
) -> None:
    """The whole `evaluate` command. The default folder is <DATA's stem>-evaluation."""
    folder = out or default_folder(Path(data), "evaluation")
    with mistakes():
        check_folder(folder)
        model = load(model_path)
    with mistakes(data):
        found = examine(
            model, data, Options(target=model.target, weights=weights, by=by, allow=allow, **asdict(reading))
        )
    with mistakes():
        written = found.save(folder)
    show_findings(found.findings)
    _show(found.record)
    show_written(written)


def _show(record: Results) -> None:
    out = console()
    event = "" if record.event is None else f" The event is {record.event!r}."
    out.print(
        literal(f"The {record.chosen} model of {record.target!r} on {counted(record.rows, 'row')}.{event}", "bold")
    )
    out.print(f"{str(record.basis).capitalize()}, with 95% intervals:")
    show_performance(record)
    if record.event is not None and record.judgement is not None:
        for curve in record.judgement.assessment.curves:
            if curve.calibration is not None:
                out.print(literal(_on_calibration(curve.calibration)))
    if record.subgroups is not None:
        out.print(literal(f"By {record.subgroups.column!r}: {on_subgroups(record.subgroups)}"))
    if record.drift is not None:
        out.print(literal(on_drift(record.drift)))


def _on_calibration(found: Calibration) -> str:
    slope = "" if found.slope is None else f" The calibration slope is {found.slope:.2f}."
    return f"The mean risk is {found.predicted:.1%}, and the share of events {found.observed:.1%}.{slope}"
