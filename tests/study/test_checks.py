import numpy as np
import polars as pl
import pytest

import separatrix as sx
from tests.support.tables import table

ALARMS = {"leak", "identifier", "free_text", "duplicate_rows", "few_events", "heavy_missingness", "rare_levels"}


def found(frame, target="y", **options):
    study = sx.fit(frame, target=target, model="lda", folds=2, repeats=1, report=False, **options)
    return study, {(finding.kind, *finding.columns) for finding in study.findings}


def noise(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows), "y": np.arange(rows) % 2})


@pytest.mark.parametrize(("name", "target"), [("iris", "Species"), ("saheart", "chd"), ("default", "default")])
def test_no_false_alarm(name, target):
    assert {kind for kind, *_ in found(table(name), target)[1]} & ALARMS == set()


@pytest.mark.parametrize(("name", "target", "leak"), [("smarket", "Direction", "Today"), ("birthwt", "low", "bwt")])
def test_a_known_leak_is_set_aside_unless_allowed(name, target, leak):
    study, findings = found(table(name), target)
    assert [columns for kind, *columns in findings if kind == "leak"] == [[leak]]
    assert leak not in study.model.features
    assert leak in found(table(name), target, allow=leak)[0].model.features


@pytest.mark.parametrize(
    "column",
    [
        pl.when(pl.col("y") == 1).then(pl.col("a")),
        pl.when(pl.col("y") == 1).then(pl.lit("paid")).when(pl.col("a") > 0).then(pl.lit("late")),
        pl.when(pl.col("a") < 1.5).then(pl.col("y") * 10 + pl.col("b")),
    ],
    ids=["missing for one class", "levels", "with a few missing"],
)
def test_other_forms_of_leak(column):
    assert ("leak", "z") in found(noise().with_columns(z=column))[1]


def test_a_split_of_a_few_rows_may_be_chance():
    assert "z" in found(noise(12).with_columns(z=pl.col("y") * 10 + pl.col("b")))[0].model.features


def test_a_repeated_subject_identifier_groups_the_folds():
    study, findings = found(table("bacteria"))
    assert ("identifier", "ID") in findings
    assert study.results["validation"]["groups"] == "ID"
    assert found(table("bacteria"), ignore="ID")[0].results["validation"]["groups"] == "ID"
    assert found(table("bacteria"), allow="ID")[0].results["validation"]["groups"] is None


def test_text_that_is_mostly_different_but_names_no_row_is_no_identifier():
    study, findings = found(table("titanic"), "Survived")
    assert {("many_levels", "Cabin"), ("many_levels", "Ticket")} <= findings
    assert study.model.identifiers == ("PassengerId", "Name")
    assert study.results["data"]["set_aside"]["Cabin"] == "too many different values"


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"A{i % 195}" for i in range(200)], "identifier"),
        ([f"A{i % 120}" for i in range(200)], "many_levels"),
        ([f"A{i}" if i < 50 else None for i in range(200)], "many_levels"),
    ],
    ids=["a few copies", "many repeats", "mostly missing"],
)
def test_an_identifier_names_nearly_every_row(cells, kind):
    study, findings = found(noise().with_columns(z=pl.Series(cells)))
    assert (kind, "z") in findings
    assert study.model.features == ("a", "b")


@pytest.mark.parametrize(("name", "span", "aside"), [("pid", 10**6, True), ("z", 900, True), ("z", 10**4, False)])
def test_numbers_that_never_tie_name_rows_if_measurements_would_have_tied(name, span, aside):
    numbers = np.random.default_rng(0).choice(span, 200, replace=False)
    assert (("identifier", name) in found(noise().with_columns(pl.Series(name, numbers)))[1]) == aside


