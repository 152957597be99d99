"""Searches that may overlook no row, where the codes' bounds are at their weakest."""

import numpy as np
import psycopg
import pytest
from vectors import OPERATORS, Table, distances, embeddings


def count_within_radius(table, query, rows=100):
    exact = np.sort(distances(table.metric, np.array(list(table.rows.values())), query))
    return table.db.execute(
        f"SELECT count(*) FROM t WHERE v {OPERATORS[table.metric]} %s::vector < %s",
        [str(query.tolist()), (exact[rows - 1] + exact[rows]) / 2],
    ).fetchone()[0]


@pytest.mark.parametrize(
    ("metric", "row_scale", "query_scale"),
    [
        ("l2", 1e-13, 1e-13),
        ("l2", 1e17, 1e17),
        ("ip", 1e19, 1e19),
        ("ip", 1e33, 1),
        ("ip", 1e-38, 1e30),
        ("ip", 1e30, 1e-41),
    ],
)
def test_extreme_lengths(db, metric, row_scale, query_scale):
    table = Table(db, metric).add(embeddings(2000) * np.float32(row_scale)).index("quantizer = sq4")
    queries = embeddings(10, seed=2) * np.float32(query_scale)
    assert table.recall(queries, by_graph=False) >= 0.95
    db.execute("ALTER INDEX i SET (target_recall = 1)")
    assert table.recall(queries, k=100, by_graph=False) == 1


def test_a_codebook_that_was_trained_on_other_rows(db):
    random = np.random.default_rng(1)
    clusters = random.random((2, 64)).repeat(1500, axis=0) + 0.05 * random.random((3000, 64))
    others = random.random((1010, 64)).astype("f4")
    table = Table(db).add(clusters.astype("f4")).index("quantizer = pq").add(others[10:])
    assert [count_within_radius(table, query) for query in others[:10]] == [100] * 10
    assert table.recall(others[:10], by_graph=False) >= 0.95


def test_an_idle_cursor_over_toasted_vectors_lets_vacuum_run(db):
    rows = embeddings(600, 768)
    table = Table(db).add(rows).index()
    db.execute("DELETE FROM t WHERE id % 10 = 1")
    with db.transaction(), psycopg.connect(db.info.dsn, autocommit=True) as other:
        db.execute(f"DECLARE nearest CURSOR FOR {table.query(rows[0], 100)}")
        assert db.execute("FETCH nearest").fetchall() == [(0,)]
        other.execute("SET statement_timeout = '60s'")
        other.execute("VACUUM t")
        assert len(db.execute("FETCH ALL nearest").fetchall()) == 99
