"""HNSW beside pgvector, VectorChord and hnswlib, all with m = 16 and ef_construction = 64."""

import statistics
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from bench import recall
from bench.data import vectors
from bench.data.vectors import Dataset
from bench.databases import Database
from bench.harness import OURS, Bench, case
from bench.memory import peak_memory
from bench.recall import Searcher, nearest_query, sql_searcher
from bench.report import duration, megabytes, point, ratio
from bench.tables import create_table
from bench.timing import Calls, Workload, race, timed
from bench.vectorchord import vchordg_searchers, vchordrq_searchers
from scripts.cache import cached

SETS = ("words", "fashion", "passages", "passages768")
M = 16
EF_CONSTRUCTION = 64

_EXTENSIONS = {OURS: "pg_braid", "pgvector": "vector"}
_PEER = "pgvector"
_INSERT_NEW = "INSERT INTO items SELECT -1 - id, embedding FROM new"


def _create_index(data: Dataset) -> str:
    return (
        f"CREATE INDEX ON items USING hnsw (embedding vector_{data.metric}_ops)"
        f" WITH (m = {M}, ef_construction = {EF_CONSTRUCTION})"
    )


def indexed(bench: Bench, side: str, spec: str) -> Database:
    return bench.database(_EXTENSIONS[side], spec, _create_index(vectors.load(spec)))


def _searcher(database: Database, data: Dataset, k: int = 10, **shape: Any) -> Searcher:
    return sql_searcher(database, data, "hnsw.ef_search", range(k, 1001), k, **shape)


def _searchers(bench: Bench, spec: str, k: int = 10, **shape: Any) -> dict[str, Searcher]:
    data = vectors.load(spec)
    return {side: _searcher(indexed(bench, side, spec), data, k, **shape) for side in _EXTENSIONS}


def _compare(bench: Bench, rows: Mapping[str, tuple[Mapping[str, Searcher], float]]) -> None:
    """Make a row of each set of searchers at its recall, with our lead over the best other."""
    for searchers, target in rows.values():
        for searcher in searchers.values():
            searcher.effort_for(target)
    bench.start_timing()
    for label, (searchers, target) in rows.items():
        points = recall.at_recall(searchers, target)
        peers = [found for name, found in points.items() if name != OURS]
        best = min(peers, key=lambda found: (found.recall < target, found.seconds))
        cells = {name: point(found) for name, found in points.items()}
        bench.row({"Query": label, **cells, "Ratio": ratio(best.seconds, points[OURS].seconds)})


@case(*SETS)
def query(bench: Bench, spec: str) -> None:
    """The 10 nearest ids at recall 0.95, prepared. In brackets: the recall, and `ef_search`."""
    _compare(bench, {"recall 0.95": (_searchers(bench, spec), 0.95)})


@case(*SETS)
def deep(bench: Bench, spec: str) -> None:
    """Higher recall, and more rows. pgvector's `ef_search` ends at 1,000, whatever its recall."""
    rows = {
        "recall 0.99": (_searchers(bench, spec), 0.99),
        "k = 100, recall 0.95": (_searchers(bench, spec, k=100), 0.95),
    }
    _compare(bench, rows)


@case(*SETS)
def shapes(bench: Bench, spec: str) -> None:
    """Other ways to ask, at recall 0.95. For two clients, the time is the inverse of throughput."""
    rows = {
        "with the distance": (_searchers(bench, spec, with_distance=True), 0.95),
        "unprepared literal": (_searchers(bench, spec, prepared=False), 0.95),
        "two clients": (_searchers(bench, spec, clients=2), 0.95),
    }
    _compare(bench, rows)


