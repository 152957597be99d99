"""Part numbers through an index, and what is said of a text in a filter column."""

import psycopg
import pytest

PRODUCTS = [
    "pump XJ-4400",
    "pump XJ4400",
    "pump XJ-4401",
    "4400",
    "Wi-Fi 128GB",
    "WiFi 128 GB",
    "128 MB, 1 GB",
]
FOUND = {
    "to_bm25query('XJ-4400')": [0, 1, 3, 2],
    "to_bm25query('xj4400')": [1, 0],
    "to_bm25query('wifi')": [5, 4],
    "to_bm25query('128gb')": [4, 5],
    "websearch_to_bm25query('Wi-Fi 128 GB')": [4, 5],
    "websearch_to_bm25query('xj-44* -xj4401')": [0, 1],
    "websearch_to_bm25query('gb -wi-fi')": [6],
}


@pytest.mark.parametrize("is_pending", [False, True])
@pytest.mark.parametrize("disabled", ["seqscan", "indexscan"])
def test_codes_are_found_however_they_are_typed(db, is_pending, disabled):
    db.execute(
        "CREATE TABLE products (id int, name text); CREATE INDEX i ON products USING bm25 (name)"
    )
    db.cursor().executemany("INSERT INTO products VALUES (%s, %s)", list(enumerate(PRODUCTS)))
    if not is_pending:
        db.execute("REINDEX INDEX i")
    db.execute(f"SET enable_{disabled} = off")
    for query, ids in FOUND.items():
        rows = db.execute(
            f"SELECT id FROM products WHERE name @@@ {query} ORDER BY name <@> {query} LIMIT 9"
        )
        assert [row[0] for row in rows] == ids, query


def test_prose_in_a_filter_column_is_pointed_out(db):
    notices = []
    db.add_notice_handler(
        lambda notice: notices.append((notice.message_primary, notice.message_hint))
    )
    db.execute(
        'CREATE TABLE t (title text, body varchar, "Story" text, tenant text, language text)'
    )
    db.execute("CREATE INDEX ON t USING bm25 (title, tenant, language)")
    db.execute("CREATE INDEX by_name ON t USING bm25 (title, body)")
    db.execute("INSERT INTO t VALUES ('a', 'b', repeat('word ', 30), gen_random_uuid(), 'en')")
    db.execute("CREATE INDEX ON t USING bm25 (title, tenant, language)")
    db.execute('CREATE INDEX CONCURRENTLY by_length ON t USING bm25 (lower(title), "Story")')
    db.execute("REINDEX TABLE t")
    [(by_name, hint), (by_length, other_hint)] = notices
    assert by_name.startswith('body is only a filter column of index "by_name"')
    assert by_length.startswith('"Story" is only a filter column of index "by_length"')
    assert 'ARRAY[lower(title), "Story"]' in other_hint

    with pytest.raises(psycopg.errors.UndefinedObject) as error:
        db.execute("SELECT body <@> 'b' FROM t")
    assert 'only a filter column of index "by_name"' in error.value.diag.message_detail
    assert hint in error.value.diag.message_hint
    assert "bm25 ((ARRAY[title, body]::text[]))" in hint
    db.execute("CREATE INDEX ON t USING bm25 ((ARRAY[title, body]::text[]))")
    assert db.execute("SELECT ARRAY[title, body]::text[] @@@ 'b' FROM t").fetchone() == (True,)
