"""A small table for hybrid search, and the same search written by hand."""

COLUMNS = "id int, tenant int, lang text, day date, body text, embedding vector(4)"
EMBEDDING = "'[0.3,-0.2,0.9,0.1]'"
WORDS = "'w1 w7 w30'"
# Few enough rows that an ivfflat index is one exact list. Short texts make many scores tie.
ROWS = """
    SELECT i, i % 5, (ARRAY['en', 'ja', 'it''s', NULL])[i % 4 + 1], date '2026-01-01' + i % 60,
           (SELECT string_agg('w' || abs(hashint4(i * 10 + n)) % (10 + i % 50), ' ')
            FROM generate_series(0, i % 6) n WHERE i % 97 > 0),
           (SELECT array_agg(hashint4(-i * 10 - n) / 2e9) FROM generate_series(1, 4) n
            WHERE i % 89 > 0)::vector
    FROM generate_series(1, 900) i"""


def indexes(table):
    return f"""CREATE INDEX ON {table} USING ivfflat (embedding vector_cosine_ops, tenant);
               CREATE INDEX ON {table} USING bm25 (body, tenant)"""


def create(db, table="docs"):
    db.execute(f"""CREATE TABLE {table} ({COLUMNS}, PRIMARY KEY (id));
                   INSERT INTO {table} {ROWS}; {indexes(table)}; ANALYZE {table}""")


def search(db, table="docs", more="", words=WORDS, embedding=EMBEDDING):
    return db.execute(f"""
        SELECT (doc).id, score, vector_rank, text_rank, distance, bm25, doc::text
        FROM hybrid_search(NULL::{table}, {words}, {embedding} {more})""").fetchall()


def by_hand(db, where="true", top_k=10, depth=100, share="weight / (60 + rank)", weights=(1, 1)):
    """With a sort in place of each index."""
    return db.execute(f"""
        WITH found AS (
            (SELECT id, 0 AS side, {weights[0]}::float8 AS weight, embedding <=> {EMBEDDING} AS d
             FROM docs WHERE embedding IS NOT NULL AND {where}
             ORDER BY id < 0, d, id LIMIT {depth})
            UNION ALL
            (SELECT id, 1, {weights[1]}, body <@> {WORDS} AS d
             FROM docs WHERE body @@@ {WORDS} AND {where} ORDER BY id < 0, d, id LIMIT {depth})
        ), ranked AS (
            SELECT *, row_number() OVER (side ORDER BY d, id) AS rank,
                   min(d) OVER side AS best, max(d) OVER side AS worst
            FROM found WINDOW side AS (PARTITION BY side))
        SELECT id, sum({share}) AS score, min(rank) FILTER (WHERE side = 0),
               min(rank) FILTER (WHERE side = 1), min(d) FILTER (WHERE side = 0),
               -min(d) FILTER (WHERE side = 1), min(docs::text)
        FROM ranked JOIN docs USING (id) GROUP BY id ORDER BY score DESC, id LIMIT {top_k}
    """).fetchall()
