"""The forest, effect and influence plots draw the summary's own numbers."""

import io

import numpy as np
import pytest
from scipy.special import expit

import separatrix as sx
from tests.support.checks import assert_close
from tests.support.tables import table

BIRTHS = table("birthwt").rename({"age": r"$\nope$"})
X, Y = BIRTHS.select(r"$\nope$", "lwt", "race", "smoke"), BIRTHS["low"]


@pytest.fixture(scope="module")
def summary():
    return sx.summarize(sx.LogisticRegression(terms=sx.Terms(splines=["lwt"])).fit(X, Y), X, Y)


def render(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)


def test_forest(summary):
    ax = sx.plot.forest(summary)
    render(ax.figure)
    drawn = [line.get_xdata() for line in ax.lines[1::2]]
    assert_close(drawn, summary.odds_ratios.select("lower", "upper").to_numpy())
    assert ax.get_yticklabels()[2].get_text() == "race: other vs black"


def test_a_penalised_forest_has_no_intervals():
    ax = sx.plot.forest(sx.LogisticRegression(penalty=0.1).fit(X, Y), X, Y)
    assert [len(line.get_xdata()) for line in ax.lines[1:]] == [1] * 5
    assert "no interval" in ax.get_xlabel()


def test_effects(summary):
    figure = sx.plot.effects(summary)
    render(figure)
    assert len(figure.axes) == 4
    assert_close(figure.axes[1].lines[0].get_xydata(), summary.effect("lwt").select("value", "probability").to_numpy())
    with pytest.raises(sx.DataError, match="Did you mean 'lwt'"):
        sx.plot.effects(summary, columns=["lwd"])


def test_influence_names_the_row_that_matters_most(summary):
    ax = sx.plot.influence(summary)
    render(ax.figure)
    assert len(ax.collections[0].get_offsets()) == 189
    assert ax.texts[0].get_text() == f"row {summary.influence['cooks_distance'].arg_max()}"


def test_large_models_keep_their_strongest_columns_and_say_so():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(6_000, 45))
    y = rng.random(6_000) < expit(cells[:, -1])
    summary = sx.summarize(sx.LogisticRegression().fit(cells, y), cells, y)
    ax = sx.plot.forest(summary)
    assert "5 weaker" in ax.get_xlabel()
    assert ax.get_yticklabels()[-1].get_text().startswith("x44")
    assert sx.plot.effects(summary).axes[-1].get_xlabel() == "x44"
    assert len(sx.plot.influence(summary).collections[0].get_offsets()) < 3_000


@pytest.mark.parametrize(
    ("figure", "estimator"), [("forest", "QDA"), ("effects", "LeastSquares"), ("influence", "LDA")]
)
def test_a_model_without_the_numbers_is_refused(figure, estimator):
    with pytest.raises(sx.DataError, match=r"Fit|Name"):
        getattr(sx.plot, figure)(getattr(sx, estimator)().fit(X, Y), X, Y)
