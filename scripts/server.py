"""Throwaway PostgreSQL servers, each in a folder of its own that also holds its Unix socket."""

import contextlib
import hashlib
import os
import pwd
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from scripts.cache import ROOT, state_folder
from scripts.installation import Installation, major_version

SUPERUSER = "postgres"
_CHECKOUT = hashlib.sha256(bytes(ROOT)).hexdigest()[:8]


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.02)


def _clean_environment() -> dict[str, str]:
    """Without PGHOST, PGDATA and their like, which would point at the user's own cluster."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")}


def _owner() -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def run_as_owner(
    *command: str | Path, within: Sequence[str] = (), folder: Path = Path("/")
) -> None:
    """`within` is a command that prepares something with our own rights, and then runs the rest."""
    if os.geteuid() == 0:
        owner = _owner()
        identity = (f"--reuid={owner.pw_uid}", f"--regid={owner.pw_gid}", "--clear-groups")
        command = ("setpriv", *identity, *command)
    result = subprocess.run(
        [*within, *command], cwd=folder, env=_clean_environment(), stdout=subprocess.PIPE
    )
    if result.returncode != 0:
        sys.stderr.write(result.stdout.decode(errors="replace"))
    result.check_returncode()


def _working_folder(pid: int) -> Path | None:
    try:
        return Path(f"/proc/{pid}/cwd").readlink()
    except OSError:
        return None


def _children(pid: int) -> list[int]:
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False)
    return [int(child) for child in listing.stdout.split()]


def _postmaster(data: Path) -> int | None:
    """A lock file can outlive its server, whose process id may since have gone to another."""
    try:
        pid = int((data / "postmaster.pid").read_text().partition("\n")[0])
    except (FileNotFoundError, ValueError):
        return None
    return pid if _working_folder(pid) == data else None


def _pass_on_priority(pid: int) -> None:
    """A server has its own session, and Linux shares the CPU by session before it heeds `nice`."""
    if (niceness := os.nice(0)) <= 0:
        return
    with contextlib.suppress(OSError):
        Path(f"/proc/{pid}/autogroup").write_text(str(niceness))


def _signal_and_wait(data: Path, number: signal.Signals) -> None:
    if pid := _postmaster(data):
        os.kill(pid, number)
        wait_until(lambda: _working_folder(pid) is None, f"the server in {data} to stop", 600)


class Server:
    """A cluster of `installation`, which only the user who made it can reach."""

    def __init__(self, installation: Installation, folder: Path) -> None:
        self.installation = installation
        self.folder = folder
        self.data = folder / "data"
        self.log = folder / "log"

    @property
    def running(self) -> bool:
        return _postmaster(self.data) is not None

    @property
    def pid(self) -> int:
        """The postmaster's process id."""
        pid = _postmaster(self.data)
        if pid is None:
            raise RuntimeError(f"The server in {self.folder} is not running")
        return pid

    @property
    def port(self) -> int:
        return int((self.data / "postmaster.pid").read_text().splitlines()[3])

    def dsn(self, database: str = "postgres") -> str:
        return f"postgresql:///{database}?host={self.folder}&port={self.port}&user={SUPERUSER}"

    def environment(self) -> dict[str, str]:
        """The environment in which client programs reach this server."""
        ours = {"PGHOST": str(self.folder), "PGPORT": str(self.port), "PGUSER": SUPERUSER}
        return _clean_environment() | ours

    def run(self, program: str, *arguments: str | Path, stdin: str | None = None) -> str:
        """Run a client program such as pg_dump against this server, and return its output."""
        return subprocess.check_output(
            [self.installation.program(program), *arguments],
            env=self.environment(),
            input=stdin,
            text=True,
        )

    def sql(self, script: str, database: str = "postgres") -> str:
        """Run a script in psql, and return its bare rows."""
        return self.run("psql", "-XAtq", "-vON_ERROR_STOP=1", "-d", database, stdin=script).strip()

    def configure(self, **settings: object) -> None:
        """Add to postgresql.conf, for the next start."""
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def _make_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.chown(self.folder, _owner().pw_uid, -1)

    def create(self, *initdb_options: str, **settings: object) -> None:
        self._make_folder()
        options = ["--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        options += initdb_options
        run_as_owner(
            self.installation.program("initdb"), "-D", self.data, "-U", SUPERUSER, *options
        )
        reach = {"listen_addresses": "", "unix_socket_directories": self.folder}
        self.configure(**reach | settings)

    def create_as_copy_of(self, stopped: "Server", **settings: object) -> None:
        self._make_folder()
        subprocess.run(["cp", "--archive", stopped.data, self.data], check=True)
        self.configure(unix_socket_directories=self.folder, **settings)

    def create_as_standby_of(self, primary: "Server", **settings: object) -> None:
        self._make_folder()
        primary.run("pg_basebackup", "-D", self.data, "-R", "--checkpoint=fast", "--no-sync")
        subprocess.run(["chown", "-R", _owner().pw_name, self.data], check=True)
        self.configure(unix_socket_directories=self.folder, **settings)

    def _pg_ctl(self, *arguments: str | Path, within: Sequence[str] = ()) -> None:
        variables = (f"{name}={value}" for name, value in self.installation.environment.items())
        pg_ctl = (self.installation.program("pg_ctl"), "-D", self.data, "-t", "600")
        run_as_owner("env", *variables, *pg_ctl, *arguments, within=within)

    def start(self, options: str = "", *, within: Sequence[str] = ()) -> None:
        """Start with extra command-line `options`, and wait until recovery is over."""
        words = shlex.split(options)
        if preloads := ",".join(self.installation.preloads()):
            words = ["-c", f"shared_preload_libraries={preloads}", *words]
        quoted = shlex.join(words)  # pg_ctl passes them through a shell.
        try:
            self._pg_ctl(
                "start",
                "-p",
                self.installation.postgres,
                "-l",
                self.log,
                "-o",
                quoted,
                within=within,
            )
        except subprocess.CalledProcessError:
            tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-20:])
            raise RuntimeError(f"The server did not start. Its log ends:\n{tail}") from None
        _pass_on_priority(self.pid)

    def wait_until_ready(self) -> None:
        """Wait out the recovery that follows a backend's crash."""
        probe = [str(self.installation.program("pg_isready")), "--quiet"]
        wait_until(lambda: subprocess.call(probe, env=self.environment()) == 0, "the server")

    def stop(self) -> None:
        _signal_and_wait(self.data, signal.SIGINT)

    def restart(self, options: str = "") -> None:
        self.stop()
        self.start(options)

    def restart_after_crash(self) -> None:
        """For a server with restart_after_crash = off, which exits when a backend dies."""
        wait_until(lambda: not (self.data / "postmaster.pid").exists(), "the server to exit")
        self.start()

    def promote(self) -> None:
        self._pg_ctl("promote")

    def kill(self) -> None:
        """kill -9 every process of the server."""
        postmaster = self.pid
        os.kill(postmaster, signal.SIGSTOP)  # So that it starts no more children.
        processes = [*_children(postmaster), postmaster]
        for pid in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not any(map(_working_folder, processes)), "the server to die")
        # PostgreSQL takes a postmaster that nobody has reaped yet for a live one.
        for lock in (self.data / "postmaster.pid", *self.folder.glob(".s.PGSQL.*.lock")):
            lock.unlink()

    def destroy(self) -> None:
        """Stop at once, and delete the data."""
        destroy(self.folder)


def destroy(folder: Path) -> None:
    """Stop every server in or under `folder`, and delete it."""
    for data in (folder / "data", *folder.glob("*/data")):
        _signal_and_wait(data, signal.SIGQUIT)
    shutil.rmtree(folder, ignore_errors=True)


def folder_for(purpose: str, pg_config: Path, *, shared: bool = False) -> Path:
    """A folder of this checkout's, or one that every checkout shares."""
    checkout = "shared" if shared else _CHECKOUT
    return state_folder(f"{checkout}-{purpose}-{major_version(pg_config)}")


def folders_of_checkout(purpose: str) -> list[Path]:
    return sorted(state_folder().glob(f"{_CHECKOUT}-{purpose}-*"))


def server_in(folder: Path, pg_config: Path, *, peers: bool = False) -> Server:
    """The one server in `folder`, with an installation of its own."""
    return Server(Installation(pg_config, folder / "install", peers=peers), folder / "server")


def relaunch(server: Server, options: str = "", **settings: object) -> None:
    """Start the server on the current build. Its data is kept, or created with `settings`."""
    server.stop()
    server.installation.refresh()
    if not server.data.exists():
        server.create(**settings)
    server.start(options)
