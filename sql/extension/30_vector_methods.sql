
-- The access methods for vectors

CREATE FUNCTION hnsw_handler(internal) RETURNS index_am_handler AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION hnsw_handler(internal) IS 'handler of the hnsw access method';
CREATE ACCESS METHOD hnsw TYPE INDEX HANDLER hnsw_handler;
COMMENT ON ACCESS METHOD hnsw IS 'layered proximity graph for nearest-neighbor search';

CREATE FUNCTION ivfpq_handler(internal) RETURNS index_am_handler AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION ivfpq_handler(internal) IS 'handler of the ivfpq access method';
CREATE ACCESS METHOD ivfpq TYPE INDEX HANDLER ivfpq_handler;
COMMENT ON ACCESS METHOD ivfpq IS 'k-means lists of product-quantized vectors';

CREATE FUNCTION ivfflat_handler(internal) RETURNS index_am_handler AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION ivfflat_handler(internal) IS 'handler of the ivfflat access method';
CREATE ACCESS METHOD ivfflat TYPE INDEX HANDLER ivfflat_handler;
COMMENT ON ACCESS METHOD ivfflat IS 'k-means lists of whole vectors';

CREATE FUNCTION lsh_handler(internal) RETURNS index_am_handler AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION lsh_handler(internal) IS 'handler of the lsh access method';
CREATE ACCESS METHOD lsh TYPE INDEX HANDLER lsh_handler;
COMMENT ON ACCESS METHOD lsh IS 'random-hyperplane hashing, for cosine distance';

-- A class has one operator, whose strategy number is its Metric's in src/core.
DO $$
DECLARE
    class record;
    object text;
BEGIN
    FOR class IN
        SELECT method, type, pg_catalog.format('%s_%s_ops', type, metric) AS name, strategy, operator, meaning
        FROM (VALUES ('hnsw'), ('ivfpq'), ('ivfflat'), ('lsh')) AS methods (method),
             (VALUES ('vector', true), ('halfvec', true), ('sparsevec', false), ('bit', false))
                 AS types (type, is_dense),
             (VALUES ('l2', 1, '<->', 'L2 distance'), ('ip', 2, '<#>', 'inner product'),
                     ('cosine', 3, '<=>', 'cosine distance'), ('l1', 4, '<+>', 'L1 distance'),
                     ('hamming', 5, '<~>', 'Hamming distance'), ('jaccard', 6, '<%>', 'Jaccard distance'))
                 AS metrics (metric, strategy, operator, meaning)
        WHERE (type = 'bit') = (strategy >= 5)
          AND CASE WHEN method = 'hnsw' THEN true
                   WHEN method = 'lsh' THEN is_dense AND metric = 'cosine'
                   ELSE is_dense AND metric <> 'l1' OR method = 'ivfflat' AND metric = 'hamming' END
    LOOP
        EXECUTE pg_catalog.format(
            'CREATE OPERATOR CLASS %I %s FOR TYPE %I USING %I AS OPERATOR %s %s FOR ORDER BY pg_catalog.float_ops',
            class.name,
            CASE WHEN class.method = 'lsh' OR class.method <> 'hnsw' AND class.name = 'vector_l2_ops'
                 THEN 'DEFAULT' END,
            class.type, class.method, class.strategy, class.operator);
        FOREACH object IN ARRAY '{CLASS, FAMILY}'::text[] LOOP
            EXECUTE pg_catalog.format('COMMENT ON OPERATOR %s %I USING %I IS %L',
                                      object, class.name, class.method, 'orders by ' || class.meaning);
        END LOOP;
    END LOOP;
END
$$;
