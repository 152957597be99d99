"""pgvector-python on psycopg, asyncpg, SQLAlchemy and Django; and langchain-postgres."""

import asyncio

import asyncpg
import django
import numpy as np
import pgvector.asyncpg
import pgvector.django
import pgvector.psycopg
import pgvector.sqlalchemy
import psycopg
import pytest
import sqlalchemy as sa
from django.conf import settings
from django.db import connection as django_connection
from django.db import models
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_postgres import PGEngine, PGVector, PGVectorStore
from langchain_postgres.v2.indexes import HNSWIndex, HNSWQueryOptions, IVFFlatIndex
from pgvector.psycopg import Bit, HalfVector, SparseVector

CREATE = "CREATE EXTENSION IF NOT EXISTS vector"
TABLE = "CREATE TABLE items (id int, v vector(8), h halfvec(8), s sparsevec(8), b bit(8))"
ROWS = np.random.default_rng(1).standard_normal((200, 8), dtype=np.float32)
QUERY = ROWS[7] + np.float32(0.01)


def nearest(distances):
    return np.argsort(distances)[:5].tolist()


BY_L2 = nearest(np.linalg.norm(ROWS - QUERY, axis=1))
BY_COSINE = nearest(-(ROWS @ QUERY) / np.linalg.norm(ROWS, axis=1))


def record(number, bits):
    row = ROWS[number]
    return (number, row, HalfVector(row), SparseVector(np.maximum(row, 0)), bits(row > 0))


def assert_row_seven(vector, half, sparse):
    assert np.array_equal(vector, ROWS[7])
    assert np.array_equal(half.to_numpy(), ROWS[7].astype(np.float16))
    assert np.array_equal(sparse.to_numpy(), np.maximum(ROWS[7], 0))


def url(server, database, driver):
    return server.dsn(database).replace("postgresql:", f"postgresql+{driver}:")


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_psycopg(server, database, binary):
    with psycopg.connect(server.dsn(database), autocommit=True) as connection:
        connection.execute(f"{CREATE}; {TABLE}")
        pgvector.psycopg.register_vector(connection)
        cursor = connection.cursor(binary=binary)
        options = "(FORMAT binary)" if binary else ""
        with cursor.copy(f"COPY items FROM STDIN {options}") as copy:
            copy.set_types(["int4", "vector", "halfvec", "sparsevec", "bit"])
            for number in range(len(ROWS)):
                copy.write_row(record(number, Bit))
        with cursor.copy(
            f"COPY (SELECT v, h, s FROM items WHERE id = 7) TO STDOUT {options}"
        ) as copy:
            copy.set_types(["vector", "halfvec", "sparsevec"])
            [row] = copy.rows()
        assert_row_seven(*row)
        assert_row_seven(*cursor.execute("SELECT v, h, s FROM items WHERE id = 7").fetchone())

        cursor.execute("CREATE INDEX ON items USING hnsw (v vector_l2_ops)")
        cursor.execute("SET enable_seqscan = off")
        for value in (QUERY, QUERY.tolist(), str(QUERY), str(QUERY.tolist())):
            cursor.execute("SELECT id FROM items ORDER BY v <-> %s::vector LIMIT 5", [value])
            assert [id for (id,) in cursor] == BY_L2
        cursor.execute("SELECT b <~> %s FROM items WHERE id = 7", [Bit(ROWS[7] < 0)])
        assert cursor.fetchone() == (8,)


def test_asyncpg(server, database):
    async def run():
        connection = await asyncpg.connect(server.dsn(database))
        await connection.execute(f"{CREATE}; {TABLE}")
        await pgvector.asyncpg.register_vector(connection)

        def bits(flags):
            return asyncpg.BitString.frombytes(np.packbits(flags).tobytes())

        await connection.execute("CREATE INDEX ON items USING ivfflat (v vector_cosine_ops)")
        records = [record(number, bits) for number in range(len(ROWS))]
        await connection.copy_records_to_table("items", records=records)
        assert_row_seven(*await connection.fetchrow("SELECT v, h, s FROM items WHERE id = 7"))
        await connection.execute("SET enable_seqscan = off; SET ivfflat.probes = 100")
        found = await connection.fetch("SELECT id FROM items ORDER BY v <=> $1 LIMIT 5", QUERY)
        assert [id for (id,) in found] == BY_COSINE
        await connection.close()

    asyncio.run(run())


