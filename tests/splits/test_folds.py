import numpy as np
import pytest

import separatrix as sx
from separatrix.splits.folds import make_folds

CLASSES = np.repeat([0, 1, 2], [70, 23, 7]).astype(np.uint8)


def folds(weights=None, groups=None, seed=0):
    return list(make_folds(CLASSES, weights, groups, 5, np.random.default_rng(seed)))


def test_each_row_is_held_out_once_and_classes_are_balanced():
    assert sorted(np.concatenate([fold.test for fold in folds()])) == list(range(100))
    assert all(sorted([*fold.train, *fold.test]) == list(range(100)) for fold in folds())
    assert np.ptp([np.bincount(CLASSES[fold.test]) for fold in folds()], axis=0).max() == 1
    assert folds(seed=1)[0].test.tolist() != folds()[0].test.tolist()


@pytest.mark.parametrize("scale", [1, 10**9])
def test_whole_weights_are_divided_among_the_folds(scale):
    weights = (1.0 + np.arange(100) % 9) * scale
    held = [np.bincount(fold.test, fold.test_weights, 100) for fold in folds(weights)]
    kept = [np.bincount(fold.train, fold.train_weights, 100) for fold in folds(weights)]
    assert (sum(held) == weights).all()
    assert (np.add(held, kept) == weights).all()
    assert np.count_nonzero(held) > 200


def test_fractional_weights_and_groups_stay_whole():
    assert sum(len(fold.test) for fold in folds(np.full(100, 2.5))) == 100
    groups = np.arange(100) % 17
    assert len(folds(groups=groups)) == 5
    assert not any(set(groups[fold.train]) & set(groups[fold.test]) for fold in folds(groups=groups))


def test_grouped_folds_do_not_reward_recognising_a_subject():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(40), 10)
    X, y = rng.normal(size=(40, 30))[subject] + 0.1 * rng.normal(size=(400, 30)), subject % 2
    estimator = sx.LogisticRegression(penalty="auto")
    assert sx.validate(estimator, X, y, cv=5).metrics["auc"].estimate > 0.95
    honest = sx.validate(estimator, X, y, cv=5, groups=subject).metrics
    assert honest["auc"].lower < 0.5
    assert honest["log_loss"].estimate < 1.0  # tuning on rows would choose almost no penalty


def test_a_long_table_is_balanced_across_its_runs_and_shuffled_afresh_in_each():
    classes = np.random.default_rng(0).choice(4, 200_003, p=[0.7, 0.29, 0.0099, 0.0001]).astype(np.uint8)
    assignment = make_folds(classes, None, None, 7, np.random.default_rng(0)).assignment
    assert np.ptp([np.bincount(classes[assignment == k]) for k in range(7)], axis=0).max() == 1
    assert np.ptp(np.bincount(assignment)) == 1
    alike = make_folds(np.zeros(1 << 18, dtype=np.uint8), None, None, 2, np.random.default_rng(0)).assignment
    assert np.abs(np.corrcoef(alike.reshape(4, -1)) - np.eye(4)).max() < 0.02
