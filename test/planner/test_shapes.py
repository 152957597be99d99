"""Query shapes under each plan, against a sort: no short results, and exact order and values."""

import threading

import psycopg
import pytest
from plans import EXACT, ONLY_INDEX, PLANS, nodes, rows, settings, top_k

METHODS = ["hnsw", "ivfpq", "ivfflat", "lsh", "bm25"]
QUERY = "'[0.3,-0.2,0.9,0.1,-0.7,0.4,0.2,-0.5]'::vector"
NEAR = f"(v <=> {QUERY})"
WORDS = "(body <@> 'w1 w2 w30')"


def load(db, method="hnsw", count=3000):
    """With NULLs, zero vectors, ties, dead rows, and chains of heap-only versions."""
    first = "body" if method == "bm25" else "v vector_cosine_ops"
    db.execute(f"""
        SELECT setseed(0.5);
        CREATE TABLE t (id int PRIMARY KEY, tenant int, shelf int, tags jsonb, version int,
                        v vector(8), body text) WITH (fillfactor = 80, autovacuum_enabled = off);
        INSERT INTO t
        SELECT i, i % 100, i % 300, jsonb_build_object('n', i % 40), 0,
               (SELECT array_agg(random() - 0.5) FROM generate_series(i, i + 7)),
               (SELECT string_agg('w' || floor(random() ^ 2 * 200), ' ')
                FROM generate_series(0, i % 9))
        FROM generate_series(1, {count}) i;
        UPDATE t SET v = NULL, body = NULL WHERE id % 997 = 7;
        UPDATE t SET v = '[0,0,0,0,0,0,0,0]', body = '' WHERE id % 991 = 107;
        UPDATE t SET (v, body) = (SELECT v, body FROM t WHERE id = 1) WHERE id % 500 = 2;
        CREATE INDEX ON t USING {method} ({first}, tenant);
        CREATE INDEX ON t (shelf);
        CREATE INDEX ON t USING gin (tags);
        CREATE TABLE shelves AS SELECT n AS shelf, n % 30 AS aisle FROM generate_series(0, 299) n;
    """)
    db.execute(
        "UPDATE t SET version = 1 WHERE id % 6 = 1; DELETE FROM t WHERE id % 11 = 0; ANALYZE"
    )


def check(db, source, order, limit, plans=PLANS):
    """Return the share of the best rows that each plan found."""
    value = order.removesuffix(" NULLS FIRST").removesuffix(" NULLS LAST").removesuffix(" DESC")
    select = f"SELECT id, ({value})::text FROM {source} ORDER BY {order}"
    everything = rows(db, select, EXACT)
    expected = rows(db, f"{select} {limit}", EXACT)
    places = {text: place for place, (_, text) in reversed(list(enumerate(everything)))}
    recalls = []
    for name, plan in plans.items():
        found = rows(db, f"{select} {limit}", plan)
        where = (name, select, limit)
        assert len(set(found)) == len(found) == len(expected), where
        assert set(found) <= set(everything), where
        found_places = [places[text] for _, text in found]
        # A scan that is not told the LIMIT may give rows late rather than lose them.
        if limit == "" or (name != "plain scan" and "JOIN" not in source):
            assert found_places == sorted(found_places), where
        if expected:
            last = places[expected[-1][1]]
            recalls.append(sum(place <= last for place in found_places) / len(found))
    return recalls


SOURCES = [
    "t",
    "t WHERE tenant = 7",
    "t WHERE tenant IN (1, 2, 7) AND id % 2 = 1",
    "t WHERE tenant > 1000",
    "t WHERE shelf = 7",
    "t WHERE shelf < 100 AND tenant < 50",
    "t WHERE shelf = 7 OR shelf = 107",
    """t WHERE tags @> '{"n": 7}'""",
    "t WHERE id % 500 = 7",
    "t WHERE v IS NOT NULL AND body <> ''",
    "t WHERE shelf IN (SELECT shelf FROM shelves WHERE aisle = 7 OFFSET 0) OR id < 5",
    "t JOIN shelves USING (shelf) WHERE aisle = 7",
]


