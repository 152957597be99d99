"""Timing of queries, in alternating rounds."""

import math
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Protocol, TypeVar

import numpy as np
import psycopg
from psycopg import pq

from bench.data.embedding import Vectors
from bench.tables import vector_bytes

Parameter = Vectors | str | int | float
Key = TypeVar("Key")

_BLOCKS = 5
_MAX_PASSES = 15


class Workload(Protocol):
    """A list of queries."""

    def __len__(self) -> int: ...

    def run(self, queries: range) -> object:
        """Answer these queries, as fast as can be."""

    def answers(self) -> Sequence[Sequence[int]]:
        """The ids that each query returns."""


def _as_text(parameter: Parameter) -> bytes:
    if isinstance(parameter, np.ndarray):
        return f"[{','.join(map(str, parameter))}]".encode()
    return str(parameter).encode()


class SqlQueries:
    """One statement with $1, $2, ..., run once for each parameter or tuple of parameters.

    It calls libpq directly, and reads no result while it is timed. A prepared statement gets its
    vectors in binary; an unprepared one gets every parameter as a literal.
    """

    def __init__(
        self,
        dsn: str,
        statement: str,
        parameters: Vectors | Sequence[Parameter | tuple[Parameter, ...]],
        *,
        settings: Mapping[str, object] | None = None,
        prepared: bool = True,
        clients: int = 1,
    ) -> None:
        self._connections = [pq.PGconn.connect(dsn.encode()) for _ in range(clients)]
        self._statement = statement.encode()
        self._prepared = prepared
        self._rows = [row if isinstance(row, tuple) else (row,) for row in parameters]
        for connection in self._connections:
            for name, value in (settings or {}).items():
                _checked(connection.exec_(f"SET {name} = '{value}'".encode()))
            if prepared:
                _checked(connection.prepare(b"query", self._statement))
        self._formats = [int(isinstance(value, np.ndarray)) for value in self._rows[0]]
        self._values = [
            [vector_bytes(v) if isinstance(v, np.ndarray) else _as_text(v) for v in row]
            for row in self._rows
        ]
        self._texts = [] if prepared else [self._with_literals(row) for row in self._rows]

    def pinned(self) -> "SqlQueries":
        """Keep a lone backend on one core. Waking another takes as long as a short query."""
        if len(self.backends) == 1:
            pin(self.backends[0])
        return self

    def _with_literals(self, row: tuple[Parameter, ...]) -> bytes:
        quote = pq.Escaping(self._connections[0]).escape_literal
        return re.sub(rb"\$(\d+)", lambda m: quote(_as_text(row[int(m[1]) - 1])), self._statement)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def backends(self) -> list[int]:
        """The process ids of the server's side."""
        return [connection.backend_pid for connection in self._connections]

    def _send(self, connection: pq.abc.PGconn, queries: range) -> list[pq.abc.PGresult]:
        if not self._prepared:
            return [connection.exec_(self._texts[i]) for i in queries]
        return [connection.exec_prepared(b"query", self._values[i], self._formats) for i in queries]

    def run(self, queries: range) -> list[pq.abc.PGresult]:
        clients = len(self._connections)
        if clients == 1:
            results = self._send(self._connections[0], queries)
        else:
            shares = [queries[client::clients] for client in range(clients)]
            with ThreadPoolExecutor(clients) as pool:  # libpq runs without Python's lock.
                results = [
                    r for part in pool.map(self._send, self._connections, shares) for r in part
                ]
        return [_checked(result) for result in results]

    def rows(self) -> list[list[tuple[str, ...]]]:
        """Each query's rows, as text. NULL is the empty string."""
        results = map(_checked, self._send(self._connections[0], range(len(self))))
        return [
            [
                tuple((result.get_value(row, c) or b"").decode() for c in range(result.nfields))
                for row in range(result.ntuples)
            ]
            for result in results
        ]

    def answers(self) -> list[list[int]]:
        return [[int(row[0]) for row in rows] for rows in self.rows()]

    def plan(self) -> str:
        """The plan of the first query."""
        explain = b"EXPLAIN (COSTS OFF) " + self._with_literals(self._rows[0])
        result = _checked(self._connections[0].exec_(explain))
        lines = (result.get_value(row, 0) or b"" for row in range(result.ntuples))
        return b"\n".join(line[:200] for line in lines).decode(errors="replace")


def pin(backend: int) -> None:
    os.sched_setaffinity(backend, [max(os.sched_getaffinity(0))])


def _checked(result: pq.abc.PGresult) -> pq.abc.PGresult:
    if result.status == pq.ExecStatus.FATAL_ERROR:
        raise psycopg.DatabaseError(result.error_message.decode())
    return result


class Calls:
    """A function called once for each argument: a peer that runs in this process."""

    def __init__(self, call: Callable[..., Sequence[int]], arguments: Vectors | Sequence[object]):
        self._call = call
        self._arguments = list(arguments)

    def __len__(self) -> int:
        return len(self._arguments)

    def run(self, queries: range) -> list[Sequence[int]]:
        return [self._call(self._arguments[i]) for i in queries]

    def answers(self) -> list[Sequence[int]]:
        return self.run(range(len(self)))


def timed(action: Callable[..., object], *arguments: object) -> float:
    """Return the seconds that one call takes."""
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def _blocks(count: int, step: int) -> list[range]:
    steps = math.ceil(count / step)
    edges = (min(count, steps * i // _BLOCKS * step) for i in range(_BLOCKS + 1))
    return [range(a, b) for a, b in pairwise(edges)]


def _warm_up(workload: Workload, limit: int, seconds: float, step: int) -> int:
    """Run up to `limit` queries. Return the limit, lowered if they take more than `seconds`."""
    deadline = time.perf_counter() + seconds
    count = min(limit, len(workload))
    for first in range(0, count, step):
        workload.run(range(first, min(first + step, count)))
        if time.perf_counter() > deadline and first + step < count:
            return first + step
    return limit


def race(
    contenders: Mapping[Key, Workload], seconds: float = 2, *, patience: float = 3, step: int = 1
) -> dict[Key, float]:
    """Return each contender's seconds per query.

    A pass that warms up keeps as many of the first queries, by whole steps, as the slowest answers
    in `patience` seconds. Then the contenders take turns, a fifth of those queries at a time, for
    as many passes as begin within `seconds`. Each fifth counts with its median time.
    """
    limit = sys.maxsize
    for workload in contenders.values():
        limit = _warm_up(workload, limit, patience, step)
    counts = {key: min(limit, len(workload)) for key, workload in contenders.items()}
    times: dict[Key, list[list[float]]] = {key: [[] for _ in range(_BLOCKS)] for key in contenders}
    deadline = time.perf_counter() + seconds
    for _ in range(_MAX_PASSES):
        for block in range(_BLOCKS):
            for key, workload in contenders.items():
                queries = _blocks(counts[key], step)[block]
                times[key][block].append(timed(workload.run, queries) if queries else 0)
        if time.perf_counter() > deadline:
            break
    return {key: sum(map(statistics.median, times[key])) / counts[key] for key in times}
