"""An operation stops between two pages, while another backend changes all that it can."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from scenes import SEARCHES, WRITES, add_long_texts
from workload import check_index, check_search, connect, upsert, value_of

from scripts.server import wait_until


def disturb(db, method):
    """Free rows and pages, use them again, and make the index flush, merge or train."""
    db.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF, SKIP_LOCKED) items")
    upsert(db, 10_000, 400 if method.name == "hnsw" else 2700)
    db.execute("UPDATE items SET tenant = 2 WHERE id % 10 = 1")
    if method.name == "bm25":
        add_long_texts(db, 20_000, 40)
    db.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF, SKIP_LOCKED) items")
    check_search(db, method, 2, 10)


@pytest.mark.parametrize("scene", WRITES + SEARCHES, ids=lambda scene: scene.name)
def test_pause_between_pages(dsn, store, scene, soak):
    quiet = {"client_min_messages": "error"}
    with (
        connect(dsn) as paused,
        connect(dsn, **quiet) as other,
        ThreadPoolExecutor() as pool,
        connect(dsn) as gate,
    ):

        def start(db, work):
            """Return once the work is done, or waits for a lock."""
            blocked = f"SELECT pg_blocking_pids({db.info.backend_pid}) <> '{{}}'"
            future = pool.submit(work, db, store)
            wait_until(lambda: future.done() or value_of(gate, blocked), scene.name, 1200)
            return future

        pauses = 0
        for skip in scene.some_passes(paused, store, "page", "pause", round(20 * soak) or 1):
            scene.prepare(paused, store)
            gate.execute("SELECT pg_advisory_lock(0)")
            paused.execute("SELECT arm('page', 'pause', %s)", [skip])
            futures = [start(paused, scene.run), start(other, disturb)]
            pauses += not futures[0].done()  # The count of pages varies a little.
            gate.execute("SELECT pg_advisory_unlock(0)")
            for future in futures:
                future.result()
            paused.execute("SELECT disarm()")
            check_index(other, store, 2)
        assert pauses > 0
