"""Each query shape and function of the manual, beside what a user of the peers would write.

The peers are pgvector with its iterative scan, pg_textsearch, and GIN on a stored `tsvector`. The
types' own functions are in the suite `types`.
"""

import re
from collections.abc import Mapping, Sequence

from bench.data import text, vectors
from bench.harness import OURS, Bench, case
from bench.report import duration, ratio
from bench.timing import Parameter, race

SETS = ("hybrid:1000", "hybrid:50000")

_QUERIES = 50
_SETUP = """
    ALTER TABLE items ADD PRIMARY KEY (id), ADD tenant int GENERATED ALWAYS AS (id % 20) STORED;
    CREATE TABLE tenants AS SELECT t AS tenant, t < 4 AS is_paying FROM generate_series(0, 19) t;
    CREATE INDEX ON items (tenant);
    ALTER TABLE items ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON items USING (tenant = 7)"""
_STORED_TERMS = """
    ALTER TABLE items ADD terms tsvector
    GENERATED ALWAYS AS (to_tsvector('english', body)) STORED"""
_OUR_INDEXES = """
    CREATE INDEX near ON items USING hnsw (embedding vector_cosine_ops, tenant);
    CREATE INDEX words ON items USING bm25 (body, tenant)"""
_PEER_INDEXES = """
    CREATE INDEX ON items USING hnsw (embedding vector_cosine_ops);
    CREATE INDEX words ON items USING bm25 (body) WITH (text_config = 'english')"""
_PEER_SETTINGS = {"hnsw.iterative_scan": "strict_order"}
_UNDER_A_POLICY = "under a policy"

# Our statement, and the peers' if it differs. None stands for no peer.
Shape = str | tuple[str, str | None]


def _run(bench: Bench, spec: str, shapes: Mapping[str, Shape], values: Sequence[Parameter]) -> None:
    if not bench.has("pg_textsearch"):
        return
    ours = bench.database(OURS, spec, _OUR_INDEXES, _SETUP)
    plain = bench.database("vector pg_textsearch", spec, _PEER_INDEXES, _SETUP)
    gin = bench.database(
        "vector", spec, "CREATE INDEX ON items USING gin (terms)", f"{_SETUP}; {_STORED_TERMS}"
    )
    bench.start_timing()
    for label, shape in shapes.items():
        our_sql, peer_sql = (shape, shape) if isinstance(shape, str) else shape
        role = {"role": "pg_read_all_data"} if label == _UNDER_A_POLICY else {}
        prepared = ";" not in our_sql
        sides = {OURS: ours.queries(our_sql, values, settings=role, prepared=prepared)}
        if peer_sql:
            peers = gin if " terms " in peer_sql else plain
            settings = _PEER_SETTINGS | role
            sides["Peer"] = peers.queries(peer_sql, values, settings=settings, prepared=prepared)
        times = race({side: queries.pinned() for side, queries in sides.items()}, 0.1, patience=0.1)
        lead = {"Ratio": ratio(times["Peer"], times[OURS])} if peer_sql else {}
        bench.row({"Shape": label, **{side: duration(t) for side, t in times.items()}, **lead})


def _ordered(distance: str, lateral: str) -> dict[str, Shape]:
    """The shapes that vectors and words share."""
    top = f"ORDER BY {distance} LIMIT 10"
    paying = "JOIN tenants USING (tenant) WHERE is_paying"
    return {
        "whole rows": f"SELECT id, body, embedding FROM items {top}",
        "OFFSET 90": f"SELECT id FROM items {top} OFFSET 90",
        "a cursor": f"DECLARE c CURSOR FOR SELECT id FROM items ORDER BY {distance}; FETCH 10 c",
        "LATERAL": "SELECT near.id FROM items q, LATERAL"
        f" (SELECT id FROM items i ORDER BY {lateral} LIMIT 10) near WHERE q.id < 5",
        "a second key": f"SELECT id FROM items ORDER BY {distance}, id LIMIT 10",
        # The peers' indexes serve only the bare distance, so their users write that.
        "a similarity": (
            f"SELECT id FROM items ORDER BY 1 - ({distance}) DESC NULLS LAST LIMIT 10",
            f"SELECT id FROM items {top}",
        ),
        "row_number": f"SELECT id, row_number() OVER (ORDER BY {distance}) FROM items {top}",
        "filter, =": f"SELECT id FROM items WHERE tenant = 7 {top}",
        "filter, IN": f"SELECT id FROM items WHERE tenant IN (3, 7, 11) {top}",
        "filter, a range": f"SELECT id FROM items WHERE tenant < 15 {top}",
        "filter, no row": f"SELECT id FROM items WHERE tenant IS NULL {top}",
        "filter, not indexed": f"SELECT id FROM items WHERE id % 3 = 0 {top}",
        "filter, by key": f"SELECT id FROM items WHERE id < 50 {top}",
        "a join": f"SELECT id FROM items {paying} {top}",
        "FOR SHARE": f"SELECT id FROM items {top} FOR SHARE",
        _UNDER_A_POLICY: f"SELECT id FROM items {top}",
        "one row's value": f"SELECT {distance} FROM items WHERE id = 5",
        "500 rows' values": f"SELECT sum({distance}) FROM items WHERE id < 500",
    }


