"""Loads a data set into a table: python -m bench.tables DSN NAME[:ROWS] [TABLE]."""

import struct
import sys
from collections.abc import Iterator, Sequence

import psycopg
from psycopg import sql
from psycopg.rows import TupleRow

from bench.data import text, vectors
from bench.data.embedding import Vectors

Connection = psycopg.Connection[TupleRow]

_COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_COPY_TRAILER = b"\xff\xff"
_CHUNK = 2000


def vector_bytes(vector: Vectors) -> bytes:
    """The binary format of `vector`, or for 16-bit elements that of `halfvec`."""
    element = ">f2" if vector.itemsize == 2 else ">f4"
    return struct.pack(">hh", len(vector), 0) + vector.astype(element).tobytes()


def _copy_chunks(ids: range, columns: Sequence[Iterator[bytes]]) -> Iterator[bytes]:
    for at in range(0, len(ids), _CHUNK):
        chunk = bytearray()
        for row in ids[at : at + _CHUNK]:
            chunk += struct.pack(">hii", 1 + len(columns), 4, row)
            for value in map(next, columns):
                chunk += struct.pack(">i", len(value)) + value
        yield bytes(chunk)


def create_table(
    connection: Connection,
    table: str,
    embeddings: Vectors | None = None,
    bodies: Sequence[str] | None = None,
) -> None:
    """Replace `table` by (id int, body text, embedding vector), less the columns not given."""
    definitions = ["id int NOT NULL"]
    columns = []
    count = 0
    if bodies is not None:
        definitions.append("body text")
        columns.append(map(str.encode, bodies))
        count = len(bodies)
    if embeddings is not None:
        definitions.append(f"embedding vector({embeddings.shape[1]})")
        columns.append(map(vector_bytes, embeddings))
        count = len(embeddings)
    name = sql.Identifier(table).as_string()
    with connection.transaction():
        connection.execute(f"DROP TABLE IF EXISTS {name}")
        connection.execute(f"CREATE TABLE {name} ({', '.join(definitions)})")
        with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT binary, FREEZE)") as copy:
            copy.write(_COPY_HEADER)
            for chunk in _copy_chunks(range(count), columns):
                copy.write(chunk)
            copy.write(_COPY_TRAILER)
    connection.execute(f"VACUUM ANALYZE {name}")


def table_name(spec: str) -> str:
    """`words` for words, and `words_50000` for words:50000."""
    return "".join(c if c.isalnum() else "_" for c in spec.rpartition("/")[2].lower())


def load(connection: Connection, spec: str, table: str) -> None:
    """Load a set of vectors or texts, or `hybrid`, which is `passages` with its text."""
    name, colon, count = spec.partition(":")
    if name in ("text", "questions"):
        lines = text.passages() if name == "text" else text.questions()
        create_table(connection, table, bodies=lines[: int(count) if count else None])
    elif name in ("spliced", "chapters"):
        make = text.spliced if name == "spliced" else text.chapters
        create_table(connection, table, bodies=make(int(count)))
    elif name == "hybrid":
        rows = vectors.load(f"passages{colon}{count}").rows
        create_table(connection, table, rows, text.passages()[: len(rows)])
    elif name.endswith("_queries"):
        queries = vectors.load(name.removesuffix("_queries") + colon + count).queries
        create_table(connection, table, queries)
    else:
        create_table(connection, table, vectors.load(spec).rows)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        raise SystemExit(__doc__)
    with psycopg.connect(sys.argv[1], autocommit=True) as database:
        load(database, sys.argv[2], (*sys.argv, table_name(sys.argv[2]))[3])
