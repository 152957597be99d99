"""ivfpq, ivfflat, lsh and exact search, beside pgvector, VectorChord and faiss.

Our effort is the `target_recall` setting, which fixes both the lists read and the rows reranked.
An effort of e aims for 1 - 0.9 / 2^(e / 8).
"""

import math
import statistics
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import recall
from bench.data import vectors
from bench.data.embedding import normalized
from bench.data.vectors import Dataset
from bench.databases import Database, digest
from bench.harness import OURS, Bench, case
from bench.memory import peak_memory
from bench.recall import Point, Searcher, nearest_query, sql_searcher
from bench.report import duration, megabytes, point, ratio
from bench.suites import hnsw
from bench.tables import create_table
from bench.timing import Calls, Workload, race, timed
from bench.vectorchord import vchordrq_index, vchordrq_searchers
from scripts.cache import cached

SETS = ("words", "passages")
PEER_LISTS = 1000
EFFORTS = range(1, 65)

_PEER = "pgvector ivfflat"
_SLOW_QUERIES = 250  # For comparisons with a peer that takes milliseconds.
_EVERY_LIST = 32768
_INDEX_ONLY = {"enable_seqscan": "off"}
_ONE_PROCESS = {"max_parallel_workers_per_gather": 0}


def _create_index(data: Dataset, method: str, options: str = "") -> str:
    index = f"CREATE INDEX ON items USING {method} (embedding vector_{data.metric}_ops)"
    return f"{index} WITH ({options})" if options else index


def _methods(data: Dataset) -> list[str]:
    return ["ivfpq", "ivfflat", *(["lsh"] if data.metric == "cosine" else [])]


def _peer_index(data: Dataset) -> str:
    return _create_index(data, "ivfflat", f"lists = {PEER_LISTS}")


def _first_queries(spec: str) -> Dataset:
    data = vectors.load(spec)
    data.truth  # noqa: B018 - Cached for all the queries, before they are cut.
    return replace(data, queries=data.queries[:_SLOW_QUERIES])


def effort_setting(method: str, effort: int) -> dict[str, float]:
    return {f"{method}.target_recall": 1 - 0.9 / 2 ** (effort / 8)}


def _searcher(database: Database, data: Dataset, method: str, probes: int = 0) -> Searcher:
    def at(effort: int) -> Workload:
        settings = {**_INDEX_ONLY, f"{method}.probes": probes, **effort_setting(method, effort)}
        return database.queries(nearest_query(data, 10), data.queries, settings=settings)

    return Searcher(data, 10, at, EFFORTS, digest(database.version, len(data.queries), probes))


def _ours(bench: Bench, spec: str, data: Dataset, method: str) -> Searcher:
    return _searcher(bench.database(OURS, spec, _create_index(data, method)), data, method)


def _pgvector(bench: Bench, spec: str, data: Dataset) -> Searcher:
    database = bench.database("vector", spec, _peer_index(data))
    return sql_searcher(database, data, "ivfflat.probes", range(4, PEER_LISTS + 1))


def _faiss(data: Dataset, rerank_factor: int) -> Searcher:
    """4-bit codes of two dimensions each, scanned by shuffles, and refined by 8-bit ones."""
    import faiss

    def prepared(rows: Any) -> Any:
        return normalized(rows) if data.metric == "cosine" else rows

    def build_and_save(path: Path) -> None:
        print(f"Building faiss's index of {data.name}", flush=True)
        recipe = f"IVF1024,PQ{data.dimensions // 2}x4fs,Refine(SQ8)"
        metric = faiss.METRIC_L2 if data.metric == "l2" else faiss.METRIC_INNER_PRODUCT
        new = faiss.index_factory(data.dimensions, recipe, metric)
        faiss.extract_index_ivf(new).cp.spherical = data.metric == "cosine"
        new.train(prepared(data.rows[: 64 * 1024]))
        new.add(prepared(data.rows))
        faiss.write_index(new, str(path))

    path = cached(f"faiss/{data.name}-{len(data.rows)}-{data.metric}", build_and_save)
    index = faiss.read_index(str(path))
    faiss.omp_set_num_threads(1)

    def at(effort: int) -> Calls:
        lists = faiss.SearchParametersIVF(nprobe=effort)
        both = faiss.IndexRefineSearchParameters(k_factor=rerank_factor, base_index_params=lists)
        return Calls(
            lambda query: index.search(query, 10, params=both)[1][0],
            list(prepared(data.queries)[:, np.newaxis]),
        )

    version = digest(path.stat().st_mtime_ns, rerank_factor, len(data.queries))
    return Searcher(data, 10, at, range(1, 1025), version)


