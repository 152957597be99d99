"""A database gives the same results after a dump, logical replication, and pg_upgrade."""

from pathlib import Path

import pytest
from workload import METHODS, connect, create_table, value_of

from scripts.installation import major_version
from scripts.server import run_as_owner, wait_until
from scripts.testing.cluster import Cluster

TABLE = '"Odd Schema"."My Items"'
# The configuration's OID differs from server to server, and its bare name is on no search_path.
SCHEMA = f"""
    CREATE SCHEMA "Odd Schema";
    CREATE TEXT SEARCH CONFIGURATION "Odd Schema"."My Words" (COPY = english);
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE {TABLE} (id int PRIMARY KEY, tenant int, mood mood, body text,
                          embedding vector(32), half halfvec, sparse sparsevec, saved bm25query);
    CREATE INDEX "own Config" ON {TABLE} USING bm25 (body, mood) WITH (text_config = '"My Words"');
    CREATE INDEX built_in ON {TABLE} USING bm25 (upper(body)) WITH (text_config = english);
    CREATE INDEX analyzer ON {TABLE} USING bm25 ((ARRAY[body, 'x'])) WITH (field_weights = '2,1');
    CREATE VIEW best AS SELECT id, body <@> 'c f running' AS d FROM {TABLE} ORDER BY d, id LIMIT 9;
""" + "".join(
    f"CREATE INDEX {method.name} ON {TABLE} USING {method.name} ({method.column}, mood) "
    "WITH (target_recall = 1);"
    for method in METHODS[:-1]
)
ROWS = f"""
    INSERT INTO {TABLE}
    SELECT id, tenant, (enum_range(NULL::mood))[id % 2 + 1], body || ' runs', embedding, embedding,
           embedding, to_bm25query(left(body, 5), 'words')
    FROM items WHERE id BETWEEN %s AND %s""".replace("id % 2", "id %% 2")
DISTANCES = [
    "body <@> 'c f running'",
    "upper(body) <@> 'c f running'",
    "ARRAY[body, 'x'] <@> 'c f running'",
    "embedding <-> make_vector(1)",
    "embedding <=> make_vector(1)",
]


def create(db):
    create_table(db, 1600)
    db.execute("CREATE INDEX words ON items USING bm25 (body)")
    db.execute(SCHEMA)


def results(db):
    indexes = (
        f"SELECT indexrelid FROM pg_index WHERE indrelid = '{TABLE}'::regclass AND NOT indisprimary"
    )
    assert value_of(db, f"SELECT count(braid_verify(indexrelid)) FROM ({indexes}) ours") == 7
    queries = [
        f"SELECT {distance} AS d FROM {TABLE} WHERE mood = 'glad' ORDER BY d LIMIT 20"
        for distance in DISTANCES
    ]
    queries += ["TABLE best", f"SELECT md5(string_agg(t::text, '' ORDER BY id)) FROM {TABLE} t"]
    return [db.execute(query).fetchall() for query in queries]


def test_dump_and_restore(server, dsn, db):
    create(db)
    db.execute(ROWS, [0, 1500])
    before = results(db)
    dump = server.run("pg_dump", "--dbname", dsn)
    db.execute('DROP SCHEMA public, "Odd Schema" CASCADE; CREATE SCHEMA public')
    server.sql(dump, db.info.dbname)
    with connect(dsn) as restored:
        assert results(restored) == before


@pytest.mark.parametrize("binary", [False, True])
def test_logical_replication(new_server, binary):
    """With no key to go by, the subscriber compares whole rows, and must not pick our indexes."""
    publisher, subscriber = new_server(wal_level="logical"), new_server()
    with connect(publisher.dsn()) as source, connect(subscriber.dsn()) as copy:
        for db in (source, copy):
            create(db)
            db.execute("""
                CREATE TABLE keyless (tenant int, embedding vector(32));
                CREATE INDEX ON keyless USING hnsw (embedding vector_l2_ops, tenant);
                ALTER TABLE keyless REPLICA IDENTITY FULL""")
        source.execute(ROWS, [0, 400])
        source.execute(f"CREATE PUBLICATION changes FOR TABLE {TABLE}, keyless")
        copy.execute(f"""
            CREATE SUBSCRIPTION changes CONNECTION '{publisher.dsn()}' PUBLICATION changes
                WITH (binary = {binary})""")
        copying = "SELECT count(*) FROM pg_subscription_rel WHERE srsubstate NOT IN ('s', 'r')"
        wait_until(lambda: not value_of(copy, copying), "the first copy", 600)
        source.execute(ROWS, [401, 1500])
        source.execute(f"""
            UPDATE {TABLE} SET embedding = make_vector(-id), body = 'g' WHERE id % 9 = 0;
            DELETE FROM {TABLE} WHERE id % 10 = 0;
            INSERT INTO keyless SELECT n, make_vector(n) FROM generate_series(1, 20) n;
            DELETE FROM keyless WHERE tenant > 15""")
        wait_until(lambda: value_of(copy, "SELECT count(*) FROM keyless") == 15, "the rest", 600)
        for db in (source, copy):
            db.execute("VACUUM (INDEX_CLEANUP ON)")  # Statistics count dead rows until then.
        assert results(copy) == results(source)


def test_pg_upgrade(request, pg_config, new_server):
    newer = request.config.getoption("--upgrade-to")
    if not newer:
        pytest.skip("only in make check-upgrade")
    assert major_version(Path(newer)) > major_version(pg_config)
    old = new_server()
    with connect(old.dsn()) as db:
        create(db)
        db.execute(ROWS, [0, 1500])
        db.execute(f"DELETE FROM {TABLE} WHERE id % 10 = 0")
        db.execute("VACUUM (INDEX_CLEANUP ON)")
        db.execute(ROWS, [1501, 1550])
        before = results(db)
        has_checksums = value_of(db, "SHOW data_checksums") == "on"
        # The new server's $libdir is not ours to write to. Bare names follow its search path.
        db.execute("UPDATE pg_proc SET probin = substr(probin, 9) WHERE probin LIKE '%braid%'")
        # 15.20 gives every column an option that 18.6 refuses, with or without this extension.
        db.execute("UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver'")
    old.stop()

    cluster = Cluster(Path(newer))
    request.addfinalizer(cluster.close)
    new = cluster.new_server()
    new_has_checksums = new.sql("SHOW data_checksums") == "on"
    new.stop()
    if new_has_checksums != has_checksums:
        switch = "--enable" if has_checksums else "--disable"
        run_as_owner(new.installation.program("pg_checksums"), switch, new.data)
    try:
        run_as_owner(
            new.installation.program("pg_upgrade"),
            *("-b", old.installation.mirror_programs(), "-B", new.installation.mirror_programs()),
            *("-d", old.data, "-D", new.data, "-U", "postgres", "--no-sync"),
            folder=new.folder,
        )
    finally:
        for log in new.data.glob("pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log"):
            print(log.read_text()[-4000:])
    new.start()
    with connect(new.dsn()) as db:
        assert results(db) == before
        db.execute(ROWS, [1551, 1600])
        db.execute(f"DELETE FROM {TABLE} WHERE id > 1550")
        db.execute("VACUUM (INDEX_CLEANUP ON)")
        assert results(db) == before
