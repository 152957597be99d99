
-- Reciprocal rank fusion

CREATE FUNCTION rrf_accum(float8, float8) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_rrf_accum' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION rrf_accum(float8, float8, float8) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_rrf_accum' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION rrf_accum(float8, float8, float8, float8) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_rrf_accum' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION rrf_accum(float8, float8) IS 'aggregate transition function';
COMMENT ON FUNCTION rrf_accum(float8, float8, float8) IS 'aggregate transition function';
COMMENT ON FUNCTION rrf_accum(float8, float8, float8, float8) IS 'aggregate transition function';

CREATE AGGREGATE rrf(rank float8)
    (SFUNC = rrf_accum, STYPE = float8, COMBINEFUNC = float8pl, PARALLEL = SAFE);
CREATE AGGREGATE rrf(rank float8, k float8)
    (SFUNC = rrf_accum, STYPE = float8, COMBINEFUNC = float8pl, PARALLEL = SAFE);
CREATE AGGREGATE rrf(rank float8, k float8, weight float8)
    (SFUNC = rrf_accum, STYPE = float8, COMBINEFUNC = float8pl, PARALLEL = SAFE);
COMMENT ON AGGREGATE rrf(float8) IS 'reciprocal rank fusion: the sum of 1 / (60 + rank)';
COMMENT ON AGGREGATE rrf(float8, float8) IS 'reciprocal rank fusion: the sum of 1 / (k + rank)';
COMMENT ON AGGREGATE rrf(float8, float8, float8) IS 'reciprocal rank fusion: the sum of weight / (k + rank)';
