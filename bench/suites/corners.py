"""Every method at the ends of its range: few and many rows, dimensions, results and clients.

pg_braid has no option or setting here. A vector peer searches at the least effort that reaches
recall 0.95, by its index or its planner's choice if that is faster. Each cell is our lead, and our
time.
"""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import starmap
from typing import Any

from bench.data import text, vectors
from bench.databases import Database, digest
from bench.harness import OURS, Bench, case
from bench.memory import private_bytes
from bench.recall import OPERATORS, Searcher
from bench.report import duration, lead, megabytes
from bench.suites import text as text_suite
from bench.timing import Parameter, SqlQueries, race, timed

_QUERIES = 64
_DEPTHS = (1, 10, 1000)
_WRITTEN_ROWS = 100
_SLOW_BUILD_SECONDS = 3  # Such a build is timed only when its database is prepared.
_PGVECTOR_DIMENSIONS = 2000  # Past these, it indexes only halfvec.
_ENGLISH = "text_config = 'english'"
_RIVALS = {"hnsw": "hnsw", "ivfpq": "ivfflat", "ivfflat": "ivfflat", "lsh": "ivfflat"}


@dataclass(frozen=True)
class _Search:
    database: Database
    distance: str
    parameters: Sequence[Parameter]
    settings: Callable[[int], Mapping[str, object]] = lambda k: {}

    def queries(self, k: int, **options: Any) -> SqlQueries:
        statement = f"SELECT id, {self.distance} AS d FROM items ORDER BY d LIMIT {k}"
        settings = self.settings(k)
        return self.database.queries(
            statement, self.parameters, settings=settings, **options
        ).pinned()


def _first_query(search: _Search) -> float:
    first = partial(replace(search, parameters=search.parameters[:1]).queries, 10, prepared=False)
    return timed(first().run, range(1))


def _backend_bytes(queries: SqlQueries) -> float:
    return statistics.median(map(private_bytes, queries.backends))


def _reads(sides: Sequence[_Search]) -> dict[str, str]:
    shapes: dict[str, dict[str, Any]] = {
        "k = 1": {"k": 1},
        "k = 1,000": {"k": 1000},
        "Unprepared": {"k": 10, "prepared": False},
        "2 clients": {"k": 10, "clients": 2},
        "32 clients": {"k": 10, "clients": 32},
    }
    cells = {}
    for label, shape in shapes.items():
        clients = shape.get("clients", 1)
        # Each client gets enough queries to outweigh the start of its thread.
        longer = (replace(side, parameters=[*side.parameters] * min(clients, 8)) for side in sides)
        queries = dict(enumerate(side.queries(**shape) for side in longer))
        times = race(queries, 0.3, patience=0.2, step=4 * clients if clients > 1 else 1)
        cells[label] = lead(*times.values())
    cells["Backend"] = ", ".join(megabytes(_backend_bytes(crowd)) for crowd in queries.values())
    turns = [[_first_query(side) for side in sides] for _ in range(7)]
    cells["First query"] = ", ".join(
        duration(statistics.median(t)) for t in zip(*turns, strict=True)
    )
    return cells


def _writes(database: Database) -> list[float]:
    """The median seconds for a build, for an INSERT of one row, and for a VACUUM of a few rows."""
    is_slow = database.build_seconds > _SLOW_BUILD_SECONDS
    index = database.value(
        "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = 'items'::regclass"
    )
    rounds = []
    with database.copy() as copy, copy.connect() as connection:
        run = partial(timed, connection.execute)
        run(f"CREATE TABLE gone AS TABLE items LIMIT {_WRITTEN_ROWS}")
        insert = copy.queries(
            "INSERT INTO items SELECT * FROM gone WHERE id = $1", range(_WRITTEN_ROWS)
        ).pinned()
        for _ in range(1 if is_slow else 3):
            build = database.build_seconds if is_slow else run(f"REINDEX INDEX {index}")
            run("DELETE FROM items WHERE id IN (SELECT id FROM gone)")
            vacuum = run("VACUUM (INDEX_CLEANUP ON) items")
            rounds.append((build, timed(insert.run, range(len(insert))) / len(insert), vacuum))
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _sweep(bench: Bench, pairs: Mapping[str, Sequence[_Search]], notes: Mapping[str, str]) -> None:
    bench.start_timing()
    writes = cache(_writes)  # A peer may stand in several pairs.
    for label, sides in pairs.items():
        cells = _reads(sides)
        times = zip(*(writes(side.database) for side in sides), strict=True)
        cells |= dict(zip(("Build", "INSERT", "VACUUM"), starmap(lead, times), strict=True))
        bench.row({"Index": label, **cells, **({"Recall": notes[label]} if notes else {})})


