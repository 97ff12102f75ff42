"""The script that a user of pandas and scikit-learn would write to go from a CSV file to a model file.

Usage: python pandas_script.py DATA MODEL ENGINE SOLVER TOLERANCE
"""

import json
import math
import sys
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression


def main(data: str, model: str, engine: str, solver: str, tolerance: str) -> None:
    frame = pd.read_csv(data, engine=engine)
    y, weights = frame.pop("y"), frame.pop("w") if "w" in frame else None
    fitted = LogisticRegression(C=math.inf, solver=solver, tol=float(tolerance), max_iter=10_000)
    fitted.fit(frame, y, sample_weight=weights)
    Path(model).write_text(json.dumps({"intercept": fitted.intercept_.tolist(), "coef": fitted.coef_.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
