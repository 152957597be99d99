"""The two servers of the benchmark, and the databases that they keep between runs."""

import fcntl
import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psycopg

from bench import tables
from bench.data.embedding import Vectors
from bench.timing import Parameter, SqlQueries, timed
from scripts.cache import locked
from scripts.server import Server, folder_for, relaunch, server_in

TABLE = "items"

SETTINGS = {
    "shared_buffers": "2GB",
    "maintenance_work_mem": "2GB",
    "max_parallel_maintenance_workers": len(os.sched_getaffinity(0)) - 1,
    "max_wal_size": "2GB",
    "autovacuum": "off",
    "client_min_messages": "warning",
    "fsync": "off",  # The disk is not what is compared.
}


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Database:
    """A database with the table `items`, and its indexes."""

    server: Server
    name: str
    version: str = ""  # Changes whenever the same query might get another answer.
    build_seconds: float = 0  # Of its indexes, when they were prepared.

    @property
    def dsn(self) -> str:
        return self.server.dsn(self.name)

    def connect(self) -> tables.Connection:
        return psycopg.connect(self.dsn, autocommit=True)

    def time(self, statement: str, settings: Mapping[str, object] | None = None) -> float:
        """Run a statement, and return its seconds."""
        with self.connect() as connection:
            for name, value in (settings or {}).items():
                connection.execute(f"SET {name} = '{value}'")
            return timed(connection.execute, statement)

    def value(self, query: str) -> Any:
        with self.connect() as connection:
            return connection.execute(query).fetchall()[0][0]

    def queries(
        self,
        statement: str,
        parameters: Vectors | Sequence[Parameter | tuple[Parameter, ...]],
        **options: Any,
    ) -> SqlQueries:
        """See SqlQueries for the options: settings, prepared and clients."""
        return SqlQueries(self.dsn, statement, parameters, **options)

    def index_bytes(self) -> int:
        return int(self.value(f"SELECT pg_indexes_size('{TABLE}')"))

    def prewarm(self) -> None:
        """Read the user's tables and indexes into shared buffers."""
        self.time(
            "SELECT pg_prewarm(oid) FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 't', 'i')"
        )

    def leave_kernel_cache(self) -> None:
        """Make the next reads of this database's files go to the disk."""
        oid = self.value("SELECT oid::text FROM pg_database WHERE datname = current_database()")
        for path in (self.server.data / "base" / oid).iterdir():
            if path.stat().st_size > 2**20:
                with path.open("rb") as file:
                    os.fsync(file)
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    @contextmanager
    def copy(self) -> Iterator["Database"]:
        """A warm copy to change at will. This database must have no open connection."""
        copy = replace(self, name=f"{self.name[:50]}_copy", version=uuid.uuid4().hex)
        drop = f"DROP DATABASE IF EXISTS {copy.name} WITH (FORCE);"
        self.server.sql(
            f"{drop} CREATE DATABASE {copy.name} TEMPLATE {self.name} STRATEGY FILE_COPY"
        )
        try:
            copy.prewarm()
            yield copy
        finally:
            self.server.sql(drop)


class Host:
    """The server for pg_braid, or the one for its peers, which all checkouts share.

    It runs for as long as some benchmark uses it.
    """

    def __init__(self, pg_config: Path, *, peers: bool) -> None:
        self._folder = folder_for("bench", pg_config, shared=peers)
        self.server = server_in(self._folder, pg_config, peers=peers)
        self._use = (self._folder / "users.lock").open("w")
        with locked(self._folder / "start"):
            fcntl.flock(self._use, fcntl.LOCK_SH)
            if self._alone() or not self.server.running:
                relaunch(self.server, "", **SETTINGS)
            fcntl.flock(self._use, fcntl.LOCK_SH)
        self._script = self._digest_of("sharedir", "extension/pg_braid--*.sql")
        self._library = self._digest_of("pkglibdir", "pg_braid.so")

    def _digest_of(self, folder: str, pattern: str) -> str:
        files = sorted(self.server.installation.mirrored(folder).glob(pattern))
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:8]

    def _alone(self) -> bool:
        try:
            fcntl.flock(self._use, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        with locked(self._folder / "start"), self._use:
            if self._alone():
                self.server.stop()

    @contextmanager
    def restarted(self, options: str) -> Iterator[None]:
        """Run with other options for a while, once nobody else uses the server."""
        fcntl.flock(self._use, fcntl.LOCK_EX)
        try:
            self.server.restart(options)
            yield
        finally:
            self.server.restart()
            fcntl.flock(self._use, fcntl.LOCK_SH)

    def offers(self, extension: str) -> bool:
        return extension in self.server.sql("SELECT name FROM pg_available_extensions").split()

    def database(
        self, extensions: Sequence[str], data: str, setup: str, indexes: str, *, keep: bool
    ) -> Database:
        """Load what is missing. Index anew if the library has changed, unless told to `keep`."""
        name = f"{tables.table_name(data)[:30]}_{digest(list(extensions), data, setup, indexes)}"
        database = Database(self.server, name)
        record = self._folder / f"{name}.json"
        with locked(record):
            state = json.loads(record.read_text()) if record.exists() else {}
            if state.get("script") != self._script:
                record.unlink(missing_ok=True)
                self._load(database, extensions, data, setup)
                state = {"script": self._script, "last_oid": database.value(_LAST_OID)}
                record.write_text(json.dumps(state))
            if "library" not in state or (state["library"] != self._library and not keep):
                seconds = self._index(database, indexes, state["last_oid"])
                state |= {"library": self._library, "seconds": seconds, "id": uuid.uuid4().hex}
                record.write_text(json.dumps(state))
        return Database(self.server, name, digest(state["id"], self._library), state["seconds"])

    def _load(self, database: Database, extensions: Sequence[str], data: str, setup: str) -> None:
        print(f"Loading {data or 'a database'} for {' and '.join(extensions)}", flush=True)
        name = database.name
        self.server.sql(f"DROP DATABASE IF EXISTS {name} WITH (FORCE); CREATE DATABASE {name}")
        with database.connect() as connection:
            for extension in ("pg_prewarm", *extensions):
                connection.execute(f"CREATE EXTENSION IF NOT EXISTS {extension} CASCADE")
            if data:
                tables.load(connection, data, TABLE)
        if setup:
            self.server.sql(f"{setup}; VACUUM ANALYZE", name)

    def _index(self, database: Database, indexes: str, last_oid: int) -> float:
        if not indexes:
            return 0
        self.server.sql(_DROP_LATER_INDEXES.format(last_oid), database.name)
        print(f"{database.name}: {indexes}", flush=True)
        return database.time(indexes)


_LAST_OID = "SELECT max(oid)::bigint FROM pg_class"
_DROP_LATER_INDEXES = r"""
    SELECT format('DROP INDEX IF EXISTS %s', oid::regclass) FROM pg_class
    WHERE oid > {} AND relkind IN ('i', 'I') AND NOT relispartition \gexec
"""
