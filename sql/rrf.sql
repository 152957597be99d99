-- Second and fifth beats a lone first.
SELECT doc, round(rrf(rank)::numeric, 5) FROM (VALUES ('A', 1), ('B', 5), ('B', 2)) r (doc, rank)
 GROUP BY doc ORDER BY rrf(rank) DESC;

-- k and weights, which may differ from row to row. A NULL term is skipped.
SELECT rrf(rank, 0), rrf(rank, 1, 2), rrf(rank, 1, weight)
  FROM (VALUES (1, 4), (NULL, 1), (3, NULL)) r (rank, weight);
SELECT rrf(NULL) IS NULL AS no_rank, (SELECT rrf(1) WHERE false) IS NULL AS no_row;

SELECT rrf(0);
SELECT rrf('NaN');
SELECT rrf(1, -1);
SELECT rrf(1, 60, 'Infinity');
SELECT rrf(1, 0, 1e308) FROM generate_series(1, 2);

-- In parallel
CREATE TABLE hits AS SELECT 1 + i % 2 * 3 AS rank FROM generate_series(1, 10000) i;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT rrf(rank, 0) FROM hits;
SELECT rrf(rank, 0) FROM hits;
