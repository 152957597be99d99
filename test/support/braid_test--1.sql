-- Faults. Each acts on the calling backend alone.

-- Once the backend has passed the test point `skip` times, the next pass does one of these:
--   pause  waits for advisory lock 0; passes that hold a buffer lock don't count
--   fail   raises SQLSTATE BT001
--   crash  flushes the WAL, and dies as by kill -9
CREATE FUNCTION arm(point text, action text, skip bigint = 0) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
-- Returns how often the point was passed.
CREATE FUNCTION disarm() RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE C;

-- In shared buffers, with no WAL. Every backend then forgets what it remembers of the index.
CREATE FUNCTION write_page(index regclass, block bigint, start int, bytes bytea) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION read_page(index regclass, block bigint) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- Lets the process allocate only so much more; NULL lifts the limit.
CREATE FUNCTION limit_memory(bytes bigint) RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;

-- The most seconds of CPU time, since the last call, for which a cancel would have had to wait.
CREATE FUNCTION longest_deafness() RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C;

-- Rows. Their content is a function of a seed: vectors in 20 clusters, and words of Zipf's frequencies.

CREATE FUNCTION make_vector(seed int, dimensions int = 32) RETURNS vector IMMUTABLE PARALLEL SAFE
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION make_text(seed int, words int) RETURNS text IMMUTABLE PARALLEL SAFE
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
