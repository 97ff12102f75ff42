"""`sx.fit`, and the study that it gives back."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from separatrix.files import PathLike, write_together
from separatrix.findings import DataError, Finding, warn
from separatrix.model.file import readable_json
from separatrix.model.model import Model
from separatrix.model.profile import profile
from separatrix.processes import called
from separatrix.report import RENDER
from separatrix.report.record import Results
from separatrix.study.contest import Progress
from separatrix.study.options import Options, options_from
from separatrix.study.outcome import Outcome, run
from separatrix.study.results import gather
from separatrix.study.sample import sample_size, sampled
from separatrix.study.source import Source, whole_source


@dataclass(frozen=True, eq=False)
class Reported:
    """A model and its results, with the page that shows them."""

    model: Model
    record: Results
    findings: list[Finding]  # in full: those of `record` quote no cell of a column that was set aside

    @cached_property
    def results(self) -> dict[str, Any]:
        """results.json, as a dict."""
        return msgspec.json.decode(msgspec.json.encode(self.record))  # type: ignore[no-any-return]

    @cached_property
    def report(self) -> str | None:
        """report.html, or None for a run without a report or without validation."""
        if self.record.provenance is None:
            return None
        return called(RENDER, self.record)  # type: ignore[no-any-return]

    def _repr_html_(self) -> str | None:
        from separatrix.report.page import framed

        return None if self.report is None else framed(self.report)

    def _write(self, folder: PathLike, others: dict[str, bytes]) -> list[Path]:
        """Replace the files together. A page that is not replaced would describe an earlier run, so it goes."""
        page = {} if self.report is None else {"report.html": self.report.encode()}
        files = {**others, "results.json": readable_json(self.record), **page}
        write_together({Path(folder, name): content for name, content in files.items()})
        if not page and (stale := Path(folder, "report.html")).is_file():
            try:
                stale.unlink()
            except OSError as error:
                raise DataError(f"Cannot remove {str(stale)!r}, which is of an earlier model. Delete it.") from error
        return [Path(folder, name) for name in files]


class Study(Reported):
    """The chosen model, and what was found on the way to it."""

    def save(self, folder: PathLike) -> list[Path]:
        """Write model.json, results.json and report.html. If that fails, the earlier ones stay whole."""
        return self._write(folder, {"model.json": self.model.to_json()})

    def __repr__(self) -> str:
        return f"<Study: chose {self.record.chosen} for {self.record.target!r} on {self.record.rows:,} rows>"


def fit(data: Any, target: str, **options: Any) -> Study:
    """Take a table, as a path or a frame, to a validated model. The keywords are the command's options."""
    study = conduct(data, options_from({"target": target, **options}))
    warn(study.findings)
    return study


def conduct(data: Any, options: Options, progress: Progress = lambda *_: None, source: Source | None = None) -> Study:
    """`source` is the table, if it has been read already."""
    if (source := source or whole_source(data, options)) is not None:
        return _study(run(source, options, progress), data, options, progress)
    from separatrix.study.large import counted_in_full, opened

    with opened(data, options) as (source, refit):
        outcome = run(source, options, progress, refit)
        study = _study(outcome, data, options, progress)
    return replace(study, record=counted_in_full(study.record, outcome))


def _study(outcome: Outcome, data: Any, options: Options, progress: Progress) -> Study:
    sample = sampled(outcome.prepared.data, sample_size(len(outcome.model.features)), options.seed)
    outcome = replace(outcome, model=replace(outcome.model, profile=profile(outcome.model, sample)))
    return Study(outcome.model, *gather(outcome, data, progress))
