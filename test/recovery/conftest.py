import pytest

pytest.register_assert_rewrite("workload")

from workload import METHODS  # noqa: E402

_FOR_EVERY_METHOD = ("test_kill_under_load", "test_writers_with_vacuum_and_searches")


def pytest_generate_tests(metafunc):
    """ivfflat and lsh store their lists as ivfpq does, so most quick forms leave them out."""
    if "method" in metafunc.fixturenames:
        every = (
            metafunc.config.getoption("--soak") or metafunc.function.__name__ in _FOR_EVERY_METHOD
        )
        methods = [method for method in METHODS if every or method.name not in ("ivfflat", "lsh")]
        metafunc.parametrize("method", methods, ids=[method.name for method in methods])


@pytest.fixture
def soak(request):
    """The share of each test's long form to run; 0 for its quick form."""
    return request.config.getoption("--soak")


@pytest.fixture
def rows(soak):
    """How many ids the workload uses."""
    return 24_000 if soak else 4_500
