"""The formatters and linters, as tests."""

import hashlib
import os
import subprocess
import sys

import pytest

from scripts.cache import CACHE, ROOT
from scripts.installation import build_folder

# Version 22 skips the libraries' headers, which makes it three times as fast as 14.
CLANG_TIDY = os.environ.get("CLANG_TIDY", "clang-tidy-22")
SOURCES = sorted([*ROOT.glob("src/**/*.cpp"), *ROOT.glob("test/unit/**/*.cpp")])
HEADERS = sorted([*ROOT.glob("src/**/*.h"), *ROOT.glob("test/unit/**/*.h")])


def complaints(*command):
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return f"{result.stdout}{result.stderr}\n" if result.returncode else ""


def require_none(found):
    if found:
        pytest.fail(found, pytrace=False)


def test_clang_format():
    require_none(complaints("clang-format", "--dry-run", "--Werror", *SOURCES, *HEADERS))


@pytest.mark.parametrize("command", ["ruff format --diff", "ruff check", "mypy"])
def test_python(command):
    require_none(complaints(sys.executable, "-m", *command.split()))


def tidy(source, build):
    """Check a file, unless it has passed with the same content, headers and checks."""
    inputs = (ROOT / ".clang-tidy", source, *HEADERS)
    digest = hashlib.sha256(CLANG_TIDY.encode() + b"".join(path.read_bytes() for path in inputs))
    passed = CACHE / "tidy" / digest.hexdigest()
    if passed.exists():
        return ""
    # With one target, Highway does not include each kernel's file again.
    options = ("--quiet", "--extra-arg=-DHWY_COMPILE_ONLY_STATIC", "--extra-arg=-w")
    found = complaints(CLANG_TIDY, "-p", build, *options, source)
    if not found:
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
    return found


@pytest.mark.parametrize("folder", sorted({str(f.parent.relative_to(ROOT)) for f in SOURCES}))
def test_clang_tidy(folder, pg_config):
    sources = [source for source in SOURCES if source.parent == ROOT / folder]
    require_none("".join(tidy(source, build_folder(pg_config)) for source in sources))
