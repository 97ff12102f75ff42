"""The model file: versioned JSON, checked in full when it is read. docs/model-file.md describes it."""

import datetime
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from separatrix.blocks.block import Floats
from separatrix.findings import DataError
from separatrix.model.profile import Profile
from separatrix.model.score import Score
from separatrix.tables.schema import Schema

if TYPE_CHECKING:
    from separatrix.model.model import Model

VERSION = 1

Label = bool | int | float | str
_OBJECTS: dict[str, type] = {
    "text": str,
    "datetime": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
    "duration": datetime.timedelta,
    "bytes": bytes,
}
_NUMPY_TYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[\w+\]")
_NUMBER_LIST = re.compile(rb"\[\n[-+.,eE0-9 \n]*\]")


class _Header(msgspec.Struct):
    format: Literal["separatrix-model"]
    version: int


class _Score(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    intercept: list[float]
    coef: list[list[float]]
    centre: list[list[float]] | None = None
    diagonal: list[list[float]] | None = None
    root: list[list[list[float]]] | None = None


class _File(_Header, forbid_unknown_fields=True):
    method: str
    settings: dict[str, Any]
    target: str
    classes: list[Label]
    class_type: str
    positive: Label | None
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None
    offset: bool
    output: Literal["probabilities", "scores"]
    identifiers: tuple[str, ...]
    schema: Schema
    terms: tuple[str, ...]
    average: list[float]
    weight: Annotated[float, msgspec.Meta(gt=0)]
    score: _Score
    profile: Profile | None = None


def encode(model: "Model") -> bytes:
    score = model.score
    parts = {"intercept": score.intercept, "coef": score.coef}
    if score.root is not None and score.centre is not None:
        parts |= {"centre": score.centre, "root" if score.root.ndim == 3 else "diagonal": score.root}
    class_type, classes = plain_labels(model.classes)
    saved = _File(
        "separatrix-model",
        VERSION,
        model.method,
        dict(model.settings),
        model.target,
        classes,
        class_type,
        None if model.positive is None else classes[model.positive],
        model.threshold,
        model.has_offset,
        "probabilities" if model.probabilistic else "scores",
        model.identifiers,
        model.schema,
        model.terms,
        model.average.tolist(),
        model.weight,
        _Score(**{name: values.tolist() for name, values in parts.items()}),
        model.profile,
    )
    return readable_json(saved)


def readable_json(value: Any) -> bytes:
    """Indented JSON, with each list of numbers on one line. JSON's strings hold no bare line break."""
    indented = msgspec.json.format(msgspec.json.encode(value), indent=2)
    return _NUMBER_LIST.sub(lambda found: b"[" + b" ".join(found[0][1:-1].split()) + b"]", indented) + b"\n"


def decode(content: bytes) -> dict[str, Any]:
    """The fields of the `Model` that a file holds."""
    try:
        version = msgspec.json.decode(content, type=_Header).version
        if version > VERSION:
            raise DataError(
                f"it has format version {version}, from a newer separatrix, and this one reads up to "
                f"version {VERSION}. Upgrade separatrix."
            )
        if version < 1:
            raise ValueError(f"there is no format version {version}")
        return _fields(msgspec.json.decode(content, type=_File))
    except DataError:
        raise
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise DataError(
            f"it is truncated or damaged, or is not a separatrix model ({error}). "
            "Use the model.json that separatrix wrote, or fit again."
        ) from error


def _fields(saved: _File) -> dict[str, Any]:
    schema, count = saved.schema, len(saved.classes)
    if len(set(schema.names)) < len(schema.names) or not schema.names or saved.terms != schema.terms:
        raise ValueError("`terms` does not match the columns of `schema`")
    classes = _typed_labels(saved.class_type, saved.classes)
    if count < 2 or len(set(classes.tolist())) < count:
        raise ValueError("`classes` needs two or more different labels")
    if saved.positive is not None and (count != 2 or saved.positive not in saved.classes):
        raise ValueError("`positive` must be one of two classes")
    if saved.threshold is not None and (saved.positive is None or saved.output != "probabilities"):
        raise ValueError("`threshold` needs a `positive` class and probabilities")
    if (saved.offset and count != 2) or len(saved.average) != len(saved.terms):
        raise ValueError("`offset` needs two classes, and `average` one number for each term")
    if saved.profile is not None:
        saved.profile.check(schema, count)
    return {
        "profile": saved.profile,
        "average": np.array(saved.average, dtype=np.float64),
        "weight": saved.weight,
        "threshold": saved.threshold,
        "has_offset": saved.offset,
        "method": saved.method,
        "target": saved.target,
        "classes": classes,
        "schema": schema,
        "score": _score(saved.score, count, len(saved.terms)),
        "settings": saved.settings,
        "probabilistic": saved.output == "probabilities",
        "positive": None if saved.positive is None else saved.classes.index(saved.positive),
        "identifiers": saved.identifiers,
    }


def _score(saved: _Score, classes: int, terms: int) -> Score:
    def array(name: str, *shape: int) -> Floats:
        values = np.array(getattr(saved, name), dtype=np.float64)
        if values.shape != shape and not (values.size == 0 and 0 in shape):
            raise ValueError(f"`score.{name}` has shape {values.shape}, where {shape} is needed")
        return values.reshape(shape)

    linear = array("intercept", classes), array("coef", classes, terms)
    if saved.centre is None and saved.root is None and saved.diagonal is None:
        return Score(*linear)
    if saved.root is None:
        return Score(*linear, array("centre", classes, terms), array("diagonal", classes, terms))
    if saved.diagonal is not None or not saved.root:
        raise ValueError("`score` needs either `root` or `diagonal`")
    return Score(*linear, array("centre", classes, terms), array("root", classes, len(saved.root[0]), terms))


def plain_labels(classes: NDArray[Any]) -> tuple[str, list[Label]]:
    """Labels as JSON can hold them, and the name of the type that they go back to."""
    if classes.dtype.kind in "biuf":
        return classes.dtype.name, classes.tolist()
    if classes.dtype.kind in "Mm":
        return classes.dtype.name, (classes.astype(str if classes.dtype.kind == "M" else np.int64)).tolist()
    values = classes.tolist()
    for name, kind in _OBJECTS.items():
        if all(isinstance(value, kind) for value in values):
            return name, [str(v) for v in values] if kind is str else msgspec.to_builtins(values)
    raise DataError(
        f"Labels of type {type(values[0]).__name__} cannot be saved. Use text, booleans, dates or 64-bit numbers."
    )


def _typed_labels(class_type: str, labels: list[Label]) -> NDArray[Any]:
    if class_type in _OBJECTS:
        return np.array([msgspec.convert(label, _OBJECTS[class_type]) for label in labels], dtype=object)
    if _NUMPY_TYPE.fullmatch(class_type):
        classes = np.array(labels, dtype=class_type)
        if plain_labels(classes)[1] == labels:
            return classes
    raise ValueError(f"`classes` are not of type {class_type!r}")
