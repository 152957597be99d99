
-- Casts

DO $do$ DECLARE type_name text; element text; BEGIN
FOREACH type_name IN ARRAY '{vector, halfvec, sparsevec}'::text[] LOOP
FOREACH element IN ARRAY '{smallint, integer, bigint, real, float8, numeric}'::text[] LOOP
EXECUTE pg_catalog.replace(pg_catalog.replace($sql$

CREATE FUNCTION array_to_@type@(@element@[], integer, boolean) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_from_array' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION array_to_@type@(@element@[], integer, boolean) IS 'convert from an array';
CREATE CAST (@element@[] AS @type@) WITH FUNCTION array_to_@type@(@element@[], integer, boolean) AS ASSIGNMENT;
COMMENT ON CAST (@element@[] AS @type@) IS 'convert from an array';

$sql$, '@type@', type_name), '@element@', element);
END LOOP; END LOOP; END $do$;

DO $do$ DECLARE type_name text; BEGIN FOREACH type_name IN ARRAY '{vector, halfvec, sparsevec}'::text[] LOOP
EXECUTE pg_catalog.replace($sql$

CREATE FUNCTION @type@(@type@, integer, boolean) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_check_size' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@(@type@, integer, boolean) IS 'check the number of dimensions';
CREATE CAST (@type@ AS @type@) WITH FUNCTION @type@(@type@, integer, boolean) AS IMPLICIT;
COMMENT ON CAST (@type@ AS @type@) IS 'check the number of dimensions';

$sql$, '@type@', type_name);
END LOOP; END $do$;

DO $do$ DECLARE type_name text; BEGIN FOREACH type_name IN ARRAY '{vector, halfvec}'::text[] LOOP
EXECUTE pg_catalog.replace($sql$

CREATE FUNCTION @type@_to_sparsevec(@type@, integer, boolean) RETURNS sparsevec
    AS 'MODULE_PATHNAME', 'braid_@type@_to_sparsevec' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_to_sparsevec(@type@, integer, boolean) IS 'leave out the zeros';
CREATE CAST (@type@ AS sparsevec) WITH FUNCTION @type@_to_sparsevec(@type@, integer, boolean) AS IMPLICIT;
COMMENT ON CAST (@type@ AS sparsevec) IS 'leave out the zeros';

CREATE FUNCTION sparsevec_to_@type@(sparsevec, integer, boolean) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_sparsevec_to_@type@' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sparsevec_to_@type@(sparsevec, integer, boolean) IS 'fill in the zeros';
CREATE CAST (sparsevec AS @type@) WITH FUNCTION sparsevec_to_@type@(sparsevec, integer, boolean) AS ASSIGNMENT;
COMMENT ON CAST (sparsevec AS @type@) IS 'fill in the zeros';

$sql$, '@type@', type_name);
END LOOP; END $do$;

CREATE FUNCTION vector_to_halfvec(vector, integer, boolean) RETURNS halfvec
    AS 'MODULE_PATHNAME', 'braid_vector_to_halfvec' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vector_to_halfvec(vector, integer, boolean) IS 'round to half precision';
CREATE CAST (vector AS halfvec) WITH FUNCTION vector_to_halfvec(vector, integer, boolean) AS IMPLICIT;
COMMENT ON CAST (vector AS halfvec) IS 'round to half precision';

CREATE FUNCTION halfvec_to_vector(halfvec, integer, boolean) RETURNS vector
    AS 'MODULE_PATHNAME', 'braid_halfvec_to_vector' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION halfvec_to_vector(halfvec, integer, boolean) IS 'widen to single precision';
CREATE CAST (halfvec AS vector) WITH FUNCTION halfvec_to_vector(halfvec, integer, boolean) AS ASSIGNMENT;
COMMENT ON CAST (halfvec AS vector) IS 'widen to single precision';

CREATE FUNCTION vector_to_float4(vector, integer, boolean) RETURNS real[]
    AS 'MODULE_PATHNAME', 'braid_vector_to_float4' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vector_to_float4(vector, integer, boolean) IS 'convert to an array';
CREATE CAST (vector AS real[]) WITH FUNCTION vector_to_float4(vector, integer, boolean) AS IMPLICIT;
COMMENT ON CAST (vector AS real[]) IS 'convert to an array';

CREATE FUNCTION halfvec_to_float4(halfvec, integer, boolean) RETURNS real[]
    AS 'MODULE_PATHNAME', 'braid_halfvec_to_float4' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION halfvec_to_float4(halfvec, integer, boolean) IS 'convert to an array';
CREATE CAST (halfvec AS real[]) WITH FUNCTION halfvec_to_float4(halfvec, integer, boolean) AS ASSIGNMENT;
COMMENT ON CAST (halfvec AS real[]) IS 'convert to an array';
