"""Columns that name rows or subjects, or hold free text, and so describe nothing that a model can use."""

import re
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from separatrix.tables.columns import Column, Levels, Numbers

Purpose = Literal["row", "subject", "text", "varied"]

_WORDS = re.compile(r"[A-Z]?[a-zß-ž]+|[A-Z]+(?![a-zß-ž])")
_ID_WORDS = {"id", "uuid", "guid", "identifier", "mrn", "pid", "uid"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "key", "code", "index", "row", "rownames", "unnamed"}
_SUBJECTS = {"subject", "subj", "patient", "participant", "person", "individual", "customer", "client", "respondent"}
_SUBJECTS |= {"borrower", "donor", "mouse", "rat", "specimen", "sample"}
_SUBJECT_IDS = {"usubjid", "patid", "ptid"}
_COUNTERS = {"", "index", "row", "rownames", "unnamed"}
_LEAST_DISTINCT = 10  # fewer values than this are a category
_LEAST_SUBJECTS = 4  # unless the name is as plain as patient_id
_LEAST_UNNAMED = 20  # and it takes this many to tell a column's purpose without its name
_SURE_TIES = 14  # with this many tied pairs expected, the chance of none is under one in a million
_NEARLY_ALL = 0.9  # of the rows have their own identifier, even where some were exported twice


def purpose(name: str, column: Column, first: bool) -> Purpose | None:
    """ "row" if the column names rows, "subject" if it names what several rows share, "text" if it is prose.

    It is "varied" if most of its texts differ, though too many repeat or are missing for it to name rows.
    """
    words = _words(name)
    suffixed = words[-1] in _NUMBER_WORDS or not name.strip()
    named = words[-1] in _ID_WORDS or words[0] == "id" or names_subjects(name)
    if isinstance(column, Numbers):
        if not _whole(column.values[:32]) or not (named or suffixed or _all_differ(column.values[:1000])):
            return None
        values = column.values[~column.missing()]
        if len(values) == 0 or not _whole(values):
            return None
        rows, distinct = len(values), len(np.unique(values))
        # Unnamed numbers are row numbers only if they fill their range, in a first or a long column.
        run = float(values.max()) - float(values.min()) < 1.2 * rows and (first or rows >= 100)
        # Or if they are too crowded for measurements never to tie, as in some of the rows of a numbered table.
        crowded = rows * (rows - 1) / 2 > _SURE_TIES * (float(values.max()) - float(values.min()) + 1)
        serial = distinct == rows >= _LEAST_UNNAMED and (suffixed or run or (crowded and rows >= 100))
    else:
        counts = np.bincount(column.codes + 1)[1:]
        rows, distinct = int(counts.sum()), int(np.count_nonzero(counts))
        serial = distinct >= _LEAST_UNNAMED and distinct > rows / 2
        if distinct >= _LEAST_UNNAMED and distinct > rows / 10 and not named and _is_prose(column):
            return "text"
    if named and 2 < distinct == rows:
        return "row"
    if named and distinct >= (
        _LEAST_SUBJECTS if names_subjects(name) and "".join(words).endswith("id") else _LEAST_DISTINCT
    ):
        return "subject"
    if not serial:
        return None
    return "row" if isinstance(column, Numbers) or suffixed or distinct >= _NEARLY_ALL * len(column) else "varied"


def names_subjects(name: str) -> bool:
    """Whether the name says whose the rows are, as `patient`, `customer_no` and `subjectID` do."""
    words = _words(name)
    stem = "".join(words[:-1] if words[-1] in _NUMBER_WORDS | _ID_WORDS | {"name"} else words)
    return stem in _SUBJECT_IDS or stem.removesuffix("id") in _SUBJECTS


def names_a_counter(name: str) -> bool:
    """Whether an identifier of this name was added on saving, and so tells no case from its copy."""
    return _words(name)[0] in _COUNTERS


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)] or [""]


def _whole(values: NDArray[Any]) -> bool:
    return not (np.isfinite(values) & (values != np.rint(values))).any()


def _all_differ(values: NDArray[Any]) -> bool:
    return len(np.unique(values)) == len(values)


def _is_prose(column: Levels) -> bool:
    return bool(np.median([len(str(value).split()) for value in column.values[:: len(column.values) // 200 + 1]]) > 5)
