"""`fit` for a file too large to read whole: the study runs on a sample, and the chosen model on all the rows."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from separatrix.blocks.block import Ints
from separatrix.findings import DataError, Finding, counted, quoted
from separatrix.fitting import Fit, Fitted, fit_parted, holdouts_of
from separatrix.model.model import Model
from separatrix.report.record import Results
from separatrix.sources import streaming
from separatrix.sources.chunks import is_parquet
from separatrix.sources.listing import files_of, is_many
from separatrix.sources.parted import Parted, parted
from separatrix.sources.partitions import Changed, Piece
from separatrix.sources.scan import Roles, Scan
from separatrix.sources.stored import Stored, store
from separatrix.sources.streaming import Reservoir, joined, sample_rows
from separatrix.study.candidates import Entry
from separatrix.study.description import with_missing
from separatrix.study.options import Options
from separatrix.study.outcome import Outcome, Refit
from separatrix.study.prepare import Prepared, matched_labels
from separatrix.study.source import Source, reader_keywords, reading_of
from separatrix.tables.columns import Levels, as_levels, label_text
from separatrix.tables.frames import as_table
from separatrix.tables.labelled import checked_weights, usable_rows
from separatrix.tables.limits import MOST_CLASSES
from separatrix.tables.table import Table
from separatrix.tables.terms import Missing

_LEAST_ROWS = 20  # of each class in the sample, so that every fold has some
_PLACE = ""  # the column of each row's place among all. The reader leaves no other without a name


@contextmanager
def opened(data: Any, options: Options) -> Iterator[tuple[Source, Refit | None]]:
    """A sample of the files, and a function that fits a chosen method to all their rows. Small files come whole."""
    files = files_of(data) if isinstance(data, str | os.PathLike) else []
    if options.scheduler is not None and not (files and all(map(is_parquet, files))):
        raise DataError(
            "--scheduler needs a Parquet file or a folder of them, at a path that the workers can read too."
        )
    keywords = reader_keywords(options)
    roles = (options.target, keywords["wanted"], options.ignore, keywords["text"])
    with _connected(options.scheduler), closing(store(files, reading_of(options), *roles, declared=False)) as stored:
        names, rows = stored.header.names, sum(part.count for part in stored.parts)
        stored.header.require(options.target, "target column")
        if is_many(data) and options.scheduler is None and rows * len(names) <= streaming.MOST_HELD_CELLS:
            whole = joined([part.read(names) for part in stored.parts])
            yield Source(as_table(whole), stored.findings, stored.ambiguous_dates), None
            return
        sample, rare = _sample(stored, options)
        table = _Drawn(as_table(sample.drop(_PLACE)), sample[_PLACE].to_numpy())
        source = Source(table, (_sampled(table.count, rows, rare), *stored.findings), stored.ambiguous_dates)
        yield source, partial(_refit, stored, options)


class _Drawn(Table):
    """A sample whose rows have, in messages, the numbers that they have in the whole table."""

    __slots__ = ("_places",)

    def __init__(self, table: Table, places: Ints) -> None:
        super().__init__(table.names, table.count, table._load, table._matrix, table.named, table._index)
        self._columns, self._places = table._columns, places

    def row_number(self, row: int) -> int:
        return 1 + int(self._places[super().row_number(row) - 1])

    def take(self, rows: Ints) -> Table:
        return _Drawn(super().take(rows), self._places)

    def select(self, names: Sequence[str], renamed: Sequence[str] | None = None) -> Table:
        return _Drawn(super().select(names, renamed), self._places)


def _connected(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise DataError('--scheduler needs Dask. In the clone, run: pip install ".[dask]"') from None
    try:
        return Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise DataError(f"No Dask scheduler answers at {address!r}. Check the address, and that it runs.") from error


def _sample(stored: Stored, options: Options) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Rows at random, made up with the first rows of any class that has too few, and the labels of those classes."""
    target, names = options.target, stored.header.names
    usable = pl.col(target).is_not_null()
    if options.weights in names:
        usable &= pl.col(options.weights).cast(pl.Float64, strict=False).ne_missing(0)
    early = usable & (usable.cum_sum().over(target) <= _LEAST_ROWS)
    reservoir, spares, start = Reservoir(sample_rows(len(names)), options.seed), list[pl.DataFrame](), 0
    many = False  # labels, which the study will refuse
    for part in stored.parts:
        frame = part.read(names).with_columns((pl.selectors.by_name(target) & pl.selectors.float()).fill_nan(None))
        reservoir.add(frame := frame.with_columns(pl.int_range(start, start := start + part.count).alias(_PLACE)))
        if not (many := many or frame[target].n_unique() > MOST_CLASSES):
            spares = [joined([*spares, frame.filter(early)]).filter(early)]
            many = spares[0][target].n_unique() > MOST_CLASSES
    drawn = reservoir.frame()
    if many:
        return drawn, ()
    both = joined([drawn, *spares]).unique(_PLACE, keep="first", maintain_order=True)
    sample = both.filter(early | (pl.int_range(pl.len()) < drawn.height))
    return sample.sort(_PLACE), tuple(map(label_text, sample[target][drawn.height :].unique().sort()))


