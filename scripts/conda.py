"""conda-forge, for what Debian lacks: PostgreSQL 18, pgvector and the word vectors."""

import shutil
import subprocess
import sys
from pathlib import Path

from scripts.cache import locked, state_folder


def create(prefix: Path, *arguments: str) -> None:
    """Create an environment with whichever conda client this machine has."""
    client = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if client is None:
        raise SystemExit(
            f"This needs {arguments[-1]} from conda-forge. "
            "Put micromamba, mamba or conda on the PATH: https://conda-forge.org/download/"
        )
    print(f"Installing from conda-forge: {' '.join(arguments)}", file=sys.stderr)
    command = [client, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    channel = ["--override-channels", "-c", "conda-forge"]
    subprocess.run([*command, *channel, *arguments], stdout=sys.stderr, check=True)


def postgresql(major: int) -> Path:
    """Install that PostgreSQL if need be, 18 with pgvector, and return its pg_config."""
    prefix = state_folder() / f"postgresql-{major}"
    stamp = prefix / "installed"
    with locked(prefix):
        if not stamp.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            create(prefix, *(["pgvector"] if major == 18 else []), f"postgresql={major}")
            subprocess.run(["chmod", "-R", "a+rX", prefix], check=True)
            stamp.touch()
    return prefix / "bin/pg_config"


if __name__ == "__main__":
    print(postgresql(int(sys.argv[1])))
