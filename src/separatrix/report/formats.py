"""How the page spells numbers and names."""

import math
from collections.abc import Sequence

from separatrix.metrics.estimate import Estimate
from separatrix.plot.style import count as count

NONE = "\N{EN DASH}"
METRICS = {
    "auc": "AUC",
    "log_loss": "Log loss",
    "error": "Error rate",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "positive_predictive_value": "Positive predictive value",
    "negative_predictive_value": "Negative predictive value",
    "balanced_accuracy": "Balanced accuracy",
    "average_precision": "Average precision",
    "gini": "Gini",
    "ks": "KS",
    "brier": "Brier score",
    "observed": "Observed",
}
MODELS = {
    "logistic": "logistic regression",
    "ridge": "ridge logistic regression",
    "lasso": "lasso logistic regression",
    "elastic-net": "elastic-net logistic regression",
    "splines": "ridge logistic regression with splines",
    "lda": "linear discriminant analysis",
    "qda": "quadratic discriminant analysis",
    "naive-bayes": "naive Bayes",
    "least-squares": "least squares on class indicators",
}
_PLAIN = ("auc", "log_loss", "average_precision", "gini", "ks", "brier")  # the other measures are percentages


def number(value: float | None, digits: int = 3) -> str:
    """Significant digits, and all those before the point up to a billion."""
    if value is None or math.isnan(value):
        return NONE
    if math.isinf(value):
        return _signed("∞" if value > 0 else "-∞")
    if value == 0 or 10 ** (digits - 1) - 0.05 <= abs(value) < 1e9:
        return _signed(f"{value + 0.0:,.0f}")
    return _signed(f"{value:#,.{digits}g}")


def mean(value: float | None, spread: float | None) -> str:
    """Digits enough to reach the second of its standard deviation, so that the classes' means can differ."""
    if not value or not spread:
        return number(value)
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) + 2
    return number(value, min(max(digits, 3), 15))


def short(value: float | str, digits: int = 4) -> str:
    """A cell's value, without zeros at its end."""
    if isinstance(value, str):
        return value
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return _signed(f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.0f}")  # a year has no comma
    return _signed(f"{value + 0.0:.{digits}g}")


def ratio(value: float | None) -> str:
    """Near 1, a third decimal shows on which side an odds ratio lies."""
    return fixed(value) if value is not None and 1 <= value < 1.1 else number(value)


def exact(value: float) -> str:
    """Digits enough to compute with, in a form that other programs read."""
    return f"{value + 0.0:.10g}"


def fixed(value: float | None, places: int = 3) -> str:
    if value is None or not abs(value) < 1e4:
        return number(value)
    return _signed(f"{round(value, places) + 0.0:.{places}f}")


def percent(value: float | None) -> str:
    """Never 0% or 100% for what is not."""
    if value is None:
        return NONE
    if 0 < value < 0.0005 or 0.9995 <= value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{value:.0%}" if value in (0, 1) else f"{round(value, 12):.1%}"


def p_value(value: float | None) -> str:
    return NONE if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def measure(value: float | None, name: str) -> str:
    if name == "difference":
        return fixed(value, 4)
    return fixed(value) if name in _PLAIN else percent(value)


def interval(found: Estimate, name: str) -> str:
    return f"{measure(found.lower, name)} to {measure(found.upper, name)}"


def estimate(found: Estimate | None, name: str) -> str:
    return NONE if found is None else f"{measure(found.estimate, name)} ({interval(found, name)})"


def model_name(method: str) -> str:
    return MODELS.get(method, method)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def named(text: object) -> str:
    """A user's name or label within a sentence."""
    return f"“{text}”"


def listed(items: Sequence[str], most: int = 6) -> str:
    most += len(items) == most + 1  # "1 more" is as long as its name
    shown = [*items[:most], *([f"{len(items) - most:,} more"] if len(items) > most else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def names(items: Sequence[str], most: int = 6) -> str:
    return listed([named(item) for item in items], most)


def _signed(text: str) -> str:
    return text.replace("-", "\N{MINUS SIGN}")
