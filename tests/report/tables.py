"""A small made table with every kind of column."""

import numpy as np
import polars as pl


def ward(rows=300, seed=0, classes=2):
    rng = np.random.default_rng(seed)
    dose, age = rng.normal(size=rows), rng.uniform(20, 90, rows)
    site = rng.choice(["east", "north", "west"], rows)
    risk = 1.5 * dose + (age - 55) ** 2 / 500 + (site == "west") + rng.logistic(size=rows)
    labels = np.array(["well", "ill", "gone"])[np.digitize(risk, [2.0, 3.5][: classes - 1])]
    columns = {
        "patient_id": [f"P{seed}x{n:05}" for n in range(rows)],
        "dose": dose,
        "age": np.where(rng.random(rows) < 0.1, np.nan, age),
        "site": site,
        "smoker": rng.random(rows) < 0.3,
        "outcome": labels,
    }
    return pl.DataFrame(columns).fill_nan(None)
