"""One copy of a numeric table that all the candidates share."""

from dataclasses import replace

import numpy as np

from separatrix.blocks.fold import each, spans
from separatrix.tables.labelled import Labelled
from separatrix.tables.sparse import SparseTable
from separatrix.tables.table import Table
from separatrix.tables.terms import Terms

_MOST_CELLS = 1 << 26  # 512 MiB


def packed(data: Labelled, terms: Terms) -> Labelled:
    """The same rows, as one row-major array if they are all numbers.

    Each pass picks out a fold's rows anew. From such an array that is one call, and from a frame one for each column.
    """
    table = data.table
    if isinstance(table, SparseTable) or terms.categorical or not table.all_numeric():
        return data
    if table.count * len(table.names) > _MOST_CELLS:
        return data
    matrix, read = np.empty((table.count, len(table.names))), table.numbers(table.names)
    each(spans(*matrix.shape), lambda span: np.copyto(matrix[span], read(span)))
    return replace(data, table=Table(table.names, table.count, None, matrix, table.named))
