"""A small database with every kind of index, and the checks of its answers."""

from collections import defaultdict
from pathlib import Path
from statistics import mean

import pytest
from plans import EXACT, ONLY_INDEX, rows, settings

PROBES = range(2001, 2007)

L2, IP, COSINE = (f"dense {operator} vector_for({{}})" for operator in ("<->", "<#>", "<=>"))
HALF_L2, HALF_IP, HALF_COSINE = (d.replace("dense", "half") + "::halfvec" for d in (L2, IP, COSINE))
BITS = "(binary_quantize(dense)::bit(32))"
HAMMING = f"{BITS} <~> binary_quantize(vector_for({{}}))"
FILTERS = "tenant, label, price, day, key, flag"

# Each index's definition, and the distance to a probe that it serves.
INDEXES = {
    "hnsw_sq8": ("hnsw (half halfvec_ip_ops) WITH (m = 6, quantizer = sq8)", HALF_IP),
    "hnsw_sq4": ("hnsw (half halfvec_cosine_ops) WITH (m = 6, quantizer = sq4)", HALF_COSINE),
    "hnsw_pq": (f"hnsw (dense vector_l2_ops, {FILTERS}) WITH (m = 6, quantizer = pq)", L2),
    "hnsw_floats": ("hnsw (half halfvec_l2_ops) WITH (m = 6, quantizer = none)", HALF_L2),
    "hnsw_sparse": (
        "hnsw (sparse sparsevec_cosine_ops) WITH (m = 6)",
        "sparse <=> vector_for({})::sparsevec",
    ),
    "hnsw_bits": (f"hnsw ({BITS} bit_hamming_ops) WITH (m = 6)", HAMMING),
    "ivfpq_4": (f"ivfpq (dense vector_cosine_ops, {FILTERS}) WITH (lists = 8, opq = on)", COSINE),
    "ivfpq_8": ("ivfpq (dense vector_ip_ops) WITH (lists = 8, bits = 8, subvectors = 8)", IP),
    "ivfpq_untrained": ("ivfpq (half halfvec_ip_ops)", HALF_IP),
    "ivfflat": ("ivfflat (dense vector_l2_ops, tenant) WITH (lists = 8)", L2),
    "ivfflat_bits": (f"ivfflat ({BITS} bit_hamming_ops) WITH (lists = 8)", HAMMING),
    "lsh": ("lsh (dense vector_cosine_ops, tenant) WITH (tables = 2)", COSINE),
    "bm25": (f"bm25 (body, {FILTERS})", "body <@> text_for({}, 3)"),
    "bm25_fields": (
        "bm25 ((ARRAY[label, body])) WITH (field_weights = '3, 1', language = 'none')",
        """ARRAY[label, body] <@> websearch_to_bm25query('"disks full" or w' || {} % 10 || '*')""",
    ),
    "bm25_config": (
        "bm25 (upper(body)) WITH (text_config = simple)",
        "upper(body) <@> text_for({}, 3)",
    ),
}
CONDITIONS = [
    "tenant = 1",
    "tenant < 40",
    "tenant IS NULL AND label > 'ab' AND price < 8.5 AND day > '2020-01-03'",
    "key = md5('1')::uuid AND flag",
]

TABLES = Path(__file__).with_name("schema.sql").read_text()
CREATE_INDEXES = "".join(
    f"CREATE INDEX {name} ON items USING {definition};\n"
    for name, (definition, _) in INDEXES.items()
)
SEARCHES = [
    {"index": name, "distance": distance.format(probe), "condition": condition}
    for name, (definition, distance) in INDEXES.items()
    for probe, condition in [
        *((probe, "true") for probe in PROBES),
        *((PROBES[0], condition) for condition in CONDITIONS if "tenant" in definition),
    ]
]


def fill(db):
    """Leaves freed slots and tombstones, and then rows that are still in bm25's log."""
    db.execute(TABLES)
    db.execute("ALTER TABLE items SET (autovacuum_enabled = off)")
    db.execute("INSERT INTO items SELECT * FROM rows_for(1, 1100)")
    db.execute(CREATE_INDEXES)
    db.execute("DELETE FROM items WHERE id % 23 = 0")
    db.execute("VACUUM (INDEX_CLEANUP ON) items")
    db.execute("INSERT INTO items SELECT * FROM rows_for(1101, 1130)")


def _query(search, order):
    query = "SELECT id, {distance} FROM items WHERE {condition} ORDER BY {order} LIMIT 10"
    return query.format(**search, order=order.format(**search))


def _answer(db, search):
    """The distances of the ten best rows, by that index alone. Ids may differ among ties."""
    query = _query(search, "2")
    with settings(db, ONLY_INDEX | {"jit": "off"}):
        db.execute(
            "UPDATE pg_index SET indisvalid = false"
            " WHERE indrelid = 'items'::regclass AND indexrelid <> %s::regclass",
            [search["index"]],
        )
        assert f" {search['index']}" in str(rows(db, f"EXPLAIN {query}")), query
        return [distance for _, distance in rows(db, query)]


def answers(db, searches=SEARCHES):
    return [search | {"best": _answer(db, search)} for search in searches]


def _check_agreement(found, expected, least):
    """Each index gives that share of the expected distances, within rounding; bm25 gives all."""
    hits = defaultdict(list)
    for ours, theirs in zip(found, expected, strict=True):
        assert len(ours["best"]) == len(theirs["best"]), ours
        near = [pytest.approx(distance, rel=1e-5, abs=1e-6) for distance in theirs["best"]]
        hits[ours["index"]] += [distance in near for distance in ours["best"]]
    for index, agreed in hits.items():
        assert mean(agreed) >= (1 if index.startswith("bm25") else least), index


def check_same_answers(db, recorded, least):
    _check_agreement(answers(db, recorded), recorded, least)


def check_indexes(db, searches):
    """Each index is sound, and finds what an exact scan does."""
    for index in {search["index"] for search in searches}:
        assert rows(db, f"SELECT braid_verify('{index}')") == [(True,)]
    exact = [
        {"best": [distance for _, distance in rows(db, _query(search, "({distance}) + 0"), EXACT)]}
        for search in searches
    ]
    _check_agreement(answers(db, searches), exact, 0.85)


def write(db, first):
    """Inserts, deletes and vacuums."""
    db.execute(f"INSERT INTO items SELECT * FROM rows_for({first}, {first + 199})")
    db.execute(f"DELETE FROM items WHERE id % 17 = {first % 17}")
    db.execute("VACUUM (INDEX_CLEANUP ON) items")
