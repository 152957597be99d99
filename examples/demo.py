"""`make demo`: keyword, vector and hybrid search of the PostgreSQL manual, side by side."""

import argparse
import hashlib
import json
import os
import shutil
import textwrap
import time
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import lxml.html
import psycopg

from bench.data.embedding import MINILM, embed
from bench.data.text import cut_passages
from bench.data.vectors import cached_vectors
from bench.tables import Connection, create_table
from scripts import debian
from scripts.cache import cached
from scripts.installation import major_version, setting
from scripts.server import destroy, folder_for, relaunch, server_in

QUESTIONS = {
    "my hard drive has no room left": "A paraphrase: the manual has other words for it.",
    "what is 40P01?": "An error code: it means nothing to the model.",
}

SEARCHES = {
    "Keywords (BM25)": """
        SELECT body FROM manual WHERE body @@@ %(words)s ORDER BY body <@> %(words)s LIMIT 5""",
    "Meaning (HNSW)": """
        SELECT body FROM manual ORDER BY embedding <=> %(vector)s::vector LIMIT 5""",
    "Both (hybrid_search)": """
        SELECT (doc).body FROM hybrid_search(NULL::manual, %(words)s, %(vector)s::vector, 5)""",
}


def _passages_of(path: Path) -> Iterator[str]:
    """Each passage of a page, under a first line with the page's title."""
    page = lxml.html.parse(path)
    title = " ".join(page.findtext(".//title").split())
    blocks = page.xpath("//p[not(ancestor::tr)] | //dt[span/code] | //tbody/tr")
    for passage in cut_passages(" ".join(block.itertext()) for block in blocks):
        yield f"{title}\n{passage}"


def _manual(pg_config: Path) -> list[str]:
    """The manual of this server if it is Debian's, and otherwise that of Debian 12's."""
    from_debian = setting(pg_config, "bindir").startswith("/usr/lib/postgresql/")
    package = f"postgresql-doc-{major_version(pg_config) if from_debian else 15}"
    pages = [path for path in debian.files(package, "*.html") if not path.match("release*")]

    def write(path: Path) -> None:
        path.write_text(json.dumps([passage for page in pages for passage in _passages_of(page)]))

    return list(json.loads(cached(f"data/{package}.json", write).read_text()))


def _load(connection: Connection, passages: list[str]) -> None:
    print(f"Loading {len(passages):,} passages of the PostgreSQL manual, embedded by {MINILM}")
    key = hashlib.sha256(repr(passages).encode()).hexdigest()[:16]
    embeddings = cached_vectors(f"manual-{key}", lambda: embed(passages))
    connection.execute("CREATE EXTENSION pg_braid")
    create_table(connection, "manual", embeddings, passages)
    for statement in (
        "ALTER TABLE manual ADD PRIMARY KEY (id)",
        "CREATE INDEX ON manual USING bm25 (body)",
        "CREATE INDEX ON manual USING hnsw (embedding vector_cosine_ops)",
    ):
        start = time.perf_counter()
        connection.execute(statement)
        print(f"  {statement};  -- {time.perf_counter() - start:.2f} s")


def _cell(rank: int, body: str, width: int) -> list[str]:
    title, _, passage = body.partition("\n")
    return [
        *textwrap.wrap(f"{rank}) {title}", width, max_lines=1, placeholder="…"),
        *textwrap.wrap(
            passage,
            width,
            max_lines=3,
            placeholder="…",
            initial_indent="   ",
            subsequent_indent="   ",
        ),
    ]


def _answer(connection: Connection, question: str) -> None:
    parameters = {"words": question, "vector": str(embed([question])[0].tolist())}
    width = max(24, (min(shutil.get_terminal_size((120, 0)).columns, 180) - 6) // 3)
    columns = []
    for name, query in SEARCHES.items():
        rows = connection.execute(query, parameters).fetchall()
        cells = [_cell(rank, body, width) for rank, (body,) in enumerate(rows, 1)]
        columns.append([[name, "─" * width], *(cells or [["No passage has these words."]])])
    for row in zip_longest(*columns, fillvalue=[""]):
        for line in zip_longest(*row, fillvalue=""):
            print(" │ ".join(text.ljust(width) for text in line).rstrip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg-config", type=Path, required=True)
    parser.add_argument("question", nargs="?")
    arguments = parser.parse_args()

    folder = folder_for(f"demo{os.getpid()}", arguments.pg_config)
    server = server_in(folder, arguments.pg_config)
    try:
        relaunch(server, fsync="off")
        with psycopg.connect(server.dsn(), autocommit=True) as connection:
            _load(connection, _manual(arguments.pg_config))
            questions = {arguments.question: ""} if arguments.question else QUESTIONS
            for question, remark in questions.items():
                print(f"\n“{question}”  {remark}\n")
                _answer(connection, question)
    finally:
        destroy(folder)
    print("\nAsk your own: make demo Q='find words that sound alike'")


if __name__ == "__main__":
    main()
