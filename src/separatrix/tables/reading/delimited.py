"""CSV and its kin. Polars reads the rows; the `csv` module reads the first few, and files that Polars refuses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from separatrix.findings import DataError, Finding, counted
from separatrix.tables.reading.header import HEAD_ROWS, column_names, find_header, skipped_titles
from separatrix.tables.reading.parsed import Types, collected, column_types, has_leading_zeros
from separatrix.tables.reading.request import Grid, Reading, Roles, place
from separatrix.tables.reading.spelling import strip

_SEPARATORS = "\t;,|"  # where two split the rows equally well, the earlier is less likely to be part of a cell
_HEAD_BYTES = 1 << 16
_LEAST_LINES = 12
_BATCH_ROWS = 20_000
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_ONE_NUMBER = re.compile(r"(?:-?[0-9]+(?:,[0-9]+)?)?")


@dataclass(frozen=True, slots=True)
class _Layout:
    separator: str
    header: list[str]  # one name for each field of a row
    needed: int  # a row with fewer fields has lost some
    lines: int  # the lines down to the end of the header
    above: int
    sample: list[list[str]]  # the first rows below the header
    findings: tuple[Finding, ...]


def read_delimited(source: Path | bytes, reading: Reading, roles: Roles) -> Grid:
    if reading.encoding is not None:
        source = _decode(_content(source), reading.encoding).encode(errors="replace")
    head = _decode(_head(source, reading.skip_rows or 0))
    if 4 * head.count("\0") > len(head):
        raise DataError("The file is not text in UTF-8. Name its encoding with --encoding, such as utf-16-le.")
    layout = _layout(head, reading, roles)
    # Polars ends lines at a line feed alone, and takes a quote after a space for part of the cell.
    if not re.search(rf'\r(?!\n)|{re.escape(layout.separator)} +"', head):
        padded = partial(has_leading_zeros, _blocks(source, layout), layout.separator)
        parsed = column_types(column_names(layout.header, roles.wanted), layout.sample, reading, roles, padded)
        for types in dict.fromkeys([parsed, Types((pl.String,) * len(layout.header))]):
            if (frame := _by_polars(source, layout, types)) is not None:
                if _has_short_rows(source, frame, layout):
                    break
                return Grid(layout.header, frame.get_columns(), layout.findings, layout.above, layout.separator)
    return _by_csv_module(_decode(_content(source)), layout)


def _open(source: Path | bytes) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _content(source: Path | bytes) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()


def _head(source: Path | bytes, skipped: int) -> bytes:
    with _open(source) as file:
        return b"".join([*islice(file, skipped + _LEAST_LINES), *file.readlines(_HEAD_BYTES)])


def _blocks(source: Path | bytes, layout: _Layout) -> Iterator[bytes]:
    """The bytes below the header, in runs of whole lines that fit in the processor's cache."""
    with _open(source) as file:
        for _ in range(layout.lines):
            file.readline()
        while block := file.read(1 << 17):
            yield block + file.readline()


def _decode(content: bytes, encoding: str = "utf-8") -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise DataError(f"--encoding {encoding!r} is not an encoding. Try cp1252, utf-16 or shift_jis.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DataError(
            f"Line {line:,} is not text in {encoding.upper()}. Save the file in UTF-8, or name its encoding "
            "with --encoding, such as cp1252 or utf-16."
        ) from None


