"""report.html: one file that needs no network, drawn from results.json alone."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined, pass_context
from jinja2.bccache import Bucket

from separatrix.findings import counted
from separatrix.plot.style import colour
from separatrix.report import formats, methods, prose
from separatrix.report.equation import equation
from separatrix.report.figures import figures
from separatrix.report.record import Results, read_results

_FILTERS = (
    *(formats.number, formats.short, formats.exact, formats.fixed, formats.percent, formats.count, formats.p_value),
    *(formats.ratio, formats.mean),
    *(formats.measure, formats.interval, formats.model_name, formats.capital, formats.named, formats.names, counted),
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def render(results: Results | Mapping[str, Any]) -> str:
    """The page, from the results' struct or from a decoded results.json."""
    record = results if isinstance(results, Results) else read_results(results)
    cuts = record.judgement and record.judgement.cuts
    with figures(record) as finish_figures:
        environment = _environment()
        templates = {name: environment.get_template(name) for name in environment.list_templates(["html"])}
        shown = finish_figures()
    page = templates["page.html"].render(
        r=record,
        figures=shown,
        equation=record.model and equation(record.model, record.called),
        script_data=msgspec.to_builtins(
            {
                "model": record.model,
                "classes": [record.called(name) for name in record.class_names],
                "cuts": cuts,
                "prevalence": record.prevalence if record.kind == "fit" else None,
            }
        ),
    )
    # A control code in a name could reorder the text around it. The script's data has its own escapes.
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", page)


def framed(page: str) -> str:
    """The page for a notebook, in a frame that keeps its styles and its script apart from the notebook's."""
    look = "width:100%;height:720px;border:1px solid #ddd"
    return f'<iframe title="Report" sandbox="allow-scripts" style="{look}" srcdoc="{escape(page)}"></iframe>'


class _CompiledTemplates(FileSystemBytecodeCache):
    """They are kept beside Python's own bytecode, and depend on the settings in this file."""

    def __init__(self) -> None:
        here = Path(__file__)
        super().__init__(str(here.with_name("__pycache__")), f"%s.{here.stat().st_mtime_ns}.jinja")

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a locked folder or a full disk must not cost the report
            super().dump_bytecode(bucket)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=_CompiledTemplates(),
    )
    environment.filters |= {function.__name__: function for function in _FILTERS}
    environment.filters["called"] = pass_context(lambda context, label: context["r"].called(label))
    environment.globals |= {
        "METRICS": formats.METRICS,
        "NONE": formats.NONE,
        "prose": prose,
        "methods": methods,
        "zip": zip,
        "colour": colour,
    }
    return environment
