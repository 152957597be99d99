"""Statistics under row-level security, against those of a table of just the visible rows."""

import json

import pytest

ROWS = """
    SELECT n, n %% 5,
           CASE WHEN n %% 41 > 0 THEN repeat('w' || n %% 7 || ' ', n %% 4) || 'x' || n %% 13 END, 0
    FROM generate_series(%s::int, %s::int) n"""
PARTS = """PARTITION BY LIST ((id % 2));
    CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0) WITH (fillfactor = 70);
    CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1)"""
LAYOUTS = {
    "filter column": ("WITH (fillfactor = 70)", "(body, tenant)"),
    "no filter column": ("WITH (fillfactor = 70)", "(body)"),
    "expression": ("", "(body, (tenant + 1))"),
    "partial": ("", "(body, tenant) WHERE id % 3 > 0"),
    "partitions": (PARTS, "(body, tenant)"),
    "child": (
        "; CREATE TABLE t0 () INHERITS (t); INSERT INTO t0 VALUES (-1, 2, 'w1 w1')",
        "(body)",
    ),
}
POLICIES = ["tenant = 2", "tenant IN (SELECT 1 UNION SELECT 2) AND id % 9 > 1", "id = 22", "false"]


def statistics(db, index):
    query = "SELECT websearch_to_bm25query('w1 x3 -w2 or x1* absent', %s)::text"
    return json.loads(db.execute(query, [index]).fetchone()[0])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_statistics_are_those_of_the_visible_rows(db, layout):
    storage, columns = LAYOUTS[layout]
    db.execute(f"CREATE TABLE t (id int, tenant int, body text, views int) {storage}")
    db.execute(f"INSERT INTO t {ROWS}", [1, 3000])
    db.execute(f"CREATE INDEX i ON t USING bm25 {columns}")
    db.execute("DELETE FROM t WHERE id % 31 = 0")
    db.execute("VACUUM (INDEX_CLEANUP on) t")
    db.execute(f"INSERT INTO t {ROWS}", [3001, 3300])
    db.execute("UPDATE t SET views = 1 WHERE id % 6 = 0")  # Mostly heap-only.
    db.execute("UPDATE t SET tenant = 4 - tenant, body = body || ' w1' WHERE id % 17 = 0")
    db.execute("DELETE FROM t WHERE id % 19 = 0")
    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    predicate = columns.partition(" WHERE ")[2] or "true"
    for policy in POLICIES:
        with db.transaction(force_rollback=True):
            db.execute(f"CREATE TABLE shown AS SELECT * FROM t WHERE {policy} AND {predicate}")
            db.execute("CREATE INDEX fresh ON shown USING bm25 (body)")
            db.execute(f"CREATE POLICY p ON t USING ({policy}); SET ROLE pg_read_all_data")
            assert statistics(db, "i") == statistics(db, "fresh"), policy
