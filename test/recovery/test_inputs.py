"""Every function, given the oddest values of its types, returns or raises an error for users."""

import random

import psycopg
from workload import connect, create_table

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
        ["integer[]", "real[]", "double precision[]", "numeric[]"],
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
