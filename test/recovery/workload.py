"""A seeded mix of writes, VACUUM and searches, and the exact scan that judges the searches."""

import itertools
import random
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

TENANTS = 7

# One row in 50 has no vector, and another no text. One in 400 has a text long enough for TOAST.
UPSERT = """
    INSERT INTO items (id, tenant, body, embedding)
    SELECT id, seed % {tenants},
           CASE WHEN seed % 400 = 3 THEN make_text(seed, 2000)
                WHEN seed % 50 <> 1 THEN make_text(seed, 1 + seed % 31) END,
           CASE WHEN seed % 50 <> 2 THEN make_vector(seed) END
    FROM generate_series({first}, {last}) id, LATERAL (SELECT id + {seed}) s (seed)
    ON CONFLICT (id) DO UPDATE
        SET tenant = excluded.tenant, body = excluded.body, embedding = excluded.embedding
"""


@dataclass(frozen=True)
class Method:
    name: str
    column: str
    distance: str  # To the probe that {seed} makes.
    exact: bool = False

    def create_index(self, how=""):
        return f"CREATE INDEX {how} searched ON items USING {self.name} ({self.column}, tenant)"


METHODS = [
    Method("hnsw", "embedding vector_l2_ops", "embedding <-> make_vector({seed})"),
    Method("ivfpq", "embedding vector_cosine_ops", "embedding <=> make_vector({seed})"),
    Method("ivfflat", "embedding vector_l2_ops", "embedding <-> make_vector({seed})"),
    Method("lsh", "embedding vector_cosine_ops", "embedding <=> make_vector({seed})"),
    Method("bm25", "body", "body <@> make_text({seed}, 3)", exact=True),
]


def connect(dsn, **settings):
    settings.setdefault("statement_timeout", "600s")
    # With sequential scans discouraged, the cost of the exact one would call for JIT.
    usual = {"enable_seqscan": "off", "enable_bitmapscan": "off", "jit": "off"}
    options = " ".join(f"-c {name}={value}" for name, value in (usual | settings).items())
    return psycopg.connect(dsn, autocommit=True, options=options, prepare_threshold=None)


def value_of(db, query, *parameters):
    [(value,)] = db.execute(query, parameters or None)
    return value


def upsert(db, first, count, seed=0):
    db.execute(UPSERT.format(tenants=TENANTS, first=first, last=first + count - 1, seed=seed))


def create_table(db, rows, kind=""):
    db.execute("CREATE EXTENSION IF NOT EXISTS braid_test")
    db.execute(f"""
        CREATE {kind} TABLE items (id int PRIMARY KEY, tenant int, visits int DEFAULT 0,
                                   body text, embedding vector(32)) WITH (fillfactor = 80)""")
    upsert(db, 0, rows)


def create_indexed_table(dsn, method, rows):
    with connect(dsn) as db:
        create_table(db, rows)
        db.execute(method.create_index())


def search_query(method, seed, condition="true"):
    distance = method.distance.format(seed=seed)
    return f"SELECT id, {distance} AS value FROM items WHERE {condition} ORDER BY value"


def check_search(db, method, seed, k, condition="true"):
    """Compare a search with an exact scan in the same statement. Return its recall."""
    [(ids, values, true_ids, true_values)] = db.execute(f"""
        WITH found AS MATERIALIZED ({search_query(method, seed, condition)} LIMIT {k}),
             every AS MATERIALIZED (
                 SELECT id, tenant, {method.distance.format(seed=seed)} AS value FROM items)
        SELECT * FROM (SELECT array_agg(id), array_agg(value) FROM found) found,
                      (SELECT array_agg(id), array_agg(value) FROM every WHERE {condition}) every
    """)
    truth = dict(zip(true_ids or [], true_values or [], strict=True))
    found = dict(zip(ids or [], values or [], strict=True))
    what = f"{search_query(method, seed, condition)} LIMIT {k}"
    assert len(ids or []) == len(found), f"A row came twice: {what}"
    assert len(found) == min(k, len(truth)), f"{len(found)} of {len(truth)} rows came: {what}"
    wrong = {
        id: (value, truth.get(id)) for id, value in found.items() if truth.get(id, ...) != value
    }
    assert not wrong, f"Rows that the table lacks, or with other values, {wrong}: {what}"

    def rank(value):
        return float("inf") if value is None else value

    got, best = list(map(rank, found.values())), sorted(map(rank, truth.values()))[:k]
    assert got == sorted(got), f"Out of order: {what}"
    assert got == best or not method.exact, f"Not the best rows: {what}"
    return sum(value <= best[-1] for value in got) / len(best) if best else 1.0


def check_random_search(db, method, chance):
    condition = chance.choice(["true", "true", f"tenant = {chance.randrange(TENANTS)}"])
    return check_search(
        db, method, chance.randrange(10**6), chance.choice([10, 10, 100]), condition
    )


