"""hybrid_search against the same query written by hand."""

import psycopg
import pytest
from hybrid_data import EMBEDDING, WORDS, by_hand, create, search


@pytest.fixture(autouse=True)
def _docs(db):
    create(db)


def test_fusion_and_its_settings(db):
    assert len(search(db)) == 10
    assert search(db) == by_hand(db)
    assert search(db, more=", top_k => 2000") == by_hand(db, top_k=2000, depth=20000)
    assert search(db, more=", top_k => 0") == []
    more = ", top_k => 30, candidates => 25, k => 2, vector_weight => 0.5, text_weight => 3"
    assert search(db, more=more) == by_hand(db, "true", 30, 25, "weight / (2 + rank)", (0.5, 3))
    minmax = "weight * ((worst - d) / (worst - best))"
    found = search(db, more=", fusion => 'minmax', text_weight => 2")
    assert found == by_hand(db, share=minmax, weights=(1, 2))
    assert [row[1] for row in search(db, more=", fusion => 'minmax', candidates => 1")] == [1, 1]


def test_a_side_with_nothing_to_find_gives_no_ranks(db):
    ranks = list(range(1, 11))
    for words in ("NULL", "''", "'nowhere'"):
        assert [row[2:4] for row in search(db, words=words)] == [(n, None) for n in ranks]
    for embedding in ("NULL", "'[0,0,0,0]'"):
        assert [row[2:4] for row in search(db, embedding=embedding)] == [(None, n) for n in ranks]
    assert search(db, words="NULL", embedding="NULL") == []


def test_filters(db):
    filters = {
        "{}": "true",
        "null": "true",
        '{"tenant": 3}': "tenant = 3",
        '{"tenant": [1, "2"], "lang": ["en", null]}': (
            "tenant IN (1, 2) AND (lang = 'en' OR lang IS NULL)"
        ),
        '{"day": {"gte": "2026-01-10", "lt": "2026-02-01"}}': (
            "day BETWEEN '2026-01-10' AND '2026-01-31'"
        ),
        '{"id": {"gt": 100, "lte": 200}, "lang": null}': "id BETWEEN 101 AND 200 AND lang IS NULL",
        '{"lang": "it\'s"}': "lang = 'it''s'",
        '{"lang": "\') OR true --"}': "false",
        '{"tenant": []}': "false",
    }
    for wanted, where in filters.items():
        assert search(db, more=f", filter => $${wanted}$$") == by_hand(db, where), wanted


def test_errors_say_what_to_do(db):
    db.execute("CREATE TABLE bare (LIKE docs); CREATE VIEW seen AS SELECT * FROM docs")
    cases = [
        ({"table": "bare"}, "42704", "USING hnsw"),
        ({"table": "bare", "embedding": "NULL"}, "42704", "USING bm25"),
        ({"table": "seen"}, "42809", "NULL::docs"),
        ({"embedding": "'[1,2]'"}, "22000", "has 2 dimensions, but embedding has 4"),
        ({"more": ", text_index => 'docs_pkey'"}, "42704", "no bm25 index named"),
        ({"more": """, filter => '{"tenat": 1}'"""}, "42703", "id, tenant, lang"),
        ({"more": """, filter => '{"day": {"after": 1}}'"""}, "22023", "gt, gte"),
        ({"more": """, filter => '{"day": {}}'"""}, "22023", "no bound"),
        ({"more": """, filter => '{"tenant": [[1]]}'"""}, "22023", "a number"),
        ({"more": """, filter => '{"tenant": "x"}'"""}, "22P02", "on column tenant"),
        ({"more": """, filter => '{"day": {"lt": "soon"}}'"""}, "22007", "on column day"),
        ({"more": ", filter => '7'"}, "22023", "JSON object"),
        ({"more": ", filter => '[1]'"}, "22023", "JSON object"),
        ({"more": ", key => 'nope'"}, "42703", "key column"),
        ({"more": ", fusion => 'sum'"}, "22023", "minmax"),
        ({"more": ", top_k => NULL"}, "22023", "top_k"),
        ({"more": ", candidates => 0"}, "22023", "candidates"),
        ({"more": ", text_weight => 'NaN'"}, "22023", "text_weight"),
    ]
    for arguments, sqlstate, words in cases:
        with pytest.raises(psycopg.Error, match=words) as raised:
            search(db, **arguments)
        assert raised.value.sqlstate == sqlstate, arguments


