"""Tables and options on which a careless validation would flatter the model."""

import numpy as np
import polars as pl
import pytest

import separatrix as sx

ROW = np.arange(200)


def fit(frame, **options):
    return sx.fit(frame, target="y", report=False, **{"model": "lda", "folds": 3, "repeats": 1, **options})


def figure(study, name):
    return study.results["performance"][name]["estimate"]


def kinds(study):
    return [finding.kind for finding in study.findings]


def noise(rows=200, width=2):
    return pl.from_numpy(np.random.default_rng(0).normal(size=(rows, width))).with_columns(y=np.arange(rows) % 2)


def visits(subjects=40, each=5):
    """Noise in which each subject is easy to recognise, and has one label."""
    rng, subject = np.random.default_rng(1), np.tile(np.arange(subjects), each)
    cells = rng.normal(size=(subjects, 30))[subject] + rng.normal(0, 0.1, (len(subject), 30))
    return pl.from_numpy(cells).with_columns(y=subject % 2, patient_id=subject)


def test_sampling_weights_do_not_put_a_row_on_both_sides():
    frame = noise(80, 40).with_columns(w=1000 + np.arange(80))
    study = fit(frame, weights="w")
    auc = study.results["performance"]["auc"]
    assert "duplicate_rows" in kinds(study)
    assert auc["lower"] < 0.5 < auc["upper"]
    assert figure(fit(frame, weights="w", allow="w"), "auc") > 0.8


def test_a_table_of_counts_is_still_divided_by_its_counts():
    frame = pl.DataFrame({"dose": ROW[:40] // 2, "y": ROW[:40] % 2, "w": 5 + ROW[:40] % 7})
    assert "duplicate_rows" not in kinds(fit(frame, weights="w"))


def test_a_row_index_does_not_hide_copies():
    study = fit(pl.concat([noise(80, 40)] * 3).with_row_index())
    assert "duplicate_rows" in kinds(study)
    assert figure(study, "auc") < 0.7


def test_a_subject_identifier_with_a_gap_still_groups_the_folds():
    frame = visits()
    study = fit(frame.with_columns(frame["patient_id"].clone().scatter(7, None)))
    assert study.results["groups"] == "patient_id"
    assert figure(study, "auc") < 0.75


@pytest.mark.parametrize(
    ("frame", "name"),
    [
        (visits().select(pl.Series("doctor_id", ROW % 13), pl.all()), "patient_id"),
        (visits(8, 20), "patient_id"),
        (visits().rename({"patient_id": "USUBJID"}), "USUBJID"),
        (visits().rename({"patient_id": "Patient name"}), "Patient name"),
    ],
)
def test_the_subject_groups_the_folds(frame, name):
    assert fit(frame).results["groups"] == name


@pytest.mark.parametrize("split", [None, "80/20"])
def test_a_panel_is_validated_on_later_rows_of_other_subjects(split):
    study = fit(visits(90, 6).with_columns(month=np.arange(540) // 90), time="month", split=split)
    assert figure(study, "auc") < 0.75


def test_subjects_in_both_tables_are_a_finding():
    frame = visits()
    assert "shared_groups" in kinds(fit(frame[:120], test=frame[120:]))
    assert "shared_groups" not in kinds(fit(frame, test=frame.with_columns(pl.col("patient_id") + 100)))


def test_numeric_codes_that_settle_the_class_are_a_leak():
    assert "discharge" not in fit(noise().with_columns(discharge=ROW % 4)).model.features
    assert "ward" in fit(noise().with_columns(ward=ROW % 5)).model.features


def test_a_leak_is_found_before_incomplete_rows_are_dropped():
    study = fit(noise().with_columns(z=pl.when(pl.col("y") == 1).then(pl.col("column_0"))), missing="drop")
    assert "leak" in kinds(study)
    assert study.results["rows"] == 200


def test_a_class_that_is_never_tested_is_a_finding():
    study = fit(noise().with_columns(y=ROW < 2), split="80/20")
    assert any("No held-out row" in finding.message for finding in study.findings)


def test_a_class_that_appears_only_in_the_test_part_is_a_finding():
    frame = noise().with_columns(y=np.where(ROW > 185, 2, ROW % 2), day=ROW)
    assert "small_class" in kinds(fit(frame, time="day", split="80/20", model=()))


@pytest.mark.parametrize("sensitivity", [0.62, 0.66, 0.7])
def test_a_sensitivity_holds_where_many_rows_share_a_risk(sensitivity):
    frame = pl.DataFrame({"grade": list("aabbcc"), "y": [1, 0] * 3, "w": [60, 20, 30, 60, 10, 200]})
    model = fit(frame, weights="w", model="logistic", folds=10, sensitivity=sensitivity).model
    assert model.predict(frame.filter(y=1)).tolist() == [1, 1, 0]


def test_a_prevalence_leaves_the_sensitivity_as_it_was():
    for sensitivity in (0.5, 0.6, 0.7, 0.8, 0.9):
        studies = [fit(noise(), sensitivity=sensitivity, prevalence=share) for share in (None, 0.001, 0.03, 0.1)]
        assert len({figure(study, "sensitivity") for study in studies}) == 1


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"y": (ROW > 150) & (ROW % 2 == 0), "day": ROW}, {"time": "day"}, "earlier rows are all of one class"),
        ({"week": pl.Series([f"2024-W{row % 40}" for row in ROW])}, {"time": "week"}, "Give numbers, or dates"),
        ({"w": np.full(200, 1e19)}, {"weights": "w", "allow": "w"}, "too many rows"),
        ({"w": np.full(200, 1e-200)}, {"weights": "w"}, "too extreme"),
        ({}, {"threshold": "0.3"}, "Give a number"),
    ],
)
def test_what_cannot_be_validated_is_refused(columns, options, words):
    with pytest.raises(sx.DataError, match=words):
        fit(noise().with_columns(**columns), **options)
