"""Filtered search beside pgvector and pg_textsearch.

Each row is in two of 1,000 groups: `scattered`, at random, and `topic`, by its distance from one
row. So `topic < 10` keeps the 1% nearest to that row, and points away from most queries.
"""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import psycopg

from bench.data import text, vectors
from bench.data.vectors import cached_array, exact_neighbours
from bench.databases import Database, digest
from bench.harness import OURS, RESULTS, Bench, case
from bench.report import duration, ratio
from bench.tables import table_name
from bench.timing import SqlQueries, race, timed
from scripts.cache import cached

SETS = ("words", "passages")
VECTOR_METHODS = ("hnsw", "ivfpq", "ivfflat", "lsh")
GROUPS = 1000
KEPT_GROUPS = (500, 100, 10, 1)
FAMILIES = ("scattered", "topic")
K = 10
TARGET_RECALL = 0.95
TIMED_QUERIES = 50
CHECKED_QUERIES = 200

_SCATTERED = f"(abs(hashint4(id)) % {GROUPS})::smallint AS scattered"
_VECTOR_SETUP = f"""
    CREATE TABLE grouped AS
    SELECT id, scattered, topic, embedding,
           (SELECT coalesce(jsonb_object_agg(tag, true), '{{}}')
            FROM unnest(ARRAY{list(KEPT_GROUPS)}) kept,
                 LATERAL (VALUES ('scattered' || kept, scattered), ('topic' || kept, topic))
                     AS tags (tag, number)
            WHERE number < kept) AS tags
    FROM (SELECT id, embedding, {_SCATTERED} FROM items) i
    JOIN (SELECT id, (ntile({GROUPS}) OVER (ORDER BY d) - 1)::smallint AS topic
          FROM (SELECT id, embedding <=> (SELECT embedding FROM items WHERE id = 0) AS d
                FROM items OFFSET 0) distances) t USING (id)
    ORDER BY id;
    DROP TABLE items;
    ALTER TABLE grouped RENAME TO items;
    CREATE INDEX ON items (scattered);
    CREATE INDEX ON items (topic);
    CREATE INDEX ON items USING gin (tags jsonb_path_ops);
    CREATE TABLE groups AS
    SELECT n::smallint AS number, n AS rank FROM generate_series(0, {GROUPS - 1}) n;
    ALTER TABLE groups ADD PRIMARY KEY (number)
"""
_TEXT_SETUP = f"""
    CREATE TABLE grouped AS SELECT id, {_SCATTERED}, body FROM items;
    DROP TABLE items;
    ALTER TABLE grouped RENAME TO items;
    CREATE INDEX ON items (scattered)
"""

# With these, pgvector's scan goes on until the LIMIT is met.
_ITERATIVE = {
    "hnsw.iterative_scan": "relaxed_order",
    "hnsw.max_scan_tuples": 10**9,
    "hnsw.scan_mem_multiplier": 1000,
    "enable_sort": "off",
}
_EFFORTS = (10, 20, 40, 60, 80, 120, 160, 240, 320, 480, 640, 1000)
# An effort is not tried once it is this many times slower than a sort.
_HOPELESS = 1.2

Source = Callable[[str, int], str]


def _by_column(family: str, kept: int) -> str:
    return f"items WHERE {family} < {kept}"


def _by_method(method: str, family: str, kept: int) -> str:
    return f"{_by_column(family, kept)} AND {_through(method)}"


def _by_jsonb(family: str, kept: int) -> str:
    return f"""items WHERE tags @> '{{"{family}{kept}": true}}'"""


def _by_join(family: str, kept: int) -> str:
    return f"items JOIN groups ON number = {family} WHERE rank < {kept}"


@cache
def _truth(database: Database, spec: str, family: str, kept: int) -> list[set[int]]:
    data = vectors.load(spec)
    ids = np.array(
        database.value(f"SELECT array_agg(id ORDER BY id) FROM {_by_column(family, kept)}")
    )
    queries = data.queries[:CHECKED_QUERIES]
    nearest = cached_array(
        f"{data.name}/truth-{digest(ids.tobytes(), len(queries))}",
        lambda: ids[exact_neighbours(data.rows[ids], queries, data.metric, K)],
    )
    return [set(row) for row in nearest.tolist()]


