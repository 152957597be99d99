
-- Arithmetic and aggregates of the dense types

DO $do$ DECLARE type_name text; BEGIN FOREACH type_name IN ARRAY '{vector, halfvec}'::text[] LOOP
EXECUTE pg_catalog.replace($sql$

CREATE FUNCTION @type@_add(@type@, @type@) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_add' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_add(@type@, @type@) IS 'add each element';
CREATE OPERATOR + (LEFTARG = @type@, RIGHTARG = @type@, FUNCTION = @type@_add, COMMUTATOR = +);
COMMENT ON OPERATOR + (@type@, @type@) IS 'add each element';

CREATE FUNCTION @type@_sub(@type@, @type@) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_sub' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_sub(@type@, @type@) IS 'subtract each element';
CREATE OPERATOR - (LEFTARG = @type@, RIGHTARG = @type@, FUNCTION = @type@_sub);
COMMENT ON OPERATOR - (@type@, @type@) IS 'subtract each element';

CREATE FUNCTION @type@_mul(@type@, @type@) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_mul' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_mul(@type@, @type@) IS 'multiply each element';
CREATE OPERATOR * (LEFTARG = @type@, RIGHTARG = @type@, FUNCTION = @type@_mul, COMMUTATOR = *);
COMMENT ON OPERATOR * (@type@, @type@) IS 'multiply each element';

CREATE FUNCTION @type@_concat(@type@, @type@) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_concat' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_concat(@type@, @type@) IS 'concatenate';
CREATE OPERATOR || (LEFTARG = @type@, RIGHTARG = @type@, FUNCTION = @type@_concat);
COMMENT ON OPERATOR || (@type@, @type@) IS 'concatenate';

CREATE FUNCTION vector_dims(@type@) RETURNS integer
    AS 'MODULE_PATHNAME', 'braid_@type@_dims' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vector_dims(@type@) IS 'number of dimensions';

CREATE FUNCTION subvector(@type@, integer, integer) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_subvector' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION subvector(@type@, integer, integer) IS 'elements from a start, for a count';

CREATE FUNCTION binary_quantize(@type@) RETURNS bit
    AS 'MODULE_PATHNAME', 'braid_@type@_binary_quantize' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION binary_quantize(@type@) IS 'a bit for each element, set if it is positive';

CREATE FUNCTION @type@_accum(float8[], @type@) RETURNS float8[]
    AS 'MODULE_PATHNAME', 'braid_@type@_accum' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_accum(float8[], @type@) IS 'aggregate transition function';

CREATE FUNCTION @type@_combine(float8[], float8[]) RETURNS float8[]
    AS 'MODULE_PATHNAME', 'braid_vector_combine' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_combine(float8[], float8[]) IS 'aggregate combine function';

CREATE FUNCTION @type@_avg(float8[]) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_avg' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_avg(float8[]) IS 'aggregate final function';
CREATE AGGREGATE avg(@type@) (SFUNC = @type@_accum, STYPE = float8[], INITCOND = '{0}',
    COMBINEFUNC = @type@_combine, FINALFUNC = @type@_avg, PARALLEL = SAFE);
COMMENT ON AGGREGATE avg(@type@) IS 'mean of each element';

CREATE FUNCTION @type@_sum(float8[]) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_sum' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_sum(float8[]) IS 'aggregate final function';
CREATE AGGREGATE sum(@type@) (SFUNC = @type@_accum, STYPE = float8[], INITCOND = '{0}',
    COMBINEFUNC = @type@_combine, FINALFUNC = @type@_sum, PARALLEL = SAFE);
COMMENT ON AGGREGATE sum(@type@) IS 'sum of each element';

$sql$, '@type@', type_name);
END LOOP; END $do$;
