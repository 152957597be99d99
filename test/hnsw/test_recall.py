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


@pytest.mark.parametrize("metric", ["ip", "l1"])
def test_sparse_vectors_that_are_hashed(db, metric):
    def sparse(rows):
        return np.where(rows > np.quantile(rows, 0.96, axis=1, keepdims=True), rows, 0)

    table = Table(db, metric, "v::sparsevec", "sparsevec")
    table.add(sparse(embeddings(5000, 1100))).index("ef_search = 40")
    assert table.recall(sparse(embeddings(10, 1100, seed=2))) >= 0.9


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


def test_tight_clusters_far_from_the_origin_keep_more_precision(db):
    table = Table(db).add(embeddings(ROWS, spread=0.002) + 100).index()
    assert table.info()["options"]["quantizer"] == "none"
    assert table.recall(embeddings(40, seed=2, spread=0.002) + 100) >= 0.95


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
    db.execute("ALTER INDEX i SET (ef_search = 33)")
    assert table.info()["options"]["ef_search"] == 33
    db.execute("SET hnsw.ef_search = 1")
    assert table.info()["options"]["ef_search"] == 1
    assert len(table.nearest(QUERIES[0], 100)) == 100
