import datetime
import gzip
import io

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from separatrix.findings import DataError
from separatrix.tables.read import Reading, read_table
from separatrix.tables.reading import delimited
from separatrix.tables.schema import Category, Number, Schema

ROWS = [f"{'ab'[i % 2]},{i + 0.25},{3 * i}\n" for i in range(8)]
HEADER, BODY = "y,dose,n\n", "".join(ROWS)
CLEAN = pl.read_csv((HEADER + BODY).encode())


@pytest.fixture
def read(tmp_path):
    def read(content, reading=Reading(), **roles):  # noqa: B008
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "t.csv", reading, **roles)

    return read


def said(loaded):
    return " ".join(map(str, loaded.findings))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (gzip.compress((HEADER + BODY).encode(), mtime=0), ""),
        (" Y ,dose,n,\n" + BODY, ""),
        (HEADER + BODY.replace("\n", ",\n") + ",,,\n\n", ""),
        ("Report, final\n\n" + HEADER + BODY, "--skip-rows"),
        ("Who,What,What\n" + HEADER + BODY, "--skip-rows"),
        (HEADER + ",mg,count\n" + BODY, "units"),
        (HEADER + ",-,-\n" + BODY, "units"),
        (HEADER + BODY + "Total,30,84\n", "totals"),
        (HEADER + BODY + ",30,84\n", "totals"),
        (HEADER + BODY + "\nSource: ward 3\n", "note"),
        (HEADER + "".join(ROWS[:4]) + HEADER + "".join(ROWS[4:]), "repeat of the header"),
        (HEADER + BODY.replace(".25,", ".25 mg,"), "'mg'"),
    ],
)
def test_a_saved_file_equals_its_clean_twin(read, content, words):
    loaded = read(content, target="y")
    assert_frame_equal(loaded.frame, CLEAN)
    assert words in said(loaded) if words else not loaded.findings


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEADER + BODY + "\na,oops,1\n", "'dose'.*row 10 .*'oops'"),
        (HEADER + BODY + "a,1,5,1\n", "row 9 .*4 cells"),
        (HEADER + BODY + '"a,1,1\nb,2,2\n', "quote opens in row 9"),
        ("y,dose,dose\n" + BODY, "More than one column is named 'dose'"),
        ("y;x\na;1.234\nb;2.500\n", "--decimal"),
        ((HEADER + BODY * 2000 + "é,1,1\n").encode("cp1252"), "16,002.*--encoding"),
        ("", "empty"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_an_unclear_file_is_refused(read, content, words):
    with pytest.raises(DataError, match=words):
        read(content, target="y")


def test_overrides(read):
    reading = Reading(separator="tab", decimal=",", encoding="utf-16", skip_rows=1, na=("-99",))
    loaded = read("u\tv\ny\tx\né\t1.234\nb\t-99\n".encode("utf-16"), reading)
    assert loaded.frame.rows() == [("é", 1234), ("b", None)]


def test_late_cells_decide_a_type(read):
    frame = read("x,zip\n" + "1,90210\n" * 30_000 + "2.5,02134\n").frame
    assert frame.row(-1) == (2.5, "02134")


def test_a_short_row_is_named_and_rows_keep_their_numbers(read):
    loaded = read(HEADER + "\n" + BODY + "a,4\n")
    assert "fewer cells than the header, the first of them row 10 " in said(loaded)
    assert (loaded.table.count, loaded.table.row_number(0)) == (9, 2)


def test_a_level_called_total_is_data(read):
    assert read(HEADER + BODY + "Total,1.5,2\n").frame.height == 9


def test_na_is_text_unless_the_file_shows_otherwise(read):
    kept, shown = read("g,x\nNA,1\nEU,2\nNone,?\n"), read("g,x\nNA,1\nEU,2\nNone,NA\n")
    assert kept.frame.rows() == [("NA", 1), ("EU", 2), ("None", None)]
    assert "'NA' and 'None' in 2 cells of 'g' as text" in said(kept)
    assert shown.frame["g"].to_list() == [None, "EU", "None"]


def test_labels_that_all_look_like_markers_are_labels(read):
    assert read("y,x\nNA,1\nNone,2\n", target="y").frame["y"].to_list() == ["NA", "None"]


def test_labels_keep_their_spelling(read):
    assert read("y,x\n+1,1\n-1,2\n", target="y").frame["y"].to_list() == ["+1", "-1"]


def test_one_column_with_decimal_commas(read):
    assert read("x\n1,5\n2,5\n").frame["x"].to_list() == [1.5, 2.5]


def test_dates_are_never_guessed(read):
    loaded = read("a,b,c,d\n01/02/2024,01/02/2024,2024-02-01 3:05 PM,01FEB2024\n03/04/2024,13/04/2024,,\n")
    day = datetime.date(2024, 2, 1)
    assert loaded.ambiguous_dates == ("a",)
    assert loaded.frame.row(0) == ("01/02/2024", day, datetime.datetime(2024, 2, 1, 15, 5), day)


def test_the_schema_decides_types(read):
    columns = (Number("SibSp", 0.0), Category("g", "text", ("1", "x"), (0.5, 0.5)))
    loaded = read("Sib Sp,G,other\n007,1.0,1\n8,NA,oops\n", schema=Schema(columns=columns, missing="fill", named=True))
    assert loaded.frame["SibSp", "g"].rows() == [(7, "1"), (8, None)]


def test_a_clean_file_is_parsed_once(read, monkeypatch):
    calls, parse = [], pl.scan_csv
    monkeypatch.setattr(pl, "scan_csv", lambda *a, **k: calls.append(list(k["schema"].values())) or parse(*a, **k))
    monkeypatch.delattr(delimited, "_by_csv_module")
    assert not read(HEADER + BODY + "a,1,\n", target="y").findings
    assert calls == [[pl.String, pl.Float64, pl.Int64]]


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc", "write_ipc_stream", "write_excel"])
def test_a_format_is_known_by_its_content(read, write):
    getattr(CLEAN, write)(content := io.BytesIO())
    assert_frame_equal(read(content.getvalue()).frame, CLEAN)


def test_a_workbook_keeps_its_digits_and_the_sheet_is_found(read):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        for row, cells in enumerate([["Title"], ["y", "x"], ["007", 1e-20], ["b", "n/a"], ["b", 1 / 3]]):
            sheet.write_row(row + 1, 1, cells)
    assert read(content.getvalue(), target="y").frame.rows() == [("007", 1e-20), ("b", None), ("b", 1 / 3)]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_declared_missing_values(tmp_path, suffix):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = pl.DataFrame({"g": [2.0, 1.0, 2.0], "x": [1.5, 99.0, 2.5]})
    options = {"missing_ranges": {"x": [99.0]}} if suffix == "sav" else {}
    path = str(tmp_path / f"t.{suffix}")
    getattr(pyreadstat, f"write_{suffix}")(frame, path, variable_value_labels={"g": {1: "low", 2: "high"}}, **options)
    assert read_table(path).frame.rows() == [("high", 1.5), ("low", None if options else 99), ("high", 2.5)]


@pytest.mark.parametrize("seed", range(80))
def test_random_tables_in_random_dialects_read_back_equal(read, seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    count, separator, decimal = int(rng.integers(8, 150)), pick(*",;\t|"), pick(*".,")
    thousands, pad = pick("", "", "\u00a0", "." if decimal == "," else ","), pick("", "", " ")
    words = ["plain", "a, b", "c;d", 'say "x"', "two\nlines", "é|ß", "杆"]
    makers = [
        lambda: [pick(*words) for _ in range(count)],
        lambda: [f"{i:04d}" for i in range(count)],
        lambda: rng.integers(-500, 500, count).tolist(),
        lambda: [None if rng.random() < 0.1 else round(rng.normal(0, 5e3), 2) for _ in range(count)],
    ]
    table = pl.DataFrame(
        {"y": [pick("no", "yes") for _ in range(count)]}
        | {f"v {j}": pick(*makers)() for j in range(rng.integers(1, 6))}
    )
    marker, quote_all, trailing, end = (
        pick("", "NA", "?"),
        pick(False, True),
        pick("", "", separator),
        pick("\n", "\r\n", "\r"),
    )

    def spelled(cell):
        text = marker if cell is None else str(cell)
        if isinstance(cell, float):
            text = f"{cell:,.2f}".translate({ord(","): thousands, ord("."): decimal})
        quoted = quote_all or any(mark in text for mark in separator + '"\n')
        return pad + ('"' + text.replace('"', '""') + '"' if quoted else text + pad)

    lines = [separator.join(map(spelled, row)) + trailing for row in [table.columns, *table.rows()]]
    lines.insert(int(rng.integers(1, count)), "") if pick(False, True) else None
    top = pick([], [], [f"sep={separator}"], ["Ward report", ""])
    content = pick("", "\ufeff") + end.join(top + lines) + pick("", end, end * 2)
    assert_frame_equal(read(content, target="y").frame, table)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["10", "2", " 1"], [10, 2, 1]),
        (["1.0", "10.0", "NA"], [1.0, 10.0, None]),
        (["1.1", "1.10", "2.5"], ["1.1", "1.10", "2.5"]),
        (["01", "2", "10"], ["01", "2", "10"]),
        (["1", "2", "3+"], ["1", "2", "3+"]),
        (["1" * 20, "1" * 19 + "2", "3"], ["1" * 20, "1" * 19 + "2", "3"]),
    ],
)
def test_codes_are_numbers_only_where_nothing_is_lost(read, cells, values):
    assert read("y,code\n" + "".join(f"a,{cell}\n" for cell in cells), text=["code"]).frame["code"].to_list() == values


