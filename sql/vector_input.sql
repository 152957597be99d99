\pset format unaligned
\pset tuples_only on

-- Shows an error without the echo of the statement.
CREATE FUNCTION try(value text, type text = 'vector') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
    detail text;
    hint text;
BEGIN
    EXECUTE format('SELECT $1::%s::text', type) INTO result USING value;
    RETURN result;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN concat_ws(E'\n  ', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''), nullif(hint, ''));
END $$;

-- Vectors as programs print them
SELECT try('[1.0, 2.5, -3e-2]');
SELECT try(E' [ +1, .5,\r\n 2. ]\n');
SELECT try(E'[ 1.5e+00 -2.0e-01\n  3.0e+00]');
SELECT try('{1,2,3}');
SELECT try('{"1","-2.5"}', 'halfvec');
SELECT try('[1e-46, -0, 1e-40, 0.0001, 0.00001, 999999.9, 1e6, 3.4028235e38]');
SELECT try('[0.1, 65519, 1e-8]', 'halfvec');
SELECT try(' { 4 : 1.5, 1:0, 2:-1 } / 5 ', 'sparsevec');
SELECT try('{}/1000000000', 'sparsevec');

-- What cannot be read is refused, with the cause
SELECT try('[0.1 0.2 ... 0.9]');
SELECT try('[0.1, 0.2, ..., 0.9]');
SELECT try('[1,5 2,5]');
SELECT try('[1 2,5]');
SELECT try('[[1,2],[3,4]]');
SELECT try('[1-2]');
SELECT try('[1,2}');
SELECT try('[1 2 ');
SELECT try('[1,2] x');
SELECT try('["1"]');
SELECT try('{1,NULL}');
SELECT try('');
SELECT try('[]');
SELECT try('[1,NaN]');
SELECT try('[-Infinity]', 'halfvec');
SELECT try('[4e38]');
SELECT try('[65520]', 'halfvec');
SELECT try('[1,2]', 'vector(3)');
SELECT try('[1]', 'vector(0)');
SELECT try('[1]', 'halfvec(16001)');
SELECT try('[1]', 'vector(1,1)');
SELECT try('{1:1,1:2}/2', 'sparsevec');
SELECT try('{0:1}/2', 'sparsevec');
SELECT try('{3:1}/2', 'sparsevec');
SELECT try('{1:1e-46}/2', 'sparsevec');
SELECT try('{1:1}', 'sparsevec');
SELECT try('{}/99999999999999999999', 'sparsevec');

-- An error shows only the place, and never half a character
SELECT try('[' || repeat('0.25,', 3000) || 'oops' || repeat(',0.25', 3000) || ']');
SELECT try('[1,' || convert_from('\xe28892', 'UTF8') || '2]');
SELECT try('[' || repeat('9', 5000) || ']');

-- The limits
SELECT vector_dims(('[' || repeat('1,', 15999) || '1]')::halfvec);
SELECT try('[' || repeat('1,', 16000) || '1]');
SELECT l2_norm(format('{%s}/20000', string_agg(i || ':0.25', ','))::sparsevec) ^ 2 FROM generate_series(1, 16000) i;
SELECT try(format('{%s}/20000', string_agg(i || ':1', ',')), 'sparsevec') FROM generate_series(1, 16001) i;

-- Drivers send integers in the narrowest type that holds them
SELECT a::vector, a::halfvec, a::sparsevec FROM (VALUES ('{1,0,-32768}'::smallint[])) v(a);
SELECT a::vector, a::sparsevec FROM (VALUES ('{1,0,-9223372036854775808}'::bigint[])) v(a);
SELECT '{1,65520}'::bigint[]::halfvec;
SELECT '{1,NULL}'::smallint[]::vector;

-- The binary forms
SELECT vector_send('[1,-2]'), halfvec_send('[1,-2]'), sparsevec_send('{2:-2}/3');
