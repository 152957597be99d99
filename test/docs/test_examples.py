"""Runs the SQL examples of the manual.

Each page's `sql` blocks run in order, in a new database, after test/docs/setup/PAGE.sql if there is
one. A block that follows the comment `<!-- not run: REASON -->` is left out.
"""

import json
import re

import pytest

from examples import rag
from scripts.cache import ROOT

BLOCK = re.compile(r"(<!-- not run: .*-->\s*)?^```sql\n((?s:.*?))^```", re.MULTILINE)
STATEMENT = re.compile(r"(?:--.*|'[^']*'|(\$[a-z]*\$)(?s:.*?)\1|[^;])+")
DIMENSIONS = """
    SELECT atttypmod FROM pg_attribute
    WHERE atttypid IN ('vector'::regtype, 'halfvec'::regtype) AND atttypmod > 0
    ORDER BY attrelid, attnum LIMIT 1
"""


def statements(page):
    for skipped, block in BLOCK.findall(page.read_text()):
        for match in () if skipped else STATEMENT.finditer(block):
            if re.sub("--.*", "", match[0]).strip():
                yield match[0]


PAGES = [
    p for p in (*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))) if any(statements(p))
]


def sample(db, type_name):
    if type_name in ("vector", "halfvec"):
        [(dimensions,)] = db.execute(DIMENSIONS)
        return f"'{[1] * dimensions}'"
    return {"text": "'disk full'", "jsonb": "'{}'"}.get(type_name, "'1'")


def run(db, statement):
    """A statement with $1, $2, ... gets a sample value of each parameter's type."""
    code = re.sub(r"--.*|'[^']*'", "", statement)
    if not (re.search(r"\$\d", code) and re.match(r"\s*(SELECT|WITH|INSERT|UPDATE|DELETE)", code)):
        db.execute(statement)
        return
    db.execute(f"PREPARE example AS {statement}")
    types = "SELECT parameter_types::text[] FROM pg_prepared_statements WHERE name = 'example'"
    [(names,)] = db.execute(types)
    db.execute(f"EXECUTE example ({', '.join(sample(db, name) for name in names)})")
    db.execute("DEALLOCATE example")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(db, page):
    db.prepare_threshold = None
    if any("CREATE EXTENSION pg_braid" in statement for statement in statements(page)):
        db.execute("DROP EXTENSION pg_braid")
    for setup in ROOT.glob(f"test/docs/setup/{page.stem}.sql"):
        db.execute(setup.read_text())
    for statement in statements(page):
        print(statement.strip())
        run(db, statement)


def test_rag_example(db):
    def embed(texts):
        """Tells texts apart by whether they are about pets, in place of a model."""
        pets = [float("cat" in text or "kitten" in text) for text in texts]
        return [[pet, 1 - pet] + [0.0] * 382 for pet in pets]

    db.execute(rag.SCHEMA)
    rag.store(db, embed, "old", "A kitten that was replaced.")
    rag.store(db, embed, "old", "\n\n".join(f"Filler number {n}." for n in range(20)))
    rag.store(db, embed, "notes", "The cat sleeps.\n\nError E42 means a full disk.")
    prompt = rag.prompt(db, embed, "kitten E42")
    assert "[notes]\nThe cat sleeps." in prompt
    assert "[notes]\nError E42" in prompt
    assert "replaced" not in prompt


def test_meta_json_has_the_extensions_version(db):
    meta = json.loads((ROOT / "META.json").read_text())
    [(version,)] = db.execute("SELECT extversion FROM pg_extension WHERE extname = 'pg_braid'")
    assert meta["version"] == meta["provides"]["pg_braid"]["version"] == version
