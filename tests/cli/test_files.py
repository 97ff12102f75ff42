import gc
import io
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import fastexcel
import polars as pl
import pytest
from click.testing import CliRunner

import separatrix as sx
from separatrix.cli.app import app

NOTES = ["=1+1", "@x", "-2+3", "{=A1}", "-1.5", "+", "007", "NA"]


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pl.DataFrame({"x": [0.1, 0.5, 0.2, 0.9, 0.7, 0.3, 0.8, 0.4], "=note": NOTES})
    sx.LDA().fit(frame["x",], ["a", "=b"] * 4).model_.save("model.json")
    words = ["predict", "model.json", "-", "--keep", "=note"]
    return lambda *more: CliRunner().invoke(app, [*words, *more], input=frame.write_csv(), catch_exceptions=False)


def test_csv_defuses_formulas_alone(predict):
    written = pl.read_csv(io.StringIO(predict().stdout))
    assert written["'=note"].to_list() == ["'=1+1", "'@x", "'-2+3", "{=A1}", "-1.5", "+", "007", "NA"]
    assert set(written["predicted"]) == {"a", "'=b"}


def test_xlsx_holds_text_as_strings(predict):
    assert predict("--out", "p.xlsx").exit_code == 0
    assert fastexcel.read_excel("p.xlsx").load_sheet(0, dtypes="string").to_polars()["=note"].to_list() == NOTES


@pytest.mark.parametrize("step", ["xlsxwriter.worksheet.Worksheet.write", "zipfile.ZipFile.write"])
def test_interrupted_xlsx_ends_quietly_and_leaves_no_rows_behind(predict, monkeypatch, tmp_path, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    (scratch := tmp_path / "scratch").mkdir()
    Path("p.xlsx").write_text("earlier")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(sys, "unraisablehook", (unraisable := []).append)
    monkeypatch.setattr(step, interrupt)
    assert predict("--out", "p.xlsx").exit_code == 130
    gc.collect()
    assert [each.exc_value for each in unraisable if each.exc_type is not ResourceWarning] == []
    assert list(scratch.iterdir()) == []
    assert Path("p.xlsx").read_text() == "earlier"


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("words", ["fit - --target y", "predict model.json -", "evaluate model.json -"])
def test_ctrl_c_ends_a_wait_for_standard_input(predict, words):
    code = "import signal, separatrix.cli as c; signal.signal(signal.SIGINT, signal.default_int_handler); c.main()"
    with subprocess.Popen([sys.executable, "-c", code, *words.split()], stdin=subprocess.PIPE, bufsize=0) as command:
        command.stdin.write(b"x,y\n" * 500_000)  # more than a pipe holds, so the command is reading by now
        for _ in range(10):  # Python misses a signal that falls between two reads
            command.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                command.wait(3)
        assert command.poll() == 130


def test_markup_and_control_codes_are_shown_literally(predict):
    failed = predict("--keep", "[red]\x1b[2J")
    assert failed.exit_code == 2
    assert "standard input: There is no column '[red]\\x1b[2J'" in failed.stderr
