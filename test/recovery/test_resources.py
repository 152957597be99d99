"""Cancelling, running out of memory or disk, and input past the limits."""

import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait

import psycopg
import pytest
from scenes import VACUUM, WRITES, add_long_texts
from workload import (
    METHODS,
    check_index,
    connect,
    create_indexed_table,
    create_table,
    search_query,
    upsert,
    value_of,
    verify,
)

from scripts.installation import SANITIZED
from scripts.server import run_as_owner

MB = 2**20
needs_plain_malloc = pytest.mark.skipif(SANITIZED, reason="ASan has its own use for memory")


def check_deafness(db, name, statements):
    """It is counted in the backend's CPU time, so a busy machine changes nothing."""
    longest = {}
    for statement in statements:
        db.execute("SELECT longest_deafness()")
        db.execute(statement)
        longest[" ".join(statement.split())[:50]] = value_of(db, "SELECT longest_deafness()")
    print(f"\n{name}: seconds that a cancel could wait: {longest}")
    assert max(longest.values()) < (20 if SANITIZED else 1), longest


@pytest.mark.parametrize("shape", ["long", "wide"])
def test_a_cancel_never_waits_a_second(dsn, method, shape, soak):
    if shape == "wide" and not soak:
        pytest.skip("only in make soak")
    rows, dimensions, words = {
        "long": (round(1_000_000 * soak) or 10_000, 32, 10),
        "wide": (max(round(20_000 * soak), 3000), 768, 1000),
    }[shape]
    fill = f"""INSERT INTO items
               SELECT id, id % 7, make_text(id, {words}), make_vector(id, {dimensions})
               FROM generate_series({{}}, {{}}) id"""
    search = search_query(method, 1).replace("make_vector(1", f"make_vector(1, {dimensions}")
    statements = [
        method.create_index(),
        f"SELECT count(*) FROM ({search} LIMIT {rows}) found",
        f"SELECT count(*) FROM ({search}) found",
        f"{search} LIMIT 10 OFFSET {rows // 50}",
        "SELECT braid_verify('searched'), braid_index_info('searched')",
        "SELECT 1" if method.exact else "SELECT braid_recall('searched', 100, 20)",
        "DELETE FROM items WHERE id % 5 > 0",
        VACUUM,
        "TRUNCATE items",
        fill.format(1, rows // 4),
    ]
    with connect(dsn, max_parallel_maintenance_workers=0, statement_timeout=0) as db:
        db.execute(f"""
            CREATE EXTENSION braid_test;
            CREATE TABLE items (id int, tenant int, body text, embedding vector({dimensions}))
                WITH (autovacuum_enabled = off);
            {fill.format(1, rows)}""")
        check_deafness(db, f"{method.name}, {shape}", statements)


def test_nor_does_it_for_the_largest_values(dsn, soak):
    words = round(14_000_000 * soak) or 300_000
    query = f"make_text(2, {min(words // 100, 60_000)})"
    phrase = f"""websearch_to_bm25query('"{"c " * min(words // 500, 1000)}"', 'words')"""
    with connect(dsn) as db:
        db.execute("""
            CREATE EXTENSION braid_test;
            CREATE TABLE t (body text, v vector);
            ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
            CREATE INDEX words ON t USING bm25 (body)""")
        queries = "ARRAY(SELECT make_vector(n, 16000) FROM generate_series(1, 50) n)"
        statements = [
            f"INSERT INTO t VALUES (make_text(1, {words}))",
            f"INSERT INTO t VALUES (repeat('c ', {words // 20}))",
            f"INSERT INTO t VALUES (repeat('ไทย東京', {words // 20}))",
            f"SELECT body <@> {query} AS d FROM t ORDER BY d LIMIT 1",
            f"SELECT count(*) FROM t WHERE body @@@ {phrase}",
            f"SELECT length(bm25_highlight(body, to_bm25query({query}))) FROM t",
            "REINDEX INDEX words",
            f"INSERT INTO t (v) SELECT make_vector(generate_series(1, {words // 5000}), 16000)",
            f"SELECT count(*) FROM braid_exact_knn('t', 'v', {queries})",
            *(
                f"CREATE INDEX ON t USING {method.name} (v vector_cosine_ops)"
                for method in METHODS[:-1]
            ),
        ]
        check_deafness(db, "largest values", statements)


def test_builds_cancelled_at_any_time(dsn, method, soak):
    """With workers, whose errors and exits the leader has to meet in every phase."""
    with connect(dsn, max_parallel_maintenance_workers=2) as db:
        create_table(db, 4000)
        db.execute("ALTER TABLE items SET (parallel_workers = 2)")
        timeout = 1.0
        while True:
            try:
                db.execute(
                    f"SET LOCAL statement_timeout = {round(timeout)}; {method.create_index()}"
                )
                break
            except psycopg.errors.QueryCanceled:
                timeout *= 1.1 if soak else 1.7
        assert timeout > 1
    with connect(dsn) as db:
        check_index(db, method)


def private_kilobytes(after):
    """An expression, which PostgreSQL evaluates only once it has the value `after`."""
    status = f"pg_read_file('/proc/self/status' || left({after}::text, 0))"
    return rf"substring({status} FROM 'RssAnon:\s*(\d+)')::int"


@needs_plain_malloc
def test_memory_is_level_over_rescans_and_errors(dsn, method, soak):
    count = round(100_000 * soak) or 3000
    warmed_up = count // 40 * 10 + 1 if soak else 501  # bm25's caches take 8 MB as they fill.
    create_indexed_table(dsn, method, 1500)
    search = search_query(method, "nullif(n, n / 10 * 10)", "tenant = n % 7")
    with connect(dsn) as db:
        early, late = value_of(
            db,
            f"""SELECT array_agg({private_kilobytes("n")} ORDER BY n)
                           FILTER (WHERE n IN ({warmed_up}, {count - 1}))
                FROM generate_series(1, {count}) n,
                     LATERAL (SELECT count(*) FROM ({search} LIMIT 5) found) hits (count)
                WHERE hits.count = 5""",
        )
        # bm25 keeps bound queries, up to work_mem.
        assert late - early < (6000 if method.name == "bm25" else 1000)

        sizes = []
        chance = random.Random(0)
        for _ in range(2):
            for _ in range(count // 20):
                db.execute("SELECT arm('page', 'fail', %s)", [chance.randrange(3)])
                with pytest.raises(psycopg.DatabaseError, match="failed at"):
                    db.execute(f"{search_query(method, 1)} LIMIT 1000")
            sizes.append(value_of(db, f"SELECT {private_kilobytes('disarm()')}"))
        assert sizes[1] - sizes[0] < 1000


@needs_plain_malloc
def test_out_of_memory(dsn, store, soak):
    """Each operation is tried with more and more memory, so that it fails ever further in."""
    operations = [scene.run for scene in WRITES[1:3]] + [
        lambda db, method: db.execute(f"{search_query(method, 1)} LIMIT 1000"),
        lambda db, _: db.execute("REINDEX INDEX searched"),
        lambda db, _: verify(db),
    ]
    failures = 0
    with connect(dsn) as watcher:
        WRITES[1].prepare(watcher, store)
        for operation in operations:
            room = 0
            while True:
                with connect(dsn) as db:  # A new process has no freed memory to fall back on.
                    db.execute("SELECT '[1]'::vector, limit_memory(NULL) FROM items LIMIT 1")
                    db.execute("SELECT limit_memory(%s)", [room])
                    try:
                        operation(db, store)
                        break
                    except psycopg.errors.OutOfMemory:
                        failures += 1
                    assert not db.closed
                room += max(64 * 1024, room // 20) if soak else max(300 * 1024, room // 2)
                verify(watcher)
        check_index(watcher, store)
    print(f"\n{store.name}: {failures} operations ran out of memory")
    assert failures >= 3


@pytest.fixture
def cramped(new_server):
    """A server with two small file systems of its own: the tablespace `small`, and /dev/shm."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs the right to mount")
    server = new_server(temp_tablespaces="small", autovacuum="off")
    disk = server.folder / "small"
    run_as_owner("mkdir", disk)
    mounts = f"""
        mount -t tmpfs -o size=12m,mode=700,uid={disk.stat().st_uid} small "$0" &&
        mount -t tmpfs -o size=4m small /dev/shm && exec "$@" """
    server.stop()
    server.start(within=["unshare", "--mount", "sh", "-c", mounts, str(disk)])
    server.sql(f"CREATE TABLESPACE small LOCATION '{disk}'")
    return server


def leave_free(db, kilobytes):
    db.execute("CHECKPOINT")  # Which deletes the files of failed builds.
    db.execute(f"""COPY (SELECT WHERE false) TO PROGRAM
        'cd ../small; head -c 13m /dev/zero >ballast 2>/dev/null
         truncate -s -{kilobytes}K ballast'""")


def test_a_parallel_build_ends_whichever_process_fills_the_disk(cramped):
    """Now and then it is the leader, while a worker waits to add a page of its own."""
    with connect(cramped.dsn(), temp_tablespaces="") as db, ThreadPoolExecutor(1) as pool:
        create_table(db, 3000)
        db.execute("ALTER TABLE items SET (parallel_workers = 2)")
        for attempt in range(80):
            leave_free(db, 32 + 8 * (attempt % 12))
            create = f"{METHODS[2].create_index()} WITH (lists = 2) TABLESPACE small"
            build = pool.submit(db.execute, create)
            if not wait([build], timeout=300).done:
                cramped.kill()  # No cancel would reach it.
            assert isinstance(build.exception(), psycopg.errors.DiskFull)


def test_full_disk(cramped):
    def grow(db, method):
        upsert(db, 2000, 3000) if method.name != "bm25" else add_long_texts(db, 2000, 45)

    operations = [
        lambda db, method: db.execute(f"{method.create_index()} TABLESPACE small"),
        grow,
        lambda db, _: (db.execute("DELETE FROM items WHERE id % 9 > 1"), db.execute(VACUUM)),
    ]
    for method in METHODS:
        with connect(cramped.dsn()) as db:
            db.execute("DROP TABLE IF EXISTS items")
            create_table(db, 1200)
            db.execute("ALTER TABLE items SET (parallel_workers = 2)")
            failures = []
            for operation in operations:
                for free in (0, 16, 64, 256, 12_000):
                    leave_free(db, free)
                    try:
                        operation(db, method)
                        break
                    except psycopg.errors.DiskFull:
                        failures.append(operation)
                    if operation is not operations[0]:
                        check_index(db, method, 1)
                else:
                    pytest.fail("It failed with the disk empty")
            check_index(db, method)
            assert set(operations[:2]) <= set(failures)


PAST_THE_LIMITS = [
    "SELECT ('[' || repeat('1,', 4000000) || '1]')::vector",
    "SELECT ('[' || repeat('1,', 4000000) || '1]')::halfvec",
    """SELECT ('{' || string_agg(n || ':1', ',') || '}/900000')::sparsevec
       FROM generate_series(1, 500000) n""",
    "SELECT '{}/1000000001'::sparsevec",
    "SELECT '{}/1000000000'::sparsevec::vector",
    "SELECT array_fill(1, '{2000000}')::vector",
    "SELECT array_fill(1, '{2000000}')::sparsevec",
    "SELECT make_vector(1, 16000) || make_vector(1, 1)",
    "SELECT '[1]'::vector(16001)",
    "INSERT INTO items (id, body) SELECT -1, body FROM huge",
    "SELECT count(*) FROM items WHERE body @@@ repeat('c ', 4000000)",
    """SELECT count(*) FROM items
       WHERE body @@@ (SELECT string_agg(n::text, ' ') FROM generate_series(1, 70000) n)""",
    """SELECT ('{"words": "c", "df": [' || repeat('1,', 100000) || '1]}')::bm25query""",
    "SELECT braid_exact_knn('items', 'embedding', ARRAY[make_vector(1)], 50000001)",
    "SELECT braid_recall('near', 2000000000, 100000)",
    "CREATE INDEX ON items USING ivfflat (embedding) WITH (lists = 32769)",
    "CREATE INDEX ON items USING lsh (embedding) WITH (tables = 65)",
    "CREATE INDEX ON items USING lsh (embedding) WITH (bits = 17)",
    "CREATE INDEX ON items USING hnsw (embedding vector_l2_ops) WITH (m = 101)",
]


@needs_plain_malloc
def test_input_past_a_limit_is_refused_at_once(dsn):
    with connect(dsn) as db:
        create_table(db, 100)
        db.execute("""
            CREATE INDEX ON items USING bm25 (body);
            CREATE INDEX near ON items USING hnsw (embedding vector_l2_ops);
            CREATE TABLE huge AS SELECT repeat('c ', 32 * 1024 * 1024 + 1) AS body""")
    with connect(dsn) as db:
        db.execute("SELECT '[1]'::vector, limit_memory(%s)", [60 * MB])
        stat = "SELECT pg_read_file('/proc/self/stat')"

        def cpu_ticks():
            return sum(map(int, value_of(db, stat).rpartition(")")[2].split()[11:13]))

        for statement in PAST_THE_LIMITS:
            before = cpu_ticks()
            with pytest.raises(psycopg.Error) as error:
                db.execute(statement)
            assert re.match("54000|22", error.value.sqlstate), (statement, error.value)
            assert cpu_ticks() - before < 100, statement
        # A large request that is within the limits takes memory for the rows that there are.
        for statement in (
            "SELECT id FROM items ORDER BY embedding <-> make_vector(1) LIMIT 2000000000",
            "SELECT id FROM items ORDER BY body <@> 'c' LIMIT 9000000000000000000",
            "SELECT braid_exact_knn('items', 'embedding', ARRAY[make_vector(1)], 50000000)",
            "SELECT hybrid_search(NULL::items, 'c', make_vector(1), 2000000000)",
        ):
            assert len(db.execute(statement).fetchall()) >= 98
