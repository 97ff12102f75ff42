import pytest

# Failed assertions in the shared checks then show their values, as they do in a test.
pytest.register_assert_rewrite("tests.support")
