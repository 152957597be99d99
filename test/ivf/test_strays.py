"""Rows that fit no centroid are found, though they are too few to start a retraining."""

import numpy as np
import pytest
from vectors import Table

ROWS = 12000
pytestmark = pytest.mark.parametrize("method", ["ivfpq", "ivfflat"])


def clustered(count, seed, topic=0):
    centres = np.random.default_rng(topic).normal(size=(20, 64))
    random = np.random.default_rng(seed)
    rows = centres[random.integers(20, size=count)] + 0.7 * random.normal(size=(count, 64))
    return rows.astype("f4")


def create(db, method, metric):
    table = Table(db, metric).add(clustered(ROWS, 1))
    db.execute(f"CREATE INDEX i ON t USING {method} (v vector_{metric}_ops)")
    return table


def check(table, queries):
    """The recall holds, and not because every list is read."""
    assert table.recall(queries, by_graph=False) >= 0.95
    plans = [table.db.execute(f"EXPLAIN ANALYZE {table.query(query, 10)}") for query in queries]
    visited = [int(line.split(":")[1]) for plan in plans for (line,) in plan if "Visited" in line]
    assert np.mean(visited) < 0.7 * ROWS


@pytest.mark.parametrize(("count", "scale"), [(20, 10), (300, 2), (800, 3)])
def test_longer_rows(db, method, count, scale):
    table = create(db, method, "ip")
    table.add(scale * clustered(count, 2))
    assert table.info()["trainings"] == 1
    check(table, clustered(40, 3))


@pytest.mark.parametrize("metric", ["ip", "l2", "cosine"])
def test_rows_in_new_directions(db, method, metric):
    table = create(db, method, metric)
    table.add(clustered(400, 2, topic=5))
    assert table.info()["trainings"] == 1
    check(table, clustered(40, 3, topic=5))


@pytest.mark.parametrize(("metric", "most"), [("l2", ROWS / 100), ("ip", ROWS / 8)])
def test_few_rows_stray_without_drift_or_after_retraining(db, method, metric, most):
    """Under inner product, more of a new topic's rows stray until the next retraining."""
    table = create(db, method, metric)
    table.add(clustered(ROWS // 2, 2))
    assert table.info()["stray_rows"] < ROWS / 100
    table.add(clustered(ROWS // 4, 3, topic=5))
    db.execute("VACUUM t")
    assert table.info()["trainings"] > 1
    assert table.info()["stray_rows"] < most
    check(table, np.vstack([clustered(60, 4), clustered(10, 4, topic=5)]))
