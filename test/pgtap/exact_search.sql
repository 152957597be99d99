BEGIN;
SELECT no_plan();
SELECT setseed(0.25);

CREATE FUNCTION random_vector(dims int, shift float8 = 0, scale float8 = 1) RETURNS vector VOLATILE
    RETURN (SELECT array_agg(shift + scale * (random() - 0.5))::vector FROM generate_series(1, dims));

CREATE TABLE t AS
SELECT i AS id, v, v::halfvec AS h, v::sparsevec AS s, binary_quantize(v) AS b, binary_quantize(v)::varbit AS vb,
       random_vector(20, 1000) AS far, random_vector(20, 0, 10 ^ (i % 61 - 30)) AS wild
  FROM (SELECT i, random_vector(20) AS v FROM generate_series(1, 700) i) rows;
INSERT INTO t (id) VALUES (701);
INSERT INTO t (id, v) VALUES (702, array_fill(0, ARRAY[20])::vector);

-- The distances must be those of a sort, bit for bit, and belong to the rows named.
CREATE FUNCTION matches_sort(col text, metric text, op text, k int = 7) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    queries text := format('(SELECT array_agg(%I ORDER BY id) FROM t WHERE id <= 40)', col);
BEGIN
    RETURN results_eq(
        format('SELECT query, distance, t.%1$I %2$s q.%1$I FROM braid_exact_knn(''t'', %1$L, %3$s, %4$s, %5$L) n
                  JOIN t ON t.ctid = n.ctid JOIN t q ON q.id = query ORDER BY query, rank',
               col, op, queries, k, metric),
        format('SELECT q.id, d, d FROM t q, LATERAL (SELECT %1$I %2$s q.%1$I AS d FROM t WHERE %1$I IS NOT NULL
                                                    ORDER BY d LIMIT %3$s) n WHERE q.id <= 40 ORDER BY 1, 2',
               col, op, k),
        format('%s by %s, k = %s', col, metric, k));
END $$;

SELECT matches_sort(col, metric, op)
  FROM unnest('{v, h, s, far, wild}'::text[]) col,
       (VALUES ('l2', '<->'), ('inner_product', '<#>'), ('cosine', '<=>'), ('l1', '<+>')) m (metric, op);
SELECT matches_sort('b', 'hamming', '<~>');
SELECT matches_sort('vb', 'jaccard', '<%>');
SELECT matches_sort('v', 'cosine', '<=>', 1000);

SELECT results_eq($$SELECT query FROM braid_exact_knn('t', 'v', ARRAY[NULL, random_vector(20)], 1)$$,
                  'VALUES (2)', 'a NULL query has no rows, and keeps its number');
SELECT is_empty($$SELECT * FROM braid_exact_knn('t', 'v', '{}'::vector[])$$);
SELECT throws_ok($$SELECT * FROM braid_exact_knn('t', 'v', ARRAY['[1,2]'::vector])$$, '22000');
SELECT throws_ok($$SELECT * FROM braid_exact_knn('t', 'h', ARRAY['[1,2]'::vector])$$, '42804');
SELECT throws_ok($$SELECT * FROM braid_exact_knn('t', 'v; --', ARRAY['[1,2]'::vector])$$, '42703');
SELECT throws_ok($$SELECT * FROM braid_exact_knn('t', 'v', ARRAY['[1,2]'::vector], 0)$$, '22023');
SELECT throws_ok($$SELECT * FROM braid_exact_knn('t', 'v', ARRAY['[1,2]'::vector], 2000000000)$$, '54000');
SELECT throws_ok($$SELECT * FROM braid_exact_knn('t', 'v', ARRAY['[1,2]'::vector], 1, 'near')$$, '22023');
SELECT throws_ok($$SELECT * FROM braid_exact_knn('t', 'v', ARRAY['[1,2]'::vector], 1, 'hamming')$$, '42883');

CREATE TABLE "odd name" (id int, "odd column" vector(1)) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF "odd name" FOR VALUES FROM (0) TO (5);
CREATE TABLE high PARTITION OF "odd name" FOR VALUES FROM (5) TO (10);
INSERT INTO "odd name" SELECT i, ARRAY[i]::vector FROM generate_series(0, 9) i;
PREPARE near_four AS
SELECT id FROM braid_exact_knn('"odd name"', 'odd column', ARRAY['[4.4]'::vector], 3) n
  JOIN "odd name" o ON (o.tableoid, o.ctid) = (n.tableoid, n.ctid) ORDER BY rank;
SELECT results_eq('near_four', ARRAY[4, 5, 3], 'partitions are searched together');

-- Recall, against one computed in SQL
CREATE TABLE r AS SELECT i AS id, random_vector(32) AS v FROM generate_series(1, 1200) i;
CREATE INDEX r_v ON r USING ivfflat (v) WITH (lists = 30, probes = 3);
SET LOCAL enable_seqscan = off;
SELECT is(round(braid_recall('r_v', 10, 1200)::numeric, 6), round(count(*) / 12000.0, 6), 'recall is what queries get')
  FROM braid_exact_knn('r', 'v', (SELECT array_agg(v ORDER BY id) FROM r), 11) n JOIN r ON r.ctid = n.ctid
  JOIN (SELECT q.id AS query, found.id FROM r q, LATERAL (SELECT id FROM r ORDER BY v <-> q.v LIMIT 11) found) f
    USING (query, id)
 WHERE rank > 1;
SELECT cmp_ok(braid_recall('r_v'), '<', 0.8::float8);
SET LOCAL ivfflat.probes = 30;
SELECT is(braid_recall('r_v'), 1::float8, 'recall follows the settings');
CREATE INDEX r_graph ON r USING hnsw ((v::halfvec(32)) halfvec_cosine_ops) WHERE id % 2 = 0;
SELECT cmp_ok(braid_recall('r_graph'), '>', 0.9::float8, 'a partial hnsw index on an expression');
CREATE INDEX nothing ON r USING ivfpq (v) WHERE id < 0;
SELECT is(braid_recall('nothing'), NULL);
SELECT throws_ok($$SELECT braid_recall('r_v', 0)$$, '22023');
SELECT throws_ok($$SELECT braid_recall('r_v', 10, 0)$$, '22023');

-- Rights
CREATE ROLE regress_exact_reader;
GRANT SELECT ON "odd name" TO regress_exact_reader;
GRANT SELECT (id) ON t TO regress_exact_reader;
ALTER TABLE "odd name" ENABLE ROW LEVEL SECURITY;
CREATE POLICY even ON "odd name" USING (id % 2 = 0);
SET LOCAL ROLE regress_exact_reader;
SELECT results_eq($$SELECT round(distance::numeric, 1)
                      FROM braid_exact_knn('"odd name"', 'odd column', ARRAY['[4.4]'::vector], 3)$$,
                  ARRAY[0.4, 1.6, 2.4], 'hidden rows are not neighbours');
SELECT throws_ok($$SELECT * FROM braid_exact_knn('t', 'v', ARRAY[random_vector(20)])$$, '42501');
SELECT throws_ok($$SELECT braid_recall('r_v')$$, '42501');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
