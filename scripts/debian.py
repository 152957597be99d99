"""Debian packages as a source of programs and data."""

import subprocess
from pathlib import Path

from scripts.cache import ROOT


def install(*packages: str) -> None:
    """Install those of the packages that are missing."""
    subprocess.run([ROOT / "scripts/apt-install", *packages], check=True)


def files(package: str, pattern: str) -> list[Path]:
    """Install the package if need be, and list its files whose paths end in the glob `pattern`."""
    install(package)
    listing = subprocess.check_output(["dpkg-query", "--listfiles", package], text=True)
    paths = sorted(path for path in map(Path, listing.splitlines()) if path.match(pattern))
    if not paths or not paths[0].exists():
        raise SystemExit(f"{package} has no {pattern} on disk; reinstall it with its documentation")
    return paths
