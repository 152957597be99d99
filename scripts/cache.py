"""The per-user cache, which every checkout shares."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pg_braid"


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes from working on `path` at the same time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """Return the cache's file or folder `name`, calling `make(path)` if it is missing.

    `make` writes under another name, so an interrupted run leaves no half-made entry.
    """
    path = CACHE / name
    if not path.exists():
        with locked(path):
            if not path.exists():
                partial = path.with_name(f".partial-{path.name}")
                shutil.rmtree(partial, ignore_errors=True)
                make(partial)
                partial.rename(path)
    return path


def state_folder(name: str = "") -> Path:
    """A folder for servers. It is not in the home folder, which root's servers could not enter."""
    base = Path("/var/tmp").resolve() / f"pg_braid-{os.geteuid()}"
    for folder in (base, base / name):
        folder.mkdir(exist_ok=True)
        if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
            raise SystemExit(f"{folder} belongs to another user")
        folder.chmod(0o711)
    return base / name
