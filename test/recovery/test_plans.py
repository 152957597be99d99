"""A query gives the same values under every plan, in a connection's first statement too."""

import itertools

import pytest
from workload import METHODS, connect, create_table, value_of

PLANS = [
    {"enable_seqscan": "on", "enable_indexscan": "off"},
    {},
    {"enable_indexscan": "off", "enable_bitmapscan": "on"},
    {"plan_cache_mode": "force_generic_plan"},
    {"enable_seqscan": "on", "parallel_setup_cost": 0, "min_parallel_table_scan_size": 0},
]
QUERIES = [
    "SELECT count(*) FROM items WHERE $1 > 0",
    "SELECT count(*) FROM items WHERE visits = 0 AND tenant = $1",
    "SELECT {to_1} AS d FROM items WHERE visits = 0 ORDER BY d LIMIT 20",
    "SELECT {to_1} AS d FROM items WHERE visits = 0 AND tenant = 2 ORDER BY d LIMIT 20",
    "SELECT {to_1} AS d FROM items WHERE visits = 0 ORDER BY d FETCH FIRST 7 ROWS WITH TIES",
    """SELECT a.d, b.d FROM (SELECT {to_1} AS d FROM items WHERE visits = 0 ORDER BY d LIMIT 4) a,
       LATERAL (SELECT {to_2} AS d FROM items WHERE visits = 0 AND a.d IS NOT NULL
                ORDER BY d LIMIT 3) b ORDER BY 1, 2""",
]


def exact_index(method, table="items"):
    options = "" if method.exact else "WITH (target_recall = 1)"
    return f"{method.create_index().replace('items', table)} {options}"


@pytest.mark.parametrize("preload", ["", "pg_braid"])
def test_every_plan(new_server, preload):
    server = new_server(shared_preload_libraries=preload)
    with connect(server.dsn()) as db:
        create_table(db, 1200)
        db.execute("UPDATE items SET visits = 1 WHERE id % 5 = 0")
        for method in METHODS if not preload else METHODS[::4]:
            db.execute(f"DROP INDEX IF EXISTS searched; {exact_index(method)} WHERE visits = 0")
            db.execute("VACUUM ANALYZE items")
            to_1, to_2 = (method.distance.format(seed=seed) for seed in ("$1", "$1 + 1"))
            for query in QUERIES:
                results = []
                for plan in PLANS:
                    with connect(server.dsn(), **plan) as fresh:
                        fresh.execute(f"PREPARE q(int) AS {query.format(to_1=to_1, to_2=to_2)}")
                        results.append(fresh.execute("EXECUTE q(1)").fetchall())
                assert results[0]
                assert results == results[:1] * len(PLANS), (method.name, query)


def test_many_partitions_with_dropped_columns(dsn, store, soak):
    """The partitions number their columns in two ways, neither of them the parent's."""
    count = 600 if soak else 210  # More than the 200 locks on buffers that a backend may hold.
    with connect(dsn) as db:
        create_table(db, 3 * count)
        db.execute("CREATE TABLE parted (LIKE items) PARTITION BY RANGE (id)")
        columns = [
            "id int NOT NULL",
            "tenant int",
            "visits int",
            "body text",
            "embedding vector(32)",
        ]
        for number, order in zip(range(count), itertools.cycle([1, -1])):
            db.execute(f"""
                CREATE TABLE part{number} (gone int, {", ".join(columns[::order])});
                ALTER TABLE part{number} DROP gone;
                ALTER TABLE parted ATTACH PARTITION part{number}
                    FOR VALUES FROM ({3 * number}) TO ({3 * number + 3})""")
        db.execute("INSERT INTO parted TABLE items")
        db.execute(exact_index(store))
        db.execute(exact_index(store, "parted").replace("searched", "of_parts"))
        distance = store.distance.format(seed=1)
        best = f"SELECT array(SELECT {distance} AS d FROM {{}} ORDER BY d LIMIT 30)"
        assert value_of(db, best.format("parted")) == value_of(db, best.format("items"))