@pytest.mark.parametrize("method", METHODS)
def test_every_shape_gives_enough_rows_in_order(db, method):
    load(db, method)
    d = WORDS if method == "bm25" else NEAR
    radius = -3 if method == "bm25" else 0.2
    recalls = []
    for source in SOURCES:
        for limit in ("LIMIT 10", "LIMIT 40 OFFSET 5"):
            recalls += check(db, source, d, limit)
        recalls += check(db, source, f"1 - {d} DESC", "LIMIT 12")
    for order in (f"{d} NULLS FIRST", f"-{d} DESC NULLS LAST", f"{d} * -2 + 1 DESC", f"{d} DESC"):
        for limit in ("LIMIT 2", "LIMIT 20", "LIMIT 5000"):
            recalls += check(db, "t", order, limit)
    for bound in (f"{d} < {radius}", f"1 - {d} > 1 - {radius}", f"{d} <= {radius} AND shelf < 9"):
        for order in (d, f"-{d} DESC"):
            for limit in ("LIMIT 3", "LIMIT 1000", ""):
                recalls += check(db, f"t WHERE {bound}", order, limit)
    assert sum(recalls) / len(recalls) >= (1 if method == "bm25" else 0.95)


@pytest.mark.parametrize("method", METHODS)
def test_a_query_for_every_row_is_exact(db, method):
    load(db, method)
    d, radius = (WORDS, -3) if method == "bm25" else (NEAR, 0.3)
    queries = [
        f"SELECT id, {d}::text FROM t ORDER BY {d}, id",
        f"SELECT id FROM t WHERE {d} < {radius} ORDER BY id",
        f"SELECT id FROM t WHERE {radius} > {d} AND tenant < 30 ORDER BY {d}, id",
        f"SELECT count(*) FROM t WHERE 1 - {d} > 1 - {radius}",
        f"SELECT array_agg(id ORDER BY {d}, id) FROM t LIMIT 1",
        f"SELECT id, rank() OVER (ORDER BY {d}) FROM t ORDER BY id LIMIT 50",
        f"SELECT id FROM t ORDER BY {d}, id LIMIT (SELECT NULL::int)",
    ]
    for query in queries:
        expected = rows(db, query, EXACT)
        for name, plan in PLANS.items():
            if name != "plain scan" or "NULL" not in query:
                assert rows(db, query, plan) == expected, (name, query)
    assert top_k(db, f"SELECT id FROM t WHERE {d} < {radius}", ONLY_INDEX)["Actual Rows"] > 0


@pytest.mark.parametrize("method", ["hnsw", "bm25"])
def test_the_index_serves_what_people_write(db, method):
    load(db, method, 10000)
    d = WORDS if method == "bm25" else NEAR
    argument = "body <@> a.body" if method == "bm25" else "v <=> a.v"
    queries = [
        f"SELECT id FROM t ORDER BY {d} LIMIT 10 OFFSET 10",
        f"SELECT id FROM t ORDER BY 1 - {d} DESC LIMIT 10",
        f"SELECT id FROM t ORDER BY {d}, id LIMIT 10",
        f"SELECT id FROM t ORDER BY {d} FETCH FIRST 10 ROWS WITH TIES",
        f"SELECT id, row_number() OVER (ORDER BY {d}) FROM t ORDER BY {d} LIMIT 10",
        f"SELECT * FROM (SELECT id, {d} AS d FROM t ORDER BY d) s LIMIT 10",
        f"SELECT t, ctid, tableoid FROM t ORDER BY {d} LIMIT 10 FOR UPDATE",
        f"SELECT id FROM t JOIN shelves USING (shelf) WHERE aisle < 15 ORDER BY {d} LIMIT 10",
        f"SELECT * FROM t a, LATERAL (SELECT FROM t ORDER BY {argument} LIMIT 3) n WHERE a.id < 9",
        f"DECLARE c CURSOR FOR SELECT id FROM t ORDER BY {d}",
    ]
    if method == "bm25":
        queries.append(f"SELECT id FROM t WHERE body @@@ 'w1' AND tenant = 7 ORDER BY {d} LIMIT 10")
    else:
        queries.append(f"SELECT id FROM t ORDER BY cosine_distance({QUERY}, v) LIMIT 10")
    for query in queries:
        assert top_k(db, query)["Index"].startswith("t_"), query


