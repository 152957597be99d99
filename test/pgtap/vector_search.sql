-- Small inputs on which vector indexes are known to fail, for every method, with and without the TopK node.
BEGIN;
SELECT no_plan();

CREATE TABLE p (id int PRIMARY KEY, tenant int, live bool, v vector(2)) WITH (fillfactor = 70);
CREATE TABLE z (id int, v vector(2));
CREATE TABLE e (id int, v vector(3));
CREATE TABLE w (id int, v vector);
CREATE TABLE tiny (id int, v vector(40));

-- Whether the index gives these ids under both kinds of scan, or else what a sort gives.
CREATE FUNCTION finds(query text, expected bigint[], what text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    top_k text;
    found bigint[];
BEGIN
    IF expected IS NULL THEN
        SET LOCAL enable_indexscan = off;
        EXECUTE format('SELECT ARRAY(%s)', query) INTO expected;
    END IF;
    SET LOCAL enable_indexscan = on;
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_sort = off;
    FOREACH top_k IN ARRAY '{on, off}'::text[] LOOP
        PERFORM set_config('pg_braid.enable_top_k', top_k, true);
        EXECUTE format('SELECT ARRAY(%s)', query) INTO found;
        RETURN NEXT is(found, expected, format('%s (TopK %s)', what, top_k));
    END LOOP;
    RESET enable_seqscan;
    RESET enable_sort;
END $$;

-- Row i lies at i along a line or, for cosine, along an arc of a circle in small steps that floats resolve.
CREATE FUNCTION along(op text, x float8) RETURNS vector IMMUTABLE RETURN CASE op
    WHEN '<->' THEN ARRAY[x, 0]
    ELSE ARRAY[cos(least(x, 1600) / 1000 + x / 20000), sin(least(x, 1600) / 1000 + x / 20000)] END::vector;

CREATE FUNCTION line_cases(method text, class text, op text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    nearest text := format('ORDER BY v %s %L', op, along(op, 0));
BEGIN
    TRUNCATE p;
    INSERT INTO p SELECT i, i % 500, true, along(op, i) FROM generate_series(1, 20000) i;
    EXECUTE format('CREATE INDEX p_v ON p USING %s (v %s)', method, class);
    ANALYZE p;
    RETURN QUERY SELECT finds(format(query, nearest), expected::bigint[], method || ': ' || what) FROM (VALUES
        ('SELECT id FROM p WHERE tenant = 499 %s LIMIT 3', '{499,999,1499}', 'a selective filter'),
        ('SELECT id FROM p WHERE id %% 50 = 0 %s LIMIT 3 OFFSET 10', '{550,600,650}', 'a filter and an offset'),
        ('SELECT count(*) FROM (SELECT 1 FROM p %s LIMIT 5000) s', '{5000}', 'a large limit'),
        ('SELECT count(DISTINCT id) FROM (SELECT id FROM p %s LIMIT 30000) s', '{20000}', 'every row')
    ) cases (query, expected, what);
    RETURN QUERY SELECT finds('SELECT id FROM p ORDER BY v <-> ''[19000.2,0]'' LIMIT 4', '{19000,19001,18999,19002}',
                              method || ': near neighbours far from the origin') WHERE op = '<->';

    INSERT INTO p VALUES (0, 0, true, NULL);
    RETURN QUERY SELECT finds(format('SELECT count(*) FROM p a, LATERAL (SELECT 1 FROM p b ORDER BY b.v %s a.v LIMIT 4) n
                                       WHERE a.id <= 2', op), '{12}', method || ': a NULL query vector');
    UPDATE p SET live = false WHERE id = 1;
    UPDATE p SET live = true WHERE id = 1;
    RETURN QUERY SELECT finds(format('SELECT id FROM p WHERE live %s LIMIT 1 FOR UPDATE', nearest), '{1}',
                              method || ': a row that was updated');
    DELETE FROM p WHERE id <= 1500;
    RETURN QUERY SELECT finds(format('SELECT id FROM p %s LIMIT 2', nearest), '{1501,1502}', method || ': dead rows');
    DROP INDEX p_v;
END $$;

CREATE FUNCTION shape_cases(method text, class text, op text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    scale float8;
BEGIN
    TRUNCATE z, e, w, tiny;
    INSERT INTO z VALUES (3, NULL), (2, '[0,0]'), (1, '[2,1]');
    EXECUTE format('CREATE INDEX z_v ON z USING %s (v vector_cosine_ops)', method);
    RETURN QUERY SELECT finds('SELECT id FROM z ORDER BY v <=> ''[1,1]'' LIMIT 9', '{1,2,3}',
                              method || ': NULL and zero vectors come last');
    RETURN QUERY SELECT finds('SELECT (id = 3)::int FROM z ORDER BY v <=> ''[0,0]'' LIMIT 9', '{0,0,1}',
                              method || ': a zero query');

    EXECUTE format('CREATE INDEX e_v ON e USING %s (v %s)', method, class);
    INSERT INTO e SELECT i, ARRAY[i % 30, i / 30 % 30, i / 900] FROM generate_series(0, 8999) i;
    RETURN QUERY SELECT finds(format('SELECT id FROM e ORDER BY v %s ''[%s]'' LIMIT %s', op,
                                     CASE op WHEN '<->' THEN '5.1,5.2,5.3' ELSE '17.1,23.2,7.3' END, 4),
                              CASE op WHEN '<->' THEN '{4655,5555,4685,4656}'::bigint[] END,
                              method || ': an index made before the data');

    INSERT INTO w SELECT i, array_fill(i::real, ARRAY[3071]) || 5000::real FROM generate_series(1, 200) i;
    EXECUTE format('CREATE INDEX w_v ON w USING %s (v %s)', method, class);
    RETURN QUERY SELECT finds(format('SELECT id FROM w ORDER BY v %s %L LIMIT 3', op,
                                     (array_fill(70.2::real, ARRAY[3071]) || 5000::real)::vector),
                              '{70,71,69}', method || ': a wide column with no declared dimension');
    RETURN NEXT throws_ok('INSERT INTO w VALUES (0, ''[1,2]'')', '22000', NULL, method || ': another dimension');

    EXECUTE format('CREATE INDEX tiny_v ON tiny USING %s (v %s)', method, class);
    FOREACH scale IN ARRAY '{1e-30, 1e30}'::float8[] LOOP
        TRUNCATE tiny;
        INSERT INTO tiny SELECT i, ARRAY(SELECT scale * sin(i * j) FROM generate_series(1, 40) j)
          FROM generate_series(1, 300) i;
        RETURN QUERY SELECT finds(format('SELECT id FROM tiny ORDER BY v %s %L LIMIT 5', op,
                                         ARRAY(SELECT scale * sin(7.01 * j) FROM generate_series(1, 40) j)::vector),
                                  NULL, format('%s: elements near %s', method, scale));
    END LOOP;
    DROP INDEX z_v, e_v, w_v, tiny_v;
END $$;

CREATE TABLE runs (method, class, op) AS
VALUES ('hnsw', 'vector_l2_ops', '<->'), ('ivfpq', 'vector_l2_ops', '<->'), ('ivfflat', 'vector_l2_ops', '<->'),
       ('hnsw', 'vector_cosine_ops', '<=>'), ('lsh', 'vector_cosine_ops', '<=>');
SELECT line_cases(method, class, op) FROM runs;
SELECT shape_cases(method, class, op) FROM runs;

SELECT * FROM finish();
ROLLBACK;
