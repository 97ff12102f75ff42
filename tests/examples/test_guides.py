"""Each guide runs as its page stands, prints what the page shows, and reaches the right answer."""

import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from separatrix.cli.app import app

DOCS = Path(__file__).resolve().parents[2] / "docs"


def command(line):
    program, *words = shlex.split(line)
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert (program, result.exit_code) == ("separatrix", 0), result.output
    return result.stdout


@pytest.fixture
def follow(monkeypatch, tmp_path, capsys):
    """Run a page's blocks in order, and give its variables. A `text` block is part of what the one before printed."""
    monkeypatch.chdir(tmp_path)

    def page(name):
        variables, printed = {}, ""
        for kind, block in re.findall(r"^```(\w*)\n(.*?)^```", (DOCS / name).read_text("utf-8"), re.M | re.S):
            if kind == "python":
                exec(compile(block, name, "exec"), variables)
                printed = capsys.readouterr().out
            elif kind == "sh":
                printed = "".join(map(command, block.replace("\\\n", "").splitlines()))
            else:
                assert " ".join(block.split()) in " ".join(printed.split())
        return variables

    return page


def test_clinical(follow):
    found = follow("guide-clinical.md")
    rows = pd.read_csv("rotterdam.csv")
    for name in ("nodes", "pgr"):
        a, b, c = knots = np.quantile(rows[name], [0.1, 0.5, 0.9])
        rows[f"{name}_bend"] = np.maximum(rows[[name]].to_numpy() - knots, 0) ** 3 @ [c - b, a - c, b - a] / c**3
    rows = rows.assign(event=(rows.relapse == "yes") * 1, large=(rows["size"] == ">50") * 1)
    rows["middle"] = (rows["size"] == "20-50") * 1
    formula = "event ~ age + middle + large + grade + nodes + nodes_bend + pgr + pgr_bend + hormon"
    expected = np.exp(smf.logit(formula, rows).fit(disp=False).params[["middle", "large", "grade", "hormon"]])
    odds = pd.read_csv("odds-ratios.csv", index_col="term").odds_ratio
    assert_allclose(odds[["size=20-50", "size=>50", "grade", "hormon"]], expected, rtol=1e-7)
    risks = pl.read_excel("risks.xlsx")
    assert risks.columns == ["pid", "predicted", "p_no", "p_yes", "reason_1", "reason_2"]
    assert 1 - len(rows) / len(found["home"]) < 0.01
    assert round(1 - len(risks) / len(found["away"]), 2) == 0.09


def test_credit(follow):
    follow("guide-credit.md")
    with closing(sqlite3.connect("bank.db")) as database:
        scored = pl.read_database("SELECT * FROM scores ORDER BY loan_id", database, infer_schema_length=None)
    assert_frame_equal(scored, pl.read_csv("scores.csv"), rel_tol=0, abs_tol=1e-9)


def test_lab(follow):
    found = follow("guide-lab.md")
    planted = {f"peak_{j}" for j in np.flatnonzero(found["means"].any(axis=0))}
    assert set(found["strongest"]["term"].head(5)) <= planted
    assert pl.read_csv("origins.csv")["specimen"].equals(found["oils"]["specimen"])
