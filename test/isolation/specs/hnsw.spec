# An insert and VACUUM each act on what they saw before the other changed the graph.

setup {
    CREATE EXTENSION IF NOT EXISTS braid_test;
    CREATE TABLE items (id int, v vector(32)) WITH (autovacuum_enabled = off);
    INSERT INTO items SELECT id, make_vector(id) FROM generate_series(1, 300) id;
    CREATE INDEX searched ON items USING hnsw (v vector_l2_ops);
}
teardown { DROP TABLE items; }

session paused
step at_links { SELECT arm('hnsw links chosen', 'pause'); }
step at_twin { SELECT arm('hnsw twin found', 'pause'); }
step at_freeing { SELECT arm('hnsw links repaired', 'pause'); }
step insert_new { INSERT INTO items VALUES (1000, make_vector(1000)); }
step insert_twin { INSERT INTO items VALUES (1000, make_vector(7)); }
step paused_vacuum { VACUUM (TRUNCATE OFF) items; }

session other
setup { SET enable_seqscan = off; SELECT pg_advisory_lock(0); }
step delete_all { DELETE FROM items; }
step delete_twin { DELETE FROM items WHERE id = 7; }
step vacuum { VACUUM (TRUNCATE OFF, INDEX_CLEANUP ON) items; }
step refill { INSERT INTO items SELECT id, make_vector(id) FROM generate_series(1001, 1200) id; }
step add_twin { INSERT INTO items VALUES (1001, make_vector(7)); }
step resume { SELECT pg_advisory_unlock(0); }
step check {
    SELECT braid_verify('searched'),
           (SELECT count(*) FROM (SELECT FROM items ORDER BY v <-> make_vector(0) LIMIT 9999) found) AS found,
           (SELECT count(*) FROM items a
            WHERE (SELECT b.v <-> a.v FROM items b ORDER BY 1 LIMIT 1) > 0) AS not_their_own_nearest;
}

# Every node that the insert chose is freed; then their slots also go to other rows.
permutation delete_all at_links insert_new vacuum resume check
permutation delete_all at_links insert_new vacuum refill resume check
# The node that the row was to hang from is freed, or gets another twin first.
permutation delete_twin at_twin insert_twin vacuum refill resume check
permutation at_twin insert_twin add_twin resume check
# Inserts meet only nodes that are about to be freed.
permutation delete_all at_freeing paused_vacuum refill resume check