def _race_at(bench: Bench, searchers: Mapping[str, Searcher], target: float) -> dict[str, Point]:
    for searcher in searchers.values():
        searcher.effort_for(target)
    bench.start_timing()
    return recall.at_recall(searchers, target)


def _best(points: Iterable[Point]) -> Point:
    return min(points, key=lambda found: (found.recall < 0.95, found.seconds))


@case(*SETS)
def query(bench: Bench, spec: str) -> None:
    """The 10 nearest ids at recall 0.95, prepared. In brackets: the recall, and the effort."""
    data = _first_queries(spec)
    searchers = {method: _ours(bench, spec, data, method) for method in ("ivfpq", "ivfflat")}
    searchers[_PEER] = _pgvector(bench, spec, data)
    points = _race_at(bench, searchers, 0.95)
    leads = {
        f"{method}'s lead": ratio(points[_PEER].seconds, points[method].seconds)
        for method in ("ivfpq", "ivfflat")
    }
    bench.row({**{name: point(found) for name, found in points.items()}, **leads})


@case(*SETS)
def vchordrq(bench: Bench, spec: str) -> None:
    """ivfpq against VectorChord's vchordrq at recall 0.95, if that is installed."""
    if not bench.has("vchord"):
        return
    data = vectors.load(spec)
    searchers = {"ivfpq": _ours(bench, spec, data, "ivfpq"), **vchordrq_searchers(bench, spec)}
    points = _race_at(bench, searchers, 0.95)
    ours, best = points.pop("ivfpq"), _best(points.values())
    lead = ratio(best.seconds, ours.seconds)
    bench.row({"ivfpq": point(ours), "vchordrq": point(best), "Lead": lead})


@case(*SETS)
def faiss(bench: Bench, spec: str) -> None:
    """ivfpq through SQL at recall 0.95, against faiss called in the client's own process.

    faiss has 1,024 lists and 4-bit codes, and the faster of two depths of 8-bit refinement.
    """
    data = vectors.load(spec)
    searchers = {f"{factor}0 refined": _faiss(data, factor) for factor in (8, 16)}
    points = _race_at(bench, {"ivfpq": _ours(bench, spec, data, "ivfpq"), **searchers}, 0.95)
    ours, best = points.pop("ivfpq"), _best(points.values())
    share = f"{ours.seconds / best.seconds:.2f}"
    bench.row({"ivfpq": point(ours), "faiss": point(best), "Our time over faiss's": share})


@case("passages")
def lsh(bench: Bench, spec: str) -> None:
    """lsh at recall 0.9, against an exact scan in one process."""
    data = vectors.load(spec)
    searcher = _ours(bench, spec, data, "lsh")
    effort = searcher.effort_for(0.9)
    table = bench.database(OURS, spec)
    bench.start_timing()
    exact = table.queries(nearest_query(data, 10), data.queries[:20], settings=_ONE_PROCESS)
    times = race({"lsh": searcher.at(effort), "exact": exact})
    bench.row(
        {
            "lsh": point(Point(effort, searcher.recall(effort), times["lsh"])),
            "Exact scan": duration(times["exact"]),
            "Ratio": ratio(times["exact"], times["lsh"]),
        }
    )


