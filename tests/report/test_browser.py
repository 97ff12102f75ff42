import numpy as np
import polars as pl
import pytest

import separatrix as sx
from separatrix.study.evaluate import evaluate
from tests.report.tables import ward

CASES = pl.DataFrame(
    {
        "dose": [0.3, -2.5, None, 40.0],
        "age": [61.5, None, 19.0, 250.0],
        "site": ["west", "east", "south", "north"],
        "smoker": [True, False, True, False],
    }
)


def value(page, selector):
    return [float(node.get_attribute("data-value")) for node in page.locator(selector).all()]


def enter(page, case):
    for (name, cell), field in zip(case.items(), page.locator("#fields input, #fields select").all(), strict=True):
        if name in ("dose", "age"):
            field.fill("" if cell is None else repr(cell))
        else:
            field.select_option(label="(new level, or missing)" if cell == "south" else str(cell).lower())


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {"model": "logistic", "spline": "age", "interaction": ["age:site", "dose:smoker"], "threshold": 0.1}),
        (2, {"model": "naive-bayes", "prevalence": 0.02}),
        (3, {"model": "qda"}),
        (3, {"model": "least-squares"}),
    ],
)
def test_the_calculator_agrees_with_predict(visit, classes, options):
    study = sx.fit(ward(classes=classes), "outcome", folds=2, repeats=1, **options)
    page, model = visit(study.report), study.model
    expected = model.predict_proba(CASES) if model.probabilistic else model.scores(CASES)
    for case, numbers, label in zip(CASES.iter_rows(named=True), expected, model.predict(CASES), strict=True):
        enter(page, case)
        np.testing.assert_allclose(value(page, "#answer span"), numbers, rtol=1e-9, atol=1e-12)
        assert page.inner_text("#answer b") == f"Predicted: {label}"
    page.locator("#fields input").first.fill("1,5")
    assert page.inner_text("#answer") == "“dose” needs a number, such as 1234.5."


@pytest.mark.parametrize("prevalence", [None, 0.03])
def test_the_slider_agrees_with_the_metrics(visit, prevalence):
    test = ward(200, seed=1).with_columns(n=pl.int_range(200) % 3 + 1)
    options = {"model": "lda", "folds": 2, "repeats": 1, "weights": "n", "prevalence": prevalence, "threshold": 0.237}
    study = sx.fit(ward().with_columns(n=1), "outcome", test=test, **options)
    page, y, p = visit(study.report), test["outcome"], study.model.predict_proba(test)
    assert value(page, "#threshold") == [0.237]
    seen = set()
    for place in (None, "0", "9", "30", "55"):
        if place is not None:
            page.fill("#slider", place)
        (threshold,) = value(page, "#threshold")
        rule = {"threshold": threshold, "positive": "ill", "sample_weight": test["n"]}
        counts = sx.metrics.confusion(y, p, **rule).counts
        assert [value(page, "#hits, #misses"), value(page, "#alarms, #cleared")] == counts
        for name in ("sensitivity", "specificity", "positive_predictive_value", "error"):
            assert value(page, f"#{name}") == pytest.approx([float(getattr(sx.metrics, name)(y, p, **rule))])
        seen.add(counts[1][0])
    assert len(seen) >= 4


def test_users_text_shows_as_text_in_the_page_and_the_figures(visit):
    column, closing, label = "<script>", '</script><img src=x onerror="alert(1)">', "$5 & up$"
    frame = ward().rename({"dose": column, "site": closing, "age": "年齢 {{ 7 * 7 }}"})
    frame = frame.with_columns(pl.col("outcome").replace("ill", label), pl.col(closing).replace("west", "<!--<b>_w"))
    study = sx.fit(frame, "outcome", model=["lda", "logistic"], folds=2, repeats=1, by=closing)
    page = visit(study.report)
    drawn = page.locator("svg text").all_text_contents()
    assert {column, label, "<!--<b>_w", "年齢 {{ 7 * 7 }}"} <= set(drawn)
    assert [text for text in (column, closing, label) if text not in page.inner_text("#data")] == []
    assert column in page.inner_text("#fields")
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.locator("#answer span").count() == 2


def test_the_page_fits_a_phone_and_opens_its_tables_for_paper(visit):
    frame = ward(classes=3).rename({"dose": "a_very_long_name_" * 6})
    study = sx.fit(frame, "outcome", model=["lda", "qda"], folds=2, repeats=1, by="site")
    for html in (study.report, evaluate(study, frame, by="site").report):
        page = visit(html, width=360)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("details:not([open])").count() > 0
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("details:not([open])").count() == 0


def test_a_notebook_shows_the_report_in_a_frame(visit):
    study = sx.fit(ward(), "outcome", model="lda", folds=2, repeats=1)
    frame = visit(f"<meta charset=utf-8>{study._repr_html_()}").frame_locator("iframe")
    assert frame.locator("#answer b").inner_text().startswith("Predicted: ")