def _sampled(rows: int, given: int, rare: tuple[str, ...]) -> Finding:
    message = (
        f"The table has {counted(given, 'row')}, and was not read whole. The "
        f"model is fitted to all of them. The columns were checked, the candidates tuned, compared and validated, "
        f"and the report's tables made, on a seeded sample of {rows:,}. For standard errors from all the rows, "
        "use sx.summarize on sx.scan."
    )
    if rare:
        message += (
            f" Rows of {quoted(rare)} were added to the sample, which had under {_LEAST_ROWS}. Its performance and "
            "calibration are for that mix of classes: for the table's own, use `separatrix evaluate` on new rows."
        )
    return Finding("sampled_study", message, classes=rare)


def _refit(
    stored: Stored, options: Options, prepared: Prepared, chosen: Entry, model: Model
) -> tuple[Fitted[Fit], Parted]:
    """`model` is the sample's, whose classes the other rows' labels are matched to."""
    sample = prepared.data
    roles = Roles(sample.table.names, options.target, options.weights, None)
    scan = Scan(stored, roles, on_cluster=options.scheduler is not None)
    rows = parted(Changed(scan, partial(_matched, model, chosen.terms.missing)), chosen.terms)
    if rows.head.label_texts() != sample.label_texts():
        raise DataError(f"The rows' classes are not the sample's, {quoted(sample.label_texts())}. Check the target.")
    return fit_parted(chosen.method, rows, partial(holdouts_of, sample, chosen.terms, options.seed)), rows


def _matched(model: Model, missing: Missing, piece: Piece) -> Piece:
    """A label that only unusable rows have is no class. Those rows take the first, and are still left out."""
    assert piece.target is not None
    table, labels = piece.table, as_levels(piece.target)
    weights = None if piece.weights is None else checked_weights(table, piece.weights)
    keep = usable_rows(table, labels, weights, missing)[0] if table.count else None
    if keep is None:
        return replace(piece, target=matched_labels(table, labels, model))
    codes, kept = np.where(labels.missing(), -1, 0), np.flatnonzero(keep)
    codes[kept] = matched_labels(table.take(kept), labels.take(kept), model).codes
    return replace(piece, target=Levels(codes, model.classes))


def counted_in_full(results: Results, outcome: Outcome) -> Results:
    """The sample's results, with the counts of all the rows."""
    if outcome.whole is None:
        return results
    rows, data, seen = outcome.whole, results.data, outcome.whole.summary
    if data is not None:
        gaps = dict(zip(seen.numeric, seen.missing.tolist(), strict=True))
        gaps |= {name: tally.missing for name, tally in seen.tallies.items()}
        missing = {name: int(count) for name, count in gaps.items()}
        data = msgspec.structs.replace(with_missing(data, missing), rows_given=rows.given)
    counts, sample = rows.class_weights.tolist(), outcome.prepared.table.count
    return msgspec.structs.replace(results, rows=len(rows), class_counts=counts, data=data, sample=sample)
