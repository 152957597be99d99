-- How short forms find their index, and whose rows the statistics count.
\pset format unaligned
\pset tuples_only on

CREATE TABLE docs (id int, tenant int, body text);
INSERT INTO docs SELECT i, i % 3, CASE WHEN i % 3 = 2 THEN 'secret plan ' ELSE 'open plan ' END || repeat('pad ', i)
FROM generate_series(1, 30) i;
CREATE INDEX words ON docs USING bm25 (body, tenant);
SELECT body <@> 'plan' AS score FROM docs WHERE id = 3 \gset

-- The same score wherever the column is reached from
CREATE VIEW fenced WITH (security_barrier) AS SELECT id, body AS content FROM docs;
SELECT content <@> 'plan' = :score FROM fenced WHERE id = 3;
WITH kept AS MATERIALIZED (TABLE docs) SELECT body <@> 'plan' = :score FROM kept WHERE id = 3;
SELECT body <@> 'plan' = :score FROM (SELECT * FROM docs ORDER BY id LIMIT 5) few WHERE id = 3;
SELECT body <@> 'plan' = :score FROM (VALUES (3), (99)) v(id) FULL JOIN docs USING (id) WHERE id = 3;
SELECT body <@> 'plan' = :score FROM docs WHERE id = 3 GROUP BY body;
SELECT (SELECT body <@> w FROM unnest(ARRAY['plan']) w) = :score FROM docs WHERE id = 3;
SELECT best = :score FROM unnest(ARRAY['plan', NULL]) w,
    LATERAL (SELECT body <@> w AS best FROM docs WHERE id >= 3 ORDER BY body <@> w LIMIT 1) b;
SELECT lower(body) <@> to_bm25query('plan', 'words') = :score FROM docs WHERE id = 3;
PREPARE named(text, text) AS SELECT body <@> to_bm25query($1, $2) = :score FROM public.docs WHERE id = 3;
SET plan_cache_mode = force_generic_plan;
EXECUTE named('plan', 'words');
RESET plan_cache_mode;

-- A statement's own writes do not change its statistics, and the next statement sees them
BEGIN;
INSERT INTO docs SELECT 100 + i, 0, (SELECT body <@> ('plan' || repeat(' ', i)) FROM docs WHERE id = 3) || ' plan'
FROM generate_series(1, 20) i;
SELECT count(DISTINCT body) FROM docs WHERE id > 100;
DO $$ DECLARE q bm25query; BEGIN
    FOR i IN 1..2 LOOP
        q := to_bm25query('plan', 'words');
        RAISE NOTICE '%', q::text::jsonb -> 'rows';
        INSERT INTO docs VALUES (200, 0, 'plan');
    END LOOP;
END $$;
ROLLBACK;
VACUUM docs;
SELECT body <@> 'plan' = :score FROM docs WHERE id = 3;

-- Partitions share their table's statistics, whatever their columns' order
CREATE TABLE parts (LIKE docs) PARTITION BY LIST (tenant);
CREATE INDEX part_words ON parts USING bm25 (body);
SELECT to_bm25query('plan', 'part_words');
CREATE TABLE part_0 PARTITION OF parts FOR VALUES IN (0);
CREATE TABLE part_1 (body text, tenant int, id int);
INSERT INTO part_1 SELECT body, tenant, id FROM docs WHERE tenant > 0;
ALTER TABLE parts ATTACH PARTITION part_1 FOR VALUES IN (1, 2);
INSERT INTO parts SELECT * FROM docs WHERE tenant = 0;
SELECT body <@> 'plan' = :score FROM parts WHERE id = 3 AND tenant = 0;
SET enable_seqscan = off;
SELECT ARRAY(SELECT (id, body <@> 'secret plan') FROM parts ORDER BY body <@> 'secret plan' LIMIT 15) =
       ARRAY(SELECT (id, body <@> 'secret plan') FROM docs ORDER BY body <@> 'secret plan' LIMIT 15);
