from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import separatrix as sx
from benchmarks.simulation import World, fitted, random_world, trial
from separatrix.study import candidates, contest
from separatrix.validation.choice import Comparison

QUICK = {"folds": 4, "repeats": 1}


def cases(rows=600, seed=0, shift=-1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    y = 1.5 * x[:, 0] + shift + rng.logistic(size=rows) > 0
    return pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.where(y, "ill", "well")})


def fit(frame, **options):
    return sx.fit(frame, target="y", report=False, **{"model": "logistic", **options})


def test_performance_is_nearly_unbiased_and_covers_the_truth():
    trials = [trial(random_world(seed), model=["logistic", "lda", "naive-bayes"], **QUICK) for seed in range(40)]
    bias, covered = np.mean(trials, axis=0).T
    assert np.abs(bias).max() < 0.025
    assert covered.min() >= 0.9


@pytest.mark.parametrize(
    "world", [World(0, 60, 400, 0.0), World(0, 900, 30, 0.0, per_subject=6)], ids=["wide", "grouped"]
)
def test_noise_scores_as_noise(world):
    studies = [fitted(replace(world, seed=seed), model=["lda", "naive-bayes"], **QUICK) for seed in range(8)]
    assert abs(np.mean([study.results["performance"]["auc"]["estimate"] for study in studies]) - 0.5) < 0.08


def test_the_best_of_many_equal_candidates_is_corrected_back_to_their_level():
    rng, size = np.random.default_rng(0), 8
    covariance = (1e-3 * np.eye(size)).reshape(size, 1, size, 1)
    drawn = [Comparison(("log_loss",), 0.6 + rng.normal(0, 1e-3**0.5, (size, 1)), covariance) for _ in range(200)]
    assert np.mean([found.values[found.chosen(), 0] for found in drawn]) < 0.56
    assert abs(np.mean([found.after_choice(0)["log_loss"] for found in drawn]) - 0.6) < 0.006


def test_the_simpler_candidate_wins_only_a_near_tie():
    def chosen(simpler, error):
        return Comparison(
            ("log_loss",), np.array([[simpler], [0.5]]), (np.eye(2) * error**2).reshape(2, 1, 2, 1)
        ).chosen()

    assert [chosen(0.503, 0.01), chosen(0.503, 0.0001), chosen(0.52, 0.1)] == [0, 1, 1]


def test_a_curved_effect_is_found_and_paired_differences_are_reported():
    results = fitted(World(1, 800, 2, 3.0, shape="curve"), **QUICK).results
    assert results["chosen"] in ("splines", "qda")
    assert {c["name"] for c in results["candidates"]} == set(candidates.METHODS) - {"least-squares"}
    assert results["candidates"][0]["difference"]["lower"] > 0


def test_unsuitable_and_failing_candidates_are_skipped_with_their_reasons(monkeypatch):
    class Failing:
        name, probabilistic = "lasso", True

        def fit(self, rows, holdouts):
            raise RuntimeError("no luck")

    monkeypatch.setitem(candidates.METHODS, "lasso", Failing())
    results = fitted(World(0, 30, 40, 1.0), folds=2, repeats=1).results
    assert results["skipped"].keys() == {"logistic", "splines", "lasso"}
    assert "no luck" in results["skipped"]["lasso"]
    assert "ridge" in [candidate["name"] for candidate in results["candidates"]]


def test_the_size_of_the_table_sets_the_scheme(monkeypatch):
    monkeypatch.setattr(contest, "_LARGE", 2_000)
    schemes = [fit(cases(rows)).results["validation"] for rows in (200, 600, 2_000)]
    assert [(s["kind"], s["folds"], s["repeats"]) for s in schemes] == [
        ("folds", 10, 3),
        ("folds", 10, 1),
        ("holdout", 1, 1),
    ]