def test_a_query_uses_the_bm25_index_that_it_names(db):
    load(db, "bm25")
    db.execute("CREATE INDEX plain ON t USING bm25 (body) WITH (language = none)")
    for name in ("plain", "t_body_tenant_idx"):
        query = f"SELECT id FROM t ORDER BY body <@> to_bm25query('w1', '{name}') LIMIT 9"
        assert top_k(db, query)["Index"] == name


def test_inner_product_descending(db):
    load(db)
    db.execute("CREATE INDEX by_product ON t USING hnsw (v vector_ip_ops)")
    order = f"inner_product(v, {QUERY}) DESC"
    assert (
        top_k(db, f"SELECT id FROM t ORDER BY {order} LIMIT 9", ONLY_INDEX)["Index"] == "by_product"
    )
    assert min(check(db, "t", order, "LIMIT 20")) >= 0.8
    db.execute("""
        CREATE DOMAIN other AS vector;
        CREATE FUNCTION inner_product(vector, other) RETURNS float8 IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN $1 <-> $2; END'""")
    assert min(check(db, "t", f"inner_product(v, {QUERY}::other) DESC", "LIMIT 20")) == 1


@pytest.mark.parametrize("method", METHODS)
def test_null_and_zero_arguments_in_a_generic_plan(db, method):
    load(db, method)
    d, kind, values = (
        ("(body <@> $1)", "text", ["NULL", "''", "'w1'"])
        if method == "bm25"
        else ("(v <=> $1)", "vector", ["NULL", "'[0,0,0,0,0,0,0,0]'", QUERY])
    )
    for order in (d, f"-{d} DESC"):
        select = f"SELECT {d}::text FROM t WHERE tenant = $2 ORDER BY {order} LIMIT $3"
        with settings(db, ONLY_INDEX | {"plan_cache_mode": "force_generic_plan"}):
            db.execute(f"DEALLOCATE ALL; PREPARE q({kind}, bigint, int) AS {select}")
            calls = [(v, t, k) for v in values for t in ("7", "NULL") for k in ("100", "NULL", "0")]
            found = [db.execute(f"EXECUTE q({', '.join(call)})").fetchall() for call in calls]
        for (value, tenant, limit), answer in zip(calls, found, strict=True):
            query = select.replace("$1", f"{value}::{kind}").replace("$2", tenant)
            assert answer == rows(db, query.replace("$3", limit), EXACT), (order, value, limit)


def test_each_outer_row_gets_its_own_bitmap(db):
    load(db)
    query = """
        SELECT a.id, n.id FROM t a, LATERAL (
            SELECT id FROM t WHERE shelf = a.shelf ORDER BY v <=> a.v, id LIMIT 3) n
        WHERE a.id < 120 ORDER BY 1, 2"""
    assert top_k(db, query, {"enable_sort": "off"})["Strategy"] == ["exact by bitmap"]
    assert rows(db, query, {"enable_sort": "off"}) == rows(db, query, EXACT)


