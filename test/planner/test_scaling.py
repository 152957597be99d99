"""Partitions, a standby and shards give the answers of one table."""

import psycopg
import pytest
from hybrid_data import COLUMNS, EMBEDDING, ROWS, WORDS, create, indexes, search
from plans import ONLY_INDEX, nodes, rows

from examples.create_shards import create_shards
from scripts.server import wait_until

SEARCHES = [
    "",
    ", fusion => 'minmax', top_k => 40, candidates => 30",
    """, filter => '{"tenant": 3}'""",
    """, filter => '{"id": [7, 11]}'""",
    """, filter => '{"lang": ["it''s", "\\\\"], "day": {"gte": "2026-02-03"}}'""",
]


def assert_same_answers(db, table):
    for more in SEARCHES:
        expected = search(db, "docs", more)
        assert expected
        assert search(db, table, f"{more}, key => 'id'") == expected, more
    # Some parts have no candidate at all.
    for words in ("'w58'", "'nowhere'"):
        assert search(db, table, ", key => 'id'", words) == search(db, words=words)
    for order in (
        f"embedding <=> {EMBEDDING}",
        f"body <@> (SELECT bm25_table_query(NULL::{{0}}, {WORDS}))",
    ):
        query = f"SELECT id, {order} AS d FROM {{0}} ORDER BY d, id LIMIT 20"
        assert rows(db, query.format(table), {"enable_seqscan": "off"}) == rows(
            db, query.format("docs")
        )


def test_partitions(db):
    create(db)
    db.execute(f"""
        CREATE TABLE parts ({COLUMNS}) PARTITION BY LIST (tenant); {indexes("parts")};
        CREATE TABLE parts_0 PARTITION OF parts FOR VALUES IN (0, 1);
        CREATE TABLE parts_2 PARTITION OF parts FOR VALUES IN (2, 4) PARTITION BY HASH (id);
        CREATE TABLE parts_2a PARTITION OF parts_2 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE parts_2b PARTITION OF parts_2 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE parts_empty PARTITION OF parts FOR VALUES IN (9);
        INSERT INTO parts SELECT * FROM docs WHERE tenant <> 3""")
    assert search(db, "parts", ", key => 'id'") != search(db)
    db.execute("""
        CREATE TABLE later AS
        SELECT embedding, body, day, lang, tenant, id FROM docs WHERE tenant = 3;
        ALTER TABLE parts ATTACH PARTITION later FOR VALUES IN (3); ANALYZE""")
    assert_same_answers(db, "parts")
    query = (
        f"SELECT id, body <@> {WORDS} AS d FROM {{}} WHERE tenant IN (0, 3) ORDER BY d, id LIMIT 9"
    )
    assert rows(db, query.format("parts"), ONLY_INDEX) == rows(db, query.format("docs"))
    scans = [node for node in nodes(db, query.format("parts"), ONLY_INDEX) if "Index" in node]
    assert {node["Relation Name"] for node in scans} == {"parts_0", "later"}


def test_500_partitions(db):
    create(db)
    db.execute(f"CREATE TABLE parts ({COLUMNS}) PARTITION BY HASH (id); {indexes('parts')}")
    for n in range(500):
        bounds = f"FOR VALUES WITH (MODULUS 500, REMAINDER {n})"
        db.execute(f"CREATE TABLE parts_{n} PARTITION OF parts {bounds}")
    db.execute("INSERT INTO parts SELECT * FROM docs")
    for more in SEARCHES:
        assert search(db, "parts", f"{more}, key => 'id'") == search(db, "docs", more), more


def test_a_standby(new_server):
    primary = new_server()
    standby = new_server(standby_of=primary)
    with (
        psycopg.connect(primary.dsn(), autocommit=True) as db,
        psycopg.connect(standby.dsn(), autocommit=True) as replica,
    ):
        create(db)
        db.execute("CREATE INDEX ON docs USING hnsw (embedding vector_cosine_ops, tenant)")
        db.execute("UPDATE docs SET body = body || ' w7', id = -id WHERE id % 7 = 0")
        replayed = (
            f"SELECT pg_last_wal_replay_lsn() >= '{primary.sql('SELECT pg_current_wal_lsn()')}'"
        )
        wait_until(lambda: standby.sql(replayed) == "t", "the standby")
        for more in SEARCHES:
            assert search(replica, more=more) == search(db, more=more) != []


def connections(server):
    others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
    return server.sql(f"SELECT pid, state FROM pg_stat_activity WHERE {others} ORDER BY pid")


def kept_for(db, server):
    [(names,)] = db.execute("SELECT dblink.dblink_get_connections()")
    [(number,)] = db.execute("SELECT oid FROM pg_foreign_server WHERE srvname = %s", [server])
    return [name for name in names or [] if str(number) == name.split()[1]]


