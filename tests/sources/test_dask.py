import os
import signal

import numpy as np
import pytest

import separatrix as sx
from tests.support.partitioned import as_dask, awkward, columns_of

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


@pytest.mark.parametrize("form", ["array", "frame"])
def test_prediction_is_lazy_and_right(form):
    frame = awkward("sorted")
    X, y, _ = as_dask(frame, form)
    held = columns_of(frame)[0].to_numpy()
    lda, squares = sx.LDA().fit(X, y), sx.LeastSquares().fit(X, y)
    logistic = sx.LogisticRegression().fit(held, frame["y"] > 0)
    calls = [lda.predict, lda.predict_proba, lda.predict_log_proba, lda.decision_function, lda.transform]
    calls += [squares.scores, squares.decision_function, logistic.decision_function, logistic.predict_proba]
    for call in calls:
        lazy, expected = call(X), call(held)
        assert isinstance(lazy, da.Array)
        assert (lazy.shape[1:], lazy.dtype) == (expected.shape[1:], expected.dtype)
        np.testing.assert_allclose(lazy.compute(), expected, atol=1e-9)


def test_a_frame_with_an_offset():
    frame = awkward("categories")
    X, y, _ = as_dask(frame, "frame")
    fitted = sx.LogisticRegression().fit(X[["a", "kind"]], y, offset=X["c"])
    expected = sx.LogisticRegression().fit(frame["a", "kind"], frame["y"], offset=frame["c"])
    lazy = fitted.predict_proba(X, X["c"])
    np.testing.assert_allclose(lazy.compute(), expected.predict_proba(frame, frame["c"]), rtol=0, atol=1e-8)


def test_prediction_reads_nothing_until_it_is_computed():
    X, y, _ = as_dask(awkward("sorted"), "array")
    lazy = sx.LDA().fit(X, y).predict(X.map_blocks(lambda block: 1 // 0, meta=X._meta))
    with pytest.raises(ZeroDivisionError):
        lazy.compute()


def test_partitions_that_change_or_do_not_match_are_refused():
    X, y, _ = as_dask(awkward("sorted"), "array")
    rng = np.random.default_rng(0)
    with pytest.raises(sx.DataError, match="changed between two passes"):
        sx.LDA().fit(X.map_blocks(lambda block: block + rng.random(), meta=X._meta), y)
    with pytest.raises(sx.DataError, match="600 rows, but y has 599"):
        sx.LDA().fit(X, y[1:])
    table, labels, _ = as_dask(awkward("sorted"), "frame")
    with pytest.raises(sx.DataError, match="same 7 partitions"):
        sx.LDA().fit(table, labels.repartition(npartitions=2))
    with pytest.raises(sx.DataError, match="different indexes"):
        sx.LDA().fit(table, labels.map_partitions(lambda part: part[::-1]))


def test_a_worker_killed_in_mid_fit_changes_nothing(tmp_path, cluster):
    X, y, _ = (None if cells is None else cells.to_numpy() for cells in columns_of(awkward("long")))
    log, owner = tmp_path / "reads", os.getpid()

    def read(block, block_id=None):
        """The worker that reads one partition for the third time, in the solver's first pass, dies."""
        if block_id == (2, 0) and os.getpid() != owner:
            with log.open("a") as file:
                file.write(f"{os.getpid()}\n")
            if len(log.read_text().split()) == 3:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    rows = da.from_array(X, (10_000, -1))
    calm = sx.LogisticRegression().fit(rows, y)
    with distributed.Client(cluster):
        fitted = sx.LogisticRegression().fit(rows.map_blocks(read, meta=rows._meta), y)
    readers = log.read_text().split()
    assert len(readers) > 3
    assert readers[2] not in readers[3:]
    np.testing.assert_allclose(fitted.coef_, calm.coef_, rtol=0, atol=1e-12)  # the workers' own rounding
    np.testing.assert_allclose(fitted.predict_proba(X), sx.LogisticRegression().fit(X, y).predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("terms", [None, sx.Terms(categorical=[0])], ids=["small sums", "large sums"])
def test_many_partitions_merge_in_the_order_of_the_rows(terms):
    rng = np.random.default_rng(0)
    X, y = np.column_stack([rng.integers(0, 300, 3_000), rng.normal(size=3_000)]), rng.integers(0, 2, 3_000)
    y = np.where(np.arange(3_000) % 700 == 650, np.nan, y)
    fitted, expected = sx.LDA(terms=terms).fit(da.from_array(X, (40, -1)), y), sx.LDA(terms=terms).fit(X, y)
    assert fitted.findings_ == expected.findings_
    assert "651" in fitted.findings_[0].message
    np.testing.assert_allclose(fitted.predict_proba(X), expected.predict_proba(X), rtol=0, atol=1e-8)


def test_a_frame_is_scored_and_is_never_collected_unasked():
    X, y, _ = as_dask(frame := awkward("categories"), "frame")
    fitted = sx.LDA().fit(X, y)
    assert fitted.score(X, y) == (fitted.predict(frame) == frame["y"].to_numpy()).mean()
    with pytest.raises(sx.DataError, match="rows in memory"):
        fitted.model_.predict(X)


@pytest.mark.parametrize("role", ["y", "sample_weight", "offset"])
def test_labels_weights_or_offsets_that_are_drawn_anew_are_refused(role):
    rng, (X, y, _) = np.random.default_rng(0), as_dask(awkward("plain"), "array")
    draws = iter(rng.integers(0, 2, (1_000, 100)) + 1.0)
    fickle = y.map_blocks(lambda _: next(draws), meta=np.zeros(0), name=f"fickle-{role}")
    with dask.config.set(scheduler="sync"), pytest.raises(sx.DataError, match="changed between two passes"):
        sx.LogisticRegression().fit(X, **{"y": y, role: fickle})
