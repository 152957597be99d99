"""Runs the examples of the manual.

Each page's `sql` blocks run in order, in a new database. Lines that start with `-->` after a
statement are its rows, as `shown` writes them.
"""

import json
import re
import shlex

import pytest

from examples import rag
from examples.create_shards import create_shards
from scripts.cache import ROOT

BLOCK = re.compile(r"^```(sql|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
STATEMENT = re.compile(r"((?:--.*\n|'[^']*'|(?!--)[^;'])+);(?: *--.*)?\n((?:-->.*\n)*)")
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if "```sql" in page.read_text()
]


def shown(value):
    return "NULL" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def run(db, block):
    assert not STATEMENT.sub("", block), "some of the block is not a statement"
    for statement, expected in STATEMENT.findall(block):
        cursor = db.execute(statement, prepare=False)
        if cursor.description is None and not expected:
            continue
        rows = [f"--> {' | '.join(map(shown, row))}" for row in cursor]
        assert rows, f"the example finds nothing: {statement}"
        if expected:
            assert rows == expected.splitlines(), statement


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(db, dsn, new_server, page):
    for language, block in BLOCK.findall(page.read_text()):
        if language == "sql":
            if block.startswith("CREATE EXTENSION pg_braid"):
                db.execute("DROP EXTENSION pg_braid")
            run(db, block)
        elif "create_shards.py" in block:
            # The test's own servers stand in for those that the page names.
            _, _, _, table, *shards, _, key = shlex.split(block)
            create_shards(dsn, table, [key], [new_server().dsn() for _ in shards])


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
