
-- This script also runs under the name "vector", and a database has room for only one set of these types.
DO $do$
DECLARE
    library text;
BEGIN
    SELECT input.probin INTO library
      FROM pg_catalog.pg_extension extension
      JOIN pg_catalog.pg_type type ON type.typnamespace = extension.extnamespace AND type.typname = 'vector'
      JOIN pg_catalog.pg_proc input ON input.oid = type.typinput::pg_catalog.oid
     WHERE extension.extname = 'vector';
    IF library = 'MODULE_PATHNAME' THEN
        RAISE duplicate_object USING
            MESSAGE = 'pg_braid is already installed in this database, under the name "vector"',
            HINT = 'All of pg_braid is there. Nothing more needs to be created.';
    ELSIF library IS NOT NULL THEN
        RAISE duplicate_object USING
            MESSAGE = 'pg_braid cannot share a database with pgvector',
            DETAIL = 'Both define the type vector and the access methods hnsw and ivfflat.',
            HINT = 'Dump this database and restore it into a new one, as docs/pgvector.md describes.';
    END IF;
END $do$;
