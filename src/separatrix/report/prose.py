"""The sentences that say what each figure shows for this table."""

import re
from collections.abc import Sequence

import numpy as np

from separatrix.blocks.block import Mask
from separatrix.findings import Finding, counted
from separatrix.metrics.assessment import ClassCurves
from separatrix.metrics.benefit import DecisionCurve
from separatrix.metrics.decisions import Confusion
from separatrix.metrics.reliability import Calibration
from separatrix.plot.gaussians import Discriminants, Ellipses
from separatrix.report.formats import METRICS, count, fixed, listed, measure, named, names, percent, short
from separatrix.report.record import Drift, Effect, Effects, Learning, Odds, Results, Subgroups

# The kinds that bear most on whether to trust the figures come first.
_GRAVEST = (
    "training_rows",
    *("leak", "drift", "separation", "diverged", "too_many_terms", "small_class", "duplicate_rows", "unseen_level"),
    *("heavy_missingness", "few_events", "failed_candidate", "singular_covariance", "collinear", "text_column"),
    *("no_profile", "no_subgroups", "skipped_rows", "missing_values", "unit", "identifier", "many_levels"),
)
_OF_READING = ("text_column", "missing_marker", "number_format", "unit", "column_name")
_SENTENCE = re.compile(r"""(?:(?<!\w)'[^']*'|(?<!\w)"[^"]*"|.)*?(?:\.(?= [A-Z])|$)""", re.DOTALL)


def by_gravity(results: Results) -> list[Finding]:
    def rank(finding: Finding) -> tuple[bool, int]:
        return _idle(finding, results), _GRAVEST.index(finding.kind) if finding.kind in _GRAVEST else len(_GRAVEST)

    return sorted(results.findings, key=rank)


def _idle(finding: Finding, results: Results) -> bool:
    """How a column was read matters least where the column was then set aside."""
    aside = results.data.set_aside if results.data else {}
    return finding.kind in _OF_READING and bool(finding.columns) and all(name in aside for name in finding.columns)


def top_findings(results: Results) -> list[tuple[Finding, str]]:
    """What the first finding of each of the three gravest kinds saw."""
    kinds: dict[str, list[Finding]] = {}
    for finding in by_gravity(results):
        if not (kinds and _idle(finding, results)):
            kinds.setdefault(finding.kind, []).append(finding)
    return [
        (first, first_sentence(first.message) + (f" {len(rest):,} more like it." if rest else ""))
        for first, *rest in list(kinds.values())[:3]
    ]


def first_sentence(message: str) -> str:
    """A full stop inside a quoted name ends nothing."""
    found = _SENTENCE.match(message)
    return found[0] if found else message


def on_skill(results: Results) -> str:
    """Whether the model beats a guess, by the first figure whose interval says so."""
    if "auc" not in results.performance:
        return "These rows are all of one class, so they cannot show whether the model tells the classes apart."
    names = [name for name in ("log_loss", "error") if name in results.performance]
    for name in names:
        found, guess = results.performance[name], results.baseline[name]
        if found.upper < guess:
            gain = f"its {METRICS[name].lower()} is {percent(1 - found.estimate / guess)} below a no-skill model's"
            doubt = " Its log loss is not clearly lower, so take its probabilities with care." * (name != names[0])
            return f"The model beats guessing: {gain}.{doubt}"
    auc = results.performance["auc"]
    worse = [METRICS[name].lower() for name in names if results.performance[name].lower > results.baseline[name]]
    fault = f"its {listed(worse)} {'is' if len(worse) == 1 else 'are'} clearly worse than a no-skill model's"
    if auc.lower > 0.5:
        doubt = fault if worse else "its predictions are not clearly better than a guess"
        return f"The model ranks rows better than chance, but {doubt}."
    if auc.upper < 0.5:
        return "The model ranks these rows worse than chance."
    if worse:
        return f"The model does worse than guessing: {fault}."
    return "These rows do not show that the model does any better than a guess."


def on_candidates(results: Results) -> str:
    assert results.validation is not None
    criterion = METRICS[results.validation.criterion].lower()
    others = [candidate for candidate in results.candidates if candidate.name != results.chosen]
    if not others:
        return "Only one model was fitted, so there was no choice to make."
    best = min(others, key=lambda candidate: candidate.difference.estimate)
    close = [candidate.name for candidate in others if candidate.difference.lower <= 0]
    lead = f"The {results.chosen} model had the lowest {criterion}."
    if best.difference.estimate < 0:
        lead = f"The {best.name} model had the lowest {criterion}, but {results.chosen} is simpler and all but tied."
    each = "each of " * (len(close) > 1) + listed(close, 10)
    if not close:
        return f"{lead} Every other candidate was clearly worse."
    return f"{lead} The gap between {results.chosen} and {each} is within chance."


