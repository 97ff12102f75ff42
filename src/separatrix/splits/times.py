"""Columns of times, put in their true order."""

import re

from separatrix.findings import DataError
from separatrix.tables.columns import Column, Numbers

# Text that sorts in the order of time, which takes padded fields.
_ISO_TIME = re.compile(r"\d{4}(-\d\d([-T :]\d\d)*(\.\d+)?Z?|-?Q\d|-?W\d\d)")


def in_time_order(column: Column, name: str) -> Column:
    """The column with its levels from earliest to latest. Text whose order is not that of time is refused."""
    if isinstance(column, Numbers):
        return column
    if not column.holds_dates() and column.values.dtype.kind not in "iuf":
        for value in column.values:
            if not _ISO_TIME.fullmatch(str(value)):
                raise DataError(
                    f"The time column {name!r} holds {str(value)!r}. Give numbers, or dates such as 2024-03-31."
                )
    return column.sorted()
