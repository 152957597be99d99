
-- Hybrid search in one call

CREATE FUNCTION hybrid_search(source anyelement, query text, embedding vector,
                              top_k int = 10, filter jsonb = NULL, candidates int = NULL,
                              fusion text = 'rrf', k float8 = 60, vector_weight float8 = 1, text_weight float8 = 1,
                              vector_index text = NULL, text_index text = NULL, key text = NULL)
    RETURNS TABLE (doc anyelement, score float8, vector_rank int, text_rank int, distance float8, bm25 float8)
    AS 'MODULE_PATHNAME', 'braid_hybrid_search' LANGUAGE C STABLE COST 10000 ROWS 10;
COMMENT ON FUNCTION hybrid_search(anyelement, text, vector, int, jsonb, int, text, float8, float8, float8, text, text, text)
    IS 'the rows of a table that are best by vector and BM25 search together';

CREATE FUNCTION bm25_table_query(source anyelement, query text, text_index text = NULL) RETURNS bm25query
    AS 'MODULE_PATHNAME', 'braid_bm25_table_query' LANGUAGE C STABLE COST 10000;
COMMENT ON FUNCTION bm25_table_query(anyelement, text, text)
    IS 'a query bound with the statistics of a whole table, its shards included';
