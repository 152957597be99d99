"""braid_verify finds damage, and whatever meets it says to REINDEX rather than crash or hang."""

import collections
import random
import struct
import threading
from contextlib import contextmanager

import psycopg
import pytest
from scenes import VACUUM
from workload import METHODS, check_index, connect, create_table, search_query, upsert, verify

PAGE = 8192
# Of src/pg/page.h. What lies before pd_lower is the server's to check.
LOWER, TAG, KIND, RETIRED_AT, BODY = 12, 24, 26, 40, 48


def create_worn_index(db, method):
    """With every kind of page, and no dead row."""
    create_table(db, 1300)
    db.execute("ALTER TABLE items SET (autovacuum_enabled = off)")
    db.execute(method.create_index())
    db.execute("UPDATE items SET tenant = 0 WHERE id % 40 = 0")
    db.execute("DELETE FROM items WHERE id % 35 = 0")
    db.execute(VACUUM)
    upsert(db, 1300, 120)


class Pages:
    """A copy of the index, from which it can be put right again."""

    def __init__(self, db):
        self.db = db
        blocks = f"generate_series(0, pg_relation_size('searched') / {PAGE} - 1) block"
        db.execute(f"""
            CREATE UNLOGGED TABLE saved AS SELECT block, read_page('searched', block) AS page
            FROM {blocks}""")
        self._restore = f"""
            SELECT write_page('searched', block, {LOWER}, substr(good, {LOWER + 1}))
            FROM {blocks} LEFT JOIN saved USING (block),
                 coalesce(page, repeat('\\000', {PAGE})::bytea) good
            WHERE read_page('searched', block) <> good"""
        self.pages = dict(db.execute("SELECT * FROM saved ORDER BY block").fetchall())
        self.in_use = collections.defaultdict(list)  # By kind.
        for block, page in self.pages.items():
            if page[KIND] and not any(page[RETIRED_AT:BODY]):
                self.in_use[page[KIND]].append(block)

    @contextmanager
    def damaged(self, block, start, content):
        content = content[: PAGE - start]
        self.db.execute("SELECT write_page('searched', %s, %s, %s)", [block, start, content])
        yield
        self.db.execute(self._restore)

    def random_damage(self, chance):
        block = chance.choice(self.in_use[chance.choice(sorted(self.in_use))])
        page = self.pages[block]
        [end] = struct.unpack_from("H", page, LOWER)
        # Headers, links and counts lie near the two ends of a body.
        reach = min(chance.choice([32, 128, 512, PAGE]), end - TAG)
        start = chance.choice([TAG + chance.randrange(reach), end - 1 - chance.randrange(reach)])
        size = chance.choice([1, 2, 4, 4, 4, 8, 64, 2000])
        start -= start % min(size, 4)
        other = chance.choice(list(self.pages.values()))
        link = chance.choice([block, block << 6, chance.randrange(len(self.pages) + 2)])
        return block, start, chance.choice([
            bytes(size),
            b"\xff" * size,
            chance.randbytes(size),
            bytes([page[start] ^ 1 << chance.randrange(8)]),
            struct.pack("I", link),
            other[start : start + size],
        ])  # fmt: skip


def check_found(db, detail=""):
    with pytest.raises(psycopg.errors.IndexCorrupted) as error:
        verify(db)
    assert "REINDEX" in error.value.diag.message_hint
    assert detail in (error.value.diag.message_detail or "")


def test_verify_finds_rows_that_differ_from_the_table(dsn, method):
    @contextmanager
    def behind_its_back(detail):
        ready = "UPDATE pg_index SET indisready = %s WHERE indexrelid = 'searched'::regclass"
        db.execute("DROP TABLE IF EXISTS items")
        create_table(db, 20)
        db.execute(method.create_index())
        db.execute(ready, [False])
        yield lambda: db.execute(ready, [True])
        db.execute(ready, [True])
        check_found(db, detail)
        db.execute("REINDEX INDEX searched")
        verify(db)

    free_an_address = ("DELETE FROM items WHERE id = 5", "VACUUM (FREEZE, INDEX_CLEANUP ON) items")
    with connect(dsn) as db:
        with behind_its_back("in the table, but not in the index"):
            upsert(db, 20, 1)
        with behind_its_back("in the index, but not in the table"):
            list(map(db.execute, free_an_address))
        with behind_its_back("other filter values"):
            list(map(db.execute, free_an_address))
            upsert(db, 20, 1)
        with behind_its_back("in the index twice") as catch_up:
            list(map(db.execute, free_an_address))
            catch_up()
            upsert(db, 20, 1)


