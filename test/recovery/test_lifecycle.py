"""Indexes follow their tables through rewrites, rollbacks and dumps."""

from workload import check_index, connect, create_indexed_table, create_table, search_query, upsert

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


def test_dump_and_restore(server, dsn, method):
    create_indexed_table(dsn, method, ROWS)
    everything = f"{search_query(method, 1)}, id"
    with connect(dsn) as db:
        before = db.execute(everything).fetchall()
        dump = server.run("pg_dump", "--dbname", dsn)
        db.execute(
            "DROP EXTENSION pg_braid CASCADE; DROP SCHEMA public CASCADE; CREATE SCHEMA public"
        )
        server.sql(dump, db.info.dbname)
        assert db.execute(everything).fetchall() == before
        check_index(db, method)