@case(*SETS)
def curve(bench: Bench, spec: str) -> None:
    """Recall@10 against time, as the effort grows."""
    data = _first_queries(spec)
    methods = _methods(data)
    searchers = {method: _ours(bench, spec, data, method) for method in methods}
    efforts = {method: [4, 12, 20, 28, 36, 48] for method in methods}
    searchers[_PEER] = _pgvector(bench, spec, data)
    efforts[_PEER] = searchers[_PEER].curve_efforts(0.95)
    for name, searcher in searchers.items():
        for effort in efforts[name]:
            searcher.recall(effort)
    bench.start_timing()
    bench.plot(recall.measure(searchers, efforts))


def _mean_reranked(database: Database, data: Dataset, settings: Mapping[str, object]) -> float:
    explain = f"EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) {nearest_query(data, 10)}"
    plans = database.queries(explain, data.queries, settings=settings, prepared=False).rows()
    lines = (line for plan in plans for (line,) in plan if "Rows Reranked" in line)
    return statistics.fmean(int(line.partition(":")[2]) for line in lines)


@case("words_ip:100000")
def anisotropic(bench: Bench, spec: str) -> None:
    """Inner product by ivfpq, with codes chosen by each loss: rows reranked for a recall.

    Every list is read, so that only the codes lose neighbours.
    """
    data = vectors.load(spec)
    for name, options in (("Plain", "anisotropic = false"), ("Anisotropic", "")):
        database = bench.database(OURS, spec, _create_index(data, "ivfpq", options))
        searcher = _searcher(database, data, "ivfpq", _EVERY_LIST)
        cells = {}
        for target in (0.97, 0.99):
            effort = searcher.effort_for(target)
            settings = {"ivfpq.probes": _EVERY_LIST, **effort_setting("ivfpq", effort)}
            rows = _mean_reranked(database, data, settings)
            cells[f"Recall {target}"] = f"{rows:.0f} ({searcher.recall(effort):.3f})"
        bench.row({"Loss": name, **cells})


def build_cost(database: Database, index: str) -> list[float]:
    """The seconds and the bytes of an index, built on a copy."""
    with database.copy() as copy:
        return [copy.time(index), copy.index_bytes()]


def insert_cost(database: Database, data: Dataset, conversion: str = "embedding") -> float:
    """The seconds for each row of one INSERT of the queries, into a copy."""
    with database.copy() as copy:
        with copy.connect() as connection:
            create_table(connection, "new", data.queries)
        seconds = copy.time(f"INSERT INTO items SELECT -1 - id, {conversion} FROM new")
        return seconds / len(data.queries)


def _default_recall(database: Database, data: Dataset) -> float:
    queries = database.queries(nearest_query(data, 10), data.queries, settings=_INDEX_ONLY)
    return data.recall(queries.answers(), 10)


@case(*SETS)
def build(bench: Bench, spec: str) -> None:
    """CREATE INDEX on every core, and the index's size. In brackets: our recall with no setting."""
    data = vectors.load(spec)
    ours, peer = bench.database(OURS, spec), bench.database("vector", spec)
    others = {_PEER: (peer, _peer_index(data))}
    if bench.has("vchord"):
        table = bench.database("vchord", spec)
        others["vchordrq"] = (table, vchordrq_index(data))
        others["vchordrq, hierarchical"] = (table, vchordrq_index(data, quick=True))
    bench.start_timing(prewarm=False)

    figures = {
        name: bench.slow_peer(name, partial(build_cost, database, index))
        for name, (database, index) in others.items()
    }
    for name, (seconds, size) in figures.items():
        bench.row({"Index": name, "Build": duration(seconds), "Size": megabytes(size)})
    for method in _methods(data):
        with ours.copy() as copy:
            seconds, size = copy.time(_create_index(data, method)), copy.index_bytes()
            bench.row(
                {
                    "Index": f"{method} ({_default_recall(copy, data):.3f})",
                    "Build": duration(seconds),
                    "Size": megabytes(size),
                    "Leads": ", ".join(ratio(theirs, seconds) for theirs, _ in figures.values()),
                    "Share of size": f"{size / figures[_PEER][1]:.3f}",
                }
            )