def test_sqlalchemy(server, database):
    types = pgvector.sqlalchemy
    items = sa.Table(
        "items",
        sa.MetaData(),
        sa.Column("id", sa.Integer),
        sa.Column("v", types.VECTOR(8)),
        sa.Column("h", types.HALFVEC(8)),
        sa.Column("s", types.SPARSEVEC(8)),
        sa.Column("b", types.BIT(8)),
        sa.Index(
            "graph",
            "h",
            postgresql_using="hnsw",
            postgresql_with={"m": 16, "ef_construction": 64},
            postgresql_ops={"h": "halfvec_l2_ops"},
        ),
    )
    engine = sa.create_engine(url(server, database, "psycopg"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.execute(sa.text(CREATE))
        items.create(connection)
        records = [
            record(number, lambda flags: Bit(flags).to_text()) for number in range(len(ROWS))
        ]
        connection.execute(
            items.insert(), [dict(zip(items.c.keys(), r, strict=True)) for r in records]
        )

        seventh = sa.select(items.c.v, items.c.h, items.c.s).where(items.c.id == 7)
        assert_row_seven(*connection.execute(seventh).one())
        connection.execute(sa.text("SET enable_seqscan = off"))
        for distance, expected in (
            (items.c.h.l2_distance(QUERY), BY_L2),
            (items.c.v.cosine_distance(QUERY), BY_COSINE),
            (items.c.v.max_inner_product(QUERY), nearest(-(ROWS @ QUERY))),
            (items.c.v.l1_distance(QUERY), nearest(abs(ROWS - QUERY).sum(axis=1))),
        ):
            assert (
                connection.scalars(sa.select(items.c.id).order_by(distance).limit(5)).all()
                == expected
            )
        mean = connection.scalar(sa.select(types.avg(items.c.v)))
        assert np.allclose(mean, ROWS.mean(axis=0), atol=1e-6)

        reflected = sa.Table("items", sa.MetaData(), autoload_with=connection)
        assert [str(column.type) for column in reflected.c] == [str(c.type) for c in items.c]
        [index] = reflected.indexes
        assert index.dialect_options["postgresql"]["using"] == "hnsw"


def test_django(server, database):
    login = {"NAME": database, "USER": "postgres", "HOST": str(server.folder), "PORT": server.port}
    settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **login}})
    django.setup()
    fields = pgvector.django

    class Item(models.Model):
        id = models.IntegerField(primary_key=True)
        v = fields.VectorField(dimensions=8)
        h = fields.HalfVectorField(dimensions=8)
        s = fields.SparseVectorField(dimensions=8)
        b = fields.BitField(length=8)

        class Meta:
            app_label = "shop"
            indexes = (
                fields.HnswIndex(name="graph", fields=["v"], m=16, opclasses=["vector_l2_ops"]),
                fields.IvfflatIndex(
                    name="lists", fields=["v"], lists=4, opclasses=["vector_cosine_ops"]
                ),
            )

    with django_connection.schema_editor() as editor:
        fields.VectorExtension().database_forwards("shop", editor, None, None)
        editor.create_model(Item)
    Item.objects.bulk_create(
        Item(*record(number, lambda flags: Bit(flags).to_text())) for number in range(len(ROWS))
    )
    seventh = Item.objects.get(id=7)
    assert_row_seven(seventh.v, seventh.h, seventh.s)
    django_connection.cursor().execute("SET enable_seqscan = off; SET ivfflat.probes = 4")
    for distance, expected in ((fields.L2Distance, BY_L2), (fields.CosineDistance, BY_COSINE)):
        assert [item.id for item in Item.objects.order_by(distance("v", QUERY))[:5]] == expected
    total = Item.objects.aggregate(models.Sum("v"))["v__sum"]
    assert np.allclose(total, ROWS.sum(axis=0), atol=1e-4)
    django_connection.close()


TEXTS = [f"passage {number}" for number in range(50)]
METADATA = [{"odd": number % 2} for number in range(50)]
EMBEDDING = DeterministicFakeEmbedding(size=32)


def test_langchain_pgvector(server, database):
    store = PGVector(EMBEDDING, connection=url(server, database, "psycopg"), embedding_length=32)
    store.add_texts(TEXTS, METADATA)
    [(document, distance)] = store.similarity_search_with_score("passage 7", k=1)
    assert (document.page_content, distance) == ("passage 7", pytest.approx(0, abs=1e-6))
    even = store.max_marginal_relevance_search("passage 7", k=4, filter={"odd": {"$eq": 0}})
    assert [document.metadata for document in even] == [{"odd": 0}] * 4


@pytest.mark.parametrize("index", [HNSWIndex(), IVFFlatIndex()], ids=["hnsw", "ivfflat"])
def test_langchain_pgvectorstore(server, database, index):
    engine = PGEngine.from_connection_string(url(server, database, "asyncpg"))
    engine.init_vectorstore_table("documents", vector_size=32)
    options = HNSWQueryOptions(ef_search=50)
    store = PGVectorStore.create_sync(engine, EMBEDDING, "documents", index_query_options=options)
    store.add_texts(TEXTS, METADATA)
    store.apply_vector_index(index)
    assert store.is_valid_index()
    assert store.similarity_search("passage 7", k=3)[0].page_content == "passage 7"