def test_rows_exported_twice_do_not_flatter_the_figures():
    rng = np.random.default_rng(0)
    frame = pl.from_numpy(rng.normal(size=(80, 40))).with_columns(y=np.arange(80) % 2)
    study = sx.fit(pl.concat([frame] * 3), target="y", model="qda", repeats=1, report=False)
    assert "duplicate_rows" in [finding.kind for finding in study.findings]
    assert study.results["performance"]["auc"]["estimate"] < 0.7


def test_rows_that_agree_by_chance_are_no_duplicates():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.integers(3, size=500) for name in "abcy"})
    assert ("duplicate_rows",) not in found(frame)[1]


def test_text_dates_rare_levels_few_events_and_heavy_missingness():
    frame = noise(120).with_columns(
        note=pl.Series([f"seen on the ward and sent home on day {row % 50}" for row in range(120)]),
        seen=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(120)),
        town=pl.Series(["x"] * 57 + ["y"] * 57 + list("ppqqrr")),
        lab=pl.when(pl.col("a") > 0.5).then(pl.col("b") ** 2),
        y=pl.int_range(120) % 5 == 0,
    )
    expected = {("free_text", "note"), ("date_column", "seen"), ("rare_levels", "town"), ("heavy_missingness", "lab")}
    assert found(frame)[1] >= {*expected, ("few_events",)}


def test_spellings_are_merged_and_each_is_kept_in_the_schema():
    clean = noise(120).with_columns(town=pl.Series(["Genève", "Bern", "Bern"] * 40), y=pl.Series(["no", "yes"] * 60))
    typed = clean.with_columns(
        town=clean["town"].clone().scatter([0, 3, 1], ["GENÈVE", "Gene\u0300ve", "bern"]),
        y=clean["y"].clone().scatter(1, "Yes"),
    )
    study, findings = found(typed)
    assert findings >= {("merged_spellings", "town"), ("merged_spellings", "y")}
    assert study.model.schema["town"].aliases.items() >= {("GENÈVE", "Genève"), ("bern", "Bern")}
    np.testing.assert_allclose(study.model.predict_proba(typed), found(clean)[0].model.predict_proba(clean))
    assert len(found(typed, allow="town", min_count=1)[0].model.schema["town"].levels) == 5


@pytest.mark.parametrize(
    ("estimator", "X", "words"),
    [
        (sx.NaiveBayes(), pl.DataFrame({"code": [f"c{row}" for row in range(20_002)]}), "20,002 levels"),
        (sx.QDA(), np.zeros((4, 7_100)), "7,100 terms"),
    ],
)
def test_past_a_limit_the_refusal_names_the_way_out(estimator, X, words):
    with pytest.raises(sx.DataError, match=f"{words}.*limit.*min_count"):
        estimator.fit(X, np.arange(len(X)) % 2)


def test_the_curves_that_fit_adds_raise_no_alarm_of_few_events():
    assert sx.fit(table("iris"), target="Species", model="splines", validate=False).findings == []


@pytest.mark.parametrize(("name", "form"), [("bottle", "B{}".format), ("specimen", int), ("sample", "S{}".format)])
def test_replicates_share_a_fold(name, form):
    rng, owner = np.random.default_rng(0), np.repeat(np.arange(36), 3)
    frame = pl.DataFrame(rng.normal(size=(36, 40))[owner] + rng.normal(0, 0.1, (108, 40)))
    frame = frame.with_columns(pl.Series(name, [form(j) for j in owner]), y=owner % 3)
    study, findings = found(frame)
    assert ("identifier", name) in findings
    assert study.results["performance"] == found(frame, groups=name)[0].results["performance"]


def test_forward_folds_are_not_repeated():
    with pytest.raises(sx.DataError, match="Leave out --repeats"):
        sx.fit(noise().with_row_index("day"), "y", time="day", repeats=2)


def test_weights_that_rounding_moved_off_whole_numbers_still_count_rows():
    counts = np.arange(200) % 3 + 1.0
    exact, moved = (found(noise().with_columns(w=w), weights="w")[0] for w in (counts, counts * (1 + 4e-16)))
    assert moved.results["performance"] == exact.results["performance"]
