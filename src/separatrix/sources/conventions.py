"""How a table writes its numbers and dates, gathered from parts that were each read alone."""

from collections import defaultdict

import polars as pl

from separatrix.findings import DataError, quoted
from separatrix.sources.chunks import Chunk
from separatrix.tables.reading.numbers import MANY_VALUES, shown_marks
from separatrix.tables.reading.request import Reading, Settled


class Conventions:
    def __init__(self, reading: Reading) -> None:
        self._judges_marks = reading.decimal is None
        # Each decimal mark has the place of the first part in which it was met.
        self._shown: dict[str, str] = {}
        self._proved: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._guessed: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._days: dict[str, frozenset[str]] = {}  # the formats that suit every part
        self._read_dates: set[str] = set()
        self._unread_dates: set[str] = set()
        self._few: defaultdict[str, set[str | None]] = defaultdict(set)  # the cells of parts that have few
        self._many: set[str] = set()
        self._with_digits: set[str] = set()

    def add(self, chunk: Chunk) -> None:
        evidence, spelled = chunk.loaded.evidence, chunk.loaded.spelled
        if self._judges_marks:
            for marks, found in ((self._proved, evidence.proved), (self._guessed, evidence.guessed)):
                for name, mark in found.items():
                    marks[name].setdefault(mark, chunk.place)
            # A reader that guessed has searched every column, and found no mark but that one.
            others = evidence.guessed.values() or shown_marks(spelled.drop(evidence.proved))
            for mark in {*evidence.proved.values(), *others}:
                self._shown.setdefault(mark, chunk.place)
        for name, formats in evidence.days.items():
            self._days[name] = self._days.get(name, formats) & formats
            (self._unread_dates if name in chunk.loaded.ambiguous_dates else self._read_dates).add(name)
        for name in evidence.few:
            if len(self._few[name]) <= MANY_VALUES:
                self._few[name].update(spelled[name].unique())
        for cells in spelled.select(pl.col(pl.String)):
            if cells.name not in evidence.few:
                self._many.add(cells.name)
            if cells.name not in self._with_digits and cells.str.contains(r"\d").any():
                self._with_digits.add(cells.name)

    def settled(self, before: Settled) -> Settled:
        """What the whole shows that some part lacked, beside what its reader was told `before`."""
        days = {name: min(self._days[name]) for name in self._unread_dates if len(self._days[name]) == 1}
        varied = {name for name, cells in self._few.items() if name in self._many or len(cells) > MANY_VALUES}
        varied &= self._with_digits  # words are text however many they are, and need no second reading
        return Settled({**before.days, **days}, before.varied | varied)

    def clashing_dates(self) -> set[str]:
        """The columns that parts read as dates, though no one format suits all the parts."""
        return {name for name in self._read_dates if not self._days[name]}

    def check_dates(self) -> None:
        """For parts that cannot be read again."""
        unread = {name for name in self._unread_dates if name in self._read_dates or len(self._days[name]) == 1}
        if names := sorted(unread | self.clashing_dates()):
            raise DataError(
                f"The table is read in parts, which do not all show one order of day and month in {quoted(names)}. "
                "Write those dates with the year first, as in 2024-03-31."
            )

    def check_marks(self) -> None:
        """Refuse a decimal mark that the whole table would not give: a column's own cells decide, or else all."""
        for name in sorted({*self._proved, *self._guessed}):
            marks = (self._proved.get(name) or self._shown) | self._guessed.get(name, {})
            if len(marks) > 1:
                raise DataError(
                    f"Column {name!r} would be read with different decimal marks: a point suits {marks['.']}, and a "
                    f"comma suits {marks[',']}. Name the table's one decimal mark: --decimal . or --decimal ,"
                )
