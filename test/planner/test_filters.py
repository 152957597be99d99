"""Filter columns of every type, against the same conditions on a sequential scan."""

import itertools

import psycopg
import pytest
from plans import EXACT, ONLY_INDEX, PLANS, nodes, rows, settings, top_k

LONG = "a text of more than fifteen bytes"
INTEGERS = ["-9223372036854775808", "-2147483648", "-32768", "-1", "0", "7", "32766", "32767"]
INTEGERS += ["2147483646", "2147483647", "9223372036854775806", "9223372036854775807"]
FLOATS = ["-Infinity", "-1e30", "-0", "0", "0.1", "0.5", "1e30", "Infinity", "NaN"]
# The third is in the hour that New York skips.
TIMES = ["-infinity", "1999-12-31 23:59:59", "2026-03-08 02:30", "2026-03-08 03:15", "2026-03-08"]
TIMES += ["2026-03-09", "2030-01-01", "infinity"]
TEXTS = [
    "",
    "a",
    "B",
    "b",
    "é",
    "exactly 15 byte",
    "exactly 15 bytes",
    LONG,
    LONG + "!",
    LONG.upper(),
]
UUIDS = [digit * 31 + last for digit in "07f" for last in "0ef"]

# Types that compare with one another, and the values that each can hold.
FAMILIES = {
    "bool": {"bool": ["false", "true"]},
    "integer": {"int2": INTEGERS[2:8], "int4": INTEGERS[1:10], "int8": INTEGERS},
    "float": {"float4": FLOATS, "float8": [*FLOATS, "1e300"]},
    "numeric": {"numeric": [*FLOATS, "0.50", "0.1000000000000000000001", "1e400", "1e-400"]},
    "time": {"date": [*TIMES, "5000000-01-01"], "timestamp": TIMES, "timestamptz": TIMES},
    "text": {"text": TEXTS, "varchar": TEXTS[:3]},
    "uuid": {"uuid": UUIDS},
    "enum": {"mood": ["sad", "so-so", "fine", "glad"]},
}


def load(db, kind, values, method="hnsw", collation=""):
    first = "body" if method == "bm25" else "v vector_cosine_ops"
    db.execute(f"""DROP TABLE IF EXISTS t;
        CREATE TABLE t (id serial, v vector(2), body text DEFAULT 'word', other int2 DEFAULT 1,
                        c {kind} {collation})""")
    insert = f"INSERT INTO t (v, c) SELECT ARRAY[1, random()], unnest(%s::text[])::{kind}"
    db.execute(insert, [[*values, None]])
    db.execute(f"CREATE INDEX ON t USING {method} ({first}, other, c)")
    db.execute(insert, [[*values, None]])


def check(db, conditions, method="hnsw"):
    order = "body <@> 'word'" if method == "bm25" else "v <=> '[1,0]'"
    query = " UNION ALL ".join(
        f"(SELECT {n}, id FROM t WHERE {condition} ORDER BY {order} LIMIT 100)"
        for n, condition in enumerate(conditions)
    )
    expected = sorted(rows(db, query, EXACT))
    for name in ("top-k", "plain scan"):
        found = sorted(rows(db, query, PLANS[name]))
        assert found == expected, (name, [conditions[n] for n, _ in set(found) ^ set(expected)])
    for node in nodes(db, query, ONLY_INDEX):
        assert "Filter" not in node, node


