-- The bm25query type, the options, and what a user is told when something is wrong.
\pset format unaligned
\pset tuples_only on

CREATE TABLE notes (id int, title varchar(80), body text);
INSERT INTO notes VALUES
    (1, 'Disk full', 'Free some space, or add a <larger> disk.'),
    (2, 'Slow queries', 'A full scan reads the whole disk: the disk is full of rows.'),
    (3, NULL, 'Les élèves aiment les chevaux.'),
    (4, 'Nothing', NULL);

-- No index yet
SELECT id FROM notes WHERE body @@@ 'disk';
SELECT id FROM notes ORDER BY lower(title) <@> to_bm25query('disk');
SELECT 'a disk' <@> 'disk';
SELECT to_bm25query('disk', 'nowhere');
SELECT to_bm25query('disk', 'notes');

-- An array that starts with a varchar needs a cast
SELECT id FROM notes WHERE ARRAY[title, body] @@@ 'slow';
CREATE INDEX as_hinted ON notes USING bm25 ((ARRAY[title, (body)::character varying]::text[]));
SELECT id FROM notes WHERE ARRAY[title, body]::text[] @@@ 'slow';
DROP INDEX as_hinted;

-- Options
\set VERBOSITY terse
CREATE INDEX ON notes USING bm25 (body) WITH (language = 'klingon');
CREATE INDEX ON notes USING bm25 (body) WITH (text_config = 'nowhere');
CREATE INDEX ON notes USING bm25 (body) WITH (text_config = 'simple', language = 'french');
CREATE INDEX ON notes USING bm25 (body) WITH (field_weights = '2');
CREATE INDEX ON notes USING bm25 ((ARRAY[title::text, body])) WITH (field_weights = '2, zero');
CREATE INDEX ON notes USING bm25 (body) WITH (b = 2);
CREATE INDEX ON notes USING bm25 (id);
\set VERBOSITY default
CREATE INDEX by_body ON notes USING bm25 (body);
CREATE INDEX by_title ON notes USING bm25 (title) WITH (text_config = 'english');
CREATE INDEX by_both ON notes USING bm25 ((ARRAY[title::text, body])) WITH (field_weights = '5, 1');
SELECT braid_index_info('by_both') - 'analyzer_version' - 'segment_bytes';
SELECT id FROM notes WHERE title @@@ websearch_to_bm25query('"slow query" or dis*') ORDER BY id;
SELECT id FROM notes ORDER BY body <@> 'disk full' LIMIT 2;
SELECT id FROM notes ORDER BY ARRAY[title::text, body] <@> 'disk full' LIMIT 2;

-- A bound query is a value that needs no index
SELECT to_bm25query('full disks'), to_bm25query('full disks', 'by_body');
SELECT websearch_to_bm25query('"disk full" -slow', 'public.by_both');
SELECT to_bm25query('disks', 'by_title');
SELECT id, body <@> to_bm25query('disk', 'by_body')::text::bm25query = body <@> 'disk' FROM notes;
SELECT round(('a disk' <@> to_bm25query('disk', 'by_body'))::numeric, 4);
SELECT bm25_merge(to_bm25query('full disks', 'by_body')) FROM generate_series(1, 3);
SELECT bm25_merge(to_bm25query('disk', 'by_body'), to_bm25query('disk', 'by_title'));
SELECT bm25_merge(to_bm25query('disk'), to_bm25query('disk'));

-- Forged queries
SELECT '{"words": "a b", "language": "none", "rows": 5, "length": 9, "df": [1]}'::text::bm25query;
SELECT '{"words": "a", "language": "none", "rows": 5, "length": 9, "df": [6]}'::text::bm25query;
SELECT '{"words": "a", "rows": -1}'::text::bm25query;
SELECT '{"words": "a", "rows": 1.5}'::text::bm25query;
SELECT '{"words": "a", "k1": "NaN"}'::text::bm25query;
SELECT '{"words": "a", "df": [[1]]}'::text::bm25query;
SELECT '{"words": "a", "oid": 1}'::text::bm25query;
\set VERBOSITY sqlstate
SELECT '{"words": "a", "language": "../../passwd"}'::text::bm25query;
SELECT '{"words'::text::bm25query;
\set VERBOSITY default
SELECT round(('disk' <@> '{"words": "disk", "rows": 9007199254740992, "df": [0], "k1": 1000}'::bm25query)::numeric, 2);

