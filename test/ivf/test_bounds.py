"""Searches that may overlook no row, where the codes' bounds are at their weakest."""

import numpy as np
import pytest

OPERATORS = {"l2": "<->", "ip": "<#>", "cosine": "<=>"}
CLASSES = [
    *((method, metric) for method in ("ivfpq", "ivfflat") for metric in OPERATORS),
    ("lsh", "cosine"),
]


def clustered(count, spread=1, seed=1):
    centres = np.random.default_rng(0).normal(size=(20, 64))
    random = np.random.default_rng(seed)
    return centres[random.integers(20, size=count)] + spread * random.normal(size=(count, 64))


def literal(vector):
    return str(vector.astype("f4").tolist())


def load(db, rows):
    db.execute("CREATE TABLE IF NOT EXISTS t (v vector(64))")
    with db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write("".join(f"{literal(row)}\n" for row in rows))


def check(db, method, metric, queries):
    """Compare the default search, one with a target of 1, and one by radius, with a sort."""
    distance = f"v {OPERATORS[metric]} %(query)s::vector"

    def nearest(order, count):
        search = f"SELECT {distance} FROM t ORDER BY {order} LIMIT {count}"
        return [value for (value,) in db.execute(search, {"query": query})]

    db.execute("SET enable_seqscan = off; SET jit = off")
    found = 0
    for query in map(literal, queries):
        exact = nearest(f"({distance}) + 0", 100)
        db.execute(f"RESET {method}.target_recall")
        found += sum(value <= exact[9] for value in nearest(distance, 10))
        db.execute(f"SET {method}.target_recall = 1")
        assert nearest(distance, 100) == exact
        within = f"SELECT count(*) FROM t WHERE {distance} < %(radius)s"
        [(count,)] = db.execute(within, {"query": query, "radius": exact[-1]})
        assert count == exact.index(exact[-1])
    assert found >= 0.9 * 10 * len(queries)


@pytest.mark.parametrize(("method", "metric"), CLASSES)
def test_extreme_lengths(db, method, metric):
    scales = [(scale, scale) for scale in (1e-36, 1e-22, 1e-15, 1e18, 1e36)]
    if metric == "ip":
        scales += [(1e33, 1), (1, 1e33), (1e-17, 1), (1e20, 1e-31), (1e-38, 1e30), (1e30, 1e-41)]
    for row_scale, query_scale in scales:
        print("scales:", row_scale, query_scale)
        db.execute("DROP TABLE IF EXISTS t")
        load(db, clustered(1200) * row_scale)
        db.execute(f"CREATE INDEX ON t USING {method} (v vector_{metric}_ops)")
        check(db, method, metric, clustered(5, seed=2) * query_scale)


@pytest.mark.parametrize(("method", "metric"), CLASSES)
def test_rows_unlike_those_trained_on(db, method, metric):
    load(db, clustered(3000, spread=0.01))
    db.execute(f"CREATE INDEX ON t USING {method} (v vector_{metric}_ops)")
    others = np.random.default_rng(3).random((210, 64))
    load(db, others[10:])
    check(db, method, metric, others[:10])


@pytest.mark.parametrize("gap", [1e3, 1e5, 3e7])
def test_groups_that_lie_far_apart(db, gap):
    rows = np.random.default_rng(4).normal(size=(3010, 64))
    rows[:, 0] = np.arange(len(rows)) % 4 * gap
    load(db, rows[10:])
    db.execute("CREATE INDEX ON t USING ivfpq (v)")
    check(db, "ivfpq", "l2", rows[:10])
