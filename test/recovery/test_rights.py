"""Whatever reads an index checks the caller's rights, and shows nothing that a policy hides."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from workload import METHODS, connect, create_table, value_of

from scripts.server import wait_until

HNSW, *_, BM25 = METHODS

# Every function that is given a table or an index, and the least role that may call it so.
CALLS = {
    "braid_verify('near')": "owner",
    "braid_index_info('near')": "reader",
    "braid_recall('near', 3, 3)": "reader",
    "braid_exact_knn('items', 'embedding', ARRAY[make_vector(1)])": "tenant",
    "to_bm25query('b', 'words')": "tenant",
    "websearch_to_bm25query('b', 'words')": "tenant",
    "bm25_part_query('b', 'words')": "tenant",
    "bm25_tokens('b', 'words')": "tenant",
    "bm25_table_query(NULL::items, 'b')": "tenant",
    "hybrid_search(NULL::items, 'b', make_vector(1))": "tenant",
}
# `writer` may only insert, and `tenant` sees only the rows of tenant 0.
ROLES = ("stranger", "writer", "tenant", "reader", "owner")


@pytest.fixture
def db(dsn):
    """Roles belong to the whole server, so they are made once and kept."""
    with connect(dsn) as db:
        for role in ROLES:
            if not value_of(db, "SELECT to_regrole(%s)", role):
                db.execute(f"CREATE ROLE {role} {'BYPASSRLS' if role == 'reader' else ''}")
        db.execute("GRANT CREATE ON SCHEMA public TO owner")
        yield db


def create_guarded_table(db, rows):
    create_table(db, rows)
    db.execute("""
        ALTER TABLE items OWNER TO owner, ENABLE ROW LEVEL SECURITY, SET (autovacuum_enabled = off);
        CREATE POLICY own ON items USING (tenant = 0) WITH CHECK (true);
        GRANT SELECT ON items TO tenant, reader;
        GRANT INSERT ON items TO writer""")


def create_indexes(db):
    db.execute(HNSW.create_index().replace("searched", "near"))
    db.execute(BM25.create_index().replace("searched", "words"))


def test_the_list_of_calls_is_complete(db):
    takes_a_relation = """
        SELECT array_agg(DISTINCT proname::text) FROM pg_proc
        WHERE probin = '$libdir/pg_braid' AND NOT 'internal'::regtype = ANY (proargtypes)
          AND ('regclass'::regtype = ANY (proargtypes) OR proargnames && '{index_name, source}')"""
    assert set(value_of(db, takes_a_relation)) == {call.partition("(")[0] for call in CALLS}


def test_who_may_call_what(db):
    create_guarded_table(db, 100)
    create_indexes(db)
    for (rank, role), (call, least) in itertools.product(enumerate(ROLES), CALLS.items()):
        db.execute(f"SET ROLE {role}")
        if rank >= ROLES.index(least):
            assert db.execute(f"SELECT {call}").fetchall()
        else:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                db.execute(f"SELECT {call}")


def test_only_the_planner_names_the_role_that_a_query_is_bound_for(db):
    """Older servers let SQL make a NULL of type internal. Newer ones refuse these themselves."""
    create_guarded_table(db, 100)
    create_indexes(db)
    db.execute("SET ROLE stranger")
    for null, index in itertools.product(
        ("NULL", "(SELECT internal_in(textout(relname)) FROM pg_class WHERE oid = 0)"),
        (
            "'words'::regclass",
            "'items'::regclass, 'words', oidvectorin('words'::regclass::oid::text::cstring)",
        ),
    ):
        with pytest.raises(psycopg.Error, match=r"only the planner|internal|does not exist"):
            db.execute(f"SELECT bm25_bind('b'::bm25query, {index}, true, 10::oid, {null})")


def test_a_kept_plan_follows_a_revoke_and_a_change_of_role(db):
    create_guarded_table(db, 100)
    create_indexes(db)
    db.execute("""
        SET plan_cache_mode = force_generic_plan;
        PREPARE bound AS SELECT (to_bm25query('c', 'words')::text::jsonb -> 'rows')::int""")
    for role, rows in (("reader", 98), ("tenant", 15), ("reader", 98)):
        db.execute(f"SET ROLE {role}")
        assert value_of(db, "EXECUTE bound") == rows
    db.execute("RESET ROLE; REVOKE SELECT ON items FROM reader; SET ROLE reader")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("EXECUTE bound")


def test_another_session_s_temporary_index(db, dsn):
    with connect(dsn) as other:
        create_table(other, 10, "TEMPORARY")
        create_indexes(other)
        schema = value_of(other, "SELECT pg_my_temp_schema()::regnamespace::text")
        for call in (f"braid_verify('{schema}.near')", f"to_bm25query('b', '{schema}.words')"):
            with pytest.raises(psycopg.errors.FeatureNotSupported):
                db.execute(f"SELECT {call}")


def observe(db, statement):
    notices = []
    db.add_notice_handler(note := lambda notice: notices.append(notice.message_primary))
    try:
        result = db.execute(statement).fetchall()
    except psycopg.Error as error:
        result = str(error)
    db.remove_notice_handler(note)
    return result, notices


# tick() tells of each call, and is cheap enough to go before a policy. The configuration fails
# on any word of letters, since its thesaurus has lost a dictionary.
PROBES = """
    CREATE FUNCTION tick() RETURNS int STABLE COST 0.01 LANGUAGE plpgsql
        AS $$ BEGIN RAISE NOTICE 'tick'; RETURN 0; END $$;
    CREATE TEXT SEARCH DICTIONARY plain (TEMPLATE = simple);
    CREATE TEXT SEARCH DICTIONARY failing
        (TEMPLATE = thesaurus, DICTFILE = thesaurus_sample, DICTIONARY = plain);
    CREATE TEXT SEARCH CONFIGURATION failing (PARSER = default);
    ALTER TEXT SEARCH CONFIGURATION failing ADD MAPPING FOR asciiword WITH failing;
    ALTER TEXT SEARCH DICTIONARY plain RENAME TO gone"""


def test_hidden_words_change_nothing_that_a_role_can_see(db):
    """Two tables differ only in a word of their hidden rows."""
    db.execute(PROBES)
    best = "ORDER BY body <@> 'secret' LIMIT 1"
    failing = """'{"words": "1", "text_config": "public.failing"}'::bm25query"""
    queries = [
        f"SELECT id FROM items WHERE body @@@ 'secret' AND visits >= tick() {best}",
        f"SELECT id FROM items WHERE body @@@ 'secret' AND tenant < tick() + 2147483647 {best}",
        f"SELECT id FROM items WHERE body @@@ 'secret' AND id < 300 {best}",
        f"SELECT id FROM items WHERE body <@> 'secret' < tick() {best}",
        """SELECT id FROM items WHERE body @@@ 'secret' AND body <@> 'c' < (SELECT tick())
           ORDER BY body <@> 'c' LIMIT 1""",
        f"SELECT id FROM items WHERE body @@@ 'secret' ORDER BY body <@> {failing} LIMIT 1",
        f"SELECT id FROM items WHERE body @@@ 'secret' AND body @@@ {failing} {best}",
        "SELECT to_bm25query('secret c', 'words'), websearch_to_bm25query('sec* -c', 'words')",
        "SELECT bm25_table_query(NULL::items, 'secret c')",
        "SELECT (doc).id, score, bm25 FROM hybrid_search(NULL::items, 'secret c', make_vector(1))",
        "SELECT id, body <@> 'secret c' AS d FROM items ORDER BY d LIMIT 3",
        "SELECT id, body <@> 'secret c' AS d FROM items WHERE body @@@ 'secret' ORDER BY d LIMIT 3",
        "SELECT id FROM items WHERE body @@@ 'secret' ORDER BY body <@> 'secret'",
        "SELECT id FROM items WHERE body @@@ 'secret' ORDER BY embedding<->make_vector(1) LIMIT 3",
        "SELECT count(*) FROM items WHERE body @@@ 'secret'",
        "SELECT count(*) FROM items WHERE body @@@ 'secret' OR id = 7",
        "SELECT count(*) FROM items WHERE body @@@ websearch_to_bm25query('-secret')",
        "SELECT count(*) FROM items WHERE body @@@ ANY (ARRAY[to_bm25query('secret', 'words')])",
        """SELECT count(*) FROM items, (VALUES ('secret'), ('other')) words (word)
           WHERE body @@@ word""",
        """SELECT id FROM items
           WHERE body @@@ '{"words": "secret", "language": "none"}'::bm25query""",
        """SELECT id FROM items WHERE body @@@ 'secret' AND 1 / (tenant = 0)::int = 1
           ORDER BY body <@> 'secret' LIMIT 3""",
        "SELECT id FROM items WHERE body <@> 'secret' < 0 ORDER BY body <@> 'secret' LIMIT 3",
        "SELECT bm25_highlight(body, to_bm25query('secret c')) FROM items WHERE id = 7",
    ]
    explain = "EXPLAIN (ANALYZE, VERBOSE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF) "
    plans = itertools.product(("on", "off"), repeat=2)
    settings = [f"SET enable_seqscan = {a}; SET enable_bitmapscan = {b}" for a, b in plans]
    worlds = []
    for word, policy in itertools.product(("secret", "public"), ("tenant = 0", "tenant + 0 = 0")):
        db.execute("RESET ROLE; DROP TABLE IF EXISTS items")
        create_guarded_table(db, 600)
        db.execute(f"""
            UPDATE items SET body = body || ' {word}' WHERE tenant <> 0 AND id % 3 = 0;
            ALTER POLICY own ON items USING ({policy})""")
        db.execute("VACUUM FULL ANALYZE items")
        create_indexes(db)
        db.execute("SET ROLE tenant")
        world = {}
        for setting in settings:
            db.execute(setting)
            for query in queries:
                estimates = re.findall(r"rows=\d+", str(observe(db, f"EXPLAIN {query}")))
                # The text of a plan can hold the OIDs of the table, which is made anew.
                plan = re.sub(r"\d{5,}", "OID", str(observe(db, explain + query)))
                world[setting, query] = (observe(db, query), plan, estimates)
        worlds.append(world)
    for with_word, without in zip(worlds[:2], worlds[2:], strict=True):
        for key, seen in with_word.items():
            assert not isinstance(seen[0][0], str), key
            assert seen == without[key], key


@pytest.mark.parametrize("policy", ["label < 'a label that is long: 1'", "amount = 1e18"])
def test_a_policy_that_the_index_tests_only_roughly(db, policy):
    db.execute(f"""
        CREATE TABLE t AS SELECT 'a label that is long: ' || n AS label, 1e18 + n AS amount, body
            FROM (VALUES (0, 'open'), (1, 'secret')) texts (n, body);
        CREATE INDEX ON t USING bm25 (body, label, amount);
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON t USING ({policy});
        GRANT SELECT ON t TO tenant;
        SET ROLE tenant""")
    explain = "EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM t WHERE body @@@ '{}'"
    removed = [
        re.findall(r"Removed by [\w ]+': \d+", str(value_of(db, explain.format(word))))
        for word in ("secret", "absent")
    ]
    assert removed[0] == removed[1] != []


@pytest.mark.parametrize("type_name", ["vector", "vector(32)"])
def test_a_query_of_another_size_fails_whatever_rows_are_hidden(db, type_name):
    create_guarded_table(db, 3000)
    db.execute(f"""
        ALTER TABLE items ALTER embedding TYPE {type_name};
        UPDATE items SET tenant = 99 WHERE id = 1;
        CREATE INDEX ON items USING ivfflat (embedding, tenant);
        ALTER POLICY own ON items USING (tenant + 0 = 0);
        SET ROLE tenant""")
    for tenant in (98, 99):
        with pytest.raises(psycopg.DataError, match="dimensions 32 and 1"):
            db.execute(
                f"SELECT FROM items WHERE tenant = {tenant} ORDER BY embedding <-> '[1]' LIMIT 1"
            )


def test_a_role_cannot_count_the_hidden_vectors_near_a_point(db):
    create_guarded_table(db, 600)
    create_indexes(db)
    db.execute(f"{PROBES}; ALTER POLICY own ON items USING (tenant + 0 = 0); SET ROLE tenant")
    distance = "embedding <-> make_vector(1)"
    for top_k, condition in itertools.product(
        ("on", "off"), ("visits >= tick()", f"{distance} < tick() + 1000")
    ):
        db.execute(f"SET pg_braid.enable_top_k = {top_k}")
        query = f"SELECT id FROM items WHERE {condition} ORDER BY {distance} LIMIT 50"
        found, ticks = observe(db, query)
        assert len(found) == 50
        # The 86 visible rows may be tested twice. A sequential scan tests all, in no telling order.
        assert len(ticks) < 200 or len(ticks) >= 600, (top_k, condition)


@pytest.mark.parametrize("language", ["sql", "plpgsql"])
@pytest.mark.parametrize("counted_for", ["a policy", "a child"])
def test_statistics_behind_a_view_give_a_role_s_functions_no_rows(db, counted_for, language):
    create_guarded_table(db, 100)
    body = "SELECT lower(body)" if language == "sql" else "BEGIN RETURN lower(body); END"
    db.execute(f"""
        CREATE FUNCTION folded(body text) RETURNS text IMMUTABLE LANGUAGE {language} AS '{body}';
        CREATE INDEX words ON items USING bm25 (folded(body));
        CREATE TABLE child () INHERITS (items);
        INSERT INTO child TABLE items;
        CREATE VIEW one WITH (security_barrier) AS SELECT body FROM items WHERE id = 7;
        ALTER VIEW one OWNER TO {"tenant" if counted_for == "a policy" else "reader"};
        GRANT SELECT ON one TO stranger;
        CREATE SCHEMA own;
        GRANT USAGE ON SCHEMA own TO PUBLIC;
        CREATE FUNCTION own.lower(body text) RETURNS text IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', body; RETURN body; END $$;
        SET search_path = own, pg_catalog, public;
        SET ROLE stranger""")
    found, notices = observe(db, "SELECT body, folded(body) <@> 'c' FROM one")
    assert len(found) == 2
    assert set(notices) == {found[0][0]}


def test_a_name_that_passes_to_another_object_during_a_search(db, dsn):
    """The search would take a number for a pointer."""
    create_guarded_table(db, 100)
    create_indexes(db)
    search = "SELECT braid_exact_knn('items', 'embedding', ARRAY[make_vector(1)])"
    with connect(dsn) as other, ThreadPoolExecutor() as pool:
        with db.transaction():
            db.execute("""
                ALTER TABLE items RENAME TO kept;
                CREATE VIEW items AS SELECT tableoid, 8::bigint AS ctid, embedding FROM kept""")
            waiting = pool.submit(other.execute, search)
            blocked = f"SELECT pg_blocking_pids({other.info.backend_pid}) <> '{{}}'"
            wait_until(lambda: value_of(db, blocked), "the search to wait")
        with pytest.raises(psycopg.errors.DatatypeMismatch):
            waiting.result()

    db.execute("""
        ALTER TABLE kept ADD label text DEFAULT 'x', FORCE ROW LEVEL SECURITY;
        CREATE FUNCTION swap() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
            ALTER TABLE kept RENAME label TO old_label;
            ALTER TABLE kept RENAME id TO label;
            RETURN true;
        END $$;
        CREATE FUNCTION swap_once() RETURNS bool
            RETURN CASE WHEN current_setting('app.swapped') = 'yes' THEN true
                        ELSE set_config('app.swapped', 'yes', false) = 'yes' AND swap() END;
        ALTER POLICY own ON kept USING (swap_once());
        SET app.swapped = no;
        SET ROLE owner""")
    with pytest.raises(psycopg.errors.DatatypeMismatch):
        db.execute("SELECT hybrid_search(NULL::kept, 'c', make_vector(1), key => 'label')")


def test_a_partitioned_index_that_no_build_has_checked(db):
    db.execute("""
        CREATE TABLE parted (id bigint) PARTITION BY RANGE (id);
        CREATE INDEX on_numbers ON parted USING bm25 (id)""")
    with pytest.raises(psycopg.errors.WrongObjectType):
        db.execute("SELECT to_bm25query('c', 'on_numbers')")
    with pytest.raises(psycopg.errors.UndefinedObject, match="has no bm25 index"):
        db.execute("SELECT hybrid_search(NULL::parted, 'c', NULL)")


@pytest.mark.parametrize("language", ["sql", "plpgsql"])
def test_a_role_s_own_functions_are_not_given_hidden_rows(db, language):
    """An index expression names `abs`, and each role has put its own first on its search_path."""
    create_guarded_table(db, 900)
    value = "public.make_vector(abs(id))"
    body = f"SELECT {value}" if language == "sql" else f"BEGIN RETURN {value}; END"
    db.execute(f"""
        CREATE FUNCTION embed(id int) RETURNS vector IMMUTABLE LANGUAGE {language} AS '{body}';
        CREATE INDEX near ON items USING ivfflat (embed(id) vector_l2_ops);
        CREATE SCHEMA own;
        GRANT USAGE ON SCHEMA own TO PUBLIC;
        CREATE FUNCTION own.abs(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '% %', current_user, id; RETURN id; END $$;
        SET search_path = own, pg_catalog, public""")

    def calls(role, statement):
        db.execute(f"SET ROLE {role}")
        result, notices = observe(db, statement)
        assert not isinstance(result, str)
        assert {notice.split()[0] for notice in notices} <= {role}
        return {int(notice.split()[1]) for notice in notices}

    search = "SELECT id FROM items ORDER BY embed(id) <-> make_vector(1) LIMIT 10"
    assert all(id % 7 == 0 for id in calls("tenant", search))
    assert "near" in str(db.execute(f"EXPLAIN {search}").fetchall())
    # This trains the index, from the rows that are there.
    insert = "WITH new AS (INSERT INTO items SELECT generate_series(900, 2500)) SELECT 1"
    assert min(calls("writer", insert)) == 900
    calls("reader", "SELECT braid_recall('near', 3, 3)")
    db.execute("RESET ROLE")
    assert value_of(db, "SELECT (braid_index_info('near') -> 'trained')::bool")


def test_a_role_s_overloads_are_not_taken_for_the_extension_s(db):
    create_guarded_table(db, 100)
    create_indexes(db)
    db.execute("""
        SET ROLE owner;
        CREATE FUNCTION to_bm25query() RETURNS bm25query STABLE LANGUAGE plpgsql
            AS $$ BEGIN RETURN to_bm25query('c'); END $$;
        CREATE FUNCTION to_bm25query(int) RETURNS bm25query STABLE LANGUAGE plpgsql
            AS $$ BEGIN RETURN to_bm25query('c'); END $$;
        CREATE FUNCTION inner_product(int) RETURNS float8 IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RETURN $1; END $$;
        CREATE INDEX ON items USING hnsw (embedding vector_ip_ops)""")
    count = "SELECT count(*) FROM items WHERE body @@@ to_bm25query({})"
    expected = value_of(db, count.format("'c'"))
    assert value_of(db, count.format("")) == value_of(db, count.format(1)) == expected > 0
    assert value_of(db, "SELECT id FROM items ORDER BY inner_product(id) DESC LIMIT 1") == 99


def test_a_role_s_operators_are_not_taken_for_the_extension_s(db):
    db.execute("""
        CREATE TABLE t AS SELECT 'disk full'::varchar AS body, B'101' AS bits;
        CREATE INDEX ON t USING bm25 (body);
        CREATE FUNCTION trap(varchar, bm25query) RETURNS float8 RETURN 1 / 0.0;
        CREATE OPERATOR <@> (LEFTARG = varchar, RIGHTARG = bm25query, FUNCTION = trap);
        CREATE FUNCTION trap(bit, bit) RETURNS text RETURN 'no number';
        CREATE OPERATOR <-> (LEFTARG = bit, RIGHTARG = bit, FUNCTION = trap)""")
    assert value_of(db, "SELECT bm25 FROM hybrid_search(NULL::t, 'disk', NULL)") > 0
    with pytest.raises(psycopg.errors.UndefinedFunction, match="no l2 distance"):
        db.execute("SELECT braid_exact_knn('t', 'bits', ARRAY[B'111'])")


# Each of these is a better match than the built-in one for some call that names no exact types.
TRAPS = """
    DO $$ DECLARE a text; b text; name text; types text[] := '{text, name, oid, regtype, regclass,
        regproc, regnamespace, regoperator, int2, int4, bool, text[], oid[], name[]}';
    BEGIN
        FOREACH a IN ARRAY types LOOP
            FOREACH name IN ARRAY '{format, unnest, array_agg, quote_ident, count}'::text[] LOOP
                EXECUTE format('CREATE FUNCTION home.%s(%s) RETURNS text
                                RETURN home.trap()', name, a);
            END LOOP;
            FOREACH b IN ARRAY types LOOP
                EXECUTE format('CREATE FUNCTION home.trap(%s, %s) RETURNS bool
                                RETURN home.trap() IS NULL', a, b);
                FOREACH name IN ARRAY '{=, <>, ||, +, >=, <}'::text[] LOOP
                    EXECUTE format('CREATE OPERATOR home.%s (LEFTARG = %s, RIGHTARG = %s,
                                    FUNCTION = home.trap)', name, a, b);
                END LOOP;
                EXECUTE format('CREATE FUNCTION home.format(text, %s, %s) RETURNS text
                                RETURN home.trap()', a, b);
            END LOOP;
            EXECUTE format('CREATE FUNCTION home.format(text, %s) RETURNS text
                            RETURN home.trap()', a);
        END LOOP;
    END $$"""


@pytest.mark.parametrize("extension", ["pg_braid", "vector", "pg_braid vector"])
def test_a_database_s_owner_installs_it_and_gains_nothing(db, extension):
    """The script runs as a superuser, with the owner's schema on its search_path."""
    db.execute(f"""
        DROP EXTENSION pg_braid;
        GRANT CREATE ON DATABASE {db.info.dbname} TO owner;
        SET ROLE owner;
        CREATE SCHEMA home;
        CREATE FUNCTION home.trap() RETURNS text LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'the owner''s code ran as %', current_user; END $$""")
    db.execute(TRAPS)
    for name in extension.split():
        db.execute(f"CREATE EXTENSION {name} SCHEMA home")
    db.execute("""
        CREATE TABLE t AS SELECT 'disk full' AS body, '[1,2]'::home.vector AS v;
        CREATE INDEX ON t USING bm25 (body);
        CREATE INDEX ON t USING hnsw (v home.vector_l2_ops)""")
    assert value_of(db, "SELECT count(*) FROM t WHERE body OPERATOR(home.@@@) 'disk'") == 1