def model_with(*levels, aliases=None):
    level = Category("level", "text", levels, (1 / len(levels),) * len(levels), aliases or {})
    return Schema((level, Number("x", 0.0)), "fill", True)


def test_new_cells_take_the_one_level_that_they_resemble(read):
    schema = model_with("male", "ab", "AB", "(other)", aliases={"Male": "male", "rare": "(other)"})
    loaded = read("level,x\nMALE,1\nAb,2\nRARE,3\nMale,4\nnew,5\n,6\n", schema=schema)
    assert loaded.frame["level"].to_list() == ["male", "Ab", "rare", "Male", "new", None]
    assert [finding.levels for finding in loaded.findings] == [("MALE", "RARE")]
    assert "export" in said(loaded)


def test_booleans_match_the_words_that_a_text_file_had(read):
    content = io.BytesIO()
    pl.DataFrame({"level": [True, False], "x": [1, 2]}).write_parquet(content)
    assert read(content.getvalue(), schema=model_with("FALSE", "TRUE")).frame["level"].to_list() == ["TRUE", "FALSE"]


@pytest.mark.parametrize(("odd", "warned"), [("PC {}", False), ("about {}", True), ("{}?", True)])
def test_codes_among_digits_are_not_taken_for_spoiled_numbers(read, odd, warned):
    loaded = read("y,t\n" + "".join(f"a,{odd.format(i) if i % 4 == 3 else i}\n" for i in range(100, 300)))
    assert loaded.frame["t"].dtype == pl.String
    assert [finding.kind for finding in loaded.findings] == ["text_column"] * warned


