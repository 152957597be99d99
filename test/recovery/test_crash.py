"""Whenever the server dies, each index comes back right, and writes go on."""

import collections
import contextlib
import random
import re
import time

import psycopg
import pytest
from scenes import VACUUM, WRITES
from workload import (
    METHODS,
    check_index,
    churn,
    connect,
    create_indexed_table,
    create_table,
    traffic,
    upsert,
    value_of,
)

from scripts.server import run_as_owner, wait_until


def test_kill_under_load(new_server, method, rows, soak):
    """The index often starts empty, so that the kills also fall on its growth and training."""
    server = new_server(wal_writer_delay="1ms", wal_buffers="64kB", shared_buffers="4MB")
    create_indexed_table(server.dsn(), method, 0)
    chance = random.Random(method.name)
    steps = 0
    stages = collections.Counter()
    for kill in range(round(40 * soak) or 2):
        if kill % 8 == 7:
            server.sql("TRUNCATE items")
        with traffic(server.dsn(), method, rows, seed=kill) as running:
            running.wait_for_steps(chance.randrange(40, 120))
            if chance.random() < 0.3:
                server.sql("CHECKPOINT")
            time.sleep(chance.random() / 20)
            running.may_disconnect = True
            server.kill()
        steps += running.steps
        server.start()
        with connect(server.dsn()) as db:
            stages[value_of(db, "SELECT braid_index_info('searched') ->> 'stage'")] += 1
            check_index(db, method)
    print(f"\n{method.name}: {steps} statements; kills by stage of retraining: {dict(stages)}")


def check_recovered(db, method):
    check_index(db, method, 1)
    upsert(db, 10_000, 100)
    db.execute(VACUUM)
    check_index(db, method, 2)


@pytest.mark.parametrize("scene", WRITES, ids=lambda scene: scene.name)
def test_error_before_a_wal_record(dsn, store, scene, soak):
    """Nothing undoes a page's change, so this leaves what a crash would, at less cost."""
    with connect(dsn) as db:
        failures = 0
        for skip in scene.some_passes(db, store, "WAL record", "fail", round(40 * soak) or 2):
            scene.prepare(db, store)
            db.execute("SELECT arm('WAL record', 'fail', %s)", [skip])
            try:
                scene.run(db, store)
            except psycopg.DatabaseError as error:
                assert error.sqlstate == "BT001", error
                failures += 1
            db.execute("SELECT disarm()")
            check_recovered(db, store)
        assert failures > 0


@pytest.mark.parametrize("wal_level", ["replica", "minimal"])
def test_crash_before_a_wal_record(new_server, store, wal_level, soak):
    server = new_server(wal_level=wal_level, max_wal_senders=0, restart_after_crash="off")
    crashes = 0
    for scene in WRITES if soak else WRITES[1:2] if wal_level == "minimal" else WRITES[3:]:
        with connect(server.dsn()) as db:
            skips = scene.some_passes(db, store, "WAL record", "crash", round(3 * soak) or 1)
        for skip in skips:
            with connect(server.dsn()) as db:
                scene.prepare(db, store)
                db.execute("SELECT arm('WAL record', 'crash', %s)", [skip])
                with contextlib.suppress(psycopg.OperationalError):
                    scene.run(db, store)
                has_crashed = db.closed  # The count of records varies a little.
            if has_crashed:
                crashes += 1
                server.restart_after_crash()
            with connect(server.dsn()) as db:
                check_recovered(db, store)
    assert crashes > 0


def test_stale_free_space_map(new_server, rows):
    """The map offers pages that have since been used again. hnsw puts none in it."""
    server = new_server(autovacuum="off")
    for method in (method for method in METHODS if method.name in ("ivfpq", "bm25")):
        server.sql("DROP TABLE IF EXISTS items")
        create_indexed_table(server.dsn(), method, 5000)
        server.sql(f"DELETE FROM items WHERE id >= 1100; {VACUUM}; {VACUUM}; CHECKPOINT")
        file = server.data / (server.sql("SELECT pg_relation_filepath('searched')") + "_fsm")
        stale = file.read_bytes()
        for seed in (1, 2):
            churn(server.dsn(), method, rows, 60, seed=seed)
            server.stop()
            file.write_bytes(stale)
            server.start()
        churn(server.dsn(), method, rows, 60, seed=3)
        with connect(server.dsn()) as db:
            check_index(db, method)


def test_transaction_ids_wrap_around(new_server, store, rows):
    """A freed page carries a transaction ID, which must still compare rightly after 2^32."""
    server = new_server(autovacuum="off")
    server.sql("VACUUM FREEZE")
    server.stop()
    start = 2**32 - 60
    run_as_owner("truncate", "--size=256K", server.data / "pg_xact/0FFF")
    resetwal = server.installation.program("pg_resetwal")
    run_as_owner(resetwal, "-x", str(start), "-u", str(start), server.data)
    server.start()
    create_indexed_table(server.dsn(), store, 0)
    churn(server.dsn(), store, rows, 150)
    with connect(server.dsn()) as db:
        assert value_of(db, "SELECT txid_current()") > 2**32
        check_index(db, store)


def wal_position(server):
    return server.sql("SELECT pg_current_wal_flush_lsn()")


def test_wal_cut_at_an_index_record(new_server, store, rows, soak):
    """Recovery may end at any record, such as one between two steps of a merge."""
    primary = new_server(wal_keep_size="2GB")
    create_indexed_table(primary.dsn(), store, 0 if soak else rows // 2)
    file = primary.sql("SELECT pg_relation_filenode('searched')")
    chance = random.Random(store.name)
    for cut in range(round(10 * soak) or 1):
        standby = new_server(standby_of=primary)
        standby.stop()
        start = wal_position(primary)
        churn(primary.dsn(), store, rows, 150 if soak else 50, seed=cut, without=["search"])
        span = ("-p", primary.data / "pg_wal", "-s", start, "-e", wal_position(primary))
        records = re.findall(
            rf"lsn: (\S+), .* rel \d+/\d+/{file} ", primary.run("pg_waldump", *span)
        )
        standby.configure(
            recovery_target_lsn=chance.choice(records), recovery_target_action="promote"
        )
        standby.start()
        wait_until(lambda s=standby: s.sql("SELECT pg_is_in_recovery()") == "f", "the promotion")
        with connect(standby.dsn()) as db:
            check_index(db, store)
            churn(standby.dsn(), store, rows, 100 if soak else 20, seed=-cut - 1)
            db.execute("VACUUM items")
            check_index(db, store)
        standby.destroy()


def test_indexes_that_skip_the_wal(new_server, method):
    """An unlogged index comes back empty; one built under wal_level = minimal, whole."""
    server = new_server(wal_level="minimal", max_wal_senders=0, wal_skip_threshold=0)
    server.sql("CREATE DATABASE unlogged TEMPLATE postgres", "template1")
    create_indexed_table(server.dsn(), method, 1500)
    with connect(server.dsn("unlogged")) as db:
        create_table(db, 1500, "UNLOGGED")
        db.execute(method.create_index())
    server.kill()
    server.start()
    for database, survivors in (("postgres", 1500), ("unlogged", 0)):
        with connect(server.dsn(database)) as db:
            assert db.execute("SELECT count(*) FROM items").fetchone() == (survivors,)
            check_index(db, method, 5)
            upsert(db, 2000, 300)
            check_index(db, method, 5)
