"""pg_braid under the name "vector"."""

import subprocess

import psycopg
import pytest

from scripts.cache import ROOT
from scripts.installation import build_folder

APPLICATION = """
    CREATE TABLE items (id int, embedding vector(2));
    INSERT INTO items VALUES (1, '[1,0]'), (2, '[0,1]');
    CREATE INDEX ON items USING hnsw (embedding vector_l2_ops);
"""
NEAREST = "SELECT id FROM items ORDER BY embedding <-> '[0,2]' LIMIT 1"


@pytest.fixture
def empty(server, new_database):
    with psycopg.connect(server.dsn(new_database(server)), autocommit=True) as connection:
        yield connection


def test_the_alias_alone_is_all_of_pg_braid_with_a_plain_version(empty, db):
    empty.execute("CREATE EXTENSION IF NOT EXISTS vector")
    members = """SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
                  WHERE deptype = 'e' ORDER BY 1"""
    assert empty.execute(members).fetchall() == db.execute(members).fetchall()
    version = empty.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    assert version.fetchone() == ("0.8.1",)


@pytest.mark.parametrize("names", [["vector"], ["pg_braid"], ["pg_braid", "vector"]], ids="+".join)
def test_the_database_dumps_and_restores(server, new_database, names):
    source, target = new_database(server), new_database(server)
    server.sql("".join(f"CREATE EXTENSION {name};" for name in names) + APPLICATION, source)
    server.sql(server.run("pg_dump", source), target)
    assert server.sql(f"SET enable_seqscan = off; {NEAREST}", target) == "2"
    extensions = "SELECT extname FROM pg_extension WHERE extname <> 'plpgsql' ORDER BY 1"
    assert server.sql(extensions, target).split() == names


def test_pg_braid_after_the_alias_says_why_it_is_refused(empty):
    empty.execute("CREATE SCHEMA other; CREATE EXTENSION vector SCHEMA other")
    with pytest.raises(psycopg.errors.DuplicateObject, match='under the name "vector"'):
        empty.execute("CREATE EXTENSION pg_braid")


def test_the_alias_does_not_outlive_pg_braid(db):
    db.execute("CREATE EXTENSION vector")
    with pytest.raises(psycopg.errors.DependentObjectsStillExist):
        db.execute("DROP EXTENSION pg_braid")
    db.execute("DROP EXTENSION pg_braid CASCADE")
    db.execute("CREATE EXTENSION IF NOT EXISTS vector")
    assert db.execute("SELECT vector_dims('[1,2]'::vector)").fetchone() == (2,)


def test_an_alias_in_another_schema_says_where_the_types_are(db):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("CREATE SCHEMA other; CREATE EXTENSION vector SCHEMA other")
    assert notices == ["the vector types stay in schema public, where pg_braid is installed"]


@pytest.mark.parametrize("theirs", ["vector.control", "vector--0.7.4--0.8.0.sql"])
def test_installing_never_overwrites_another_extension(server, tmp_path, theirs):
    build = build_folder(server.installation.pg_config)
    command = [ROOT / "scripts/install-vector-alias", build, tmp_path]
    (tmp_path / theirs).write_text("theirs")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert theirs in result.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(theirs, "theirs")]

    (tmp_path / theirs).unlink()
    for _ in ("install", "reinstall"):
        subprocess.run(command, check=True)
    assert "'$libdir/pg_braid'" in (tmp_path / "vector.control").read_text()
