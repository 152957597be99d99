"""A server with the packaged pgvector, beside ours."""

import itertools
import os

import pytest

from scripts.server import destroy, folder_for, relaunch, server_in
from scripts.testing.cluster import CLUSTER

_numbers = itertools.count()


@pytest.fixture(scope="session")
def pgvector_server(request):
    pg_config = request.config.stash[CLUSTER].pg_config
    folder = folder_for(f"pgvector{os.getpid()}", pg_config)
    server = server_in(folder, pg_config, peers=True)
    try:
        control = server.installation.original("sharedir") / "extension/vector.control"
        if not control.exists() or "pg_braid" in control.read_text():
            pytest.skip("The PostgreSQL of PG_CONFIG has no pgvector to compare with")
        relaunch(server, fsync="off")
        server.sql("CREATE EXTENSION vector")
        yield server
    finally:
        destroy(folder)


@pytest.fixture
def new_database():
    """`new_database(server)` makes a database with no extension, and returns its name."""
    made = []

    def create(server):
        made.append((server, f"empty_{next(_numbers)}"))
        server.sql(f"CREATE DATABASE {made[-1][1]}")
        return made[-1][1]

    yield create
    for server, name in made:
        server.sql(f"DROP DATABASE {name} WITH (FORCE)")
