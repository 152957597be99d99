"""One binary and its indexes serve any processor."""

import platform
import re
import subprocess

import psycopg
import pytest
import sample

from scripts.installation import build_folder

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="one instruction set")

SETS = ["baseline", "avx2", "avx512"]


def connect(dsn, instruction_set):
    options = f"-c pg_braid.instruction_set={instruction_set}"
    return psycopg.connect(dsn, autocommit=True, options=options)


def in_use(db):
    db.execute("LOAD 'pg_braid'")
    return db.execute("SHOW pg_braid.instruction_set").fetchone()[0]


@pytest.mark.parametrize("builder", SETS)
def test_an_index_serves_the_other_instruction_sets(db, dsn, builder):
    supported = SETS[: SETS.index(in_use(db)) + 1]
    if builder not in supported:
        pytest.skip(f"This processor has no {builder}")
    others = [name for name in supported if name != builder]

    with connect(dsn, builder) as building:
        assert in_use(building) == builder
        sample.fill(building)
        recorded = sample.answers(building)
        for other in others:
            with connect(dsn, other) as reading:
                sample.check_same_answers(reading, recorded, least=0.98)
                assert in_use(reading) == other
        for turn, other in enumerate(others):
            db.execute(f"SET pg_braid.instruction_set = {other}")
            sample.write(db, 2000 + 200 * turn)
        sample.check_indexes(building, recorded)


def test_only_the_dispatched_kernels_need_a_newer_processor(pg_config):
    """The linker keeps one copy of an inline function, which must not be a kernel's."""
    library = build_folder(pg_config) / "pg_braid.so"
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", library], text=True)
    newer = re.compile(
        r":\t(v[a-z]|k[a-z]|popcnt|lzcnt|andn |pdep|pext |bzhi|s[ah][lr]x|mulx|pshufb)"
    )
    users = [code.partition("\n")[0] for code in listing.split("\n\n") if newer.search(code)]
    assert users
    assert [name for name in users if not re.search("N_AVX2|N_AVX3_DL", name)] == []
