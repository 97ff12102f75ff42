"""A row of totals at the end of a long file. The reader cannot tell it, as it sees only the last rows."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from separatrix.findings import Finding
from separatrix.tables.read import Loaded
from separatrix.tables.reading.rows import is_total


class Totals:
    """The sum of each numeric column over the rows so far, and how many of its cells are not zero."""

    def __init__(self) -> None:
        self._sums, self._filled = defaultdict[str, float](float), Counter[str]()

    def add(self, frame: pl.DataFrame) -> None:
        for cells in _numbers(frame):
            self._sums[cells.name] += float(cells.sum())
            self._filled[cells.name] += int((cells != 0).sum())

    def trimmed(self, last: Loaded) -> Loaded:
        """The file's last run of rows, without its final row if that has two or more numbers and all are sums."""
        self.add(above := last.frame.head(-1))
        cells = {name: cell for row in _numbers(last.frame.tail(1)).to_dicts() for name, cell in row.items() if cell}
        sums = [is_total(cell, self._sums[name], self._filled[name]) for name, cell in cells.items()]
        if len(sums) < 2 or not all(sums):
            return last
        finding = Finding("skipped_rows", "Left out the last row as totals. Remove it from the file.")
        table, spelled = last.table.take(np.arange(above.height)), last.spelled.head(-1)
        return replace(last, frame=above, table=table, spelled=spelled, findings=(*last.findings, finding))


def _numbers(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(pl.selectors.numeric().cast(pl.Float64))
