"""Writers, VACUUM, searches and builds, all at once."""

import time

import pytest
from workload import (
    check_index,
    churn,
    connect,
    create_indexed_table,
    create_table,
    search_query,
    traffic,
    upsert,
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
            [(size,)] = db.execute("SELECT pg_relation_size('searched')")
            memory = max(map(private_bytes, running.backends))
            marks.append((running.steps, size, memory, check_index(db, method, 100)))
    print(f"\n{method.name}: steps, index bytes, backend bytes, recall: {marks}")
    (_, size, memory, recall), (_, last_size, last_memory, last_recall) = marks[0], marks[-1]
    assert last_size <= 1.5 * size
    assert last_memory <= memory + 32 * 2**20
    assert last_recall >= recall - 0.03


def test_cursor_outlives_writes_and_vacuum(dsn, method, rows):
    create_indexed_table(dsn, method, rows)
    churn(dsn, method, rows, 30, without=["vacuum", "search"])  # Dead rows, to go meanwhile.
    with connect(dsn) as db, db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        expected = [id for (id,) in db.execute("SELECT id FROM items ORDER BY id")]
        db.execute(f"DECLARE paused CURSOR FOR {search_query(method, 1)}")
        found = []
        for pause, count in enumerate((5, 200, "ALL")):
            found += [id for id, _ in db.execute(f"FETCH {count} FROM paused")]
            if count != "ALL":
                with connect(dsn) as other:
                    other.execute("VACUUM (INDEX_CLEANUP ON) items")
                churn(dsn, method, rows, 30, seed=pause + 1, without=["search"])
    assert sorted(found) == expected


def test_concurrent_build_and_reindex(dsn, method, rows):
    with connect(dsn) as db:
        create_table(db, rows)
        with traffic(dsn, method, rows, without=["search"]) as running:
            running.wait_for_steps(10)
            db.execute(method.create_index("CONCURRENTLY"))
        check_index(db, method)
        with traffic(dsn, method, rows, seed=1) as running:
            running.wait_for_steps(10)
            db.execute("REINDEX INDEX CONCURRENTLY searched")
            running.wait_for_steps(10)
        check_index(db, method)


def test_every_row_deleted_and_its_place_reused(dsn, method):
    create_indexed_table(dsn, method, 1500)
    with connect(dsn) as db:
        db.execute("DELETE FROM items")
        check_index(db, method, 2)
        db.execute("VACUUM items")
        check_index(db, method, 2)
        upsert(db, 0, 1500, seed=5000)
        check_index(db, method)
