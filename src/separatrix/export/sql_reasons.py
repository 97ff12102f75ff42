"""Reasons in SQL: each column's contribution, as `model.reasons` defines it, and their ranking."""

import numpy as np
from sqlglot import exp

from separatrix.blocks.block import Floats
from separatrix.export.engines import Engine, Sql, among, binary, case, double, integer, times, total
from separatrix.export.sql_terms import SqlTerms, Step
from separatrix.model.reasons import RANKING_SHIFT, event_place, leads, midway_slopes


def contributions(terms: SqlTerms, scores: list[Sql]) -> Step:
    """`g<j>`: column j's contribution to the explained class's lead, shifted for ranking."""
    model = terms.model
    contrasts = leads(model)
    slopes = midway_slopes(model.score, np.zeros_like(model.score.coef), model.average, contrasts)

    def towards(k: int, j: int) -> Sql:
        return total([exp.column("valid"), *_straight(terms, j, slopes[k]), *_curved(terms, j, contrasts[k])])

    step = {}
    for j in range(len(model.features)):
        if len(scores) == 2:
            moved = towards(event_place(model), j)
        else:
            moved = case([(score, towards(k, j)) for k, score in enumerate(scores)], of=exp.column("top"))
        step[f"g{j}"] = binary(exp.Add, moved, double(RANKING_SHIFT))
    return step


def _straight(terms: SqlTerms, j: int, slope: Floats) -> list[Sql]:
    """The parts of w'(x - average) over column j's own terms, and of half that over its interactions' terms."""
    schema, average = terms.model.schema, terms.model.average
    place = schema.places[j]
    parts, base = terms.own(j, slope[place]), slope[place] @ average[place]
    for at, (pair, place) in enumerate(zip(schema.interactions, schema.product_places, strict=True)):
        if schema.names[j] in pair:
            parts += terms.product(at, slope / 2)
            base += slope[place] @ average[place] / 2
    return [*parts, double(-float(base))]


def _curved(terms: SqlTerms, j: int, contrast: Floats) -> list[Sql]:
    """What a quadratic score adds for each of those terms t: -d_t (H d)_t / 2.

    Here d = x - average, and H = sum_k contrast_k A_k'A_k, of shape (p, p), is built a row at a time.
    """
    schema, average, root = terms.model.schema, terms.model.average, terms.model.score.root
    if root is None:
        return []

    def moved(weights: Floats) -> Sql:
        return total([*terms.weighted(weights), double(-float(weights @ average))])

    shares = dict.fromkeys(schema.places[j], 1.0)
    for pair, place in zip(schema.interactions, schema.product_places, strict=True):
        if schema.names[j] in pair:
            shares |= dict.fromkeys(place, 0.5)
    parts = []
    for t, share in shares.items():
        unit, pull = np.eye(1, len(average), t)[0], (root[..., t].T * contrast).T
        row = unit * (pull @ root[:, t]) if root.ndim == 2 else np.tensordot(pull, root)
        if row.any():
            parts.append(times(moved(unit), moved(-share * row / 2)))
    return parts


def next_reason(engine: Engine, columns: int, rank: int) -> tuple[Step, Step]:
    """`t<rank>`, the largest contribution not yet named, and `r<rank>`, its column's place or -1."""
    named, largest = [exp.column(f"r{before}") for before in range(rank)], exp.column(f"t{rank}")
    left = [case([(among(integer(j), named), double(0))] if named else [], exp.column(f"g{j}")) for j in range(columns)]
    place = case([(value, integer(j)) for j, value in enumerate(left)], of=largest)
    is_reason = binary(exp.GT, largest, double(RANKING_SHIFT))
    return {f"t{rank}": engine.greatest(left)}, {f"r{rank}": case([(is_reason, place)], integer(-1))}
