-- The functions of the vector types, against values worked out by hand or by SQL on arrays.
SELECT no_plan();

-- Runs `checks` once for each type, which they call @type@. v(1, 2) makes a value of it.
CREATE FUNCTION for_types(types text[], checks text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    type text;
BEGIN
    FOREACH type IN ARRAY types LOOP
        EXECUTE format('CREATE FUNCTION v(VARIADIC float8[]) RETURNS %1$s RETURN $1::%1$s', type);
        RETURN QUERY EXECUTE format('SELECT unnest(ARRAY[%s])', replace(checks, '@type@', type));
        DROP FUNCTION v;
    END LOOP;
END $$;

SELECT for_types('{vector, halfvec, sparsevec}', $checks$
    is(v(1, 0, 5) <-> v(4, 0, 1), 5::float8, '@type@ <->'),
    is(v(1, 0, 5) <#> v(4, 2, 1), -9::float8, '@type@ <#>'),
    is(v(1, 0, 5) <+> v(4, 2, 0), 10::float8, '@type@ <+>'),
    is(v(1, 1, 0) <=> v(0, 2, 2), 0.5::float8, '@type@ <=>'),
    is(v(0, 0) <=> v(1, 2), 'NaN', '@type@ <=> of a zero vector'),
    is(inner_product(v(1, 2), v(3, 4)), 11::float8, '@type@ inner_product'),
    throws_ok('SELECT v(1) <-> v(1, 2)', '22000', 'different @type@ dimensions 1 and 2'),
    is(l2_normalize(v(0, 3, -4)), v(0, 0.6, -0.8), '@type@ l2_normalize'),
    is(l2_normalize(v(0, 0)), v(0, 0), '@type@ l2_normalize of a zero vector'),
    is((SELECT array_agg(x ORDER BY x) FROM unnest(ARRAY[v(1), v(0, 1), v(-1, 9), v(0), v(0, -1)]) x),
       ARRAY[v(-1, 9), v(0), v(0, -1), v(0, 1), v(1)], '@type@ order'),
    ok(v(1) < v(2) AND v(1) <= v(1) AND v(0) = v('-0') AND v(1) <> v(1, 0) AND v(2) >= v(1) AND v(2) > v(1, 5),
       '@type@ comparisons'),
    is(ARRAY[ARRAY[1, 0]::@type@, ARRAY[1.0, 0]::@type@, ARRAY[1::real, 0]::@type@],
       array_fill(v(1, 0), '{3}'), '@type@ from arrays'),
    is(ARRAY[v(0, 2)::vector::text, v(0, 2)::halfvec::text, v(0, 2)::sparsevec::text],
       ARRAY['[0,2]', '[0,2]', '{2:2}/2'], '@type@ to each type'),
    throws_ok('SELECT v(1, 2)::@type@(3)', '22000', 'expected 3 dimensions, not 2'),
    throws_ok('SELECT v(1, NULL)', '22004', 'array must not contain nulls'),
    throws_ok($$SELECT v(1, 'NaN')$$, '22000', 'NaN not allowed in @type@'),
    throws_ok('SELECT ARRAY[[1], [2]]::@type@', '22000', 'array must be 1-D'),
    throws_ok('SELECT ARRAY[1e39]::@type@', '22003', NULL, '@type@ from a numeric that is too large'),
    throws_ok('SELECT array_fill(1, ARRAY[16001])::@type@', '54000', NULL, '@type@ from too long an array')
$checks$);

SELECT for_types('{vector, halfvec}', $checks$
    is(ARRAY[v(1, 2) + v(3, 5), v(1, 2) - v(3, 5), v(1, 2) * v(3, 5), v(1, 2) || v(3)],
       ARRAY[v(4, 7), v(-2, -3), v(3, 10), v(1, 2, 3)], '@type@ arithmetic'),
    is(ARRAY[subvector(v(1, 2, 3), 2, 1), subvector(v(1, 2, 3), 0, 2), subvector(v(1, 2, 3), 2, 2147483647)],
       ARRAY[v(2), v(1), v(2, 3)], '@type@ subvector'),
    throws_ok('SELECT subvector(v(1, 2), 3, 1)', '22000', '@type@ must have at least 1 dimension'),
    is(binary_quantize(v(1, 0, -1, 2, 2, 0, 0, 0, 3)), B'100110001', '@type@ binary_quantize'),
    is(v(1, -2)::real[], '{1,-2}', '@type@ to an array'),
    is((SELECT ARRAY[avg(x), sum(x)] FROM unnest(ARRAY[v(1, 2), NULL, v(2, 6)]) x),
       ARRAY[v(1.5, 4), v(3, 8)], '@type@ avg and sum'),
    is((SELECT ARRAY[avg(v(1)), sum(v(1))] WHERE false), '{NULL,NULL}', '@type@ avg and sum of no rows'),
    is((SELECT sum(v(1)) FROM generate_series(1, 3000)), v(3000), '@type@ sum does not stall'),
    is((SELECT array_agg(s) FROM (SELECT sum(v(i)) OVER (ORDER BY i) s FROM generate_series(1, 3) i) w),
       ARRAY[v(1), v(3), v(6)], '@type@ sum in a window'),
    is((SELECT (@type@_accum(s, v(1)), s)::text FROM (SELECT '{1,1}'::float8[] s OFFSET 0) o),
       '("{2,2}","{1,1}")', '@type@_accum leaves its argument alone'),
    throws_ok('SELECT avg(x) FROM unnest(ARRAY[v(1), v(1, 2)]) x', '22000', 'expected 1 dimensions, not 2')
$checks$);

SELECT throws_ok($$SELECT '[3e38]'::vector + '[3e38]'$$, '22003', 'value out of range: overflow');
SELECT throws_ok($$SELECT '[1e-7]'::halfvec * '[1e-7]'$$, '22003', 'value out of range: underflow');
SELECT throws_ok($$SELECT sum('[60000]'::halfvec) FROM generate_series(1, 2)$$, '22003');
SELECT throws_ok($$SELECT '{1:1e5}/1'::sparsevec::halfvec$$, '22003');
SELECT is(l2_normalize('{1:1e-38,3:3e38}/3'::sparsevec)::text, '{3:1}/3', 'no zero is stored');
SELECT is(ARRAY[vector_norm('[3,4]'), l2_norm('[3,4]'::halfvec), l2_norm('{1:3,9:4}/9'::sparsevec)], '{5,5,5}');
SELECT is(ARRAY[B'1100' <~> B'0110', B'1110' <%> B'0111', B'00' <%> B'00'], '{2,0.5,1}', 'bit distances');
SELECT throws_ok($$SELECT B'1' <~> B'11'$$, '22000', 'different bit lengths 1 and 2');

-- Stored values: short headers at odd addresses, ordinary ones, and ones that are compressed or in TOAST.
CREATE TABLE stored (pad bool, a real[], v vector, h halfvec, s sparsevec);
ALTER TABLE stored ALTER h SET STORAGE extended;
INSERT INTO stored SELECT true, a, a, a, a
  FROM (SELECT array_agg(i % 7 - 3)::real[] a
          FROM unnest('{1, 3, 29, 384, 3072, 16000}'::int[]) size, generate_series(1, size) i GROUP BY size) arrays;
SELECT is(count(*), 6::bigint, 'stored values read back') FROM stored
 WHERE v::real[] = a AND h::real[] = a AND s::vector = v AND h::text = v::text
   AND vector_dims(v) = cardinality(a) AND vector_dims(h) = cardinality(a)
   AND v <+> (v - v) = (SELECT sum(abs(x)) FROM unnest(a) x) AND s <#> s = h <#> h;
SELECT lives_ok('ANALYZE stored', 'a column of mixed sizes has statistics');
SELECT is(count(DISTINCT v), 6::bigint) FROM stored;

CREATE TABLE many AS SELECT ARRAY[i, i % 2]::vector v FROM generate_series(1, 4000) i;
CREATE UNIQUE INDEX ON many (v);
SELECT throws_ok($$INSERT INTO many VALUES ('[7,1]')$$, '23505');
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT is(ARRAY[avg(v), sum(v)], ARRAY['[2000.5,0.5]', '[8002000,2000]']::vector[], 'in parallel') FROM many;
SELECT is(vector_combine('{0}', vector_combine('{1,2}', vector_combine('{2,5}', '{0}'))), '{3,7}');

SELECT * FROM finish();
