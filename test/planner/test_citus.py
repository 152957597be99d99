"""A Citus table gives the answers of one table. It runs only where the PostgreSQL has Citus."""

import psycopg
import pytest
from hybrid_data import COLUMNS, ROWS, WORDS, create, indexes, search
from test_scaling import assert_same_answers


@pytest.fixture
def nodes(server, new_server):
    """The coordinator, and two workers."""
    if not server.sql("SELECT name FROM pg_available_extensions WHERE name = 'citus'"):
        pytest.skip("Citus is not installed")
    settings = {"shared_preload_libraries": "citus", "citus.enable_statistics_collection": "off"}
    started = [new_server(**settings, port=55400 + number) for number in range(3)]
    for node in started:
        node.configure(**{"citus.local_hostname": node.folder, "citus.node_conninfo": ""})
        node.restart()
        node.sql("CREATE EXTENSION citus")
    for node in started:
        add = "citus_set_coordinator_host" if node is started[0] else "citus_add_node"
        started[0].sql(f"SELECT {add}('{node.folder}', {node.port})")
    return started


def test_a_distributed_table(nodes):
    with psycopg.connect(nodes[0].dsn(), autocommit=True) as db:
        create(db)
        db.execute(f"CREATE TABLE spread ({COLUMNS}, PRIMARY KEY (id))")
        db.execute("SELECT create_distributed_table('spread', 'id', shard_count => 4)")
        db.execute(f"INSERT INTO spread {ROWS}")
        for statement in indexes("spread").split(";"):
            db.execute(statement)
        assert_same_answers(db, "spread")
        odd = r"$$w1 100% %s it's \$$"
        assert search(db, "spread", words=odd) == search(db, words=odd)

        # The table's own index is empty, so nothing may be scored by it.
        for query in (
            f"SELECT id FROM spread ORDER BY body <@> {WORDS} LIMIT 3",
            "SELECT to_bm25query('w1', 'spread_body_tenant_idx')",
        ):
            with pytest.raises(psycopg.errors.FeatureNotSupported, match="bm25_table_query"):
                db.execute(query)

        nodes[2].stop()
        with pytest.raises(psycopg.OperationalError, match="statistics of every shard"):
            db.execute(f"SELECT bm25_table_query(NULL::spread, {WORDS})")
        with pytest.raises(psycopg.OperationalError):
            search(db, "spread", words="NULL")
