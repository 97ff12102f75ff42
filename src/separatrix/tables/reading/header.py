"""Finding the header among a file's first rows, and naming the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import polars as pl

from separatrix.findings import DataError, Finding, counted, quoted
from separatrix.tables.reading.request import Grid, Roles
from separatrix.tables.reading.spelling import is_number, is_word, mostly_numbers, strip, stripped

HEAD_ROWS = 100  # the rows from which a file's layout is judged


def name_key(name: str) -> str:
    """What is left of a name without its case, its accents' form, and the gaps between its words."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str], skip_rows: int | None) -> int:
    """The header's index among stripped rows.

    It is the first row that spans the table, unless a later one holds more of the names that the user gave or, right
    below it, has more different names: the first was then a row of export details or of group names.
    """
    filled = [index for index, row in enumerate(rows) if any(row) and index >= (skip_rows or 0)]
    if not filled:
        after = f" after the {counted(skip_rows, 'row')} of --skip-rows" if skip_rows else ""
        raise DataError(f"The file is empty{after}. Check the export.")
    if skip_rows is not None or len(filled) == 1:
        return filled[0]
    body = [list(cells) for cells in zip_longest(*(rows[i] for i in filled[len(filled) // 2 :]), fillvalue="")]
    used = sum(2 * sum(map(bool, cells)) >= len(cells) for cells in body)
    wide = [index for index in filled if 2 * sum(map(bool, rows[index])) > used] or filled
    keys, first = {name_key(name) for name in wanted}, wide[0]
    numeric = [column for column, cells in enumerate(body) if mostly_numbers(cells[-10:])]

    def wordy(index: int) -> bool:
        cells = [rows[index][column] for column in numeric if column < len(rows[index])]
        return not any(map(is_number, cells)) and any(map(is_word, cells))

    def matches(index: int) -> int:
        return len(keys.intersection(map(name_key, rows[index])))

    def names_once(index: int) -> bool:
        """Whether a wanted name stands in this row and in no other of its column, as a level would not."""
        named = [(column, cell) for column, cell in enumerate(rows[index]) if name_key(cell) in keys]
        return any(sum(list(row[column : column + 1]) == [cell] for row in rows) == 1 for column, cell in named)

    later = [index for index in wide[1:30] if (wordy(index) or not numeric) and names_once(index)]
    best = max([first, *later], key=lambda index: (matches(index), len(set(rows[index][1:]) - {""})))
    if not matches(best) and len(wide) > 2 and wordy(wide[1]):
        return max(wide[:2], key=lambda index: len(set(rows[index][1:]) - {""}))
    return best


def skipped_titles(rows: Sequence[Sequence[str]], header: int, skip_rows: int | None) -> tuple[Finding, ...]:
    titles = [next(filter(None, row)) for row in rows[:header] if any(row)]
    if not titles or skip_rows is not None:
        return ()
    message = (
        f"Took row {header + 1} of the file as the header, and left out what stands above it, from "
        f"{titles[0][:60]!r} on. If the header is another row, set --skip-rows."
    )
    return (Finding("skipped_rows", message),)


def column_names(header: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The header's names, stripped and composed. One that only a wanted name resembles takes that name."""
    names = [name if name in wanted else unicodedata.normalize("NFC", strip(name)) for name in header]
    present, exact = set(names), set(wanted)
    if absent := [name for name in wanted if name not in present]:
        alike: dict[str, set[str]] = {}
        for name in present - exact - {""}:
            alike.setdefault(name_key(name), set()).add(name)
        renamed = {found.pop(): name for name in absent if len(found := alike.get(name_key(name), set())) == 1}
        names = [renamed.get(name, name) for name in names]
    return names


def named_frame(grid: Grid, roles: Roles) -> tuple[pl.DataFrame, list[Finding]]:
    """The grid with one name for each column. A column with neither a name nor a cell is left out."""
    names = column_names(grid.header, roles.wanted)
    counts, findings = Counter(names), []
    columns: dict[str, pl.Series] = {}
    for index, (name, cells) in enumerate(zip(names, grid.columns, strict=True)):
        if not name:
            if (stripped(cells) if cells.dtype == pl.String else cells).null_count() == len(cells):
                continue
            name = f"unnamed_{index + 1}" if columns else "unnamed_id"
            while name in counts:
                name += "_"
            message = f"Column {index + 1} has no name, so it is called {name!r}. To rename it, fill in the header."
            findings += [] if roles.saved is not None else [Finding("column_name", message, (name,))]
        if name not in columns:
            columns[name] = cells.alias(name)
        elif not roles.unused(name):
            if not cells.equals(columns[name]):
                raise DataError(
                    f"More than one column is named {quoted([name])}: columns {names.index(name) + 1} and "
                    f"{index + 1}. Give each its own name or, if the header is a later row, set --skip-rows."
                )
            message = f"Column {name!r} stands twice with the same cells, and was read once. Remove the copy."
            findings.append(Finding("column_name", message, (name,)))
    return pl.DataFrame(list(columns.values())), findings
