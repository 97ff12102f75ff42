"""Matching new cells to a model's levels, where they differ only by case, spaces or accent form."""

import polars as pl

from separatrix.findings import Finding, quoted
from separatrix.tables.reading.request import Roles
from separatrix.tables.schema import Category
from separatrix.tables.spellings import plain_spelling


def respelled_frame(frame: pl.DataFrame, roles: Roles) -> tuple[pl.DataFrame, list[Finding]]:
    """The frame with such cells spelled as in training. A boolean counts as the text true or false."""
    findings = []
    for name, dtype in frame.schema.items() if roles.saved else ():
        saved = roles.saved_as(name)
        worded = dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)
        if not (worded and isinstance(saved, Category) and saved.cells == "text"):
            continue
        cells = frame[name].cast(pl.String)
        if spellings := _known_spellings(cells.drop_nulls().unique().sort().to_list(), saved):
            frame = frame.with_columns(cells.replace(spellings))
            message = (
                f"In {name!r}, read {quoted(list(spellings))} as {quoted(list(dict.fromkeys(spellings.values())))}, "
                "as they differ only by case, spaces or the form of an accent. An export matches only the exact "
                "spellings that training saw, so correct these before you use one."
            )
            findings.append(Finding("merged_spellings", message, (name,), levels=tuple(spellings)))
    return frame, findings


def _known_spellings(texts: list[str], saved: Category) -> dict[str, str]:
    """For each text that training did not see, a spelling that it did, if all those like it stand for one level."""
    levels = saved.codes()
    alike: dict[str, list[str]] = {}
    for known in levels:
        alike.setdefault(plain_spelling(known), []).append(known)
    matches = {text: alike.get(plain_spelling(text), []) for text in texts if text not in levels}
    return {text: found[0] for text, found in matches.items() if len({levels[known] for known in found}) == 1}