def on_roc(curves: Sequence[ClassCurves], results: Results) -> str:
    if results.event is not None and results.other is not None:
        event, other = results.called(results.event), results.called(results.other)
        return (
            f"Of a random {named(event)} row and a random {named(other)} row, the model scores the first higher "
            f"{percent(curves[0].roc.auc)} of the time. A guess, the dotted line, manages 50%."
        )
    worst, *_, best = sorted(curves, key=lambda curve: curve.roc.auc)
    if fixed(worst.roc.auc) == fixed(best.roc.auc):
        return f"Every class stands out from the rest equally well, with an AUC of {fixed(best.roc.auc)}."
    return (
        f"Class {named(best.name)} is the easiest to tell from the rest (AUC {fixed(best.roc.auc)}), and "
        f"{named(worst.name)} the hardest ({fixed(worst.roc.auc)}). A guess, the dotted line, has 0.5."
    )


def on_precision(curve: ClassCurves) -> str:
    found = curve.precision_recall
    place = int(np.searchsorted(found.recall, 0.8))
    return (
        f"When enough rows are flagged to catch {found.recall[place]:.0%} of the events, "
        f"{percent(found.precision[place])} of the flagged rows are events. "
        f"Flagging at random would give {percent(found.prevalence)}."
    )


def on_confusion(table: Confusion) -> str:
    counts = np.array(table.counts)
    wrong = counts - np.diag(counts.diagonal())
    if not wrong.any():
        return "Every row was given its own class."
    actual, predicted = np.unravel_index(wrong.argmax(), wrong.shape)
    return (
        f"{count(wrong.sum())} of {count(counts.sum())} rows were given the wrong class. The commonest mistake is "
        f"{named(table.classes[actual])} taken for {named(table.classes[predicted])} ({count(wrong.max())})."
    )


def on_calibration(curves: dict[str, Calibration]) -> str:
    name, found = max(curves.items(), key=lambda item: item[1].mean_gap)
    gap = f"{100 * found.mean_gap:.1f} percentage points"
    if len(curves) > 1:
        return (
            f"On the dotted line, a class occurs as often as predicted. {named(name)} strays most, by {gap} on average."
        )
    words = [f"On the dotted line, events happen as often as predicted. The curve strays from it by {gap} on average."]
    if (level := found.in_the_large) is not None and not level.lower <= 0 <= level.upper:
        words.append(f"Overall, the predicted risks are too {'low' if level.estimate > 0 else 'high'}.")
    if (slope := found.slope) is not None and not slope.lower <= 1 <= slope.upper:
        words.append(f"The probabilities are too {'extreme' if slope.estimate < 1 else 'timid'}, as the slope shows.")
    if len(words) == 1 and slope is not None:
        words.append("The probabilities are not clearly too high, too low or too extreme.")
    return " ".join(words)


def on_benefit(curve: DecisionCurve) -> str:
    """Where the curve, and where its whole interval, lies above both simple policies."""
    simple = np.maximum(curve.everyone, 0.0) + 1e-9
    ahead = _longest_run(curve.thresholds, np.array([found.estimate for found in curve.model]) > simple)
    clear = _longest_run(curve.thresholds, np.array([found.lower for found in curve.model]) > simple)
    meaning = "A threshold of 20% says that one event caught is worth four false alarms."
    if not ahead:
        return f"At no threshold does acting on the model beat both acting on everyone and on no one. {meaning}"
    sure = f"Its interval is clear of both {clear}" if clear else "Its interval is nowhere clear of both"
    return f"Acting on the model does better than acting on everyone, and on no one, {ahead}. {sure}. {meaning}"


def _longest_run(thresholds: Sequence[float], holds: Mask) -> str:
    bounds = np.flatnonzero(np.diff(np.concatenate([[0], holds, [0]]))).reshape(-1, 2)
    if not len(bounds):
        return ""
    start, stop = bounds[np.diff(bounds).argmax()]
    first, last = (f"{100 * thresholds[place]:.3g}%" for place in (start, stop - 1))
    return f"at a threshold of {first}" if first == last else f"at thresholds from {first} to {last}"


def effect_words(effect: Effect) -> str:
    """A column's curve, by its least and its greatest probability."""
    if not effect.values:
        return ""
    (first, last), (before, after) = map(short, effect.values), map(percent, effect.probabilities)
    return f"{before} at {first} → {after} at {last}" + " (it both rises and falls)" * effect.turns


def on_effects(effects: Effects, results: Results) -> str:
    top = effects.columns[0]
    label = named(results.called(top.label or ""))
    (first, last), (before, after) = map(short, top.values), map(percent, top.probabilities)
    return (
        f"The column that moves the score most is {named(top.column)}. With the others held at their typical values, "
        f"the probability of {label} goes from {before} at {first} to {after} at {last}."
    )


