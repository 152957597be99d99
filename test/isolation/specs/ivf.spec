# Rows move to a new generation of lists, beside inserts, searches and VACUUM.

setup {
    CREATE EXTENSION IF NOT EXISTS braid_test;
    CREATE TABLE items (id int, v vector(32)) WITH (autovacuum_enabled = off);
    CREATE INDEX searched ON items USING ivfpq (v);
    INSERT INTO items SELECT id, make_vector(id) FROM generate_series(1, 500) id;
}
teardown { DROP TABLE items; }

session paused
step at_append { SELECT arm('ivf row encoded', 'pause'); }
step at_move { SELECT arm('ivf rows read', 'pause'); }
step insert_one { INSERT INTO items VALUES (0, make_vector(0)); }
step insert_many { INSERT INTO items SELECT id, make_vector(id) FROM generate_series(5001, 7000) id; }

session vacuumer
step vacuum { VACUUM (TRUNCATE OFF, INDEX_CLEANUP ON) items; }
step vacuumed { }

session other
setup { SET enable_seqscan = off; SELECT pg_advisory_lock(0); }
step delete { DELETE FROM items WHERE id <= 200; }
step fill { INSERT INTO items SELECT id, make_vector(id) FROM generate_series(1001, 3000) id; }
step resume { SELECT pg_advisory_unlock(0); }
step search {
    SELECT count(*), count(DISTINCT id) AS different, braid_index_info('searched') -> 'trained' AS trained
    FROM (SELECT id FROM items ORDER BY v <-> make_vector(0) LIMIT 9999) found;
}
step verify { SELECT braid_verify('searched'); }

# The generation that the row was encoded for is replaced, emptied and freed.
permutation at_append insert_one fill vacuum resume search verify
# Dead rows have been read for the move, so VACUUM must wait to find them in their new lists.
permutation delete at_move insert_many fill search vacuum(insert_many) resume vacuumed search verify
