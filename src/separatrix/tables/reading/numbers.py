"""Whether a column of text holds numbers, and which."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from separatrix.findings import DataError, Finding, counted
from separatrix.tables.reading.request import Evidence
from separatrix.tables.reading.spelling import (
    EITHER_WAY,
    LEADING_ZERO,
    NUMBER,
    WITH_UNIT,
    in_ascii,
    stripped,
    to_numbers,
)
from separatrix.tables.units import usual_unit

MANY_VALUES = 20  # more different numbers than this are measurements, and not the levels of a category
_FEW_WORDS = 5
_PROOF = 1000  # cells from which a decimal mark is judged, on the quick ways
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True, slots=True)
class Setting:
    """What the rest of the file says about a column's numbers."""

    decimal: str | None  # the mark that the user named
    shown: Callable[[], set[str]]  # the decimal marks that the file's columns prove
    separator: str | None
    where: Callable[[int], str]
    evidence: Evidence  # filled as the columns are read


def plain_numbers(cells: pl.Series, decimal: str | None) -> pl.Series | None:
    """The quick way: numbers as a program writes them, where no cell can mean anything else."""
    for dtype in (pl.Int64,) if decimal == "," else (pl.Int64, pl.Float64):
        if cells.head(20).cast(dtype, strict=False).null_count() > cells.head(20).null_count():
            continue
        values = cells.cast(dtype, strict=False)
        if values.null_count() == cells.null_count() and not cells.str.contains(LEADING_ZERO).any():
            sure = dtype == pl.Int64 or (not values.is_nan().any() and decimal_marks(cells.head(_PROOF)) == {"."})
            return values if sure else None
    return None


def _comma_numbers(cells: pl.Series, decimal: str | None) -> pl.Series | None:
    """The quick way for a program that writes decimal commas, where the first cells prove that mark."""
    head = cells.head(_PROOF)
    if decimal == "." or not head.str.contains(",", literal=True).any() or decimal_marks(head) != {","}:
        return None
    if cells.str.contains(".", literal=True).any():
        return None
    return plain_numbers(cells.str.replace(",", ".", literal=True), ".")


def decimal_marks(cells: pl.Series) -> set[str]:
    """The decimal mark that most of the cells prove, by being numbers under it alone. Empty if none does."""
    point, comma = (cells.str.contains(NUMBER[mark]) for mark in ".,")
    votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    mark = max(votes, key=votes.__getitem__)
    return {mark} if votes[mark] and 2 * (point | comma).sum() > cells.count() else set()


def shown_marks(frame: pl.DataFrame) -> set[str]:
    """The decimal marks that the columns prove, before they are typed."""
    marks = {"."} if any(dtype.is_float() for dtype in frame.dtypes) else set()
    return marks.union(*(decimal_marks(in_ascii(stripped(cells))) for cells in frame.select(pl.col(pl.String))))


@dataclass(frozen=True, slots=True, eq=False)
class Read:
    values: pl.Series | None = None  # None if the column is text
    findings: tuple[Finding, ...] = ()
    unit: str | None = None  # that stood beside every number


def read_numbers(cells: pl.Series, setting: Setting, required: bool) -> Read:
    """A column's numbers. Its cells are stripped, and null where they are missing.

    A few words among numbers are an error, as is any word where numbers are `required`.
    """
    for quick, mark in ((plain_numbers, "."), (_comma_numbers, ",")):
        if (values := quick(cells, setting.decimal)) is not None:
            setting.evidence.note_mark(values, mark)
            return Read(values)
    name, plain = cells.name, in_ascii(cells)
    if not required and 4 * plain.str.contains("[0-9]").sum() < plain.count():
        return Read()
    digits, unit = _without_unit(plain, setting, required)
    if not required and unit is None and digits.str.contains(rf"{LEADING_ZERO}[0-9.]*$|^[0-9]{{19,}}$").any():
        message = f"Read {name!r} as text, as leading zeros or length mark codes. For numbers, remove the zeros."
        return Read(findings=(Finding("text_column", message, (name,)),))
    numeric = digits.str.contains(NUMBER["."]) | digits.str.contains(NUMBER[","])
    if not required and not _is_numeric(digits.filter(numeric), cells.filter(~numeric)):
        if 2 * numeric.sum() < cells.count() or _are_codes(digits.filter(numeric), cells.filter(~numeric)):
            return Read()
        message = (
            f"Read {name!r} as text, as it holds {counted(int((~numeric).sum()), 'cell')} like "
            f"{cells.filter(~numeric)[0]!r} beside its numbers. For numbers, correct those or name them with --na."
        )
        return Read(findings=(Finding("text_column", message, (name,)),))
    mark = setting.decimal or _decimal_mark(digits, setting)
    values = to_numbers(digits, mark)
    if len(strays := (values.is_null() & cells.is_not_null()).arg_true()):
        others = f", and {counted(len(strays) - 1, 'more cell')} like it" if len(strays) > 1 else ""
        raise DataError(
            f"Column {name!r} {'must hold numbers, as it did in training' if required else 'holds numbers'}, but "
            f"{setting.where(strays[0])} has {cells[strays[0]]!r}{others}. Correct it, or name it with --na if it "
            "marks a missing cell." + ("" if required else " If the column holds codes, use --categorical or --ignore.")
        )
    findings = []
    if setting.decimal is None and not decimal_marks(digits) and (mark == "," or digits.str.contains(",").any()):
        for row in digits.str.contains(EITHER_WAY).arg_true().head(1):
            message = (
                f"Read {cells[row]!r} in {name!r} as {values[row]:g}, since other columns have a decimal "
                f"{_MARK_NAMES[mark]}. If that is wrong, set --decimal."
            )
            findings.append(Finding("number_format", message, (name,)))
    return Read(values, tuple(findings), unit)


