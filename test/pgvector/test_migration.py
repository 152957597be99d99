"""From pgvector and back by pg_dump, with the commands of docs/pgvector.md."""

import pytest

OPERATORS = {
    "l2": "<->",
    "ip": "<#>",
    "cosine": "<=>",
    "l1": "<+>",
    "hamming": "<~>",
    "jaccard": "<%>",
}
COLUMNS = {"vector": "v", "halfvec": "h", "sparsevec": "s", "bit": "b"}

APPLICATION = """
    CREATE EXTENSION vector;
    SELECT setseed(0.5);
    CREATE DOMAIN embedding AS vector(16) CHECK (vector_norm(VALUE) > 0);
    CREATE TABLE items (
        id int PRIMARY KEY, v vector(16), h halfvec(16), s sparsevec(16), b bit(16), many vector[],
        unit embedding GENERATED ALWAYS AS (l2_normalize(v)) STORED, wide vector DEFAULT '[1,2]');
    INSERT INTO items (id, v, h, s, b, many)
    SELECT id, v, v, v, binary_quantize(v), ARRAY[v, v]
      FROM (SELECT id, array_agg(random() - 0.5)::vector AS v
              FROM generate_series(1, 500) id, generate_series(1, 16) GROUP BY id) made;
    INSERT INTO items (id, wide) SELECT 0, array_agg(random())::vector
      FROM generate_series(1, 16000);
    CREATE VIEW summary AS SELECT avg(v), sum((v * v - v) || v) FROM items;
    CREATE UNIQUE INDEX ON items (v);
    CREATE INDEX ON items USING ivfflat (v) WITH (lists = 3);
    CREATE INDEX ON items USING hnsw ((v::halfvec(16)) halfvec_l2_ops)
        WITH (m = 2, ef_construction = 4);
    CREATE INDEX ON items USING hnsw ((binary_quantize(v)::bit(16)) bit_hamming_ops) WHERE id > 9;
    CREATE INDEX ON items USING hnsw ((subvector(v, 1, 3)::vector(3)) vector_cosine_ops)
        WITH (m = 100, ef_construction = 1000);
    CREATE FUNCTION nearest(vector) RETURNS int
        SET hnsw.ef_search = 100 SET hnsw.iterative_scan = relaxed_order
        SET hnsw.max_scan_tuples = 9999 SET hnsw.scan_mem_multiplier = 2
        SET ivfflat.probes = 3 SET ivfflat.max_probes = 3
        SET ivfflat.iterative_scan = relaxed_order
        RETURN (SELECT id FROM items ORDER BY v <-> $1 LIMIT 1);
"""
CLASSES = """SELECT amname, opcname FROM pg_opclass JOIN pg_am ON pg_am.oid = opcmethod
              WHERE amname IN ('hnsw', 'ivfflat')"""
CONTENT = """
    SELECT md5(string_agg(items::text, '' ORDER BY id)) FROM items;
    SELECT indexdef FROM pg_indexes WHERE tablename = 'items' ORDER BY 1;
    SELECT nearest(v) FROM items WHERE id = 7;
"""


@pytest.fixture(scope="module")
def classes(pgvector_server):
    """Fills the database `source` with an index of each of pgvector's classes, and lists them."""
    found = [line.split("|") for line in pgvector_server.sql(CLASSES).splitlines()]
    indexes = "".join(
        f"CREATE INDEX {method}_{name} ON items USING {method}"
        f" ({COLUMNS[name.split('_')[0]]} {name})"
        + (" WITH (lists = 2);" if method == "ivfflat" else ";")
        for method, name in found
    )
    pgvector_server.sql("CREATE DATABASE source")
    pgvector_server.sql(APPLICATION + indexes, "source")
    return found


def test_a_plain_dump_restores_with_working_indexes(pgvector_server, classes, server, new_database):
    target = new_database(server)
    server.sql(pgvector_server.run("pg_dump", "source"), target)
    assert server.sql(CONTENT, target) == pgvector_server.sql(CONTENT, "source")

    assert len(classes) == 21
    for method, name in classes:
        type_name, metric, _ = name.split("_")
        column = COLUMNS[type_name]
        distance = f"{column} {OPERATORS[metric]} (SELECT {column} FROM items WHERE id = 7)"
        query = f"SELECT round(({distance})::numeric, 4) FROM items ORDER BY {distance} LIMIT 3;"
        only_this_index = f"""
            BEGIN; SET enable_seqscan = off; SET hnsw.ef_search = 500; SET ivfflat.probes = 2;
            SELECT format('DROP INDEX %I', indexname) FROM pg_indexes
             WHERE indexdef ~ 'hnsw|ivfflat' AND indexname <> '{method}_{name}' \\gexec
        """
        assert f"{method}_{name}" in server.sql(f"{only_this_index} EXPLAIN {query}", target)
        exact = pgvector_server.sql(f"SET enable_indexscan = off; {query}", "source")
        assert server.sql(only_this_index + query, target) == exact, name


@pytest.mark.usefixtures("classes")
@pytest.mark.parametrize("name", ["vector", "pg_braid"])
def test_there_and_back_under_either_name(pgvector_server, server, new_database, tmp_path, name):
    def move(origin, source, destination, extension):
        target = new_database(destination)
        destination.sql(f"CREATE EXTENSION {extension}", target)
        origin.run("pg_dump", "-Fc", "--extension=plpgsql", "-f", tmp_path / "dump", source)
        destination.run("pg_restore", "--exit-on-error", "-d", target, tmp_path / "dump")
        return target

    expected = pgvector_server.sql(CONTENT, "source")
    there = move(pgvector_server, "source", server, name)
    assert server.sql(CONTENT, there) == expected
    assert pgvector_server.sql(CONTENT, move(server, there, pgvector_server, "vector")) == expected
