"""What earlier commits stored still works: their files, and their SQL objects after an update."""

import json
import lzma
import re
import shutil
import tarfile

import psycopg
import pytest
import sample
from freeze import STORED, files_of
from plans import rows

from scripts.server import run_as_owner


def restore(server, archive):
    """Creates the relations empty, and puts the stored files in place of theirs."""
    server.sql(archive.extractfile("schema.sql").read().decode())
    with psycopg.connect(server.dsn(), autocommit=True) as db:
        files = files_of(server, db)
        has_checksums = rows(db, "SHOW data_checksums") == [("on",)]
    server.stop()
    if has_checksums:
        run_as_owner(server.installation.program("pg_checksums"), "-dN", server.data)
    for name, file in files.items():
        file.unlink(missing_ok=True)
        if name in archive.getnames():
            file.write_bytes(archive.extractfile(name).read())
            shutil.chown(file, server.data.owner())
    server.start()


@pytest.mark.parametrize("path", sorted(STORED.glob("*.tar.xz")), ids=lambda path: path.name)
def test_stored_values_and_indexes(new_server, path):
    server = new_server(autovacuum="off")
    with tarfile.open(path) as archive:
        restore(server, archive)
        recorded = json.load(archive.extractfile("answers.json"))

    with psycopg.connect(server.dsn(), autocommit=True) as db:
        stored = rows(db, "SELECT id, items::text FROM items ORDER BY id")
        fresh = dict(rows(db, "SELECT id, items::text FROM rows_for(1, 2000) items"))
        assert len(stored) > 1000
        assert stored == [(id, fresh[id]) for id, _ in stored]

        # A later search may choose its candidates otherwise.
        sample.check_same_answers(db, recorded, least=0.9)
        sample.check_indexes(db, recorded)
        sample.write(db, 2000)
        sample.check_indexes(db, recorded)


def objects(server, database):
    """The extension's members and their definitions, which pg_dump gives once they have left it."""
    members = server.sql(
        """DELETE FROM pg_depend USING pg_extension e
            WHERE deptype = 'e' AND refobjid = e.oid AND extname = 'pg_braid'
           RETURNING pg_describe_object(classid, objid, 0)""",
        database,
    )
    dump = re.sub(r"(?m)^\\(un)?restrict .*", "", server.run("pg_dump", database))
    assert "CREATE FUNCTION public.hybrid_search" in dump
    return {*members.splitlines(), *dump.split("\n\n")}


@pytest.mark.parametrize("path", sorted(STORED.glob("*.sql.xz")), ids=lambda path: path.name)
def test_an_update_gives_the_objects_of_a_fresh_install(server, db, new_database, path):
    # The release may be the current one, so it gets another name, with an empty update to its own.
    version = path.name.removeprefix("pg_braid--").removesuffix(".sql.xz")
    extensions = server.installation.mirrored("sharedir") / "extension"
    scripts = {
        f"stored{version}": lzma.decompress(path.read_bytes()),
        f"stored{version}--{version}": b"",
    }
    for name, script in scripts.items():
        (extensions / f"pg_braid--{name}.sql").write_bytes(script)
        (extensions / f"pg_braid--{name}.sql").chmod(0o644)

    updated = new_database(server)
    server.sql(f"CREATE EXTENSION pg_braid VERSION 'stored{version}'", updated)
    server.sql("ALTER EXTENSION pg_braid UPDATE", updated)
    assert objects(server, updated) == objects(server, db.info.dbname), "See docs/development.md"
