"""What `summarize` refuses, what it withholds, and how it shows itself."""

from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import pytest
from scipy.special import expit, ndtri
from sklearn.model_selection import GridSearchCV

import separatrix as sx
from separatrix.blocks import fold
from tests.support.checks import assert_close
from tests.support.tables import breast_cancer, table

BIRTHS = table("birthwt")
X, Y = BIRTHS.select("age", "lwt", "race", "smoke"), BIRTHS["low"].to_numpy()
NUMBERS = ("estimate", "std_error", "p_value", "lower", "upper")
ESTIMATORS = {
    "plain": lambda: sx.LogisticRegression(),
    "firth": lambda: sx.LogisticRegression(firth=True),
    "ridge": lambda: sx.LogisticRegression(penalty=0.05),
    "tuned": lambda: sx.LogisticRegression(penalty="auto", standardize=False),
    "lasso": lambda: sx.LogisticRegression(penalty=0.03, l1_ratio=0.8),
    "lda": lambda: sx.LDA(),
    "shrunk": lambda: sx.LDA(shrinkage=0.3),
    "qda": lambda: sx.QDA(),
    "naive": lambda: sx.NaiveBayes(),
    "squares": lambda: sx.LeastSquares(),
}


def summary_of(X=X, y=Y, weights=None, estimator=None, **options):
    return sx.summarize((estimator or sx.LogisticRegression()).fit(X, y, weights), X, y, weights, **options)


def numbers(summary):
    return summary.coefficients.select(NUMBERS).to_numpy()


def many_rows(rows=40_000, columns=6, seed=0):
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(rows, columns))
    return cells, rng.random(rows) < expit(0.3 * cells.sum(axis=1))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_saved_model_gives_the_same_summary_and_refuses_other_rows(name, classes, tmp_path):
    y = Y if classes == 2 else Y + (np.arange(len(Y)) % 3 == 0)
    fitted = ESTIMATORS[name]().fit(X, y)
    fitted.model_.save(tmp_path / "model.json")
    loaded = sx.load(tmp_path / "model.json")
    assert str(sx.summarize(loaded, X[::-1, ::-1].with_columns(extra=None), y[::-1])) == str(sx.summarize(fitted, X, y))
    others = [
        (X[1:], y[1:]),
        (X, np.roll(y, 70)),
        (X, y, 1 + np.arange(len(y)) % 2),
        (X.with_columns(pl.col("lwt") * 0.4536), y),
        (X.with_columns(pl.col("race").replace("other", "asian")), y),
        (X.with_columns(pl.col("age").replace(45, None)), y),
        (X, np.zeros_like(y)),
    ]
    for rows in others:
        with pytest.raises(sx.DataError, match="not the rows"):
            sx.summarize(loaded, *rows)


