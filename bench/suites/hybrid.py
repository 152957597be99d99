"""Hybrid search beside pgvector with pg_textsearch, and over partitions and shards."""

from bench.data import text, vectors
from bench.data.embedding import Vectors
from bench.databases import Database
from bench.harness import OURS, Bench, case
from bench.recall import sql_searcher
from bench.report import duration, ratio
from bench.timing import Parameter, race
from scripts.server import SUPERUSER

CANDIDATES = 100
TARGET_RECALL = 0.95
QUERIES = 200
FEW_QUERIES = 25
SHARDS = 3
TENANTS = 500

_PRIMARY_KEY = "ALTER TABLE items ADD PRIMARY KEY (id)"
_HNSW = "CREATE INDEX ON items USING hnsw (embedding vector_cosine_ops)"
_OUR_INDEXES = f"{_HNSW}; CREATE INDEX ON items USING bm25 (body)"
_TENANT_INDEXES = """
    CREATE INDEX ON items USING hnsw (embedding vector_cosine_ops, tenant);
    CREATE INDEX ON items USING bm25 (body, tenant)"""
_PEER_INDEXES = (
    f"{_HNSW}; CREATE INDEX words ON items USING bm25 (body) WITH (text_config = 'english')"
)

_BY_HAND = f"""
    WITH near AS (SELECT id, embedding <=> $1 AS d FROM items ORDER BY d LIMIT {CANDIDATES}),
         words AS (SELECT id, body <@> $2 AS d FROM items WHERE body @@@ $2
                   ORDER BY d LIMIT {CANDIDATES})
    SELECT id, rrf(rank) AS score FROM (
        SELECT id, row_number() OVER (ORDER BY d) AS rank FROM near
        UNION ALL
        SELECT id, row_number() OVER (ORDER BY d) FROM words
    ) hits GROUP BY id ORDER BY score DESC LIMIT 10"""
_ONE_CALL = "SELECT (doc).id, score FROM hybrid_search(NULL::items, $2, $1, key => 'id')"
# Only ids and ranks, since the peers compute a selected distance or score again.
_PEERS = f"""
    SELECT id, sum(1 / (60 + rank::float8)) AS score FROM (
        SELECT id, row_number() OVER () AS rank
        FROM (SELECT id FROM items ORDER BY embedding <=> $1 LIMIT {CANDIDATES}) near
        UNION ALL
        SELECT id, row_number() OVER ()
        FROM (SELECT id FROM items ORDER BY body <@> to_bm25query($2, 'words')
              LIMIT {CANDIDATES}) words
    ) hits GROUP BY id ORDER BY score DESC LIMIT 10"""


def _with(argument: str) -> str:
    return _ONE_CALL.replace("key =>", f"{argument}, key =>")


def _passages(spec: str) -> vectors.Dataset:
    return vectors.load(spec.replace("hybrid", "passages"))


def _questions(embeddings: Vectors) -> list[tuple[Parameter, ...]]:
    return [(embeddings[at], words) for at, words in enumerate(text.questions()[:QUERIES])]


@case("hybrid")
def query(bench: Bench, spec: str) -> None:
    """The 10 best of 100 + 100 candidates. In brackets: vector recall@100, and `ef_search`."""
    if not bench.has("pg_textsearch"):
        return
    data = _passages(spec)
    ours = bench.database(OURS, spec, _OUR_INDEXES, _PRIMARY_KEY)
    theirs = bench.database("vector pg_textsearch", spec, _PEER_INDEXES, _PRIMARY_KEY)
    settings, notes = {}, {}
    for database in (ours, theirs):
        searcher = sql_searcher(
            database, data, "hnsw.ef_search", range(CANDIDATES, 1001), CANDIDATES
        )
        effort = searcher.effort_for(TARGET_RECALL)
        settings[database] = {"hnsw.ef_search": effort}
        notes[database] = f"({searcher.recall(effort):.3f} at {effort})"
    bench.start_timing()
    questions = _questions(data.queries)
    times = race(
        {
            "by hand": ours.queries(_BY_HAND, questions, settings=settings[ours]),
            "one call": ours.queries(_ONE_CALL, questions, settings=settings[ours]),
            "one call, default effort": ours.queries(_ONE_CALL, questions),
            "peers": theirs.queries(_PEERS, questions, settings=settings[theirs]),
        }
    )
    their_seconds = times.pop("peers")
    for shape, seconds in times.items():
        bench.row(
            {
                "Query": shape,
                OURS: f"{duration(seconds)} {'' if 'default' in shape else notes[ours]}".strip(),
                "pgvector and pg_textsearch": f"{duration(their_seconds)} {notes[theirs]}",
                "Ratio": ratio(their_seconds, seconds),
            }
        )


def _tenant_range(number: int, count: int) -> str:
    return f"FOR VALUES FROM ({number * TENANTS // count}) TO ({(number + 1) * TENANTS // count})"


