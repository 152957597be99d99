"""The extension works from a schema that is on nobody's search_path."""

import pytest

HOME = '"Our Search"'
METHODS = ["hnsw", "ivfpq", "ivfflat", "lsh"]
PROBE = "'[1,2,3]'"
DISTANCE = f"embedding OPERATOR({HOME}.<=>) {PROBE}"
SCORE = f"body OPERATOR({HOME}.<@>) 'disk w7'"


def create(method):
    return f"""
        CREATE TABLE docs (id int PRIMARY KEY, tenant int, body text, embedding {HOME}.vector(3));
        CREATE INDEX near ON docs USING {method} (embedding {HOME}.vector_cosine_ops, tenant)
            WITH (target_recall = 1);
        CREATE INDEX words ON docs USING bm25 (body, tenant);
        INSERT INTO docs SELECT i, i % 3, 'disk w' || i % 50 || repeat(' full', i / 50),
                                ARRAY[sin(i), cos(i * 3), i / 500.0]
                           FROM generate_series(1, 1200) i;
        VACUUM docs;
        CREATE VIEW best AS
            SELECT id FROM docs WHERE body OPERATOR({HOME}.@@@) 'w7' ORDER BY {SCORE} LIMIT 3;
    """


def results(server, database):
    def run(query):
        return server.sql(f"SET enable_seqscan = off; SET jit = off; {query}", database)

    for index, order in (("near", DISTANCE), ("words", SCORE)):
        query = f"SELECT {order} FROM docs WHERE tenant = 1 ORDER BY {{}} LIMIT 5"
        assert index in run(f"EXPLAIN {query.format(order)}")
        assert run(query.format(order)) == run(query.format(f"({order}) + 0"))
        assert run(f"SELECT {HOME}.braid_verify('{index}')") == "t"
    assert run(f"SELECT {HOME}.braid_recall('near', 5, 5)") == "1"
    assert run("TABLE best").split() == ["7", "57", "107"]
    assert (
        run(f"SELECT {HOME}.bm25_highlight(body, 'w7') FROM docs WHERE id = 7") == "disk <b>w7</b>"
    )

    fused = run(f"""
        SELECT (doc).id
          FROM {HOME}.hybrid_search(NULL::docs, 'w7', {PROBE}, 5, candidates => 20)""")
    assert fused == run(f"""
        SELECT id FROM (
            (SELECT id, row_number() OVER (ORDER BY {DISTANCE}) FROM docs ORDER BY 2 LIMIT 20)
            UNION ALL
            (SELECT id, row_number() OVER (ORDER BY {SCORE}) FROM docs ORDER BY 2 LIMIT 20)
        ) hits (id, rank) GROUP BY id ORDER BY {HOME}.rrf(rank) DESC, id LIMIT 5""")
    return fused


@pytest.mark.parametrize("method", METHODS)
def test_search_dump_restore_and_move(server, new_database, method):
    source, target = new_database(server), new_database(server)
    server.sql(f"CREATE SCHEMA {HOME}; CREATE EXTENSION pg_braid SCHEMA {HOME}", source)
    server.sql(create(method), source)
    before = results(server, source)

    server.sql(server.run("pg_dump", source), target)
    assert results(server, target) == before

    server.sql(
        f"""CREATE SCHEMA moved; ALTER EXTENSION pg_braid SET SCHEMA moved;
            DROP SCHEMA {HOME}; ALTER SCHEMA moved RENAME TO {HOME}""",
        target,
    )
    assert results(server, target) == before
