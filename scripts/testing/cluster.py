"""The servers of one test run."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pytest

from scripts.installation import Installation
from scripts.server import Server, destroy, folder_for

_numbers = itertools.count()


@contextmanager
def database_on(server: Server, *extensions: str) -> Iterator[str]:
    """The name of a new database."""
    server.wait_until_ready()
    name = f"test_{next(_numbers)}"
    server.sql(f"CREATE DATABASE {name}")
    server.sql("".join(f"CREATE EXTENSION {extension};" for extension in extensions), name)
    yield name
    server.wait_until_ready()
    server.sql(f"DROP DATABASE {name} WITH (FORCE)")


class Cluster:
    """Makes servers on demand, so that a run of unit tests alone starts none."""

    def __init__(self, pg_config: Path) -> None:
        self.pg_config = pg_config
        self._folder = folder_for(f"test{os.getpid()}", pg_config)

    @cached_property
    def installation(self) -> Installation:
        installation = Installation(self.pg_config, self._folder / "install")
        installation.refresh()
        installation.add_test_extension()
        return installation

    @cached_property
    def _template(self) -> Server:
        template = Server(self.installation, self._folder / "template")
        # What a killed process has written stays in the kernel's cache, so fsync adds nothing.
        template.create("--wal-segsize=2", fsync="off", max_wal_size="1GB")
        return template

    def new_server(self, standby_of: Server | None = None, **settings: object) -> Server:
        """Start a server with these postgresql.conf settings."""
        server = Server(self.installation, self._folder / str(next(_numbers)))
        if standby_of:
            server.create_as_standby_of(standby_of, **settings)
        else:
            server.create_as_copy_of(self._template, **settings)
        server.start()
        return server

    @cached_property
    def shared_server(self) -> Server:
        return self.new_server()

    def close(self) -> None:
        destroy(self._folder)


CLUSTER = pytest.StashKey[Cluster]()
