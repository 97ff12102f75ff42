"""How people write numbers and missing cells. The patterns suit both `re` and Polars."""

import re

import polars as pl

SPREADSHEET_ERRORS = frozenset({"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#wert!"})
MARKERS = SPREADSHEET_ERRORS | {
    *("na", "n/a", "n.a.", "<na>", "#na", "nan", "-nan", "nat", "null", "(null)", "none", "\\n", "missing"),
    *("?", ".", "..", "...", "-", "--", "\u2013", "\u2014"),
}

_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+"
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"


def _number(decimal: str, *grouped: str) -> str:
    whole = "|".join(["[0-9]+", _GROUPED.format("[ ']"), *grouped])
    return rf"^[-+]?(?:(?:(?:{whole})(?:{decimal}[0-9]*)?|{decimal}[0-9]+){_EXPONENT}|(?i:inf|infinity))$"


NUMBER = {".": _number(r"\.", _GROUPED.format(","), _LAKHS), ",": _number(",", _GROUPED.format(r"\."))}
EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1.234 is a little over one, or over a thousand
LEADING_ZERO = r"^0[0-9]"

_SIGNS = "$€£¥₹%‰°"
_UNITS = "mm|cm|km|m|mg|kg|g|lbs?|oz|ml|mL|ms|min|h|yrs?"
# A sign, a symbol, the digits, and a unit: -$1,200 or 3.5 kg. A bare letter, as in 12A, is no unit.
WITH_UNIT = (
    rf"^([-+]?)([{_SIGNS}<>≤≥~]=?)? ?([-+]?[0-9.,](?:[0-9.,' ]*[0-9])?)"
    rf"( ?[{_SIGNS}][CF]?| ?(?:{_UNITS})| [A-Za-zµμ][A-Za-z/²³]{{0,7}}| (?:[a-z]+/)?c?m[23])?$"
)
_TYPED = dict(zip("０１２３４５６７８９．，－＋−\u00a0\u202f\u2009’", "0123456789.,-+-   '", strict=True))  # noqa: RUF001
_PADDING = " \t\r\n\0\u00a0\u2009\u202f\u3000\u200b\ufeff"
_NUMBER_LIKE = re.compile(rf"[-+−(]?[{_SIGNS}]? ?[-+]?[.,]?\d[\d.,'’\s]*{_EXPONENT} ?[{_SIGNS})]?")  # noqa: RUF001


def strip(cell: str) -> str:
    return cell.strip(_PADDING)


def stripped(cells: pl.Series) -> pl.Series:
    """Text without the spaces around it, and null where nothing else is left."""
    cells = cells.str.strip_chars(_PADDING)
    return cells.replace("", None) if (cells == "").any() else cells


def in_ascii(cells: pl.Series) -> pl.Series:
    """Full-width digits, the minus sign and narrow spaces as their plain forms. NFKC would turn 2² into 22."""
    return cells.str.replace_many(_TYPED)


def is_number(cell: str) -> bool:
    """A loose test, for telling a row of names from a row of data."""
    return _NUMBER_LIKE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return bool(cell) and not is_number(cell) and cell.lower() not in MARKERS


def mostly_numbers(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) > sum(map(is_word, cells))


def to_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Integers if all are whole and fit, and otherwise doubles. A cell that is no number becomes null."""
    digits = cells.set(~cells.str.contains(NUMBER[decimal]).fill_null(False), None)
    digits = digits.str.replace_all("[ ',]" if decimal == "." else "[ '.]", "").str.replace(",", ".", literal=True)
    whole = digits.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == digits.null_count() else digits.cast(pl.Float64, strict=False)