def _hnswlib(data: Dataset) -> Searcher:
    import hnswlib

    def build_and_save(path: Path) -> None:
        print(f"Building hnswlib's index of {data.name}", flush=True)
        new = hnswlib.Index(data.metric, data.dimensions)
        new.init_index(len(data.rows), M, EF_CONSTRUCTION)
        new.add_items(data.rows)
        new.save_index(str(path))

    path = cached(f"hnswlib/{data.name}", build_and_save)
    index = hnswlib.Index(data.metric, data.dimensions)
    index.load_index(str(path))

    def search(effort: int, vector: object) -> Any:
        index.set_ef(effort)
        return index.knn_query(vector, 10, num_threads=1)[0][0]

    def at(effort: int) -> Calls:
        return Calls(partial(search, effort), data.queries)

    return Searcher(data, 10, at, range(10, 4001), f"hnswlib{path.stat().st_mtime_ns}")


@case(*SETS)
def hnswlib(bench: Bench, spec: str) -> None:
    """pg_braid through SQL, against hnswlib called in the client's own process."""
    data = vectors.load(spec)
    searchers = {"hnswlib": _hnswlib(data), OURS: _searcher(indexed(bench, OURS, spec), data)}
    _compare(bench, {f"recall {target}": (searchers, target) for target in (0.95, 0.99)})
    no_search = "SELECT id FROM items WHERE $1::vector IS NOT NULL LIMIT 10"
    floor = race({OURS: indexed(bench, OURS, spec).queries(no_search, data.queries)}, 0.5)
    bench.row({"Query": "any ten rows", OURS: duration(floor[OURS])})


def _against_vectorchord(
    bench: Bench, spec: str, peer: Callable[[Bench, str, int], dict[str, Searcher]]
) -> None:
    if not bench.has("vchord"):
        print("Skipped: VectorChord is not installed")
        return

    def searchers(k: int) -> dict[str, Searcher]:
        ours = _searcher(indexed(bench, OURS, spec), vectors.load(spec), k)
        return {OURS: ours, **peer(bench, spec, k)}

    rows = {f"recall {target}": (searchers(10), target) for target in (0.95, 0.99)}
    _compare(bench, rows | {"k = 100, recall 0.95": (searchers(100), 0.95)})


@case(*SETS)
def vchordrq(bench: Bench, spec: str) -> None:
    """Against VectorChord's inverted index."""
    _against_vectorchord(bench, spec, vchordrq_searchers)


@case("words:50000", "fashion", "passages768")
def vchordg(bench: Bench, spec: str) -> None:
    """Against VectorChord's graph, on fewer rows, since it is slow to build."""
    _against_vectorchord(bench, spec, vchordg_searchers)


@case(*SETS)
def curve(bench: Bench, spec: str) -> None:
    """Recall@10 against time, as `ef_search` doubles."""
    searchers = _searchers(bench, spec)
    searchers["hnswlib, in process"] = _hnswlib(vectors.load(spec))
    for searcher in searchers.values():
        searcher.curve_efforts()
    bench.start_timing()
    bench.plot(recall.curves(searchers))


def _cold_seconds(database: Database, queries: Workload) -> float:
    """The median of five rounds of four queries, each begun with nothing in the kernel's cache."""
    rounds = []
    for first in range(0, 20, 4):
        database.leave_kernel_cache()
        rounds.append(timed(queries.run, range(first, first + 4)) / 4)
    return statistics.median(rounds)


@case(*SETS)
def small_buffers(bench: Bench, spec: str) -> None:
    """Recall 0.95 with `shared_buffers` at a quarter of our index."""
    searchers = _searchers(bench, spec)
    databases = {side: indexed(bench, side, spec) for side in searchers}
    efforts = {side: searcher.effort_for(0.95) for side, searcher in searchers.items()}
    size = databases[OURS].index_bytes() // 4
    bench.start_timing()
    with bench.restarted(f"-c shared_buffers={size // 1024}kB"):
        queries = {side: searchers[side].at(effort) for side, effort in efforts.items()}
        warm = race(queries)
        cold = {side: _cold_seconds(databases[side], queries[side]) for side in queries}
    for cache, times in (("warm", warm), ("cold", cold)):
        cells = {side: duration(seconds) for side, seconds in times.items()}
        lead = ratio(times[_PEER], times[OURS])
        bench.row({"Buffers": megabytes(size), "Kernel's cache": cache, **cells, "Ratio": lead})


