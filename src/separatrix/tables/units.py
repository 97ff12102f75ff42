"""Units written beside numbers, as in 70 kg. Reading drops them, so the model remembers each column's."""

from collections.abc import Iterable

from msgspec.structs import replace

from separatrix.findings import DataError, Finding
from separatrix.tables.schema import Number, Schema

_SAME = {"ml": "mL", "Kg": "kg", "KG": "kg"}  # case is not folded, as in mU and MU
_SAME |= {f"{unit}s": unit for unit in ("lb", "yr", "hr", "min", "year", "month", "week", "day", "hour", "minute")}


def usual_unit(unit: str) -> str:
    return _SAME.get(unit, unit).replace("\u00b5", "\u03bc")  # the micro sign, and the letter mu


def unit_findings(name: str, unit: str | None, saved: Number | None) -> list[Finding]:
    """What to say of a column's unit. One that differs from that of the model's column, `saved`, is an error."""
    if saved is not None and saved.unit is not None:
        if unit is None:
            message = (
                f"Column {name!r} was in {saved.unit!r} in training, and has no unit here. Its numbers were taken to "
                f"be in {saved.unit!r} too. If they are not, convert them."
            )
            return [Finding("unit", message, (name,))]
        if usual_unit(unit) != usual_unit(saved.unit):
            raise DataError(
                f"Column {name!r} is in {unit!r}, but was in {saved.unit!r} in training. Convert its numbers, and "
                f"write them in {saved.unit!r}."
            )
        return []
    if unit is None:
        return []
    cure = "New rows must use the same unit." if saved is None else "Training had none: check that it was in this unit."
    message = f"Read {name!r} as numbers, without the {unit!r} beside them. {cure}"
    return [Finding("unit", message, (name,), levels=(unit,))]


def check_percentages(name: str, unit: str | None, saved: Number, largest: float) -> None:
    """A sheet's cell that shows 12% holds 0.12, but is saved to CSV as 12%, which reads as 12.

    So where only one side has the sign, and the other's numbers may be such shares, the two may differ by 100 times.
    `largest` is the size of the largest new number.
    """
    if unit == "%" and saved.unit is None and abs(saved.mean) <= 1:
        raise DataError(
            f"Column {name!r} is in '%', but training had no sign and a mean of {saved.mean:.3g}, so those may have "
            "been shares of 1. Write its numbers as training did, without the sign: 12% as 0.12 if they were."
        )
    if unit is None and saved.unit == "%" and largest <= 1 < abs(saved.mean):
        raise DataError(
            f"Column {name!r} was in '%' in training, with a mean of {saved.mean:.3g}%, but here it has no sign and no "
            "number over 1, so these may be shares of 1. Write the sign in each cell's text: 0.12 as 12% if they are."
        )


def with_units(schema: Schema, findings: Iterable[Finding]) -> Schema:
    """The schema with the units that reading its training rows found. A long file has findings from each part."""
    units: dict[str, str] = {}
    for name, unit in ((f.columns[0], unit) for f in findings if f.kind == "unit" for unit in f.levels):
        if name in schema.names and usual_unit(units.setdefault(name, unit)) != usual_unit(unit):
            raise DataError(
                f"Column {name!r} mixes units: some rows are in {units[name]!r}, and later ones in {unit!r}. "
                "Write all its numbers in one unit, or --ignore it."
            )
    if not units:
        return schema
    columns = (replace(c, unit=units.get(c.name)) if isinstance(c, Number) else c for c in schema.columns)
    return replace(schema, columns=tuple(columns))