def test_three_shards(db, dsn, new_server):
    shards = [new_server() for _ in range(3)]
    create(db)
    db.execute(f"CREATE TABLE spread ({COLUMNS}) PARTITION BY HASH (id); {indexes('spread')}")
    create_shards(dsn, "spread", ["id"], [shard.dsn() for shard in shards])
    db.execute(f"INSERT INTO spread {ROWS}")
    assert all(250 < int(shard.sql("SELECT count(*) FROM spread")) < 350 for shard in shards)
    # The settings that decide how values are written differ at the two ends.
    shards[0].sql("ALTER DATABASE postgres SET extra_float_digits = -3")
    db.execute("SET datestyle = 'SQL, DMY'")
    assert_same_answers(db, "spread")
    expected = search(db)

    def answer():
        return search(db, "spread", ", key => 'id'")

    with pytest.raises(psycopg.errors.InvalidParameterValue, match="key => 'id'"):
        search(db, "spread")

    with pytest.raises(psycopg.errors.FeatureNotSupported, match="Commit first"), db.transaction():
        db.execute("DELETE FROM spread WHERE id = 1")
        answer()

    # Connections are kept, with no transaction open.
    before = connections(shards[0])
    assert answer() == expected
    assert connections(shards[0]) == before
    assert "transaction" not in before

    shards[1].restart()
    assert answer() == expected
    shards[1].kill()
    with pytest.raises(psycopg.OperationalError, match="spread_shard_1"):
        answer()
    # A shard that the filter rules out is needed only for its statistics.
    first = shards[0].sql("SELECT min(id) FROM spread")
    only = f""", key => 'id', filter => '{{"id": {first}}}'"""
    assert search(db, "spread", only, "NULL") == search(db, "docs", only, "NULL") != []
    with pytest.raises(psycopg.OperationalError, match="spread_shard_1"):
        search(db, "spread", only)
    shards[1].start()
    assert answer() == expected

    shards[2].sql("DROP INDEX spread_body_tenant_idx")
    with pytest.raises(psycopg.errors.UndefinedObject, match='"spread_shard_2" has no bm25 index'):
        answer()
    shards[2].sql(
        "ALTER TABLE spread RENAME body TO prose; CREATE INDEX ON spread USING bm25 (prose)"
    )
    with pytest.raises(psycopg.Error, match="spread_shard_2"):
        answer()
    db.execute("ALTER FOREIGN TABLE spread_shard_2 ALTER body OPTIONS (column_name 'prose')")
    assert answer() == expected

    # One shard comes home, as an ordinary partition.
    db.execute("""
        ALTER TABLE spread DETACH PARTITION spread_shard_0;
        CREATE TABLE home PARTITION OF spread FOR VALUES WITH (MODULUS 3, REMAINDER 0);
        INSERT INTO home SELECT * FROM spread_shard_0""")
    assert answer() == expected

    # A temporary view does not stand in for a catalog, as it could in a SECURITY DEFINER function.
    with db.transaction(force_rollback=True):
        db.execute("CREATE TEMPORARY VIEW pg_index AS SELECT; DISCARD PLANS")
        assert answer() == expected

    # Nor is the connection of that function's owner left to a caller who can use dblink.
    with db.transaction(force_rollback=True):
        db.execute(f"""
            CREATE FUNCTION as_owner() RETURNS bigint SECURITY DEFINER LANGUAGE sql
                AS $$ SELECT count(*)
                      FROM hybrid_search(NULL::spread, {WORDS}, {EMBEDDING}, key => 'id') $$;
            CREATE ROLE regress_caller; GRANT USAGE ON SCHEMA dblink TO regress_caller;
            SET SESSION AUTHORIZATION regress_caller""")
        assert rows(db, "SELECT as_owner()") == [(10,)]
        assert not kept_for(db, "spread_shard_1")

    # Where anyone can call dblink, no connection is left for them to use.
    db.execute("GRANT USAGE ON SCHEMA dblink TO PUBLIC")
    assert answer() == expected
    assert not kept_for(db, "spread_shard_1")

    with db.transaction(force_rollback=True):
        db.execute("""CREATE ROLE regress_guest; GRANT SELECT ON spread TO regress_guest;
                      CREATE USER MAPPING FOR regress_guest SERVER spread_shard_1;
                      SET ROLE regress_guest""")
        with (
            pytest.raises(psycopg.errors.InsufficientPrivilege, match="foreign server"),
            db.transaction(),
        ):
            answer()
        db.execute(
            "RESET ROLE; ALTER TABLE spread ENABLE ROW LEVEL SECURITY; SET ROLE regress_guest"
        )
        with (
            pytest.raises(psycopg.errors.FeatureNotSupported, match="row-level security"),
            db.transaction(),
        ):
            answer()