-- Two analyzers on one column. Each index gives the right answer for the other's query.
CREATE INDEX in_french ON notes USING bm25 (body) WITH (language = 'french');
SELECT id FROM notes WHERE body @@@ 'cheval';
SELECT to_bm25query('cheval', 'in_french') AS french \gset
SET enable_seqscan = off;
SELECT id FROM notes WHERE body @@@ to_bm25query('cheval', 'in_french');
SELECT id FROM notes, to_bm25query('cheval', 'in_french') q WHERE body @@@ q;
CREATE FUNCTION index_used(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN substring(plan::text FROM '"Index[^"]*": "(in_french|by_body)"');
END $$;
SELECT name, index_used(format('SELECT id FROM notes WHERE body @@@ to_bm25query(''x'', %L)', name)),
       index_used(format('SELECT id FROM notes ORDER BY body <@> to_bm25query(''x'', %L) LIMIT 1', name))
FROM unnest(ARRAY['by_body', 'in_french']) name;
DROP INDEX in_french;
SELECT id FROM notes WHERE body @@@ :'french'::bm25query;
SELECT id FROM notes ORDER BY body <@> :'french'::bm25query LIMIT 1;
RESET enable_seqscan;

-- k1 and b change at once, and the analyzer at the next rebuild
ALTER INDEX by_body SET (k1 = 2, language = 'none');
SELECT to_bm25query('disks', 'by_body');
REINDEX INDEX by_body;
SELECT to_bm25query('disks', 'by_body');
ALTER INDEX by_body RESET (k1, language);
REINDEX INDEX by_body;

-- An index keeps its configuration from being dropped
CREATE TEXT SEARCH CONFIGURATION mine (COPY = english);
CREATE INDEX by_mine ON notes USING bm25 (title) WITH (text_config = 'mine');
REINDEX INDEX CONCURRENTLY by_mine;
DROP TEXT SEARCH CONFIGURATION mine;
DROP INDEX by_mine;

-- It follows its configuration through moves and renames, and says when a dump would not
CREATE SCHEMA archive;
CREATE TABLE moved (id int, body text);
CREATE INDEX by_moved ON moved USING bm25 (body) WITH (text_config = 'mine');
ALTER TABLE moved SET SCHEMA archive;
INSERT INTO archive.moved VALUES (1, 'the valves');
REINDEX INDEX archive.by_moved;
ALTER INDEX archive.by_moved SET (text_config = 'public.mine');
PREPARE valves AS SELECT count(*) FROM archive.moved WHERE body @@@ 'valve';
EXECUTE valves;
ALTER TEXT SEARCH CONFIGURATION mine RENAME TO renamed;
EXECUTE valves;
INSERT INTO archive.moved VALUES (2, 'a valve');
SELECT to_bm25query('valve', 'archive.by_moved');
CREATE TABLE spread (id int, body text) PARTITION BY LIST (id);
CREATE INDEX ON spread USING bm25 (body) WITH (text_config = 'renamed');
CREATE TABLE archive.far PARTITION OF spread DEFAULT;
INSERT INTO spread VALUES (1, 'the valves');
SELECT id FROM spread WHERE body @@@ 'valve';

-- It keeps its configuration when another takes the name, and asks for a REINDEX when its own changes
CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english);
CREATE TEXT SEARCH CONFIGURATION reused (COPY = english);
CREATE TABLE pets AS SELECT 'running dogs' AS body;
CREATE INDEX by_pet ON pets USING bm25 (body) WITH (text_config = 'reused');
SET enable_seqscan = off;
PREPARE running AS SELECT count(*) FROM pets WHERE body @@@ 'running';
EXECUTE running;
ALTER TEXT SEARCH CONFIGURATION reused RENAME TO former;
CREATE TEXT SEARCH CONFIGURATION reused (COPY = simple);
EXECUTE running;
REINDEX INDEX CONCURRENTLY by_pet;
SELECT bm25_tokens('running', 'by_pet');
\set VERBOSITY terse
ALTER TEXT SEARCH CONFIGURATION reused ALTER MAPPING FOR asciiword WITH stems;
EXECUTE running;
REINDEX INDEX by_pet;
EXECUTE running;
ALTER TEXT SEARCH DICTIONARY stems (LANGUAGE = french);
EXECUTE running;
\set VERBOSITY default

-- Negations leave out NULLs, and prefixes may be one syllable or stand in punctuation
CREATE TABLE signs AS SELECT CASE WHEN i > 70 THEN 'sign ' || i % 2 END AS body FROM generate_series(1, 200) i;
INSERT INTO signs VALUES ('책을 읽다'), ('ガイド'), ('カイト'), ('configuration');
CREATE INDEX ON signs USING bm25 (body);
SELECT words, (SELECT count(*) FROM signs WHERE body @@@ websearch_to_bm25query(words))
FROM unnest(ARRAY['-"zz qq"', '-"sign 1"', '-0 or -1', '-sign', '책*', 'ガ*', 'conf*,', '(conf*)', 'conf*x', '(conf)']) words;
RESET enable_seqscan;

-- Terms and snippets
SELECT bm25_tokens('The disks of XJ-4400, 東京'), bm25_tokens(''), bm25_tokens('The disks', 'by_title');
SELECT bm25_highlight(body, 'disks') FROM notes WHERE id = 1;
SELECT bm25_highlight(body, websearch_to_bm25query('"disk is full"'), '[', ']', max_words => 6) FROM notes WHERE id = 2;
SELECT bm25_highlight(body, 'larger', escape => false) FROM notes WHERE id = 1;
SELECT bm25_highlight(title, 'query') FROM notes WHERE id = 2;
SELECT bm25_highlight('no index: "disks"', 'disk');

-- Limits
SELECT count(*) FROM notes
WHERE body @@@ (SELECT 'disk ' || string_agg('w' || i, ' ') FROM generate_series(1, 10000) i);
SELECT count(*) FROM notes WHERE body @@@ repeat('disk ', 70000);
ALTER TABLE notes ALTER body SET STORAGE external;
INSERT INTO notes VALUES (5, NULL, repeat('lengthy ', 200000));
SELECT id FROM notes WHERE body @@@ websearch_to_bm25query('"lengthy lengthy"');
INSERT INTO notes VALUES (6, NULL, repeat(repeat('x', 1024), 65 * 1024));
SELECT braid_verify('by_body'), braid_verify('by_both');
