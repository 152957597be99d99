"""Every function, given the oddest values of its types, returns or raises an error for users."""

import json
import random
import struct

import psycopg
import pytest
from scenes import add_long_texts
from workload import connect, create_table, value_of, verify

DENSE = ["[0]", "[1,2]", "[-0,1e-7,65504]", f"[{'1,' * 15999}1]", f"[{'0.5,' * 31}1]"]
TEXTS = [
    "",
    " ",
    "c f",
    '"c -f* or',
    "words",
    "near",
    "items.x.y.z",
    '"',
    "l2",
    "東京 ไทย",
    "x" * 70000,
]
VALUES = {
    "vector": [*DENSE, "[3e38,-3e38]", "[1e-45,0]"],
    "halfvec": DENSE,
    "sparsevec": ["{}/1", "{1:3e38,2:-3e38}/2", "{1000000000:1}/1000000000", "{}/16000"],
    "bit": ["", "0", "1" * 9, "01" * 40000],
    "integer": [0, 1, 2, -1, 16000, 2**31 - 1, -(2**31)],
    "double precision": [0, 1, -1, "NaN", "Infinity", "-Infinity", 1e308, 5e-324],
    "boolean": [True, False],
    "text": TEXTS,
    "name": ["", "embedding", "body", "ctid"],
    "cstring": [*TEXTS, *DENSE, "{", "{}", "[", "{1:1}/1"],
    "cstring[]": ["{}", "{1}", "{1,2}", "{NULL}", "{x}", "{{1}}", "{0}"],
    "oid": [0, 2**32 - 1],
    "regclass": [
        "items",
        "near",
        "words",
        "items_pkey",
        "pg_class",
        "pg_tables",
        "0",
        "4294967295",
    ],
    "jsonb": [
        "null",
        "[]",
        "{}",
        '{"tenant": {"gte": [[]]}}',
        '{"tenant": [null, 1e400]}',
        '{"": 1}',
    ],
    "text[]": ["{}", "{NULL}", "{{c,f},{g,NULL}}", "[2147483645:2147483646]={c,f}"],
    "bm25query": [
        "",
        "c",
        '{"words": "c f", "rows": 9007199254740992, "length": 0, "df": [0, 9007199254740992]}',
        '{"words": "c", "rows": 1, "length": 9007199254740992, "df": [1], "k1": 1000, "b": 1}',
        '{"words": "\\"c f\\" -g*", "websearch": true, "text_config": "simple", "k1": 0}',
    ],
    **dict.fromkeys(
        ["smallint[]", "integer[]", "bigint[]", "real[]", "double precision[]", "numeric[]"],
        (
            "{}",
            "{0}",
            "{1}",
            "{1,2,3}",
            "{-1,2}",
            "{0,1}",
            "{NULL,1}",
            "{{1,2},{3,4}}",
            "[0:1]={1,2}",
        ),
    ),
}
EXPRESSIONS = {
    "anyelement": ["NULL::items", "NULL::int", "NULL::pg_class", "NULL::pg_tables", "ROW(1)"],
    "anyarray": [
        "ARRAY[make_vector(1), NULL]",
        "'{}'::vector[]",
        "ARRAY[1]",
        "ARRAY['[1]'::vector]",
    ],
}


def test_odd_arguments(dsn, soak):
    chance = random.Random(0)

    def argument(type_name):
        if type_name in EXPRESSIONS:
            return chance.choice(EXPRESSIONS[type_name])
        value = chance.choice(
            [*VALUES[type_name], None] if chance.random() < 0.3 else VALUES[type_name]
        )
        return (
            "NULL" if value is None else f"$${value}$$"
        ) + f"::{type_name.replace('bit', 'varbit')}"

    with connect(dsn) as db:
        create_table(db, 30)
        db.execute("""
            CREATE INDEX words ON items USING bm25 (body, tenant);
            CREATE INDEX near ON items USING hnsw (embedding vector_l2_ops, tenant)""")
        functions = db.execute("""
            SELECT proname, proargtypes::regtype[]::text[], pronargs - pronargdefaults FROM pg_proc
            WHERE probin = '$libdir/pg_braid' AND NOT 'internal'::regtype = ANY (proargtypes)
            ORDER BY oid""").fetchall()
        assert len(functions) > 100
        for name, types, required in functions:
            for _ in range((round(40 * soak) or 4) * len(types)):
                given = types[: chance.randint(required, len(types))]
                call = f'SELECT "{name}"({", ".join(map(argument, given))})'
                try:
                    db.execute(call)
                except psycopg.Error as error:
                    assert not db.closed, call[:500]
                    assert error.sqlstate[:2] not in ("XX", "53", "57"), (call[:500], error)


