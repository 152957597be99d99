
-- The bm25query type

CREATE TYPE bm25query;

CREATE FUNCTION bm25query_in(cstring) RETURNS bm25query
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bm25query_in(cstring) IS 'I/O';

CREATE FUNCTION bm25query_out(bm25query) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bm25query_out(bm25query) IS 'I/O';

CREATE FUNCTION bm25query_recv(internal) RETURNS bm25query
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bm25query_recv(internal) IS 'I/O';

CREATE FUNCTION bm25query_send(bm25query) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bm25query_send(bm25query) IS 'I/O';

CREATE TYPE bm25query (
    INPUT = bm25query_in, OUTPUT = bm25query_out, RECEIVE = bm25query_recv, SEND = bm25query_send,
    STORAGE = extended);
COMMENT ON TYPE bm25query IS 'words to search for, and once bound to an index, its analyzer and statistics';

CREATE FUNCTION bm25_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION bm25_support(internal) IS 'planner support: finds the index of a query';

CREATE FUNCTION to_bm25query(words text) RETURNS bm25query
    AS 'MODULE_PATHNAME', 'bm25_any_word_query' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION to_bm25query(text) IS 'a query for any of the words';

CREATE FUNCTION to_bm25query(words text, index_name text) RETURNS bm25query
    AS 'MODULE_PATHNAME', 'bm25_bound_any_word_query' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED
    SUPPORT bm25_support;
COMMENT ON FUNCTION to_bm25query(text, text) IS 'a query for any of the words, bound to an index';

CREATE FUNCTION websearch_to_bm25query(words text) RETURNS bm25query
    AS 'MODULE_PATHNAME', 'bm25_websearch_query' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION websearch_to_bm25query(text)
    IS 'a query for all of the words, with "phrases", or, -not and prefix*';

CREATE FUNCTION websearch_to_bm25query(words text, index_name text) RETURNS bm25query
    AS 'MODULE_PATHNAME', 'bm25_bound_websearch_query' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED
    SUPPORT bm25_support;
COMMENT ON FUNCTION websearch_to_bm25query(text, text)
    IS 'a query for all of the words, with "phrases", or, -not and prefix*, bound to an index';

CREATE FUNCTION bm25_part_query(words text, index_name text) RETURNS bm25query
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED
    SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_part_query(text, text)
    IS 'to_bm25query, without the statistics of the tables that inherit from the index''s';

CREATE FUNCTION bm25_merge(bm25query, bm25query) RETURNS bm25query
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bm25_merge(bm25query, bm25query)
    IS 'one query with the statistics of both, as for two shards';

CREATE AGGREGATE bm25_merge(bm25query)
    (SFUNC = bm25_merge, STYPE = bm25query, COMBINEFUNC = bm25_merge, PARALLEL = SAFE);
COMMENT ON AGGREGATE bm25_merge(bm25query) IS 'one query with the statistics of all, as for shards';

-- Binding. The planner puts these calls in; users do not write them.

CREATE FUNCTION bm25_bind(bm25query, bm25query) RETURNS bm25query
    AS 'MODULE_PATHNAME', 'bm25_bind_like' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bm25_bind(bm25query, bm25query) IS 'bind a query to the analyzer of another';

CREATE FUNCTION bm25_bind(bm25query, regclass, boolean, oid, internal) RETURNS bm25query
    AS 'MODULE_PATHNAME', 'bm25_bind_to_index' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION bm25_bind(bm25query, regclass, boolean, oid, internal)
    IS 'bind a query to an index, as a role';

CREATE FUNCTION bm25_bind(bm25query, regclass, text, oidvector, boolean, oid, internal) RETURNS bm25query
    AS 'MODULE_PATHNAME', 'bm25_bind_by_name' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION bm25_bind(bm25query, regclass, text, oidvector, boolean, oid, internal)
    IS 'bind a query to a named index, as a role';

-- Operators. No text makes matching fail, so it is leakproof, and can use an index under a policy.

CREATE FUNCTION bm25_distance(text, bm25query) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_distance(text, bm25query) IS 'implementation of <@>';

CREATE FUNCTION bm25_distance(text, text) RETURNS float8
    AS 'MODULE_PATHNAME', 'bm25_short_form' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_distance(text, text) IS 'implementation of <@>';

CREATE FUNCTION bm25_match(text, bm25query) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_match(text, bm25query) IS 'implementation of @@@';

