"""The measures beside pROC, rms and scikit-learn."""

import numpy as np
import pytest
import sklearn.metrics as sk
from scipy.stats import ks_2samp

import separatrix as sx
from separatrix.metrics.estimate import Z
from tests.support.checks import assert_close
from tests.support.tables import breast_cancer, reference, table

ROC = reference("r_roc")["cases"]
CALIBRATION = reference("r_calibration")["cases"]


def score(frame, case, name):
    if not name.startswith("glm"):
        return frame[name]
    X = frame.select(name.split(" ~ ")[1].split(" + "))
    return sx.LogisticRegression().fit(X, frame[case["target"]]).predict_proba(X)[:, 1]


@pytest.mark.parametrize("name", ROC)
def test_delong_matches_proc(name):
    case = ROC[name]
    frame = breast_cancer() if name == "wdbc" else table(case["file"])
    y, scores = frame[case["target"]], [score(frame, case, case[which]["score"]) for which in ("first", "second")]
    for p, expected in zip(scores, (case["first"], case["second"]), strict=True):
        found = sx.metrics.auc(y, p, positive=case["positive"])
        assert_close([float(found), found.lower, found.upper], [expected["auc"], *expected["ci"]], rtol=1e-8)
        assert_close(((found.upper - found.estimate) / Z) ** 2, expected["variance"], rtol=1e-8)
    test = sx.metrics.compare_auc(y, *scores, positive=case["positive"])
    assert_close([test.statistic, test.p_value], [case["z"], case["p"]], rtol=1e-8)
    assert_close([test.difference.lower, test.difference.upper], case["difference_ci"], rtol=1e-8)


@pytest.mark.parametrize("name", CALIBRATION)
def test_calibration_matches_rms(name):
    case = CALIBRATION[name]
    y, p, rms = case["y"], case["p"], case["val_prob"]
    found = sx.metrics.calibration(y, p)
    pairs = [
        (found.intercept, case["intercept"]),
        (found.slope, case["slope"]),
        (sx.metrics.calibration_slope(y, p), case["slope"]),
        (found.in_the_large, case["intercept_at_slope_1"]),
        (sx.metrics.calibration_in_the_large(y, p), case["intercept_at_slope_1"]),
        ((found.intercept.upper - found.intercept.estimate) / Z, case["se"][0]),
        ((found.slope.upper - found.slope.estimate) / Z, case["se"][1]),
        (sx.metrics.brier(y, p), case["brier"]),
        (sx.metrics.log_loss(y, p), case["log_loss"]),
        (found.spiegelhalter_z, rms["S:z"]),
        (found.spiegelhalter_p, rms["S:p"]),
        (found.mean_gap, rms["Eavg"]),
        (found.gap_90, rms["E90"]),
        (found.max_gap, rms["Emax"]),
    ]
    assert_close([float(ours) for ours, _ in pairs], [theirs for _, theirs in pairs], rtol=1e-7)
    assert_close([float(sx.metrics.auc(y, p)), float(sx.metrics.gini(y, p))], [rms["C (ROC)"], rms["Dxy"]], atol=1e-3)


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_figures_match_scikit_learn(count, tied, weighted):
    rng = np.random.default_rng(count)
    p = rng.integers(1, 4, (300, count)) if tied else rng.gamma(1.0, size=(300, count))
    p = p / p.sum(axis=1, keepdims=True)
    y = rng.multinomial(1, p).argmax(axis=1)
    w = {"sample_weight": rng.uniform(0.1, 3, 300) if weighted else None}
    own, predicted = p[:, 1] if count == 2 else p, p.argmax(axis=1)
    expected = {
        "log_loss": sk.log_loss(y, p, **w),
        "brier": sum(sk.brier_score_loss(y == k, p[:, k], **w) for k in range(count == 2, count)),
        "auc": sk.roc_auc_score(y, own, multi_class="ovr", **w),
        "average_precision": sk.average_precision_score(y, own, **w),
        "error": 1 - sk.accuracy_score(y, predicted, **w),
        "balanced_accuracy": sk.balanced_accuracy_score(y, predicted, **w),
    }
    for name, value in expected.items():
        assert_close(float(getattr(sx.metrics, name)(y, p, **w)), value, rtol=1e-12)
    assert_close(sx.metrics.confusion(y, p, **w).counts, sk.confusion_matrix(y, predicted, **w), rtol=1e-12)
    for threshold, flagged in ((None, predicted == 1), (1 / 3, p[:, 1] >= 1 / 3)):
        precision, recall, *_ = sk.precision_recall_fscore_support(y == 1, flagged, **w)
        names = ("specificity", "sensitivity", "negative_predictive_value", "positive_predictive_value")
        found = [float(getattr(sx.metrics, name)(y, p, positive=1, threshold=threshold, **w)) for name in names]
        assert_close(found, [*recall, *precision], rtol=1e-12)
    roc = sx.metrics.roc(y, p, positive=1, **w)
    x, height, thresholds = sk.roc_curve(y == 1, p[:, 1], drop_intermediate=False, **w)
    assert_close([roc.false_alarm_rate, roc.sensitivity], [x, height], atol=1e-12)
    assert roc.thresholds[1:] == thresholds[1:].tolist()
    curve = sx.metrics.precision_recall(y, p, positive=1, **w)
    precision, recall, _ = sk.precision_recall_curve(y == 1, p[:, 1], **w)
    assert_close([curve.precision, curve.recall], [precision[-2::-1], recall[-2::-1]], atol=1e-12)
    if not weighted:
        gap = ks_2samp(p[y != 1, 1], p[y == 1, 1], alternative="greater", method="asymp").statistic
        assert_close(float(sx.metrics.ks(y, p, positive=1)), gap, rtol=1e-12)
