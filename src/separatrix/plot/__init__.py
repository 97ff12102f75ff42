"""Figures. A single plot takes an optional `ax` and returns it, and a panel returns its figure."""

from typing import TYPE_CHECKING

from separatrix.lazy import lazy_names

if TYPE_CHECKING:
    from separatrix.plot.curves import descent as descent
    from separatrix.plot.curves import step_sizes as step_sizes
    from separatrix.plot.cuts import one_feature as one_feature
    from separatrix.plot.formulas import loss as loss
    from separatrix.plot.formulas import sigmoid as sigmoid
    from separatrix.plot.gaussians import discriminants as discriminants
    from separatrix.plot.gaussians import ellipses as ellipses
    from separatrix.plot.inference import effects as effects
    from separatrix.plot.inference import forest as forest
    from separatrix.plot.inference import influence as influence
    from separatrix.plot.maps import probabilities as probabilities
    from separatrix.plot.maps import regions as regions
    from separatrix.plot.performance import calibration as calibration
    from separatrix.plot.performance import comparison as comparison
    from separatrix.plot.performance import confusion as confusion
    from separatrix.plot.performance import decision_curve as decision_curve
    from separatrix.plot.performance import gains as gains
    from separatrix.plot.performance import learning_curve as learning_curve
    from separatrix.plot.performance import penalty_path as penalty_path
    from separatrix.plot.performance import precision_recall as precision_recall
    from separatrix.plot.performance import roc as roc
    from separatrix.plot.rows import pairs as pairs
    from separatrix.plot.rows import scatter as scatter
    from separatrix.plot.surface import descent_path as descent_path

# No module may share a function's name: importing it would hide the function.
_HOMES = {
    "descent": "curves",
    "step_sizes": "curves",
    "one_feature": "cuts",
    "loss": "formulas",
    "sigmoid": "formulas",
    "discriminants": "gaussians",
    "ellipses": "gaussians",
    "effects": "inference",
    "forest": "inference",
    "influence": "inference",
    "probabilities": "maps",
    "regions": "maps",
    "calibration": "performance",
    "comparison": "performance",
    "confusion": "performance",
    "decision_curve": "performance",
    "gains": "performance",
    "learning_curve": "performance",
    "penalty_path": "performance",
    "precision_recall": "performance",
    "roc": "performance",
    "pairs": "rows",
    "scatter": "rows",
    "descent_path": "surface",
}

__all__ = [*_HOMES]
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
