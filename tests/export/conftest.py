from contextlib import ExitStack
from functools import cache

import pytest

from tests.export.engines import ENGINES, Database


@pytest.fixture(scope="session")
def databases():
    """Gives a dialect's database, and starts it on first use. Each test process has servers of its own."""
    with ExitStack() as stack:
        yield cache(lambda dialect: Database(dialect, stack.enter_context(ENGINES[dialect]()).cursor()))


@pytest.fixture(params=ENGINES)
def database(request, databases):
    return databases(request.param)