def _partitioned(count: int) -> str:
    partitions = "".join(
        f"CREATE TABLE items_{number} PARTITION OF items {_tenant_range(number, count)};"
        for number in range(count)
    )
    return f"""
        ALTER TABLE items RENAME TO whole;
        CREATE TABLE items (LIKE whole, tenant int) PARTITION BY RANGE (tenant);
        {partitions}
        INSERT INTO items SELECT *, id % {TENANTS} FROM whole;
        DROP TABLE whole"""


def _time_all_and_one(database: Database, spec: str) -> dict[str, str]:
    questions = _questions(_passages(spec).queries)[:FEW_QUERIES]
    statements = {"All rows": _ONE_CALL, "One tenant": _with("""filter => '{"tenant": 7}'""")}
    times = race({name: database.queries(sql, questions) for name, sql in statements.items()}, 1)
    return {name: duration(seconds) for name, seconds in times.items()}


@case("hybrid:50000")
def partitions(bench: Bench, spec: str) -> None:
    """hybrid_search over partitions by tenant: with no filter, and for one tenant of 500."""
    databases = {
        count: bench.database(OURS, spec, _TENANT_INDEXES, _partitioned(count))
        for count in (1, 10, 500)
    }
    bench.start_timing()
    for count, database in databases.items():
        bench.row({"Partitions": count, **_time_all_and_one(database, spec)})


@case("hybrid:50000")
def shards(bench: Bench, spec: str) -> None:
    """The same over three postgres_fdw shards, which are databases of the same server."""
    setup = """
        CREATE SCHEMA dblink; CREATE EXTENSION dblink SCHEMA dblink; CREATE EXTENSION postgres_fdw;
        CREATE TABLE items (id int, body text, embedding vector, tenant int)
            PARTITION BY RANGE (tenant)"""
    for number in range(SHARDS):
        keep_own = f"""{_partitioned(SHARDS)};
            ALTER TABLE items DETACH PARTITION items_{number};
            DROP TABLE items;
            ALTER TABLE items_{number} RENAME TO items"""
        shard = bench.database(OURS, spec, _TENANT_INDEXES, keep_own)
        setup += f""";
            CREATE SERVER shard_{number} FOREIGN DATA WRAPPER postgres_fdw OPTIONS
                (host '{shard.server.folder}', port '{shard.server.port}', dbname '{shard.name}');
            CREATE USER MAPPING FOR CURRENT_USER SERVER shard_{number} OPTIONS (user '{SUPERUSER}');
            CREATE FOREIGN TABLE items_{number} PARTITION OF items {_tenant_range(number, SHARDS)}
                SERVER shard_{number} OPTIONS (table_name 'items')"""
    coordinator = bench.database(OURS, "", _TENANT_INDEXES, setup)
    bench.start_timing()
    bench.row({"Shards": SHARDS, **_time_all_and_one(coordinator, spec)})


@case("hybrid")
def sides(bench: Bench, spec: str) -> None:
    """hybrid_search's two sides one after the other, at once, and as it chooses by default."""
    database = bench.database(OURS, spec, _OUR_INDEXES, _PRIMARY_KEY)
    questions = _questions(_passages(spec).queries)[:FEW_QUERIES]
    ways: dict[str, dict[str, object]] = {
        "In turn": {"max_parallel_workers_per_gather": 0},
        "At once": {"parallel_setup_cost": 0},
        "Default": {},
    }

    def measure(place: str, search: str, statement: str) -> None:
        contenders = {
            way: database.queries(statement, questions, settings=settings)
            for way, settings in ways.items()
        }
        times = {way: duration(seconds) for way, seconds in race(contenders, 1).items()}
        bench.row({"Pages": place, "Search": search, **times})

    bench.start_timing()
    scan = _with("""filter => '{"body": {"gte": "zo", "lt": "zp"}}'""")
    measure("in shared buffers", "100 candidates", _ONE_CALL)
    measure("in shared buffers", "2,000 candidates", _with("candidates => 2000"))
    measure("in shared buffers", "a narrow filter with no index", scan)
    with bench.restarted("-c shared_buffers=2MB -c debug_io_direct=data"):
        measure("on disk", "100 candidates", _ONE_CALL)


@case("hybrid")
def sizes(bench: Bench, spec: str) -> None:
    """Bytes a row of the table and of each index."""
    database = bench.database(OURS, spec, _OUR_INDEXES, _PRIMARY_KEY)
    bench.start_timing(prewarm=False)
    with database.connect() as connection, connection.transaction(force_rollback=True):
        connection.execute("""
            CREATE INDEX ivfpq ON items USING ivfpq (embedding vector_cosine_ops);
            CREATE INDEX hnsw_with_int ON items USING hnsw (embedding vector_cosine_ops, id);
            CREATE TABLE halfvec_items AS SELECT id, body, embedding::halfvec FROM items""")
        found = connection.execute("""
            SELECT relname::text, pg_table_size(oid) / (SELECT count(*) FROM items) FROM pg_class
            WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i') ORDER BY oid""")
        bench.row(dict(found.fetchall()))
