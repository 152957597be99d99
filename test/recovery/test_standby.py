"""A standby gives right answers or an ordinary conflict, and can take over."""

import contextlib
import random

import psycopg
import pytest
from scenes import VACUUM, add_long_texts
from workload import (
    METHODS,
    check_answers,
    check_cursor,
    check_index,
    check_random_search,
    churn,
    connect,
    create_indexed_table,
    create_table,
    traffic,
    upsert,
    value_of,
)

from scripts.server import wait_until


def was_terminated(standby, log_position=0):
    """A client that was sending at that moment sees only a closed connection, so ask the log."""
    logged = standby.log.read_bytes()[log_position:]
    return b"terminating connection due to conflict with recovery" in logged


@contextlib.contextmanager
def conflict_allowed(standby, is_allowed=True):
    log_position = standby.log.stat().st_size
    try:
        yield
    except psycopg.OperationalError as error:
        is_conflict = "conflict with recovery" in str(error) or was_terminated(
            standby, log_position
        )
        if not (is_allowed and is_conflict):
            raise


def catch_up(standby, primary):
    position = primary.sql("SELECT pg_current_wal_flush_lsn()")
    replayed = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
    wait_until(lambda: standby.sql(replayed) == "t", "the standby to catch up")


def test_standby_then_promotion(new_server, method, rows, soak):
    primary = new_server(wal_consistency_checking="generic", wal_keep_size="2GB")
    standby = new_server(standby_of=primary, max_standby_streaming_delay=0)
    create_indexed_table(primary.dsn(), method, rows // 2)
    catch_up(standby, primary)
    # With an image of each page in every record, writers that did not wait would leave it behind.
    primary.sql("""
        ALTER SYSTEM SET synchronous_standby_names = '*';
        ALTER SYSTEM SET synchronous_commit = remote_apply;
        SELECT pg_reload_conf()""")

    chance = random.Random(0)
    answered = 0
    with traffic(primary.dsn(), method, rows, clients=2, without=["search"]) as running:
        while (running.steps < (2000 * soak or 40) or answered < 10) and not running.done.is_set():
            with conflict_allowed(standby), connect(standby.dsn()) as db:
                for _ in range(10):
                    check_random_search(db, method, chance)
                    answered += 1
    catch_up(standby, primary)
    print(f"\n{method.name}: {running.steps} statements replayed, {answered} searches checked")

    with connect(standby.dsn()) as db:
        check_answers(db, method)
        primary.kill()
        standby.promote()
        churn(standby.dsn(), method, rows, 30, seed=1)
        check_index(db, method)


@pytest.mark.parametrize("feedback", ["off", "on"])
def test_cursor_while_pages_are_reused(new_server, store, feedback):
    """The primary merges, retrains and vacuums, under a cursor that is open on the standby."""
    primary = new_server(wal_consistency_checking="generic", autovacuum="off")
    standby = new_server(
        standby_of=primary,
        max_standby_streaming_delay=0,
        hot_standby_feedback=feedback,
        wal_receiver_status_interval=1,
    )
    create_indexed_table(primary.dsn(), store, 1300)
    # A later change to the table's page that the cursor has pinned would be a conflict.
    primary.sql("""
        DELETE FROM items WHERE id >= 1100;
        VACUUM (FREEZE, INDEX_CLEANUP OFF, TRUNCATE OFF) items;
        ALTER TABLE items SET (fillfactor = 30)""")
    catch_up(standby, primary)
    firsts = iter([2000, 10_000])

    def meanwhile():
        if feedback == "on":
            xmin = "SELECT backend_xmin FROM pg_stat_replication"
            wait_until(lambda: primary.sql(xmin), "the standby's feedback")
        first = next(firsts)
        with connect(primary.dsn()) as db:
            for part in range(3):
                upsert(db, first + part * 1500, 300 if store.name == "hnsw" else 1500)
                add_long_texts(db, -first - part * 20, 15)
                # It marks the table's pages as visible to all, which is a conflict too.
                if feedback == "on" or first > 2000:
                    db.execute(VACUUM)
        catch_up(standby, primary)

    with conflict_allowed(standby, feedback == "off"), connect(standby.dsn()) as db:
        check_cursor(db, store, meanwhile)
    primary.kill()
    standby.promote()
    with connect(standby.dsn()) as db:
        check_index(db, store, 2)


def test_reuse_of_a_page_is_a_conflict(new_server):
    """The table only grows and is never vacuumed, so no record but the index's can cause one."""
    primary = new_server(autovacuum="off")
    standby = new_server(standby_of=primary, max_standby_streaming_delay=0)
    create_indexed_table(primary.dsn(), METHODS[-1], 100)
    catch_up(standby, primary)
    with connect(primary.dsn()) as db, connect(standby.dsn()) as reader:

        def insert(batches):
            for batch in batches:
                add_long_texts(db, 1000 + batch * 15, 15)
            catch_up(standby, primary)

        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        insert(range(1))  # Too little for a merge.
        reader.execute("SELECT 1")
        insert(range(1, 8))
        with pytest.raises(psycopg.OperationalError):
            reader.execute("SELECT 1")
        assert was_terminated(standby)


def test_unlogged_indexes_after_promotion(new_server):
    primary = new_server()
    standby = new_server(standby_of=primary)
    for method in METHODS:
        primary.sql(f"CREATE DATABASE {method.name} TEMPLATE postgres", "template1")
        with connect(primary.dsn(method.name)) as db:
            create_table(db, 200, "UNLOGGED")
            db.execute(method.create_index())
    catch_up(standby, primary)
    with connect(standby.dsn("bm25")) as db:
        for call in ("braid_index_info('searched')", "to_bm25query('b', 'searched')"):
            with pytest.raises(psycopg.errors.FeatureNotSupported):
                db.execute(f"SELECT {call}")
    standby.promote()
    for method in METHODS:
        with connect(standby.dsn(method.name)) as db:
            assert value_of(db, "SELECT count(*) FROM items") == 0
            upsert(db, 0, 300)
            check_index(db, method, 2)
