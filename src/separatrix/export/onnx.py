"""A model as an ONNX graph in double precision, from one input for each source column to labels and probabilities."""

from typing import TYPE_CHECKING, Any

import numpy as np

from separatrix import __version__
from separatrix.export.common import exportable, missing_code, number_codes, unseen_code
from separatrix.findings import DataError
from separatrix.model.model import Model
from separatrix.model.score import Score
from separatrix.tables.schema import MISSING, OTHER, Category, Number
from separatrix.tables.splines import Curves

if TYPE_CHECKING:
    from onnx import ModelProto

_OPSETS = {"": 19, "ai.onnx.ml": 2}
_TRUTHS = {"true": ("True", "TRUE", "1", "1.0"), "false": ("False", "FALSE", "0", "0.0")}
_REFUSAL = "a row has an infinite or enormous cell, or a missing cell that the model refuses"


def to_onnx(model: Any) -> "ModelProto":
    """The graph of a model, a fitted estimator or a study. `SerializeToString()` gives the file's bytes.

    Each input has shape (n, 1), and holds doubles, with NaN for a missing cell, or strings, with "" for one.
    The outputs are `label`, of shape (n,), and `probabilities`, or for least squares `scores`, of shape (n, K).
    """
    model = exportable(model)
    try:
        import onnx
    except ImportError as error:
        raise DataError('Export to ONNX needs the onnx package. In the clone, run: pip install ".[onnx]"') from error

    output = "probabilities" if model.probabilistic else "scores"
    graph = _Graph(onnx, model, ("label", output))
    scores = _scores(graph, model.score, _terms(graph, model))
    values = graph.op("Softmax", scores, axis=1) if model.probabilistic else scores
    labels = _labels(model)
    # A graph cannot raise an error, but an index past the last label stops the runtime, which names the node.
    unusable = graph.op("IsNaN", graph.op("ReduceSum", graph.op("Sub", scores, scores), [1], keepdims=0))
    place = graph.op("Where", unusable, len(labels), _decision(graph, model, scores, values))
    graph.output("label", graph.op("Gather", labels, place, name=_REFUSAL), labels.dtype, ["n"])
    graph.output(output, values, np.dtype(np.float64), ["n", len(labels)])
    return graph.finish()


class _Graph:
    """Collects nodes. An operand is the name of an earlier value, or else a constant."""

    def __init__(self, onnx: Any, model: Model, outputs: tuple[str, ...]) -> None:
        self._onnx, self._model = onnx, model
        self._taken = {*model.features, *outputs, ""}
        self._reserved = {*outputs, ""}
        self._parts: dict[str, list[Any]] = {"nodes": [], "inputs": [], "outputs": [], "initializer": []}

    def input(self, column: str, dtype: type) -> str:
        name = self._fresh(column) if column in self._reserved else column
        self._parts["inputs"].append(self._described(name, np.dtype(dtype), ["n", 1]))
        return name

    def output(self, name: str, value: str, dtype: np.dtype[Any], shape: list[str | int]) -> None:
        self._parts["nodes"].append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._parts["outputs"].append(self._described(name, dtype, shape))

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        result = self._fresh(f"{kind}{len(self._taken)}")
        self._parts["nodes"].append(self._onnx.helper.make_node(kind, names, [result], **attributes))
        return result

    def as_double(self, value: str) -> str:
        return self.op("Cast", value, to=self._onnx.TensorProto.DOUBLE)

    def finish(self) -> "ModelProto":
        helper, model = self._onnx.helper, self._model
        proto: ModelProto = helper.make_model_gen_version(
            helper.make_graph(name=model.method, **self._parts),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="separatrix",
            producer_version=__version__,
            doc_string=f"Predicts {model.target!r}. The classes, in order, are {list(model.class_names)}.",
        )
        return proto

    def _constant(self, value: Any) -> str:
        name = self._fresh(f"constant{len(self._taken)}")
        self._parts["initializer"].append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _described(self, name: str, dtype: np.dtype[Any], shape: list[str | int]) -> Any:
        helper = self._onnx.helper
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _terms(graph: _Graph, model: Model) -> str:
    """All terms, of shape (n, p). They are NaN in a row with a missing cell that the model refuses."""
    schema, strict = model.schema, model.schema.missing == "raise"
    factors, terms, gaps = {}, [], []
    for column in schema.columns:
        if isinstance(column, Number):
            factors[column.name], missing = _number(graph, column)
        else:
            factors[column.name], missing = _category(graph, column)
        terms.append(factors[column.name])
        gaps.append(missing)
        if isinstance(column, Number) and column.indicator:
            terms.append(graph.as_double(missing))
    for (first, second), place in zip(schema.interactions, schema.product_places, strict=True):
        left, right = np.divmod(np.arange(len(place)), max(len(schema[second].factors()), 1))
        sides = [graph.op("Gather", factors[name], at, axis=1) for name, at in ((first, left), (second, right))]
        terms.append(graph.op("Mul", *sides))
    joined = graph.op("Concat", *terms, axis=1)
    if not strict:
        return joined
    missing_cells = graph.op("ReduceSum", graph.as_double(graph.op("Concat", *gaps, axis=1)), [1])
    return graph.op("Where", graph.op("Greater", missing_cells, 0.0), np.nan, joined)


