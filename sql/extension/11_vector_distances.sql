
-- Distances and norms

CREATE FUNCTION braid_distance_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION braid_distance_support(internal) IS 'planner support for distances between vectors';

DO $do$ DECLARE type_name text; BEGIN FOREACH type_name IN ARRAY '{vector, halfvec, sparsevec}'::text[] LOOP
EXECUTE pg_catalog.replace($sql$

CREATE FUNCTION l2_distance(@type@, @type@) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_@type@_l2_distance' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT braid_distance_support;
COMMENT ON FUNCTION l2_distance(@type@, @type@) IS 'Euclidean distance';
CREATE OPERATOR <-> (LEFTARG = @type@, RIGHTARG = @type@, FUNCTION = l2_distance,
    COMMUTATOR = <->);
COMMENT ON OPERATOR <-> (@type@, @type@) IS 'Euclidean distance';

CREATE FUNCTION @type@_negative_inner_product(@type@, @type@) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_@type@_negative_inner_product' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT braid_distance_support;
COMMENT ON FUNCTION @type@_negative_inner_product(@type@, @type@) IS 'negated inner product';
CREATE OPERATOR <#> (LEFTARG = @type@, RIGHTARG = @type@, FUNCTION = @type@_negative_inner_product,
    COMMUTATOR = <#>);
COMMENT ON OPERATOR <#> (@type@, @type@) IS 'negated inner product';

CREATE FUNCTION cosine_distance(@type@, @type@) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_@type@_cosine_distance' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT braid_distance_support;
COMMENT ON FUNCTION cosine_distance(@type@, @type@) IS 'cosine distance';
CREATE OPERATOR <=> (LEFTARG = @type@, RIGHTARG = @type@, FUNCTION = cosine_distance,
    COMMUTATOR = <=>);
COMMENT ON OPERATOR <=> (@type@, @type@) IS 'cosine distance';

CREATE FUNCTION l1_distance(@type@, @type@) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_@type@_l1_distance' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT braid_distance_support;
COMMENT ON FUNCTION l1_distance(@type@, @type@) IS 'taxicab distance';
CREATE OPERATOR <+> (LEFTARG = @type@, RIGHTARG = @type@, FUNCTION = l1_distance,
    COMMUTATOR = <+>);
COMMENT ON OPERATOR <+> (@type@, @type@) IS 'taxicab distance';

CREATE FUNCTION inner_product(@type@, @type@) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_@type@_inner_product' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT braid_distance_support;
COMMENT ON FUNCTION inner_product(@type@, @type@) IS 'inner product';

CREATE FUNCTION @type@_l2_squared_distance(@type@, @type@) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_@type@_l2_squared_distance' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_l2_squared_distance(@type@, @type@) IS 'squared Euclidean distance';

CREATE FUNCTION l2_normalize(@type@) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_normalize' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION l2_normalize(@type@) IS 'scale to length 1';

$sql$, '@type@', type_name);
END LOOP; END $do$;

CREATE FUNCTION vector_spherical_distance(vector, vector) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_vector_spherical_distance' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vector_spherical_distance(vector, vector) IS 'angle between unit vectors, in half turns';

CREATE FUNCTION halfvec_spherical_distance(halfvec, halfvec) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_halfvec_spherical_distance' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION halfvec_spherical_distance(halfvec, halfvec) IS 'angle between unit vectors, in half turns';

CREATE FUNCTION vector_norm(vector) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_vector_norm' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vector_norm(vector) IS 'Euclidean length';

CREATE FUNCTION l2_norm(halfvec) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_halfvec_norm' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION l2_norm(halfvec) IS 'Euclidean length';

CREATE FUNCTION l2_norm(sparsevec) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_sparsevec_norm' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION l2_norm(sparsevec) IS 'Euclidean length';

CREATE FUNCTION hamming_distance(bit, bit) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_hamming_distance' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT braid_distance_support;
COMMENT ON FUNCTION hamming_distance(bit, bit) IS 'Hamming distance';
CREATE OPERATOR <~> (LEFTARG = bit, RIGHTARG = bit, FUNCTION = hamming_distance,
    COMMUTATOR = <~>);
COMMENT ON OPERATOR <~> (bit, bit) IS 'Hamming distance';

CREATE FUNCTION jaccard_distance(bit, bit) RETURNS float8
    AS 'MODULE_PATHNAME', 'braid_jaccard_distance' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT braid_distance_support;
COMMENT ON FUNCTION jaccard_distance(bit, bit) IS 'Jaccard distance';
CREATE OPERATOR <%> (LEFTARG = bit, RIGHTARG = bit, FUNCTION = jaccard_distance,
    COMMUTATOR = <%>);
COMMENT ON OPERATOR <%> (bit, bit) IS 'Jaccard distance';
