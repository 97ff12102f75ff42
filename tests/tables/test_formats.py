"""Formats that no dependency can write. LibreOffice Calc saved the workbooks in saved/, and ReadStat the SAS files."""

import datetime
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from separatrix.findings import DataError
from separatrix.tables.read import Reading, read_table

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_a_workbook_with_notes_a_title_formulas_and_a_late_code(suffix):
    loaded = read_table(SAVED / f"ward.{suffix}", target="y")
    expected = {
        "y": ["b", "é"] * 60,
        "dose": [1 / 3, None, None, 1e-20, *(i / 3 for i in range(5, 121))],
        "n": [i % 7 for i in range(120)],
        "zip": [*map(str, range(10_000, 10_119)), "02134"],
        "seen": [datetime.date(2024, 1, 1) + datetime.timedelta(i) for i in range(120)],
    }
    assert_frame_equal(loaded.frame.drop("ok"), pl.DataFrame(expected), rel_tol=1e-14, abs_tol=0)  # Calc's 15 digits
    assert [finding.kind for finding in loaded.findings] == ["sheet", "skipped_rows", "text_column", "missing_marker"]
    assert read_table(SAVED / f"ward.{suffix}", Reading(sheet="Old")).frame.columns == ["y", "dose"]


@pytest.mark.parametrize("suffix", ["xls", "ods", "sas7bdat"])
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    pytest.importorskip("pyreadstat" if suffix == "sas7bdat" else "fastexcel")
    content = (SAVED / f"ward.{suffix}").read_bytes()
    (path := tmp_path / f"t.{suffix}").write_bytes(content[: len(content) // 2])
    with pytest.raises(DataError, match="Cannot read"):
        read_table(path)


@pytest.mark.parametrize(
    ("catalogue", "cells"),
    [("ward", ["high", "low", "high"]), ("formats", ["high", "low", "high"]), ("other", [2, 1, 2])],
)
def test_sas_takes_value_labels_from_the_catalogue_beside_it(tmp_path, catalogue, cells):
    pytest.importorskip("pyreadstat")
    shutil.copy(SAVED / "ward.sas7bcat", tmp_path / f"{catalogue}.sas7bcat")
    frame = read_table(shutil.copy(SAVED / "ward.sas7bdat", tmp_path)).frame
    assert frame.to_dict(as_series=False) == {"g": cells, "x": [1 / 3, None, 2.5], "y": ["é", "007", "b"]}


@pytest.mark.parametrize(
    ("suffix", "writer", "options"),
    [
        ("xpt", "write_xport", {"file_format_version": 5}),
        ("xpt", "write_xport", {"file_format_version": 8}),
        ("zsav", "write_sav", {"compress": True}),
        ("por", "write_por", {}),
    ],
)
def test_transport_and_compressed_files(tmp_path, suffix, writer, options):
    day = datetime.date(2024, 1, 2)
    frame = pl.DataFrame({"X": [1 / 3, None, 1e-20], "N": [1, 0, -3], "ZIP": ["02134", "1", None], "SEEN": [day] * 3})
    getattr(pytest.importorskip("pyreadstat"), writer)(frame, str(path := tmp_path / f"t.{suffix}"), **options)
    assert_frame_equal(read_table(path).frame, frame, check_exact=True)