def _is_numeric(numbers: pl.Series, words: pl.Series) -> bool:
    """Words are strays if they are rare, or are few kinds among many different numbers. '3+' among 0, 1, 2 is not."""
    if len(words) <= max(1, len(numbers) // 50):
        return len(numbers) > len(words)
    many = numbers.n_unique() > MANY_VALUES
    return many and (words.n_unique() <= _FEW_WORDS or 9 * len(words) <= len(numbers))


def _are_codes(numbers: pl.Series, words: pl.Series) -> bool:
    """Bare digits beside many different codes that start with capitals, such as 17599 and PC 17599, measure nothing."""
    codes = words.filter(words.str.contains(r"^[A-Z](?:[^a-z].*)?[0-9]$"))
    return numbers.str.contains("^[0-9]+$").all() and codes.n_unique() > MANY_VALUES and 2 * len(codes) > len(words)


def _without_unit(cells: pl.Series, setting: Setting, required: bool) -> tuple[pl.Series, str | None]:
    """The digits of a column whose numbers all stand beside one unit, and that unit."""
    if not cells.str.contains(r"[^-+0-9.,' eE]").any():
        return cells, None
    sign, before, digits, after = cells.str.extract_groups(WITH_UNIT).struct.unnest()
    units = (before.fill_null("") + after.fill_null("").str.strip_chars()).set(digits.is_null(), None)
    spelled = units.drop_nulls().unique(maintain_order=True)
    kinds = list({usual_unit(unit): unit for unit in spelled}.values())
    marked = (units != "").sum()
    if 2 * marked < cells.count() or len(kinds) > _FEW_WORDS:
        return cells, None
    if len(kinds) == 1 and kinds[0][0] not in "<>≤≥~":
        return (sign + digits).zip_with(digits.is_not_null(), cells).alias(cells.name), kinds[0]
    if len(kinds) > 1 and (required or digits.n_unique() > MANY_VALUES):
        first, second = (int((units == kind).arg_true()[0]) for kind in kinds[:2])
        raise DataError(
            f"Column {cells.name!r} mixes units: {setting.where(first)} has {cells[first]!r}, and "
            f"{setting.where(second)} has {cells[second]!r}. Write all its numbers in one unit, or --ignore it."
        )
    return cells, None


def _decimal_mark(cells: pl.Series, setting: Setting) -> str:
    """The mark that the column proves, or else the file. 1.234 is taken at its word unless commas are likely."""
    if own := decimal_marks(cells):
        return setting.evidence.proved.setdefault(cells.name, own.pop())
    doubtful = cells.str.contains(EITHER_WAY).arg_true()
    if not len(doubtful):
        return "."
    shown = setting.shown()
    if len(shown) == 1:
        return setting.evidence.guessed.setdefault(cells.name, next(iter(shown)))
    if not shown and setting.separator != ";" and not cells.str.contains(",").any():
        return setting.evidence.guessed.setdefault(cells.name, ".")
    raise DataError(
        f"Column {cells.name!r} has {cells[doubtful[0]]!r} in {setting.where(doubtful[0])}, and nothing shows whether "
        "that mark is for decimals or thousands. Name the decimal mark: --decimal . or --decimal ,"
    )
