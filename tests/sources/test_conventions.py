"""Parts that show different things give what the whole file gives, or an error that names the cure."""

from contextlib import closing
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import separatrix as sx
from separatrix.sources.stored import store
from separatrix.sources.streaming import joined
from separatrix.tables.read import Reading, read_table
from tests.sources.test_long_files import run

ROWS = 2400
DOUBTFUL = [f"1.{100 + row % 800}" for row in range(ROWS)]


def written(folder, **columns):
    frame = pl.DataFrame({**columns, "y": np.random.default_rng(0).choice(["no", "yes"], ROWS)})
    frame.write_csv(path := folder / "t.tsv", separator="\t")
    return path


def with_run(cells, cell, first):
    """The cells, with the first or last half replaced."""
    half = ROWS // 2
    return [cell] * half + cells[half:] if first else cells[:half] + [cell] * half


def in_parts(path, **reading):
    with closing(store([path], Reading(**reading), "y", (), (), declared=False)) as stored:
        assert len(stored.parts) > 2
        return joined([part.read(stored.header.names) for part in stored.parts]), stored.ambiguous_dates


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("shown_by", ["itself", "a feature", "an ignored column"])
def test_a_part_with_no_comma_is_not_read_with_decimal_points(tmp_path, small_parts, first, shown_by):
    a = with_run(DOUBTFUL, "2,5" if shown_by == "itself" else "2", first)
    path = written(tmp_path, a=a, b=with_run(["7"] * ROWS, "8" if shown_by == "itself" else "0,5", first))
    ignore = ["b"] if shown_by == "an ignored column" else []
    whole = read_table(path, target="y").frame
    assert whole["a"].max() > 1000
    model = sx.fit(whole, "y", model="lda", ignore=ignore, validate=False, report=False)
    model.save(tmp_path / "model")
    for call in (
        lambda: sx.scan(path, "y", ignore=ignore),
        lambda: sx.fit(path, "y", ignore=ignore),
        lambda: sx.evaluate(model, path),
    ):
        with pytest.raises(sx.DataError, match="--decimal"):
            call()
    done = run("predict", tmp_path / "model", path)
    assert (done.exit_code != 0, done.stdout, "--decimal" in done.stderr) == (True, "", True)
    assert_frame_equal(in_parts(path, decimal=",")[0], whole)


def test_a_guess_that_other_parts_bear_out_stands(tmp_path, small_parts):
    path = written(tmp_path, a=with_run(DOUBTFUL, "2.5", first=False))
    assert_frame_equal(in_parts(path)[0], read_table(path).frame)


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(("proof", "meant"), [("25/03/2024", date(2024, 4, 3)), ("03/25/2024", date(2024, 3, 4))])
def test_any_part_settles_the_order_of_day_and_month(tmp_path, small_parts, first, proof, meant):
    path = written(tmp_path, day=with_run(["03/04/2024"] * ROWS, proof, first))
    frame, ambiguous = in_parts(path)
    assert_frame_equal(frame, read_table(path).frame)
    assert (set(frame["day"]), ambiguous) == ({meant, date(2024, 3, 25)}, ())


def test_files_with_opposite_orders_leave_the_dates_as_text(tmp_path):
    for name, proof in (("a.csv", "25/03/2024"), ("b.csv", "03/25/2024")):
        (tmp_path / name).write_text(f"day,y\n{proof},no\n03/04/2024,yes\n")
    with closing(store(sorted(tmp_path.glob("*.csv")), Reading(), "y", (), ())) as stored:
        assert [part.read(["day"])["day"][1] for part in stored.parts] == ["03/04/2024"] * 2
        assert stored.ambiguous_dates == ("day",)


def test_evaluate_refuses_subgroups_of_dates_that_parts_read_differently(tmp_path, shrink):
    path = written(tmp_path, a=np.arange(ROWS) % 7, day=with_run(["03/04/2024"] * ROWS, "25/03/2024", first=True))
    model = sx.fit(path, "y", model="lda", ignore=["day"], validate=False, report=False)
    model.save(tmp_path / "model")
    kept = run("predict", tmp_path / "model", path, "--keep", "day")
    shrink()
    with pytest.raises(sx.DataError, match="year first"):
        sx.evaluate(model, path, by="day")
    parts = run("predict", tmp_path / "model", path, "--keep", "day")
    assert_frame_equal(*(pl.read_csv(done.stdout_bytes) for done in (parts, kept)))


@pytest.mark.parametrize(
    ("cells", "numeric"),
    [(np.arange(ROWS).clip(ROWS // 2), True), (np.arange(ROWS) // 60, True), (np.arange(ROWS) // 200, False)],
)
def test_parquet_text_is_judged_by_the_cells_of_all_parts(tmp_path, small_parts, cells, numeric):
    pl.DataFrame({"a": cells.astype(str), "y": np.arange(ROWS) % 2}).write_parquet(path := tmp_path / "t.parquet")
    frame, _ = in_parts(path)
    assert_frame_equal(frame, read_table(path).frame)
    assert frame["a"].dtype.is_numeric() == numeric
