"""Reasons: how far each source column moved a row's score from that of the training average."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats, Ints
from separatrix.blocks.fold import each, spans
from separatrix.blocks.rows import NotFiniteError
from separatrix.findings import Finding, whole_number
from separatrix.model.score import NEVER, Score
from separatrix.tables.encode import Encoder
from separatrix.tables.schema import Schema
from separatrix.tables.table import Table

if TYPE_CHECKING:
    from separatrix.model.model import Model

# Contributions are ranked after adding this. The sum rounds them to about 1e-9, and does so alike in NumPy and in
# every database, so rounding noise neither breaks a tie nor passes for a reason.
RANKING_SHIFT = 2.0**22


@dataclass(frozen=True, slots=True, eq=False)
class Reasons:
    """Why each of n rows scored as it did, by the model's C source columns."""

    names: NDArray[Any]  # the strongest columns first, shape (n, count); None once no other moved the row that way
    towards: NDArray[Any]  # the class that is explained, shape (n,)
    columns: tuple[str, ...]
    contributions: Floats  # of every column, shape (n, C); a row's sum is its lead less the training average's


def explain(model: "Model", table: Table, count: int) -> tuple[Reasons, list[Finding]]:
    """Each column's contribution to a class's lead, which `leads` defines, and the `count` largest by name."""
    count = reason_count(model, count, least=1)
    encoder, contrasts = Encoder(model.schema, table), leads(model)
    names = np.array([*model.features, None], dtype=object)
    contributions = np.empty((table.count, len(model.features)))
    towards = np.full(table.count, event_place(model))
    strongest = np.empty((table.count, count), dtype=np.intp)

    def fill(span: slice) -> None:
        block = encoder.block(span)
        if len(contrasts) > 2:
            towards[span] = model.decide(model.score(block))[0]
        gaps = block.to_dense() - model.average
        moves = gaps * midway_slopes(model.score, gaps, model.average, contrasts[towards[span]])
        contributions[span] = by_column(model.schema, moves)
        if not np.isfinite(contributions[span]).all():
            raise NotFiniteError
        strongest[span] = _strongest(contributions[span], count)

    pieces = spans(table.count, 3 * len(model.terms) + model.score.work_width(), least=16)
    encoder.run(lambda: each(pieces, fill))
    return Reasons(names[strongest], model.classes[towards], model.features, contributions), encoder.findings


def reason_columns(model: "Model", table: Table, count: int) -> dict[str, NDArray[Any]]:
    """The columns `reason_1`, `reason_2`, ... of a table of predictions. Each holds names of columns, or None."""
    names = explain(model, table, count)[0].names
    return dict(zip(reason_headings(names.shape[1]), names.T, strict=True))


def reason_headings(count: int) -> list[str]:
    return [f"reason_{rank}" for rank in range(1, count + 1)]


def reason_count(model: "Model", count: object, least: int) -> int:
    """The number of reasons to give: as many as were asked for, up to one for each column."""
    return min(whole_number("The number of reasons", count, least), len(model.features))


def event_place(model: "Model") -> int:
    """The class that the reasons of a two-class model explain."""
    return 1 if model.positive is None else model.positive


def leads(model: "Model") -> Floats:
    """Row k, of shape (K,), turns the scores into class k's lead: its score less the mean of the others'.

    With two classes that is the log-odds. A lead does not depend on which class a method took as its baseline.
    """
    others = (1 - np.eye(len(model.classes))) * (model.score.intercept > NEVER)
    return np.eye(len(others)) - others / np.maximum(others.sum(axis=1, keepdims=True), 1)  # type: ignore[no-any-return]


def by_column(schema: Schema, moves: Floats) -> Floats:
    """Sum terms into their columns, from shape (n, p) to (n, C). An interaction gives half to each of its two."""
    if schema.plain:
        return moves
    sums = np.array([moves[:, place.start : place.stop].sum(axis=1) for place in schema.places])
    for pair, place in zip(schema.interactions, schema.product_places, strict=True):
        sums[[schema.names.index(name) for name in pair]] += moves[:, place.start : place.stop].sum(axis=1) / 2
    return sums.T


def midway_slopes(score: Score, gaps: Floats, average: Floats, contrasts: Floats) -> Floats:
    """The gradient g, of shape (n, p), of each row's contrast of scores, midway between the average a and x = a + gap.

        score(x) - score(a) = sum_j (x_j - a_j) g_j,    g = w - A'A ((x + a) / 2 - m)

    Taking it at the midpoint makes this exact for a quadratic, and splits each cross term evenly.
    """
    slopes = contrasts @ score.coef
    if score.root is not None and score.centre is not None:
        for share, root, centre in zip(contrasts.T, score.root, score.centre, strict=True):
            middle = gaps / 2 + (average - centre)
            slopes -= share[:, None] * (middle * np.square(root) if root.ndim == 1 else middle @ root.T @ root)
    return slopes


def _strongest(contributions: Floats, count: int) -> Ints:
    """The places of each row's largest positive contributions, and then -1. The earlier column wins a tie."""
    keys = contributions + RANKING_SHIFT
    order = np.argsort(-keys, axis=1, kind="stable")[:, :count]
    return np.where(np.take_along_axis(keys, order, axis=1) > RANKING_SHIFT, order, -1)
