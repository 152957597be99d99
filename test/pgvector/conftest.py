"""A server with the packaged pgvector, beside ours."""

import os

import pytest

from scripts.server import destroy, folder_for, relaunch, server_in
from scripts.testing.cluster import CLUSTER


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
