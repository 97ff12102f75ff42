"""The example scripts run, and the public interface gives every figure that the two notebooks print."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import separatrix as sx
from tests.support.checks import kinds
from tests.support.tables import breast_cancer, reference, shared_file, table

ROOT = Path(__file__).resolve().parents[2]
WDBC, CARS = reference("tutorial_wdbc"), reference("tutorial_cars")


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Run a script. It must write just the figures that its page shows. Gives its variables and its output."""

    def script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments), "--out", str(tmp_path)])
        variables = runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        stem = name.replace("_", "-")
        written, page = {path.name for path in tmp_path.iterdir()}, (ROOT / "docs" / f"{stem}.md").read_text("utf-8")
        assert written == {path.name for path in (ROOT / "docs" / "images").glob(f"{stem}-*")}
        assert all(f"(images/{figure})" in page for figure in written)
        return variables, capsys.readouterr().out

    return script


def test_breast_cancer(run):
    found, out = run("breast_cancer")
    printed, long = WDBC["printed"]["notebook"], WDBC["gradient_descent"]["steps_1000000"]
    assert_allclose(found["lda"].priors_[1], printed["prior_malignant"], rtol=1e-14)
    assert_allclose(found["lda"].means_, printed["means"], rtol=0, atol=5e-9)
    assert_allclose(found["lda"].covariance_, printed["lda_covariance"], rtol=0, atol=5e-9)
    assert_allclose(found["qda"].covariance_, printed["qda_covariance"], rtol=0, atol=5e-9)
    assert [line for line in out.splitlines() if "errors" in line] == [
        "LDA, validation: 10 errors of 113 (0.09)",
        "QDA, validation: 9 errors of 113 (0.08)",
        "QDA on 30 features, validation: 2 errors of 113 (0.02)",
        "Descent, validation: 2 errors of 113 (0.02)",
        "Descent, test: 6 errors of 115 (0.05)",
        "Descent, test scaled by its own deviations: 5 errors of 115 (0.04)",
    ]
    descent, valid = found["descent"], found["Z_valid"]
    assert (descent.predict(valid / valid.std(axis=0)) != found["y_valid"].to_numpy()).sum() == 2
    assert_allclose(np.append(descent.coef_, descent.intercept_), long["theta"], rtol=1e-8)
    for step, losses in long["objective"].items():
        assert_allclose(descent.history_.train[int(step)], losses["train"], rtol=1e-8)
        assert_allclose(descent.history_.validation[int(step)], losses["validation_train_scale"], rtol=1e-8)
    assert kinds(descent.findings_) == {"separation"}


@pytest.mark.parametrize("size", ["1", "0.1", "0.01", "0.001"])
def test_the_four_step_sizes_with_the_tutorials_scaling(size):
    expected = WDBC["gradient_descent"]["steps_1000"][size]
    parts = [(part.drop("diagnosis").to_numpy(), part["diagnosis"]) for part in sx.split(breast_cancer(), seed=1)]
    train, validation, test = parts = [(X / X.std(axis=0), y.to_numpy()) for X, y in parts]
    fitted = sx.LogisticGD(float(size), standardize=False).fit(*train, validation=validation)
    for step, losses in expected["objective"].items():
        assert_allclose(fitted.history_.train[int(step)], losses["stable"]["train"], rtol=1e-8)
        assert_allclose(fitted.history_.validation[int(step)], losses["stable"]["validation_as_written"], rtol=1e-8)
    assert_allclose(np.append(fitted.coef_, fitted.intercept_), expected["theta"], rtol=1e-8)
    assert [(fitted.predict(X) != y).sum() for X, y in (train, validation, test)] == [
        errors["errors"] for errors in expected["error_as_written"].values()
    ]
    assert_allclose(fitted.safe_step_size_, 2 / WDBC["gradient_descent"]["lipschitz_bound"], rtol=1e-10)
    rose = [f.message.split()[4] for f in fitted.findings_ if f.kind == "diverged"]
    assert rose == [str(count) for count in [expected["steps_where_objective_rose"]] if count]


def test_cars(run):
    found, out = run("cars", shared_file("cars_small"))
    assert "As given: least squares -0.85225329 + 0.00257551 price" in out
    assert "With outliers: least squares cuts at 628.2" in out
    assert "simulated" not in out
    for name, key in (("descent", "true_gradient"), ("doubled", "as_written")):
        history, expected = found[name].history_, CARS["gradient_descent"][key]
        assert_allclose(history.train[list(map(int, expected["cost"]))], list(expected["cost"].values()), rtol=1e-8)
        assert_allclose(history.coef[-1, 0] * history.scale, expected["coef"][1:], rtol=1e-8)


def test_the_cars_figure_marks_the_reference_cuts():
    from separatrix.plot.cuts import one_feature_data

    X, y = table("cars_small")[["price"]], table("cars_small")["type"]
    data = one_feature_data([sx.LeastSquares().fit(X, y), sx.LogisticRegression().fit(X, y)], X, y)
    assert_allclose(
        [fit.cuts for fit in data.fits], [[CARS[key]["cutoff_price"]] for key in ("ols_price", "mle_price")]
    )


def test_simulated_cars_say_so_and_teach_the_same_lesson(run):
    _, out = run("cars")
    line, curve, dragged_line, dragged_curve = (float(text.split()[-1]) for text in out.splitlines() if "cuts" in text)
    assert "simulated" in out.splitlines()[0]
    assert dragged_line - line > 50
    assert abs(dragged_curve - curve) < 10
