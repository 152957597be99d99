"""`make freeze`: stores the sample's files, and the install script, as this commit makes them."""

import io
import json
import lzma
import subprocess
import sys
import tarfile
from pathlib import Path

import psycopg
import sample

from scripts.cache import ROOT
from scripts.installation import build_folder
from scripts.testing.cluster import Cluster

STORED = Path(__file__).with_name("stored")
FORKS = ("", "_fsm", "_vm")
PAGE_SIZE = 8192


def files_of(server, db):
    """Where each fork of the table and of its indexes is, or would be."""
    relations = db.execute("""
        SELECT relname, pg_relation_filepath(oid) FROM pg_class
         WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')""").fetchall()
    return {name + fork: server.data / (path + fork) for name, path in relations for fork in FORKS}


def _without_wal_positions(file):
    """A page begins with its LSN and its checksum, which mean nothing to another cluster."""
    pages = bytearray(file.read_bytes())
    for start in range(0, len(pages), PAGE_SIZE):
        pages[start : start + 10] = bytes(10)
    return bytes(pages)


def _members(server):
    server.sql("CREATE EXTENSION pg_braid")
    with psycopg.connect(server.dsn(), autocommit=True) as db:
        sample.fill(db)
        answers = sample.answers(db)
        sample.check_indexes(db, answers)
        db.execute("VACUUM (FREEZE, INDEX_CLEANUP OFF) items")
        files = files_of(server, db)
    server.stop()
    return {
        "schema.sql": (sample.TABLES + sample.CREATE_INDEXES).encode(),
        "answers.json": json.dumps(answers).encode(),
    } | {name: _without_wal_positions(file) for name, file in files.items() if file.exists()}


def main(pg_config):
    if subprocess.call(["git", "diff", "--quiet", "HEAD", "src", "sql"], cwd=ROOT):
        raise SystemExit("Commit first: the files are named after the commit that made them.")
    commit = subprocess.check_output(
        ["git", "rev-parse", "--short=10", "HEAD"], cwd=ROOT, text=True
    )
    cluster = Cluster(pg_config)
    try:
        members = _members(cluster.new_server())
    finally:
        cluster.close()

    STORED.mkdir(exist_ok=True)
    with tarfile.open(STORED / f"{commit.strip()}.tar.xz", "w:xz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    version = json.loads((ROOT / "META.json").read_text())["version"]
    script = build_folder(pg_config) / f"pg_braid--{version}.sql"
    (STORED / f"{script.name}.xz").write_bytes(lzma.compress(script.read_bytes()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
