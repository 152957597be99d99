"""With no settings, the graph finds 95% of the nearest rows, however they came and went."""

import numpy as np
import pytest
from vectors import Table, embeddings

ROWS = 8000
QUERIES = embeddings(40, seed=2)


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip", "l1"])
def test_after_build_insert_and_vacuum(db, metric):
    table = Table(db, metric).add(embeddings(ROWS)).index()
    assert table.recall(QUERIES) >= 0.95
    assert table.recall(QUERIES[:10], k=30) >= 0.95
    table.add(embeddings(2000, seed=3))
    assert table.recall(QUERIES) >= 0.95
    table.delete("id % 5 = 0")
    assert table.recall(QUERIES) >= 0.95
    assert table.info()["rows"] == len(table.rows)


@pytest.mark.parametrize("quantizer", ["auto", "pq"])
def test_index_made_before_the_rows(db, quantizer):
    table = Table(db, "cosine").index(f"quantizer = {quantizer}").add(embeddings(ROWS))
    assert table.recall(QUERIES) >= 0.95
    info = table.info()
    assert info["options"]["quantizer"] != "none"
    assert info["measured_recall"] >= 0.95


@pytest.mark.parametrize("quantizer", ["none", "sq8", "sq4", "pq"])
def test_each_quantizer(db, quantizer):
    table = Table(db).add(embeddings(ROWS)).index(f"quantizer = {quantizer}")
    assert table.info()["options"]["quantizer"] == quantizer
    assert table.recall(QUERIES) >= 0.95


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip", "l1"])
def test_sparse_vectors_that_are_hashed(db, metric):
    db.execute(f"""
        SELECT setseed(0.5);
        CREATE TABLE t AS
        SELECT ('{{' || string_agg(term || ':' || random(), ',') || '}}/30000')::sparsevec AS v
          FROM (SELECT DISTINCT i, 1 + (29999 * random() ^ 3)::int AS term
                  FROM generate_series(1, 5000) i, generate_series(1, 30)) terms GROUP BY i;
        CREATE INDEX i ON t USING hnsw (v sparsevec_{metric}_ops)""")
    assert db.execute("SELECT braid_recall('i', 10, 40)").fetchone()[0] >= 0.95


def test_rows_that_have_near_copies(db):
    random = np.random.default_rng(6)
    rows = np.repeat(random.normal(size=(1500, 32)), 12, axis=0)
    table = Table(db).add((rows + 0.05 * random.normal(size=rows.shape)).astype("f4")).index()
    assert table.recall(random.normal(size=(60, 32)).astype("f4"), by_graph=False) >= 0.95


def test_drift_into_tight_clusters(db):
    random = np.random.default_rng(7)

    def tight(count):
        return (np.arange(64) % 2 + 0.002 * random.random((count, 64))).astype("f4")

    table = Table(db).add(random.random((5000, 64)).astype("f4")).index().add(tight(4000))
    assert table.recall(tight(30), by_graph=False) >= 0.95
    table.delete("id < 7500")
    size = table.info()["bytes"]
    assert table.add(tight(2000)).info()["bytes"] <= size + 2 * 8192
    assert table.recall(tight(30), by_graph=False) >= 0.95


def test_after_every_row_is_replaced_five_times(db):
    table = Table(db, "cosine").add(embeddings(3000)).index("ef_search = 20")
    for step in range(20):
        table.delete(f"id < {750 * (step + 1)}")
        table.add(embeddings(750, seed=10 + step))
    queries = embeddings(200, seed=2)
    recall, size = table.recall(queries), table.info()["bytes"]
    db.execute("REINDEX INDEX i")
    assert recall >= table.recall(queries) - 0.01
    assert size <= 1.3 * table.info()["bytes"]


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_bits(db, metric):
    table = Table(db, metric, "binary_quantize(v)", "bit")
    table.add((embeddings(ROWS, 200) > 0).astype("f4")).index()
    assert table.recall((embeddings(40, 200, seed=2) > 0).astype("f4")) >= 0.95


