"""The manual and the comments cover the whole extension, and the manual's links lead somewhere."""

import re

import pytest

from scripts.cache import ROOT

REFERENCE = (ROOT / "docs/reference.md").read_text()
METHODS = ["hnsw", "ivfpq", "ivfflat", "lsh", "bm25"]
MEMBERS = """
    WITH members AS (
        SELECT classid::regclass::text AS catalog, classid, objid AS oid FROM pg_depend
        WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_braid')
          AND objid NOT IN (SELECT typarray FROM pg_type))
"""
# A function that only serves another object is left out, and so are the classes of filter columns.
USER_FACING = """
    SELECT proname FROM pg_proc JOIN members USING (oid) WHERE NOT EXISTS (
        SELECT FROM pg_depend WHERE refclassid = 'pg_proc'::regclass AND refobjid = pg_proc.oid)
    UNION SELECT typname FROM pg_type JOIN members USING (oid)
    UNION SELECT oprname FROM pg_operator JOIN members USING (oid)
    UNION SELECT amname FROM pg_am JOIN members USING (oid)
    UNION SELECT opcname FROM pg_opclass JOIN members USING (oid)
        WHERE obj_description(oid, catalog) <> 'a filter column'
    UNION SELECT unnest(proargnames) FROM pg_proc JOIN members USING (oid)
"""


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def missing_from_reference(names):
    code = re.findall("`([^`]+)`", prose(ROOT / "docs/reference.md").replace(r"\|", "|"))
    words = {*code, *re.findall(r"\w+", " ".join(code))}
    assert names
    return sorted(set(names) - words)


def test_every_object_has_a_comment(db):
    described = (
        "SELECT pg_describe_object(classid, oid, 0), obj_description(oid, catalog) FROM members"
    )
    objects = db.execute(MEMBERS + described).fetchall()
    assert objects
    assert [name for name, comment in objects if not comment] == []


def test_every_object_is_in_the_reference(db):
    assert missing_from_reference([name for (name,) in db.execute(MEMBERS + USER_FACING)]) == []


def test_every_setting_is_in_the_reference_with_its_default_and_range(db):
    db.execute("SELECT '[1]'::vector")  # Loads the library.
    settings = db.execute(
        """SELECT name, boot_val,
                  coalesce(array_to_string(enumvals, ' '), min_val || ' to ' || max_val, '')
           FROM pg_settings WHERE split_part(name, '.', 1) = ANY (%s)""",
        [["pg_braid", *METHODS]],
    ).fetchall()
    assert settings
    for name, default, values in settings:
        row = rf"^\|[^|]*{name}[^|]*\| {default} \| {values}"
        assert re.search(row, re.sub("[`,]", "", REFERENCE), re.MULTILINE), name


def test_every_index_option_is_in_the_reference():
    """No catalog lists them, so they are taken from the calls that define them."""
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.cpp"))
    options = re.findall(r'(?:_reloption\(\s*options,|\badd_size\()\s*"(\w+)"', source)
    assert {"m", "lists", "k1"} < set(options)
    assert [option for option in options if f"\n| `{option}` |" not in REFERENCE] == []


@pytest.mark.parametrize("method", METHODS)
def test_every_key_of_index_info_is_in_the_reference(db, method):
    column = "body" if method == "bm25" else "embedding vector_cosine_ops"
    db.execute(f"""
        CREATE TABLE t AS SELECT 'word' AS body, ARRAY[sin(i), cos(i)]::vector AS embedding
        FROM generate_series(1, 1200) i;
        CREATE INDEX i ON t USING {method} ({column})""")
    [(info,)] = db.execute("SELECT braid_index_info('i')")
    assert missing_from_reference([*info, *info["options"]]) == []


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("src/**/*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []
