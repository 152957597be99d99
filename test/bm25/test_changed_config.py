"""An index refuses searches from a change of its text search configuration until a REINDEX."""

import psycopg
import pytest

SETUP = """
    CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english);
    CREATE TEXT SEARCH CONFIGURATION mine (COPY = simple);
    ALTER TEXT SEARCH CONFIGURATION mine ALTER MAPPING FOR asciiword WITH stems;
    CREATE TABLE t AS SELECT 'running dogs' AS body;
    CREATE INDEX i ON t USING bm25 (body) WITH (text_config = 'mine');
    SET enable_seqscan = off"""
MAP = "ALTER TEXT SEARCH CONFIGURATION mine ALTER MAPPING FOR asciiword WITH {}"
STEM = "ALTER TEXT SEARCH DICTIONARY stems (LANGUAGE = {})"
CHANGES = [
    (MAP.format("simple"), MAP.format("stems")),
    (STEM.format("french"), STEM.format("english")),
]
SEARCHES = [
    "SELECT body FROM t WHERE body @@@ 'running'",
    "SELECT body FROM t ORDER BY body <@> 'running' LIMIT 5",
]


@pytest.fixture(autouse=True)
def _table(db):
    db.execute(SETUP)


def check(db, rows):
    """`rows` is None if searches must be refused."""
    [(info,)] = db.execute("SELECT braid_index_info('i')")
    assert info["needs_reindex"] == (rows is None)
    for search in SEARCHES:
        if rows is None:
            with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="REINDEX"):
                db.execute(search, prepare=True)
        else:
            assert len(db.execute(search, prepare=True).fetchall()) == rows


@pytest.mark.parametrize(("change", "undo"), CHANGES)
@pytest.mark.parametrize("reindex", ["REINDEX INDEX i", "REINDEX INDEX CONCURRENTLY i"])
def test_changes(db, dsn, change, undo, reindex):
    check(db, 1)
    with psycopg.connect(dsn, autocommit=True) as other:
        other.execute(change)
        check(db, None)
        other.execute(undo)
        check(db, 1)
        other.execute(change)
        other.execute("INSERT INTO t VALUES ('running cats')")
        other.execute("VACUUM t")
        other.execute(undo)
        check(db, None)
        other.execute(reindex)
    check(db, 2)


def test_a_new_name_is_no_change(db):
    db.execute("ALTER TEXT SEARCH DICTIONARY stems RENAME TO roots")
    check(db, 1)