@dataclass(frozen=True)
class _Search:
    """The 10 nearest rows under one filter, on one side."""

    database: Database
    spec: str
    source: Source
    family: str
    kept: int

    def queries(
        self, count: int, settings: Mapping[str, object] | None = None, *, exact: bool = False
    ) -> SqlQueries:
        # No index gives the order of a sum.
        order = "(embedding <=> $1) + 0" if exact else "embedding <=> $1"
        statement = (
            f"SELECT id FROM {self.source(self.family, self.kept)} ORDER BY {order} LIMIT {K}"
        )
        parameters = vectors.load(self.spec).queries[:count]
        return self.database.queries(statement, parameters, settings=settings)

    def recall(self, answers: list[list[int]]) -> float:
        truth = _truth(self.database, self.spec, self.family, self.kept)
        found = sum(len(true.intersection(ids)) for ids, true in zip(answers, truth, strict=False))
        return found / (K * len(answers))

    def at_effort(
        self, count: int, effort: int, more: Mapping[str, object] | None = None
    ) -> SqlQueries:
        """pgvector's iterative scan, or at effort 0 a sort of the rows that pass."""
        if effort == 0:
            return self.queries(count, exact=True)
        return self.queries(count, {**_ITERATIVE, "hnsw.ef_search": effort, **(more or {})})

    def probe(self, effort: int) -> float:
        """The seconds of a query, roughly."""
        return timed(self.at_effort(4, effort).answers) / 4

    def _recall_within(self, effort: int, seconds: float) -> float | None:
        """The recall of pgvector's scan, unless its queries take longer than that on average."""
        timeout = {"statement_timeout": round(10_000 * seconds) + 100}
        queries = self.at_effort(TIMED_QUERIES, effort, timeout)
        answers = []
        start = time.perf_counter()
        for at in range(TIMED_QUERIES):
            try:
                [result] = queries.run(range(at, at + 1))
            except psycopg.DatabaseError as error:
                if "statement timeout" not in str(error):
                    raise
                return None
            if time.perf_counter() - start > seconds * (at + 10):
                return None
            answers.append([int(result.get_value(row, 0) or 0) for row in range(result.ntuples)])
        return self.recall(answers)

    def _least_effort(self) -> tuple[int, float]:
        limit = _HOPELESS * min(self.probe(0), self.probe(0))
        best: tuple[int, float] = (0, 1)
        low, high = 0, len(_EFFORTS)
        while low < high:
            middle = (low + high) // 2
            found = self._recall_within(_EFFORTS[middle], limit)
            if found is not None and found < TARGET_RECALL:
                low = middle + 1
            else:
                high = middle
                best = (_EFFORTS[middle], found) if found else best
        return best

    def least_effort(self) -> tuple[int, float]:
        """The least effort at which pgvector's scan reaches the recall, and that recall."""
        name = digest(self.database.version, self.source(self.family, self.kept))
        path = cached(
            f"recalls/filter-{name}", lambda new: new.write_text(json.dumps(self._least_effort()))
        )
        effort, found = json.loads(path.read_text())
        return effort, found


def _vector_database(bench: Bench, spec: str) -> Database:
    index = "CREATE INDEX ON items USING hnsw (embedding vector_cosine_ops, scattered, topic)"
    return bench.database(OURS, spec, index, _VECTOR_SETUP)


def _through(method: str) -> str:
    """A condition that every row passes. It picks one of a table's partial indexes."""
    return f"id <> {-1 - VECTOR_METHODS.index(method)}"


def _partial_indexes(methods: Sequence[str], filter_columns: str) -> str:
    return ";".join(
        f"CREATE INDEX ON items USING {method} (embedding vector_cosine_ops, {filter_columns})"
        f" WHERE {_through(method)}"
        for method in methods
    )


def _share(kept: int) -> str:
    return f"{100 * kept / GROUPS:g}%"


