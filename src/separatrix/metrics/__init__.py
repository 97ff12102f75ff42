"""Scores of predictions, each with its interval."""

from separatrix.metrics.estimate import Estimate

__all__ = ["Estimate"]
