"""The filter tree of the vector methods, against a sequential scan."""

import threading

import psycopg
import pytest
from plans import EXACT, PLANS, rows, top_k

from scripts.server import wait_until

METHODS = ["hnsw", "ivfpq", "ivfflat", "lsh"]
# So wide that a few thousand rows make a tree of three levels.
PADDING = ", ".join(["pad"] * 28)
ORDER = "ORDER BY v <=> '[0.3,-0.2,0.9,0.1]'"


def insert(first, last, tenant="i % 500"):
    return f"""
        INSERT INTO t SELECT i, {tenant}, 'name ' || i % 700,
            CASE WHEN i % 1000 > 0 THEN ARRAY[sin(i), cos(i * 7), sin(i * 3), i % 2] END
        FROM generate_series({first}, {last}) i"""


def create(db):
    db.execute("""CREATE TABLE t (id int, tenant int, name text, v vector(4), pad uuid)
                  WITH (autovacuum_enabled = off)""")


def index(db, method, columns=f"tenant, {PADDING}"):
    db.execute(f"CREATE INDEX by_v ON t USING {method} (v vector_cosine_ops, {columns})")


def check(db, conditions):
    for condition in conditions:
        query = f"SELECT id FROM t WHERE {condition} {ORDER} LIMIT 100000"
        expected = sorted(rows(db, query, EXACT))
        for plan in ("top-k", "plain scan"):
            assert sorted(rows(db, query, PLANS[plan])) == expected, (plan, condition)


def size(db):
    return rows(db, "SELECT pg_relation_size('by_v')")[0][0]


@pytest.mark.parametrize("method", METHODS)
def test_a_small_tenant_costs_only_its_own_rows(db, method):
    create(db)
    db.execute(insert(1, 6000))
    index(db, method)
    db.execute(insert(6001, 7000))
    db.execute("UPDATE t SET tenant = NULL WHERE id % 900 = 3; ANALYZE t")
    check(
        db,
        [
            *(f"tenant = {tenant}" for tenant in (0, 7, 499, 500)),
            "tenant IN (3, 4, 250, 498)",
            "tenant >= 10 AND tenant < 14 AND tenant IN (9, 11, 13, 15)",
            "tenant > 497 AND pad IS NULL",
            "tenant IS NULL",
            "tenant < 300",
        ],
    )
    node = top_k(db, f"SELECT id FROM t WHERE tenant = 7 {ORDER} LIMIT 10")
    assert (node["Index Search"], node["Candidates Visited"]) == ("filter tree", 14)
    assert rows(db, "SELECT braid_verify('by_v')") == [(True,)]


def test_text_first_and_a_later_column(db):
    create(db)
    index(db, "hnsw", "name, tenant")
    db.execute(insert(1, 5000))
    check(db, ["name = 'name 7'", "name IN ('name 1', 'name 600')", "name < 'name 1'"])
    check(db, ["tenant = 7", "name = 'name 7' AND tenant = 207"])


@pytest.mark.parametrize("method", ["hnsw", "ivfflat"])
def test_vacuum_frees_the_leaves_of_a_moving_window(db, method):
    create(db)
    index(db, method)
    sizes = []
    for first in range(0, 10000, 2000):
        db.execute("DELETE FROM t")
        db.execute("VACUUM t")
        # The new rows take the old ones' addresses.
        db.execute(insert(first + 1, first + 2000, "i / 10"))
        check(db, [f"tenant = {first // 10 + step}" for step in (-50, 0, 50)])
        sizes.append(size(db))
    assert sizes[-1] < 1.3 * sizes[1]
    assert rows(db, "SELECT braid_verify('by_v')") == [(True,)]


def tree_pages(db):
    """The bytes in use on each page; see src/pg/page.h."""
    db.execute("CREATE EXTENSION IF NOT EXISTS braid_test")
    pages = f"SELECT read_page('by_v', block) FROM generate_series(0, {size(db) // 8192 - 1}) block"
    return [
        int.from_bytes(page[12:14], "little") - 48
        for (page,) in rows(db, pages)
        if page[26] == 0x40
    ]


@pytest.mark.parametrize("tenant", ["i", "i % 4"])
def test_rows_that_come_in_order_fill_their_leaves(db, tenant):
    create(db)
    index(db, "ivfflat", "tenant, pad, pad")
    db.execute(insert(1, 12000, tenant))
    used = tree_pages(db)
    assert sum(used) > 0.75 * 8144 * len(used)
    check(db, ["tenant = 3", "tenant BETWEEN 2 AND 900"])


