"""The share of a scan's rows that a model predicts rightly."""

import operator
from functools import partial

import numpy as np

from separatrix.blocks.block import Floats
from separatrix.findings import DataError
from separatrix.model.model import Model
from separatrix.sources.partitions import Partitions, Piece
from separatrix.study.prepare import matched_labels
from separatrix.tables.columns import as_levels
from separatrix.tables.labelled import checked_weights, row_offsets, usable_rows


def scan_accuracy(model: Model, scan: Partitions) -> float:
    """By the scan's own target, weights and offset. Rows with no label are left out, as in fitting."""
    right, total = scan.fold_for_model(model.schema, partial(_tally, model), operator.add)
    if not total:
        raise DataError("No row of the scan has both a label and a weight above 0. Check its target and weights.")
    return float(right / total)


def _tally(model: Model, piece: Piece) -> Floats:
    """The weight of the rows that are predicted rightly, and of all."""
    if piece.target is None:
        raise DataError("The scan has no target to score against. Name its column with target= in scan().")
    table, target = piece.table, as_levels(piece.target)
    if not table.count:
        return np.zeros(2)
    weights = np.ones(table.count) if piece.weights is None else checked_weights(table, piece.weights)
    keep, _ = usable_rows(table, target, weights, "fill")
    if not len(rows := np.arange(table.count) if keep is None else np.flatnonzero(keep)):
        return np.zeros(2)
    table = table if keep is None else table.take(rows)
    offsets = None if piece.offset is None else row_offsets(table, piece.offset.take(rows))
    right = model.predict(table, offsets) == model.classes[matched_labels(table, target.take(rows), model).codes]
    return np.array([weights[rows] @ right, weights[rows].sum()])