def test_half_vectors(db):
    table = Table(db, "cosine", "v::halfvec(64)", "halfvec")
    table.add(embeddings(ROWS).astype("f2").astype("f4")).index()
    assert table.recall(QUERIES.astype("f2").astype("f4")) >= 0.95


def test_inner_product_with_unequal_and_growing_lengths(db):
    lengths = np.random.default_rng(5).lognormal(0, 1, size=(ROWS, 1)).astype("f4")
    table = Table(db, "ip").add(embeddings(ROWS) * lengths).index()
    assert table.recall(QUERIES) >= 0.95
    table.add(embeddings(2000, seed=3) * lengths[:2000] * 30)
    assert table.recall(QUERIES) >= 0.95


def test_inner_product_ranks_compare_across_codecs(db):
    rows = embeddings(ROWS) * np.random.default_rng(5).lognormal(0, 0.3, size=(ROWS, 1)).astype(
        "f4"
    )
    rows[0] *= 30  # The first codec takes its scale from this row alone.
    assert Table(db, "ip").index().add(rows).recall(QUERIES) >= 0.95


@pytest.mark.parametrize("metric", ["ip", "l2"])
def test_hubs_among_rows_that_come_after_the_index(db, metric):
    """In many dimensions, the longest or shortest rows are near to all, and crowd out links."""
    random = np.random.default_rng(8)
    centres = random.normal(size=(1500, 192))
    rows = centres[random.integers(1500, size=20100)] + 1.5 * random.normal(size=(20100, 192))
    rows = (rows * random.lognormal(0, 0.1, size=(20100, 1))).astype("f4")
    table = Table(db, metric).index().add(rows[100:])
    recall = table.recall(rows[:100], by_graph=False)
    assert recall >= 0.95
    assert table.info()["measured_recall"] <= recall + 0.025


def test_tight_clusters_far_from_the_origin_keep_more_precision(db):
    table = Table(db).add(embeddings(ROWS, spread=0.002) + 100).index()
    assert table.info()["options"]["quantizer"] == "none"
    assert table.recall(embeddings(40, seed=2, spread=0.002) + 100, by_graph=False) >= 0.95


def test_rows_that_drift_get_new_codes(db):
    table = Table(db).add(embeddings(4000)).index()
    for seed in (3, 4):
        table.delete(f"id < {2000 * (seed - 2)}")
        table.add(embeddings(4000, seed=seed) + 40)
    assert table.info()["quantizers_trained"] > 1
    assert table.recall(QUERIES + 40) >= 0.95


def test_after_nearly_every_row_is_deleted(db):
    table = Table(db).add(embeddings(30000)).index()
    size = table.info()["bytes"]
    table.delete("id % 20 <> 0")
    assert table.recall(QUERIES) >= 0.95
    table.add(embeddings(3000, seed=3))
    assert table.info()["bytes"] <= size + 2 * 8192


def test_parallel_build_in_little_memory(db):
    table = Table(db, "cosine").add(embeddings(20000))
    db.execute("ALTER TABLE t SET (parallel_workers = 2); SET maintenance_work_mem = '1MB'")
    assert table.index().recall(QUERIES) >= 0.95
    assert table.info()["rows"] == 20000


def test_target_recall_and_ef_search_set_the_effort(db):
    table = Table(db).add(embeddings(ROWS, spread=3)).index("m = 4")
    widths = []
    for target in (0.6, 0.99):
        db.execute(f"ALTER INDEX i SET (target_recall = {target})")
        widths.append(table.info()["options"]["ef_search"])
    assert widths[0] < widths[1]
    db.execute("SET hnsw.target_recall = 0.6")
    assert table.info()["options"]["ef_search"] == widths[0]
    db.execute("ALTER INDEX i SET (ef_search = 33)")
    assert table.info()["options"]["ef_search"] == 33
    db.execute("SET hnsw.ef_search = 1")
    assert table.info()["options"]["ef_search"] == 1
    assert len(table.nearest(QUERIES[0], 100)) == 100
