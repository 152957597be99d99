"""Whenever the server dies, each index comes back right, and writes go on."""

import random
import re
import time

from workload import (
    check_index,
    churn,
    connect,
    create_indexed_table,
    create_table,
    traffic,
    upsert,
)

from scripts.server import wait_until


def test_kill_under_load(new_server, method, rows, soak):
    """The index starts empty, so that the kills also fall on its growth and training."""
    server = new_server(wal_writer_delay="1ms", wal_buffers="64kB", shared_buffers="4MB")
    create_indexed_table(server.dsn(), method, 0)
    chance = random.Random(method.name)
    for kill in range(round(40 * soak) or 2):
        with traffic(server.dsn(), method, rows, seed=kill) as running:
            running.wait_for_steps(chance.randrange(40, 120))
            if chance.random() < 0.3:
                server.sql("CHECKPOINT")
            time.sleep(chance.random() / 20)
            running.may_disconnect = True
            server.kill()
        server.start()
        with connect(server.dsn()) as db:
            check_index(db, method)


def wal_position(server):
    return server.sql("SELECT pg_current_wal_flush_lsn()")


def test_wal_cut_at_an_index_record(new_server, method, rows, soak):
    """Recovery may end at any record, such as one between two steps of a merge."""
    primary = new_server(wal_keep_size="2GB")
    create_indexed_table(primary.dsn(), method, 0 if soak else rows // 2)
    file = primary.sql("SELECT pg_relation_filenode('searched')")
    chance = random.Random(method.name)
    for cut in range(round(20 * soak) or 1):
        standby = new_server(standby_of=primary)
        standby.stop()
        start = wal_position(primary)
        churn(primary.dsn(), method, rows, 150 if soak else 50, seed=cut, without=["search"])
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
            check_index(db, method)
            churn(standby.dsn(), method, rows, 100 if soak else 20, seed=-cut - 1)
            db.execute("VACUUM items")
            check_index(db, method)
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