def conditions_on(column, kind, values):
    operators = ("<", "<=", "=", ">=", ">")
    some = ", ".join(f"'{value}'" for value in values[1::2])
    return [
        *(f"{column} {op} '{value}'::{kind}" for op, value in itertools.product(operators, values)),
        *(f"{column} {op} ANY (ARRAY[{some}, NULL]::{kind}[])" for op in operators),
        f"'{values[1]}'::{kind} < {column} AND {column} <= '{values[-1]}'::{kind} AND other = 1",
        f"{column} = ANY ('{{}}'::{kind}[])",
        "c IS NULL",
        "c IS NOT NULL",
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_comparisons_within_and_across_types(db, family):
    db.execute("SET timezone = 'America/New_York'; CREATE TYPE mood AS ENUM ('sad', 'glad')")
    db.execute("ALTER TYPE mood ADD VALUE 'fine' BEFORE 'glad'")
    db.execute("ALTER TYPE mood ADD VALUE 'so-so' BEFORE 'fine'")
    for kind, values in FAMILIES[family].items():
        load(db, kind, values)
        for other, arguments in FAMILIES[family].items():
            check(db, conditions_on("c", other, arguments))


@pytest.mark.parametrize("method", ["ivfpq", "ivfflat", "lsh", "bm25"])
def test_the_other_methods(db, method):
    for kind, values in (("int8", INTEGERS), ("text", TEXTS), ("uuid", UUIDS)):
        load(db, kind, values, method)
        check(db, conditions_on("c", kind, values), method)


@pytest.mark.parametrize("collation", ['"C"', '"und-x-icu"', "caseless"])
def test_collations(db, collation):
    if not rows(db, "SELECT FROM pg_collation WHERE collname = 'und-x-icu'"):
        pytest.skip("this PostgreSQL was built without ICU")
    db.execute("""CREATE COLLATION caseless
                  (provider = icu, locale = 'und-u-ks-level2', deterministic = false)""")
    for method in ("hnsw", "bm25"):
        load(db, "text", TEXTS, method, f"COLLATE {collation}")
        check(db, conditions_on("c", "text", TEXTS), method)


def test_a_bare_boolean(db):
    load(db, "bool", ["false", "true"])
    check(db, ["c", "NOT c", "c IS TRUE", "c IS FALSE"])


def test_text_is_searched_only_in_the_first_column_and_compared_only_in_the_others(db):
    load(db, "text", ["word", "other"], "bm25")
    db.execute("CREATE INDEX ON t USING bm25 (c) WHERE id > 0")
    for condition in ("body = 'word'", "body > 'x'", "body @@@ 'word' AND body IS NULL"):
        for tail in ("", "ORDER BY body <@> 'word' LIMIT 9"):
            query = f"SELECT id FROM t WHERE {condition} {tail}"
            for plan in PLANS.values():
                assert sorted(rows(db, query, plan)) == sorted(rows(db, query, EXACT))


def test_rows_that_fail_are_not_fetched(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT i AS id, 'tenant ' || i % 100 AS tenant, ARRAY[i, 1]::vector(2) AS v
        FROM generate_series(1, 5000) i;
        CREATE INDEX ON t USING hnsw (v vector_l2_ops, tenant); ANALYZE t""")
    query = "SELECT id FROM t WHERE tenant = 'tenant 7' ORDER BY v <-> '[0,0]' LIMIT 10"
    assert top_k(db, query, ONLY_INDEX)["Rows Reranked"] <= 50


def test_a_policy_on_a_filter_column_reaches_the_index_and_nothing_leaks(db):
    db.execute("""
        CREATE TABLE t AS SELECT i AS id, i % 100 AS tenant, i::numeric AS price,
                                 ARRAY[i, 1]::vector(2) AS v FROM generate_series(1, 5000) i;
        CREATE INDEX ON t USING hnsw (v vector_l2_ops, tenant, price); CREATE INDEX ON t (id);
        ANALYZE t;
        CREATE FUNCTION spy(tenant int) RETURNS bool LANGUAGE plpgsql COST 0.01
            AS 'BEGIN ASSERT tenant = 7; RETURN true; END';
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON t USING (tenant = current_setting('app.tenant')::int)""")
    with db.transaction(force_rollback=True):
        db.execute("CREATE ROLE regress_tenant; SET app.tenant = 7")
        with (
            pytest.raises(psycopg.errors.InsufficientPrivilege),
            settings(db, {"role": "regress_tenant"}),
        ):
            db.execute("SELECT id FROM t ORDER BY v <-> '[0,0]' LIMIT 3")
        db.execute("GRANT SELECT ON t TO regress_tenant; SET ROLE regress_tenant")
        query = (
            "SELECT id FROM t WHERE spy(tenant) AND price > 10 {} ORDER BY v <-> '[0,0]' LIMIT 3"
        )
        node = top_k(db, query.format(""), ONLY_INDEX)
        assert "tenant" in node["Index Cond"]
        assert "price" not in node["Index Cond"]
        assert not {"Strategy", "Candidates Visited"} & set(node)
        assert node["Rows Removed by Filter"] == 0
        for plan, more in itertools.product(PLANS.values(), ("", "AND id < 320")):
            assert rows(db, query.format(more), plan) == [(107,), (207,), (307,)]


def test_no_plan_counts_the_hidden_rows_that_have_a_word(db):
    db.execute("""
        CREATE TABLE notes AS
        SELECT i AS id, CASE WHEN i <= 37 THEN 'secret' ELSE 'plain' END AS body
          FROM generate_series(1, 500) i;
        CREATE INDEX ON notes USING bm25 (body);
        ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
        CREATE POLICY shown ON notes USING (id > 100);
        GRANT SELECT ON notes TO pg_monitor;
        SET ROLE pg_monitor""")

    def counts(word, order, plan):
        found = nodes(
            db, f"SELECT id FROM notes WHERE body @@@ '{word}' {order.format(word)}", plan
        )
        return [
            {key: node[key] for key in node if "Rows Removed" in key or key == "Actual Rows"}
            for node in found
        ]

    for plan in (*PLANS.values(), {"enable_seqscan": "off", "enable_indexscan": "off"}):
        for order in ("", "ORDER BY body <@> '{}' LIMIT 1"):
            assert counts("secret", order, plan) == counts("absent", order, plan)


@pytest.mark.parametrize("method", ["hnsw", "ivfpq", "ivfflat", "lsh"])
def test_recall_when_the_filter_points_away_from_the_query(db, method):
    db.execute(f"""
        SELECT setseed(0.25);
        CREATE TABLE clustered AS
        SELECT i AS id, (SELECT array_agg(hashint4(i % 50 * 64 + n) / 4e9 + 0.8 * (random() - 0.5))
                         FROM generate_series(1, 48) n)::vector(48) AS v
        FROM generate_series(1, 20040) i;
        CREATE TABLE queries AS SELECT * FROM clustered WHERE id > 20000;
        CREATE TABLE t AS
        SELECT *, percent_rank() OVER (ORDER BY v <=> (SELECT v FROM clustered WHERE id = 1)) < 0.02
            AS kept FROM clustered WHERE id <= 20000;
        CREATE INDEX ON t USING {method} (v vector_cosine_ops, kept); ANALYZE t""")
    query = """SELECT q.id, n.id FROM queries q,
               LATERAL (SELECT id FROM t WHERE kept ORDER BY v <=> q.v LIMIT 10) n"""
    expected = set(rows(db, query, EXACT))
    assert len(expected & set(rows(db, query, ONLY_INDEX))) >= 0.95 * len(expected)


@pytest.mark.parametrize("modulus", [2, 8, 4000])
def test_a_guess_that_few_rows_pass_is_tested_before_the_table_is_read(db, modulus):
    db.execute("""
        CREATE TABLE t AS SELECT i AS id, ARRAY[i, 1]::vector(2) AS v
            FROM generate_series(1, 50000) i;
        CREATE INDEX ON t USING hnsw (v vector_l2_ops); ANALYZE t""")
    query = f"SELECT id FROM t WHERE id % {modulus} = 0 ORDER BY v <-> '[0,0]' LIMIT 10"
    assert rows(db, query) == [(modulus * n,) for n in range(1, 11)]
    node = top_k(db, query)
    if modulus < 4000:
        assert node["Strategy"] == ["index"]
        assert node["Rows Removed by Filter"] < 15 * modulus
    else:
        assert "exact by table" in node["Strategy"]
