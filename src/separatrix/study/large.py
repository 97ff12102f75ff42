"""`fit` for a file too large to read whole: the study runs on a sample, and the chosen model on all the rows."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import polars as pl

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
from separatrix.tables.columns import as_levels
from separatrix.tables.frames import as_table
from separatrix.tables.limits import MOST_CLASSES

_RARE_ROWS = 50  # of a class that the sample missed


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
        sample = _sample(stored, options)
        source = Source(as_table(sample), (_sampled(sample.height, stored), *stored.findings), stored.ambiguous_dates)
        yield source, partial(_refit, stored, options)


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


def _sample(stored: Stored, options: Options) -> pl.DataFrame:
    """Rows at random, and the first few of any class that those lack."""
    target, names = options.target, stored.header.names
    reservoir, firsts = Reservoir(sample_rows(len(names)), options.seed), list[pl.DataFrame]()
    seen: set[Any] = set()
    for part in stored.parts:
        reservoir.add(frame := part.read(names))
        if len(seen) <= MOST_CLASSES and (new := set(frame[target].drop_nulls().unique()) - seen):
            seen |= new
            if len(seen) <= MOST_CLASSES:
                early = pl.int_range(pl.len()).over(target) < _RARE_ROWS
                firsts.append(frame.filter(early & pl.col(target).is_in(list(new))))
    sample = reservoir.frame()
    if missed := seen - set(sample[target].unique()):
        rare = [frame.filter(pl.Series([label in missed for label in frame[target]])) for frame in firsts]
        sample = joined([sample, *rare])
    return sample


def _sampled(rows: int, stored: Stored) -> Finding:
    message = (
        f"The table has {counted(sum(part.count for part in stored.parts), 'row')}, and was not read whole. The "
        f"model is fitted to all of them. The columns were checked, the candidates tuned, compared and validated, "
        f"and the report's tables made, on a seeded sample of {rows:,}. For standard errors from all the rows, "
        "use sx.summarize on sx.scan."
    )
    return Finding("sampled_study", message)


def _refit(
    stored: Stored, options: Options, prepared: Prepared, chosen: Entry, model: Model
) -> tuple[Fitted[Fit], Parted]:
    """`model` is the sample's, whose classes the other rows' labels are matched to."""
    sample = prepared.data
    roles = Roles(sample.table.names, options.target, options.weights, None)
    scan = Scan(stored, roles, on_cluster=options.scheduler is not None)
    rows = parted(Changed(scan, partial(_matched, model)), chosen.terms)
    if rows.head.label_texts() != sample.label_texts():
        raise DataError(f"The rows' classes are not the sample's, {quoted(sample.label_texts())}. Check the target.")
    return fit_parted(chosen.method, rows, partial(holdouts_of, sample, chosen.terms, options.seed)), rows


def _matched(model: Model, piece: Piece) -> Piece:
    assert piece.target is not None
    return replace(piece, target=matched_labels(piece.table, as_levels(piece.target), model))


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
