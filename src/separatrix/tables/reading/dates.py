"""Dates written as text. The order of day and month is taken from the cells, or not at all."""

import re

import polars as pl

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
# Each way to write a day, and the formats that it may stand for once its parts are joined by dashes.
_DAYS = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": ("%Y-%m-%d",),
    r"\d\d?[-/.]\d\d?[-/.]\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
    r"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d": ("%d-%m-%y", "%m-%d-%y"),
    r"\d\d-\d\d-\d\d": ("%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    rf"\d\d?[-. ]*{_MONTH}[-., ]*\d{{4}}": ("%d-%B-%Y",),
    rf"\d\d?[- ]?{_MONTH}[- ]?\d\d": ("%d-%B-%y",),
    rf"{_MONTH}\.? \d\d?,? \d{{4}}": ("%B-%d-%Y",),
    r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])": ("%Y-%m",),
}
_TIME = r"(?:[T :]|, )(\d\d?:\d\d)(:\d\d(?:\.\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?"
_DATE = rf"^({'|'.join(_DAYS)})(?:{_TIME})?$"


def looks_like_dates(cells: pl.Series) -> bool:
    """Whether most of these cells, none of them null, are written like dates."""
    sample = cells.gather_every(len(cells) // 50 + 1).to_list()
    starts = [cell for cell in sample if re.search(r"\d", cell)]  # spares ordinary text the long pattern
    return bool(starts) and sum(re.match(_DATE, cell) is not None for cell in starts) > 0.8 * len(sample)


def to_dates(cells: pl.Series, known: str | None = None) -> tuple[pl.Series | None, frozenset[str]]:
    """Dates, or date-times in UTC if they name a zone, and the formats that suit every cell.

    There are no dates unless all those formats read alike. One that is `known` rules out the others.
    """
    day, *time = cells.str.extract_groups(_DATE).struct.unnest()
    distinct = day.drop_nulls().unique()
    formats = next((f for shape, f in _DAYS.items() if distinct.str.contains(f"^(?:{shape})$").all()), ())
    if day.null_count() > cells.null_count():
        return None, frozenset()
    dashed = distinct.str.replace(r"([A-Za-z]{3})[A-Za-z]*", "-${1}-").str.replace_all(r"\W+", "-").str.strip_chars("-")
    tried = (form for form in formats if known in (None, form))
    readings = {form: dashed.str.to_date(form.replace("%B", "%b"), strict=False) for form in tried}
    suited = frozenset(form for form, reading in readings.items() if not reading.has_nulls())
    whole = [readings[form] for form in suited]
    if not whole or not all(reading.equals(whole[0]) for reading in whole):
        return None, suited
    days = day.replace_strict(distinct, whole[0], return_dtype=pl.Date).alias(cells.name)
    return days if time[0].null_count() == len(cells) else _with_time(days, *time), suited


def _with_time(days: pl.Series, clock: pl.Series, seconds: pl.Series, half: pl.Series, zone: pl.Series) -> pl.Series:
    hours = clock.str.head(-3).cast(pl.Int64).fill_null(0)
    hours = (hours % 12 + 12 * (half.str.to_lowercase() == "pm").cast(pl.Int64)).zip_with(half.is_not_null(), hours)
    offset = zone.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False).fill_null(0)
    east = offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)
    minutes = 60 * hours + clock.str.tail(2).cast(pl.Int64).fill_null(0) - east
    micro = ((60 * minutes + seconds.str.slice(1).cast(pl.Float64).fill_null(0)) * 1e6).round().cast(pl.Int64)
    return days.cast(pl.Datetime("us")) + micro.cast(pl.Duration("us"))