CREATE FUNCTION bm25_match(text, text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bm25_short_form' LANGUAGE C STABLE STRICT PARALLEL SAFE
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_match(text, text) IS 'implementation of @@@';

CREATE FUNCTION bm25_distance(text[], bm25query) RETURNS float8
    AS 'MODULE_PATHNAME', 'bm25_distance_of_array' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_distance(text[], bm25query) IS 'implementation of <@>';

CREATE FUNCTION bm25_distance(text[], text) RETURNS float8
    AS 'MODULE_PATHNAME', 'bm25_short_form' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_distance(text[], text) IS 'implementation of <@>';

CREATE FUNCTION bm25_match(text[], bm25query) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bm25_match_of_array' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_match(text[], bm25query) IS 'implementation of @@@';

CREATE FUNCTION bm25_match(text[], text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bm25_short_form' LANGUAGE C STABLE STRICT PARALLEL SAFE
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_match(text[], text) IS 'implementation of @@@';

CREATE OPERATOR <@> (LEFTARG = text, RIGHTARG = bm25query, FUNCTION = bm25_distance);
COMMENT ON OPERATOR <@> (text, bm25query) IS 'negated BM25 score';
CREATE OPERATOR @@@ (LEFTARG = text, RIGHTARG = bm25query, FUNCTION = bm25_match,
                     RESTRICT = areasel, JOIN = areajoinsel);
COMMENT ON OPERATOR @@@ (text, bm25query) IS 'text matches the query';

CREATE OPERATOR <@> (LEFTARG = text, RIGHTARG = text, FUNCTION = bm25_distance);
COMMENT ON OPERATOR <@> (text, text) IS 'negated BM25 score';
CREATE OPERATOR @@@ (LEFTARG = text, RIGHTARG = text, FUNCTION = bm25_match,
                     RESTRICT = areasel, JOIN = areajoinsel);
COMMENT ON OPERATOR @@@ (text, text) IS 'text matches the query';

CREATE OPERATOR <@> (LEFTARG = text[], RIGHTARG = bm25query, FUNCTION = bm25_distance);
COMMENT ON OPERATOR <@> (text[], bm25query) IS 'negated BM25 score';
CREATE OPERATOR @@@ (LEFTARG = text[], RIGHTARG = bm25query, FUNCTION = bm25_match,
                     RESTRICT = areasel, JOIN = areajoinsel);
COMMENT ON OPERATOR @@@ (text[], bm25query) IS 'text matches the query';

CREATE OPERATOR <@> (LEFTARG = text[], RIGHTARG = text, FUNCTION = bm25_distance);
COMMENT ON OPERATOR <@> (text[], text) IS 'negated BM25 score';
CREATE OPERATOR @@@ (LEFTARG = text[], RIGHTARG = text, FUNCTION = bm25_match,
                     RESTRICT = areasel, JOIN = areajoinsel);
COMMENT ON OPERATOR @@@ (text[], text) IS 'text matches the query';

-- Showing results

CREATE FUNCTION bm25_highlight(document text, query bm25query, start_tag text = '<b>', end_tag text = '</b>',
                               max_words integer = 35, escape boolean = true) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_highlight(text, bm25query, text, text, integer, boolean)
    IS 'a snippet with the matches marked';

CREATE FUNCTION bm25_highlight(document text, query text, start_tag text = '<b>', end_tag text = '</b>',
                               max_words integer = 35, escape boolean = true) RETURNS text
    AS 'MODULE_PATHNAME', 'bm25_highlight_words' LANGUAGE C STABLE STRICT PARALLEL SAFE
    COST 200 SUPPORT bm25_support;
COMMENT ON FUNCTION bm25_highlight(text, text, text, text, integer, boolean)
    IS 'a snippet with the matches marked';

CREATE FUNCTION bm25_tokens(document text) RETURNS text[]
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bm25_tokens(text) IS 'the terms that the default analyzer makes';

CREATE FUNCTION bm25_tokens(document text, index_name text) RETURNS text[]
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION bm25_tokens(text, text) IS 'the terms that an index''s analyzer makes';

-- The access method

CREATE FUNCTION bm25_handler(internal) RETURNS index_am_handler
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION bm25_handler(internal) IS 'bm25 access method handler';

CREATE ACCESS METHOD bm25 TYPE INDEX HANDLER bm25_handler;
COMMENT ON ACCESS METHOD bm25 IS 'inverted index, ranked by BM25';

CREATE OPERATOR CLASS text_bm25_ops DEFAULT FOR TYPE text USING bm25 AS
    OPERATOR 1 <@> (text, bm25query) FOR ORDER BY float_ops,
    OPERATOR 2 @@@ (text, bm25query);
COMMENT ON OPERATOR CLASS text_bm25_ops USING bm25 IS 'BM25 search of text';
COMMENT ON OPERATOR FAMILY text_bm25_ops USING bm25 IS 'BM25 search of text';

CREATE OPERATOR CLASS text_array_bm25_ops DEFAULT FOR TYPE text[] USING bm25 AS
    OPERATOR 1 <@> (text[], bm25query) FOR ORDER BY float_ops,
    OPERATOR 2 @@@ (text[], bm25query);
COMMENT ON OPERATOR CLASS text_array_bm25_ops USING bm25 IS 'BM25 search of text[]';
COMMENT ON OPERATOR FAMILY text_array_bm25_ops USING bm25 IS 'BM25 search of text[]';
