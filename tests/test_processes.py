"""Forked copies must change nothing but the time. Each test runs in a process of its own, as pytest's has threads."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import polars as pl
import pytest

from separatrix.processes import ahead, spare_cores

forks = pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux, two cores")

START = """
import os, signal, threading, time
from functools import partial
from separatrix.processes import ahead, allow_forks, called, spare_cores, standing_by
allow_forks()
parent = os.getpid()
"""


def python(code, *arguments, threads=2):
    limits = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), str(threads))
    command = [sys.executable, "-c", START + textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | limits, capture_output=True, text=True, timeout=200, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_library_never_forks_and_computes_only_what_is_asked_for():
    with ahead([os.getpid, pytest.fail]) as (first, _):
        assert (first(), spare_cores()) == (os.getpid(), 0)


@forks
@pytest.mark.parametrize(
    ("act", "expected"),
    [("pass", "copy"), ("1 / 0", "parent"), ("os.kill(os.getpid(), signal.SIGKILL)", "parent")],
)
def test_what_a_copy_fails_at_is_done_by_its_parent(act, expected):
    found = python(f"""
        reading, writing = os.pipe()
        def last():
            if os.getpid() == parent:
                return "parent"
            os.write(writing, b"begun")
            {act}
            return "copy"
        with ahead([lambda: os.getpid() == parent and os.read(reading, 5), last]) as results:
            print(*(result() for result in results))
    """)
    assert found.split()[-1] == expected


def after_an_interrupt(first, inside):
    """What a program prints that runs `first`, and then `inside` while a copy sleeps."""
    return python(f"""
        {first}
        try:
            with ahead([int, partial(time.sleep, 1000)]):
                {inside}
        except KeyboardInterrupt:
            try:
                os.wait()
            except ChildProcessError:
                print("none left")
    """)


@forks
def test_an_error_ends_the_copies():
    assert after_an_interrupt("pass", "raise KeyboardInterrupt") == "none left\n"


@forks
@pytest.mark.parametrize("hook", ["before", "after_in_parent"])
def test_an_interrupt_during_the_fork_is_not_lost(hook):
    handler = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    interrupt = f"os.register_at_fork({hook}=lambda: signal.raise_signal(signal.SIGINT))"
    assert after_an_interrupt(f"{handler}; {interrupt}", 'print("went on")') == "none left\n"


@forks
def test_a_strange_thread_or_a_limit_on_threads_rules_forks_out():
    code = """
        import numpy
        print(spare_cores())
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        print(spare_cores())
    """
    assert python(code).split() == ["1", "0"]
    assert python(code, threads=1).split() == ["0", "0"]


@forks
def test_the_command_writes_the_same_files_with_and_without_forks(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 200))
    y = (x[0] ** 2 + x[1] + rng.normal(size=200) > 1).astype(int)
    pl.DataFrame({"a": x[0], "b": x[1], "c": rng.choice(list("pqr"), 200), "y": y}).write_csv(tmp_path / "t.csv")
    code = """
        import atexit, sys
        from separatrix.cli import main
        made = []
        os.register_at_fork(after_in_parent=lambda: made.append(1))

        def watch(frame, event, _):  # a copy has none of Polars' threads, and could wait for them for ever
            if frame.f_globals.get("__name__", "").startswith("polars"):
                open(os.path.join(os.path.dirname(sys.argv[2]), "used-polars"), "w").close()

        os.register_at_fork(after_in_child=lambda: sys.settrace(watch))
        try:
            main()
        finally:
            atexit.register(lambda: print("forks", len(made)))  # which must still run, and its line be written
    """
    for threads, count in ((1, 0), (2, 3)):
        options = ["--target", "y", "--folds", 3, "--repeats", 2, "--out", tmp_path / str(threads)]
        assert python(code, "fit", tmp_path / "t.csv", *options, threads=threads).endswith(f"forks {count}\n")
    assert not (tmp_path / "used-polars").exists()
    for name in ("model.json", "results.json", "report.html"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


@forks
@pytest.mark.parametrize(
    ("act", "expected"),
    [("pass", "copy"), ("1 / 0", "parent"), ("os.kill(os.getpid(), signal.SIGKILL)", "parent")],
)
def test_a_copy_that_stands_by_answers_once_and_its_parent_does_the_rest(act, expected):
    found = python(f"""
        def where(text):
            if os.getpid() == parent:
                return "parent", len(text)
            {act}
            return "copy", len(text)
        with standing_by("__main__:where"):
            print(*called("__main__:where", "x" * 10**6), *called("__main__:where", ""))
    """)
    assert found.split() == [expected, "1000000", "parent", "0"]


@forks
def test_a_copy_that_cannot_import_or_is_never_asked_leaves_nothing_behind():
    found = python("""
        with standing_by("__main__:later"):
            later = len
            print(called("__main__:later", "x" * 10**6))
        with standing_by("builtins:len"):
            pass
        try:
            os.wait()
        except ChildProcessError:
            print("alone")
    """)
    assert found.split() == ["1000000", "alone"]


@forks
def test_a_copy_that_stands_by_ends_with_its_parent():
    # The output's pipe stays open for as long as the copy lives.
    assert python('with standing_by("builtins:len"): os._exit(0)') == ""
