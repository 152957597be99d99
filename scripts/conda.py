"""conda-forge, for what Debian lacks: PostgreSQL 18, pgvector and the word vectors."""

import shutil
import subprocess
from pathlib import Path


def create(prefix: Path, *arguments: str) -> None:
    """Create an environment with whichever conda client this machine has."""
    client = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if client is None:
        raise SystemExit(
            f"The benchmark needs {arguments[-1]} from conda-forge. "
            "Put micromamba, mamba or conda on the PATH: https://conda-forge.org/download/"
        )
    print(f"Installing from conda-forge: {' '.join(arguments)}", flush=True)
    command = [client, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    subprocess.run([*command, "--override-channels", "-c", "conda-forge", *arguments], check=True)
