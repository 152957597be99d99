"""What a suite is written against.

A suite is a module in bench/suites. Each function marked with @case makes one table, with its
docstring as the caption, and is called once for each data set:

    @case("words", "fashion")
    def exact(bench: Bench, spec: str) -> None:
        '''An exact search.'''
        data = vectors.load(spec)
        databases = {name: bench.database(name, spec) for name in ("pg_braid", "vector")}
        bench.start_timing()
        query = nearest_query(data, 10)
        times = race({name: db.queries(query, data.queries[:20]) for name, db in databases.items()})
        bench.row({name: duration(seconds) for name, seconds in times.items()})
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bench import report
from bench.databases import Database, Host, digest
from bench.recall import Point
from bench.tables import table_name
from scripts.cache import CACHE, ROOT

OURS = "pg_braid"
RESULTS = ROOT / "build/bench"

Figures = TypeVar("Figures")


class _PreparedError(Exception):
    """Ends a case that was only to be prepared."""


@dataclass(frozen=True)
class Case:
    function: Callable[["Bench", str], None]
    data_sets: Sequence[str]


def case(*data_sets: str) -> Callable[[Callable[["Bench", str], None]], Case]:
    """Mark a case, and name the data sets that it runs on by default."""
    return lambda function: Case(function, data_sets)


class Bench:
    """Gives a case its databases, and takes its results."""

    def __init__(self, pg_config: Path, *, prepare_only: bool, keep: bool, reuse: bool) -> None:
        self.pg_config = pg_config
        self._prepare_only = prepare_only
        self._keep = keep
        self._reuse = reuse
        self._hosts: dict[bool, Host] = {}
        self._label = ""
        self._spec = ""
        self._databases: list[Database] = []
        self._rows: list[report.Row] = []

    def _host(self, *, peers: bool) -> Host:
        if peers not in self._hosts:
            self._hosts[peers] = Host(self.pg_config, peers=peers)
        return self._hosts[peers]

    def close(self) -> None:
        for host in self._hosts.values():
            host.close()

    def has(self, extension: str) -> bool:
        """Is this peer installed?"""
        return self._host(peers=True).offers(extension)

    def database(self, extensions: str, data: str, indexes: str = "", setup: str = "") -> Database:
        """A database that is kept between runs, one for each choice of arguments.

        It has `extensions` (such as "pg_braid", or "vector pg_textsearch"), and `data` (see
        tables.load; "" for none) in the table `items`. The psql script `setup` then runs once, and
        the statements `indexes` again whenever pg_braid has been rebuilt.
        """
        host = self._host(peers=OURS not in extensions.split())
        database = host.database(extensions.split(), data, setup, indexes, keep=self._keep)
        self._databases.append(database)
        return database

    def start_timing(self, *, prewarm: bool = True) -> None:
        """End the case's preparation, and read its databases into shared buffers."""
        if self._prepare_only:
            raise _PreparedError
        for database in self._databases if prewarm else ():
            database.prewarm()

    @contextmanager
    def restarted(self, options: str) -> Iterator[None]:
        """Run the servers with other command-line options for a while."""
        with ExitStack() as stack:
            for host in self._hosts.values():
                stack.enter_context(host.restarted(options))
            yield

    def slow_peer(self, name: str, measure: Callable[[], Figures]) -> Figures:
        """Return `measure()`, or with --reuse what it last returned. That must suit JSON."""
        path = CACHE / f"peer-figures/{self._label}-{digest(self._spec, name)}.json"
        if not (self._reuse and path.exists()):
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(measure()))
        figures: Figures = json.loads(path.read_text())
        return figures

    def row(self, cells: report.Row) -> None:
        """Add a row to the case's table."""
        self._rows.append({"Data": self._spec.rpartition("/")[2], **cells})

    def plot(self, curves: Mapping[str, Sequence[Point]]) -> None:
        """Plot recall against throughput, and list the points."""
        path = RESULTS / f"{self._label}-{table_name(self._spec)}.png"
        report.plot(path, self._spec, curves)
        print(f"Wrote {path.relative_to(ROOT)}")
        for name, points in curves.items():
            self.row({"Index": name, "Points": ", ".join(map(report.point, points))})

    def run(self, label: str, chosen: Case, spec: str) -> list[report.Row]:
        self._label, self._spec, self._databases, self._rows = label, spec, [], []
        try:
            chosen.function(self, spec)
        except _PreparedError:
            return []
        return self._rows
