"""Tables as text for a terminal, and as HTML for a notebook. Users' text is shown, never obeyed."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import Any

import polars as pl
from rich.cells import cell_len

_MOST_ROWS = 120
_LINE = 100  # characters of prose


@dataclass(frozen=True, slots=True, eq=False)
class Section:
    heading: str
    table: pl.DataFrame | None = None
    lines: Sequence[str] = ()


def printable(text: str) -> str:
    """Text with its control codes spelled out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def figure(value: float) -> str:
    """Four significant digits, and all those before the point up to ten million."""
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e7 else f"{value:.4g}"


def p_text(value: float) -> str:
    return "<1e-300" if value < 1e-300 else f"{value:.2g}" if value < 0.001 else f"{value:.4f}"


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return p_text(value) if name.endswith("p_value") else figure(value)
    return printable(str(value))


def _columns(table: pl.DataFrame) -> list[tuple[list[str], bool]]:
    """Each column that holds anything, as its name and first cells, and whether it is of numbers."""
    return [
        (
            [printable(column.name), *(_cell(column.name, value) for value in column[:_MOST_ROWS])],
            column.dtype.is_numeric(),
        )
        for column in table.iter_columns()
        if column.null_count() < table.height
    ]


def _lines(section: Section) -> list[str]:
    hidden = 0 if section.table is None else section.table.height - _MOST_ROWS
    return [*([f"... and {hidden:,} more rows."] if hidden > 0 else []), *map(printable, section.lines)]


def as_text(sections: Sequence[Section]) -> str:
    parts = []
    for section in sections:
        padded = []
        for cells, numeric in [] if section.table is None else _columns(section.table):
            width = max(map(cell_len, cells))
            gaps = [" " * (width - cell_len(cell)) for cell in cells]
            padded.append([gap + cell if numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)])
        rows = ["  " + "  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        prose = [fill(line, _LINE, initial_indent="  ", subsequent_indent="  ") for line in _lines(section)]
        parts.append("\n".join([printable(section.heading), *rows, *prose]))
    return "\n\n".join(parts)


def as_html(sections: Sequence[Section]) -> str:
    """The classes stop a notebook from reading `$5 or $6` as a formula."""
    parts = ['<div class="tex2jax_ignore mathjax_ignore">']
    for section in sections:
        parts.append(f"<h4>{escape(printable(section.heading))}</h4>")
        if section.table is not None:
            columns = [
                [
                    f'<{tag} style="text-align:{"right" if numeric else "left"}">{escape(cell)}</{tag}>'
                    for tag, cell in zip(["th"] + ["td"] * (len(cells) - 1), cells, strict=True)
                ]
                for cells, numeric in _columns(section.table)
            ]
            parts += ["<table>", *(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True)), "</table>"]
        parts += [f"<p>{escape(line)}</p>" for line in _lines(section)]
    return "\n".join([*parts, "</div>"])