@case(*SETS, "words_ip", "words_l2")
def defaults(bench: Bench, spec: str) -> None:
    """Recall@10 and time with no option or setting, for an index made after the rows and before."""
    data = vectors.load(spec)
    index = f"CREATE INDEX ON items USING hnsw (embedding vector_{data.metric}_ops)"
    refill = f"TRUNCATE items; {index}; INSERT INTO items TABLE loaded; ANALYZE items"
    databases = {
        "Index last": bench.database(OURS, spec, index),
        "Index first": bench.database(OURS, spec, refill, "CREATE TABLE loaded AS TABLE items"),
    }
    bench.start_timing()
    queries = {n: db.queries(nearest_query(data, 10), data.queries) for n, db in databases.items()}
    bench.row(
        {
            name: f"{data.recall(queries[name].answers(), 10):.3f} in {duration(seconds)}"
            for name, seconds in race(queries).items()
        }
    )


def _both(
    bench: Bench, databases: Mapping[str, Database], measure: Callable[[Database], list[float]]
) -> tuple[list[float], list[float]]:
    """Measure a copy of our database, and of pgvector's."""

    def on_copy(side: str) -> list[float]:
        with databases[side].copy() as copy:
            return measure(copy)

    bench.start_timing(prewarm=False)
    return on_copy(OURS), bench.slow_peer(_PEER, partial(on_copy, _PEER))


def _recall_at_40(database: Database, data: Dataset) -> float:
    return _searcher(database, data).recall(40)


@case(*SETS)
def build(bench: Bench, spec: str) -> None:
    """CREATE INDEX on every core. In brackets: recall@10 at `ef_search` = 40."""
    data = vectors.load(spec)

    def measure(copy: Database) -> list[float]:
        return [copy.time(_create_index(data)), _recall_at_40(copy, data), copy.index_bytes()]

    databases = {side: bench.database(name, spec) for side, name in _EXTENSIONS.items()}
    ours, peer = _both(bench, databases, measure)
    bench.row(
        {
            OURS: f"{duration(ours[0])} ({ours[1]:.3f})",
            _PEER: f"{duration(peer[0])} ({peer[1]:.3f})",
            "Ratio": ratio(peer[0], ours[0]),
            "Our size": megabytes(ours[2]),
            "pgvector's size": megabytes(peer[2]),
            "Share": f"{ours[2] / peer[2]:.2f}",
        }
    )


@case(*SETS)
def build_64mb(bench: Bench, spec: str) -> None:
    """Our build with `maintenance_work_mem` = 64MB, against 2GB. In brackets: recall as above.

    The peak is the growth of the server's private and dynamic shared memory, sampled every 20 ms.
    """
    data = vectors.load(spec)
    database = bench.database(OURS, spec)
    bench.start_timing(prewarm=False)
    cells, seconds = {}, {}
    for memory in ("2GB", "64MB"):
        with database.copy() as copy:
            with peak_memory(copy.server) as peak:
                seconds[memory] = copy.time(_create_index(data), {"maintenance_work_mem": memory})
            cells[memory] = f"{duration(seconds[memory])} ({_recall_at_40(copy, data):.3f})"
            cells[f"Peak at {memory}"] = megabytes(peak())
    bench.row({**cells, "Slower by": ratio(seconds["64MB"], seconds["2GB"])})


@case("large:200000", "large")
def scale(bench: Bench, spec: str) -> None:
    """Our build with 2GB of memory, and a query with no settings. In brackets: its recall@10."""
    data = vectors.load(spec)
    database = bench.database(OURS, spec)
    bench.start_timing(prewarm=False)
    with peak_memory(database.server) as peak:
        seconds = database.time(_create_index(data))
    try:
        queries = database.queries(nearest_query(data, 10), data.queries)
        found = data.recall(queries.answers(), 10)
        bench.row(
            {
                "Build": duration(seconds),
                "Peak": megabytes(peak()),
                "Size": megabytes(database.index_bytes()),
                "Query": f"{duration(race({OURS: queries})[OURS])} ({found:.3f})",
            }
        )
    finally:
        database.time("DROP INDEX items_embedding_idx")


