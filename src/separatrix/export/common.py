"""What the exports share: the model behind an argument, and the ways in which a cell can name a level."""

from typing import Any

from separatrix.findings import DataError
from separatrix.model.model import Model, model_of
from separatrix.tables.columns import level_text
from separatrix.tables.schema import MISSING, Category


def exportable(source: Any) -> Model:
    model = model_of(source)
    if model.has_offset:
        raise DataError(
            "The model was fitted with an offset, and an export has no way to take each row's. "
            "Fit without the offset, or predict in Python with offset=."
        )
    return model


def number_codes(column: Category) -> dict[float, int]:
    """The place among the levels of each number that stands for one. Booleans are 1 and 0."""
    codes = {}
    for text, code in column.codes().items():
        spelled = {"true": "1", "false": "0"}.get(text, text) if column.cells == "boolean" else text
        try:
            number = float(spelled)
        except ValueError:
            continue
        if level_text(number) == spelled and number - number == 0:
            codes[number] = code
    return codes


def unseen_code(column: Category) -> int:
    return len(column.levels)


def missing_code(column: Category) -> int:
    """A missing cell has a level of its own if training had one, and is otherwise an unseen level."""
    return column.codes().get(MISSING, unseen_code(column))
