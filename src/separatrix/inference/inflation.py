"""How far the terms' correlations inflate the variances of their coefficients."""

import math

import numpy as np

from separatrix.blocks.block import Ints
from separatrix.blocks.moments import class_moments
from separatrix.blocks.rank import nudged, restricted
from separatrix.inference.records import Inflation
from separatrix.inference.subject import Subject


def variance_inflation(subject: Subject, kept: Ints) -> list[Inflation]:
    """With S the terms' scatter: S_jj (S^-1)_jj for a term, and det(S_cc) det((S^-1)_cc) for a column's terms c."""
    scatter = restricted(class_moments(subject.rows, "pooled").total(), kept)
    found = nudged(scatter, 1e-16)
    inverse, columns = found.root.T @ found.root, [":".join(subject.layout.sources[term]) for term in kept]
    places: dict[str, list[int]] = {}
    for place, column in enumerate(columns):
        places.setdefault(column, []).append(place)
    whole = {
        column: math.exp(sum(np.linalg.slogdet(restricted(part, np.array(own)))[1] for part in (scatter, inverse)))
        for column, own in places.items()
    }
    rows = zip(subject.layout.names(kept), columns, found.inflation.tolist(), strict=True)
    return [Inflation(term, column, vif, whole[column]) for term, column, vif in rows]
