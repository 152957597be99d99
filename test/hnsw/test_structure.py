"""Equal vectors, wide vectors, bad input and damaged pages."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest
from vectors import Table, distances, embeddings


@pytest.mark.parametrize("index_first", [False, True])
def test_thousands_of_equal_vectors(db, index_first):
    rows = embeddings(9000)
    rows[::3] = rows[0]
    table = Table(db)
    table.index().add(rows) if index_first else table.add(rows).index()
    assert sorted(table.nearest(rows[0], 3000)) == list(range(0, 9000, 3))
    assert table.recall(embeddings(40, seed=2)) >= 0.95
    table.delete("id % 3 = 0 AND id <> 4500")
    assert table.nearest(rows[0], 1) == [4500]
    assert table.info()["dead_rows"] <= 3


def test_updates_that_keep_the_vector_reuse_its_node(db):
    table = Table(db).add(embeddings(8000)).index()
    db.execute("CREATE INDEX ON t (id)")
    fresh, sizes = table.info()["bytes"], []
    for part in range(4):
        db.execute("UPDATE t SET id = id + 10000 WHERE id %% 4 = %s", [part])
        db.execute("VACUUM t")
        sizes.append(table.info()["bytes"])
    assert sizes[-1] <= 1.02 * sizes[0]
    table.rows = {number + 10000: row for number, row in table.rows.items()}
    assert sizes[-1] <= 1.3 * fresh
    assert table.info()["dead_rows"] == 0
    assert table.recall(embeddings(40, seed=2)) >= 0.95


def test_a_parallel_build_reports_its_progress(db):
    Table(db).add(embeddings(20000))
    db.execute("ALTER TABLE t SET (parallel_workers = 1)")
    progress = """
        SELECT phase, tuples_total, tuples_done > 0,
               EXISTS (SELECT FROM pg_stat_activity WHERE leader_pid = p.pid)
          FROM pg_stat_progress_create_index p WHERE datname = current_database()"""
    wanted, seen = ("building index: linking neighbors", 20000, True, True), set()
    with psycopg.connect(db.info.dsn, autocommit=True) as watcher, ThreadPoolExecutor() as pool:
        for _ in range(10):  # A busy machine may keep the watcher from one whole build.
            build = pool.submit(db.execute, "CREATE INDEX ON t USING hnsw (v vector_l2_ops)")
            while not build.done():
                seen.update(watcher.execute(progress))
            build.result()
            if wanted in seen:
                break
    assert wanted in seen


@pytest.mark.parametrize(
    ("dimensions", "metric", "options"),
    [
        (1, "l2", ""),
        (1536, "cosine", ""),
        (3072, "ip", "quantizer = none"),
        (16000, "l2", "m = 100"),
        (16000, "l1", ""),
    ],
)
def test_any_number_of_dimensions(db, dimensions, metric, options):
    rows = embeddings(130, dimensions)
    table = Table(db, metric).add(rows[:100]).index(options).add(rows[100:120])
    assert table.info()["dimensions"] == dimensions
    for query in rows[120:123]:
        assert (
            table.nearest(query) == np.argsort(distances(metric, rows[:120], query))[:10].tolist()
        )


def test_the_widest_bit_strings_and_sparse_vectors(db):
    db.execute("""
        SET enable_seqscan = off;
        CREATE TABLE t AS
        SELECT i AS id, (repeat('0', 64000 - 99 * i) || repeat('1', 99 * i))::bit(64000) AS b,
               (SELECT '{' || string_agg((i + j) * 100000 || ':1', ',') || '}/1000000000'
                  FROM generate_series(1, 1000) j)::sparsevec AS s
          FROM generate_series(1, 60) i;
        CREATE INDEX ON t USING hnsw (b bit_hamming_ops);
        CREATE INDEX ON t USING hnsw (s sparsevec_l2_ops)""")
    for column, operator in (("b", "<~>"), ("s", "<->")):
        query = f"(SELECT {column} FROM t WHERE id = 1)"
        found = db.execute(f"SELECT id FROM t ORDER BY {column} {operator} {query} LIMIT 3")
        assert found.fetchall() == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    ("statement", "sqlstate", "named"),
    [
        ("CREATE INDEX ON t USING hnsw (v vector_l2_ops) WITH (n = 3)", "22023", '"n"'),
        ("CREATE INDEX ON t USING hnsw (v vector_l2_ops) WITH (m = 101)", "22023", '"m"'),
        (
            "CREATE INDEX ON t USING hnsw (v vector_l2_ops) WITH (quantizer = x)",
            "22023",
            "quantizer",
        ),
        ("CREATE INDEX ON t USING hnsw (id, v vector_l2_ops)", "0A000", "column 1"),
        ("INSERT INTO t VALUES (0, '[1,2]')", "22000", "64 dimensions"),
        ("SELECT id FROM t ORDER BY v <-> '[1,2]' LIMIT 1", "22000", "64 and 2"),
        ("SET hnsw.ef_search = -1", "22023", "hnsw.ef_search"),
    ],
)
def test_bad_input_is_named(db, statement, sqlstate, named):
    table = Table(db).add(embeddings(20)).index()
    with pytest.raises(psycopg.Error, match=named) as caught:
        db.execute(statement)
    assert caught.value.sqlstate == sqlstate
    assert table.info()["rows"] == 20


def test_damaged_pages_give_errors(new_server):
    server = new_server(ignore_checksum_failure="on", client_min_messages="error")
    with psycopg.connect(server.dsn(), autocommit=True) as db:
        table = Table(db).add(embeddings(4000))
        paths = []
        for number in range(6):
            db.execute(f"CREATE TABLE t{number} AS TABLE t")
            db.execute(f"CREATE INDEX i{number} ON t{number} USING hnsw (v vector_l2_ops)")
            where = "current_setting('data_directory') || '/' || pg_relation_filepath(%s)"
            paths.append(db.execute(f"SELECT {where}", [f"i{number}"]).fetchone()[0])
    server.stop()
    random = np.random.default_rng(7)
    for number, path in enumerate(paths):
        pages = np.memmap(path, "u1").reshape(-1, 8192)
        # One stretch of bytes is spoilt: in the metapage, in a codec, or in every page of slots.
        hit = pages[min(number, 2) :][: 1 if number < 2 else None]
        start = 24 if number < 3 else int(random.integers(56, 6000))
        hit[:, start : start + 400] = random.integers(256, size=(len(hit), 400))
        pages.flush()
    server.start()

    query = table.query(embeddings(1, seed=2)[0], 10)
    with psycopg.connect(server.dsn(), autocommit=True) as db:
        for number in range(6):
            with pytest.raises(psycopg.errors.IndexCorrupted):
                db.execute(f"SELECT braid_verify('i{number}')")
            for statement in (
                query.replace("FROM t", f"FROM t{number}"),
                f"INSERT INTO t{number} SELECT * FROM t LIMIT 50",
                f"DELETE FROM t{number} WHERE id % 3 = 0",
                f"VACUUM t{number}",
            ):
                try:
                    db.execute(statement)
                except psycopg.Error as error:
                    assert error.sqlstate == "XX002", error


def test_a_readers_functions_do_not_run_as_the_owner(db):
    Table(db).add(embeddings(20))
    db.execute("""
        CREATE FUNCTION public.kept(id int) RETURNS bool IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN abs(id) >= 0; END';
        CREATE INDEX i ON t USING hnsw (v vector_l2_ops) WHERE public.kept(id);
        CREATE SCHEMA reader;
        CREATE FUNCTION reader.abs(int) RETURNS int LANGUAGE plpgsql
            AS 'BEGIN RAISE ''the wrong abs''; END';
        SET search_path = reader, pg_catalog, public""")
    assert db.execute("SELECT braid_recall('i', 3, 5), braid_verify('i')").fetchone() == (1, True)
