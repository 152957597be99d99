"""However long a list is, an insert reads a bounded part of it."""

import psycopg
import pytest

# Two rows fill a page, so each list has 750 pages. With this memory, a writer's budget is 512.
SETUP = """
    CREATE EXTENSION braid_test;
    SET maintenance_work_mem = '1MB';
    SELECT setseed(0.5);
    CREATE TABLE t (id serial, v vector(2)) WITH (autovacuum_enabled = off);
    INSERT INTO t (v) SELECT ARRAY[random(), random()] FROM generate_series(1, 3000);
    CREATE INDEX i ON t USING ivfflat ((v || array_fill(0, '{1998}')::vector)) WITH (lists = 2)"""


@pytest.fixture(autouse=True)
def _table(db):
    db.execute(SETUP)


def value(db, query):
    return db.execute(query).fetchone()[0]


def info(db):
    return value(db, "SELECT braid_index_info('i')")


def insert(db):
    """Add a row that is far from the centroid, and return how many index pages that took."""
    fetched = "SELECT pg_stat_get_xact_blocks_fetched('i'::regclass)"
    with db.transaction():
        before = value(db, fetched)
        db.execute("INSERT INTO t (v) VALUES (ARRAY[10 + random(), random()])")
        return value(db, fetched) - before


def insert_until(db, stage):
    """Return the pages that each step of retraining took on the way."""
    steps = []
    for _ in range(3000):
        if (pages := insert(db)) > 20:
            steps.append(pages)
            if info(db)["stage"] == stage:
                return steps
    pytest.fail(f"never reached the stage {stage}")


def test_the_search_for_room(db):
    db.execute("DELETE FROM t WHERE id = 1")
    db.execute("VACUUM (INDEX_CLEANUP on) t")
    assert max(insert(db) for _ in range(10)) < 100
    assert value(db, "SELECT braid_verify('i')")


def test_sampling_resumes_and_vacuum_measures(db):
    *sampling, _training = insert_until(db, "moving")
    assert len(sampling) >= 3
    assert max(sampling) < 700
    insert_until(db, "measuring")
    assert max(insert_until(db, "sweeping")) < 1200
    assert "measured_recall" not in info(db)
    assert value(db, "SELECT braid_verify('i')")
    db.execute("VACUUM t")
    assert info(db)["measured_recall"] >= 0.95


def test_vacuum_removes_rows_that_were_sampled(db):
    insert_until(db, "training")
    db.execute("DELETE FROM t WHERE id > 5")
    db.execute("VACUUM (INDEX_CLEANUP on) t")
    assert (info(db)["stage"], info(db)["rows"]) == ("steady", 5)
    assert value(db, "SELECT braid_verify('i')")


def test_vacuum_finishes_an_interrupted_move(db):
    insert_until(db, "moving")
    insert_until(db, "moving")
    insert_until(db, "moving")
    db.execute("SELECT arm('ivf rows read', 'fail')")
    with pytest.raises(psycopg.DatabaseError, match="ivf rows read"):
        insert_until(db, "measuring")
    db.execute("SELECT disarm()")
    pages = sorted(insert(db) for _ in range(300))
    assert pages[-2] < 20 < pages[-1] < 1200
    assert info(db)["stage"] == "moving"
    db.execute("VACUUM t")
    assert info(db)["stage"] == "steady"
    assert value(db, "SELECT braid_verify('i')")
