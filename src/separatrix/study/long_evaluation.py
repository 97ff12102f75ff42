"""`evaluate` for a long file: every row is scored as it goes by, and only samples are kept."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from separatrix.blocks.block import Floats
from separatrix.findings import Finding, counted
from separatrix.model.model import Model
from separatrix.report.record import Results
from separatrix.sources.partitions import located
from separatrix.sources.streaming import Reservoir, first_of_each, sample_rows, stream
from separatrix.study.description import with_missing
from separatrix.study.options import Options
from separatrix.study.prepare import new_rows
from separatrix.study.source import Source, reader_keywords, reading_of
from separatrix.tables.columns import as_levels
from separatrix.tables.frames import as_table
from separatrix.tables.labelled import checked_weights, usable_rows
from separatrix.tables.left_out import LeftOut
from separatrix.tables.table import Table

MOST_SCORES = 1 << 22  # past this many, for rows times classes, performance too is measured on a sample
_LEAST_ROWS = 20_000


@dataclass(frozen=True, slots=True, eq=False)
class Scored:
    source: Source  # the target, weight, subgroup and identifiers of the rows that performance is measured on
    scores: Floats  # of those rows; zeros for one with no target or no weight
    sample: Source  # fewer rows, with all their columns
    counts: "_Counts"  # of all the rows

    def counted_in(self, results: Results) -> Results:
        """The results, with the counts of all the rows."""
        assert results.data is not None
        counts, sample = self.counts, self.sample.table.count
        return replace(
            results,
            rows=counts.used,
            class_counts=counts.classes.tolist(),
            data=replace(with_missing(results.data, counts.missing), rows_given=counts.given),
            sample=sample if sample < counts.given else None,
        )


@dataclass(slots=True, eq=False)
class _Counts:
    classes: Floats
    missing: Counter[str]  # the used rows' missing cells in each feature
    given: int = 0
    used: int = 0
    left_out: LeftOut = field(default_factory=LeftOut)


def scored(model: Model, path: Path, options: Options) -> Scored:
    """Both samples take the rows with the least of the same random numbers, so the larger holds the smaller."""
    counts, findings = _Counts(np.zeros(len(model.classes)), Counter()), []
    reservoir = Reservoir(sample_rows(len(model.features)), options.seed)
    judged = Reservoir(max(MOST_SCORES // len(model.classes), _LEAST_ROWS), options.seed)
    wanted = dict.fromkeys([*options.roles.values(), options.by, *model.identifiers])
    with stream(path, reading_of(options), schema=model.schema, **reader_keywords(options)) as chunks:
        for chunk in chunks:
            frame = chunk.loaded.frame
            with located(chunk.place):
                scores, found = _scores(model, chunk.loaded.table, options.weights, counts)
            findings += [*chunk.findings, *chunk.placed(found)]
            reservoir.add(frame)
            narrow = frame[[name for name in wanted if name in frame.columns]]
            judged.add(narrow.with_columns(pl.Series("", scores)))  # the reader leaves no column without a name
    rows, sample = judged.frame(), reservoir.frame()
    source = Source(
        as_table(rows.drop("")), (*_sampled(counts.given, rows.height, sample.height), *first_of_each(findings))
    )
    return Scored(source, rows[""].to_numpy(), Source(as_table(sample)), counts)


def _scores(model: Model, table: Table, weights: str | None, counts: _Counts) -> tuple[Floats, list[Finding]]:
    """A chunk's scores, of shape (n, K). Its rows are added to `counts`."""
    target = as_levels(table.column(table.require(model.target, "target column")))
    scores, found = np.zeros((table.count, len(model.classes))), list[Finding]()
    if table.count == 0:
        return scores, found
    checked = None if weights is None else checked_weights(table, table.column(table.require(weights, "weight column")))
    keep, left_out = usable_rows(table, target, checked, "fill")
    counts.left_out = counts.left_out.then(left_out, counts.given)
    counts.given += table.count
    if keep is None or keep.any():
        rows = new_rows(Source(table), model, weights)
        values, found = model.comparable_scores(rows.table)
        scores[slice(None) if keep is None else keep] = values
        counts.used += len(rows)
        counts.classes += rows.class_weights
        for name in set(model.features) & set(table.names):
            counts.missing[name] += int(rows.table.column(name).missing().sum())
    return scores, found


def _sampled(given: int, judged: int, described: int) -> list[Finding]:
    measured = "all of them" if judged == given else f"a seeded sample of {judged:,}"
    message = (
        f"The table has {counted(given, 'row')}, and was not read whole. Performance is measured on {measured}, "
        f"and drift and the columns' summaries on a seeded sample of {described:,}."
    )
    return [Finding("sampled_study", message)] if described < given else []