# For each line: the share kept, the seconds and the recall.
Lines = dict[str, list[tuple[float, float, float]]]


def _compare(bench: Bench, spec: str, source: Source) -> Lines:
    ours = _vector_database(bench, spec)
    index = "CREATE INDEX ON items USING hnsw (embedding vector_cosine_ops)"
    theirs = bench.database("vector", spec, index, _VECTOR_SETUP)
    # The same rows pass however the filter is written.
    efforts = {
        (family, kept): _Search(theirs, spec, _by_column, family, kept).least_effort()
        for family in FAMILIES
        for kept in KEPT_GROUPS
    }
    bench.start_timing()
    lines: Lines = {}
    for family in FAMILIES:
        for kept in KEPT_GROUPS:
            our, their = (_Search(side, spec, source, family, kept) for side in (ours, theirs))
            effort, their_recall = efforts[family, kept]
            if effort and their.probe(0) < their.probe(effort):
                effort, their_recall = 0, 1
            answers = our.queries(CHECKED_QUERIES).answers()
            recalls = {OURS: our.recall(answers), "pgvector": their_recall}
            contenders = {
                OURS: our.queries(TIMED_QUERIES),
                "pgvector": their.at_effort(TIMED_QUERIES, effort),
            }
            times = race(contenders, seconds=0)
            plan = f"iterative, {their_recall:.3f} at {effort}" if effort else "sort"
            bench.row(
                {
                    "Filter": f"{family}, {_share(kept)}",
                    "Fewest rows": min(map(len, answers)),
                    "Recall": f"{recalls[OURS]:.3f}",
                    OURS: duration(times[OURS]),
                    "pgvector": f"{duration(times['pgvector'])} ({plan})",
                    "Ratio": ratio(times["pgvector"], times[OURS]),
                }
            )
            for side, seconds in times.items():
                point = (100 * kept / GROUPS, seconds, recalls[side])
                lines.setdefault(f"{side}, {family}", []).append(point)
    return lines


def _plot(spec: str, lines: Lines) -> None:
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure(figsize=(8, 3.4), dpi=100, layout="constrained")
    time_axes, recall_axes = figure.subplots(1, 2, sharex=True)
    for name, points in lines.items():
        shares, seconds, recalls = zip(*points, strict=True)
        style = ("C0" if OURS in name else "C1") + ("o--" if "topic" in name else "o-")
        time_axes.plot(shares, np.multiply(seconds, 1000), style, label=name)
        recall_axes.plot(shares, recalls, style)
    time_axes.set(xscale="log", yscale="log", ylabel="ms a query")
    time_axes.yaxis.set_major_formatter("{x:g}")
    recall_axes.set(ylabel="recall@10", ylim=(0.9, 1.005))
    for axes in (time_axes, recall_axes):
        axes.set(title=spec, xlabel="rows that the filter keeps")
        axes.xaxis.set_major_formatter("{x:g}%")
        axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=4)
    RESULTS.mkdir(parents=True, exist_ok=True)
    figure.savefig(RESULTS / f"filter-{table_name(spec)}.png")


@case(*SETS)
def column(bench: Bench, spec: str) -> None:
    """hnsw with a filter column and default settings, against pgvector's best plan at 0.95."""
    _plot(spec, _compare(bench, spec, _by_column))


@case(*SETS)
def jsonb(bench: Bench, spec: str) -> None:
    """The same filters, as a jsonb condition that has a GIN index."""
    _compare(bench, spec, _by_jsonb)


@case(*SETS)
def join(bench: Bench, spec: str) -> None:
    """The same filters, as a join to a table of 1,000 groups."""
    _compare(bench, spec, _by_join)


