"""`sx.fit`, and the study that it gives back."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from separatrix.files import PathLike, write_together
from separatrix.findings import Finding, warn
from separatrix.model.file import readable_json
from separatrix.model.model import Model
from separatrix.study.contest import Progress
from separatrix.study.options import Options, options_from
from separatrix.study.outcome import run
from separatrix.study.results import Results, gather
from separatrix.study.source import load_source


@dataclass(frozen=True, eq=False)
class Study:
    """The chosen model, and what was found on the way to it."""

    model: Model
    record: Results

    @cached_property
    def results(self) -> dict[str, Any]:
        """results.json, as a dict."""
        return msgspec.json.decode(msgspec.json.encode(self.record))  # type: ignore[no-any-return]

    @property
    def findings(self) -> list[Finding]:
        return self.record.findings

    def save(self, folder: PathLike) -> list[Path]:
        """Write model.json and results.json into a folder. If that fails, the earlier ones stay whole."""
        contents = {
            Path(folder, "model.json"): self.model.to_json(),
            Path(folder, "results.json"): readable_json(self.record),
        }
        write_together(contents)
        return list(contents)

    def __repr__(self) -> str:
        return f"<Study: chose {self.record.chosen} for {self.record.target!r} on {self.record.rows:,} rows>"


def fit(data: Any, target: str, **options: Any) -> Study:
    """Take a table, as a path or a frame, to a validated model. The keywords are the command's options."""
    study = conduct(data, options_from({"target": target, **options}))
    warn(study.findings)
    return study


def conduct(data: Any, options: Options, progress: Progress = lambda *_: None) -> Study:
    outcome = run(load_source(data, options), options, progress)
    return Study(outcome.model, gather(outcome))
