"""Gradient descent: the compiled loop, the block code and the textbook's formula all take the same steps."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import separatrix as sx
from separatrix.logistic import descent, descent_design, descent_loop
from tests.support.checks import kinds
from tests.support.random_tables import random_table


@pytest.fixture(params=["compiled", "blocks"])
def loop(request, monkeypatch):
    if request.param == "blocks":
        monkeypatch.setattr(descent_design, "MOST_COMPILED", 0)


def textbook(X, y, weights, size, steps):
    """The losses and last coefficients, with one row for each of more than two classes."""
    Z, Y, shares = np.column_stack([np.ones(len(X)), X]), np.eye(y.max() + 1)[y], weights / weights.sum()
    theta, losses = np.zeros((Y.shape[1], Z.shape[1])), []
    free = slice(1, None) if len(theta) == 2 else slice(None)
    for step in range(steps + 1):
        log_p = log_softmax(Z @ theta.T, axis=1)
        losses.append(-shares @ (Y * log_p).sum(axis=1))
        if step < steps:
            theta[free] -= size * (((np.exp(log_p) - Y).T * shares) @ Z)[free]
    return losses, theta[free]


@parametrize_with_checks([sx.LogisticGD()])
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("rows", "numbers", "classes"), [(33, 1, 2), (600, 3, 2), (1100, 6, 3), (200, 4, 11)])
def test_steps_are_the_textbooks(loop, rows, numbers, classes):
    X, y = random_table(1, rows, classes, numbers)
    X, weights = X.to_numpy(), np.random.default_rng(0).uniform(0.2, 3, rows)
    fitted = sx.LogisticGD(0.3, 25, standardize=False).fit(X, y, weights, validation=(X, y, weights))
    losses, theta = textbook(X, y, weights, 0.3, 25)
    assert_allclose(fitted.history_.train, losses, rtol=1e-13)
    assert_allclose(fitted.history_.validation, losses, rtol=1e-13)
    assert_allclose(np.column_stack([fitted.intercept_, fitted.coef_]), theta, atol=1e-13)


@pytest.mark.parametrize("classes", [2, 4])
def test_gradient_is_the_block_codes_with_sparse_levels_and_far_columns(classes, monkeypatch):
    X, y = random_table(2, 3000, classes, mixed=True, missing=0.1)
    X = X.with_columns(x0=pl.col("x0") + 1e9, town=np.char.add("t", (np.arange(3000) % 40).astype(str)))
    fits = []
    for most in (10**9, 0):
        monkeypatch.setattr(descent_design, "MOST_COMPILED", most)
        fits.append(sx.LogisticGD(n_steps=5).fit(X, y, validation=(X[:2900], y[:2900])).history_)
    assert_allclose(fits[0].coef, fits[1].coef, rtol=1e-9, atol=1e-13)
    assert_allclose(fits[0].validation, fits[1].validation, rtol=1e-12)


def test_series_have_all_their_digits():
    x = np.concatenate([np.geomspace(1e-200, 1, 300), np.linspace(0, 1, 300)])
    assert_allclose([descent_loop._log1p(v) for v in x], np.log1p(x), rtol=1e-15)
    assert_allclose([descent_loop._decay(v) for v in 5 * x], np.exp(-5 * x), rtol=2e-15)
    assert_allclose([descent_loop._decay(v) for v in 500 * x], np.exp(-500 * x), rtol=2e-13)


@pytest.mark.parametrize("classes", [2, 3])
def test_reaches_the_optimum_in_any_units(classes):
    X, y = random_table(3, classes=classes, mixed=True, missing=0.1)
    X = X.with_columns(pl.col("x0") * 1e-7, pl.col("x2") * 1e6 + 1e9)
    fitted = sx.LogisticGD(n_steps=5000).fit(X, y)
    assert_allclose(fitted.coef_, sx.LogisticRegression().fit(X, y).coef_, rtol=1e-6)
    assert not kinds(fitted.findings_) & {"diverged", "separation"}


def test_history_is_the_same_whatever_the_bursts_records_and_threads(monkeypatch):
    X, y = random_table(4, 100)
    with threadpool_limits(1):
        whole = sx.LogisticGD(n_steps=100).fit(X, y, validation=(X[:30], y[:30])).history_
    monkeypatch.setattr(descent, "_BURST", 25_000)
    fitted = sx.LogisticGD(n_steps=100, every=30).fit(X, y, validation=(X[:30], y[:30]))
    assert fitted.history_.step.tolist() == [0, 30, 60, 90, 100]
    for name in ("train", "validation", "coef", "intercept"):
        assert_array_equal(getattr(fitted.history_, name), getattr(whole, name)[fitted.history_.step])
    assert_array_equal(whole.coef[-1], fitted.coef_)
    assert not whole.coef[0].any()
    assert sx.LogisticGD(n_steps=0).fit(X, y).history_.validation is None


def test_validation_rows_are_encoded_as_prediction_encodes_them():
    X, y = random_table(5, mixed=True)
    held, labels = random_table(6, 50, mixed=True, missing=0.2)
    held = held.with_columns(pl.col("colour").replace("red", "pink")).select(reversed(held.columns))
    fitted = sx.LogisticGD(n_steps=20).fit(X, y, validation=(held, labels))
    assert_allclose(fitted.history_.validation[-1], -fitted.predict_log_proba(held)[range(50), labels].mean())
    assert kinds(fitted.findings_) == {"unseen_level", "missing_values"}
    with pytest.raises(sx.DataError, match=r"validation rows.*'2'"):
        fitted.fit(X, y, validation=(held, labels + 1))


@pytest.mark.parametrize(("classes", "numbers"), [(2, 4), (3, 4), (2, 450)])
def test_auto_is_one_over_the_lipschitz_bound(classes, numbers):
    X, y = random_table(7, 60, classes, numbers)
    Z = np.column_stack([np.ones(60), (X.to_numpy() - X.to_numpy().mean(axis=0)) / X.to_numpy().std(axis=0)])
    bound = np.linalg.norm(Z, 2) ** 2 / 60 / (4 if classes == 2 else 2)
    fitted = sx.LogisticGD(n_steps=50).fit(X, y)
    assert_allclose([fitted.step_size_, fitted.safe_step_size_], [1 / bound, 2 / bound], rtol=1e-9)
    assert "diverged" not in kinds(sx.LogisticGD(2 / bound, 300).fit(X, y).findings_)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_huge_step_is_reported_and_its_loss_is_exact(loop, classes):
    X, y = random_table(8, classes=classes)
    fitted = sx.LogisticGD(1e8, 20, every=20).fit(X, y)
    (finding,) = fitted.findings_
    named = float(finding.message.split("safe step size is ")[1].split(". ")[0])
    assert finding.kind == "diverged"
    assert 0.99 * fitted.safe_step_size_ < named <= fitted.safe_step_size_
    assert fitted.history_.train[-1] > 1e3
    assert_allclose(fitted.history_.train[-1], -fitted.predict_log_proba(X)[range(len(y)), y].mean(), rtol=1e-12)
    with pytest.raises(sx.DataError, match="largest safe step size"):
        sx.LogisticGD(1e308, 20, standardize=False).fit(X * 1e3, y)


def test_separation_is_found_before_the_descent_could_show_it():
    X, y = random_table(9)
    X = X.with_columns(flag=(y == 1) & (np.arange(600) < 20), same=7.0)
    fitted = sx.LogisticGD(n_steps=1).fit(X, y)
    found = {finding.kind: finding for finding in fitted.findings_}
    assert (found["separation"].columns, found["constant_column"].columns) == (("flag",), ("same",))
    assert "no optimum" in found["separation"].message
    assert fitted.coef_[0, -1] == 0
    assert "separation" in kinds(sx.LogisticGD().fit(*random_table(9, 20, numbers=40)).findings_)


def test_shows_progress_on_a_terminal_and_stops_on_an_interrupt(monkeypatch, capsys):
    monkeypatch.setattr(descent, "QUIET_SECONDS", 0.0)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    X, y = random_table(0, 100)
    sx.LogisticGD(n_steps=77).fit(X, y)
    shown = capsys.readouterr()
    assert "Step 77, loss" in shown.err
    assert not shown.out
    advance, bursts = descent_loop.advance, []

    def interrupted(*arguments):
        bursts.append(advance(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(descent_loop, "advance", interrupted)
    endless = sx.LogisticGD(n_steps=10**12, every=10**11)
    with pytest.raises(KeyboardInterrupt):
        endless.fit(X, y)
    assert len(bursts) == 1
    assert not hasattr(endless, "model_")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"step_size": 0}, "step_size is 0"),
        ({"step_size": "fast"}, "or 'auto'"),
        ({"n_steps": 1.5}, "n_steps is 1.5"),
        ({"every": 0}, "every is 0"),
        ({"n_steps": 10**9}, "Set every to 100 or more"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(sx.DataError, match=words):
        sx.LogisticGD(**options).fit(*random_table(0))


def test_saves_and_validates(tmp_path):
    X, y = random_table(0, classes=3, mixed=True)
    fitted = sx.LogisticGD().fit(X, y)
    fitted.model_.save(tmp_path / "model.json")
    assert_array_equal(sx.load(tmp_path).predict_proba(X), fitted.predict_proba(X))
    assert_allclose(*(sx.validate(one, X, y, cv=3).proba for one in (fitted, sx.LogisticRegression())), atol=1e-5)