@case("words")
def lists(bench: Bench, spec: str) -> None:
    """The other vector methods with a filter column and default settings: time, and recall."""
    methods = VECTOR_METHODS[1:]
    indexes = _partial_indexes(methods, "scattered, topic")
    database = bench.database(OURS, spec, indexes, _VECTOR_SETUP)
    bench.start_timing()
    for method in methods:
        for family in FAMILIES:
            cells = {"Index": method, "Filter": family}
            for kept in KEPT_GROUPS:
                search = _Search(database, spec, partial(_by_method, method), family, kept)
                queries = search.queries(TIMED_QUERIES)
                seconds = race({method: queries}, seconds=0)[method]
                cells[_share(kept)] = (
                    f"{duration(seconds)} ({search.recall(queries.answers()):.3f})"
                )
            bench.row(cells)


@case("text")
def bm25(bench: Bench, spec: str) -> None:
    """The 10 best rows for a question, against pg_textsearch's index or its B-tree and sort."""
    ours = bench.database(
        OURS, spec, "CREATE INDEX ON items USING bm25 (body, scattered)", _TEXT_SETUP
    )
    index = "CREATE INDEX words ON items USING bm25 (body) WITH (text_config = 'english')"
    has_peer = bench.has("pg_textsearch")
    theirs = bench.database("pg_textsearch", spec, index, _TEXT_SETUP) if has_peer else None
    bench.start_timing()
    questions = text.questions()[:TIMED_QUERIES]
    for kept in KEPT_GROUPS:
        condition = "scattered = 0" if kept == 1 else f"scattered < {kept}"
        statement = f"SELECT id FROM items WHERE {condition} ORDER BY {{}} LIMIT {K}"
        contenders = {OURS: ours.queries(statement.format("body <@> $1"), questions)}
        if theirs:
            score = "body <@> to_bm25query($1, 'words')"
            settings = {"enable_sort": "off"}
            contenders["index"] = theirs.queries(
                statement.format(score), questions, settings=settings
            )
            if kept == 1:
                contenders["sort"] = theirs.queries(statement.format(f"({score}) + 0"), questions)
        times = race(contenders, seconds=0.5)
        our_seconds = times.pop(OURS)
        cells = {"Filter": _share(kept), OURS: duration(our_seconds)}
        if times:
            plan = min(times, key=times.__getitem__)
            cells["pg_textsearch"] = f"{duration(times[plan])} ({plan})"
            cells["Ratio"] = ratio(times[plan], our_seconds)
        bench.row(cells)


@case("hybrid")
def tenant(bench: Bench, spec: str) -> None:
    """One tenant's 10 best rows. The tenant is a filter column, and has no B-tree."""
    data = vectors.load(spec.replace("hybrid", "passages"))
    large = len(data.rows)
    sizes = [(large // 10, large // GROUPS), (large, large // GROUPS), (large, large // 100)]
    indexes = _partial_indexes(VECTOR_METHODS, "tenant")
    indexes += "; CREATE INDEX ON items USING bm25 (body, tenant)"
    databases = {}
    for rows in dict(sizes):
        # Tenant 0 is as large in both tables, and tenant 1 ten times that.
        setup = f"""
            CREATE TABLE grouped AS
            SELECT id, CASE WHEN n BETWEEN 1 AND 10 THEN 1 ELSE n END AS tenant, body, embedding
            FROM items, LATERAL (SELECT id % {rows * GROUPS // large} AS n) numbered;
            DROP TABLE items;
            ALTER TABLE grouped RENAME TO items"""
        databases[rows] = bench.database(OURS, f"hybrid:{rows}", indexes, setup)
    bench.start_timing()
    embeddings, questions = data.queries[:TIMED_QUERIES], text.questions()[:TIMED_QUERIES]
    for rows, tenant_rows in sizes:
        select = f"SELECT id FROM items WHERE tenant = {0 if tenant_rows == large // GROUPS else 1}"
        queries = databases[rows].queries
        contenders = {
            method: queries(
                f"{select} AND {_through(method)} ORDER BY embedding <=> $1 LIMIT {K}", embeddings
            )
            for method in VECTOR_METHODS
        }
        contenders["bm25"] = queries(f"{select} ORDER BY body <@> $1 LIMIT {K}", questions)
        times = {name: duration(seconds) for name, seconds in race(contenders, 0.5).items()}
        bench.row({"Table": f"{rows:,}", "Tenant": f"{tenant_rows:,}", **times})
