import pytest

pytest.register_assert_rewrite("workload", "scenes")

from workload import METHODS  # noqa: E402


def pytest_generate_tests(metafunc):
    """A test that takes `method` runs for all five. One that takes `store` runs for each way of
    keeping pages, since ivfflat and lsh keep theirs as ivfpq does; in a soak, for all five too."""
    stores = [
        method
        for method in METHODS
        if metafunc.config.getoption("--soak") or method.name not in ("ivfflat", "lsh")
    ]
    for name, methods in (("method", METHODS), ("store", stores)):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, methods, ids=[method.name for method in methods])


@pytest.fixture
def soak(request):
    """The share of each test's long form to run; 0 for its quick form."""
    return request.config.getoption("--soak")


@pytest.fixture
def rows(soak):
    """How many ids the workload uses."""
    return 12_000 if soak else 4_500