def test_the_strategy_follows_the_rows_that_match_not_the_estimate(db):
    load(db, count=30000)
    # The statistics know nothing of the next two changes.
    db.execute(f"""
        UPDATE t SET shelf = 1000 WHERE id % 3 = 0;
        UPDATE t SET version = 2 WHERE version = 0 AND {NEAR} < 1.8""")

    def strategy(condition):
        query = f"SELECT id FROM t WHERE {condition} ORDER BY {NEAR} LIMIT 10"
        assert min(check(db, f"t WHERE {condition}", NEAR, "LIMIT 10", {"default": {}})) >= 0.8
        return top_k(db, query, {"enable_sort": "off"})["Strategy"]

    assert strategy("shelf > 0") == ["index"]
    assert strategy("shelf = 7") == ["exact by bitmap"]
    assert strategy("shelf = 1000") == ["index within bitmap"]
    assert strategy("version = 0") == ["index", "exact by table"]


def test_a_join_picks_the_rows(db):
    load(db, count=10000)
    db.execute("INSERT INTO shelves VALUES (NULL, 7), (7, 7); ANALYZE shelves")
    picked = [
        "t JOIN shelves s USING (shelf) WHERE aisle = 7 AND s.shelf + 0 < 9",
        "shelves s JOIN t USING (shelf) WHERE aisle = 7 AND s.shelf + 0 < 9",
        "t WHERE shelf IN (SELECT shelf FROM shelves WHERE aisle = 7 AND shelf + 0 < 9)",
    ]
    # Here the rows with no partner are wanted.
    others = [
        "t LEFT JOIN shelves s ON s.shelf = t.shelf AND aisle = 7",
        "t WHERE NOT EXISTS (SELECT FROM shelves s WHERE s.shelf = t.shelf AND aisle = 7)",
    ]
    for source in picked + others:
        query = f"SELECT id FROM {source} ORDER BY {NEAR} LIMIT 5"
        strategy = top_k(db, query, {"enable_sort": "off"})["Strategy"]
        assert strategy[-1] == ("exact by bitmap" if source in picked else "index"), source
        assert rows(db, query, {"enable_sort": "off"}) == rows(db, query, EXACT), source


def test_a_lossy_bitmap(db):
    load(db, count=10000)
    db.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")
    db.execute("CREATE INDEX ON t USING brin (id) WITH (pages_per_range = 1); ANALYZE t")
    query = f"SELECT id FROM t WHERE id BETWEEN 900 AND 920 ORDER BY {NEAR} LIMIT 10"
    assert top_k(db, query, {"enable_sort": "off"})["Strategy"][-1] == "exact by bitmap"
    assert rows(db, query, {"enable_sort": "off"}) == rows(db, query, EXACT)


def test_a_partial_index_on_an_expression_skips_other_rows(db):
    db.execute("""
        CREATE TABLE m (id int, model int, v vector);
        INSERT INTO m SELECT i, i % 2, CASE i % 2 WHEN 0 THEN ARRAY[i, 1] ELSE ARRAY[i, 1, 1] END
        FROM generate_series(1, 4000) i;
        CREATE INDEX ON m USING hnsw ((v::vector(2)) vector_l2_ops) WHERE model = 0; ANALYZE m""")
    query = """SELECT id FROM m WHERE model = 0 AND id + 0 > 3990
               ORDER BY v::vector(2) <-> '[0,0]' LIMIT 3"""
    assert top_k(db, query, {"enable_sort": "off"})["Strategy"][-1] == "exact by table"
    assert rows(db, query, {"enable_sort": "off"}) == [(3992,), (3994,), (3996,)]


def test_a_cursor_reads_to_the_end_and_updates_its_row(db):
    load(db)
    [[count]] = rows(db, "SELECT count(*) FROM t")
    with settings(db, {"enable_sort": "off"}):
        db.execute(f"DECLARE c NO SCROLL CURSOR FOR SELECT id FROM t ORDER BY {NEAR}")
        first = db.execute("FETCH 3 c").fetchall()
        changed = db.execute("UPDATE t SET version = 9 WHERE CURRENT OF c RETURNING id").fetchall()
        ids = first + db.execute("FETCH ALL c").fetchall()
    assert changed == first[-1:]
    assert len(set(ids)) == len(ids) == count


