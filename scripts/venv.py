"""Usage: python3 -m scripts.venv GROUP ARGUMENT...

Runs Python in the cache's virtual environment, with GROUP of pyproject.toml installed.
"""

import hashlib
import os
import subprocess
import sys
import tomllib

from scripts.cache import CACHE, ROOT, locked

_VENV = CACHE / "venv"
_PYTHON = _VENV / "bin/python"


def _requirements(group: str) -> list[str]:
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    found = []
    for item in groups[group]:
        found += [item] if isinstance(item, str) else _requirements(item["include-group"])
    return found


def install(group: str) -> None:
    """Install a dependency group, unless that has been done."""
    requirements = _requirements(group)
    stamp = _VENV / f"installed-{hashlib.sha256(repr(requirements).encode()).hexdigest()[:16]}"
    if stamp.exists():
        return
    with locked(_VENV):
        print(f"Installing into {_VENV}: {' '.join(requirements)}", file=sys.stderr)
        if not (_VENV / "bin/pip").exists():
            subprocess.run([sys.executable, "-m", "venv", _VENV], check=True)
        subprocess.run([_PYTHON, "-m", "pip", "install", "--quiet", *requirements], check=True)
        stamp.touch()


if __name__ == "__main__":
    install(sys.argv[1])
    os.execv(_PYTHON, [str(_PYTHON), *sys.argv[2:]])