def test_verify_finds_pages_that_are_lost_misplaced_or_freed(dsn, method):
    with connect(dsn) as db:
        create_worn_index(db, method)
        pages = Pages(db)
        for blocks in pages.in_use.values():
            for block in {blocks[0], blocks[len(blocks) // 2], blocks[-1]}:
                damages = [(LOWER, bytes(PAGE))]
                damages += [(RETIRED_AT, struct.pack("Q", 700))] if block else []
                others = [other for other in blocks if other != block]
                damages += [(LOWER, pages.pages[other][LOWER:]) for other in others[:1]]
                for start, content in damages:
                    with pages.damaged(block, start, content):
                        check_found(db)
        check_index(db, method)


def test_random_damage(new_server, method, soak):
    server = new_server()
    statements = [
        "SELECT braid_verify('searched')",
        "SELECT braid_index_info('searched')",
        f"{search_query(method, 1)} LIMIT 10",
        f"{search_query(method, 2, 'tenant = 3')} LIMIT 100",
        f"SELECT count(*) FROM ({search_query(method, 3)} LIMIT 100000) found",
        # Some are new vectors, and some are there already.
        """BEGIN;
           INSERT INTO items SELECT id + 9000, tenant, 0, body, make_vector(id + id % 2 * 5000)
           FROM items WHERE id BETWEEN 36 AND 55; INSERT INTO items VALUES (-1); ROLLBACK""",
        VACUUM,
    ]
    if method.name == "bm25":
        phrases = """websearch_to_bm25query('"c f" or g* -h')"""
        statements.insert(
            2, f"SELECT id FROM items WHERE body @@@ {phrases} ORDER BY body <@> {phrases}"
        )
        bitmap = "SET LOCAL enable_bitmapscan = on; SET LOCAL enable_indexscan = off"
        statements.insert(2, f"{bitmap}; SELECT sum(id) FROM items WHERE body @@@ 'c'")
    chance = random.Random(method.name)
    outcomes = collections.Counter()
    wrong_errors = {}
    with connect(server.dsn(), client_min_messages="error") as db:
        create_worn_index(db, method)
        pages = Pages(db)
        for _ in range(round(1000 * soak) or 40):
            damage = pages.random_damage(chance)
            what = f"block {damage[0]}, byte {damage[1]}, {damage[2][:8].hex()}"
            # A backend that waits for its own buffer lock cannot be cancelled.
            watchdog = threading.Timer(300 if soak else 60, server.kill)
            watchdog.start()
            try:
                with pages.damaged(*damage):
                    for statement in statements:
                        try:
                            db.execute(statement)
                        except psycopg.Error as error:
                            assert not db.closed, f"{what} killed: {statement}"
                            db.execute("ROLLBACK")
                            outcomes[statement[:19]] += 1
                            if "REINDEX" not in (error.diag.message_hint or ""):
                                wrong_errors[str(error)] = what
            finally:
                watchdog.cancel()
        check_index(db, method)
    print(f"\n{method.name}: errors by statement: {dict(outcomes)}")
    assert outcomes
    assert not wrong_errors, "\n".join(f"{what}: {error}" for error, what in wrong_errors.items())


@pytest.mark.parametrize(
    ("name", "start", "content"),
    [
        ("hnsw", 64, b"\x60"),  # The dimensions.
        *((name, 152, bytes(4)) for name in ("ivfpq", "ivfflat", "lsh")),  # The generation.
        ("bm25", b"english", b"\xe9"),
        ("bm25", 136, b"S"),  # The text search configuration.
    ],
)
def test_damaged_settings_in_the_metapage(dsn, name, start, content):
    """See each method's format.h."""
    with connect(dsn) as db:
        create_table(db, 1200)
        db.execute(next(kind for kind in METHODS if kind.name == name).create_index())
        pages = Pages(db)
        at = start if isinstance(start, int) else pages.pages[0].index(start)
        with (
            pages.damaged(0, at, content),
            pytest.raises(psycopg.errors.IndexCorrupted, match="REINDEX"),
        ):
            db.execute("SELECT braid_index_info('searched')")


def test_another_version_of_the_format_or_the_analyzer(dsn, method):
    with connect(dsn) as db:
        create_table(db, 10)
        db.execute(method.create_index())
        pages = Pages(db)
        with pages.damaged(0, KIND + 1, b"\xff"):
            check_found(db, "format version 255")
        if method.name == "bm25":
            notices = []
            db.add_notice_handler(lambda notice: notices.append(notice.message_hint))
            with pages.damaged(0, pages.pages[0].index(b"Unicode "), b"Unicode 0"):
                db.execute(f"{search_query(method, 1)} LIMIT 1")
            assert "REINDEX" in notices[0]
