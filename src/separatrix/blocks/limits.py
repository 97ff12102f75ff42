"""The size past which dense p x p matrices are refused, before memory is taken. docs/limits.md lists it."""

import math

from separatrix.blocks.rows import Layout
from separatrix.findings import DataError

MOST_CELLS = 10**8  # in all of a method's square matrices together: 800 MB
WIDE_SPARSE = 1_500  # terms


def is_wide_sparse(layout: Layout) -> bool:
    """Whether a penalised fit is to do without square matrices, which would cost far more than passes."""
    return layout.sparse and len(layout.terms) > WIDE_SPARSE


def check_squares(layout: Layout, count: int) -> None:
    """Refuse `count` matrices with a row and a column for each term, if they are too large."""
    terms = len(layout.terms)
    if count * terms**2 > MOST_CELLS:
        raise DataError(
            f"The columns make {terms:,} terms, and the limit for this method is {math.isqrt(MOST_CELLS // count):,}. "
            "Use fewer columns, pool rare levels with min_count (--min-count), or use the lasso or naive Bayes."
        )
