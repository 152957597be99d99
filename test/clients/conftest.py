"""Real clients, unmodified, against a server on which `vector` is pg_braid."""

import pytest

from scripts.testing.cluster import CLUSTER


@pytest.fixture
def database(request):
    """A database with no extension: each client creates `vector`, as its applications do."""
    with request.config.stash[CLUSTER].database() as name:
        yield name
