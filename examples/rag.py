"""Retrieval for RAG: store the paragraphs of text files, and build a prompt for a question.

    pip install 'psycopg[binary]' sentence-transformers
    python examples/rag.py postgresql:///mydb 'How do I run the tests?' docs/*.md

The paragraphs stay in the table `chunks`, so later questions need no file names.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import psycopg
from psycopg.rows import TupleRow

Connection = psycopg.Connection[TupleRow]
Embed = Callable[[list[str]], list[list[float]]]

SCHEMA = """
    CREATE EXTENSION IF NOT EXISTS pg_braid;
    CREATE TABLE IF NOT EXISTS chunks (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        source text NOT NULL,
        body text NOT NULL,
        embedding vector(384) NOT NULL
    );
    CREATE INDEX IF NOT EXISTS chunks_words ON chunks USING bm25 (body);
    CREATE INDEX IF NOT EXISTS chunks_meaning ON chunks USING hnsw (embedding vector_cosine_ops);
"""


def store(db: Connection, embed: Embed, source: str, text: str) -> None:
    """Replace the chunks of `source` by the paragraphs of `text`."""
    paragraphs = [paragraph.strip() for paragraph in text.split("\n\n") if paragraph.strip()]
    db.execute("DELETE FROM chunks WHERE source = %s", [source])
    db.cursor().executemany(
        "INSERT INTO chunks (source, body, embedding) VALUES (%s, %s, %s::vector)",
        [(source, *chunk) for chunk in zip(paragraphs, embed(paragraphs), strict=True)],
    )


def prompt(db: Connection, embed: Embed, question: str) -> str:
    """The question with its five best chunks, for any language model."""
    chunks = db.execute(
        "SELECT (doc).source, (doc).body FROM hybrid_search(NULL::chunks, %s, %s::vector, 5)",
        [question, embed([question])[0]],
    )
    context = "\n\n".join(f"[{source}]\n{body}" for source, body in chunks)
    return f"Answer from these sources only, and cite them.\n\n{context}\n\nQuestion: {question}"


def main(dsn: str, question: str, *files: str) -> None:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")

    def embed(texts: list[str]) -> list[list[float]]:
        return list(model.encode(texts).tolist())

    with psycopg.connect(dsn) as db:
        db.execute(SCHEMA)
        for file in files:
            store(db, embed, file, Path(file).read_text(encoding="utf-8"))
        print(prompt(db, embed, question))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
