"""A number of lists that the user sets must fit in maintenance_work_mem."""

import psycopg
import pytest

CREATE = "CREATE INDEX ON t USING ivfflat (v) WITH (lists = 500)"


def test_lists_that_do_not_fit_are_refused(db):
    db.execute("SET maintenance_work_mem = '1MB'; CREATE TABLE t (v vector(200))")
    db.execute(CREATE)  # An empty table has nothing to train.
    db.execute("""
        DROP INDEX t_v_idx;
        INSERT INTO t SELECT array_fill(i, '{200}') FROM generate_series(1, 1500) i""")
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="Training them takes 2 MB"):
        db.execute(CREATE)
    db.execute("SET maintenance_work_mem = '2MB'")
    db.execute(CREATE)
    [(info,)] = db.execute("SELECT braid_index_info('t_v_idx')")
    assert info["options"]["lists"] == 500
