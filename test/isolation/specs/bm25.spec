# A segment is written but not yet published, while VACUUM looks for its dead rows.

setup {
    CREATE EXTENSION IF NOT EXISTS braid_test;
    CREATE TABLE items (id int, body text) WITH (autovacuum_enabled = off);
    CREATE INDEX searched ON items USING bm25 (body);
    INSERT INTO items SELECT id, 'old' FROM generate_series(1, 100) id;
}
teardown { DROP TABLE items; }

session paused
step at_flush { SELECT arm('bm25 log inverted', 'pause'); }
step at_merge { SELECT arm('bm25 segments merged', 'pause'); }
step insert_long { INSERT INTO items SELECT id, make_text(id, 7000) FROM generate_series(1001, 1100) id; }
step paused_vacuum { VACUUM (TRUNCATE OFF, INDEX_CLEANUP ON) items; }

session vacuumer
step vacuum { VACUUM (TRUNCATE OFF, INDEX_CLEANUP ON) items; }
step vacuumed { }

session other
setup { SET enable_seqscan = off; SELECT pg_advisory_lock(0); }
step delete { DELETE FROM items WHERE id <= 60; }
step add_new { INSERT INTO items SELECT id, 'new' FROM generate_series(201, 300) id; }
step add_long { INSERT INTO items SELECT id, make_text(id, 7000) FROM generate_series(2001, 2100) id; }
step resume { SELECT pg_advisory_unlock(0); }
step search {
    SELECT body, count(*), count(DISTINCT id) AS different
    FROM (SELECT * FROM items WHERE body @@@ 'old' UNION ALL SELECT * FROM items WHERE body @@@ 'new') found
    GROUP BY body ORDER BY body;
}
step verify { SELECT braid_verify('searched'); }

# The last rows take the dead ones' addresses, and must not match their word.
permutation delete at_flush insert_long add_new search vacuum(insert_long) resume vacuumed add_new search verify
permutation delete at_merge insert_long add_new search vacuum(insert_long) resume vacuumed add_new search verify
# Inserts flush and merge while VACUUM has yet to publish a segment.
permutation delete at_merge paused_vacuum add_long add_new search resume add_new search verify