def on_odds(odds: Odds) -> str:
    tested = [row for row in odds.ratios if row.lower is not None and row.upper is not None]
    clear = [row for row in tested if not row.lower <= 1 <= row.upper]  # type: ignore[operator]
    lead = "An odds ratio above 1 raises the odds, with the other columns held fixed."
    if not tested:
        return lead
    if not clear:
        return f"{lead} Every interval here includes 1, so no single effect is clear."
    columns = names(list(dict.fromkeys(row.column for row in clear)), 4)
    return f"{lead} The effect is clear, with an interval that leaves out 1, for {columns}."


def on_ellipses(data: Ellipses) -> str:
    """Names the two classes whose centres are nearest, by Mahalanobis's distance under the mean covariance."""
    means, spread = np.array(data.gaussians.means), np.mean(data.gaussians.covariances, axis=0)
    scale = np.where(spread.diagonal() > 0, np.sqrt(spread.diagonal()), 1.0)
    gaps = (means[:, None] - means) / scale
    inverse = np.linalg.inv(spread / np.outer(scale, scale) + 1e-9 * np.eye(2))
    squares = np.einsum("abi,ij,abj->ab", gaps, inverse, gaps) + np.diag(np.full(len(means), np.inf))
    first, second = np.unravel_index(squares.argmin(), squares.shape)
    pair = names([data.classes[first], data.classes[second]])
    which = pair if len(means) == 2 else f"the closest classes, {pair},"
    return f"Here the centres of {which} lie {_apart(float(np.sqrt(squares.min())))}"


def on_axis(data: Discriminants) -> str:
    gap = float(np.diff(np.sort(np.ravel(data.means))).min())
    which = "two" if len(data.means) == 2 else "closest"
    return f"On the one direction that parts the classes best, the {which} means lie {_apart(gap)}"


def _apart(deviations: float) -> str:
    overlap = "overlap heavily" if deviations < 1.5 else "overlap in part" if deviations < 3.5 else "overlap little"
    return f"{fixed(deviations, 1)} standard deviations apart, so they {overlap}."


def on_regions(results: Results) -> str:
    assert results.geometry is not None
    regions = results.geometry.regions
    assert regions is not None
    shown = [name for name, rings in zip(regions.classes, regions.regions, strict=True) if rings]
    view = f"as {names(regions.axes)} vary"
    if not set(regions.axes) <= set(results.features):
        view = "on the two blends of columns that matter most"
    lead = f"Each colour is where the chosen model predicts that class, {view}."
    if len(shown) == 1:
        return f"{lead} In this view it always predicts {named(shown[0])}: the other columns decide."
    return lead + " The other columns move these borders." * (len(results.features) > 2)


def on_learning(learning: Learning) -> str:
    curve = learning.curve
    before, last = (found.estimate for found in curve.held_out[-2:])
    best, upper = min(found.estimate for found in curve.held_out[:-1]), curve.held_out[-1].upper
    trend = "so more rows alone would probably add little"
    if upper < best and last < 0.97 * best:  # a fall within the last point's interval may be noise
        trend = "so more rows would probably help"
    elif last < 0.97 * before or upper > 1.25 * last:
        trend = "but the rows are too few to show whether more would help"
    return (
        f"From {curve.sizes[-2]:,.0f} to {curve.sizes[-1]:,.0f} training rows, the {METRICS[curve.metric].lower()} on "
        f"unseen rows goes from {measure(before, curve.metric)} to {measure(last, curve.metric)}, {trend}."
    )


def on_subgroups(subgroups: Subgroups) -> str:
    groups = subgroups.groups
    name = "auc" if sum("auc" in group.metrics for group in groups) > 1 else "error"
    ranked = sorted((group for group in groups if name in group.metrics), key=lambda g: g.metrics[name].estimate)
    if len(ranked) < 2:
        return "Fewer than two subgroups have 10 rows, so there is nothing to compare."
    low, high = ranked[0].metrics[name], ranked[-1].metrics[name]
    sure = "Their intervals overlap" if high.lower <= low.upper else "Their intervals do not overlap"
    ends = (f"{measure(end.metrics[name].estimate, name)} in {named(end.level)}" for end in (ranked[0], ranked[-1]))
    return f"The {'AUC' if name == 'auc' else 'error rate'} runs from {' to '.join(ends)}. {sure}."


def on_drift(drift: Drift) -> str:
    moved = [shift.name for shift in drift.columns if shift.verdict in ("moderate", "major")]
    score = max(drift.scores, key=lambda shift: (shift.verdict in ("moderate", "major"), shift.psi))
    columns = f"Of {counted(len(drift.columns), 'column')}, {len(moved):,} drifted from training: {names(moved, 4)}."
    state = {"stable": "is stable", "unclear": "may have moved"}.get(score.verdict, "has drifted")
    doubt = ", but the rows are too few to rule out chance" * (score.verdict == "unclear")
    columns = columns if moved else "No column has clearly drifted from training."
    return f"{columns} The score {state} (PSI {fixed(score.psi)}){doubt}."
