"""Real clients, unmodified, against a server on which `vector` is pg_braid."""

import pytest


@pytest.fixture
def database(server, new_database):
    """A database with no extension: each client creates `vector`, as its applications do."""
    return new_database(server)