def _number(graph: _Graph, column: Number) -> tuple[str, str]:
    """The filled value with its spline terms, by the formula of `Curves`, and whether it was missing."""
    cells = graph.input(column.name, np.float64)
    missing = graph.op("IsNaN", cells)
    x = graph.op("Where", missing, float(column.mean), cells)
    if not column.knots:
        return x, missing
    knots = np.array(column.knots, dtype=np.float64)
    last, span = knots[-1], knots[-1] - knots[0]
    # How far x is past each knot. It stops at the last knot for all but the last.
    past = graph.op(
        "Max", graph.op("Sub", graph.op("Min", x, np.append(np.full(len(knots) - 1, last), np.inf)), knots), 0.0
    )
    powers = graph.op(
        "Pow", graph.op("Div", past, np.full(len(knots), span)), np.append(np.full(len(knots) - 1, 3.0), 1.0)
    )
    mixture = span * Curves([column.knots]).mixture[0].T
    return graph.op("Concat", x, graph.op("MatMul", powers, mixture), axis=1), missing


def _category(graph: _Graph, column: Category) -> tuple[str, str]:
    """The levels' terms, of shape (n, levels - 1), and whether the cell was missing."""
    unseen, texts, numbers = unseen_code(column), column.codes(), number_codes(column)
    if column.cells == "number" and 0 < len(numbers) == len(texts.keys() - {MISSING, OTHER}):
        cells = graph.input(column.name, np.float64)
        missing = graph.op("IsNaN", cells)
        matches = graph.as_double(graph.op("Equal", cells, np.array(list(numbers))))
        offsets = np.array([[code - unseen] for code in numbers.values()], dtype=np.float64)
        found = graph.op("Add", graph.op("MatMul", matches, offsets), float(unseen))
    else:
        if column.cells == "boolean":
            texts |= {form: texts[word] for word, forms in _TRUTHS.items() if word in texts for form in forms}
        texts.setdefault("", -1)
        coded = graph.op(
            "LabelEncoder",
            graph.input(column.name, object),
            domain="ai.onnx.ml",
            keys_strings=list(texts),
            values_int64s=list(texts.values()),
            default_int64=unseen,
        )
        found, missing = graph.as_double(coded), graph.op("Less", coded, 0)
    code = graph.op("Where", missing, float(missing_code(column)), found)
    marks = graph.as_double(graph.op("Equal", code, np.arange(1.0, unseen)))
    shares = np.array(column.shares[1:], dtype=np.float64)
    return graph.op("Where", graph.op("Equal", code, float(unseen)), shares, marks), missing


def _scores(graph: _Graph, score: Score, terms: str) -> str:
    """b + w'x - |A (x - m)|^2 / 2, of shape (n, K)."""
    scores = graph.op("Add", graph.op("MatMul", terms, score.coef.T), score.intercept)
    if score.root is None or score.centre is None:
        return scores
    distances = []
    for root, centre in zip(score.root, score.centre, strict=True):
        # onnxruntime drops a Sub or Mul whose lone constant rounds to 0 or 1 in single precision.
        gaps = graph.op("Sum", terms, -centre)
        diagonal = root.ndim == 1 and root.size > 1
        whitened = graph.op("Mul", gaps, root) if diagonal else graph.op("MatMul", gaps, np.atleast_2d(root).T)
        distances.append(graph.op("ReduceSumSquare", whitened, [1]))
    return graph.op("Sub", scores, graph.op("Mul", graph.op("Concat", *distances, axis=1), 0.5))


def _decision(graph: _Graph, model: Model, scores: str, probabilities: str) -> str:
    """The place of each row's predicted class, of shape (n,)."""
    if model.threshold is None or model.positive is None:
        return graph.op("ArgMax", scores, axis=1, keepdims=0)
    below = graph.op("Less", graph.op("Gather", probabilities, model.positive, axis=1), float(model.threshold))
    return graph.op("Where", below, 1 - model.positive, model.positive)


def _labels(model: Model) -> np.ndarray[Any, Any]:
    """Booleans and numbers keep their type, and any other label is text."""
    return model.classes if model.classes.dtype.kind in "biuf" else np.array(model.class_names, dtype=object)
