"""Indexes follow their tables through updates, rewrites and rollbacks."""

import psycopg
import pytest
from workload import (
    check_index,
    connect,
    create_indexed_table,
    create_table,
    search_query,
    upsert,
    value_of,
    verify,
)

ROWS = 1500


def test_temporary_table(dsn, method):
    with connect(dsn) as db:
        db.execute("SET temp_buffers = '800kB'")
        create_table(db, ROWS, "TEMPORARY")
        db.execute(method.create_index())
        db.execute("DELETE FROM items WHERE id % 3 = 0")
        db.execute("VACUUM items")
        upsert(db, 1000, 1000, seed=9000)
        check_index(db, method)


def test_rewrites_behind_a_warm_session(dsn, method):
    create_indexed_table(dsn, method, ROWS)
    with connect(dsn) as warm, connect(dsn) as db:
        check_index(warm, method, 5)
        with warm.transaction(force_rollback=True):
            warm.execute("TRUNCATE items")
            upsert(warm, 0, 100, seed=7000)
            check_index(warm, method, 5)
        check_index(warm, method, 5)
        db.execute("DELETE FROM items WHERE id % 3 = 0")
        for rewrite in ("VACUUM FULL items", "ALTER TABLE items SET UNLOGGED", "TRUNCATE items"):
            db.execute(rewrite)
            upsert(warm, 1400, 200, seed=8000)
            check_index(warm, method, 5)


def test_truncation_in_place(dsn, method):
    """Within the transaction that made it, a table is emptied without getting a new file."""
    with connect(dsn) as db, db.transaction():
        create_table(db, ROWS)
        db.execute(method.create_index())
        check_index(db, method, 5)
        db.execute("TRUNCATE items")
        upsert(db, 0, 300, seed=7000)
        check_index(db, method, 5)


def test_index_rolled_back_to_a_savepoint(dsn, method):
    with connect(dsn) as db, db.transaction():
        create_table(db, ROWS)
        with db.transaction(force_rollback=True):
            db.execute(method.create_index())
            upsert(db, 2000, 50)
            check_index(db, method, 2)
        upsert(db, 2100, 50)
        db.execute(method.create_index())
        with db.transaction(force_rollback=True):
            db.execute("REINDEX INDEX searched")
            check_index(db, method, 2)
        upsert(db, 200, 50, seed=9000)
        check_index(db, method, 2)


def test_heap_only_updates(dsn, method):
    """The index is on an expression of a toasted column, and holds the heads of the chains."""
    column, operator_class = [*method.column.split(), ""][:2]
    operand = "lower(body)" if column == "body" else "(subvector(embedding, 1, 600)::vector(600))"
    distance = method.distance.replace(column, operand).replace(
        "vector({seed}", "vector({seed}, 600"
    )
    best = f"SELECT id, ctid, {distance.format(seed=1)} FROM items ORDER BY 3 LIMIT 20 FOR UPDATE"
    with connect(dsn) as db:
        db.execute(f"""
            CREATE EXTENSION braid_test;
            CREATE TABLE items WITH (fillfactor = 20) AS
                SELECT id, 0 AS visits, make_text(id, 900 + id) AS body,
                       make_vector(id, 700) AS embedding
                FROM generate_series(1, 150) id;
            ALTER TABLE items ALTER body SET STORAGE EXTERNAL;
            UPDATE items SET body = body || '';
            CREATE INDEX searched ON items USING {method.name} ({operand} {operator_class})
                {"" if method.exact else "WITH (target_recall = 1)"}""")
        db.execute("VACUUM FULL items")
        assert "searched" in str(db.execute(f"EXPLAIN {best}").fetchall())
        before = [(id, value) for id, _, value in db.execute(best)]
        for statement in (
            "UPDATE items SET visits = 1",
            "VACUUM items",
            "UPDATE items SET visits = 2",
        ):
            db.execute(statement)
            addresses = dict(db.execute("SELECT id, ctid FROM items").fetchall())
            assert db.execute(best).fetchall() == [
                (id, addresses[id], value) for id, value in before
            ]
            verify(db)
        assert value_of(db, "SELECT (braid_index_info('searched') -> 'rows')::int") == 150


def test_serializable(dsn, method):
    """Each transaction adds a row that the other's search would have found."""
    create_indexed_table(dsn, method, ROWS)
    with connect(dsn) as first, connect(dsn) as second:
        for seed, db in enumerate((first, second)):
            db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
            db.execute(f"{search_query(method, seed)} LIMIT 3")
        with pytest.raises(psycopg.errors.SerializationFailure):
            for seed, db in enumerate((second, first)):
                row = f"{ROWS + seed}, 0, 0, make_text({seed}, 3), make_vector({seed})"
                db.execute(f"INSERT INTO items VALUES ({row})")
            first.execute("COMMIT")
            second.execute("COMMIT")


def test_builds_with_few_workers_and_little_memory(dsn, method):
    with connect(dsn, maintenance_work_mem="1MB", max_parallel_maintenance_workers=3) as db:
        create_table(db, 4000)
        db.execute("ALTER TABLE items SET (parallel_workers = 3)")
        for workers in (0, 1, 3):
            db.execute(f"SET max_parallel_workers = {workers}")
            db.execute(method.create_index())
            check_index(db, method)
            db.execute("DROP INDEX searched")


def test_no_exclusion_constraint(db, method):
    """It would scan with a dirty snapshot, which is not safe from the reuse of a row's address."""
    create_table(db, 0)
    match = "@@@" if method.name == "bm25" else method.distance.split()[1]
    with pytest.raises((psycopg.errors.WrongObjectType, psycopg.errors.UndefinedFunction)):
        db.execute(
            f"ALTER TABLE items ADD EXCLUDE USING {method.name} ({method.column} WITH {match})"
        )
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        db.execute(f"ALTER TABLE items ADD EXCLUDE USING {method.name} (tenant WITH =)")
