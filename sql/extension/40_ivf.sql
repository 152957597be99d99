-- ivfpq, ivfflat and lsh: inverted lists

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

DO $$
DECLARE
    class record;
BEGIN
    FOR class IN
        SELECT method, type, type || '_' || metric || '_ops' AS name, strategy, operator, meaning
          FROM (VALUES ('ivfpq'), ('ivfflat'), ('lsh')) AS methods (method),
               (VALUES ('vector'), ('halfvec')) AS types (type),
               (VALUES ('l2', 1, '<->', 'L2 distance'),
                       ('ip', 2, '<#>', 'inner product'),
                       ('cosine', 3, '<=>', 'cosine distance')) AS metrics (metric, strategy, operator, meaning)
         WHERE method <> 'lsh' OR metric = 'cosine'
    LOOP
        EXECUTE pg_catalog.format(
            'CREATE OPERATOR CLASS %I %s FOR TYPE %3$I USING %4$I AS OPERATOR %5$s %6$s (%3$I, %3$I) FOR ORDER BY float_ops',
            class.name,
            CASE WHEN class.method = 'lsh' OR class.name = 'vector_l2_ops' THEN 'DEFAULT' END,
            class.type, class.method, class.strategy, class.operator);
        EXECUTE pg_catalog.format('COMMENT ON OPERATOR CLASS %I USING %I IS %L',
                                  class.name, class.method, 'orders by ' || class.meaning);
        EXECUTE pg_catalog.format('COMMENT ON OPERATOR FAMILY %I USING %I IS %L',
                                  class.name, class.method, 'orders by ' || class.meaning);
    END LOOP;
END
$$;

CREATE OPERATOR CLASS bit_hamming_ops FOR TYPE bit USING ivfflat AS OPERATOR 5 <~> (bit, bit) FOR ORDER BY float_ops;
COMMENT ON OPERATOR CLASS bit_hamming_ops USING ivfflat IS 'orders by Hamming distance';
COMMENT ON OPERATOR FAMILY bit_hamming_ops USING ivfflat IS 'orders by Hamming distance';