def test_several_indexes_need_a_name(db):
    expected = search(db)
    db.execute("""CREATE INDEX by_length ON docs USING hnsw (embedding vector_l2_ops);
                  CREATE INDEX "Langs" ON docs USING bm25 (lang) WHERE tenant = 1""")
    with pytest.raises(psycopg.errors.AmbiguousParameter, match="as vector_index"):
        search(db)
    assert search(db, more=", vector_index => 'public.docs_embedding_tenant_idx'") == expected
    found = search(db, more=", text_index => 'Langs', top_k => 2", words="'ja'", embedding="NULL")
    assert [row[0] for row in found] == [1, 21]
    db.execute(
        "DROP INDEX by_length; CREATE INDEX ON docs USING bm25 (body) WITH (language = none)"
    )
    with pytest.raises(psycopg.errors.AmbiguousParameter, match="as text_index"):
        search(db)
    assert search(db, more=", text_index => 'docs_body_tenant_idx'") == expected


def test_halfvec_expressions_odd_names_and_no_key(db):
    db.execute("""
        CREATE SCHEMA "a b";
        CREATE TABLE "a b"."T;" (gone int, id int, "Title" text, body text, "select" halfvec(2));
        ALTER TABLE "a b"."T;" DROP gone;
        CREATE INDEX ON "a b"."T;" USING hnsw ("select" halfvec_l2_ops);
        CREATE INDEX ON "a b"."T;" USING bm25 ((ARRAY["Title", body]));
        INSERT INTO "a b"."T;" VALUES (3, 'pump', 'x', '[9,9]'), (1, 'y', 'z', '[1,1]'),
                                      (2, 'x', 'pump', '[9,9]');
        SET search_path = pg_catalog""")
    query = """SELECT (doc).id, vector_rank, text_rank
               FROM public.hybrid_search(NULL::"a b"."T;", 'pumps', '[0,0]')"""
    assert db.execute(query).fetchall() == [(3, 2, 1), (2, 3, 2), (1, 1, None)]


def test_kept_plans_follow_changes_to_the_table(db):
    assert search(db) == by_hand(db)
    db.execute("ALTER TABLE docs ADD note text DEFAULT 'new', ALTER id TYPE bigint")
    db.execute("DELETE FROM docs WHERE id % 3 = 0")
    assert search(db) == by_hand(db)
    db.execute("DROP TABLE docs")
    create(db)
    assert search(db) == by_hand(db)


def test_rights_and_policies(db):
    with db.transaction(force_rollback=True):
        db.execute("CREATE ROLE regress_searcher; SET ROLE regress_searcher")
        with pytest.raises(psycopg.errors.InsufficientPrivilege), db.transaction():
            search(db)
        db.execute("""RESET ROLE; GRANT SELECT ON docs TO regress_searcher;
                      ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
                      CREATE POLICY own ON docs USING (tenant = 2)""")
        everything = search(db)
        db.execute("SET ROLE regress_searcher")
        visible = search(db)
        # The scores too are those of a table with no other rows.
        db.execute("""RESET ROLE; CREATE TABLE own (LIKE docs INCLUDING ALL);
                      INSERT INTO own SELECT * FROM docs WHERE tenant = 2""")
        assert everything != visible == search(db, "own")


