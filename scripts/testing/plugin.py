"""pytest's options, fixtures and last line."""

import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from psycopg.rows import TupleRow

from scripts.server import Server
from scripts.testing.cluster import CLUSTER, Cluster, database_on
from scripts.testing.collectors import collector_for


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--pg-config", default=shutil.which("pg_config"), help="PostgreSQL to test on")
    parser.addoption("--soak", type=float, default=0, help="share of the long fault tests to run")
    parser.addoption("--upgrade-to", help="pg_config of a newer PostgreSQL, for pg_upgrade")


def pytest_configure(config: pytest.Config) -> None:
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that servers are stopped.
    config.stash[CLUSTER] = Cluster(Path(config.getoption("--pg-config")))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    return collector_for(file_path, parent)


def pytest_unconfigure(config: pytest.Config) -> None:
    config.stash[CLUSTER].close()
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        passed, failed, errors = (
            len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error")
        )
        print(f"{passed} passed, {failed + errors} failed")


@pytest.fixture(scope="session")
def pg_config(request: pytest.FixtureRequest) -> Path:
    return request.config.stash[CLUSTER].pg_config


@pytest.fixture
def server(request: pytest.FixtureRequest) -> Server:
    """The server that most tests share. To crash or configure one, use `new_server`."""
    return request.config.stash[CLUSTER].shared_server


@pytest.fixture
def new_database() -> Iterator[Callable[..., str]]:
    """`new_database(server, *extensions)` makes a database, and returns its name."""
    with ExitStack() as databases:
        yield lambda server, *extensions: databases.enter_context(database_on(server, *extensions))


@pytest.fixture
def dsn(server: Server, new_database: Callable[..., str]) -> str:
    """The connection string of a new database with pg_braid."""
    return server.dsn(new_database(server, "pg_braid"))


@pytest.fixture
def db(dsn: str) -> Iterator[psycopg.Connection[TupleRow]]:
    """A connection to that database, in autocommit mode."""
    with psycopg.connect(dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture
def new_server(request: pytest.FixtureRequest) -> Iterator[Callable[..., Server]]:
    """`new_server(**settings)` starts a server of the test's own, with pg_braid in `postgres`.

    `new_server(standby_of=primary)` starts a streaming standby.
    """
    servers = []

    def start(standby_of: Server | None = None, **settings: object) -> Server:
        servers.append(request.config.stash[CLUSTER].new_server(standby_of, **settings))
        if standby_of is None:
            servers[-1].sql("CREATE EXTENSION pg_braid")
        return servers[-1]

    yield start
    for started in reversed(servers):
        if started.log.exists():
            ending = started.log.read_text(errors="replace")[-3000:]
            request.node.add_report_section("teardown", f"log of {started.folder}", ending)
        started.destroy()
