"""Tables as text for a terminal, and as HTML for a notebook. Users' text is shown, never obeyed."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill

import polars as pl
from rich.cells import cell_len

from separatrix.findings import counted

_MOST_ROWS, _MOST_COLUMNS = 120, 25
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


def _cells(column: pl.Series) -> list[str]:
    """Its name and its first cells."""
    text = (p_text if column.name.endswith("p_value") else figure) if column.dtype.is_float() else _words
    return [
        printable(column.name),
        *("-" if value is None else text(value) for value in column.head(_MOST_ROWS).to_list()),
    ]


def _words(value: object) -> str:
    return printable(str(value))


def _columns(table: pl.DataFrame) -> list[tuple[list[str], bool]]:
    """The `_cells` of the first columns that hold anything, and whether they are numbers."""
    first = table.get_columns()[:_MOST_COLUMNS]
    return [(_cells(column), column.dtype.is_numeric()) for column in first if column.null_count() < table.height]


def _lines(section: Section) -> list[str]:
    rows, columns = (0, 0) if section.table is None else section.table.shape
    hidden = {"more row": rows - _MOST_ROWS, "more column": columns - _MOST_COLUMNS}
    cuts = [f"... and {counted(count, what)}." for what, count in hidden.items() if count > 0]
    return [*cuts, *map(printable, section.lines)]


def _padded(cells: list[str], numeric: bool) -> list[str]:
    lengths = [*map(len if "".join(cells).isascii() else cell_len, cells)]
    width = max(lengths)
    gaps = [" " * (width - length) for length in lengths]
    return [gap + cell if numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)]


def as_text(sections: Sequence[Section]) -> str:
    parts = []
    for section in sections:
        padded = [] if section.table is None else [_padded(*column) for column in _columns(section.table)]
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
