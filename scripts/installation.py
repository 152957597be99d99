"""Private copies of a PostgreSQL installation, so that nothing is written to the real one.

PostgreSQL finds its extensions relative to its own executable. A copy of that one file, amid links
to everything else, is therefore an installation to which extensions can be added freely.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from scripts.cache import CACHE, ROOT

# pg_braid can be installed under pgvector's name, so the two never share an installation.
_OUR_NAMES = ("pg_braid", "vector")

SANITIZED = bool(os.environ.get("SANITIZE"))


@cache
def setting(pg_config: Path, name: str) -> str:
    """Return what `pg_config --NAME` prints."""
    return subprocess.check_output([pg_config, f"--{name}"], text=True).strip()


def major_version(pg_config: Path) -> int:
    version = setting(pg_config, "version").split()[1]
    return int(version[:2])


def build_folder(pg_config: Path) -> Path:
    """Where the Makefile builds for this PostgreSQL."""
    return ROOT / f"build/pg{major_version(pg_config)}{'-sanitized' if SANITIZED else ''}"


def _link(sources: Iterable[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        if not os.path.lexists(folder / source.name):
            (folder / source.name).symlink_to(source)


class Installation:
    """The PostgreSQL of `pg_config`, mirrored under `root` with pg_braid, or with its peers."""

    def __init__(self, pg_config: Path, root: Path, *, peers: bool = False) -> None:
        self.pg_config = pg_config
        self.root = root
        self.peers = peers

    def original(self, name: str) -> Path:
        return Path(setting(self.pg_config, name))

    def mirrored(self, name: str) -> Path:
        return self.root / self.original(name).relative_to("/")

    @property
    def postgres(self) -> Path:
        return self.mirrored("bindir") / "postgres"

    @property
    def environment(self) -> dict[str, str]:
        """What the server needs to load a sanitized library."""
        if not SANITIZED:
            return {}
        # ASan must come first, and finds the C++ runtime only if that is there from the start.
        runtimes = [
            subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()
            for name in ("libasan.so", "libstdc++.so")
        ]
        return {
            "LD_PRELOAD": " ".join(runtimes),
            "ASAN_OPTIONS": "detect_leaks=0:abort_on_error=1:allocator_may_return_null=1",
            "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1",
        }

    def program(self, name: str) -> Path:
        """Find a client program or a test driver."""
        drivers = self.original("pgxs").parents[1] / "test"
        return next(drivers.glob(f"*/{name}"), self.original("bindir") / name)

    def refresh(self) -> None:
        """Make the mirror anew, with the current build."""
        if not (self.original("bindir") / "postgres").exists():
            raise SystemExit(f"{self.pg_config} belongs to no server. Name another in PG_CONFIG.")
        shutil.rmtree(self.root, ignore_errors=True)
        self._copy_executable()

        def wanted(folder: Path) -> list[Path]:
            ours = () if self.peers else _OUR_NAMES
            return [path for path in folder.iterdir() if not path.name.startswith(ours)]

        extensions = self.mirrored("sharedir") / "extension"
        _link(wanted(self.original("sharedir") / "extension"), extensions)
        # pgTAP is plain SQL, so Debian's serves any server.
        _link(Path("/usr/share/postgresql").glob("*/extension/pgtap*"), extensions)
        for name in ("sharedir", "pkglibdir"):
            _link(wanted(self.original(name)), self.mirrored(name))
        # The executable may look for its libraries in ../lib.
        if self.original("libdir").parent == self.original("bindir").parent:
            _link(wanted(self.original("libdir")), self.mirrored("libdir"))
        if self.peers:
            self._add_hand_built_peers()
        else:
            subprocess.run(
                ["cmake", "--install", build_folder(self.pg_config)],
                env=os.environ | {"DESTDIR": str(self.root)},
                stdout=subprocess.DEVNULL,
                check=True,
            )
            alias = (ROOT / "scripts/install-vector-alias", build_folder(self.pg_config))
            subprocess.run([*alias, extensions], stdout=subprocess.DEVNULL, check=True)
        subprocess.run(["chmod", "-R", "a+rX", self.root], check=True)

    def _copy_executable(self) -> None:
        """conda-forge's builds ignore where their executable is. They hold their folders' names
        in padded strings, which conda fills in as it installs them, and so does this."""
        code = (self.original("bindir") / "postgres").read_bytes()
        if (self.original("bindir").parent / "conda-meta").exists():
            for name in ("sharedir", "pkglibdir"):
                mirrored = bytes(self.mirrored(name)) + b"\0"
                code = code.replace(
                    bytes(self.original(name)).ljust(len(mirrored), b"\0"), mirrored
                )
        self.postgres.parent.mkdir(parents=True)
        self.postgres.write_bytes(code)
        self.postgres.chmod(0o755)

    def mirror_programs(self) -> Path:
        """A whole bindir, for pg_upgrade. pg_ctl is a copy, as it starts the server beside it."""
        shutil.copy(self.original("bindir") / "pg_ctl", self.mirrored("bindir"))
        _link(self.original("bindir").iterdir(), self.mirrored("bindir"))
        return self.mirrored("bindir")

    def add_test_extension(self) -> None:
        """Add braid_test, whose functions can damage any index, if it has been built."""
        for library in build_folder(self.pg_config).glob("braid_test.so"):
            shutil.copy(library, self.mirrored("pkglibdir"))
            for name in ("braid_test.control", "braid_test--1.sql"):
                shutil.copy(ROOT / "test/support" / name, self.mirrored("sharedir") / "extension")
        subprocess.run(["chmod", "-R", "a+rX", self.root], check=True)

    def _add_hand_built_peers(self) -> None:
        """Copy in the libraries, scripts and control files that the user has put in the cache."""
        for path in CACHE.glob(f"peers-{major_version(self.pg_config)}/*"):
            library = path.suffix == ".so"
            folder = (
                self.mirrored("pkglibdir") if library else self.mirrored("sharedir") / "extension"
            )
            (folder / path.name).unlink(missing_ok=True)  # Never write through a link.
            shutil.copy(path, folder)

    def preloads(self) -> list[str]:
        """Those of the installed peers that work only if the server loads them as it starts."""
        names = ("pg_textsearch", "vchord") if self.peers else ()
        return [name for name in names if (self.mirrored("pkglibdir") / f"{name}.so").exists()]
