"""Classifiers that people can explain. Each public name loads its module on first use."""

from typing import TYPE_CHECKING

from separatrix.lazy import lazy_names

__version__ = "0.1.0"

if TYPE_CHECKING:
    from separatrix import metrics as metrics
    from separatrix import plot as plot
    from separatrix.estimators.descent import LogisticGD as LogisticGD
    from separatrix.estimators.functions import learning_curve as learning_curve
    from separatrix.estimators.functions import optimism as optimism
    from separatrix.estimators.functions import permutation_test as permutation_test
    from separatrix.estimators.functions import validate as validate
    from separatrix.estimators.gaussian import LDA as LDA
    from separatrix.estimators.gaussian import QDA as QDA
    from separatrix.estimators.gaussian import LeastSquares as LeastSquares
    from separatrix.estimators.gaussian import NaiveBayes as NaiveBayes
    from separatrix.estimators.logistic import LogisticRegression as LogisticRegression
    from separatrix.estimators.paths import PenaltyPath as PenaltyPath
    from separatrix.estimators.paths import penalty_path as penalty_path
    from separatrix.estimators.summarize import summarize as summarize
    from separatrix.export.onnx import to_onnx as to_onnx
    from separatrix.export.sql import to_sql as to_sql
    from separatrix.findings import DataError as DataError
    from separatrix.findings import Finding as Finding
    from separatrix.findings import FindingWarning as FindingWarning
    from separatrix.inference.summary import Summary as Summary
    from separatrix.model.model import Model as Model
    from separatrix.model.model import load as load
    from separatrix.sources.scan import scan as scan
    from separatrix.splits.parts import split as split
    from separatrix.study.evaluate import evaluate as evaluate
    from separatrix.study.study import Study as Study
    from separatrix.study.study import fit as fit
    from separatrix.tables.terms import Terms as Terms
    from separatrix.validation.validate import Validation as Validation

_MODULES = ("metrics", "plot")
_HOMES = {
    "permutation_test": "estimators.functions",
    "optimism": "estimators.functions",
    "learning_curve": "estimators.functions",
    "to_onnx": "export.onnx",
    "to_sql": "export.sql",
    "PenaltyPath": "estimators.paths",
    "penalty_path": "estimators.paths",
    "Summary": "inference.summary",
    "summarize": "estimators.summarize",
    "scan": "sources.scan",
    "split": "splits.parts",
    "LogisticGD": "estimators.descent",
    "DataError": "findings",
    "Finding": "findings",
    "FindingWarning": "findings",
    "LDA": "estimators.gaussian",
    "LeastSquares": "estimators.gaussian",
    "LogisticRegression": "estimators.logistic",
    "Model": "model.model",
    "NaiveBayes": "estimators.gaussian",
    "QDA": "estimators.gaussian",
    "Study": "study.study",
    "Terms": "tables.terms",
    "Validation": "validation.validate",
    "evaluate": "study.evaluate",
    "fit": "study.study",
    "load": "model.model",
    "validate": "estimators.functions",
}

__all__ = [*_HOMES, *_MODULES]
__getattr__, __dir__ = lazy_names(__name__, _HOMES, _MODULES)
