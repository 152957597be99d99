
-- What the distances cost

CREATE FUNCTION braid_distance_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION braid_distance_support(internal) IS 'planner support for distances between vectors';

DO $$
DECLARE
    signature text;
BEGIN
    FOR signature IN
        SELECT pg_catalog.replace(name || '(@type@, @type@)', '@type@', type)
        FROM pg_catalog.unnest('{vector, halfvec, sparsevec}'::text[]) type,
             pg_catalog.unnest('{l2_distance, cosine_distance, l1_distance, inner_product,
                                 @type@_negative_inner_product}'::text[]) name
        UNION ALL
        VALUES ('hamming_distance(bit, bit)'), ('jaccard_distance(bit, bit)')
    LOOP
        EXECUTE pg_catalog.format('ALTER FUNCTION %s SUPPORT braid_distance_support', signature);
    END LOOP;
END
$$;
