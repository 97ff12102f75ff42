"""What results.json may say. It gets emailed, so it holds no identifier, no row and no cell of a set-aside column."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from separatrix.findings import Finding
from separatrix.model.model import Model
from separatrix.tables.schema import OTHER, Category

LEAST_ROWS = 3  # behind a mean: that of fewer would give their cells away
_MOST_TERMS, _MOST_NUMBERS = 1_500, 25_000  # of a model on the page

_QUOTE = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_WITHHELD = "[withheld]"
_SEVERAL = re.compile(r"\[withheld\](?:(?:, | and )(?:\[withheld\]|[\d,]+ more))+")
_QUOTING = ("rare_levels", "skipped_rows")  # levels that are nearly one person's, and the lines above a header


def discreet(findings: Iterable[Finding], model: Model, columns: Collection[str]) -> list[Finding]:
    """Findings that quote no cell of a column that the model does not use. Names of `columns` stay."""
    used, known = {*model.features, model.target}, {repr(name) for name in (*columns, OTHER, "fill", "drop")}

    def withheld(finding: Finding) -> Finding:
        message = re.sub(_QUOTE, lambda found: found[0] if found[0] in known else _WITHHELD, finding.message)
        return Finding(finding.kind, _SEVERAL.sub(_WITHHELD, message), finding.columns, finding.classes)

    return [f if used.issuperset(f.columns) and f.kind not in _QUOTING else withheld(f) for f in findings]


def shareable(model: Model, smallest_class: float) -> tuple[dict[str, Any] | None, str | None]:
    """The model's file without the values of its pooled levels, or else the reason to leave it out."""
    score = model.score
    if score.centre is not None and smallest_class < LEAST_ROWS:
        return None, f"it holds each class's mean, and a class has, or may have, under {LEAST_ROWS} rows"
    if len(model.terms) > _MOST_TERMS or score.coef.size + np.size(score.root) > _MOST_NUMBERS:  # type: ignore[arg-type]
        return None, f"its {len(model.terms):,} terms and {len(model.classes):,} classes are too many for a page"
    columns = tuple(
        msgspec.structs.replace(column, aliases={}) if isinstance(column, Category) else column
        for column in model.schema.columns
    )
    bare = replace(model, schema=msgspec.structs.replace(model.schema, columns=columns), profile=None)
    return msgspec.json.decode(bare.to_json()), None
