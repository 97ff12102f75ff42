"""Models of every form, on a table with awkward names, levels and cells."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import separatrix as sx

DOSE, CITY, COUNT = 'dose "mg" \\ `x`', "город's name", "c0"
CITIES = ["york", "York", "york ", "O'Hare", "back\\slash\\", "東京", "é", "e", "$5 & up$", "two\nlines", "😀", "😁"]
LABELS = ["it's", 'a "b" \\', "да нет"]


def table(rows, seed, classes=2):
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.normal(50, 10, rows),
        DOSE: rng.lognormal(size=rows) * 1e-6,
        COUNT: rng.poisson(3, rows),
        CITY: rng.choice(CITIES, rows),
        "grade": rng.choice([1, 2, 10, -3], rows),
        "label": rng.random(rows) < 0.4,
    }
    drift = (columns["age"] - 50) / 10 + (columns["grade"] == 2) - columns["label"] + rng.logistic(size=rows)
    frame = pl.DataFrame(columns).with_columns(
        pl.when(pl.Series(rng.random(rows) > 0.1)).then(pl.nth(place)) for place in (0, 3, 4)
    )
    return frame, np.array(LABELS)[np.digitize(drift, [-0.5, 1][: classes - 1])]


@cache
def new_rows():
    """Ordinary rows, then rows with one odd cell each: missing, unseen, far out or nearly zero."""
    frame, _ = table(60, seed=1)
    odd = [
        *((name, None) for name in frame.columns),
        *((CITY, city) for city in [*CITIES, "YORK", " york", "york  ", "è", "e\u0301", "🙂", "NA"]),
        *(("age", age) for age in (-1e4, 1e4, 1e30, -1e30, 5e-324, 0.0)),
        *((DOSE, dose) for dose in (1.0, -1e12, 1e-200, 1e-320)),
        (COUNT, 2**62),
        ("grade", 7),
    ]
    rows = [frame.row(place, named=True) | {name: cell} for place, (name, cell) in enumerate(odd)]
    rows.append(dict.fromkeys(frame.columns))
    rows.append(frame.row(0, named=True) | {CITY: "new", "grade": 7})
    return pl.concat([frame, pl.DataFrame(rows, schema=frame.schema)]).with_row_index("id").cast({"id": pl.Int64})


PAIRS = [("age", COUNT), (DOSE, "grade"), ("label", "age"), ("grade", "label")]
SIMPLE = sx.Terms(categorical=["grade"])
RICH = sx.Terms(categorical=["grade"], splines=["age", DOSE], interactions=PAIRS, reference={CITY: "e"}, min_count=42)
FORMS = {
    "logistic": (lambda: sx.LogisticRegression(terms=SIMPLE), 2),
    "rich-logistic": (lambda: sx.LogisticRegression(penalty=0.01, terms=RICH), 2),
    "multinomial": (lambda: sx.LogisticRegression(penalty=0.01, terms=RICH), 3),
    "lda": (lambda: sx.LDA(terms=SIMPLE), 3),
    "least-squares": (lambda: sx.LeastSquares(terms=SIMPLE), 3),
    "qda": (lambda: sx.QDA(shrinkage=0.2, terms=RICH), 2),
    "naive-bayes": (lambda: sx.NaiveBayes(terms=RICH), 3),
}
NAMES = [*FORMS, "threshold"]


@cache
def model(name):
    if name == "threshold":
        return replace(model("logistic"), positive=0, threshold=0.2)
    make, classes = FORMS[name]
    return make().fit(*table(600, seed=0, classes=classes)).model_


@cache
def wide():
    """A model of 1,000 numeric columns, and rows for it."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(40, 1000)))
    return sx.LogisticRegression(penalty=1.0).fit(frame, np.arange(40) % 2).model_, frame[:3]


def assert_agrees(model, frame, labels, values):
    """Labels are those of `predict`, and probabilities or scores are within 1e-9."""
    assert list(labels) == model.predict(frame).tolist()
    if model.probabilistic:
        np.testing.assert_allclose(values, model.predict_proba(frame), rtol=0, atol=1e-9)
    else:
        np.testing.assert_allclose(values, model.scores(frame), rtol=1e-9, atol=1e-9)
