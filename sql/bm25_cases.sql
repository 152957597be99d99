-- Queries that other text indexes have got wrong. Each runs with the planner left alone, and again with
-- sequential scans off, and must give the same.
CREATE FUNCTION answer(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    results text[];
    result text;
    setting text;
BEGIN
    FOREACH setting IN ARRAY ARRAY['off', 'on'] LOOP
        PERFORM set_config('enable_seqscan', setting, true);
        EXECUTE format('SELECT array_to_string(ARRAY(%s), '', '', ''NULL'')', query) INTO result;
        results := results || result;
    END LOOP;
    RETURN CASE WHEN results[1] = results[2] THEN result ELSE 'the plans differ: ' || results::text END;
END $$;
\pset format unaligned
\pset tuples_only on

CREATE TABLE d (id int PRIMARY KEY, tenant int, body text);
INSERT INTO d SELECT i, i % 50, 'valve ' || repeat('pad ', i) FROM generate_series(1, 200) i;
CREATE INDEX d_b ON d USING bm25 (body);
ANALYZE d;

-- The formula
CREATE TABLE f (id int, body text);
INSERT INTO f VALUES (1, 'apple pie'), (2, 'apple apple tart crust'), (3, 'pear'), (4, NULL);
CREATE INDEX ON f USING bm25 (body);
SELECT answer($$SELECT round((body <@> 'apples')::numeric, 4) FROM f ORDER BY body <@> 'apples' LIMIT 9$$);
SELECT answer($$SELECT id FROM f WHERE body @@@ 'apples' ORDER BY id$$);

-- Codes, whole and in parts
BEGIN;
INSERT INTO d VALUES (301, 0, 'pump XJ-4400'), (302, 0, 'pump XJ-4401'),
                     (303, 0, 'the gateway answered ERR_502 twice'), (304, 0, 'err on 502');
SELECT answer($$SELECT id FROM d ORDER BY body <@> 'XJ-4400' LIMIT 1$$);
SELECT answer($$SELECT id FROM d WHERE body @@@ '4400'$$);
SELECT answer($$SELECT id FROM d ORDER BY body <@> 'err_502' LIMIT 1$$);
ROLLBACK;

-- Japanese, and full-width forms
BEGIN;
INSERT INTO d VALUES (305, 0, '東京都の天気予報'), (306, 0, '型番ＡＢ１２'), (307, 0, '従業員の解雇について'),
                     (308, 0, '黒い猫がいる'), (309, 0, 'ｸﾋﾞになった'), (310, 0, '北京の寺');
SELECT words, answer(format('SELECT id FROM d WHERE body @@@ %L', words))
FROM unnest(ARRAY['天気', '東京', 'ab12', '解雇', '猫', 'クビ']) words;
ROLLBACK;
VACUUM d;

-- Any string is a query
SELECT answer($$SELECT count(*) FROM d WHERE body @@@ 'what''s a "valve: (AND \'$$);
SELECT answer($$SELECT count(*) FROM d WHERE body @@@ ''$$);

-- The score does not depend on the query's shape
SELECT answer($$SELECT (SELECT body <@> 'valve' FROM d WHERE id = 7) =
                       (SELECT min(d.body <@> w.t) FROM d, (VALUES ('valve')) w(t) WHERE d.id = 7)$$);
SELECT answer($$SELECT (SELECT body <@> 'valve' FROM d WHERE id = 3) =
                       (SELECT s FROM (SELECT row_number() OVER () n, body <@> 'valve' s
                                       FROM d ORDER BY body <@> 'valve' LIMIT 5) x WHERE n = 3)$$);

-- A generic plan
SET plan_cache_mode = force_generic_plan;
PREPARE q(text, int) AS SELECT id FROM d ORDER BY body <@> $1 LIMIT $2 OFFSET 3;
EXECUTE q('valve', 3);
SET enable_seqscan = off;
DISCARD PLANS;
EXECUTE q('valve', 3);
RESET ALL;

-- Search inside DML and PL/pgSQL
BEGIN;
DELETE FROM d WHERE id IN (SELECT id FROM d ORDER BY body <@> 'valve' LIMIT 2);
CREATE FUNCTION best(t text) RETURNS int LANGUAGE plpgsql AS $$
BEGIN RETURN (SELECT id FROM d ORDER BY body <@> t LIMIT 1); END $$;
SELECT answer($$SELECT best('valve')$$);
ROLLBACK;

-- A view outlives a concurrent rebuild
CREATE VIEW top AS SELECT id FROM d ORDER BY body <@> to_bm25query('valve', 'd_b') LIMIT 2;
REINDEX INDEX CONCURRENTLY d_b;
SELECT answer('SELECT id FROM top');

-- A user's own configuration, named without its schema
CREATE TEXT SEARCH CONFIGURATION mine (COPY = english);
CREATE INDEX d_m ON d USING bm25 (body) WITH (text_config = 'mine');
REINDEX INDEX d_m;
SELECT answer($$SELECT id FROM d ORDER BY body <@> to_bm25query('valves', 'd_m') LIMIT 1$$);
