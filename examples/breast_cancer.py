"""Tell malignant tumours from benign ones with LDA, QDA and gradient descent. See docs/breast-cancer.md."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer

import separatrix as sx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("figures"), help="the folder for the figures")
parser.add_argument("--steps", type=int, default=1_000_000, help="the length of the long descent")
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)


def save(name, plot):
    plot.figure.savefig(options.out / f"breast-cancer-{name}.png", dpi=90)


def report(name, model, X, y):
    errors = (model.predict(X) != y.to_numpy()).sum()
    print(f"{name}: {errors} errors of {len(y)} ({errors / len(y):.2f})")


cancer = load_breast_cancer()
table = pl.DataFrame(cancer.data, schema=list(cancer.feature_names), orient="row")
table = table.with_columns(diagnosis=cancer.target_names[cancer.target])
parts = sx.split(table, (0.6, 0.2, 0.2), seed=1)
X, X_valid, X_test = (part.drop("diagnosis") for part in parts)
y, y_valid, y_test = (part["diagnosis"] for part in parts)

# Two features, so that everything can be seen.
two = ["mean radius", "mean texture"]
save("classes", sx.plot.scatter(X[two], y))

lda = sx.LDA().fit(X[two], y)
print("Classes:", lda.classes_, "Priors:", lda.priors_, "Means:", lda.means_, sep="\n")
print("LDA's covariance:", lda.covariance_, sep="\n")
report("LDA, validation", lda, X_valid, y_valid)
save("lda", sx.plot.regions(lda, X, y, ellipses=(0.5, 0.95)))

qda = sx.QDA(divisor="unbiased").fit(X[two], y)
print("QDA's covariances:", qda.covariance_, sep="\n")
report("QDA, validation", qda, X_valid, y_valid)
save("qda", sx.plot.regions(qda, X, y, ellipses=(0.5, 0.95)))
save("qda-wide", sx.plot.regions(qda, X, y, limits=((-30, 50), (-60, 100))))

# All 30 features.
report("QDA on 30 features, validation", sx.QDA(divisor="unbiased").fit(X, y), X_valid, y_valid)

# Like the tutorial, divide by the deviations and do not centre. Unlike it, use the training rows' for every part.
Z, Z_valid, Z_test = (part.to_numpy() / X.to_numpy().std(axis=0) for part in (X, X_valid, X_test))
sweep = sx.LogisticGD(n_steps=1000, standardize=False)
save("step-sizes", sx.plot.step_sizes(sweep, Z, y, (1, 0.1, 0.01, 0.001), validation=(Z_valid, y_valid)))

descent = sx.LogisticGD(0.01, options.steps, standardize=False).fit(Z, y, validation=(Z_valid, y_valid))
save("descent", sx.plot.descent(descent))
report("Descent, validation", descent, Z_valid, y_valid)
report("Descent, test", descent, Z_test, y_test)
report("Descent, test scaled by its own deviations", descent, Z_test / np.std(Z_test, axis=0), y_test)
