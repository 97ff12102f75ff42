"""Tell sedans from hatchbacks: why not least squares, and how descent fits the sigmoid. See docs/cars.md."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import separatrix as sx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv", nargs="?", type=Path, help="a table with the columns price, kmpl and type")
parser.add_argument("--out", type=Path, default=Path("figures"), help="the folder for the figures")
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)


def save(name, plot):
    plot.figure.savefig(options.out / f"cars-{name}.png", dpi=90)


def simulated():
    rng = np.random.default_rng(1)
    sedan = np.arange(42) >= 24
    price = rng.normal(np.where(sedan, 610, 410), 100).round()
    kmpl = (22.5 - price / 120 + rng.normal(0, 2, 42)).round(1)
    cars = pl.DataFrame({"price": price, "kmpl": kmpl, "type": np.where(sedan, "Sedan", "Hatchback")})
    return cars.sort("type", "price")


def compare(name, title, X, y):
    line, curve = sx.LeastSquares().fit(X, y), sx.LogisticRegression().fit(X, y)
    print(f"{title}: least squares {line.indicator_intercept_[1]:.8f} + {line.indicator_coef_[1, 0]:.8f} price")
    for method, fit in (("least squares", line), ("logistic", curve)):
        print(f"{title}: {method} cuts at {-fit.intercept_[0] / fit.coef_[0, 0]:.1f}")
    save(name, sx.plot.one_feature([line, curve], X, y))


if options.csv is None:
    print("No CSV was given, so these 42 cars are simulated. Their numbers are not the notebook's.")
cars = simulated() if options.csv is None else pl.read_csv(options.csv)
y = cars["type"]

compare("cut", "As given", cars[["price"]], y)

# The two sedans that the notebook picks become very dear. They were on the right side of the cut already.
price = cars["price"].to_numpy().copy()
price[[-5, -1]] = 1500, 2000
compare("outliers", "With outliers", pl.DataFrame({"price": price}), y)

save("sigmoid", sx.plot.sigmoid())
save("loss", sx.plot.loss(("Hatchback", "Sedan")))
save("path", sx.plot.descent_path(sx.LogisticGD(n_steps=200).fit(cars[["price"]], y), cars, y))

X = cars[["kmpl", "price"]]
descent = sx.LogisticGD(step_size=0.05, n_steps=1000).fit(X, y)
doubled = sx.LogisticGD(step_size=0.1, n_steps=1000).fit(X, y)  # what the notebook's doubled gradient amounts to
for fit in (descent, doubled):
    errors = (fit.predict(X) != y.to_numpy()).sum()
    print(f"Step size {fit.step_size_}: loss {fit.history_.train[-1]:.6f}, {errors} training errors of {len(y)}")
save("probabilities", sx.plot.probabilities(descent, X, y))
save("descent", sx.plot.descent(descent))
