"""Columns that Polars parses as it reads: they must come out as they would from text."""

import gc
import gzip

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from separatrix.tables.read import read_table
from separatrix.tables.reading.parsed import collected, has_leading_zeros
from separatrix.tables.table import side_by_side


def written(path, rows, separator=","):
    text = "".join(separator.join(row) + "\n" for row in rows).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


@pytest.mark.parametrize("others", [0, 30], ids=["searched", "watched"])
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("usual", "late", "code"),
    [
        ("{}", "007", "007"),
        ("{}", '"007"', "007"),
        ("{}", " 007", "007"),
        ("{}", "00", "00"),
        ("{}.5", "038.9", "038.9"),
    ],
)
def test_late_leading_zeros_make_codes(tmp_path, others, last, usual, late, code):
    cells = ["code", *(usual.format(5 + 7 * i) for i in range(300)), late, usual.format(8)]
    rest = [["n", *(f"x{j}" for j in range(others))], *([str(i % 9), *["-0.5"] * others] for i in range(302))]
    rows = [[*row, cell] if last else [cell, *row] for cell, row in zip(cells, rest, strict=True)]
    loaded = read_table(written(tmp_path / "t.csv", rows))
    assert loaded.frame["code"].to_list() == [*cells[1:-2], code, cells[-1]]
    assert loaded.frame["n"].dtype == pl.Int64
    assert [(finding.kind, finding.columns) for finding in loaded.findings] == [("text_column", ("code",))]


@pytest.mark.parametrize(("name", "separator"), [("t.csv", ";"), ("t.tsv", "\t"), ("t.csv.gz", "|")])
def test_a_label_with_a_leading_zero_in_the_last_of_many_rows_stays_apart(tmp_path, name, separator):
    rows = [["n", "y"], *([str(i), str(i % 2)] for i in range(40_000)), ["5", "01"]]
    frame = read_table(written(tmp_path / name, rows, separator), target="y").frame
    assert sorted(frame["y"].unique()) == ["0", "01", "1"]


@pytest.mark.parametrize(
    ("usual", "late", "value"),
    [
        ("{},25", "7", 7.0),
        ("{},25", "1,234", 1.234),
        ("{},25", "1.234", 1234.0),
        ("{},25", "1.234,5", 1234.5),
        ("{},25", "NaN", None),
        ("{},25", "1,5e3", 1500.0),
        ("{}.25", "1,234", 1234.0),
        ("{}.25", "#DIV/0!", None),
        ("{}", "1 234", 1234),
        ("{}", "007", "007"),
    ],
)
def test_a_late_cell_among_markers_and_plain_numbers(tmp_path, usual, late, value):
    rows = [["n", "x"], ["0", "NA"], *(["1", usual.format(i)] for i in range(1, 1200)), ["2", late], ["3", "4"]]
    cells = read_table(written(tmp_path / "t.csv", rows, ";")).frame["x"]
    assert (cells[0], cells[-2]) == (None, value)
    assert float(cells[1]) == (1 if usual == "{}" else 1.25)


@pytest.mark.parametrize("line", [b"0,10,100.05,0.01", b"1,2020-01-02,01/02/2020,09:30", b"1e-05,A01"])
def test_other_zeros_are_not_leading(line):
    assert not has_leading_zeros([line], ",")
    assert has_leading_zeros([line + b",01"], ",")


@pytest.mark.parametrize("expected", [0, 700, 10**6])
@pytest.mark.parametrize("names", ["abcd", "ac", "bd"])
@pytest.mark.parametrize("height", [0, 250_000])
def test_batches_fill_whole_columns_however_many_rows_were_expected(expected, names, height):
    values = np.random.default_rng(0).normal(size=height)
    frame = pl.DataFrame({"a": values, "b": np.arange(height), "c": values}).with_columns(
        c=pl.when(pl.col("b") != height - 5).then("c"), d=pl.col("b").cast(pl.String)
    )[list(names)]
    pieces = pl.concat([frame[:1000].lazy(), frame[1000:].lazy()])
    assert_frame_equal(collected(pieces, expected), frame, check_exact=True)


@pytest.mark.parametrize("width", [3, 230])
def test_a_file_of_doubles_is_read_as_one_matrix_that_outlives_its_table(tmp_path, width):
    cells = np.random.default_rng(0).standard_normal((2500, width)).round(4)
    frame = pl.DataFrame(cells).insert_column(1, pl.Series("y", ["a", "b"] * 1250))
    frame.write_csv(tmp_path / "t.csv")
    table = read_table(tmp_path / "t.csv", target="y").table
    names = tuple(name for name in table.names if name != "y")
    rows = table.numbers(names)(slice(7, 2400))
    assert np.shares_memory(rows, table.column(names[-1]).values)
    for chosen in (names[::2], names[::-1], (*names[:2], names[-1])):
        np.testing.assert_array_equal(table.numbers(chosen)(slice(0, 2500)), frame[list(chosen)].to_numpy())
    del table
    gc.collect()
    np.testing.assert_array_equal(rows, cells[7:2400])
    assert not rows.flags.writeable


def test_columns_that_lie_unevenly_or_far_apart_are_not_one_matrix():
    cells = np.zeros((40, 2000))
    assert side_by_side([cells[0], cells[2], cells[4]]).shape == (2000, 3)
    for rows in ([0, 1, 39], [0, 39], [2, 1, 0], [3, 3]):
        assert side_by_side([cells[row] for row in rows]) is None
