import pytest

pytest.register_assert_rewrite("workload")

from workload import METHODS  # noqa: E402


@pytest.fixture(params=METHODS, ids=lambda method: method.name)
def method(request):
    return request.param


@pytest.fixture
def soak(request):
    """The share of each test's long form to run; 0 for its quick form."""
    return request.config.getoption("--soak")


@pytest.fixture
def rows(soak):
    """How many ids the workload uses."""
    return 24_000 if soak else 4_500