def test_an_offset_must_be_the_fits_own():
    offset = -0.01 * BIRTHS["ftv"].to_numpy() * BIRTHS["lwt"].to_numpy()
    with_offset = sx.LogisticRegression().fit(X, Y, offset=offset)
    for fitted, given in [(with_offset, None), (with_offset, 2 * offset), (sx.LogisticRegression().fit(X, Y), offset)]:
        with pytest.raises(sx.DataError, match="not the rows"):
            sx.summarize(fitted, X, Y, offset=given)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"intervals": "exact"}, "Choose from"),
        ({"robust": "HC9"}, "Choose True"),
        ({"level": 95}, "between 0 and 1"),
        ({"intervals": "profile", "robust": True}, "trust the likelihood"),
        ({"groups": np.zeros(189)}, "same group"),
        ({"groups": np.arange(189), "robust": "HC3"}, "'HC0' or 'HC1'"),
        ({"groups": np.arange(5)}, "one value for each row"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(sx.DataError, match=message):
        summary_of(**options)


def test_only_fitted_models_are_taken():
    with pytest.raises(sx.DataError, match="not str"):
        sx.summarize("model.json", X, Y)
    with pytest.raises(ValueError, match="not fitted"):
        sx.summarize(sx.LDA(), X, Y)


@pytest.mark.parametrize(
    ("estimator", "options", "reason"),
    [
        (ESTIMATORS["ridge"], {}, "penalty of 0.05"),
        (ESTIMATORS["lasso"], {}, "penalty of 0.03"),
        (ESTIMATORS["tuned"], {"robust": True}, "penalty of"),
        (ESTIMATORS["shrunk"], {}, "shrunk"),
        (ESTIMATORS["squares"], {}, "not a model of probabilities"),
        (ESTIMATORS["firth"], {"groups": np.arange(189) // 3}, "no robust errors"),
        (lambda: sx.LogisticGD(n_steps=20), {}, "gradient descent"),
    ],
)
def test_no_false_precision(estimator, options, reason):
    summary = summary_of(estimator=estimator(), **options)
    assert not summary.coefficients["estimate"].has_nulls()
    assert np.isnan(numbers(summary)[:, 1:]).all()
    assert reason in summary.notes[-1]
    assert "p_value" not in str(summary)
    with pytest.raises(sx.DataError, match=reason):
        _ = summary.tests


def test_a_search_gets_no_p_values_even_where_it_chose_no_penalty():
    search = GridSearchCV(sx.LogisticRegression(), {"penalty": [0.0]}, cv=2).fit(X, Y)
    summary = sx.summarize(search, X, Y)
    assert "search" in summary.notes[0]
    assert np.isnan(numbers(summary)[:, 1:]).all()


@pytest.mark.parametrize("name", ["plain", "ridge", "lda"])
def test_filled_cells_are_counted_and_the_complete_rows_shown(name):
    place = pl.int_range(pl.len())
    holed = X.with_columns(
        pl.when(place % 9 > 0).then("lwt").alias("lwt"), pl.when(place % 21 > 0).then("race").alias("race")
    )
    whole = holed.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    estimator = sx.LDA(priors=[0.6, 0.4]) if name == "lda" else ESTIMATORS[name]()
    summary = summary_of(holed, estimator=estimator)
    wanted = summary_of(X.filter(whole), Y[whole], estimator=estimator).coefficients
    assert "30 missing cells" in summary.notes[-1]
    assert "162 complete rows" in summary.notes[-1]
    assert "complete_rows" in str(summary)
    shown = summary.coefficients.drop_nulls("complete_rows")
    assert shown["term"].to_list() == wanted["term"].to_list()
    assert_close(shown["complete_rows"].to_numpy(), wanted["estimate"].to_numpy(), rtol=1e-7)


def test_complete_rows_without_the_reference_level_give_no_contrasts_with_it():
    holed = X.with_columns(pl.when(pl.col("race") != "black", pl.col("age") != 20).then("lwt").alias("lwt"))
    shown = summary_of(holed).coefficients.drop_nulls("complete_rows")
    assert shown["term"].to_list() == ["age", "lwt", "smoke"]


def test_dropped_rows_keep_their_places_in_the_influence_table():
    holed = X.with_columns(pl.when(pl.int_range(pl.len()) != 2).then("lwt").alias("lwt"))
    summary = summary_of(holed, estimator=sx.LogisticRegression(terms=sx.Terms(missing="drop")))
    assert summary.influence["row"][:4].to_list() == [0, 1, 3, 4]


def test_a_term_that_was_left_out_has_no_numbers_and_changes_no_others():
    summary = summary_of(X.with_columns(one=1.0, total=pl.col("age") + pl.col("lwt")))
    assert np.isnan(numbers(summary)[-2:]).all()
    assert_close(numbers(summary)[:-2], numbers(summary_of()), rtol=1e-6)
    assert summary.tests["df"].to_list() == [1, 1, 2, 1, 0, 0]


def test_an_estimate_of_exactly_zero_keeps_its_error():
    summary = summary_of(np.array([[0.0], [0], [1], [1]]), [0, 1, 0, 1], np.full(4, 10))
    assert_close(summary.coefficients["std_error"][1], np.sqrt(0.4), rtol=1e-9)


@pytest.mark.parametrize("options", [{}, {"robust": "HC1"}, {"robust": "HC3"}, {"groups": np.arange(189) % 40}])
@pytest.mark.parametrize("target", ["low", "ftv"])
def test_weights_are_repeated_rows(target, options):
    y, weights = BIRTHS[target].clip(0, 2).to_numpy(), np.arange(189) % 4
    copies = np.repeat(np.arange(189), weights)
    found = summary_of(X, y, weights, **options)
    wanted = summary_of(X[copies], y[copies], **{k: v[copies] if k == "groups" else v for k, v in options.items()})
    assert_close(numbers(found), numbers(wanted), rtol=1e-6)
    for name, column in [("tests", "statistic"), ("marginal_effects", "std_error"), ("odds_ratios", "upper")]:
        assert_close(getattr(found, name)[column].to_numpy(), getattr(wanted, name)[column].to_numpy(), rtol=1e-6)


def test_nearly_collinear_powers_of_a_year_keep_their_digits():
    rng = np.random.default_rng(0)
    years = rng.uniform(-25, 25, 400)
    y = rng.random(400) < expit(years / 20)
    near, far = (summary_of(np.column_stack([(years + shift) ** d for d in (1, 2, 3)]), y) for shift in (0, 2000))
    assert_close(numbers(far)[-1], numbers(near)[-1], rtol=1e-5)
    assert_close(far.tests["statistic"][-1], near.tests["statistic"][-1], rtol=1e-5)


@pytest.mark.parametrize("shift", [0.0, 1e6])
def test_a_large_table_gets_walds_intervals_and_leaves_dear_tests_for_later(shift):
    cells, y = many_rows(columns=30)
    fitted = sx.LogisticRegression().fit(cells + shift, y)
    summary, p = sx.summarize(fitted, cells + shift, y), fitted.predict_proba(cells + shift)
    rooted = np.column_stack([np.ones(len(y)), cells]) * np.sqrt(p[:, :1] * p[:, 1:])
    assert_close(numbers(summary)[1:, 1], np.sqrt(np.linalg.inv(rooted.T @ rooted).diagonal()[1:]), rtol=1e-7)
    assert set(summary.coefficients["interval"]) == {"Wald"}
    assert "Wald intervals, as the table is large" in str(summary)
    assert not {"tests", "influence", "marginal_effects"} & set(vars(summary.analysis))


def test_a_rare_separating_level_in_a_large_table_still_gets_its_profile():
    cells, y = many_rows(rows=200_000, columns=36)
    cells[:, -1], y[:6] = np.arange(len(y)) < 6, True
    table = summary_of(cells, y).coefficients
    assert table["interval"].to_list() == ["Wald"] * 36 + ["penalised profile"]


def test_the_block_size_and_sparse_levels_change_nothing(monkeypatch):
    cells, y = many_rows(rows=6_000, columns=2)
    frame = pl.DataFrame({"a": cells[:, 0], "b": cells[:, 1], "level": [f"l{i % 30:02}" for i in range(len(y))]})
    groups = np.arange(len(y)) * 7 % 211
    dense = summary_of(frame.to_dummies("level").drop("level_l00"), y, groups=groups)
    monkeypatch.setattr(fold, "BLOCK_BYTES", 1 << 16)
    sparse = summary_of(frame, y, groups=groups)
    assert_close(numbers(sparse), numbers(dense), atol=1e-6)
    assert_close(sparse.influence.to_numpy(), dense.influence.to_numpy(), atol=1e-6)
    assert_close(
        sparse.marginal_effects["std_error"][:2].to_numpy(),
        dense.marginal_effects["std_error"][:2].to_numpy(),
        rtol=1e-6,
    )


def test_the_level_sets_the_intervals():
    estimate, error, _, lower, _ = numbers(summary_of(intervals="wald", level=0.9)).T
    assert_close(lower, estimate - ndtri(0.95) * error, rtol=1e-12)


def test_many_separating_columns_get_finite_intervals():
    frame = breast_cancer()[::6]
    found = numbers(summary_of(frame[:, 21:29], frame["diagnosis"]))
    assert ((found[:, 3] < found[:, 0]) & (found[:, 0] < found[:, 4])).all()


def test_a_test_that_finds_a_better_optimum_is_withheld_and_explained():
    frame = breast_cancer()
    summary = summary_of(frame.drop("diagnosis"), frame["diagnosis"])
    assert summary.coefficients["p_value"].has_nulls()
    assert "better" in str(summary)


def test_a_fit_that_did_not_converge_gets_estimates_alone(monkeypatch):
    monkeypatch.setattr("separatrix.logistic.firth._MOST_STEPS", 1)
    summary = summary_of(estimator=sx.LogisticRegression(firth=True))
    assert "stopped short" in summary.notes[0]
    assert np.isnan(numbers(summary)[:, 1:]).all()


def test_an_event_that_is_the_first_class_turns_the_tables_round():
    model = replace(sx.LogisticRegression().fit(X, Y).model_, positive=0)
    found, wanted = sx.summarize(model, X, Y), summary_of(y=1 - Y)
    assert "'0' against '1'" in str(found)
    assert_close(numbers(found), numbers(wanted), rtol=1e-6)
    assert_close(found.influence.to_numpy(), wanted.influence.to_numpy(), rtol=1e-6)
    assert_close(found.marginal_effects["lower"].to_numpy(), wanted.marginal_effects["lower"].to_numpy(), rtol=1e-6)
    assert_close(found.effect("age")["upper"].to_numpy(), wanted.effect("age")["upper"].to_numpy(), rtol=1e-6)


def test_a_model_moved_to_a_prevalence_is_summarised_as_it_was_fitted():
    study = sx.fit(X.with_columns(low=Y), target="low", model=["logistic"], prevalence=0.05, folds=3)
    summary = sx.summarize(study.model, X, Y)
    assert_close(numbers(summary), numbers(summary_of()), rtol=1e-6)
    assert "prevalence of 0.05" in summary.notes[-1]


def test_odds_ratios_come_in_readable_units():
    summary = summary_of(X.with_columns(pl.col("lwt") * 453.6))
    ratios = summary.odds_ratios
    assert ratios["comparison"][:3].to_list() == ["per 1 unit", "per 10,000 units", "other vs black"]
    wanted = np.exp(1e4 * numbers(summary)[2, [0, 3, 4]])
    assert_close(ratios.select("odds_ratio", "lower", "upper").row(1), wanted, rtol=1e-12)


@pytest.mark.parametrize("name", ["plain", "lda", "qda"])
def test_users_text_is_shown_and_never_obeyed(name):
    frame = X.rename({"age": "<script>\x1b[2J"})
    summary = summary_of(frame, np.where(Y, "<b>", "term"), estimator=ESTIMATORS[name]())
    text, page = str(summary), summary._repr_html_()
    assert r"<script>\x1b[2J" in text
    assert "&lt;script&gt;" in page
    assert not any(raw in page for raw in ("<script>", "<b>", "\x1b"))


def test_the_tables_are_plain_structs_that_json_holds():
    logistic, linear = summary_of().analysis, summary_of(estimator=sx.LDA()).analysis
    parts = [logistic.overview, logistic.goodness, linear.canonical, linear.box_m, *logistic.effect("age")]
    for rows in (logistic.coefficients, logistic.tests, logistic.odds_ratios, logistic.marginal_effects):
        parts += rows
    parts += [*logistic.variance_inflation, *logistic.influence.records([0]), *linear.classes, *linear.class_means]
    for part in parts:
        assert msgspec.json.decode(msgspec.json.encode(part), type=type(part)) == part


def test_weights_of_another_scale_are_not_the_training_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), np.arange(60) % 2
    with pytest.raises(sx.DataError, match="count as 180, and the training rows as 60"):
        sx.summarize(sx.LogisticRegression().fit(X, y), X, y, sample_weight=np.full(60, 3))


@pytest.mark.parametrize("cell", [np.nan, np.inf, 0.123])
def test_one_changed_cell_of_a_large_table_is_refused(cell):
    cells, y = many_rows(rows=8_000, columns=30)
    fitted = sx.LogisticRegression().fit(cells, y)
    cells[5_000, 7] = cell
    with pytest.raises(sx.DataError, match="the mean of 'x7'"):
        sx.summarize(fitted, cells, y)