RESET enable_seqscan;

-- So do the children of a table, with an index like its own, another or none; ONLY leaves them out
CREATE TABLE parent (gone int, LIKE docs);
ALTER TABLE parent DROP gone;
CREATE TABLE indexed (body text, tenant int, id int);
ALTER TABLE indexed INHERIT parent;
CREATE TABLE in_french () INHERITS (parent);
CREATE TABLE grandchild () INHERITS (indexed, in_french);
CREATE INDEX parent_words ON parent USING bm25 (body);
CREATE INDEX parent_some ON parent USING bm25 (upper(body)) WHERE id > 10;
CREATE INDEX ON indexed USING bm25 (body);
CREATE INDEX ON indexed USING bm25 (upper(body)) WHERE id > 20;
CREATE INDEX ON in_french USING bm25 (body) WITH (language = 'french');
PREPARE inherited AS SELECT body <@> 'plan' = :score FROM parent WHERE id = 3;
INSERT INTO parent SELECT * FROM docs WHERE tenant = 0;
EXECUTE inherited;
INSERT INTO indexed SELECT body, tenant, id FROM docs WHERE tenant = 1;
INSERT INTO in_french SELECT * FROM docs WHERE tenant = 2 AND id < 15;
INSERT INTO grandchild SELECT body, tenant, id FROM docs WHERE tenant = 2 AND id > 15;
EXECUTE inherited;
SELECT to_bm25query('secret plan', 'parent_words')::text = to_bm25query('secret plan', 'words')::text;
SELECT to_bm25query('secret', 'parent_some')::text::jsonb - 'length', bm25_part_query('secret', 'parent_words');
SELECT ARRAY(SELECT (id, body <@> 'secret plan') FROM parent ORDER BY body <@> 'secret plan' LIMIT 15) =
       ARRAY(SELECT (id, body <@> 'secret plan') FROM docs ORDER BY body <@> 'secret plan' LIMIT 15);
SELECT (SELECT body <@> 'plan' FROM ONLY parent WHERE id = 3) = (SELECT body <@> 'plan' FROM part_0 WHERE id = 3);
BEGIN;
INSERT INTO parent VALUES (99, 0, 'secret plan') RETURNING body <@> 'secret' AS returned \gset
SELECT body <@> 'secret' = :returned FROM parent WHERE id = 99;
ROLLBACK;

-- A user's function is not ours, whatever its name
CREATE FUNCTION to_bm25query() RETURNS bm25query LANGUAGE plpgsql AS $$ BEGIN RETURN to_bm25query('plan'); END $$;
SELECT body <@> to_bm25query() = :score FROM docs WHERE id = 3;
DROP FUNCTION to_bm25query();

-- Rights
CREATE ROLE regress_bm25_reader;
CREATE ROLE regress_bm25_viewer;
GRANT SELECT ON fenced TO regress_bm25_reader;
GRANT SELECT (id) ON docs TO regress_bm25_reader;
SET ROLE regress_bm25_reader;
SELECT to_bm25query('secret', 'words');
SELECT bm25_tokens('secret', 'words');
SELECT id::text <@> to_bm25query('secret', 'words') FROM docs;
SELECT content <@> 'plan' = :score FROM fenced WHERE id = 3;
\set VERBOSITY sqlstate
DO $$ BEGIN PERFORM bm25_bind(to_bm25query('secret'), 'words'::regclass, true, 10::oid, NULL);
EXCEPTION WHEN undefined_function OR feature_not_supported THEN RAISE 'refused'; END $$;
\set VERBOSITY default
RESET ROLE;
-- A view lends its owner's rights only for the columns that it shows
CREATE VIEW numbers AS SELECT id::text AS number FROM docs;
GRANT SELECT ON numbers TO regress_bm25_reader;
SET ROLE regress_bm25_reader;
SELECT (left(number, 0) || 'secret') <@> to_bm25query('secret', 'words') FROM numbers;
SELECT number <@> to_bm25query('secret', (SELECT 'words')) FROM numbers;
SELECT content <@> to_bm25query('plan', (SELECT 'words')) = :score FROM fenced WHERE id = 3;
RESET ROLE;
GRANT SELECT (body) ON docs TO regress_bm25_reader;
SET ROLE regress_bm25_reader;
SELECT to_bm25query('secret', 'words');
RESET ROLE;

