"""Writers, VACUUM, searches and builds, all at once."""

import itertools
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from scenes import VACUUM
from workload import (
    check_cursor,
    check_index,
    check_search,
    churn,
    connect,
    create_indexed_table,
    create_table,
    traffic,
    upsert,
    value_of,
    verify,
)

from bench.memory import private_bytes


def test_writers_with_vacuum_and_searches(dsn, method, rows):
    create_indexed_table(dsn, method, rows)
    churn(dsn, method, rows, 150, clients=4)
    with connect(dsn) as db:
        check_index(db, method)


def test_long_run_stays_level(dsn, method, rows, soak):
    if not soak:
        pytest.skip("only in make soak")
    create_indexed_table(dsn, method, rows)
    marks = []
    with connect(dsn) as db, traffic(dsn, method, rows, clients=8) as running:
        for _ in range(3):
            deadline = time.monotonic() + 120 * soak
            while time.monotonic() < deadline and not running.done.is_set():
                running.wait_for_steps(20)
            size = value_of(db, "SELECT pg_relation_size('searched')")
            memory = max(map(private_bytes, running.backends))
            marks.append((running.steps, size, memory, check_index(db, method, 100)))
    print(f"\n{method.name}: statements, index bytes, backend bytes, recall: {marks}")
    (_, size, memory, recall), (_, last_size, last_memory, last_recall) = marks[0], marks[-1]
    assert last_size <= 1.5 * size
    assert last_memory <= memory + 32 * 2**20
    assert last_recall >= recall - 0.03


def test_vacuums_under_an_old_snapshot_do_not_multiply_the_file(dsn, store):
    """No page can be reused meanwhile, so each copy that a VACUUM makes stays in the file."""
    create_indexed_table(dsn, store, 2000)
    size = "SELECT pg_relation_size('searched')"
    with connect(dsn) as db, connect(dsn) as old:
        with old.transaction():
            old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            for batch in range(20):
                upsert(db, 2000 + batch * 250, 250)
                db.execute(VACUUM)
            check_search(old, store, 0, 10**6)
        check_index(db, store)
        grown = value_of(db, size)
        db.execute("REINDEX INDEX searched")
        # A row of bm25 is written once from the log, and once for each tripling of its segment.
        assert grown < 6 * value_of(db, size)


def test_cursor_outlives_writes_and_vacuum(dsn, method, rows, soak):
    create_indexed_table(dsn, method, 150_000 if soak else rows)
    churn(dsn, method, rows, 30, without=["vacuum", "search"])  # Dead rows, to go meanwhile.
    seeds = itertools.count(1)
    with connect(dsn) as db, connect(dsn) as other:

        def meanwhile():
            other.execute(VACUUM)
            churn(dsn, method, rows, 30, seed=next(seeds), without=["search"])

        check_cursor(db, method, meanwhile)


def test_vacuum_in_several_passes(dsn, store):
    """Rows with nothing to search are a cheap way to fill VACUUM's memory."""
    with connect(dsn) as db:
        create_table(db, 0)
        db.execute("ALTER TABLE items SET (autovacuum_enabled = off)")
        for part in range(3):
            db.execute(
                f"INSERT INTO items SELECT -n - {part * 70_000} FROM generate_series(1, 70000) n"
            )
            upsert(db, 10_000 + part * 500, 500)
        db.execute(store.create_index())
        db.execute("DELETE FROM items WHERE id < 0 OR id % 2 = 0")
        notices = []
        db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        least = value_of(db, "SELECT min_val FROM pg_settings WHERE name = 'maintenance_work_mem'")
        db.execute(f"SET maintenance_work_mem = {least}")
        with traffic(dsn, store, 3000, without=["vacuum", "search"]):
            db.execute("VACUUM (VERBOSE, TRUNCATE OFF) items")
        assert int(re.search(r"index scans: (\d+)", str(notices))[1]) > 1
        verify(db)
        upsert(db, 20_000, 2000)
        check_index(db, store)


def test_many_writers_fill_a_new_index(dsn, method):
    create_indexed_table(dsn, method, 0)
    start = threading.Barrier(8)

    def write(writer):
        with connect(dsn) as db:
            start.wait()
            for batch in range(3):
                upsert(db, writer * 300 + batch * 100, 100)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    with connect(dsn) as db:
        check_index(db, method)


def test_concurrent_build_and_reindex(dsn, method, rows):
    with connect(dsn) as db:
        create_table(db, rows)
        db.execute("UPDATE items SET body = '', embedding = NULL WHERE id % 100 = 0")
        with traffic(dsn, method, rows, without=["search"]) as running:
            running.wait_for_steps(10)
            db.execute(method.create_index("CONCURRENTLY"))
        check_index(db, method)
        named = "body <@> to_bm25query('b', 'searched')" if method.name == "bm25" else None
        distance = named or method.distance.format(seed=1)
        db.execute(f"CREATE VIEW best AS SELECT id FROM items ORDER BY {distance} LIMIT 5")
        with traffic(dsn, method, rows, seed=1) as running:
            running.wait_for_steps(10)
            db.execute("REINDEX INDEX CONCURRENTLY searched")
            running.wait_for_steps(10)
        check_index(db, method)
        assert value_of(db, "SELECT count(*) FROM best") == 5


def test_every_row_deleted_and_its_place_reused(dsn, method):
    """Halving takes a graph's entry node time and again, while others insert and search."""
    create_indexed_table(dsn, method, 0)
    with connect(dsn) as db:
        upsert(db, 10_000, 1024)
        with traffic(dsn, method, 450, clients=2, without=["vacuum"]) as running:
            for left in (512, 256, 64, 16, 4, 0):
                db.execute(f"DELETE FROM items WHERE id >= {10_000 + left}")
                running.wait_for_steps(4)
                db.execute(VACUUM)
        check_index(db, method)
        db.execute("DELETE FROM items")
        check_index(db, method, 2)
        db.execute("VACUUM items")
        check_index(db, method, 2)
        upsert(db, 0, 1500, seed=5000)
        check_index(db, method)
