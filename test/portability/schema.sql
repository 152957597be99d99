-- A table with each type, and an index for each kind of page and code.

-- From 0 to below `bound`, and the same on every server.
CREATE FUNCTION draw(a int, b int, bound int) RETURNS int IMMUTABLE
    RETURN (hashint4(a * 1000 + b) & 65535) % bound;

-- Vectors in 20 clusters, of few distinct elements so that the stored files compress well.
CREATE FUNCTION vector_for(id int) RETURNS vector IMMUTABLE
    RETURN (SELECT array_agg((draw(-id % 20, i, 9) + draw(id, i, 9) - 8) / 4.0 ORDER BY i)
              FROM generate_series(1, 32) i);

CREATE FUNCTION text_for(id int, words int) RETURNS text IMMUTABLE
    RETURN (SELECT string_agg(word, ' ' ORDER BY i)
              FROM generate_series(1, words) i,
                   coalesce(('{disks,full,the,running,XJ-4400,東京都,café}'::text[])[draw(id, i, 20) + 1],
                            'w' || draw(id, i, 300)) word);

CREATE TABLE items (id int, tenant int, label text, price numeric, day date, key uuid, flag bool,
                    dense vector(32), half halfvec(32), sparse sparsevec(32), body text, query bm25query);

-- Some rows have no vector or text, and some the same vector as another.
CREATE FUNCTION rows_for(first int, last int) RETURNS SETOF items
BEGIN ATOMIC
    SELECT id, nullif(id % 60, 4), repeat('ab', id % 12), id % 40 / 4.0, date '2020-01-01' + id % 30,
           md5((id % 3)::text)::uuid, id % 2 = 0,
           v, CASE WHEN id % 4 = 1 THEN v END, CASE WHEN id % 10 = 1 THEN v END,
           CASE WHEN id % 50 <> 3 THEN text_for(id, 1 + id % 12) END,
           CASE id % 100 WHEN 1 THEN to_bm25query(text_for(id, 3))
                         WHEN 2 THEN websearch_to_bm25query('"disk full" -run or w1*')
                         WHEN 5 THEN '{"words": "disk full", "language": "english", "k1": 1.5, "b": 0.5,
                                       "rows": 9, "length": 40, "df": [2, 3]}' END
      FROM generate_series(first, last) id,
           LATERAL (SELECT CASE id % 50 WHEN 2 THEN NULL WHEN 4 THEN vector_for(id + 1) ELSE vector_for(id) END) s (v);
END;
