"""Units written beside numbers, as in 70 kg. Reading drops them, so the model remembers each column's."""

from collections.abc import Iterable

from msgspec.structs import replace

from separatrix.findings import DataError, Finding
from separatrix.tables.schema import Number, Schema

_SAME = {"lbs": "lb", "yrs": "yr", "ml": "mL", "Kg": "kg", "KG": "kg"}  # case is not folded, as in mU and MU


def _usual(unit: str) -> str:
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
        if _usual(unit) != _usual(saved.unit):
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


def with_units(schema: Schema, findings: Iterable[Finding]) -> Schema:
    """The schema with the units that reading its training rows found. A long file has findings from each part."""
    units: dict[str, str] = {}
    for name, unit in ((f.columns[0], unit) for f in findings if f.kind == "unit" for unit in f.levels):
        if name in schema.names and _usual(units.setdefault(name, unit)) != _usual(unit):
            raise DataError(
                f"Column {name!r} mixes units: some rows are in {units[name]!r}, and later ones in {unit!r}. "
                "Write all its numbers in one unit, or --ignore it."
            )
    if not units:
        return schema
    columns = (replace(c, unit=units.get(c.name)) if isinstance(c, Number) else c for c in schema.columns)
    return replace(schema, columns=tuple(columns))
