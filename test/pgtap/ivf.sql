-- What is particular to ivfpq, ivfflat and lsh. vector_search.sql has what all vector methods share.
SELECT no_plan();
SELECT setseed(0.5);
SET client_min_messages = warning;
SET enable_seqscan = off;
SET jit = off;

CREATE FUNCTION noise(dims int, scale float8 = 1) RETURNS vector VOLATILE
    RETURN (SELECT array_agg(scale * (random() + random() - 1))::vector FROM generate_series(1, dims));
CREATE FUNCTION info(index regclass, VARIADIC path text[]) RETURNS text RETURN braid_index_info(index) #>> path;

-- Two sets of overlapping clusters, each in a region of its own.
CREATE TABLE centres AS
WITH regions AS MATERIALIZED (SELECT region, noise(40) AS v FROM generate_series(0, 1) region)
SELECT region * 60 + i AS id, v + noise(40) AS v FROM regions, generate_series(0, 59) i;
CREATE TABLE source AS
SELECT i AS id, v + noise(40, 1.2) AS v FROM generate_series(0, 15999) i JOIN centres ON centres.id = i / 8000 * 60 + i % 60;
CREATE INDEX ON source (id);
CREATE TABLE t WITH (autovacuum_enabled = off) AS SELECT * FROM source WHERE id < 4000;

-- Every operator class reaches the target, and every list gives exact search.
CREATE FUNCTION reaches_target(method text, key text, options text = 'target_recall = 0.95') RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    name text := concat_ws(' ', method, key, options);
BEGIN
    EXECUTE format('CREATE INDEX t_v ON t USING %s (%s) WITH (%s)', method, key, options);
    RETURN NEXT ok(braid_verify('t_v') AND info('t_v', 'trained') = 'true', name || ': valid');
    RETURN NEXT cmp_ok(braid_recall('t_v', 10, 150), '>=', 0.95::float8, name || ': recall');
    ALTER INDEX t_v SET (target_recall = 1);
    RETURN NEXT is(braid_recall('t_v', 10, 5), 1::float8, name || ': exact');
    DROP INDEX t_v;
END $$;

SELECT reaches_target(method, format(key, metric))
  FROM unnest('{ivfpq, ivfflat, lsh}'::text[]) method, unnest('{l2, ip, cosine}'::text[]) metric,
       (VALUES ('v vector_%s_ops'), ('(v::halfvec(40)) halfvec_%s_ops')) keys (key)
 WHERE metric = 'cosine' OR (method <> 'lsh' AND key LIKE 'v %');
SELECT reaches_target('ivfflat', '(binary_quantize(v)::bit(40)) bit_hamming_ops');
SELECT reaches_target('ivfpq', 'v', options)
  FROM unnest(ARRAY['bits = 8, subvectors = 7', 'subvectors = 13, opq = on, lists = 9']) options;
SELECT reaches_target('ivfpq', 'v vector_ip_ops', 'anisotropic = false');
SELECT reaches_target('lsh', 'v', 'bits = 6, tables = 3');

-- Options and settings
CREATE INDEX t_v ON t USING ivfpq (v) WITH (lists = 50, subvectors = 13, bits = 8, opq = on, probes = 1);
SELECT is(braid_index_info('t_v') -> 'options', '{"lists": 50, "subvectors": 13, "bits": 8, "opq": true, "probes": 1,
                                                  "anisotropic": false, "target_recall": 0.95}');
SELECT cmp_ok(braid_recall('t_v'), '<', 0.9::float8, 'the option replaces the measured effort');
SET ivfpq.probes = 50;
SELECT cmp_ok(braid_recall('t_v'), '>', 0.98::float8, 'and the setting replaces the option');
RESET ivfpq.probes;
SELECT is((SELECT count(DISTINCT id) FROM (SELECT id FROM t ORDER BY v <-> (SELECT noise(40)) LIMIT 9999) s), 4000::bigint,
          'one probe shortens no result');
SELECT throws_ok($$SELECT id FROM t ORDER BY v <-> '[1,2]' LIMIT 1$$, '22000');
DROP INDEX t_v;
SELECT throws_like(format('CREATE INDEX ON t USING %s ((v::vector(40))) WITH (%s = %s)', method, name, value), '%"' || name || '"%')
  FROM (VALUES ('ivfpq', 'bits', 5), ('ivfpq', 'subvectors', 41), ('ivfpq', 'opq', 7), ('ivfflat', 'lists', 0),
               ('ivfflat', 'bits', 4), ('lsh', 'bits', 17), ('lsh', 'lists', 4), ('lsh', 'target_recall', 2))
       AS bad (method, name, value);

