import io

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import separatrix as sx
from separatrix.cli.app import app
from separatrix.tables.read import read_table
from separatrix.tables.schema import Category, Number, Schema
from separatrix.tables.units import unit_findings, with_units

FIT = "fit train.csv --target y --model lda --out m --no-report"


def run(words):
    return CliRunner().invoke(app, words.split(), catch_exceptions=False)


def write(name, *forms, rows=60):
    rng = np.random.default_rng(0)
    mass = rng.normal(70, 10, rows).round(1)
    cells = [forms[row * len(forms) // rows].format(value) for row, value in enumerate(mass)]
    pl.DataFrame({"mass": cells, "y": mass + 9 * rng.logistic(size=rows) > 70}).write_csv(name)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "words", ["predict m new.csv", "evaluate m new.csv", f"{FIT} --folds 2 --repeats 1 --test new.csv"]
)
@pytest.mark.parametrize(
    ("trained", "new", "units"), [("{} kg", "{}lb", "lb kg"), ("${}", "{} €", "€ $"), ("{} mU", "{} MU", "MU mU")]
)
def test_another_unit_is_refused(words, trained, new, units):
    write("train.csv", trained)
    write("new.csv", new)
    run(f"{FIT} --no-validate")
    assert sx.load("m").schema["mass"].unit == units.split()[1]
    done = run(words)
    assert done.exit_code == 2
    assert "'mass' is in {!r}, but was in {!r} in training".format(*units.split()) in done.stderr


@pytest.mark.parametrize(
    ("trained", "new", "words"),
    [
        ("{} kg", "{}kg", ""),
        ("{} lbs", "{} lb", ""),
        ("{} years", "{} year", ""),
        ("{}%", "{}", "was in '%' in training, and has no unit here"),
        ("{}", "{}%", "Training had none"),
        ("{} kg", "{}", "was in 'kg' in training, and has no unit here"),
        ("{}", "{} kg", "Training had none"),
    ],
)
def test_the_same_unit_or_none_is_scored(trained, new, words):
    write("train.csv", trained)
    write("new.csv", new)
    run(f"{FIT} --no-validate")
    done = run("predict m new.csv")
    assert words in done.stderr if words else not done.stderr
    assert done.stdout == run("predict m train.csv").stdout
    assert pl.read_csv(io.StringIO(done.stdout)).height == 60


@pytest.mark.parametrize("unit", ["kg", "%"])
def test_a_long_file_has_its_unit_recorded_and_checked(monkeypatch, unit):
    monkeypatch.setattr("separatrix.sources.chunks.CHUNK_BYTES", 1000)
    monkeypatch.setattr("separatrix.sources.chunks._HEAD_BYTES", 1000)
    monkeypatch.setattr("separatrix.sources.chunks.PARTITION_CELLS", 10)
    monkeypatch.setattr("separatrix.sources.streaming.MOST_HELD_CELLS", 10)
    write("train.csv", "{} " + unit, rows=600)
    write("new.csv", "{} g", rows=600)
    assert "sampled_study" in run(f"{FIT} --no-validate").stderr
    assert f"is in 'g', but was in {unit!r}" in run("predict m new.csv").stderr


def test_parts_in_different_units_are_refused():
    findings = [*unit_findings("mass", "kg", None), *unit_findings("mass", "lb", None)]
    with pytest.raises(sx.DataError, match=r"mixes units.*'kg'.*'lb'"):
        with_units(Schema((Number("mass", 0.0),), "fill", True), findings)


def test_a_number_with_a_unit_is_not_taken_for_a_code(tmp_path):
    (tmp_path / "t.csv").write_text("grade,x\n1 kg,1\n2 kg,2\n")
    schema = Schema((Category("grade", "number", ("1", "2"), (0.5, 0.5)),), "fill", True)
    assert read_table("t.csv", schema=schema).frame["grade"].to_list() == ["1 kg", "2 kg"]


@pytest.mark.parametrize(("trained", "new"), [("{}%", "{}e-2"), ("{}e-2", "{}%")])
def test_percentages_and_shares_are_not_taken_for_each_other(trained, new):
    write("train.csv", trained)
    write("new.csv", new)
    run(f"{FIT} --no-validate")
    done = run("predict m new.csv")
    assert done.exit_code == 2
    assert "shares of 1" in done.stderr


def test_a_workbook_that_shows_percentages_holds_shares():
    write("train.csv", "{}%")
    pl.DataFrame({"mass": [0.65, None, 0.8]}).write_excel("new.xlsx", column_formats={"mass": "0%"})
    run(f"{FIT} --no-validate")
    assert "shares of 1" in run("predict m new.xlsx").stderr


@pytest.mark.parametrize(("one", "more"), [("year", "years"), ("lb", "lbs"), ("kg/m2", "kg/m2")])
def test_a_plural_or_a_power_is_one_unit(tmp_path, one, more):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n} {more if n > 1 else one},{n % 2}\n" for n in range(1, 41)))
    assert read_table("t.csv").frame["x"].to_list() == list(range(1, 41))