def check_answers(db, method, searches=10):
    """The index is used, finds the near rows, and holds every row. Return the recall."""
    plan = db.execute(f"EXPLAIN {search_query(method, 0)} LIMIT 10").fetchall()
    assert "searched" in str(plan)
    chance = random.Random(0)
    recall = statistics.mean(check_random_search(db, method, chance) for _ in range(searches))
    assert recall >= (0.85 if searches >= 10 else 0.5)
    check_search(db, method, 0, 10**6)
    return recall


def check_cursor(db, method, meanwhile):
    """Read every row through a cursor, and call `meanwhile` twice while it is open."""
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        db.execute(f"DECLARE paused CURSOR FOR {search_query(method, 1)}")
        assert "searched" in str(
            db.execute(f"EXPLAIN DECLARE c CURSOR FOR {search_query(method, 1)}").fetchall()
        )
        found = db.execute("FETCH 5 FROM paused").fetchall()
        expected = dict(db.execute(f"{search_query(method, 1)}, id + 0").fetchall())
        for count in (200, "ALL"):
            meanwhile()
            found += db.execute(f"FETCH {count} FROM paused").fetchall()
    assert len(found) == len(expected)
    assert dict(found) == expected
    # An approximate scan gives the rows that it found too late after the other numbers.
    numbers = [value for _, value in found if value is not None]
    assert [value for _, value in found[: len(numbers)]] == numbers
    assert sum(a > b for a, b in itertools.pairwise(numbers)) <= (0 if method.exact else 1)


def verify(db):
    assert value_of(db, "SELECT braid_verify('searched')") is True


def check_index(db, method, searches=10):
    verify(db)
    return check_answers(db, method, searches)


class Client:
    """Writes only its own range of ids, so that any deadlock is the index's fault."""

    def __init__(self, db, method, ids, seed):
        self.db, self.method, self.ids = db, method, ids
        self.chance = random.Random(seed)

    def _some_ids(self):
        count = self.chance.choice([1, 1, 5, 30, 200])
        return self.chance.randrange(self.ids.start, self.ids.stop - count), count

    def upsert(self):
        upsert(self.db, *self._some_ids(), self.chance.randrange(10**9))

    def roll_back(self):
        with self.db.transaction(force_rollback=True):
            self.upsert()

    def _where_some(self):
        first, count = self._some_ids()
        return f"WHERE id BETWEEN {first} AND {first + count - 1}"

    def touch(self):
        """The first kind is mostly heap-only. The second indexes the same vector and text again."""
        change = self.chance.choice(["visits = visits + 1", f"tenant = (tenant + 1) % {TENANTS}"])
        self.db.execute(f"UPDATE items SET {change} {self._where_some()}")

    def delete(self):
        self.db.execute(f"DELETE FROM items {self._where_some()}")

    def vacuum(self):
        self.db.execute("VACUUM (INDEX_CLEANUP ON, SKIP_LOCKED) items")

    def search(self):
        check_random_search(self.db, self.method, self.chance)

    def step(self, without=()):
        weights = {"upsert": 8, "roll_back": 1, "touch": 2, "delete": 3, "vacuum": 1, "search": 2}
        weights |= dict.fromkeys(without, 0)
        getattr(self, self.chance.choices(list(weights), list(weights.values()))[0])()


class Traffic:
    """Clients that run in threads."""

    def __init__(self):
        self.steps = 0
        self.backends = []
        self.may_disconnect = False
        self.done = threading.Event()
        self._progress = threading.Condition()

    def serve(self, client, without):
        try:
            while not self.done.is_set():
                client.step(without)
                with self._progress:
                    self.steps += 1
                    self._progress.notify_all()
        except psycopg.OperationalError:
            if not (self.may_disconnect and client.db.closed):
                raise
        finally:
            client.db.close()
            self.done.set()
            with self._progress:
                self._progress.notify_all()

    def wait_for_steps(self, count):
        """Work is counted rather than timed, so that a slow machine tests as much as a fast one."""
        with self._progress:
            goal = self.steps + count
            self._progress.wait_for(lambda: self.steps >= goal or self.done.is_set())


@contextmanager
def traffic(dsn, method, rows, *, clients=3, seed=0, without=()):
    """Run clients on the ids below `rows`, and raise whatever error any of them meets."""
    running = Traffic()
    share = rows // clients
    with ThreadPoolExecutor(clients) as pool:
        try:
            futures = []
            for n in range(clients):
                client = Client(
                    connect(dsn), method, range(n * share, (n + 1) * share), f"{seed}/{n}"
                )
                running.backends.append(client.db.info.backend_pid)
                futures.append(pool.submit(running.serve, client, without))
            yield running
        finally:
            running.done.set()
            for future in futures:
                future.result()


def churn(dsn, method, rows, steps, **options):
    with traffic(dsn, method, rows, **options) as running:
        running.wait_for_steps(steps)
