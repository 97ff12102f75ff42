"""A metric by the number of training rows. It stands apart from the fitting, which its readers need not load."""

import msgspec

from separatrix.metrics.estimate import Estimate


class LearningCurve(msgspec.Struct, frozen=True):
    sizes: list[float]  # the mean number of training rows
    train: list[float]  # the metric on those rows
    held_out: list[Estimate]
    metric: str