@case(*SETS)
def build_32mb(bench: Bench, spec: str) -> None:
    """Our builds with `maintenance_work_mem` = 32MB, which allows one process.

    The peak is the growth of the server's private and dynamic shared memory.
    """
    data = vectors.load(spec)
    database = bench.database(OURS, spec)
    bench.start_timing(prewarm=False)
    for method in ("ivfpq", "ivfflat"):
        with database.copy() as copy:
            with peak_memory(copy.server) as peak:
                seconds = copy.time(_create_index(data, method), {"maintenance_work_mem": "32MB"})
            found = f"{_default_recall(copy, data):.3f}"
        cells = {"Build": duration(seconds), "Peak": megabytes(peak()), "Recall": found}
        bench.row({"Index": method, **cells})


@case(*SETS)
def insert(bench: Bench, spec: str) -> None:
    """One INSERT of the held-out queries into the full index: the time for each row."""
    data = vectors.load(spec)
    ours = bench.database(OURS, spec, _create_index(data, "ivfpq"))
    others = {"pgvector hnsw": hnsw.indexed(bench, "pgvector", spec)}
    if bench.has("vchord"):
        others["vchordrq"] = bench.database("vchord", spec, vchordrq_index(data))
    bench.start_timing(prewarm=False)
    seconds = insert_cost(ours, data)
    cells = {"ivfpq": duration(seconds)}
    for name, database in others.items():
        theirs = insert_cost(database, data)
        cells |= {name: duration(theirs), f"Lead over {name}": ratio(theirs, seconds)}
    bench.row(cells)


@case(*SETS)
def growth(bench: Bench, spec: str) -> None:
    """An ivfpq index made on an empty table, which INSERTs of 20 rows then fill.

    The longest of them shows the longest step of retraining. The peak is as for builds.
    """
    data = vectors.load(spec)
    fresh = bench.database(OURS, spec, _create_index(data, "ivfpq"))
    table = bench.database(OURS, spec)
    bench.start_timing(prewarm=False)
    with table.copy() as copy:
        copy.time(
            "ALTER TABLE items RENAME TO loaded; CREATE INDEX ON loaded (id);"
            f" CREATE TABLE items (LIKE loaded); {_create_index(data, 'ivfpq')}"
        )
        some = "INSERT INTO items SELECT * FROM loaded WHERE id >= %(at)s AND id < %(at)s + 20"
        with copy.connect() as connection, peak_memory(copy.server) as peak:
            connection.execute("SET enable_seqscan = off")
            start = time.perf_counter()
            stalls = [
                timed(connection.execute, some, {"at": at}) for at in range(0, len(data.rows), 20)
            ]
            seconds = time.perf_counter() - start
        bench.row(
            {
                "Each row": duration(seconds / len(data.rows)),
                "Longest INSERT": duration(max(stalls)),
                "Peak": megabytes(peak()),
                "Size": megabytes(copy.index_bytes()),
                "Recall": f"{_default_recall(copy, data):.3f}",
                "Recall if built last": f"{_default_recall(fresh, data):.3f}",
            }
        )


@case(*SETS)
def exact(bench: Bench, spec: str) -> None:
    """`braid_exact_knn` for 1,000 queries, against 1,000 times one of pgvector's exact scans.

    Ours runs in one process; pgvector may use every core.
    """
    data = vectors.load(spec)
    ours, peer = bench.database(OURS, spec), bench.database("vector", spec)
    bench.start_timing()
    count = 1000
    queries = np.tile(data.queries, (math.ceil(count / len(data.queries)), 1))[:count]
    with ours.connect() as connection:
        create_table(connection, "asked", queries)
    asked = "(SELECT array_agg(embedding) FROM asked)"
    search = (
        f"SELECT count(*) FROM braid_exact_knn('items', 'embedding', {asked}, 10, '{data.metric}')"
    )
    seconds = min(ours.time(search) for _ in range(2))
    theirs = count * race({"": peer.queries(nearest_query(data, 10), data.queries[:20])})[""]
    bench.row(
        {OURS: duration(seconds), "pgvector": duration(theirs), "Ratio": ratio(theirs, seconds)}
    )