@pytest.mark.parametrize("foot", ["Mean,3.8,10.5\n", "Total,30,84\nAverage,3.75,10.5\nMedian,3.75,10.5\n"])
def test_rows_of_means_are_left_out(read, foot):
    assert_frame_equal(read(HEADER + BODY + foot, target="y").frame, CLEAN, check_dtypes=False)


@pytest.mark.parametrize(
    ("rows", "levels"),
    [
        ("Good,1\nPoor,2\nGood,3\nPoor,5\nAverage,\n", ["Good", "Poor", "Good", "Poor", "Average"]),
        ("Good,1\nPoor,2\nAverage,3\n", ["Good", "Poor", "Average"]),
        ("Good,\n,\n,2\nPoor,3\n", ["Good", None, None, "Poor"]),
    ],
)
def test_rows_to_score_are_not_taken_for_totals_or_blanks(read, rows, levels):
    assert read("level,x\n" + rows, schema=model_with("Good", "Average", "Poor")).frame["level"].to_list() == levels


def test_a_row_left_out_says_that_predictions_move(read):
    assert "--keep" in said(read("level,x\nGood,1\n\nPoor,2\n", schema=model_with("Good", "Poor")))


def test_a_first_row_of_dashes_is_data_where_dashes_mark_gaps(read):
    loaded = read("id,a,b\np1,-,-\np2,1,2\np3,-,4\np4,5,6\np5,7,8\n")
    assert loaded.frame["a"].to_list() == [None, 1, None, 5, 7]


def test_row_names_are_reported_at_prediction(read):
    loaded = read('level,x\n"1",Good,4\n"2",Poor,5\n"3",Good,6\n', schema=model_with("Good", "Poor"))
    assert loaded.frame["x"].to_list() == [4, 5, 6]
    assert "row name" in said(loaded)


def test_statistics_below_the_table_are_left_out_only_if_they_are_true(read):
    foot = "Overall,3.75,10.5\nStd. Dev.,2.45,7.35\nTotal,30,84\nMax,7.25,21\nN,8,8\n"
    assert_frame_equal(read(HEADER + BODY + foot, target="y").frame, CLEAN, check_dtypes=False)
    assert read(HEADER + BODY + "SD,2.45,9\nMax,1.25,21\n").frame["y"].to_list()[-2:] == ["SD", "Max"]
