
-- The hnsw access method

CREATE FUNCTION hnsw_handler(internal) RETURNS index_am_handler AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION hnsw_handler(internal) IS 'hnsw index access method handler';

CREATE ACCESS METHOD hnsw TYPE INDEX HANDLER hnsw_handler;
COMMENT ON ACCESS METHOD hnsw IS 'layered proximity graph for nearest-neighbor search';

DO $$
DECLARE
    class record;
BEGIN
    FOR class IN
        SELECT type, pg_catalog.format('%s_%s_ops', type, metric) AS name, metric, strategy, operator
        FROM (VALUES ('l2', 1, '<->'), ('ip', 2, '<#>'), ('cosine', 3, '<=>'), ('l1', 4, '<+>'),
                     ('hamming', 5, '<~>'), ('jaccard', 6, '<%>')) AS metrics (metric, strategy, operator)
        JOIN (VALUES ('vector'), ('halfvec'), ('sparsevec'), ('bit')) AS types (type)
          ON (type = 'bit') = (strategy >= 5)
    LOOP
        EXECUTE pg_catalog.format(
            'CREATE OPERATOR CLASS %I FOR TYPE %I USING hnsw AS OPERATOR %s %s FOR ORDER BY pg_catalog.float_ops',
            class.name, class.type, class.strategy, class.operator);
        EXECUTE pg_catalog.format('COMMENT ON OPERATOR CLASS %I USING hnsw IS %L', class.name,
                                  pg_catalog.format('order %s by %s', class.type, class.operator));
        EXECUTE pg_catalog.format('COMMENT ON OPERATOR FAMILY %I USING hnsw IS %L', class.name,
                                  pg_catalog.format('order %s by %s', class.type, class.operator));
    END LOOP;
END
$$;
