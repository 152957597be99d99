"""Operations that are worth interrupting, each with the state that makes it so."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from workload import check_search, create_table, upsert, value_of

VACUUM = "VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) items"


def add_long_texts(db, first, count):
    """bm25 makes a segment of about twelve of these, and merges three segments."""
    db.execute(f"""
        INSERT INTO items (id, tenant, body)
        SELECT id, 0, make_text(id, 7000) FROM generate_series({first}, {first + count - 1}) id""")


def _worn(db, method):
    """A built index with newer rows, repeated vectors, and dead rows."""
    upsert(db, 0, 1200)
    db.execute(method.create_index())
    upsert(db, 1200, 50)
    db.execute("UPDATE items SET tenant = 0 WHERE id % 40 = 0")
    db.execute("DELETE FROM items WHERE id % 25 = 0")


def _nearly_trained(db, method):
    db.execute(method.create_index())
    upsert(db, 0, 900)
    db.execute("DELETE FROM items WHERE id % 25 = 0")


def _mostly_dead(db, method):
    upsert(db, 0, 5000)
    db.execute(method.create_index())
    db.execute("DELETE FROM items WHERE id % 9 > 1")


def _insert(db, method):
    upsert(db, 1300, 3)
    db.execute("UPDATE items SET tenant = 1 WHERE id IN (7, 40)")


def _grow(db, method):
    if method.name == "bm25":
        add_long_texts(db, 900, 45)
    else:
        upsert(db, 900, 600)


@dataclass(frozen=True)
class Scene:
    name: str
    _prepare: Callable
    run: Callable

    def prepare(self, db, method):
        db.execute("DROP TABLE IF EXISTS items")
        create_table(db, 0)
        db.execute("ALTER TABLE items SET (autovacuum_enabled = off)")
        self._prepare(db, method)

    def some_passes(self, db, method, point, action, count):
        """Pick that many of the operation's passes through a test point."""
        self.prepare(db, method)
        db.execute("SELECT arm(%s, %s, 1000000000)", [point, action])
        self.run(db, method)
        passes = value_of(db, "SELECT disarm()")
        assert passes > 0
        chance = random.Random(f"{self.name} {method.name} {action}")
        return sorted(chance.sample(range(passes), min(count, passes)))


WRITES = [
    Scene("insert", _worn, _insert),
    Scene("growth", _nearly_trained, _grow),
    Scene("light vacuum", _worn, lambda db, _: db.execute(VACUUM)),
    Scene("heavy vacuum", _mostly_dead, lambda db, _: db.execute(VACUUM)),
]
SEARCHES = [
    Scene("search", _worn, lambda db, method: check_search(db, method, 1, 50)),
    Scene("full scan", _nearly_trained, lambda db, method: check_search(db, method, 1, 10**6)),
]