def test_a_test_table_measures_the_shipped_model(tmp_path):
    test = cases(300, seed=1)
    test.write_csv(tmp_path / "test.csv")
    study = fit(cases(), test=tmp_path / "test.csv")
    assert study.results["basis"] == "held out"
    assert_allclose(
        study.results["performance"]["log_loss"]["estimate"], log_loss(test["y"], study.model.predict_proba(test))
    )


def test_a_split_in_time_tests_on_the_latest_rows_and_ships_a_model_of_all():
    frame = cases(500).with_columns(day=pl.int_range(500)).sample(fraction=1, shuffle=True, seed=0)
    study = fit(frame, split="60/20/20", time="day")
    early, late = frame.filter(pl.col("day") < 400), frame.filter(pl.col("day") >= 400)
    earlier = sx.LogisticRegression().fit(early["a", "b"], early["y"])
    assert_allclose(
        study.results["performance"]["log_loss"]["estimate"], log_loss(late["y"], earlier.predict_proba(late))
    )
    assert_allclose(
        study.model.predict_proba(late), sx.LogisticRegression().fit(frame["a", "b"], frame["y"]).predict_proba(late)
    )


@pytest.mark.parametrize(("options", "threshold"), [({"threshold": 0.3}, 0.3), ({"cost_ratio": 4}, 0.2)])
def test_a_threshold_is_saved_and_moves_only_the_labels(options, threshold, tmp_path):
    frame = cases()
    fit(frame, **options).save(tmp_path)
    model = sx.load(tmp_path)
    assert_allclose(p := model.predict_proba(frame), fit(frame).model.predict_proba(frame))
    assert ((model.predict(frame) == "ill") == (p[:, 0] >= threshold)).all()


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_a_sensitivity_chosen_out_of_fold_holds_on_new_rows(prevalence):
    study, new = fit(cases(3_000), sensitivity=0.9, prevalence=prevalence), cases(20_000, seed=1)
    assert_allclose(study.results["performance"]["sensitivity"]["estimate"], 0.9, atol=0.002)
    assert_allclose((study.model.predict(new.filter(y="ill")) == "ill").mean(), 0.9, atol=0.025)


def test_prevalence_corrects_a_case_control_sample():
    people = cases(60_000, shift=-4.0)
    ill = people.filter(y="ill")
    sample = pl.concat([ill, people.filter(y="well").head(len(ill))])
    risks = fit(sample, positive="ill", prevalence=len(ill) / len(people)).model.predict_proba(people)[:, 0]
    assert_allclose(risks.mean(), len(ill) / len(people), rtol=0.05)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"threshold": 0.2, "cost_ratio": 3}, "only one"),
        ({"threshold": 1.5}, "between 0 and 1"),
        ({"split": "60/20"}, "add up to 100"),
        ({"sensitivity": 0.9, "validate": False}, "needs validation"),
        ({"treshold": 0.2}, "Did you mean 'threshold'"),
        ({"interaction": "a"}, "two different columns"),
    ],
)
def test_options_that_cannot_work_are_refused(options, words):
    with pytest.raises(sx.DataError, match=words):
        fit(cases(), **options)


def test_gaussian_models_are_skipped_where_a_few_rows_lack_most_measurements():
    def skipped(rows):
        gap = pl.int_range(200) < rows
        frame = cases(200).with_columns(pl.when(~gap).then(pl.col("a", "b")))
        return fit(frame, model=(), folds=2, repeats=1).results["skipped"].keys()

    assert skipped(2) == {"lda", "qda"}
    assert not skipped(40)


def test_splines_on_many_rows_come_near_the_true_curve():
    world = World(3, 40_000, 3, 3.0, shape="curve")
    new = world.draw(20_000, 1)
    losses = {
        name: log_loss(new["y"], fitted(world, model=name, validate=False).model.predict_proba(new))
        for name in ("ridge", "splines")
    }
    X, names = world.draw(40_000, 0), new.columns[:3]
    free = sx.LogisticRegression(terms=sx.Terms(splines=names, knots=5)).fit(X[names], X["y"])
    assert losses["splines"] < log_loss(new["y"], free.predict_proba(new)) + 0.001 < losses["ridge"] - 0.01
