"""Kernels keep a cache on disk where they can, and run without one where they cannot."""

import runpy

from separatrix.logistic.compiled import compiled

SOURCE = "def twice(x):\n    return 2 * x\n"


def kernel(folder):
    (folder / "loop.py").write_text(SOURCE)
    return compiled()(runpy.run_path(str(folder / "loop.py"), run_name=__name__)["twice"])


def test_a_second_compilation_comes_from_the_cache(tmp_path):
    first = kernel(tmp_path)
    second = compiled()(first.py_func)
    assert (first(2), second(3)) == (4, 6)
    assert sum(second.stats.cache_hits.values()) == 1


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path, monkeypatch):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    monkeypatch.setattr("numba.core.config.CACHE_DIR", "")
    twice = kernel(tmp_path)
    assert twice(2) == 4
    assert twice.stats.cache_path is None
