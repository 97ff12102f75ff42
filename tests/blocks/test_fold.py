import multiprocessing
import operator
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import separatrix as sx
from separatrix.blocks.fold import fold, spans


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_spans_cover_the_rows_once_in_equal_pieces():
    pieces = spans(1_000_003, 50)
    assert [piece.start for piece in pieces] == [0] + [piece.stop for piece in pieces[:-1]]
    assert pieces[-1].stop == 1_000_003
    sizes = [piece.stop - piece.start for piece in pieces]
    assert max(sizes) - min(sizes) <= 1


def test_results_merge_in_order_whatever_finishes_first():
    def compute(item):
        np.sort(np.random.default_rng(item).random(20_000 * (item % 3 == 0)))
        return [item]

    assert fold(range(200), compute, operator.iadd) == list(range(200))


def test_blas_has_one_thread_inside_and_is_restored_after_an_error():
    with threadpool_limits(2):
        before = blas_threads()
        assert set(fold(range(4), lambda _: blas_threads(), operator.iadd)) == {1}
        with pytest.raises(KeyError, match="3"):
            fold(range(50), lambda item: {}[item] if item >= 3 else 0, operator.add)
        assert blas_threads() == before


def test_the_callers_thread_limit_is_honoured():
    with threadpool_limits(1):
        assert fold(range(50), lambda _: {threading.get_ident()}, operator.or_) == {threading.get_ident()}


def test_a_fold_inside_a_fold_does_not_wait_for_itself():
    assert fold(range(8), lambda a: fold(range(8), lambda b: a * b, operator.add), operator.add) == 28**2


def coefficients(seed=0):
    rng = np.random.default_rng(seed)
    return sx.LDA().fit(rng.normal(size=(60_000, 20)), rng.integers(3, size=60_000)).coef_


def test_concurrent_fits_agree_and_restore_blas():
    expected, before = coefficients(), blas_threads()
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(coefficients, [0] * 8):
            np.testing.assert_array_equal(found, expected)
    assert blas_threads() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit():
    expected = coefficients()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(coefficients).get(60), expected)
