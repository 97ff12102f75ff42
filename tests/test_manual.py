"""The manual lists what the code has, its links lead somewhere, and its recipes for extending the code work."""

import ast
import inspect
import re
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import NearestCentroid

import separatrix as sx
from separatrix.cli.app import app
from separatrix.study.columns import _REASONS

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path.stem: path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md")}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def first_cells(text):
    """The names in the first cell of each row of a table."""
    return [re.findall(r"`(.+?)`", cell) for cell in re.findall(r"^\| (`.+?) \|", text, re.MULTILINE)]


def words_in_code(text):
    pieces = [code for _, code in FENCED.findall(text)] + re.findall(r"`(.+?)`", FENCED.sub("", text))
    return set(re.findall(r"\w+", " ".join(pieces)))


def anchors(path):
    headings = re.findall(r"^#+ (.+)$", FENCED.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_and_anchor_leads_somewhere():
    broken = []
    for page in (*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")):
        for link in re.findall(r"\]\((?!https?:)(.+?)\)", FENCED.sub("", page.read_text("utf-8"))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_page_of_findings_has_just_the_kinds_in_the_source():
    kinds = {kind for kind, _ in _REASONS.values()}
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "Finding":
                if isinstance(kind := node.args[0], ast.Constant):
                    kinds.add(kind.value)
                else:
                    assert re.fullmatch(r"\w+\.kind|_REASONS\[.*", ast.unparse(kind)), f"{path} hides a kind"
    assert sorted(kind for (kind,) in first_cells(PAGES["findings"])) == sorted(kinds)


def test_the_page_of_the_command_has_just_its_options():
    flags = {flag for command in (app, *app.commands.values()) for each in command.params for flag in each.opts}
    assert set(re.findall(r"--[a-z][a-z-]*", PAGES["command"])) == {flag for flag in flags if flag.startswith("--")}
    assert set(re.findall(r"^## ([a-z]+)$", PAGES["command"], re.MULTILINE)) == set(app.commands)


@pytest.mark.parametrize(
    ("module", "pages"),
    [(sx, ["library", "validation"]), (sx.metrics, ["metrics"]), (sx.plot, ["figures", "metrics", "inference"])],
    ids=["top", "metrics", "plot"],
)
def test_each_public_name_is_on_a_page_with_its_parameters(module, pages):
    vocabularies, absent = [words_in_code(PAGES[page]) for page in pages], []
    for name in module.__all__:
        value, wanted = getattr(module, name), {name}
        if inspect.isfunction(value) or hasattr(value, "fit") or value is sx.Terms:
            wanted |= {
                key for key, each in inspect.signature(value).parameters.items() if each.kind != each.VAR_KEYWORD
            }
        if not any(wanted <= words for words in vocabularies):
            absent.append(name)
    assert absent == []


def test_the_layers_are_those_of_the_contract():
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"]
    assert first_cells(PAGES["architecture"]) == [layer.split(" | ") for layer in contract["layers"]]


@pytest.fixture(scope="module")
def recipes():
    names = {"__name__": __name__}
    for _, code in FENCED.findall(PAGES["architecture"]):
        exec(code, names)
    return names


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    return rng.normal(size=(300, 2)) + y[:, None], y


def test_the_recipe_for_a_method(recipes, rows, tmp_path):
    (X, y), estimator = rows, recipes["NearestMean"]
    peer = NearestCentroid().fit(X, y)
    estimator().fit(X, y).model_.save(tmp_path / "model.json")
    assert_array_equal(sx.load(tmp_path).predict(X), peer.predict(X))
    assert_allclose(estimator().fit(sparse.csr_array(X), y).coef_, peer.centroids_)
    copies = 1 + np.arange(len(y)) % 3
    repeated = NearestCentroid().fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_allclose(estimator().fit(X, y, copies).coef_, repeated.centroids_)
    assert sx.validate(estimator(), X, y).metrics["auc"].lower > 0.5
    X[0, 0] = np.nan
    assert estimator().fit(X, y).terms_ == ["x0", "x0=(missing)", "x1"]


def test_the_recipe_for_a_source(recipes, rows):
    X, y = rows
    frame = pl.DataFrame(X, schema=["a", "b"]).with_columns(y=y)
    parted = sx.LDA().fit(recipes["Frames"](list(frame.iter_slices(70)), "y"))
    assert_allclose(parted.predict_proba(frame), sx.LDA().fit(X, y).predict_proba(X), rtol=1e-10)


def test_the_recipe_for_an_export(recipes, rows):
    X, y = rows
    fitted = sx.LDA().fit(X, y)
    scores = [eval(formula, {"x0": X[:, 0], "x1": X[:, 1]}) for formula in recipes["to_formulas"](fitted)]
    assert_allclose(np.transpose(scores), fitted.model_.scores(X), rtol=1e-10)
    with pytest.raises(sx.DataError, match="linear model"):
        recipes["to_formulas"](sx.QDA().fit(X, y))
