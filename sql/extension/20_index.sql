
-- Looking inside an index

CREATE FUNCTION braid_index_info(index regclass) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION braid_index_info(regclass) IS 'format, options in force, rows and sizes of an index';

CREATE FUNCTION braid_verify(index regclass) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION braid_verify(regclass) IS 'check an index''s structure, and the index against its table';