def _records(text: str, separator: str, skipped: int = 0) -> Iterator[tuple[list[str], int]]:
    """Each record's stripped cells, and the number of the line that it ends on."""
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), (1 << 31) - 1)))
    lines = islice(io.StringIO(text, newline=""), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((list(map(strip, record)), skipped + reader.line_num) for record in reader)


def _find_separator(head: str, skipped: int) -> str:
    """The sniffer's choice among the separators that give the most rows of one width.

    Left to choose among all, the sniffer gives up at rows of export details above the header.
    """
    lines = head.splitlines()[skipped : skipped + HEAD_ROWS]
    if lines and "," not in lines[0] and all(map(_ONE_NUMBER.fullmatch, lines[1:])) and len(lines) > 1:
        return ";" if any("," in line for line in lines) else ","  # one column, whose commas are in its numbers
    even = {}
    for separator in filter(head.__contains__, _SEPARATORS):
        widths = Counter(len(row) for row, _ in islice(_records(head, separator), skipped, skipped + HEAD_ROWS))
        split = [rows for width, rows in widths.items() if width > 1]
        if sum(split) > widths[1] or (split and sum(split) > 1 and 4 * sum(split) > widths[1]):
            even[separator] = max(split) + sum(split)
    best = [separator for separator, rows in even.items() if rows == max(even.values())]
    if len(best) < 2:
        return best[0] if best else ","
    sniffer = csv.Sniffer()
    sniffer.preferred = best
    try:
        return sniffer.sniff("\n".join(lines[:20])[:4096], "".join(best)).delimiter
    except csv.Error:
        return best[0]


def _layout(head: str, reading: Reading, roles: Roles) -> _Layout:
    declared = _SEP_LINE.match(head)
    skipped = reading.skip_rows or 0
    separator = reading.separator or (declared[1] if declared else _find_separator(head, skipped))
    if len(separator.encode()) > 1 or separator == '"':
        raise DataError(f"The first line names {separator!r} as the separator. Use a comma, a semicolon or a tab.")
    records = list(islice(_records(head, separator, int(bool(declared))), skipped + HEAD_ROWS))
    rows = [row for row, _ in records]
    at = find_header(rows, roles.wanted, reading.skip_rows)
    findings = skipped_titles(rows, at, reading.skip_rows)
    header, sample = rows[at], [row for row in rows[at + 1 :] if any(row)]
    width = Counter(map(len, sample)).most_common(1)[0][0] if sample else len(header)
    if width == len(header) + 1 > 2 and _has_row_names(sample, width):
        header = ["", *header]
        message = (
            "The rows have one cell more than the header, so the first was read as a row name, as R writes it. "
            f"That makes {header[1]!r} the second column. If that is wrong, give every column a name."
        )
        findings += (Finding("column_name", message),)
    needed = max(index for index, name in enumerate(header) if name) + 1
    if width > len(header) and not any(any(row[len(header) :]) for row in sample):  # trailing separators
        header = header + [""] * (width - len(header))
    header = header[: max(width, needed)]
    return _Layout(separator, header, needed, records[at][1], at + 1, sample, findings)


def _has_row_names(sample: list[list[str]], width: int) -> bool:
    """R's write.table starts each row with a name of its own, and gives that column no field in the header."""
    whole = [row for row in sample if len(row) == width]
    return (
        len(whole) >= max(len(sample) - 1, 3) and all(r[-1] for r in whole) and len({r[0] for r in whole}) == len(whole)
    )


def _by_polars(source: Path | bytes, layout: _Layout, types: Types) -> pl.DataFrame | None:
    """The rows, or None if a cell is not of its type or the quoting is loose."""
    scan = partial(
        pl.scan_csv, source, has_header=False, separator=layout.separator, skip_lines=layout.lines, glob=False
    )
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    sampled = sum(len(row) + sum(map(len, row)) for row in layout.sample)
    try:
        return collected(types.rows(scan), expected=size * len(layout.sample) // max(sampled, 1))
    except pl.exceptions.PolarsError:
        return None


def _has_short_rows(source: Path | bytes, frame: pl.DataFrame, layout: _Layout) -> bool:
    """Polars pads a short row with nulls and says nothing. If the last column has any, count the separators."""
    if layout.needed == 1 or not frame.to_series(layout.needed - 1).has_nulls():
        return False
    blank = frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    texts = (cells for cells in frame if cells.dtype == pl.String)
    inside = sum(int(cells.str.count_matches(layout.separator, literal=True).sum()) for cells in texts)
    blocks = _blocks(source, layout)
    found = sum(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(layout.separator)) for block in blocks)
    return found - inside not in (rows * (frame.width - 1) for rows in (frame.height, frame.height - blank))


def _by_csv_module(text: str, layout: _Layout) -> Grid:
    width, short = len(layout.header), []
    end = "\0end\0"  # a last line of its own, which only a quote left open can swallow
    text += end if text.endswith(("\r", "\n")) else f"\n{end}"

    def rows() -> Iterator[list[str]]:
        for index, (row, _) in enumerate(_records(text, layout.separator, layout.lines)):
            if row and row[-1].endswith(end[:-1]):
                raise DataError(f"A quote opens in {place(index, layout.above)} and never closes. Close or remove it.")
            if any(row[width:]):
                raise DataError(
                    f"The header has {counted(width, 'column')}, but {place(index, layout.above)} has {len(row)} "
                    f"cells. Put quotes around a cell that holds {layout.separator!r}, or set --separator "
                    "or --skip-rows."
                )
            if len(row) < layout.needed and any(row[1:]):
                short.append(index)
            yield row[:width] + [""] * (width - len(row))

    schema, stream = {f"column_{index}": pl.String for index in range(width)}, rows()
    batches = iter(lambda: list(islice(stream, _BATCH_ROWS)), [])
    frame = pl.concat([pl.DataFrame(batch, schema=schema, orient="row") for batch in batches]).head(-1)
    findings = layout.findings
    if short:
        message = (
            f"Found {counted(len(short), 'row')} with fewer cells than the header, the first of them "
            f"{place(short[0], layout.above)}. The last columns count as missing there. Check that the file is not "
            "cut short, and that no cell has slipped."
        )
        findings += (Finding("short_rows", message),)
    return Grid(layout.header, frame.get_columns(), findings, layout.above, layout.separator)
