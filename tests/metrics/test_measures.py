"""What must hold of every measure, and the edges of each."""

import subprocess
import sys

import msgspec
import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import binomtest, ttest_rel

from separatrix import DataError, metrics
from separatrix.metrics import decisions, discrimination, smooth
from separatrix.metrics.assessment import Assessment, assess
from separatrix.metrics.headline import headline
from separatrix.metrics.ranking import rank
from separatrix.metrics.threshold import for_cost_ratio, for_sensitivity
from separatrix.model.score import NEVER
from tests.support.checks import assert_close

EXTRA = {
    "net_benefit": lambda p: [0.3],
    "compare_auc": lambda p: [np.abs(p - 0.2)],
    "compare_log_loss": lambda p: [p**2],
}
MEASURES = [name for name in metrics.__all__ if name.islower()]


def numbers(result):
    """Every number in a struct, in order."""
    value = msgspec.to_builtins(result)
    if isinstance(value, dict | list | tuple):
        return [x for part in (value.values() if isinstance(value, dict) else value) for x in numbers(part)]
    return [] if isinstance(value, str) else [value]


def measure(name, y, p, **options):
    return numbers(getattr(metrics, name)(y, p, *EXTRA.get(name, lambda p: [])(p), **options))


def sample(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    p = expit(rng.normal(-0.5, 1.5, rows))
    return rng.binomial(1, p), p, rng


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("grouped", [False, True])
def test_a_weight_counts_copies_in_any_order(name, grouped):
    y, p, rng = sample()
    p, weights, groups = p.round(2).clip(0.01, 0.99), rng.integers(0, 4, len(y)), rng.integers(0, 30, len(y))
    copies = rng.permutation(np.repeat(np.arange(len(y)), weights))
    weighted = measure(name, y, p, sample_weight=weights, groups=groups if grouped else None)
    assert_close(weighted, measure(name, y[copies], p[copies], groups=groups[copies] if grouped else None), atol=1e-9)


@pytest.mark.parametrize("name", MEASURES)
def test_copies_within_a_group_add_no_certainty(name):
    y, p, _ = sample()
    groups = np.arange(len(y)) // 3
    once, often = (measure(name, y, p, groups=groups, sample_weight=np.full(len(y), w)) for w in (1, 9))
    if name == "calibration":  # its bins count rows, and the smoother's span is a whole number of them
        once, often = once[:15], often[:15]
    start = 4 if name == "confusion" else 0
    assert_close(often[start:], once[start:], atol=1e-9)


@pytest.mark.parametrize("name", [name for name in MEASURES if name not in ("confusion", "calibration")])
def test_the_scale_of_fractional_weights_is_no_sample_size(name):
    y, p, rng = sample()
    weights = rng.uniform(0.5, 2, len(y))
    small, large = (measure(name, y, p, sample_weight=weights * scale) for scale in (1e-3, 1e4))
    assert_close(small, large, atol=1e-7)


@pytest.mark.parametrize("figure", [discrimination.area, discrimination.precision_area, discrimination.best_cut])
def test_influence_is_the_derivative_by_the_weight(figure):
    y, p, rng = sample(40)
    event, p, weights = y == 1, p.round(1), rng.uniform(1, 2, 40)
    ranking = rank(event, p, weights)
    moved = [[figure(rank(event, p, weights + sign * step))[0] for step in 1e-5 * np.eye(40)] for sign in (1, -1)]
    assert_close(ranking.to_rows(*figure(ranking)[1:]), np.subtract(*moved) / 2e-5, atol=1e-9)


def test_intervals_with_groups_cover_the_truth_where_those_by_rows_do_not():
    def draw(rng, count):
        groups = np.repeat(np.arange(count), 10)
        odds = rng.normal(0, 1.2, count)[groups] + rng.normal(0, 0.4, len(groups))
        return (odds + rng.logistic(size=count)[groups] > 0) * 1, expit(odds), groups

    def figures(y, p, groups):
        names = "log_loss brier auc average_precision ks error balanced_accuracy sensitivity calibration_slope"
        found = [getattr(metrics, name)(y, p, groups=groups) for name in [*names.split(), "calibration_in_the_large"]]
        more = metrics.net_benefit(y, p, 0.3, groups=groups), metrics.gains(y, p, groups=groups).deciles[2]
        return np.array([numbers(figure) for figure in (*found, *more)])

    rng = np.random.default_rng(0)
    truth = figures(*draw(rng, 20_000)[:2], None)[:, 0]
    draws = [draw(rng, 100) for _ in range(100)]
    for grouped in (True, False):
        found = np.array([figures(y, p, groups if grouped else None) for y, p, groups in draws])
        covered = ((found[..., 1] <= truth) & (truth <= found[..., 2])).mean(axis=0)
        assert covered.min() >= 0.88 if grouped else covered.max() < 0.8


def test_a_share_has_wilsons_interval_and_groups_have_students_t():
    y, p, _ = sample()
    wilson = binomtest(int(((p > 0.5) != y).sum()), len(y)).proportion_ci(method="wilson")
    assert_close(numbers(metrics.error(y, p))[1:], list(wilson), rtol=1e-12)
    losses = [-np.log(np.where(y, q, 1 - q)).reshape(10, 15).mean(axis=1) for q in (p, p**2)]
    expected, found = ttest_rel(*losses), metrics.compare_log_loss(y, p, p**2, groups=np.arange(150) // 15)
    assert_close(numbers(found)[1:], [*expected.confidence_interval(), expected.statistic, expected.pvalue], rtol=1e-9)


def test_nothing_is_flipped():
    y, p, _ = sample()
    assert_close(float(metrics.auc(y, -p)), 1 - float(metrics.auc(y, p)), rtol=1e-12)
    assert float(metrics.gini(y, -p)) < -0.5
    assert float(metrics.ks(y, -1.0 * y)) == 0


@pytest.mark.parametrize("name", ["auc", "average_precision", "ks", "balanced_accuracy", "sensitivity"])
def test_a_perfect_score_on_few_events_is_not_certain(name):
    y = np.arange(500) >= 496
    found = getattr(metrics, name)(y, np.where(y, 0.9, 0.1))
    assert found.estimate == found.upper == 1
    assert found.lower < 0.8


def test_one_event_gives_a_wide_interval():
    found = metrics.auc(np.arange(1000) == 900, np.arange(1000))
    assert found.lower < 0.3 < 0.9 < found.estimate


def test_a_certain_miss_is_not_clipped():
    assert float(metrics.log_loss([0, 1, 1], [0.2, 0.0, 0.9])) == np.inf
    assert numbers(metrics.log_loss([0, 1], [0.0, 1.0])) == [0, 0, 0]
    assert_close(float(metrics.log_loss([0, 1], [0.0, 1e-200])), 100 * np.log(10), rtol=1e-12)
    with pytest.raises(DataError, match="infinite"):
        metrics.compare_log_loss([0, 1], [0.2, 0.0], [0.2, 0.5])


def test_a_model_equals_itself():
    y, p, _ = sample()
    assert numbers(metrics.compare_auc(y, p, p**2)) == [0, 0, 0, 0, 1]


def test_gains_and_net_benefit_by_hand():
    y, p = [1, 1, 0, 1, 0, 0, 0, 0, 0, 1], [0.9, 0.8, 0.8, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05]
    gains = metrics.gains(y, p)
    assert_close([float(found) for found in gains.deciles], [0.25, 0.375, 0.5, *[0.75] * 6], atol=1e-12)
    assert_close(gains.lift[:2], [2.5, 1.875], atol=1e-12)
    curve = metrics.decision_curve(y, p, thresholds=[0.5, 0.2])
    assert_close([float(found) for found in curve.model], [0.3 - 0.5 / 4, 0.3 - 0.2], atol=1e-12)
    assert_close(curve.everyone, [0.4 - 0.6 / 4, 0.4 - 0.6], atol=1e-12)


def test_figures_that_do_not_exist_are_none_or_refused():
    y, separated = [0, 0, 1, 1], [0.1, 0.3, 0.3, 0.4]
    assert metrics.calibration(y, separated).slope is None
    assert metrics.confusion(y, separated).rates[1].positive_predictive_value is None
    flat = metrics.calibration(y, [0.5] * 4)
    assert (flat.slope, flat.spiegelhalter_z, flat.curve_observed, flat.max_gap) == (None, None, [0.5], 0)
    for refused in (metrics.calibration_slope, metrics.positive_predictive_value):
        with pytest.raises(DataError, match="so there is no"):
            refused(y, separated)


@pytest.mark.parametrize("power", [0.001, 1, 8, 300])
def test_calibration_solves_its_equations_for_any_confidence(power):
    y, p, _ = sample(400)
    p = expit(power * np.log(p / (1 - p)))
    found, held = metrics.calibration(y, p), p.clip(2.0**-53, 1 - 2.0**-53)
    odds = np.log(held / (1 - held))
    residuals = y - expit(float(found.intercept) + float(found.slope) * odds)
    shifted = y - expit(float(found.in_the_large) + odds)
    assert_close([residuals.mean(), residuals @ odds / np.abs(odds).sum(), shifted.mean()], [0, 0, 0], atol=1e-9)


def test_pooling_many_rows_leaves_the_smooth_curve(monkeypatch):
    y, p, _ = sample(9_000)
    pooled = metrics.calibration(y, p**3)
    monkeypatch.setattr(smooth, "MOST_VALUES", 10**9)
    assert_close(pooled.curve_observed, metrics.calibration(y, p**3).curve_observed, atol=1e-3)


def test_an_assessment_is_small_and_survives_json():
    y, p, _ = sample(30_000)
    found = assess(y, np.column_stack([p, 1 - p])[:, ::-1], ["a", "b"], None, None, threshold=0.3)
    stored = msgspec.json.encode(found)
    assert msgspec.json.decode(stored, type=Assessment) == found
    assert len(stored) < 100_000
    assert found.metrics["sensitivity"].estimate == float(metrics.sensitivity(y, p, threshold=0.3))
    roc = found.curves[0].roc
    assert_close(np.trapezoid(roc.sensitivity, roc.false_alarm_rate), roc.auc, atol=2e-4)


def test_an_assessment_follows_the_event_and_the_classes_that_occur():
    y, p, rng = sample()
    first = assess(1 - y, np.column_stack([p, 1 - p]), ["a", "b"], None, None, event=0)
    assert first.metrics["average_precision"] == metrics.average_precision(y, p)
    scores = rng.normal(size=(len(y), 4))
    some = assess(rng.choice([0, 1, 3], len(y)), scores, "abcd", None, None, probabilistic=False)
    assert [(part.name, part.calibration) for part in some.curves] == [("a", None), ("b", None), ("d", None)]
    assert set(assess(0 * y, scores, "abcd", None, None, probabilistic=False).metrics) == {"error", "balanced_accuracy"}


@pytest.mark.parametrize("count", [2, 4])
def test_the_headline_is_the_public_figures(count):
    rng = np.random.default_rng(1)
    p = softmax(rng.normal(size=(200, count)), axis=1)
    y, weights, groups = rng.multinomial(1, p).argmax(axis=1), rng.integers(0, 3, 200), rng.integers(0, 40, 200)
    options = {"sample_weight": weights, "groups": groups}
    expected = [metrics.log_loss(y, p, **options), metrics.auc(y, p, interval="wilson", **options)]
    found = headline(y, np.log(p), weights * 1.0, groups, True)
    assert_close(numbers(found), numbers([*expected, metrics.error(y, p, **options)]), rtol=1e-10)


def test_the_headline_counts_an_unseen_class_as_an_error_with_no_log_loss():
    scores = np.column_stack([np.log([[0.8, 0.2], [0.2, 0.8], [0.5, 0.5]]), np.full(3, NEVER)])
    found = headline(np.arange(3), scores, None, None, True)
    assert_close([float(found["log_loss"]), float(found["error"])], [-np.log(0.8), 1 / 3], rtol=1e-12)


@pytest.mark.parametrize("wanted", [0.07, 0.5, 0.9, 1.0])
def test_the_threshold_is_the_highest_that_reaches_the_sensitivity(wanted):
    y, p, rng = sample()
    p, weights = p.round(2), rng.integers(0, 3, len(y)) * 1.0
    threshold = for_sensitivity(y == 1, p, weights, wanted)
    at, above = (metrics.sensitivity(y, p, sample_weight=weights, threshold=threshold + gap) for gap in (0, 1e-9))
    assert float(above) < wanted <= float(at)
    assert for_sensitivity(np.ones(100, dtype=bool), np.arange(100.0), None, wanted) == 100 - round(100 * wanted)


def test_thresholds_refuse_what_cannot_be_reached():
    assert for_cost_ratio(4) == 0.2
    for bad in (0, -1, np.nan, np.inf):
        with pytest.raises(DataError, match="cost ratio"):
            for_cost_ratio(bad)
        with pytest.raises(DataError, match="share of events"):
            for_sensitivity(np.array([True]), np.array([0.5]), None, bad)
    with pytest.raises(DataError, match="No row"):
        for_sensitivity(np.array([True, False]), np.array([0.5, 0.5]), np.array([0.0, 1.0]), 0.5)


def test_measures_load_nothing_heavy():
    code = (
        "import sys, separatrix as sx; sx.metrics.auc([0, 1, 0, 1], [1, 2, 3, 4], groups=[0, 0, 1, 1]);"
        "assert not {'scipy.stats', 'sklearn', 'matplotlib', 'numba', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_false_alarms_so_far_is_not_a_sure_benefit():
    y = np.arange(200) < 10
    found = metrics.net_benefit(y, np.where(y, 0.99, 0.01), 0.95)
    assert found.lower < 0 < found.estimate


def test_small_awkward_tables_give_ordered_finite_intervals():
    def estimates(value):
        if isinstance(value, metrics.Estimate):
            return [value]
        parts = msgspec.structs.astuple(value) if isinstance(value, msgspec.Struct) else value
        parts = list(parts.values()) if isinstance(parts, dict) else parts
        return [found for part in parts for found in estimates(part)] if isinstance(parts, list | tuple) else []

    rng = np.random.default_rng(0)
    for _ in range(40):
        rows, count = rng.choice([2, 3, 5, 30]), rng.choice([2, 2, 3])
        p = softmax(rng.normal(size=(rows, count)).round(rng.choice([0, 9])) * rng.choice([0, 1e-9, 1, 60]), axis=1)
        y = rng.integers(0, count, rows) if rng.random() < 0.5 else p.argmax(axis=1)
        weights = rng.choice([1.0, 2.0, 1e6], rows) * rng.choice([1, 1e-3]) if rng.random() < 0.5 else None
        groups = np.arange(rows) % 4 if rng.random() < 0.3 else None
        found = assess(y, p, "abc"[:count], weights, groups)
        assert msgspec.json.decode(msgspec.json.encode(found), type=Assessment) == found
        assert all(figure.lower <= figure.estimate <= figure.upper for figure in estimates(found))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_confusion_matrix_gives_each_class_the_rates_of_its_rows(weighted):
    rng = np.random.default_rng(0)
    classes, predicted = rng.integers(1, 8, 50), rng.integers(0, 6, 50)
    weights = rng.integers(1, 9, 50).astype(float) if weighted else None
    table = decisions.confusion(classes, predicted, list("abcdefghi"), weights, None)
    for k, found in enumerate(table.rates):
        right = decisions.rates(classes, predicted, k, weights, None)
        assert [rate is None for rate in msgspec.structs.astuple(found)] == [k in (0, 8), False, k > 5, False]
        assert_close(
            *([x for x in numbers(rates) if x is not None] for rates in (found, right)), rtol=1e-12, atol=1e-15
        )
    right = decisions.balanced_accuracy(classes, predicted, weights, None)
    assert_close(numbers(table.balanced_accuracy), numbers(right), rtol=1e-12)