def _vector_search(
    bench: Bench, extension: str, spec: str, method: str, options: str = ""
) -> _Search:
    data = vectors.load(spec)
    kind, setup, queries = "vector", "", data.queries[:_QUERIES]
    if data.dimensions > _PGVECTOR_DIMENSIONS:
        kind, queries = "halfvec", queries.astype("f2")
        setup = f"ALTER TABLE items ALTER embedding TYPE halfvec({data.dimensions})"
    index = f"CREATE INDEX ON items USING {method} (embedding {kind}_{data.metric}_ops)"
    database = bench.database(extension, spec, _with(index, options), setup)
    return _Search(database, f"embedding {OPERATORS[data.metric]} $1", list(queries))


def _with(index: str, options: str) -> str:
    return f"{index} WITH ({options})" if options else index


def _tuned_pgvector(bench: Bench, spec: str, method: str, options: str = "") -> _Search:
    data = vectors.load(spec)
    rows = len(data.rows)
    lists = max(1, min(rows // 1000, math.isqrt(rows)))  # As its manual advises.
    options = f"lists = {lists}" if method == "ivfflat" else options
    search = _vector_search(bench, "vector", spec, method, options)
    setting, most = ("hnsw.ef_search", 1000) if method == "hnsw" else ("ivfflat.probes", lists)

    def at(k: int, effort: int, seqscan: str = "off") -> SqlQueries:
        few = search.parameters[: 10 if k > 100 else None]
        chosen = {setting: effort, "enable_seqscan": seqscan}
        return replace(search, parameters=few, settings=lambda _: chosen).queries(k)

    def fastest(k: int) -> dict[str, object]:
        efforts = range(k if method == "hnsw" else 1, most + 1)
        version = digest(search.database.version, "by index")
        effort = Searcher(data, k, partial(at, k), efforts, version).effort_for(0.95)
        times = race({each: at(k, effort, each) for each in ("on", "off")}, 0, patience=0.05)
        return {setting: effort, "enable_seqscan": min(times, key=times.__getitem__)}

    return replace(search, settings={k: fastest(k) for k in _DEPTHS}.__getitem__)


def _sweep_vectors(bench: Bench, spec: str, indexes: Sequence[tuple[str, str]]) -> None:
    data = vectors.load(spec)
    peer_for = cache(partial(_tuned_pgvector, bench, spec))
    pairs, recalls = {}, {}
    for method, options in indexes:
        ours = _vector_search(bench, OURS, spec, method, options)
        shared = options if "ef_construction" in options else ""
        label = _with(method, options)
        pairs[label] = (ours, peer_for(_RIVALS[method], shared))
        found = (data.recall(ours.queries(k).answers(), k) for k in _DEPTHS)
        recalls[label] = ", ".join(f"{recall:.2f}" for recall in found)
    _sweep(bench, pairs, recalls)


@case("points:1000", "points", "wide3072:1000", "wide3072:20000")
def vector(bench: Bench, spec: str) -> None:
    """Against pgvector's hnsw, and its ivfflat for the list methods. Recall is ours, at each k."""
    is_cosine = vectors.load(spec).metric == "cosine"
    _sweep_vectors(bench, spec, [(name, "") for name in _RIVALS if name != "lsh" or is_cosine])


@case("wide1536:10000")
def vector_options(bench: Bench, spec: str) -> None:
    """The same with each option of an index. pgvector gets only `m` and `ef_construction`."""
    options = {
        "hnsw": [
            "m = 32, ef_construction = 128",
            *(f"quantizer = {name}" for name in ("none", "sq8", "sq4", "pq")),
            "target_recall = 0.99",
        ],
        "ivfpq": ["lists = 10", "subvectors = 96", "bits = 8", "opq = true", "target_recall = 1"],
        "ivfflat": ["lists = 10", "target_recall = 1"],
        "lsh": ["bits = 4", "tables = 16"],
    }
    _sweep_vectors(bench, spec, [(name, each) for name in options for each in options[name]])


def _sweep_documents(bench: Bench, spec: str, options: Sequence[tuple[str, str]]) -> None:
    def search(side: str, chosen: str) -> _Search:
        database = bench.database(side, spec, _with(text_suite.INDEX[OURS], chosen))
        return _Search(database, text_suite.DISTANCE, text.questions()[-_QUERIES:])

    if bench.has(text_suite.PEER):
        pairs = {
            _with("bm25", ours): (search(OURS, ours), search(text_suite.PEER, theirs))
            for ours, theirs in options
        }
        _sweep(bench, pairs, {})


@case("text:1000", "spliced:2000000", "chapters:1000")
def documents(bench: Bench, spec: str) -> None:
    """Against pg_textsearch, with questions that the other suites do not ask."""
    _sweep_documents(bench, spec, [("", _ENGLISH)])


@case("text:20000")
def document_options(bench: Bench, spec: str) -> None:
    """The same with each option of an index, and the nearest that pg_textsearch has."""
    options = [
        ("language = none", "text_config = simple"),
        ("language = german", "text_config = german"),
        ("stopwords = false", _ENGLISH),
        (_ENGLISH, _ENGLISH),
        ("k1 = 2, b = 0.2", f"{_ENGLISH}, k1 = 2, b = 0.2"),
    ]
    _sweep_documents(bench, spec, options)
