"""Drift: how far new rows have moved from training's, by the population stability index (PSI)."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import chdtri

from separatrix.blocks.block import Floats, Ints
from separatrix.findings import Finding, quoted
from separatrix.model.model import Model
from separatrix.model.profile import Bins, Profile, bin_places, class_leads, effective_cases, row_counts
from separatrix.report.record import Drift, Shift
from separatrix.study.description import NEW, level_places
from separatrix.study.subgroups import bin_names
from separatrix.tables.encode import Encoder
from separatrix.tables.labelled import Labelled
from separatrix.tables.schema import Category

MODERATE, MAJOR = 0.1, 0.25  # the customary marks
_CHANCE = 0.001  # that rows like training's show drift in any column; and again, in any score
_MOST_LEVELS = 20  # of a category; the rarer ones share a bin

NO_PROFILE = Finding(
    "no_profile",
    "The model file holds no profile of its training rows, so drift was not measured. "
    "To measure it, fit the model with `separatrix fit` or sx.fit.",
)
TRAINING_ROWS = Finding(
    "training_rows",
    "These rows match the training rows in number and in every column's spread, so they are probably the same rows. "
    "The figures are then apparent ones, which flatter the model. Evaluate on rows that it has not seen.",
)


def drift(model: Model, profile: Profile, data: Labelled) -> tuple[Drift, list[Finding]]:
    table, counts = Encoder(model.schema, data.table).table, row_counts(data.weights)
    rows = len(data) if counts is None else counts.sum()
    shift = partial(_shift, profile.cases or profile.rows, effective_cases(data) or float(rows), counts)
    each = _CHANCE / max(len(model.features), 1)

    def of_number(bins: Bins, values: Floats, chance: float = each) -> Shift:
        places = bin_places(values, bins.edges)
        return shift(chance, bins.name, bin_names(bins.edges), np.array(bins.shares), places)

    columns = [of_number(bins, table.numbers((bins.name,))(slice(0, len(data)))[:, 0]) for bins in profile.columns]
    for column in model.schema.columns:
        if isinstance(column, Category):
            names, before, bin_of = _level_bins(column)
            columns.append(shift(each, column.name, names, before, bin_of[level_places(column, table)]))
    leads = class_leads(model, table).values()
    scores = [of_number(bins, values, _CHANCE / len(leads)) for bins, values in zip(profile.scores, leads, strict=True)]
    found = Drift(sorted(columns, key=lambda moved: -moved.psi), scores)
    same = abs(rows - profile.rows) < 1e-6 and all(moved.psi < 1e-7 for moved in (*columns, *scores))
    return found, [TRAINING_ROWS] if same else _findings(found)


def _level_bins(column: Category) -> tuple[list[str], Floats, Ints]:
    """The bins' names and training shares, and the bin of each level and then of an unseen one."""
    common = np.argsort(-np.array(column.shares), kind="stable")[:_MOST_LEVELS]
    bin_of = np.append(np.full(len(column.levels), len(common)), len(common) + 1)
    bin_of[common] = np.arange(len(common))
    names = [*(column.levels[place] for place in common), "(rarer levels)", NEW]
    return names, np.bincount(bin_of, [*column.shares, 0.0]).astype(np.float64), bin_of


def _shift(
    trained: float,
    rows: float,
    counts: Floats | None,
    chance: float,
    name: str,
    bins: Sequence[str],
    before: Floats,
    places: Ints,
) -> Shift:
    """PSI = sum_b (a_b - e_b) log(a_b / e_b), for the shares e of m training rows and a of n new ones.

    A bin that is empty on one side counts there as half a row of the larger table. Without drift, PSI is
    about (1/m + 1/n) times a chi-squared on one degree fewer than the bins, which gives `noise`.
    """
    totals = np.bincount(places, counts, len(bins))
    after, used = totals / totals.sum(), (before > 0) | (totals > 0)
    old, new = (np.where(shares > 0, shares, 0.5 / max(trained, rows))[used] for shares in (before, after))
    psi = float((new - old) @ np.log(new / old))
    chi_squared = float(chdtri(max(int(used.sum()) - 1, 1), chance))
    # Chance leaves bins empty in a small table, and their PSI is then no guide. Pearson's statistic still is.
    pooled = ((trained * before + rows * after) / (trained + rows))[used]
    pearson = float((np.square(after - before)[used] / pooled).sum())
    noise = chi_squared * (1 / trained + 1 / rows)
    most = int(np.abs(after - before).argmax())
    moved = (bins[most], float(before[most]), float(after[most]))
    if psi < MODERATE:
        return Shift(name, psi, noise, "stable", *moved)
    if min(psi, pearson) <= noise:
        return Shift(name, psi, noise, "unclear", *moved)
    return Shift(name, psi, noise, "moderate" if psi < MAJOR else "major", *moved)


def _findings(found: Drift) -> list[Finding]:
    columns, scores = (
        [s for s in part if s.verdict in ("moderate", "major")] for part in (found.columns, found.scores)
    )
    if not columns and not scores:
        return []
    names = tuple(shift.name for shift in columns)
    what = " and in ".join(filter(None, [quoted(names), "the model's score" * bool(scores)]))
    message = (
        f"The rows differ from training's in {what}, with a PSI of up to {max(s.psi for s in columns + scores):.2f}. "
        "The figures here describe these rows. Check units and coding, and if the change is real, fit again."
    )
    return [Finding("drift", message, names)]
