
-- The vector types. Every name is pgvector's, so that its applications and dumps work unchanged.
-- What the types share is written once, and run with each one's name in place of @type@.
--
-- The script runs as a superuser, in a schema that any user may have prepared. So each function that it calls
-- is named with its schema, and each operator gets operands of exactly the built-in one's types.

DO $do$ DECLARE type_name text; BEGIN FOREACH type_name IN ARRAY '{vector, halfvec, sparsevec}'::text[] LOOP
EXECUTE pg_catalog.replace($sql$

CREATE TYPE @type@;

CREATE FUNCTION @type@_in(cstring, oid, integer) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_in' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_in(cstring, oid, integer) IS 'text input';

CREATE FUNCTION @type@_out(@type@) RETURNS cstring
    AS 'MODULE_PATHNAME', 'braid_@type@_out' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_out(@type@) IS 'text output';

CREATE FUNCTION @type@_recv(internal, oid, integer) RETURNS @type@
    AS 'MODULE_PATHNAME', 'braid_@type@_recv' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_recv(internal, oid, integer) IS 'binary input';

CREATE FUNCTION @type@_send(@type@) RETURNS bytea
    AS 'MODULE_PATHNAME', 'braid_@type@_send' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_send(@type@) IS 'binary output';

CREATE FUNCTION @type@_typmod_in(cstring[]) RETURNS integer
    AS 'MODULE_PATHNAME', 'braid_@type@_typmod_in' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @type@_typmod_in(cstring[]) IS 'type modifier input';

-- Floats hardly compress, so TOAST is told not to try.
CREATE TYPE @type@ (
    INPUT = @type@_in, OUTPUT = @type@_out, RECEIVE = @type@_recv, SEND = @type@_send,
    TYPMOD_IN = @type@_typmod_in, STORAGE = external
);

$sql$, '@type@', type_name);
END LOOP; END $do$;

COMMENT ON TYPE vector IS 'vector of single-precision numbers';
COMMENT ON TYPE halfvec IS 'vector of half-precision numbers';
COMMENT ON TYPE sparsevec IS 'vector of single-precision numbers that stores only the non-zero ones';
