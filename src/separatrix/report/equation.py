"""The model's whole equation, as tables that a reader could compute from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from separatrix.blocks.block import Floats
from separatrix.inference.records import Matrix
from separatrix.model import file
from separatrix.model.model import Model
from separatrix.report.formats import named
from separatrix.tables.schema import Category, Number


@dataclass(frozen=True, slots=True)
class Equation:
    formula: list[str]
    tables: list[tuple[str, Matrix]]
    roots: list[Matrix]  # each class's A, for QDA
    numbers: list[Number]
    categories: list[Category]
    model: Model


def equation(saved: dict[str, Any], called: Callable[[str], str]) -> Equation:
    model = Model(**file.decode(msgspec.json.encode(saved)))
    score, classes, terms = model.score, [called(name) for name in model.class_names], list(model.terms)
    linear, every = np.column_stack([score.intercept, score.coef]), ["(intercept)", *terms]
    formula = ["score(class) = intercept + Σ coefficient \N{MULTIPLICATION SIGN} term"]
    tables = [("Coefficients", _matrix(every, classes, linear.T))]
    roots: list[Matrix] = []
    last = "P(class) = exp(score(class)) / Σ exp(score), over all classes"
    if not model.probabilistic:
        last = "The class with the highest score is predicted. Scores are not probabilities."
    elif score.root is None and model.positive is not None:
        event = named(classes[model.positive])
        formula, last = (
            [formula[0].replace("score(class)", "log-odds")],
            f"P({event}) = 1 / (1 + exp(\N{MINUS SIGN}log-odds))",
        )
        odds = linear[model.positive] - linear[1 - model.positive]
        tables = [("Coefficients", _matrix(every, [f"log-odds of {event}"], odds[:, None]))]
    if score.root is not None and score.centre is not None:
        if not score.coef.any():
            formula, tables = ["score(class) = intercept"], [("Intercepts", _matrix(every[:1], classes, linear.T[:1]))]
        tables.append(("Centres", _matrix(terms, classes, score.centre.T)))
        if score.root.ndim == 2:
            formula[0] += " \N{MINUS SIGN} ½ Σ (scale \N{MULTIPLICATION SIGN} (term \N{MINUS SIGN} centre))²"
            tables.append(("Scales", _matrix(terms, classes, score.root.T)))
        else:
            formula[0] += " \N{MINUS SIGN} ½ |A (terms \N{MINUS SIGN} centres)|²"
            rows = [f"row {row + 1}" for row in range(score.root.shape[1])]
            roots = [
                Matrix(f"A for {named(name)}", terms, rows, a.T.tolist())
                for name, a in zip(classes, score.root, strict=True)
            ]
    columns = model.schema.columns
    numbers, categories = [c for c in columns if isinstance(c, Number)], [c for c in columns if isinstance(c, Category)]
    return Equation([*formula, last], tables, roots, numbers, categories, model)


def _matrix(rows: list[str], columns: list[str], values: Floats) -> Matrix:
    return Matrix("term", rows, columns, values.tolist())