def test_vacuum_frees_inner_pages(db):
    create(db)
    index(db, "ivfflat")
    db.execute(insert(1, 12000, "i"))
    before = len(tree_pages(db))
    db.execute("DELETE FROM t WHERE id <> 7000")
    db.execute("VACUUM t")
    # The root, one inner page and one leaf.
    assert sum(used > 0 for used in tree_pages(db)) == 3
    assert rows(db, "SELECT braid_verify('by_v')") == [(True,)]
    db.execute(insert(12001, 23000, "i"))
    assert len(tree_pages(db)) == before
    check(db, ["tenant < 12100", "tenant > 22900"])


def test_verify_finds_a_leaf_that_is_also_free(db):
    create(db)
    index(db, "ivfflat")
    db.execute(f"{insert(1, 100)}; CREATE EXTENSION braid_test")
    link = slice(32, 36)
    root = int.from_bytes(rows(db, "SELECT read_page('by_v', 0)")[0][0][link], "little")
    first_child = rows(db, f"SELECT read_page('by_v', {root})")[0][0][64:68]
    db.execute("SELECT write_page('by_v', %s, %s, %s)", [root, link.start, first_child])
    with pytest.raises(psycopg.errors.IndexCorrupted, match="both in use and free"):
        db.execute("SELECT braid_verify('by_v')")


def test_writers_vacuum_and_readers_on_a_primary_and_a_standby(new_server):
    primary = new_server(wal_consistency_checking="generic")
    standby = new_server(standby_of=primary, hot_standby_feedback="on")
    faults = []

    def run(server, work):
        try:
            with psycopg.connect(server.dsn(), autocommit=True) as connection:
                work(connection)
        except (psycopg.Error, AssertionError) as error:
            faults.append(error)

    def write(connection, start):
        for first in range(start, start + 1500, 100):
            connection.execute(insert(first, first + 99, "i % 3 * 100000 + i / 20"))
            connection.execute(f"DELETE FROM t WHERE id BETWEEN {start} AND {first - 300}")
            connection.execute("VACUUM (TRUNCATE off) t")

    def read(connection):
        connection.execute("SET default_transaction_isolation = 'repeatable read'")
        while any(writer.is_alive() for writer in writers):
            with connection.transaction():
                check(connection, ["tenant BETWEEN 100010 AND 100070", "tenant > 200520"])

    def await_standby():
        position = primary.sql("SELECT pg_current_wal_lsn()")
        replayed = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
        wait_until(lambda: standby.sql(replayed) == "t", "the standby")

    with psycopg.connect(primary.dsn(), autocommit=True) as db:
        create(db)
        index(db, "hnsw")
    await_standby()
    writers = [
        threading.Thread(target=run, args=(primary, lambda db, start=start: write(db, start)))
        for start in (1, 10001)
    ]
    readers = [threading.Thread(target=run, args=(server, read)) for server in (primary, standby)]
    for thread in writers + readers:
        thread.start()
    for thread in writers + readers:
        thread.join()
    assert faults == []
    await_standby()
    primary.kill()
    primary.start()
    assert primary.sql("SELECT braid_verify('by_v')") == "t"
    for server in (primary, standby):
        with psycopg.connect(server.dsn(), autocommit=True) as db:
            check(db, ["tenant BETWEEN 60 AND 100070", "tenant > 200520"])


@pytest.mark.parametrize("method", ["hnsw", "ivfflat"])
@pytest.mark.parametrize("order", [ORDER, f"ORDER BY 1 - ({ORDER.removeprefix('ORDER BY ')}) DESC"])
def test_a_tenant_with_too_few_rows_reads_no_other_null_vectors(db, method, order):
    create(db)
    db.execute(insert(1, 3000, "i / 10"))
    db.execute("INSERT INTO t (id, tenant) SELECT i, i / 10 FROM generate_series(3001, 30000) i")
    db.execute("UPDATE t SET v = NULL WHERE id = 71; UPDATE t SET v = '[0,0,0,0]' WHERE id = 72")
    index(db, method, "tenant, pad, pad, pad")
    db.execute("ANALYZE t")
    query = f"SELECT id FROM t WHERE tenant = 7 {order} LIMIT 20"
    assert rows(db, query) == rows(db, query, EXACT)
    [[[explained]]] = rows(db, f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {query}")
    assert explained["Plan"]["Shared Hit Blocks"] < 100