def test_for_update_rechecks_rows_that_changed(db, dsn):
    load(db)
    query = f"SELECT id, {NEAR} FROM t WHERE tenant = 7 ORDER BY {NEAR} LIMIT 3"
    [(moved, _), (changed, _), third] = rows(db, query, EXACT)
    found = []
    with psycopg.connect(dsn) as writer, psycopg.connect(dsn, autocommit=True) as watcher:
        writer.execute(f"UPDATE t SET tenant = 8 WHERE id = {moved}")
        writer.execute(f"UPDATE t SET v = {QUERY} WHERE id = {changed}")
        reader = threading.Thread(
            target=lambda: found.extend(rows(db, f"{query} FOR UPDATE", ONLY_INDEX))
        )
        reader.start()
        waits = f"SELECT pg_blocking_pids({db.info.backend_pid}) <> '{{}}'"
        while reader.is_alive() and not watcher.execute(waits).fetchone()[0]:
            pass
    reader.join()
    assert found[:2] == [(changed, pytest.approx(0, abs=1e-6)), third]


def test_the_first_query_of_a_connection_and_a_parallel_worker(db, dsn):
    load(db)
    query = f"SELECT id FROM t WHERE shelf < 200 ORDER BY {NEAR} LIMIT 5"
    with psycopg.connect(dsn, autocommit=True) as fresh:
        assert top_k(fresh, query, ONLY_INDEX)["Rows Reranked"] >= 5
    name = "debug_parallel_query" if db.info.server_version >= 160000 else "force_parallel_mode"
    in_worker = ONLY_INDEX | {name: "on"}
    assert nodes(db, query, in_worker)[-1]["Node Type"] == "Gather"
    assert rows(db, query, in_worker) == rows(db, query, ONLY_INDEX)


def test_the_distance_is_not_computed_again(db):
    load(db, "bm25")
    with settings(db, ONLY_INDEX | {"track_functions": "all"}):
        db.execute(f"SELECT id, -{WORDS} FROM t ORDER BY {WORDS} LIMIT 10")
        calls = "SELECT calls FROM pg_stat_xact_user_functions WHERE funcname = 'bm25_distance'"
        assert db.execute(calls).fetchall() == []
        db.execute(
            f"SET LOCAL pg_braid.enable_top_k = off; SELECT id FROM t ORDER BY {WORDS} LIMIT 10"
        )
        assert db.execute(calls).fetchall() == [(10,)]


def test_a_small_table_of_toasted_vectors_uses_its_index(db):
    db.execute("""
        CREATE TABLE wide (id int, v vector(1536));
        INSERT INTO wide SELECT i, array_fill(i::real, ARRAY[1536]) FROM generate_series(1, 1500) i;
        CREATE INDEX ON wide USING hnsw (v vector_l2_ops); ANALYZE wide""")
    query = "SELECT id FROM wide ORDER BY v <-> array_fill(7, ARRAY[1536])::vector LIMIT 10"
    assert top_k(db, query)["Strategy"] == ["index"]


def test_adding_zero_asks_for_a_sort(db):
    load(db)
    found = nodes(db, f"SELECT id FROM t ORDER BY {NEAR} + 0 LIMIT 3", ONLY_INDEX)
    assert {node["Node Type"] for node in found} == {"Limit", "Sort", "Seq Scan"}


def test_an_argument_that_returns_a_set(db):
    load(db)
    query = f"SELECT v <=> unnest(ARRAY[{QUERY}, {QUERY}]) AS d FROM t ORDER BY d LIMIT 6"
    for plan in PLANS.values():
        assert rows(db, query, plan) == rows(db, query, EXACT)


