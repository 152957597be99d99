-- Exact search, and an index's recall against it

CREATE FUNCTION braid_exact_knn("table" regclass, "column" name, queries anyarray, k integer = 10, metric text = 'l2')
    RETURNS TABLE (query integer, rank integer, tableoid oid, ctid tid, distance float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT COST 10000;
COMMENT ON FUNCTION braid_exact_knn(regclass, name, anyarray, integer, text)
    IS 'exact nearest rows to each of many vectors, from one pass over a table';

CREATE FUNCTION braid_recall(index regclass, k integer = 10, samples integer = 100) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED COST 10000;
COMMENT ON FUNCTION braid_recall(regclass, integer, integer)
    IS 'share of the true k nearest rows that a vector index finds, with the current settings';
