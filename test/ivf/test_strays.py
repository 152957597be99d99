"""Rows that fit no centroid are found, though they are too few to start a retraining."""

import numpy as np
import pytest
from test_bounds import OPERATORS, literal, load

ROWS = 12000
pytestmark = pytest.mark.parametrize("method", ["ivfpq", "ivfflat"])


def clustered(count, seed, topic=0):
    centres = np.random.default_rng(topic).normal(size=(20, 64))
    random = np.random.default_rng(seed)
    return centres[random.integers(20, size=count)] + 0.7 * random.normal(size=(count, 64))


def create(db, method, metric):
    load(db, clustered(ROWS, 1))
    db.execute(f"CREATE INDEX i ON t USING {method} (v vector_{metric}_ops)")
    db.execute("SET enable_seqscan = off; SET jit = off")


def info(db):
    return db.execute("SELECT braid_index_info('i')").fetchone()[0]


def check(db, metric, queries):
    """The recall holds, and not because every list is read."""
    found = visited = 0
    for query in queries:
        distance = f"v {OPERATORS[metric]} '{literal(query)}'"
        search = f"SELECT {distance} FROM t ORDER BY {{}} LIMIT 10"
        last = db.execute(search.format(f"({distance}) + 0")).fetchall()[-1]
        found += sum(row <= last for row in db.execute(search.format(distance)))
        plan = db.execute(f"EXPLAIN ANALYZE {search.format(distance)}")
        visited += next(int(line.split(":")[1]) for (line,) in plan if "Visited" in line)
    assert found >= 0.95 * 10 * len(queries)
    assert visited < ROWS / 2 * len(queries)
    assert db.execute("SELECT braid_verify('i')").fetchone() == (True,)


@pytest.mark.parametrize(("count", "scale"), [(20, 10), (300, 2), (800, 3)])
def test_longer_rows(db, method, count, scale):
    create(db, method, "ip")
    load(db, scale * clustered(count, 2))
    assert info(db)["trainings"] == 1
    check(db, "ip", np.vstack([clustered(20, 3), clustered(20, 3, topic=5)]) + clustered(40, 4))


@pytest.mark.parametrize("metric", OPERATORS)
def test_rows_in_new_directions(db, method, metric):
    create(db, method, metric)
    load(db, clustered(400, 2, topic=5))
    assert info(db)["trainings"] == 1
    check(db, metric, clustered(40, 3, topic=5))


def test_few_rows_stray_without_drift_or_after_retraining(db, method):
    create(db, method, "ip")
    load(db, clustered(ROWS // 2, 2))
    assert info(db)["stray_rows"] < ROWS / 100
    load(db, clustered(ROWS // 4, 3, topic=5))
    db.execute("VACUUM t")
    assert info(db)["trainings"] > 1
    assert info(db)["stray_rows"] < ROWS / 100
    check(db, "ip", clustered(40, 4, topic=5))