@pytest.mark.parametrize("test", ["< 0", "= -1"])
def test_a_volatile_condition_runs_once_for_each_row(db, test):
    load(db)
    db.execute("CREATE SEQUENCE calls")
    query = f"SELECT id FROM t WHERE nextval('calls') {test} ORDER BY {NEAR} LIMIT 3"
    assert top_k(db, query, {"enable_sort": "off"})["Actual Rows"] == 0
    assert rows(db, "SELECT last_value FROM calls") == rows(db, "SELECT count(*) FROM t")


def test_an_exact_strategy_keeps_to_work_mem(db):
    load(db, count=12000)
    small = {"enable_sort": "off", "work_mem": "64kB"}
    for source in ("t", "t WHERE shelf < 200"):
        for order in (NEAR, f"-{NEAR} DESC"):
            query = f"SELECT {NEAR}::text FROM {source} ORDER BY {order} LIMIT 11000"
            assert rows(db, query, small) == rows(db, query, EXACT)
            [[[explained]]] = rows(db, f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {query}", small)
            assert explained["Plan"]["Temp Written Blocks"] > 0
            assert top_k(db, query, small)["Strategy"][-1].startswith("exact by")
    again = """SELECT count(*) FROM t a, LATERAL (
                    SELECT FROM t ORDER BY v <=> a.v LIMIT 9000) n WHERE a.id < 4"""
    assert rows(db, again, small) == [(27000,)]


@pytest.mark.parametrize("method", ["hnsw", "ivfpq", "lsh"])
def test_a_radius_under_each_distance(db, method):
    load(db, method, 1500)
    operators = {"<=>": "cosine"} | ({} if method == "lsh" else {"<->": "l2", "<#>": "ip"})
    for operator, name in operators.items():
        db.execute(f"CREATE INDEX ON t USING {method} (v vector_{name}_ops, tenant)")
        for argument in (QUERY, "(SELECT v FROM t WHERE id = 1)", "'[0,0,0,0,0,0,0,0]'"):
            d = f"(v {operator} {argument})"
            # A row lies exactly on the first radius.
            [[edge]] = rows(db, f"SELECT {d} FROM t ORDER BY 1 LIMIT 1 OFFSET 20", EXACT)
            for radius in (edge, 0, -1, 1e35, "NaN"):
                for condition in (
                    f"{d} <= '{radius}'",
                    f"-{d} >= -float8 '{radius}' AND tenant < 9",
                ):
                    query = f"SELECT id FROM t WHERE {condition} ORDER BY id + 0"
                    assert rows(db, query, ONLY_INDEX) == rows(db, query, EXACT), query


def test_a_bitmap_with_false_rows_and_a_join_that_outgrows_its_memory(db):
    load(db, count=12000)
    # GIN cannot tell which key a value belongs to.
    db.execute("""
        UPDATE t SET tags = CASE id % 200 WHEN 0 THEN '{"a": "x", "b": "y"}'::jsonb
                                          ELSE '{"a": "y", "b": "x"}' END WHERE id % 100 = 0;
        ANALYZE t""")
    query = f"""SELECT id FROM t WHERE tags @> '{{"a": "x"}}' ORDER BY {NEAR} LIMIT 100"""
    node = top_k(db, query, {"enable_sort": "off"})
    assert node["Strategy"] == ["exact by bitmap"]
    assert node["Rows Removed by Filter"] > 0
    assert rows(db, query, {"enable_sort": "off"}) == rows(db, query, EXACT)

    small = {"enable_sort": "off", "work_mem": "64kB", "hash_mem_multiplier": 1}
    db.execute("INSERT INTO shelves SELECT 7, 7 FROM generate_series(1, 60); ANALYZE shelves")
    source = "t WHERE shelf IN (SELECT shelf FROM shelves WHERE aisle = 7 AND shelf + 0 < 9)"
    query = f"SELECT id FROM {source} ORDER BY {NEAR} LIMIT 30"
    assert top_k(db, query, small)["Strategy"][-1] == "exact by bitmap"
    assert rows(db, query, small) == rows(db, query, EXACT)
