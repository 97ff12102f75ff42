from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import separatrix as sx
from separatrix.model.reasons import reason_columns
from separatrix.model.score import Score
from separatrix.tables.frames import as_table
from tests.export import models


def by_hand(score, average, interactions=()):
    """A two-class model of the columns a, b and c, with a given score."""
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), schema=["a", "b", "c"])
    model = sx.LDA(terms=sx.Terms(interactions=interactions)).fit(frame, np.arange(30) % 2).model_
    return replace(model, score=score, average=np.array(average, dtype=float))


def linear(*coef):
    return Score(np.array([0.0, 5.0]), np.array([np.zeros(len(coef)), coef]))


def score_at_average(model):
    score = model.score
    scores = score.intercept + score.coef @ model.average
    if score.root is None:
        return scores
    roots = score.root if score.root.ndim == 3 else np.array([np.diag(root) for root in score.root])
    return scores - np.square(np.einsum("krp,kp->kr", roots, model.average - score.centre)).sum(axis=1) / 2


@pytest.mark.parametrize("name", models.NAMES)
def test_contributions_sum_to_the_change_in_the_lead(name):
    model, frame = models.model(name), models.new_rows()
    reasons = model.reasons(frame)
    count = len(model.classes)
    event = model.classes[1 if model.positive is None else model.positive]
    assert reasons.towards.tolist() == (model.predict(frame).tolist() if count > 2 else [event] * len(frame))
    change = model.scores(frame) - score_at_average(model)
    own = change[reasons.towards[:, None] == model.classes]
    lead = own - (change.sum(axis=1) - own) / (count - 1)
    np.testing.assert_allclose(reasons.contributions.sum(axis=1), lead, rtol=1e-9, atol=1e-9)


def test_reasons_rank_only_the_columns_that_moved_towards_the_event():
    model = by_hand(linear(1, -2, 3), [1, 1, 1])
    rows = np.array([[2, -1, 2], [4, 1, 2], [0, 2, 1]])
    reasons = model.reasons(rows)
    assert reasons.contributions.tolist() == [[1, 4, 3], [3, 0, 3], [-1, -2, 0]]
    assert reasons.names.tolist() == [["b", "c", "a"], ["a", "c", None], [None, None, None]]
    assert replace(model, positive=0).reasons(rows).names[2].tolist() == ["b", "a", None]


def test_an_interaction_is_split_evenly():
    model = by_hand(linear(1, 0, 0, 2), [0, 0, 0, 1], interactions=[("a", "c")])
    assert model.reasons(np.array([[2, 9, 3]])).contributions.tolist() == [[2 + 5, 0, 5]]


def test_a_cross_term_is_split_evenly():
    root = np.array([[[1.0, 1.0, 0.0]], [[0.0, 0.0, 0.0]]])  # the log-odds are (a + b)^2 / 2
    model = by_hand(Score(np.zeros(2), np.zeros((2, 3)), np.zeros((2, 3)), root), [0, 0, 0])
    assert model.reasons(np.array([[2, 4, 7]])).contributions.tolist() == [[2 + 4, 8 + 4, 0]]


def test_the_baseline_class_does_not_matter():
    model, frame = models.model("lda"), models.new_rows()[:60]
    moved = replace(model, score=Score(model.score.intercept, model.score.coef - model.score.coef[0]))
    np.testing.assert_allclose(moved.reasons(frame).contributions, model.reasons(frame).contributions, atol=1e-9)


def test_a_cell_that_scores_as_the_average_is_no_reason():
    model = models.model("logistic")
    frame = models.new_rows()[:60].with_columns(pl.lit(None, pl.Float64).alias(models.DOSE), grade=99)
    with pytest.warns(sx.FindingWarning) as caught:
        reasons = model.reasons(frame, 6)
    assert {warning.message.finding.kind for warning in caught} == {"unseen_level", "missing_values"}
    assert set(reasons.names.ravel()) == {None, *model.features} - {models.DOSE, "grade"}


def test_many_blocks_give_what_one_gives():
    model, frame = models.model("multinomial"), models.new_rows()[:60]
    many = model.reasons(pl.concat([frame] * 200))
    assert many.names.tolist() == model.reasons(frame).names.tolist() * 200


def test_columns_for_a_table_stop_at_one_for_each_feature():
    columns = reason_columns(by_hand(linear(1, 2, 3), [0, 0, 0]), as_table(np.array([[1, 1, -1]])), 9)
    assert {name: column.tolist() for name, column in columns.items()} == {
        "reason_1": ["b"],
        "reason_2": ["a"],
        "reason_3": [None],
    }


def test_no_rows():
    assert models.model("qda").reasons(models.new_rows()[:0]).names.shape == (0, 3)


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_a_bad_count_is_refused(count):
    with pytest.raises(sx.DataError, match="whole number, 1 or more"):
        models.model("lda").reasons(models.new_rows(), count)


def test_an_infinite_cell_is_refused():
    with pytest.raises(sx.DataError, match="'b' has an infinite value"):
        by_hand(linear(1, 0, 3), [0, 0, 0]).reasons(np.array([[1, np.inf, 1]]))


def test_a_missing_cell_in_a_long_array_of_three_classes_is_explained_as_its_mean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    model = sx.LDA().fit(X, (X + rng.normal(size=X.shape)).argmax(axis=1)).model_
    holed, filled = X.copy(), X.copy()
    holed[7, 1], filled[7, 1] = np.nan, X[:, 1].mean()
    with pytest.warns(UserWarning, match="missing"):
        found = model.reasons(holed)
    np.testing.assert_allclose(found.contributions, model.reasons(filled).contributions, atol=1e-12)