-- A build in several processes, and one whose memory fills several times
ALTER TABLE source SET (parallel_workers = 2);
SET maintenance_work_mem = '1MB';
CREATE INDEX source_v ON source USING ivfflat ((v || v || v));
SELECT ok(braid_verify('source_v') AND braid_recall('source_v') >= 0.95, 'a parallel build in little memory');
DROP INDEX source_v;

-- Training and retraining. With little memory, centroids are trained in several regions.
CREATE FUNCTION grows(method text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    stages text[];
    stage text;
    is_complete boolean := true;
    trainings int;
    kept float8;
BEGIN
    TRUNCATE t;
    EXECUTE format('CREATE INDEX t_v ON t USING %s (v vector_cosine_ops)', method);
    INSERT INTO t SELECT * FROM source WHERE id < 600;
    RETURN NEXT ok(info('t_v', 'trained') = 'false' AND braid_recall('t_v') = 1, method || ': exact while small');
    FOR low IN 600..7999 BY 20 LOOP
        INSERT INTO t SELECT * FROM source WHERE id BETWEEN low AND low + 19;
        stage := info('t_v', 'stage');
        CONTINUE WHEN stage = 'steady' OR stage = stages[cardinality(stages)];
        stages := stages || stage;
        is_complete := is_complete AND braid_verify('t_v') AND info('t_v', 'rows')::int = low + 20 AND
            (SELECT (count(*), count(DISTINCT id)) = (low + 20, low + 20)
               FROM (SELECT id FROM t ORDER BY v <=> (SELECT noise(40)) LIMIT 99999) s) AND
            braid_recall('t_v', 10, 40) >= 0.93;
    END LOOP;
    RETURN NEXT ok(stages @> '{moving, measuring}' AND is_complete, method || ': every stage finds every row once');

    FOR round IN 1..2 LOOP
        trainings := info('t_v', 'trainings');
        IF round = 2 THEN
            DELETE FROM t;
            INSERT INTO t SELECT * FROM source WHERE id >= 8000;
            RETURN NEXT ok(method = 'lsh' OR info('t_v', 'trainings')::int > trainings, method || ': notices drift');
        END IF;
        kept := braid_recall('t_v', 10, 300);
        EXECUTE format('CREATE INDEX fresh ON t USING %s (v vector_cosine_ops)', method);
        RETURN NEXT cmp_ok(kept, '>=', greatest(0.95, braid_recall('fresh', 10, 300) - 0.02),
                           method || (ARRAY[': made empty', ': after drift'])[round] || ', as good as a fresh build');
        DROP INDEX fresh;
    END LOOP;
    DROP INDEX t_v;
END $$;
SELECT grows('ivfpq');
SELECT grows('ivfflat');
SELECT grows('lsh');
RESET maintenance_work_mem;

-- VACUUM frees the room of dead rows, and retrains an index that has shrunk.
TRUNCATE t;
INSERT INTO t SELECT * FROM source WHERE id < 8000 UNION ALL VALUES (-1, NULL::vector), (-2, NULL);
CREATE INDEX t_v ON t USING ivfpq (v);
CREATE INDEX t_hashed ON t USING lsh (v);
CREATE TABLE built AS SELECT pg_relation_size('t_v') AS bytes;
DELETE FROM t WHERE id % 2 = 0;
VACUUM t;
SELECT is(info(name, 'rows'), '4001') FROM unnest('{t_v, t_hashed}'::regclass[]) name;
INSERT INTO t SELECT * FROM source WHERE id < 8000 AND id % 2 = 0;
SELECT is(pg_relation_size('t_v'), bytes, 'inserts fill the holes') FROM built;
SELECT ok(braid_verify(name) AND braid_recall(name) >= 0.95) FROM unnest('{t_v, t_hashed}'::regclass[]) name;
DELETE FROM t WHERE id >= 300;
VACUUM t;
SELECT ok(braid_verify(name) AND info(name, 'trained') = 'false' AND info(name, 'stage') = 'steady' AND braid_recall(name) = 1,
          'few rows are searched exactly again')
  FROM unnest('{t_v, t_hashed}'::regclass[]) name;
DROP INDEX t_v, t_hashed;

-- Rows that are moved while their deletion is in doubt stay in the index.
CREATE INDEX t_v ON t USING ivfpq (v);
ALTER INDEX t_v SET (subvectors = 9999);
BEGIN;
DELETE FROM t;
INSERT INTO t SELECT * FROM source WHERE id BETWEEN 300 AND 2999;
ROLLBACK;
SELECT ok(info('t_v', 'trained') = 'true' AND braid_verify('t_v'), 'a rolled-back delete survives retraining');
DROP INDEX t_v;

-- Under inner product the longest rows win, and lengths here span a factor of 400.
CREATE TABLE uneven (v vector);
CREATE INDEX uneven_first ON uneven USING ivfpq (v vector_ip_ops);
INSERT INTO uneven SELECT v * array_fill(exp(6 * random()), '{40}')::vector FROM source WHERE id < 8000;
CREATE INDEX uneven_last ON uneven USING ivfpq (v vector_ip_ops);
CREATE INDEX uneven_flat ON uneven USING ivfflat (v vector_ip_ops);
SELECT cmp_ok(braid_recall(name, 10, 200), '>=', 0.95::float8, name::text)
  FROM unnest('{uneven_first, uneven_last, uneven_flat}'::regclass[]) name;

-- Rows that were loaded in turns, with the period of a page, are all sampled.
CREATE TABLE turns AS SELECT ARRAY[i % 185 + random() / 10]::vector AS v FROM generate_series(0, 99999) i;
CREATE INDEX turns_v ON turns USING ivfflat (v) WITH (lists = 20);
CREATE FUNCTION rows_visited(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
    RETURN jsonb_path_query_first(plan, '$.**."Candidates Visited"');
END $$;
SET ivfflat.probes = 1;
SELECT cmp_ok(rows_visited($$SELECT * FROM turns ORDER BY v <-> '[150]' LIMIT 1$$), '<', 20000, 'lists are of even length');
RESET ivfflat.probes;

-- Codes that cannot tell neighbours apart give way to finer ones.
CREATE TABLE tight AS SELECT i AS id, v + noise(40, 1e-3) AS v FROM generate_series(0, 3999) i JOIN centres ON centres.id = i % 2;
CREATE INDEX tight_v ON tight USING ivfpq (v) WITH (lists = 1);
SELECT is(info('tight_v', 'code_bytes'), '80', 'tight clusters keep whole vectors');
SELECT cmp_ok(braid_recall('tight_v'), '>=', 0.99::float8);

-- Near copies must not make the index think that searches are easy.
CREATE TABLE copies AS SELECT v + noise(40, 0.01) AS v FROM (SELECT noise(40) AS v FROM generate_series(1, 700)) items, generate_series(1, 12);
CREATE INDEX ON copies USING ivfflat (v);
CREATE TABLE asked AS SELECT noise(40) AS q FROM generate_series(1, 60);
SELECT cmp_ok(avg(((SELECT v <-> q FROM copies ORDER BY v <-> q LIMIT 1) = (SELECT min(v <-> q) FROM copies))::int), '>=', 0.85,
              'new queries against near copies')
  FROM asked;

CREATE INDEX source_v ON source USING ivfflat ((v || v || v));
SET ivfflat.probes = 100;
SELECT ok(info('source_v', 'options', 'lists')::int > 100 AND braid_recall('source_v') = 1, '100 probes read all automatic lists');
RESET ivfflat.probes;

-- Extremes: equal vectors, sizes whose squares leave a float's range, and the widest vectors
CREATE TABLE odd AS
SELECT i AS id, (SELECT noise(40)) AS same, noise(40, 1e30) AS huge, noise(40, 1e-30) AS tiny FROM generate_series(1, 1200) i;
CREATE FUNCTION copes(method text, key text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('CREATE INDEX odd_v ON odd USING %s (%s)', method, key);
    result := ok(braid_verify('odd_v') AND braid_recall('odd_v', 10, 20) >= 0.9, method || ' ' || key);
    DROP INDEX odd_v;
    RETURN result;
END $$;
SELECT copes(method, format('%s vector_%s_ops', col, metric))
  FROM unnest('{same, huge, tiny}'::text[]) col,
       (VALUES ('ivfpq', 'l2'), ('ivfpq', 'ip'), ('ivfflat', 'l2'), ('lsh', 'cosine')) AS classes (method, metric);

CREATE TABLE wide AS SELECT noise(16000) AS v FROM generate_series(1, 20);
CREATE INDEX wide_pq ON wide USING ivfpq (v);
CREATE INDEX wide_hashed ON wide USING lsh (v);
CREATE INDEX wide_bits ON wide USING ivfflat
    ((binary_quantize(v) || binary_quantize(v) || binary_quantize(v) || binary_quantize(v)) bit_hamming_ops);
SELECT is(braid_recall(name, 3, 5), 1::float8, name::text) FROM unnest('{wide_pq, wide_hashed, wide_bits}'::regclass[]) name;

SELECT * FROM finish();