def _cost_per_row(database: Database, statement: str, rows: int) -> list[float]:
    """Seconds, and bytes of WAL."""
    database.time("CHECKPOINT")
    start = database.value("SELECT pg_current_wal_insert_lsn()::text")
    seconds = database.time(statement)
    wal = database.value(f"SELECT (pg_current_wal_insert_lsn() - '{start}')::float8")
    return [seconds / rows, wal / rows]


def _time_and_wal(cost: list[float]) -> str:
    return f"{duration(cost[0])}, {cost[1] / 1000:.0f} kB"


@case(*SETS)
def insert(bench: Bench, spec: str) -> None:
    """One INSERT of the held-out queries into the full index: time and WAL for each row."""
    data = vectors.load(spec)

    def measure(copy: Database) -> list[float]:
        with copy.connect() as connection:
            create_table(connection, "new", data.queries)
        return _cost_per_row(copy, _INSERT_NEW, len(data.queries))

    ours, peer = _both(bench, {side: indexed(bench, side, spec) for side in _EXTENSIONS}, measure)
    bench.row(
        {OURS: _time_and_wal(ours), _PEER: _time_and_wal(peer), "Ratio": ratio(peer[0], ours[0])}
    )


@case(*SETS)
def update(bench: Bench, spec: str) -> None:
    """Our time and WAL for each row, for new rows and for new versions with the same vector."""
    data = vectors.load(spec)
    count = len(data.queries)
    statements = {
        "INSERT": _INSERT_NEW,
        "UPDATE": f"UPDATE items SET id = id + {len(data.rows)} WHERE id BETWEEN 0 AND {count - 1}",
    }
    database = indexed(bench, OURS, spec)
    bench.start_timing(prewarm=False)
    with database.copy() as copy:
        copy.time("CREATE INDEX ON items (id)")  # So that no update is heap-only.
        with copy.connect() as connection:
            create_table(connection, "new", data.queries)
        costs = {name: _cost_per_row(copy, sql, count) for name, sql in statements.items()}
    bench.row({name: _time_and_wal(cost) for name, cost in costs.items()})


@case(*SETS)
def vacuum(bench: Bench, spec: str) -> None:
    """VACUUM after deleting a tenth of the rows. In brackets: recall after it, as above."""
    data = vectors.load(spec)
    kept = len(data.rows) * 9 // 10  # The rows are shuffled, so the last tenth is a fair sample.
    rest = vectors.load(f"{spec.partition(':')[0]}:{kept}")

    def measure(copy: Database) -> list[float]:
        copy.time(f"DELETE FROM items WHERE id >= {kept}")
        return [copy.time("VACUUM items"), _recall_at_40(copy, rest)]

    ours, peer = _both(bench, {side: indexed(bench, side, spec) for side in _EXTENSIONS}, measure)
    bench.row(
        {
            OURS: f"{duration(ours[0])} ({ours[1]:.3f})",
            _PEER: f"{duration(peer[0])} ({peer[1]:.3f})",
            "Ratio": ratio(peer[0], ours[0]),
        }
    )


@case("words:30000", "fashion:30000")
def churn(bench: Bench, spec: str) -> None:
    """Our index when fresh, and after every row has been replaced five times, a tenth at a time."""
    data = vectors.load(spec)
    database = indexed(bench, OURS, spec)
    bench.start_timing(prewarm=False)
    with database.copy() as copy:
        for step in range(50):
            gone = f"DELETE FROM items WHERE id % 10 = {step % 10} RETURNING *"
            copy.time(f"WITH gone AS ({gone}) INSERT INTO items TABLE gone")
            copy.time("VACUUM items")
        bench.row(
            {
                name: f"{megabytes(db.index_bytes())} ({_recall_at_40(db, data):.3f})"
                for name, db in {"Fresh": database, "Replaced": copy}.items()
            }
        )
