import tempfile

import pytest

from separatrix.sources import chunks


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder that temporary files go to."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def shrink(monkeypatch):
    """A function after which a table of some hundred rows counts as too large to read whole."""

    def apply():
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 6_000)
        monkeypatch.setattr(chunks, "_HEAD_BYTES", 2_000)
        monkeypatch.setattr(chunks, "PARTITION_CELLS", 500)
        monkeypatch.setattr("separatrix.sources.streaming.MOST_HELD_CELLS", 500)
        monkeypatch.setattr("separatrix.sources.streaming._SAMPLE_ROWS", (300, 300))

    return apply


@pytest.fixture
def small_parts(shrink):
    shrink()


@pytest.fixture
def cluster(tmp_path):
    """Two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=quiet, local_directory=str(tmp_path)
    ) as started:
        yield started