# For each member of a bm25query's JSON, values that it takes, and then values that it may not.
MEMBERS = {
    "words": (["c", "c f", '"c f" -g*', "", "東京"], ["\0", "\ud800"]),
    "websearch": ([True, False], []),
    "language": (["english", "none", "german"], ["", "x" * 100]),
    "stopwords": ([True, False], []),
    "text_config": (["", "simple"], ['"', "a.b.c.d", "0", "missing"]),
    "field_weights": (["", "1", "2,0.5"], ["0", "-1", "nan", "1e400", ",", "1," * 500]),
    "k1": ([0, 1.2, 1000, 5e-324], [1001]),
    "b": ([0, 0.75, 1], [1.01]),
    "rows": ([0, 1, 30, 2**53], [0.5, 2**64]),
    "length": ([0, 1, 500, 2**53], [0.5, 2**64]),
    "df": ([[], [0], [1], [1, 1], [2**53, 0]], [[-1], [0.5], [None], [[1]], ["1"], {"a": 1}]),
}


def test_forged_queries(dsn, soak):
    """The part of the type's input that needs the server, and so has no libFuzzer target."""
    chance = random.Random(0)

    def forge():
        members = {}
        for key, (good, bad) in MEMBERS.items():
            if chance.random() < 0.6:
                odd = [*bad, None, True, -1, 10**400, "c", [], {}]
                members[key] = chance.choice(good if chance.random() < 0.95 else odd)
        text = json.dumps(members)
        if chance.random() < 0.2:
            start, end = sorted(chance.choices(range(len(text)), k=2))
            text = (
                text[:start] + chance.choice(["", '"', "[", "e9", text[start:end] * 2]) + text[end:]
            )
        return text

    best = "SELECT array(SELECT body <@> %s::bm25query AS d FROM {} ORDER BY d LIMIT 5)"
    count, accepted = round(50_000 * soak) or 1000, 0
    with connect(dsn) as db:
        create_table(db, 30)
        db.execute("CREATE INDEX ON items USING bm25 (body)")
        for _ in range(count):
            forged = forge()
            try:
                written = value_of(db, "SELECT %s::bm25query::text", forged)
                scores = value_of(db, best.format("items"), forged)
            except psycopg.Error as error:
                assert not db.closed, forged
                assert error.sqlstate[:2] not in ("XX", "53", "57"), (forged, error)
                continue
            accepted += 1
            assert value_of(db, "SELECT %s::bm25query::text", written) == written, forged
            assert scores == value_of(db, best.format("(TABLE items OFFSET 0) scanned"), written), (
                forged
            )
    print(f"\n{accepted} of {count} forged queries were accepted")
    assert accepted > count / 20


def test_counts_past_16_bits(dsn):
    """Of a word in a text, of positions, and of rows with one word or one vector."""
    with connect(dsn) as db:
        db.execute("""
            CREATE TABLE t AS SELECT id, 'c' AS body, '[1,2]'::vector AS v
                FROM generate_series(1, 66000) id;
            INSERT INTO t SELECT -n, repeat('f ', n) || 'g h' FROM generate_series(65535, 65537) n;
            CREATE INDEX ON t USING bm25 (body) WITH (k1 = 1000, b = 0)""")
        best = "SELECT array(SELECT id FROM t ORDER BY body <@> 'f' LIMIT 3)"
        assert value_of(db, best) == [-65537, -65536, -65535]
        matches = "SELECT count(*) FROM t WHERE body @@@ websearch_to_bm25query(%s)"
        assert [value_of(db, matches, words) for words in ("c", '"g h"', '"h f"')] == [66000, 3, 0]
        for method in ("hnsw", "ivfpq"):
            db.execute(f"CREATE INDEX searched ON t USING {method} (v vector_l2_ops)")
            near = "SELECT id FROM t ORDER BY v <-> '[0,0]' LIMIT 66000"
            assert (
                value_of(db, f"SELECT count(DISTINCT id) FROM ({near}) near WHERE id > 0") == 66000
            )
            verify(db)
            db.execute("DROP INDEX searched")


def test_the_last_segment_number(dsn):
    next_generation = 80  # Its place in the metapage; see src/bm25/format.h.
    with connect(dsn) as db:
        create_table(db, 10)
        db.execute("CREATE INDEX searched ON items USING bm25 (body)")
        page = value_of(db, "SELECT read_page('searched', 0)")
        assert struct.unpack_from("I", page, next_generation) == (2,)
        last_but_one = struct.pack("I", 2**32 - 2)
        db.execute("SELECT write_page('searched', 0, %s, %s)", [next_generation, last_but_one])
        with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="REINDEX"):
            add_long_texts(db, 100, 100)
        verify(db)


def test_operator_classes_are_valid(db):
    classes = """
        SELECT count(*) FILTER (WHERE amvalidate(c.oid)), count(*)
        FROM pg_opclass c JOIN pg_am m ON m.oid = opcmethod WHERE m.oid >= 16384"""
    [(valid, every)] = db.execute(classes)
    assert valid == every > 0
