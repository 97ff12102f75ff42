"""What a summary says about its model in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix.inference.precision import Request
from separatrix.inference.subject import Subject

GAUSSIAN = ("lda", "qda", "naive-bayes")
NOT_CONVERGED = (
    "There are no p-values or intervals: the fit stopped short of its optimum. Check for extreme outliers and "
    "nearly identical columns."
)
_NAMES = {
    "lda": "Linear discriminant analysis",
    "qda": "Quadratic discriminant analysis",
    "naive-bayes": "Naive Bayes",
    "least-squares": "Least squares",
}


def is_shrunk(settings: Mapping[str, Any]) -> bool:
    return any(np.any(settings.get(name, 0.0)) for name in ("penalty", "shrinkage", "pooling"))


def title(subject: Subject) -> str:
    model, labels = subject.model, subject.layout.labels
    name = f"{_NAMES.get(model.method, 'Logistic regression')} of {model.target!r}"
    if model.method in GAUSSIAN:
        return f"{name}: {len(labels)} classes"
    event = repr(labels[subject.events[0]]) if len(labels) == 2 else "each class"
    return f"{name}: {event} against {subject.baseline!r}"


def why_untested(subject: Subject, request: Request, needs_sandwich: bool = False) -> str | None:
    """Why the model gets estimates alone, if it does. `needs_sandwich`: it needs robust errors, and has none."""
    model, settings = subject.model, subject.model.settings
    if settings.get("penalty"):
        why = (
            f"the penalty of {settings['penalty']:.3g} pulls the estimates towards zero by an unknown amount. "
            "For tests, fit without a penalty, on columns chosen beforehand"
        )
    elif not model.probabilistic:
        why = "least squares on class indicators is not a model of probabilities. For tests, use logistic regression"
    elif is_shrunk(settings):
        why = (
            "the covariance was shrunk or pooled, which no test allows for. For tests, fit without that, "
            "and without any columns that a warning named as forcing it"
        )
    elif request.tuned:
        why = "a search on these rows chose the model, which no test allows for. For tests, fix its settings beforehand"
    elif model.method == "naive-bayes":
        why = "naive Bayes takes the columns to be independent within classes. For tests, use logistic regression"
    elif needs_sandwich:
        method = "Firth's estimate" if settings.get("firth") else "discriminant analysis"
        cure = (
            "merge or drop the levels and columns that separate" if settings.get("firth") else "use logistic regression"
        )
        why = f"{method} has no robust errors, which groups and fractional weights need. For tests, {cure}"
    elif model.method not in _NAMES and "firth" not in settings:
        why = "gradient descent stops short of the optimum. For tests, use LogisticRegression"
    else:
        return None
    return f"There are no p-values or intervals: {why}."
