from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import separatrix as sx
from separatrix.model.reasons import reason_columns
from separatrix.tables.frames import as_table
from tests.export import models
from tests.export.models import CITY, assert_agrees, new_rows


def check(database, model, frame, stored=None, types=None, reasons=0):
    """The query on `stored`, which is how the database holds `frame`, gives what the library gives."""
    database.load(frame if stored is None else stored, types)
    result = database.run(sx.to_sql(model, database.dialect, reasons=reasons))
    expected = reason_columns(model, as_table(frame), reasons) if reasons else {}
    headings = [f"{'p' if model.probabilistic else 'score'}_{name}" for name in model.class_names]
    assert list(result) == ["predicted", *headings, *expected]
    assert_agrees(model, frame, result["predicted"], np.array([result[name] for name in headings], dtype=float).T)
    for name, column in expected.items():
        assert result[name] == column.tolist()


def as_text(frame):
    return frame.select(pl.all().cast(pl.String).fill_null(""))


def fitted(frame, **terms):
    y = np.random.default_rng(0).integers(0, 2, len(frame))
    return sx.LogisticRegression(penalty=0.01, terms=sx.Terms(**terms)).fit(frame, y).model_


@pytest.mark.parametrize("name", models.NAMES)
def test_every_form_agrees_with_predict(database, name):
    model = models.model(name)
    check(database, model, new_rows(), reasons=4)


def test_a_table_imported_wholly_as_text(database):
    frame = new_rows().filter(pl.col("age").ne_missing(5e-324))
    check(database, models.model("rich-logistic"), frame, as_text(frame))


def test_other_spellings_of_numbers_codes_and_booleans(database):
    frame = new_rows()[:4].with_columns(
        age=pl.Series([50.0, None, None, -0.5]),
        grade=pl.Series([2, 10, None, 1]),
        label=pl.Series([True, False, True, False]),
    )
    stored = frame.with_columns(
        age=pl.Series([" 5e1 ", "NaN", "NA", "-.5"]),
        grade=pl.Series(["2.0", "010", "nan", " 1"]),
        label=pl.Series(["TRUE", "0", "1", "False"]),
    )
    check(database, models.model("logistic"), frame, stored)
    check(database, models.model("logistic"), frame, frame.cast({"grade": pl.Float64, "label": pl.Int64}))


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_nan_is_missing(databases, dialect):
    stored = new_rows().with_columns(pl.col("age", "grade").cast(pl.Float64).fill_null(np.nan))
    check(databases(dialect), models.model("logistic"), new_rows(), stored)


@pytest.mark.parametrize("kind", [pl.Int64, pl.Float64])
def test_text_levels_stored_as_numbers(database, kind):
    frame = pl.DataFrame({"ward": ["1", "2", "30", None, "x"] * 8})
    stored = pl.DataFrame({"ward": [1, 2, 30, None, 4]}).cast(kind)
    check(database, fitted(frame), stored)


def test_codes_too_long_for_a_double_stay_apart(database):
    frame = pl.DataFrame({"code": [2**60, 2**60 + 1, 2**60 + 2] * 9})
    check(database, fitted(frame, categorical=["code"]), frame)


def test_levels_match_exactly_under_a_loose_collation(database):
    if database.dialect == "postgres":
        database.cursor.execute("CREATE COLLATION loose (provider=icu, locale='und-u-ks-level1', deterministic=false)")
    loose = {"sqlite": "NOCASE", "duckdb": "NOCASE.NOACCENT", "postgres": "loose", "mysql": "utf8mb4_general_ci"}
    check(database, models.model("logistic"), new_rows(), types={CITY: f"TEXT COLLATE {loose[database.dialect]}"})


def test_mysql_types_and_modes(databases):
    database = databases("mysql")
    frame = new_rows().filter(pl.col(CITY).is_in(["é", "e", "back\\slash\\"]), pl.col("grade") != 7)
    types = {CITY: "TEXT CHARACTER SET latin1", "label": "BIT(1)", "grade": "ENUM('10', '-3', '2', '1')"}
    database.cursor.execute("SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES,STRICT_ALL_TABLES'")
    try:
        check(database, models.model("logistic"), frame, frame.cast({"grade": pl.String}), types)
    finally:
        database.cursor.execute("SET sql_mode = DEFAULT")


