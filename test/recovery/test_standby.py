"""A standby gives right answers or an ordinary conflict, and can take over."""

import contextlib
import random

import psycopg
from workload import (
    check_answers,
    check_index,
    check_random_search,
    churn,
    connect,
    create_indexed_table,
    traffic,
)

from scripts.server import wait_until


def catch_up(standby, primary):
    position = primary.sql("SELECT pg_current_wal_flush_lsn()")
    replayed = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
    wait_until(lambda: standby.sql(replayed) == "t", "the standby to catch up")


def test_standby_then_promotion(new_server, method, rows, soak):
    primary = new_server(wal_consistency_checking="generic", wal_keep_size="2GB")
    standby = new_server(standby_of=primary, max_standby_streaming_delay=0)
    create_indexed_table(primary.dsn(), method, rows // 2)
    catch_up(standby, primary)

    chance = random.Random(0)
    answered = 0
    with traffic(primary.dsn(), method, rows, clients=2, without=["search"]) as running:
        while (running.steps < (2000 * soak or 40) or answered < 10) and not running.done.is_set():
            conflicts = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected)
            with contextlib.suppress(*conflicts), connect(standby.dsn()) as db:
                for _ in range(10):
                    check_random_search(db, method, chance)
                    answered += 1
    catch_up(standby, primary)

    with connect(standby.dsn()) as db:
        check_answers(db, method)
        primary.kill()
        standby.promote()
        churn(standby.dsn(), method, rows, 30, seed=1)
        check_index(db, method)
