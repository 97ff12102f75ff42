"""What results.json holds, and so all that the page can show. docs/report.md describes it.

No struct here holds a row. A part that does not apply to a run is None.
"""

import math
from typing import Any, Literal

import msgspec
from msgspec import Struct

from separatrix.findings import Finding
from separatrix.inference.records import BoxM, Canonical, Coefficient, EffectCurve, Goodness, OddsRatio
from separatrix.metrics.assessment import Assessment
from separatrix.metrics.benefit import DecisionCurve
from separatrix.metrics.estimate import Estimate
from separatrix.metrics.learning import LearningCurve
from separatrix.model.file import Label
from separatrix.plot.gaussians import Discriminants, Ellipses
from separatrix.plot.maps import Regions

_BARE_LABELS = ("yes", "no", "true", "false", "y", "n")


class Candidate(Struct, frozen=True):
    name: str
    metrics: dict[str, Estimate]
    difference: Estimate  # its criterion less the chosen one's, paired row by row


class Scheme(Struct, frozen=True):
    """How the candidates were compared."""

    kind: str  # "folds", "forward" or "holdout"
    folds: int
    repeats: int
    groups: str | None
    time: str | None
    split: tuple[float, ...]
    seed: int
    criterion: str
    test_table: bool = False  # whether `performance` is from a table of its own


class ColumnSummary(Struct, frozen=True):
    """A number's mean and deviation in each class, or each level's share of each class. None hides too few rows."""

    name: str
    missing: int
    means: list[float | None] = []
    deviations: list[float | None] = []
    levels: dict[str, list[float | None]] = {}  # the commonest
    level_count: int = 0


class Data(Struct, frozen=True):
    rows_given: int
    weights: str | None
    missing_cells: int
    missing: str  # what a missing cell does
    columns: list[ColumnSummary]  # of a very wide table, the first
    sampled: int | None  # the rows of each class behind `columns`, where some class has more
    set_aside: dict[str, str]  # each column that is not a feature, and why


class Cuts(Struct, frozen=True):
    """The summed weight of the events, and of the other rows, whose probability reaches each threshold."""

    thresholds: list[float]  # rising, on the scale of the saved model
    hits: list[float]
    alarms: list[float]
    events: float
    others: float
    own: int  # the place of the model's threshold


class Judgement(Struct, frozen=True):
    """The measures of one pass over the rows behind `performance`: with repeated folds, the first."""

    rows: int
    assessment: Assessment
    cuts: Cuts | None
    benefit: DecisionCurve | None  # at the stated prevalence, if there is one


class Subgroup(Struct, frozen=True):
    level: str
    rows: float
    metrics: dict[str, Estimate]
    predicted: float | None  # the event's mean probability; `metrics` has its observed share


class Subgroups(Struct, frozen=True):
    column: str
    groups: list[Subgroup]
    hidden: float  # rows of levels too small to show, even together


class Effect(Struct, frozen=True):
    """`size` is the column's mean absolute contribution to a row's score. The rest sums up its curve."""

    column: str
    size: float
    label: str | None = None  # the class whose probability it moves most
    values: list[float | str] = []  # where the probability is least and most
    probabilities: list[float] = []
    turns: bool = False  # whether the probability both rises and falls along a number


class Effects(Struct, frozen=True):
    rows: int
    columns: list[Effect]  # the largest first
    curves: list[list[EffectCurve]]  # of the first few


class Basis(Struct, frozen=True):
    """What a table of estimates was fitted to: the complete rows, without the columns that are mostly missing."""

    rows: int
    left_out: list[str]
    notes: list[str]


class Odds(Struct, frozen=True):
    basis: Basis
    firth: bool
    separation: str | None  # what separates the classes, where the estimate is Firth's
    baseline: str
    coefficients: list[Coefficient]
    ratios: list[OddsRatio]
    goodness: Goodness | None


class Discriminant(Struct, frozen=True):
    basis: Basis
    canonical: Canonical
    box_m: BoxM | None


class Explanation(Struct, frozen=True):
    effects: Effects
    odds: Odds | None
    discriminant: Discriminant | None
    omitted: list[str]  # a sentence on each table that could not be made


class Geometry(Struct, frozen=True):
    rows: int
    regions: Regions | None
    gaussians: Ellipses | None
    axes: Ellipses | None  # the classes on the first two discriminant axes
    axis: Discriminants | None  # or their histograms, where there is one


class Learning(Struct, frozen=True):
    rows: int  # that were divided
    folds: int
    curve: LearningCurve


class Shift(Struct, frozen=True):
    """The population stability index of a column or a score, and the bin whose share changed most."""

    name: str
    psi: float
    noise: float  # up to which the PSI could be chance, given the rows and the number of columns
    verdict: Literal["stable", "moderate", "major", "unclear"]
    bin: str
    before: float
    after: float


class Drift(Struct, frozen=True):
    columns: list[Shift]  # the largest first
    scores: list[Shift]  # by class


class Provenance(Struct, frozen=True):
    command: str
    data: str
    sha256: str
    hashed: Literal["file", "cells"]
    model_sha256: str
    versions: dict[str, str]
    test_sha256: str | None = None  # of the file given as the test table


class Results(Struct, frozen=True):
    version: str
    kind: Literal["fit", "evaluation"]
    target: str
    classes: list[Label]
    class_names: tuple[str, ...]
    class_counts: list[float]
    positive: Label | None
    rows: int
    features: tuple[str, ...]
    chosen: str
    settings: dict[str, Any]
    threshold: float | None
    prevalence: float | None
    performance: dict[str, Estimate]
    basis: str | None  # of `performance`: "resampled", "held out", or "apparent" for an evaluation on training rows
    findings: list[Finding]
    baseline: dict[str, float] = {}  # of a model that knows only the classes' shares
    groups: str | None = None  # the column whose groups the intervals count
    sample: int | None = None  # the rows of the seeded sample, where the table was too large to read whole
    validation: Scheme | None = None
    candidates: list[Candidate] = []
    skipped: dict[str, str] = {}
    best_linear: str | None = None  # where a quadratic model was chosen
    data: Data | None = None
    judgement: Judgement | None = None
    subgroups: Subgroups | None = None
    drift: Drift | None = None
    explanation: Explanation | None = None
    geometry: Geometry | None = None
    learning: Learning | None = None
    model: dict[str, Any] | None = None  # model.json, without rare levels' values or the profile
    no_model: str | None = None  # why it is left out
    provenance: Provenance | None = None

    @property
    def event(self) -> str | None:
        return None if self.positive is None else self.class_names[self.classes.index(self.positive)]

    def called(self, label: str) -> str:
        """A class as a reader needs it. A label such as 1 or yes says nothing without its target."""
        bare = label.lstrip("-").replace(".", "").isdigit() or label.casefold() in _BARE_LABELS
        return f"{self.target} = {label}" if bare else label

    @property
    def other(self) -> str | None:
        """The class that is not the event."""
        return None if self.positive is None else self.class_names[1 - self.classes.index(self.positive)]


def read_results(decoded: Any) -> Results:
    """The struct that a decoded results.json came from."""
    return msgspec.convert(_with_infinities(decoded), Results)


def _with_infinities(value: Any) -> Any:
    """JSON writes an infinite end of an interval, or an infinite loss, as null."""
    if isinstance(value, list):
        return [_with_infinities(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"estimate", "lower", "upper"}:
        ends = {"estimate": math.inf, "lower": math.inf if value["estimate"] is None else -math.inf, "upper": math.inf}
        return {name: ends[name] if figure is None else figure for name, figure in value.items()}
    return {name: _with_infinities(item) for name, item in value.items()}
