"""The sizes past which a table is refused, before memory is taken. docs/limits.md lists them."""

from separatrix.findings import DataError
from separatrix.tables.schema import Schema

MOST_CLASSES = 1_000
MOST_LEVELS = 20_000  # of one column
MOST_PRODUCTS = 2_000  # terms of one interaction


def check_levels(name: str, count: int) -> None:
    if count > MOST_LEVELS:
        raise DataError(
            f"Column {name!r} has {count:,} levels, and the limit is {MOST_LEVELS:,}. If it is an identifier or "
            "free text, leave it out. Otherwise pool its rare levels with min_count (--min-count)."
        )


def check_products(schema: Schema) -> None:
    for (first, second), place in zip(schema.interactions, schema.product_places, strict=True):
        if len(place) > MOST_PRODUCTS:
            raise DataError(
                f"The interaction of {first!r} and {second!r} has {len(place):,} terms, and the limit is "
                f"{MOST_PRODUCTS:,}. Merge some of their levels, or leave it out."
            )