def test_a_row_that_predict_refuses_gives_nulls(database):
    frame = pl.DataFrame({"x": np.arange(40.0), "g": ["a", "b"] * 20})
    model = fitted(frame, missing="raise", splines=["x"])
    cells = [("1", "a"), ("1", "new"), ("abc", "a"), ("12 kg", "a"), ("Infinity", "a"), (None, "a"), ("1", None)]
    database.load(pl.DataFrame(cells, schema=["x", "g"], orient="row"))
    for form in (model, replace(model, positive=1, threshold=0.3)):
        result = database.run(sx.to_sql(form, database.dialect, reasons=1))
        assert result.pop("reason_1")[2:] == [None] * 5
        for column in result.values():
            assert [cell is None for cell in column] == [False] * 2 + [True] * 5


@pytest.mark.parametrize(("name", "far"), [("logistic", 1e250), ("qda", 1e60), ("naive-bayes", 1e60)])
def test_no_cell_makes_the_engine_overflow(database, name, far):
    model = models.model(name)
    frame = new_rows()[:2].with_columns(age=pl.Series([far, -far]))
    check(database, model, frame)
    database.load(frame.with_columns(age=pl.Series([1.7e308, -1.7e308])))
    assert database.run(sx.to_sql(model, database.dialect))["predicted"] == [None, None]


def test_a_thousand_columns(database):
    check(database, *models.wide(), reasons=2)


def test_more_levels_than_an_engine_has_columns(database):
    frame = pl.DataFrame({"shop": [f"s{place % 2600}" for place in range(5200)]})
    model = sx.NaiveBayes().fit(frame, np.random.default_rng(0).integers(0, 2, len(frame))).model_
    check(database, model, frame[::400])


def test_the_most_reasons_and_their_ties(database):
    x = np.random.default_rng(0).normal(size=30)
    frame = pl.DataFrame({f"x{place}": x for place in range(22)})
    model = fitted(frame)
    check(database, model, frame, reasons=20)
    assert {tuple(row) for row in model.reasons(frame, 2).names} == {("x0", "x1"), (None, None)}


@pytest.mark.parametrize("labels", [[False, True], [-1, 7], [0.0, 2.0]])
def test_labels_keep_their_type(database, labels):
    frame = pl.DataFrame({"x": np.arange(20), "same": ["a"] * 20})
    check(database, sx.LDA().fit(frame, np.repeat(labels, 10)).model_, frame, reasons=2)


@pytest.mark.parametrize("table", ['my "table"; --', "step_cells"])
def test_kept_columns_come_first_from_any_table(database, table):
    database.load(new_rows(), table=table)
    result = database.run(sx.to_sql(models.model("lda"), database.dialect, table=table, keep=["id", CITY]))
    assert list(result)[:3] == ["id", CITY, "predicted"]
    assert [result["id"], result[CITY]] == [new_rows()["id"].to_list(), new_rows()[CITY].to_list()]


def test_the_query_makes_a_view_of_a_table_in_a_schema(database):
    schema = {"postgres": "public", "mysql": "exports"}.get(database.dialect, "main")
    model = models.model("multinomial")
    database.load(new_rows())
    database.cursor.execute(f"CREATE VIEW scored AS {sx.to_sql(model, database.dialect, table=f'{schema}.data')}")
    result = database.run("SELECT * FROM scored")
    database.cursor.execute("DROP VIEW scored")
    assert_agrees(model, new_rows(), result.pop("predicted"), np.array(list(result.values())).T)


def test_a_column_that_the_table_lacks_is_an_error(database):
    database.load(new_rows().drop("grade"))
    with pytest.raises(Exception, match="grade"):
        database.run(sx.to_sql(models.model("lda"), database.dialect))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("lda", {"dialect": "postgresql"}, "Did you mean 'postgres'"),
        ("lda", {"keep": "Predicted"}, "Cannot keep 'Predicted'"),
        ("lda", {"keep": [""]}, "has no name"),
        ("lda", {"table": "a..b"}, "SCHEMA.NAME"),
        ("lda", {"reasons": -1}, "0 or more"),
        ("lda", {"table": None}, "names as text"),
        ("lda", {"keep": [1]}, "names as text"),
        ("lda", {"keep": [f"k{place}" for place in range(2000)]}, "SQLite allows 2,000"),
    ],
)
def test_mistakes_name_their_cure(name, options, message):
    with pytest.raises(sx.DataError, match=message):
        sx.to_sql(models.model(name), **{"dialect": "sqlite"} | options)


def test_names_that_an_engine_confuses_are_refused():
    model = fitted(pl.DataFrame({"age": np.arange(20), "Age": np.arange(20) % 3}))
    assert '"Age"' in sx.to_sql(model, "postgres")
    with pytest.raises(sx.DataError, match="'age' and 'Age' for the same column"):
        sx.to_sql(model, "sqlite")


def test_a_quadratic_model_of_many_weights(database):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(600, 72)))
    check(database, sx.QDA(shrinkage=0.5).fit(frame, np.arange(600) % 2).model_, frame[:3])
