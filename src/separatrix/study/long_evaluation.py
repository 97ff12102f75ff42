"""`evaluate` for a long file: every row is scored as it goes by, and only a sample of the cells is kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from separatrix.blocks.block import Floats
from separatrix.findings import Finding, counted
from separatrix.model.model import Model
from separatrix.model.score import log_softmax
from separatrix.sources.chunks import Chunk
from separatrix.sources.partitions import located
from separatrix.sources.streaming import Reservoir, first_of_each, sample_rows, stream
from separatrix.study.options import Options
from separatrix.study.prepare import new_rows
from separatrix.study.source import Source, reader_keywords, reading_of
from separatrix.tables.frames import as_table


@dataclass(frozen=True, slots=True, eq=False)
class Scored:
    source: Source  # every row's target, weight, subgroup and identifiers
    scores: Floats  # of the rows that have a target and a weight
    missing: dict[str, int]  # those rows' missing cells in each feature
    sample: Source  # some rows with all their columns


def scored(model: Model, path: Path, options: Options) -> Scored:
    with stream(path, reading_of(options), schema=model.schema, **reader_keywords(options)) as chunks:
        return _scored(model, chunks, options)


def _scored(model: Model, chunks: Iterator[Chunk], options: Options) -> Scored:
    narrow, scores, findings, missing = [], [], [], dict.fromkeys(model.features, 0)
    reservoir = Reservoir(sample_rows(len(model.features)), options.seed)
    wanted = dict.fromkeys([*options.roles.values(), options.by, *model.identifiers])
    for chunk in chunks:
        frame, table = chunk.loaded.frame, chunk.loaded.table
        findings += chunk.findings
        narrow.append(frame[[name for name in wanted if name in frame.columns]])
        reservoir.add(frame)
        with located(chunk.place):
            usable = ~table.column(table.require(model.target, "target column")).missing()
            if (
                options.weights is not None
                and frame[table.require(options.weights, "weight column")].dtype.is_numeric()
            ):
                usable &= (frame[options.weights] != 0).fill_null(True).to_numpy()
            if usable.any():
                rows = new_rows(Source(table), model, options.weights)
                values, found = model.apply(rows.table, log_softmax if model.probabilistic else np.asarray)
                scores.append(values)
                findings += chunk.placed(found)
                for name in missing.keys() & set(table.names):
                    missing[name] += int(rows.table.column(name).missing().sum())
    everything, sample = pl.concat(narrow, how="vertical_relaxed"), reservoir.frame()
    message = (
        f"The table has {counted(everything.height, 'row')}, and was not read whole. Performance is measured on all of "
        f"them, and drift and the columns' summaries on a seeded sample of {sample.height:,}."
    )
    source = Source(as_table(everything), (Finding("sampled_study", message), *first_of_each(findings)))
    return Scored(source, np.concatenate(scores or [np.zeros((0, 0))]), missing, Source(as_table(sample)))