@case(*SETS)
def vector(bench: Bench, spec: str) -> None:
    """Vector searches. pg_braid has no setting, and pgvector its default `ef_search`."""
    d = "embedding <=> $1"
    exact = "SELECT id FROM items ORDER BY ({}) + 0 LIMIT 10"
    nearest = f"SELECT id, {d} AS d FROM items ORDER BY d LIMIT 10"
    within = f"SELECT id FROM items WHERE {d} < {{}} ORDER BY {d} LIMIT 10"
    cut = f"WITH near AS MATERIALIZED ({nearest}) SELECT id FROM near WHERE d < {{}}"
    shapes: dict[str, Shape] = {
        **_ordered(d, "i.embedding <=> q.embedding + $1"),
        "a function": (
            "SELECT id FROM items ORDER BY cosine_distance(embedding, $1) LIMIT 10",
            nearest,
        ),
        "a radius": f"SELECT id FROM items WHERE {d} < 0.5",
        "a wide radius, LIMIT": (within.format(0.9), cut.format(0.9)),
        "a narrow radius, LIMIT": (within.format(0.3), cut.format(0.3)),
        "a narrow radius after the LIMIT": cut.format(0.3),
        "no LIMIT": (
            f"SELECT id FROM items ORDER BY {d}",
            f"SELECT id FROM items ORDER BY ({d}) + 0",
        ),
        "exact": exact.format(d),
        "no index for the metric": "SELECT id FROM items ORDER BY embedding <-> $1 LIMIT 10",
        "braid_exact_knn, one query": (
            "SELECT ctid FROM braid_exact_knn('items', 'embedding', ARRAY[$1::vector], 10)",
            exact.format("embedding <-> $1"),
        ),
    }
    data = vectors.load(spec.replace("hybrid", "passages"))
    _run(bench, spec, shapes, list(data.queries[-_QUERIES:]))


def _websearch(label: str, ours: str, theirs: str = "") -> dict[str, Shape]:
    """The arguments make each side's query from the two words $1."""
    query = f"websearch_to_bm25query({ours})"
    peer = theirs or f"websearch_to_tsquery('english', {ours})"
    matches = (f"FROM items WHERE body @@@ {query}", f"FROM items, {peer} q WHERE terms @@ q")
    return {
        f"{label}, count": (f"SELECT count(*) {matches[0]}", f"SELECT count(*) {matches[1]}"),
        f"{label}, top 10": (
            f"SELECT id {matches[0]} ORDER BY body <@> {query} LIMIT 10",
            f"SELECT id {matches[1]} ORDER BY ts_rank(terms, q) DESC LIMIT 10",
        ),
    }


@case(*SETS)
def words(bench: Bench, spec: str) -> None:
    """Text searches for two words. Where pg_textsearch has no such query, the peer is GIN."""
    any_word = "websearch_to_tsquery('english', replace($1, ' ', ' or '))"
    lateral = "i.body <@> to_bm25query($1 || ' ' || q.id, 'words')"
    shapes = _ordered("body <@> to_bm25query($1, 'words')", lateral) | {
        "any ten matches": (
            "SELECT id FROM items WHERE body @@@ $1 LIMIT 10",
            f"SELECT id FROM items, {any_word} q WHERE terms @@ q LIMIT 10",
        ),
        **_websearch("either", "replace($1, ' ', ' or ')"),
        **_websearch("both", "$1"),
        **_websearch("a phrase", """'"' || $1 || '"'"""),
        **_websearch("negation", "replace($1, ' ', ' -')"),
        **_websearch("a prefix", "left($1, 3) || '*'", "to_tsquery('simple', left($1, 3) || ':*')"),
        "bm25_highlight, 100 rows": (
            "SELECT bm25_highlight(body, $1) FROM items WHERE id < 100",
            f"SELECT ts_headline('english', body, q) FROM items, {any_word} q WHERE id < 100",
        ),
        "bm25_tokens, 100 rows": (
            "SELECT count(bm25_tokens(body || $1)) FROM items WHERE id < 100",
            "SELECT count(to_tsvector('english', body || $1)) FROM items WHERE id < 100",
        ),
        "to_bm25query": "SELECT to_bm25query($1, 'words')",
    }
    asked = (re.findall(r"[a-z]{4,}", question) for question in reversed(text.questions()))
    pairs = [" ".join(found[-2:]) for found in asked if len(found) > 2]
    _run(bench, spec, shapes, pairs[:_QUERIES])


@case(*SETS)
def others(bench: Bench, spec: str) -> None:
    """Fusion, inspection, and a query that searches nothing."""
    fused = "SELECT {} FROM generate_series(1, 200 + $1) rank GROUP BY rank % 150"
    row = "(SELECT {} FROM items WHERE id = $1)"
    hybrid = f"hybrid_search(NULL::items, {row.format('left(body, 30)')}, {row.format('embedding')}"
    shapes: dict[str, Shape] = {
        "rrf": (fused.format("rrf(rank)"), fused.format("sum(1 / (60 + rank::float8))")),
        "a lookup, unprepared": "SELECT id FROM items WHERE id = $1 ORDER BY tenant LIMIT 1;",
        "hybrid_search": (f"SELECT score FROM {hybrid})", None),
        "with minmax": (f"SELECT score FROM {hybrid}, fusion => 'minmax')", None),
        "with a filter": (f"""SELECT score FROM {hybrid}, filter => '{{"tenant": 7}}')""", None),
        "with top_k = 1000": (f"SELECT score FROM {hybrid}, top_k => 1000)", None),
        "braid_recall": ("SELECT braid_recall('near'), $1::int", None),
    }
    for function in ("braid_index_info", "braid_verify"):
        for index in ("near", "words"):
            shapes[f"{function}('{index}')"] = (f"SELECT {function}('{index}'), $1::int", None)
    _run(bench, spec, shapes, list(range(5)))