-- Under a policy, the statistics are those of a table that has only the visible rows
GRANT SELECT ON docs TO regress_bm25_reader, regress_bm25_viewer;
ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON docs TO regress_bm25_reader USING (tenant = 0);
CREATE POLICY other ON docs TO regress_bm25_viewer USING (tenant = 1);
CREATE VIEW viewed AS TABLE docs;
ALTER VIEW viewed OWNER TO regress_bm25_viewer;
GRANT SELECT ON viewed TO regress_bm25_reader;
CREATE TABLE only_1 AS SELECT * FROM docs WHERE tenant = 1;
CREATE INDEX ON only_1 USING bm25 (body);
SELECT body <@> 'secret plan' AS score_0 FROM part_0 WHERE id = 3 \gset
SELECT body <@> 'secret plan' AS score_1 FROM only_1 WHERE id = 1 \gset
SET ROLE regress_bm25_reader;
SELECT to_bm25query('secret plan', 'words');
SET enable_seqscan = off;
SELECT id, body <@> 'secret plan' = :score_0 FROM docs WHERE body @@@ 'secret plan' ORDER BY body <@> 'secret plan' LIMIT 1;
SELECT id, body <@> 'secret plan' = :score_1 FROM viewed ORDER BY body <@> 'secret plan' LIMIT 1;
SELECT count(*) FROM docs WHERE body @@@ 'secret';
SET row_security = off;
SELECT to_bm25query('secret', 'words');
RESET ALL;
RESET ROLE;

-- The visible rows are counted once for each call in a plan, not for each row
BEGIN;
SET LOCAL ROLE regress_bm25_reader;
SET LOCAL enable_indexscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT pg_stat_get_xact_numscans('docs'::regclass) AS scans \gset
SELECT count(*) FROM docs WHERE body @@@ ANY (ARRAY[to_bm25query('plan', 'words')]);
SELECT count(*) FROM docs
WHERE body @@@ CASE WHEN id < 15 THEN websearch_to_bm25query('-plan', 'words') ELSE to_bm25query('plan', 'words') END;
SELECT pg_stat_get_xact_numscans('docs'::regclass) - :scans < 10;
ROLLBACK;

-- A parent's policy covers its children's rows
GRANT SELECT ON parent TO regress_bm25_reader;
ALTER TABLE parent ENABLE ROW LEVEL SECURITY;
CREATE POLICY one ON parent USING (tenant = 1);
SET ROLE regress_bm25_reader;
SELECT body <@> 'secret plan' = :score_1 FROM parent WHERE id = 1;
RESET ROLE;

-- What a policy showed is not remembered once a setting has changed it
ALTER POLICY own ON docs USING (tenant = current_setting('app.tenant')::int);
SET ROLE regress_bm25_reader;
DO $$ DECLARE q bm25query; BEGIN
    FOR tenant IN REVERSE 2..1 LOOP
        PERFORM set_config('app.tenant', tenant::text, true);
        q := to_bm25query('secret', 'words');
        RAISE NOTICE '%', q::text::jsonb -> 'df';
    END LOOP;
END $$;
RESET ROLE;
DROP OWNED BY regress_bm25_reader, regress_bm25_viewer;
DROP ROLE regress_bm25_reader, regress_bm25_viewer;

-- Off the search_path
CREATE SCHEMA elsewhere;
ALTER EXTENSION pg_braid SET SCHEMA elsewhere;
SET search_path = pg_catalog;
SELECT body OPERATOR(elsewhere.<@>) elsewhere.to_bm25query('plan', 'words') = :score FROM public.docs WHERE id = 3;