def test_one_call_for_each_outer_row(db):
    query = f"""SELECT (doc).id FROM generate_series(0, 1) n,
        hybrid_search(NULL::docs, {WORDS}, {EMBEDDING}, 3, jsonb_build_object('tenant', n))"""
    expected = [row[:1] for n in (0, 1) for row in by_hand(db, f"tenant = {n}", 3, 30)]
    assert db.execute(query).fetchall() == expected


def test_a_child_table_may_repeat_a_key(db):
    db.execute("""
        CREATE TABLE child () INHERITS (docs); CREATE INDEX ON child USING bm25 (body);
        INSERT INTO docs (id, body) VALUES (0, 'pump');
        INSERT INTO child (id, body) VALUES (0, 'pump valve')""")
    assert [row[0] for row in search(db, words="'pump'", embedding="NULL")] == [0, 0]


def test_a_filter_on_a_domain_over_an_enum(db):
    db.execute("""
        CREATE TYPE state AS ENUM ('new', 'old'); CREATE DOMAIN age AS state;
        ALTER TABLE docs ADD age age; UPDATE docs SET age = 'old' WHERE tenant = 1""")
    assert search(db, more=""", filter => '{"age": "old"}'""") == by_hand(db, "tenant = 1")


def workers_started(db, action):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("SET client_min_messages = debug1")
    action()
    db.execute("RESET client_min_messages")
    return notices.count("searching one side in a parallel worker")


def test_a_worker_gives_the_same_rows(db):
    deep = ", top_k => 900, filter => '{\"tenant\": [1, 2, 3]}'"
    expected = search(db), search(db, more=deep)

    def compare():
        for _ in range(3):
            assert (search(db), search(db, more=deep)) == expected

    db.execute("SET parallel_setup_cost = 1e9")
    assert workers_started(db, compare) == 0
    db.execute("SET parallel_setup_cost = 0")
    assert workers_started(db, compare) == 6
    for setting in ("max_parallel_workers", "max_parallel_workers_per_gather"):
        db.execute(f"SET {setting} = 0")
        assert workers_started(db, compare) == 0
        db.execute(f"RESET {setting}")
    with db.transaction(force_rollback=True):
        db.execute("UPDATE docs SET body = 'w7 w30', id = id + 1000 WHERE id % 9 = 0")
        assert search(db) == by_hand(db)


def test_an_error_on_either_side_of_a_worker(db):
    db.execute("""
        CREATE FUNCTION shown(body text) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
            AS 'BEGIN ASSERT current_setting(''app.fails'') <> ''yes''; RETURN body; END';
        SET app.fails = no; CREATE INDEX shown ON docs USING bm25 (shown(body));
        SET app.fails = yes; SET parallel_setup_cost = 0; SET enable_indexscan = off""")
    with pytest.raises(psycopg.errors.AssertFailure, match="parallel worker"):
        search(db, more=", text_index => 'shown'")
    db.execute("ALTER TABLE docs ALTER embedding TYPE vector; SET app.fails = no")
    with pytest.raises(psycopg.DataError, match="dimensions"):
        search(db, more=", text_index => 'shown'", embedding="'[1,2]'")
    assert len(search(db, more=", text_index => 'shown'")) == 10


def test_no_worker_for_what_it_cannot_run(db):
    create(db, "pg_temp.scratch")
    db.execute("""
        CREATE FUNCTION unsafe(body text) RETURNS text LANGUAGE plpgsql IMMUTABLE
            AS 'BEGIN RETURN body; END';
        CREATE INDEX unsafe ON docs USING bm25 (unsafe(body)); SET parallel_setup_cost = 0""")
    assert workers_started(db, lambda: search(db, "pg_temp.scratch")) == 0
    assert workers_started(db, lambda: search(db, more=", text_index => 'unsafe'")) == 0
    db.execute("""DROP INDEX unsafe; ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
                  CREATE POLICY own ON docs USING (tenant = 2);
                  GRANT SELECT ON docs TO pg_monitor; SET ROLE pg_monitor""")
    assert workers_started(db, lambda: search(db)) == 0
